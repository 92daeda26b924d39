/* The values and bits of each data type, worked out apart from the library. */
#ifndef TESTS_SUPPORT_FORMATS_H
#define TESTS_SUPPORT_FORMATS_H

#include "clgen.h"
#include "tests/support/range.h"

typedef struct {
  int bits;
  int fraction_bits; /* 0 for integers */
  double lowest, highest;
} NumberFormat;

const NumberFormat *number_format(clgen_dtype type);
/* The gap between the type's values around `value`. */
double number_spacing(clgen_dtype type, double value);
/* What storing leaves: ties go to even, floats overflow to infinity and integers saturate. */
Range number_round(clgen_dtype type, Range range);
/* Element `index` of packed memory. The value to store has to be one of the type's. */
void number_store(clgen_dtype type, void *memory, int64_t index, double value);
double number_load(clgen_dtype type, const void *memory, int64_t index);

#endif
