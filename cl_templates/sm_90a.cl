/* wgmma, TMA and the barriers between them. Instructions behind the "//@" marker need target
 * sm_90a, which no build option gives: the runtime uncovers them in the built PTX. */

/* The first build is only for its PTX. Until the markers are stripped, each kernel is empty, which
 * spares the assembler its work. */
#define SKIP_FIRST_BUILD asm volatile("//@ /*\n exit;\n //@ */")

/* The hardware takes a row's number from its address, so tiles start on 1,024 bytes. */
static inline uint swizzle_aligned(local const void *pointer) {
  return (local_address(pointer) + 1023) & ~1023u;
}

/* Orders this work-item's ordinary accesses to local memory before those of wgmma and TMA. */
static inline void fence_async_proxy(void) {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

static inline void barriers_init(uint first, int count, int arrivals) {
  for (int i = 0; i < count; i++)
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(first + 8 * i), "r"(arrivals) : "memory");
}

static inline void barrier_arrive(uint address) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address) : "memory");
}

static inline void barrier_arrive_after_copies(uint address) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(address) : "memory");
}

/* Arrives, and keeps the barrier waiting for this many bytes from TMA. */
static inline void barrier_expect(uint address, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
               : "memory");
}

static inline void barrier_expect_more(uint address, int bytes) {
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
}

static inline void barrier_wait(uint address, uint phase) {
  asm volatile("{.reg .pred done; RETRY: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
               " @!done bra RETRY;}" ::"r"(address), "r"(phase) : "memory");
}

/* Two warp groups hand the matrix units back and forth through named barriers 1 and 2. */
static inline void wait_for_turn(int team) {
  asm volatile("bar.sync %0, 256;" ::"r"(1 + team) : "memory");
}

static inline void pass_turn(int team) {
  asm volatile("bar.arrive %0, 256;" ::"r"(1 + team) : "memory");
}

/* The three warp groups start with 168 registers for each work-item. ptxas has to be told so in the
 * kernel's header, to which the runtime moves what follows the "//@^" marker. */
static inline void lend_registers(void) {
  asm volatile("//@^ .maxnreg 168\n//@ setmaxnreg.dec.sync.aligned.u32 40;");
}

static inline void borrow_registers(void) {
  asm volatile("//@ setmaxnreg.inc.sync.aligned.u32 232;");
}

/* PTX's own prefetch gains nothing, but a copy leaves the line in L1 and holds no register. */
static inline void prefetch_nearby(global const void *element, uint spare) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, 1;" ::"r"(spare), "l"((ulong)element & ~3ul));
}

/* A 128-byte swizzle, 1,024 bytes from one group of 8 rows to the next, and the panels' spacing. */
static inline ulong tile_descriptor(uint base, int offset, int panel_bytes) {
  return upsample(1u << 30 | 1024 / 16, base / 16 + offset / 16 + (panel_bytes / 16 << 16));
}

static inline void wgmma_fence(void) {
  asm volatile("//@ wgmma.fence.sync.aligned;" ::: "memory");
}

static inline void wgmma_commit(void) {
  asm volatile("//@ wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define WGMMA_WAIT(pending) asm volatile("//@ wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")

/* Keeps the compiler from reading wgmma's results before the wait that precedes this. */
static inline void settle_float(float *sums, int count) {
#pragma unroll
  for (int i = 0; i < count; i++)
    asm volatile("" : "+f"(sums[i]));
}

static inline void settle_int(int *sums, int count) {
#pragma unroll
  for (int i = 0; i < count; i++)
    asm volatile("" : "+r"(sums[i]));
}

/* The nearest tf32, but that no other value becomes 0 or infinite. Products of high parts are then
 * infinite or NaN just where those of the values are. */
static inline float tf32_high(float x) {
  const uint size = as_uint(fabs(x));
  const uint nearest = clamp((size + 0x1000) & ~0x1FFFu, 0x2000u, 0x7F7FE000u);
  return isnan(x) ? NAN : x == 0 || isinf(x) ? x : copysign(as_float(nearest), x);
}

/* The exact remainder, scaled up so that it turns subnormal about when x does. */
static inline float tf32_low(float x) {
  return (x - tf32_high(x)) * 0x1p10f;
}

/* An infinity leaves NaN in low parts, and in their products. */
static inline float tf32_join(float high, float low) {
  return isfinite(low) ? fma(low, 0x1p-10f, high) : high;
}

/* Done here and now, so that the next instructions can have the terms' registers. */
static inline void add_step_sums(float *sums, const float *terms, int count) {
#pragma unroll
  for (int i = 0; i < count; i++)
    sums[i] += terms[i];
  settle_float(sums, count);
}

static inline void add_cross_sums(float *sums, const float *terms, int count) {
#pragma unroll
  for (int i = 0; i < count; i++)
    sums[i] = tf32_join(sums[i], terms[i]);
}

/* A descriptor holds its tensor's address, so each group keeps its own from launch to launch, and
 * after them the addresses that they were written for. */
static inline global ulong *tensor_map_tag(global uchar *maps, int number) {
  return (global ulong *)(maps + 6 * 128) + number;
}

/* PTX asks each group to acquire a descriptor in global memory before TMA uses it. */
static inline void tensor_map_acquire(global uchar *maps, int number) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128; cp.async.bulk.commit_group;"
               " cp.async.bulk.wait_group.read 0; prefetch.tensormap [%0];"
               ::"l"(maps + 128 * number) : "memory");
}

static inline bool tensor_map_is_stale(global uchar *maps, int number, global const void *tensor) {
  return *tensor_map_tag(maps, number) != (ulong)tensor;
}

/* The warp zeroes a draft in local memory. True for the one lane that then fills it in. */
static inline bool tensor_map_begin(uint draft) {
  const uint zero = 0;
  store_local_4_bytes(draft + get_local_id(0) % 32 * 4, &zero);
  sync_warp();
  return get_local_id(0) % 32 == 0;
}

/* OpenCL C has no variadic macros, so a `value` that names no operand is given a spare one. */
#define TENSOR_MAP_FIELD(draft, field, type, value, operand) \
  asm volatile("//@ tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " value ";" \
               ::"r"(draft), operand : "memory")

/* `type` is 0, 1 or 2 for elements of 1, 2 or 4 bytes. Swizzle 3 is the one of 128 bytes. */
#define TENSOR_MAP_SET(draft, tensor, last_dimension, type) \
  TENSOR_MAP_FIELD(draft, "global_address", "b64", "%1", "l"(tensor)); \
  TENSOR_MAP_FIELD(draft, "rank", "b32", #last_dimension, "r"(0)); \
  TENSOR_MAP_FIELD(draft, "elemtype", "b32", #type, "r"(0)); \
  TENSOR_MAP_FIELD(draft, "swizzle_mode", "b32", "3", "r"(0))

#define TENSOR_MAP_DIMENSION(draft, dimension, extent, box, step) \
  TENSOR_MAP_FIELD(draft, "global_dim", "b32", #dimension ", %1", "r"(extent)); \
  TENSOR_MAP_FIELD(draft, "box_dim", "b32", #dimension ", %1", "r"(box)); \
  TENSOR_MAP_FIELD(draft, "element_stride", "b32", #dimension ", %1", "r"(step))

#define TENSOR_MAP_STRIDE(draft, dimension, bytes) \
  TENSOR_MAP_FIELD(draft, "global_stride", "b64", #dimension ", %1", "l"((ulong)(bytes)))

static inline void tensor_map_publish(global uchar *maps, int number, global const void *tensor,
                                      uint draft) {
  sync_warp();
  asm volatile("//@ tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
               ".sync.aligned [%0], [%1], 128;" ::"l"(maps + 128 * number), "r"(draft) : "memory");
  if (get_local_id(0) % 32 == 0)
    *tensor_map_tag(maps, number) = (ulong)tensor;
}

/* All five coordinates are passed, and the instruction names those that it has. */
#define LOAD_BOX(rank, coordinates, v, w, x, y, z) \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" \
               " [%1], [%0, {" coordinates "}], [%2];" \
               ::"l"(map), "r"(address), "r"(done), "r"(v), "r"(w), "r"(x), "r"(y), "r"(z) \
               : "memory")

#define STORE_BOX(rank, coordinates, v, w, x, y, z) \
  asm volatile("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group" \
               " [%0, {" coordinates "}], [%1]; cp.async.bulk.commit_group;" \
               ::"l"(map), "r"(address), "r"(v), "r"(w), "r"(x), "r"(y), "r"(z) \
               : "memory")

#define WAIT_FOR_BOX_READS(pending) \
  asm volatile("cp.async.bulk.wait_group.read " #pending ";" ::: "memory")

static inline void load_box_2d(global const uchar *map, uint address, uint done, int x, int y) {
  LOAD_BOX("2d", "%3, %4", x, y, 0, 0, 0);
}

static inline void load_box_3d(global const uchar *map, uint address, uint done,
                               int x, int y, int z) {
  LOAD_BOX("3d", "%3, %4, %5", x, y, z, 0, 0);
}

static inline void load_box_4d(global const uchar *map, uint address, uint done,
                               int w, int x, int y, int z) {
  LOAD_BOX("4d", "%3, %4, %5, %6", w, x, y, z, 0);
}

static inline void load_box_5d(global const uchar *map, uint address, uint done,
                               int v, int w, int x, int y, int z) {
  LOAD_BOX("5d", "%3, %4, %5, %6, %7", v, w, x, y, z);
}

static inline void store_box_2d(global const uchar *map, uint address, int x, int y) {
  STORE_BOX("2d", "%2, %3", x, y, 0, 0, 0);
}

static inline void store_box_3d(global const uchar *map, uint address, int x, int y, int z) {
  STORE_BOX("3d", "%2, %3, %4", x, y, z, 0, 0);
}

static inline void store_box_4d(global const uchar *map, uint address, int w, int x, int y, int z) {
  STORE_BOX("4d", "%2, %3, %4, %5", w, x, y, z, 0);
}

static inline void store_box_5d(global const uchar *map, uint address,
                                int v, int w, int x, int y, int z) {
  STORE_BOX("5d", "%2, %3, %4, %5, %6", v, w, x, y, z);
}
