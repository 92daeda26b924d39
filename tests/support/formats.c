#include "tests/support/formats.h"

#include <float.h>
#include <string.h>

static const NumberFormat FORMATS[] = {
    [CLGEN_F32] = {32, 23, -FLT_MAX, FLT_MAX},
    [CLGEN_F16] = {16, 10, -65504, 65504},
    [CLGEN_BF16] = {16, 7, -0x1.FEp127, 0x1.FEp127},
    [CLGEN_F8_E4M3] = {8, 3, -448, 448},
    [CLGEN_F8_E5M2] = {8, 2, -57344, 57344},
    [CLGEN_S64] = {64, 0, -0x1p63, 0x1p63},
    [CLGEN_S32] = {32, 0, INT32_MIN, INT32_MAX},
    [CLGEN_S8] = {8, 0, -128, 127},
    [CLGEN_U8] = {8, 0, 0, 255},
    [CLGEN_S4] = {4, 0, -8, 7},
    [CLGEN_U4] = {4, 0, 0, 15},
    [CLGEN_BOOLEAN] = {8, 0, 0, 1},
};

const NumberFormat *number_format(clgen_dtype type) {
  return &FORMATS[type];
}

/* The exponent of the smallest normal number. */
static int least_exponent(const NumberFormat *format) {
  return 2 - (1 << (format->bits - format->fraction_bits - 2));
}

static int exponent_of(const NumberFormat *format, double value) {
  const int least = least_exponent(format);
  return isnormal(value) && ilogb(value) > least ? ilogb(value) : least;
}

double number_spacing(clgen_dtype type, double value) {
  const NumberFormat *format = &FORMATS[type];
  return format->fraction_bits ? ldexp(1, exponent_of(format, value) - format->fraction_bits) : 1;
}

static double nearest(clgen_dtype type, double value) {
  const NumberFormat *format = &FORMATS[type];
  const double spacing = number_spacing(type, value);
  value = nearbyint(value / spacing) * spacing;
  if (!format->fraction_bits)
    return fmin(fmax(value, format->lowest), format->highest);
  return fabs(value) > format->highest ? value * INFINITY : value;
}

Range number_round(clgen_dtype type, Range range) {
  return (Range){nearest(type, range.low), nearest(type, range.high)};
}

/* The sign aside, a float's bits count up through its values. */
static uint64_t encode(clgen_dtype type, double value) {
  const NumberFormat *format = &FORMATS[type];
  if (!format->fraction_bits)
    return (uint64_t)(int64_t)value;
  const uint64_t sign = 1ULL << (format->bits - 1);
  if (isnan(value))
    return sign - 1;
  if (isinf(value))
    return encode(type, copysign(format->highest, value)) + 1;
  const uint64_t binade = (uint64_t)(exponent_of(format, value) - least_exponent(format));
  const uint64_t steps = (uint64_t)(fabs(value) / number_spacing(type, value));
  return (signbit(value) ? sign : 0) + (binade << format->fraction_bits) + steps;
}

static double decode(clgen_dtype type, uint64_t bits) {
  const NumberFormat *format = &FORMATS[type];
  const uint64_t sign = 1ULL << (format->bits - 1);
  if (!format->fraction_bits)
    return format->lowest < 0 ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
  const uint64_t one = 1ULL << format->fraction_bits;
  const uint64_t fraction = bits % one;
  const int field = (int)(bits % sign / one);
  double value = ldexp((double)(field ? one + fraction : fraction),
                       least_exponent(format) + (field ? field - 1 : 0) - format->fraction_bits);
  if (value > format->highest)
    value = fraction ? NAN : INFINITY;
  return bits & sign ? -value : value;
}

void number_store(clgen_dtype type, void *memory, int64_t index, double value) {
  const int width = FORMATS[type].bits;
  const uint64_t bits = encode(type, value);
  uint8_t *at = (uint8_t *)memory + index * width / 8;
  if (width == 4)
    *at = (uint8_t)(index % 2 ? (*at & 0x0F) | bits << 4 : (*at & 0xF0) | (bits & 0x0F));
  else
    memcpy(at, &bits, (size_t)width / 8);
}

double number_load(clgen_dtype type, const void *memory, int64_t index) {
  const int width = FORMATS[type].bits;
  uint64_t bits = 0;
  memcpy(&bits, (const uint8_t *)memory + index * width / 8, (size_t)(width + 7) / 8);
  return decode(type, width == 4 ? bits >> (index % 2 * 4) & 0x0F : bits);
}
