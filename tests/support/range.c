#include "tests/support/range.h"

#include <float.h>

bool range_holds(Range range, double value) {
  if (isnan(value))
    return isnan(range.low) || is_anything(range);
  return range.low <= value && value <= range.high;
}

Range range_hull(Range a, Range b) {
  if (isnan(a.low) || isnan(b.low))
    return isnan(a.low) && isnan(b.low) ? a : ANYTHING;
  return (Range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

Range range_widen(Range range, double slack) {
  if (isfinite(range.low))
    range.low -= slack + FLT_MIN;
  if (isfinite(range.high))
    range.high += slack + FLT_MIN;
  return range;
}

static Range between(double a, double b) {
  return range_hull(exactly(a), exactly(b));
}

/* A result that f32 holds exactly stays exact, which is what lets tests pin down ties. */
static Range rounded(Range range) {
  if (range.low == range.high && (fabs(range.low) >= FLT_MIN || range.low == 0) &&
      fabs(range.low) <= FLT_MAX && (float)range.low == range.low)
    return range;
  return range_widen(range, 2 * ROUNDOFF * magnitude(range));
}

Range range_add(Range a, Range b) {
  return rounded(between(a.low + b.low, a.high + b.high));
}

Range range_subtract(Range a, Range b) {
  return range_add(a, (Range){-b.high, -b.low});
}

Range range_multiply(Range a, Range b) {
  return rounded(
      range_hull(between(a.low * b.low, a.low * b.high), between(a.high * b.low, a.high * b.high)));
}

/* OpenCL's division may be 2.5 units in the last place off, except by a power of two. */
Range range_divide(Range a, Range b) {
  if (b.low < b.high && b.low <= 0 && b.high >= 0)
    return ANYTHING;
  const Range quotient = range_multiply(a, between(1 / b.low, 1 / b.high));
  int exponent;
  if (b.low == b.high && fabs(frexp(b.low, &exponent)) == 0.5)
    return quotient;
  return range_widen(quotient, 6 * ROUNDOFF * magnitude(quotient));
}

Range range_maximum(Range a, Range b) {
  if (isnan(a.low) || isnan(b.low))
    return exactly(NAN);
  return (Range){fmax(a.low, b.low), fmax(a.high, b.high)};
}

Range range_minimum(Range a, Range b) {
  const Range negated = range_maximum((Range){-a.high, -a.low}, (Range){-b.high, -b.low});
  return (Range){-negated.high, -negated.low};
}

Range range_absolute(Range a) {
  return a.low < 0 && a.high > 0 ? (Range){0, magnitude(a)} : between(fabs(a.low), fabs(a.high));
}

Range range_square(Range a) {
  const Range square = range_multiply(range_absolute(a), range_absolute(a));
  return range_maximum(square, exactly(0));
}

Range range_root(Range a) {
  const Range root = between(sqrt(a.low), sqrt(a.high));
  return range_widen(root, 8 * ROUNDOFF * magnitude(root));
}

/* exp2(x * log2(e)) rounds its argument, which costs more the larger x is. */
Range range_exp(Range a) {
  const Range argument = range_widen(a, ROUNDOFF * (16 + 4 * magnitude(a)));
  const Range power = between(exp(argument.low), exp(argument.high));
  return a.high == -INFINITY ? power : range_maximum(range_widen(power, 0), exactly(0));
}

/* Table-driven logarithms have an absolute error, which shows near 1. */
Range range_log(Range a) {
  const Range logarithm = between(log(a.low), log(a.high));
  return range_widen(logarithm, 16 * ROUNDOFF * (1 + magnitude(logarithm)));
}

/* Rounding errors of either sign grow as the root of the count (Higham and Mary, 2019). Matrix
 * units truncate after each block of products, which adds a part that grows in line with it. */
Range sum_total(Sum sum) {
  if (!isfinite(sum.radius))
    return ANYTHING;
  if (sum.magnitude == 0 && sum.radius == 0)
    return exactly(0);
  const double roundings = 8 + fmin(sum.terms, 4 * sqrt(sum.terms)) + sum.terms / 8;
  return range_widen(exactly(sum.middle),
                     sum.radius + roundings * ROUNDOFF * (sum.magnitude + sum.radius));
}
