/* Intervals of integers. Arithmetic saturates, and a saturated end means "unbounded". */
#ifndef LAYOUT_RANGE_H
#define LAYOUT_RANGE_H

#include <stdbool.h>

#include "base/numbers.h"

typedef struct {
  int64_t min, max;
} Range;

static inline bool is_saturated(int64_t a) {
  return a == INT64_MIN || a == INT64_MAX;
}

static inline int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum;
  if (__builtin_add_overflow(a, b, &sum))
    return a < 0 ? INT64_MIN : INT64_MAX;
  return sum;
}

static inline int64_t saturating_mul(int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product) || is_saturated(product))
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
  return product == -INT64_MAX ? INT64_MIN : product;
}

static inline int64_t floor_div(int64_t a, int64_t positive) {
  return a / positive - (a % positive < 0);
}

static inline int64_t floor_mod(int64_t a, int64_t positive) {
  return a % positive + (a % positive < 0 ? positive : 0);
}

static inline Range range_add(Range a, Range b) {
  return (Range){min64(a.min, b.min) == INT64_MIN ? INT64_MIN : saturating_add(a.min, b.min),
                 max64(a.max, b.max) == INT64_MAX ? INT64_MAX : saturating_add(a.max, b.max)};
}

static inline Range range_times(Range a, int64_t scale) {
  const int64_t first = saturating_mul(a.min, scale), last = saturating_mul(a.max, scale);
  return (Range){min64(first, last), max64(first, last)};
}

static inline Range range_mul(Range a, Range b) {
  const Range first = range_times(a, b.min), last = range_times(a, b.max);
  return (Range){min64(first.min, last.min), max64(first.max, last.max)};
}

static inline bool range_is_bounded(Range a) {
  return !is_saturated(a.min) && !is_saturated(a.max);
}

static inline bool range_fits_32_bits(Range a) {
  return a.min >= INT32_MIN && a.max <= INT32_MAX;
}

#endif
