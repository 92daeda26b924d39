/* Conversions, arithmetic and shuffles as single PTX instructions, for sm_80 and later. */

static inline float from_f16(uint bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((ushort)bits));
  return x;
}

static inline uint to_f16(float x) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

static inline uint pair_f16(float low, float high) {
  uint bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

static inline uint to_bf16(float x) {
  return pair_bf16(x, 0);
}

static inline uint pair_bf16(float low, float high) {
  uint bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

/* Ties go to even, the ends saturate, and NaN gives 0. */
static inline int nearest_s32(float x) {
  int nearest;
  asm("cvt.rni.s32.f32 %0, %1;" : "=r"(nearest) : "f"(x));
  return nearest;
}

static inline int nearest_s8(float x) {
  int nearest;
  asm("cvt.rni.s8.f32 %0, %1;" : "=r"(nearest) : "f"(x));
  return nearest;
}

static inline int nearest_u8(float x) {
  int nearest;
  asm("cvt.rni.u8.f32 %0, %1;" : "=r"(nearest) : "f"(x));
  return nearest;
}

static inline float power_of_two(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

static inline float exponential(float x) {
  return power_of_two(x * M_LOG2E_F);
}

static inline float logarithm(float x) {
  float y;
  asm("lg2.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y * M_LN2_F;
}

static inline float reciprocal(float x) {
  float y;
  asm("rcp.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/* Takes a subnormal argument or result as zero. */
static inline float quick_reciprocal(float x) {
  float y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/* One Newton step makes the quotient exact where it can be, so that quantization sees its ties.
 * With an infinity about, the step gives NaN and is left out. */
static inline float divide(float a, float b) {
  const float inverse = reciprocal(b), rough = a * inverse;
  const float refined = fma(-fma(rough, b, -a), inverse, rough);
  return isnan(refined) ? rough : refined;
}

static inline float maximum(float a, float b) {
  float y;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}

static inline float minimum(float a, float b) {
  float y;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}

/* The `x` of the work-item whose place in the warp differs in the bits of `distance`. The whole
 * warp must call it. */
static inline int exchange_int(int x, int distance) {
  int other;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(x), "r"(distance));
  return other;
}

static inline float exchange_float(float x, int distance) {
  return as_float(exchange_int(as_int(x), distance));
}

static inline long exchange_long(long x, int distance) {
  return upsample(exchange_int((int)(x >> 32), distance), (uint)exchange_int((int)x, distance));
}

/* Copies the first `bytes` of an aligned vector of 16. It is under way until await_staged. */
static inline void stage_vector(local void *to, global const void *from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"((uint)(size_t)to), "l"(from), "r"(bytes)
               : "memory");
}

/* Waits for this work-item's own copies. */
static inline void await_staged(void) {
  asm volatile("cp.async.wait_all;" : : : "memory");
}
