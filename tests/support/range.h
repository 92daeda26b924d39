/* Interval arithmetic. A Range holds every value that honest f32 arithmetic can give for one
 * element, so a result is right exactly if it lies inside. */
#ifndef TESTS_SUPPORT_RANGE_H
#define TESTS_SUPPORT_RANGE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define ROUNDOFF 0x1p-24

/* Both ends are NaN where the result has to be NaN. */
typedef struct {
  double low, high;
} Range;

/* For an element that may or may not be NaN. */
#define ANYTHING ((Range){-INFINITY, INFINITY})

static inline Range exactly(double value) {
  return (Range){value, value};
}

static inline double middle(Range range) {
  return (range.low + range.high) / 2;
}

static inline double radius(Range range) {
  return range.low < range.high ? (range.high - range.low) / 2 : 0;
}

static inline double magnitude(Range range) {
  return fmax(fabs(range.low), fabs(range.high));
}

static inline bool is_anything(Range range) {
  return range.low == -INFINITY && range.high == INFINITY;
}

bool range_holds(Range range, double value);
Range range_hull(Range a, Range b);
/* Moves each finite end outwards, by at least the denormals that a device may flush. */
Range range_widen(Range range, double slack);

Range range_add(Range a, Range b);
Range range_subtract(Range a, Range b);
Range range_multiply(Range a, Range b);
Range range_divide(Range a, Range b);
Range range_maximum(Range a, Range b);
Range range_minimum(Range a, Range b);
Range range_absolute(Range a);
Range range_square(Range a);
Range range_root(Range a);
Range range_exp(Range a);
Range range_log(Range a);

/* A sum of products, added up in any order. All zeros is the empty sum. */
typedef struct {
  double middle, radius, magnitude, terms;
} Sum;

static inline void sum_add(Sum *sum, Range a, Range b) {
  const double x = middle(a);
  const double y = middle(b);
  sum->middle += x * y;
  sum->magnitude += fabs(x * y);
  sum->terms++;
  if (a.low < a.high || b.low < b.high)
    sum->radius += radius(a) * (fabs(y) + radius(b)) + fabs(x) * radius(b);
}

Range sum_total(Sum sum);

#endif
