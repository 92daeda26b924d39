/* Arithmetic that kernels call by name. A target with faster instructions redefines the first few
 * functions, and the others follow. */

static inline float power_of_two(float x) {
  return exp2(x);
}

static inline float exponential(float x) {
  return exp(x);
}

static inline float logarithm(float x) {
  return log(x);
}

static inline float reciprocal(float x) {
  return 1 / x;
}

/* May take a subnormal argument or result as zero. */
static inline float quick_reciprocal(float x) {
  return 1 / x;
}

static inline float divide(float a, float b) {
  return a / b;
}

/* Unlike fmax, gives NaN if either operand is NaN. */
static inline float maximum(float a, float b) {
  return a > b || isnan(a) ? a : b;
}

/* Unlike fmin, gives NaN if either operand is NaN. */
static inline float minimum(float a, float b) {
  return a < b || isnan(a) ? a : b;
}

static inline float logistic(float x) {
  return quick_reciprocal(1 + exponential(-x));
}

/* Near zero the difference would cancel, and the series takes over. */
static inline float hyperbolic_tangent(float x) {
  const float far = 1 - 2 * quick_reciprocal(1 + power_of_two(2 * M_LOG2E_F * x));
  return fabs(x) < 0.0625f ? x - x * x * x * (1.0f / 3) : far;
}

/* log2(erfc(t)) / t for t >= 0: a minimax fit that leaves erfc within 6e-7. It falls without
 * bound, so large arguments need no clamp. */
static inline float erfc_slope(float t) {
  return -1.62788901f +
         t * (-0.918509365f + t * (-0.148665627f + t * (0.0295900401f + t * -0.00294415716f)));
}

static inline float error_function(float x) {
  return copysign(1 - power_of_two(fabs(x) * erfc_slope(fabs(x))), x);
}

/* Word i of Dropout's stream: Philox-4x32-10 (Salmon et al., 2011), keyed on the seed, of the
 * counter (offset, i - i % 4). */
static inline long philox_word(long seed, long offset, long i) {
  uint a = (uint)offset, b = (uint)(offset >> 32), c = (uint)i & ~3u, d = (uint)(i >> 32);
  uint low_key = (uint)seed, high_key = (uint)(seed >> 32);
#pragma unroll
  for (int turn = 0; turn < 10; turn++) {
    const ulong first = (ulong)a * 0xD2511F53u, second = (ulong)c * 0xCD9E8D57u;
    a = (uint)(second >> 32) ^ b ^ low_key;
    b = (uint)second;
    c = (uint)(first >> 32) ^ d ^ high_key;
    d = (uint)first;
    low_key += 0x9E3779B9u;
    high_key += 0xBB67AE85u;
  }
  return i & 2 ? (i & 1 ? d : c) : (i & 1 ? b : a);
}
