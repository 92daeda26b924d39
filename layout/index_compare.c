/* Masks, minima and maxima, and exclusive or. */
#include "layout/index_parts.h"

static const Index *ordered_node(IndexKind kind, const Index *a, const Index *b, Range range) {
  return a->serial < b->serial ? index_node(kind, a, b, range) : index_node(kind, b, a, range);
}

/* ---- Comparisons ---- */

static const Index *is_negative(const Index *a);

/* a < 0 as `positive terms < the others`, or as `constant < terms` if none is positive. */
static const Index *comparison_node(const Index *a) {
  Sum positive = {.pool = a->pool};
  for (int i = 0; i < index_term_count(a); i++)
    if (index_term(a, i).scale > 0)
      sum_add(&positive, index_term(a, i).factor, index_term(a, i).scale);
  if (!positive.terms.count)
    positive.constant = a->constant;
  const Index *left = sum_finish(&positive);
  return index_node(INDEX_LESS, left, index_sub(left, a), (Range){0, 1});
}

/* Whether constant + factor or constant - factor is negative, asked of what the factor is made of.
 * NULL where that is no simpler. */
static const Index *compare_factor(int64_t constant, IndexTerm term) {
  const Index *factor = term.factor;
  const bool is_mask = factor->min == 0 && factor->max == 1;
  if (factor->kind == INDEX_DIV && index_is_constant(factor->b) &&
      range_is_bounded(index_range(factor->a))) {
    const Index *limit = index_times(factor->b, term.scale > 0 ? -constant : constant + 1);
    const Index *below = index_less(factor->a, limit);
    return term.scale > 0 ? below : index_not(below);
  }
  if (is_mask && term.scale < 0)
    return factor;
  if (factor->kind == INDEX_LESS)
    return is_negative(index_plus(index_sub(factor->b, factor->a), -1));
  return NULL;
}

static const Index *is_negative(const Index *a) {
  if (a->max < 0 || a->min >= 0)
    return index_constant(a->pool, a->max < 0);
  /* With 0 <= low < unit, high * unit + low is negative just where high is. */
  for (int i = 0; i < index_term_count(a); i++) {
    const int64_t unit = index_leading_divisor(a, i);
    const Index *high, *low;
    if (unit > 1 && index_split(a, unit, &high, &low))
      return is_negative(high);
  }
  const Index *simpler =
      index_term_count(a) == 1 ? compare_factor(a->constant, index_term(a, 0)) : NULL;
  return simpler ? simpler : comparison_node(a);
}

const Index *index_less(const Index *a, const Index *b) {
  if (a->max < b->min || (a->kind == INDEX_MOD && a->b == b))
    return index_constant(a->pool, 1);
  return a->min >= b->max ? index_constant(a->pool, 0) : is_negative(index_sub(a, b));
}

const Index *index_below(const Index *a, int64_t b) {
  return index_less(a, index_constant(a->pool, b));
}

const Index *index_not(const Index *mask) {
  return index_below(mask, 1);
}

const Index *index_equal(const Index *a, const Index *b) {
  return index_within(index_sub(a, b), index_constant(a->pool, 1));
}

const Index *index_within(const Index *a, const Index *extent) {
  const Index *from_zero = index_less(index_constant(a->pool, -1), a);
  return index_and(from_zero, index_less(a, extent));
}

/* ---- Conjunctions ---- */

/* Negative just where the mask holds. */
static const Index *margin(const Index *mask) {
  return mask->kind == INDEX_LESS ? index_sub(mask->a, mask->b) : index_times(mask, -1);
}

static bool implies(const Index *a, const Index *b) {
  return a == b || ((a->slots & b->slots) && index_sub(margin(a), margin(b))->min >= 0);
}

/* Conjunctions nest to the left, with their conditions ordered by serial. */
static const Index *last_condition(const Index *mask) {
  return mask->kind == INDEX_AND ? mask->b : mask;
}

static const Index *earlier_conditions(const Index *mask) {
  return mask->kind == INDEX_AND ? mask->a : NULL;
}

static bool any_implies(const Index *mask, const Index *condition) {
  for (; mask; mask = earlier_conditions(mask))
    if (implies(last_condition(mask), condition))
      return true;
  return false;
}

static const Index *append(const Index *mask, const Index *condition) {
  return mask ? index_node(INDEX_AND, mask, condition, (Range){0, 1}) : condition;
}

/* The conditions of `mask` that `condition` does not imply; NULL if there are none. */
static const Index *not_implied(const Index *mask, const Index *condition) {
  if (!mask)
    return NULL;
  const Index *earlier = not_implied(earlier_conditions(mask), condition);
  return implies(condition, last_condition(mask)) ? earlier : append(earlier, last_condition(mask));
}

static const Index *insert(const Index *mask, const Index *condition) {
  if (!mask || last_condition(mask)->serial < condition->serial)
    return append(mask, condition);
  return append(insert(earlier_conditions(mask), condition), last_condition(mask));
}

const Index *index_and(const Index *a, const Index *b) {
  if (index_is(a, 0) || index_is(b, 1))
    return a;
  if (index_is(b, 0) || index_is(a, 1))
    return b;
  if (b->kind == INDEX_AND)
    return index_and(index_and(a, b->a), b->b);
  if (any_implies(a, b))
    return a;
  if (any_implies(a, index_not(b)))
    return index_constant(a->pool, 0);
  return insert(not_implied(a, b), b);
}

/* ---- Minima and maxima ---- */

static const Index *extreme(IndexKind kind, const Index *a, const Index *b) {
  const bool is_min = kind == INDEX_MIN;
  const Index *difference = index_sub(a, b);
  if (difference->max <= 0 || difference->min >= 0)
    return (difference->max <= 0) == is_min ? a : b;
  if (a->kind == kind && (a->a == b || a->b == b))
    return a;
  if (b->kind == kind && (b->a == a || b->b == a))
    return b;
  int64_t (*const pick)(int64_t, int64_t) = is_min ? min64 : max64;
  return ordered_node(kind, a, b, (Range){pick(a->min, b->min), pick(a->max, b->max)});
}

const Index *index_min(const Index *a, const Index *b) {
  return extreme(INDEX_MIN, a, b);
}

const Index *index_max(const Index *a, const Index *b) {
  return extreme(INDEX_MAX, a, b);
}

/* ---- Exclusive or ---- */

/* The least 2^n - 1 that is not below `a`. */
static int64_t ones_covering(int64_t a) {
  return a > INT64_MAX / 2 ? INT64_MAX : ceil_power_of_two(a + 1) - 1;
}

/* a ^ b, with the bits of `a` that `b` cannot touch moved outside, so that a swizzle such as
 * (64r + 8c + lane) ^ 8s is 64r + 8(c ^ s) + lane. NULL if there are none. */
static const Index *xor_touched_bits(const Index *a, const Index *b) {
  if (b->kind == INDEX_XOR && (b->a == a || b->b == a))
    return b->a == a ? b->b : b->a;
  const Index *high, *low, *b_high, *b_low;
  if (b->min >= 0 && b->max <= INT64_MAX / 2) {
    const int64_t unit = ones_covering(b->max) + 1;
    if (index_split(a, unit, &high, &low) && !index_is(high, 0))
      return index_mad(high, unit, index_xor(low, b));
  }
  for (int64_t unit = b->divisor & -b->divisor; unit > 1; unit /= 2)
    if (index_split(a, unit, &high, &low) && index_split(b, unit, &b_high, &b_low))
      return index_mad(index_xor(high, b_high), unit, low);
  return NULL;
}

const Index *index_xor(const Index *a, const Index *b) {
  if (a == b || (index_is_constant(a) && index_is_constant(b)))
    return index_constant(a->pool, a->min ^ b->min);
  if (index_is(a, 0) || index_is(b, 0))
    return index_add(a, b);
  const Index *simpler = xor_touched_bits(a, b);
  if (!simpler)
    simpler = xor_touched_bits(b, a);
  if (simpler)
    return simpler;
  const int64_t larger = max64(a->max, b->max), least = min64(a->min, b->min);
  if (least >= 0)
    return ordered_node(INDEX_XOR, a, b, (Range){0, larger | ones_covering(min64(a->max, b->max))});
  const int64_t ones = ones_covering(max64(larger, ~least));
  return ordered_node(INDEX_XOR, a, b, (Range){~ones, ones});
}
