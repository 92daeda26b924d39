/* mma.sync and what feeds it. Local memory is named by its 32-bit address. */

static inline uint local_address(local const void *pointer) {
  return (uint)(size_t)pointer;
}

/* Volatile, or the compiler hoists every task's address arithmetic out of the loop over tasks, and
 * runs out of registers. */
static inline int work_item(void) {
  int number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number & 1023;
}

static inline void sync_warp(void) {
  asm volatile("bar.warp.sync -1;" ::: "memory");
}

/* Tells the compiler that every lane has the same `x`, which it then keeps in one register. */
static inline int warp_uniform(int x) {
  asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(x));
  return x;
}

#define FOUR(constraint, array, i) \
  constraint(array[i]), constraint(array[i + 1]), constraint(array[i + 2]), constraint(array[i + 3])

static inline uint load_local_4_bytes(uint address) {
  uint word;
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(address));
  return word;
}

static inline void store_local_2_bytes(uint address, const uint *words) {
  asm volatile("st.shared.b16 [%0], %1;" ::"r"(address), "h"((ushort)words[0]));
}

static inline void store_local_4_bytes(uint address, const uint *words) {
  asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(words[0]));
}

static inline void store_local_16_bytes(uint address, const uint *words) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), FOUR("r", words, 0));
}

static inline void copy_out_16_bytes(global void *to, uint address) {
  uint words[4];
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];" : FOUR("=r", words, 0) : "r"(address));
  store_16_bytes(to, words);
}

static inline void copy_out_8_bytes(global void *to, uint address) {
  uint words[2];
  asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "r"(address));
  store_8_bytes(to, words);
}

static inline void copy_out_4_bytes(global void *to, uint address) {
  *(global uint *)to = load_local_4_bytes(address);
}

static inline void copy_out_2_bytes(global void *to, uint address) {
  *(global ushort *)to = load_local_4_bytes(address & ~3) >> 8 * (address & 3);
}

static inline void copy_out_1_bytes(global void *to, uint address) {
  *(global uchar *)to = load_local_4_bytes(address & ~3) >> 8 * (address & 3);
}

/* Fills 16 bytes: `bytes` of them from global memory, and the rest with zeros. */
static inline void copy_async(uint address, global const void *from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(bytes));
}

static inline void prefetch_shared_cache(global const void *line) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

static inline void commit_copies(void) {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

#define WAIT_FOR_COPIES(pending) asm volatile("cp.async.wait_group " #pending ";" ::: "memory")

static inline void wait_for_all_copies(void) {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

static inline void load_matrices(uint *words, uint address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : FOUR("=r", words, 0) : "r"(address));
}

static inline void load_matrices_transposed(uint *words, uint address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : FOUR("=r", words, 0) : "r"(address));
}

#define MMA(shape, types, constraint) \
  asm("mma.sync.aligned." shape ".row.col." types \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : FOUR(constraint, sums, 0) : FOUR("r", a, 0), "r"(b[0]), "r"(b[1]))

static inline void mma_f16(float *sums, const uint *a, const uint *b) {
  MMA("m16n8k16", "f32.f16.f16.f32", "+f");
}

static inline void mma_bf16(float *sums, const uint *a, const uint *b) {
  MMA("m16n8k16", "f32.bf16.bf16.f32", "+f");
}

static inline void mma_tf32(float *sums, const uint *a, const uint *b) {
  MMA("m16n8k8", "f32.tf32.tf32.f32", "+f");
}

static inline void mma_s8_s8(int *sums, const uint *a, const uint *b) {
  MMA("m16n8k32", "s32.s8.s8.s32", "+r");
}

static inline void mma_s8_u8(int *sums, const uint *a, const uint *b) {
  MMA("m16n8k32", "s32.s8.u8.s32", "+r");
}

static inline void mma_u8_s8(int *sums, const uint *a, const uint *b) {
  MMA("m16n8k32", "s32.u8.s8.s32", "+r");
}

static inline void mma_u8_u8(int *sums, const uint *a, const uint *b) {
  MMA("m16n8k32", "s32.u8.u8.s32", "+r");
}

/* NVIDIA's mem_fence reaches no further than the work-group. */
static inline void device_fence(void) {
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

static inline uint load_acquire(global uint *counter) {
  uint value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

static inline void increment_release(global uint *counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

static inline void end_task_loop(void) {
  sync_warp();
}
