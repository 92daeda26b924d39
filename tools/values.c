#include "tools/values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tools/command.h"

/* Large tensors repeat this many values. It is prime, so that rows differ. */
enum { POOL_ELEMENTS = 65521 };

static size_t element_bytes(clgen_dtype type) {
  return (size_t)(clgen_dtype_bits(type) + 7) / 8;
}

size_t values_bytes(const clgen_tensor *tensor) {
  size_t bytes = element_bytes(tensor->type);
  for (int i = 0; i < tensor->rank; i++)
    if (__builtin_mul_overflow(bytes, tensor->dims[i], &bytes))
      fail("tensor %" PRIu64 " has too many elements", tensor->id);
  return bytes;
}

bool values_are_image(const clgen_tensor *tensor) {
  if (tensor->layout != CLGEN_LAYOUT_STRIDED || clgen_dtype_bits(tensor->type) < 8)
    return false;
  int64_t stride = 1;
  for (int i = tensor->rank - 1; i >= 0; i--) {
    if (tensor->dims[i] != 1 && tensor->strides[i] != stride)
      return false;
    stride *= tensor->dims[i];
  }
  return true;
}

/* SplitMix64. */
static uint64_t draw_bits(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/* The Box-Muller transform. The result is within 7 of zero, so every float type holds it. */
static double draw_normal(uint64_t *state) {
  const double turn = 6.283185307179586;
  const uint64_t bits = draw_bits(state);
  const double radius = sqrt(-2 * log(((double)(bits >> 32) + 0.5) * 0x1p-32));
  return radius * cos(turn * (double)(uint32_t)bits * 0x1p-32);
}

/* The bits of a binary float, rounded toward zero and kept out of the subnormal range. */
static uint64_t encode_float(double value, int exponent_bits, int fraction_bits) {
  const int bias = (1 << (exponent_bits - 1)) - 1;
  int exponent = 0;
  const double fraction = 2 * frexp(fmax(fabs(value), ldexp(1, 1 - bias)), &exponent) - 1;
  return (uint64_t)(value < 0) << (exponent_bits + fraction_bits) |
         (uint64_t)(exponent - 1 + bias) << fraction_bits |
         (uint64_t)ldexp(fraction, fraction_bits);
}

static uint64_t draw_element(clgen_dtype type, uint64_t *state) {
  switch (type) {
  case CLGEN_F32:
    return encode_float(draw_normal(state), 8, 23);
  case CLGEN_F16:
    return encode_float(draw_normal(state), 5, 10);
  case CLGEN_BF16:
    return encode_float(draw_normal(state), 8, 7);
  case CLGEN_F8_E4M3:
    return encode_float(draw_normal(state), 4, 3);
  case CLGEN_F8_E5M2:
    return encode_float(draw_normal(state), 5, 2);
  case CLGEN_S8:
  case CLGEN_U8:
    return draw_bits(state) % 128;
  case CLGEN_S4:
  case CLGEN_U4:
    return draw_bits(state) % 8;
  default:
    return draw_bits(state) % 2;
  }
}

void *values_draw(const clgen_tensor *tensor, uint64_t seed) {
  const size_t bytes = values_bytes(tensor);
  const size_t width = element_bytes(tensor->type);
  const size_t pool = bytes / width < POOL_ELEMENTS ? bytes : POOL_ELEMENTS * width;
  unsigned char *values = allocate(bytes, 1);
  uint64_t state = draw_bits(&seed) ^ tensor->id;
  for (size_t at = 0; at < pool; at += width) {
    const uint64_t element = draw_element(tensor->type, &state);
    for (size_t byte = 0; byte < width; byte++)
      values[at + byte] = (unsigned char)(element >> (8 * byte));
  }
  for (size_t at = pool; at < bytes; at += pool)
    memcpy(values + at, values, bytes - at < pool ? bytes - at : pool);
  return values;
}
