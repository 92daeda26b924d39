/* Packing and type conversions in OpenCL C 1.2, with no extension.
 *
 * Narrow types travel as bits. from_TYPE reads the low bits of its argument and ignores the rest,
 * to_TYPE rounds to nearest even, and pair_TYPE converts two values, the first into the low half. */

/* Element `position` of those packed in `words`, with its successors in the higher bits. */
static inline uint field(const uint *words, int bits, int position) {
  return words[position * bits / 32] >> position * bits % 32;
}

/* Fields are set in rising order, and `value` has no more than `bits` bits. */
static inline void set_field(uint *words, int bits, int position, uint value) {
  const int word = position * bits / 32, shift = position * bits % 32;
  words[word] = shift ? words[word] | value << shift : value;
}

static inline long long_field(const uint *words, int position) {
  return upsample((int)words[2 * position + 1], words[2 * position]);
}

static inline void set_long_field(uint *words, int position, long value) {
  words[2 * position] = (uint)value;
  words[2 * position + 1] = (uint)(value >> 32);
}

static inline float from_f16(uint bits) {
  const ushort stored = (ushort)bits;
  return vload_half(0, (const half *)&stored);
}

static inline uint to_f16(float x) {
  ushort stored;
  vstore_half_rte(x, 0, (half *)&stored);
  return stored;
}

static inline uint pair_f16(float low, float high) {
  return to_f16(low) | to_f16(high) << 16;
}

/* `bits` without its `dropped` lowest, rounded to nearest even. */
static inline uint shift_rounded(uint bits, int dropped) {
  return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static inline float from_bf16(uint bits) {
  return as_float(bits << 16);
}

static inline uint to_bf16(float x) {
  return isnan(x) ? 0x7fff : shift_rounded(as_uint(x), 16);
}

static inline uint pair_bf16(float low, float high) {
  return to_bf16(low) | to_bf16(high) << 16;
}

/* The unsigned part of an 8-bit float, for a magnitude that is in range. Below the normal range,
 * adding a large number lets the hardware round. */
static inline uint f8_magnitude(float magnitude, int mantissa_bits, int bias) {
  const uint smallest_normal = (uint)(128 - bias) << 23;
  const uint large = smallest_normal + ((uint)(23 - mantissa_bits) << 23);
  return as_uint(magnitude) < smallest_normal
             ? as_uint(magnitude + as_float(large)) - large
             : shift_rounded(as_uint(magnitude) - ((uint)(127 - bias) << 23), 23 - mantissa_bits);
}

/* Moved into an f16, the fields mean the same but for the exponent's bias. */
static inline float from_f8_e4m3(uint bits) {
  const uint magnitude = bits & 0x7f;
  return magnitude == 0x7f ? NAN : 256 * from_f16((bits & 0x80) << 8 | magnitude << 7);
}

/* Saturates, since the type has no infinity. */
static inline uint to_f8_e4m3(float x) {
  return isnan(x) ? 0x7f : (as_uint(x) >> 24 & 0x80) | f8_magnitude(fmin(fabs(x), 448.0f), 3, 7);
}

static inline uint pair_f8_e4m3(float low, float high) {
  return to_f8_e4m3(low) | to_f8_e4m3(high) << 8;
}

static inline float from_f8_e5m2(uint bits) {
  return from_f16(bits << 8);
}

/* 65536 comes out as infinity. */
static inline uint to_f8_e5m2(float x) {
  return isnan(x) ? 0x7f : (as_uint(x) >> 24 & 0x80) | f8_magnitude(fmin(fabs(x), 65536.0f), 2, 15);
}

static inline uint pair_f8_e5m2(float low, float high) {
  return to_f8_e5m2(low) | to_f8_e5m2(high) << 8;
}

static inline int from_s8(uint bits) {
  return (int)(bits << 24) >> 24;
}

static inline int from_u8(uint bits) {
  return bits & 255;
}

static inline int from_s4(uint bits) {
  return (int)(bits << 28) >> 28;
}

static inline int from_u4(uint bits) {
  return bits & 15;
}

static inline bool from_boolean(uint bits) {
  return (bits & 255) != 0;
}

/* Ties go to even, the ends saturate, and NaN gives 0. */
static inline int nearest_s32(float x) {
  return convert_int_sat_rte(x);
}

static inline long nearest_s64(float x) {
  return convert_long_sat_rte(x);
}

static inline int nearest_s8(float x) {
  return clamp(nearest_s32(x), -128, 127);
}

static inline int nearest_u8(float x) {
  return clamp(nearest_s32(x), 0, 255);
}

static inline int nearest_s4(float x) {
  return clamp(nearest_s32(x), -8, 7);
}

static inline int nearest_u4(float x) {
  return min(nearest_u8(x), 15);
}
