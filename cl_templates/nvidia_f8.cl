/* The 8-bit float conversions that PTX has from sm_89 on. */

static inline float from_f8_e4m3(uint bits) {
  uint halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"((ushort)bits));
  return from_f16(halves);
}

static inline uint to_f8_e4m3(float x) {
  return pair_f8_e4m3(x, 0);
}

static inline uint pair_f8_e4m3(float low, float high) {
  ushort bits;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(high), "f"(low));
  return bits;
}

static inline uint to_f8_e5m2(float x) {
  return pair_f8_e5m2(x, 0);
}

/* The instruction stops at the largest finite value; infinity is the next code up. */
static inline uint pair_f8_e5m2(float low, float high) {
  ushort bits;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(high), "f"(low));
  return bits + (fabs(low) >= 61440 ? 1 : 0) + (fabs(high) >= 61440 ? 256 : 0);
}
