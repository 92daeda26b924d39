/* Quotients and remainders, and the rules that put them together again.
 *
 * Each rule yields both at once, so that they always come apart alike and can be rejoined. The
 * canonical digit is (x / a) % b. */
#include "layout/index_parts.h"

typedef struct {
  const Index *quotient, *remainder;
} Division;

static Division divide(const Index *a, const Index *divisor);

static Division divide_by(const Index *a, int64_t divisor) {
  return divide(a, index_constant(a->pool, divisor));
}

static bool is_by_constant(const Index *a, IndexKind kind) {
  return a->kind == kind && index_is_constant(a->b);
}

static Division division_nodes(const Index *a, const Index *divisor) {
  const int64_t least = max64(divisor->min, 1), most = divisor->max;
  const Range quotient = {floor_div(a->min, a->min < 0 ? least : most),
                          floor_div(a->max, a->max < 0 ? most : least)};
  const Range remainder = {0, a->min < 0 ? most - 1 : min64(a->max, most - 1)};
  Division result = {.quotient = index_node(INDEX_DIV, a, divisor, quotient)};
  result.remainder = index_node(INDEX_MOD, a, divisor, remainder);
  return result;
}

/* Divides whole * divisor + rest. */
static Division divide_rest(const Index *whole, const Index *rest, const Index *divisor) {
  const Division result = divide(rest, divisor);
  return (Division){index_add(whole, result.quotient), result.remainder};
}

/* Divides high * unit + low by divisor * unit, where 0 <= low < unit. */
static Division divide_high(const Index *high, int64_t unit, const Index *low,
                            const Index *divisor) {
  const Division result = divide(high, divisor);
  return (Division){result.quotient, index_mad(result.remainder, unit, low)};
}

/* ---- By a constant ---- */

/* (8a + b) / 64 is a / 8, and leaves (a % 8) * 8 + b, where 0 <= b < 8. */
static bool divide_by_factor(const Index *a, int64_t divisor, Division *result) {
  for (int i = 0; i < index_term_count(a); i++) {
    const int64_t unit = gcd64(index_leading_divisor(a, i), divisor);
    const Index *high, *low;
    if (unit > 1 && index_split(a, unit, &high, &low)) {
      *result = divide_high(high, unit, low, index_constant(a->pool, divisor / unit));
      return true;
    }
  }
  return false;
}

/* (x % 24) / 4 is (x / 4) % 6, and leaves x % 4. The remainder may itself have been split, as
 * (6a + b) % 12 is into (a % 2) * 6 + b. */
static bool divide_remainder(const Index *a, int64_t divisor, Division *result) {
  for (int i = 0; i < index_term_count(a); i++) {
    const IndexTerm term = index_term(a, i);
    if (!is_by_constant(term.factor, INDEX_MOD))
      continue;
    const int64_t modulus = saturating_mul(term.scale, term.factor->b->constant);
    if (is_saturated(modulus) || modulus % divisor)
      continue;
    const Index *low = index_mad(term.factor, -term.scale, a);
    if (low->min < 0 || low->max >= term.scale)
      continue;
    *result = divide_by(index_mad(term.factor->a, term.scale, low), divisor);
    result->quotient = index_modulo(result->quotient, modulus / divisor);
    return true;
  }
  return false;
}

/* (x / 4 + y) / 3 is (x + 4y) / 12. NULL if `a` has no such term, or would outgrow its type. */
static const Index *nested_quotient(const Index *a, int64_t divisor) {
  for (int i = 0; i < index_term_count(a); i++) {
    const IndexTerm term = index_term(a, i);
    if (term.scale != 1 || !is_by_constant(term.factor, INDEX_DIV))
      continue;
    const int64_t inner = term.factor->b->constant;
    const Index *rest = index_sub(a, term.factor);
    if (is_saturated(saturating_mul(inner, divisor)) ||
        !range_is_bounded(range_times(index_range(a), saturating_mul(inner, 4))))
      continue;
    const Index *numerator = index_mad(rest, inner, term.factor->a);
    if (numerator->fits_32_bits || !a->fits_32_bits)
      return index_over(numerator, inner * divisor);
  }
  return NULL;
}

static Division divide_by_constant(const Index *a, const Index *divisor) {
  const int64_t unit = divisor->constant;
  const Index *whole, *rest;
  if (index_split(a, unit, &whole, &rest))
    return (Division){whole, rest};
  /* Numerators are lifted above zero, where division is cheapest. */
  if (rest->min < 0 && rest->min > INT64_MIN / 4 && rest->max < INT64_MAX / 4) {
    const int64_t lift = -floor_div(rest->min, unit);
    whole = index_plus(whole, -lift);
    rest = index_mad(divisor, lift, rest);
  }
  if (rest != a)
    return divide_rest(whole, rest, divisor);

  Division result;
  if (divide_by_factor(a, unit, &result) || divide_remainder(a, unit, &result))
    return result;
  const Index *nested = nested_quotient(a, unit);
  result = division_nodes(a, divisor);
  return (Division){nested ? nested : result.quotient, result.remainder};
}

/* ---- By a run-time value ---- */

/* What is left of a product of factors without those of `part`; NULL if it lacks one. */
static const Index *cancel(const Index *product, const Index *part) {
  if (product == part)
    return index_constant(product->pool, 1);
  if (part->kind == INDEX_MUL) {
    const Index *left = cancel(product, part->b);
    return left ? cancel(left, part->a) : NULL;
  }
  if (product->kind != INDEX_MUL)
    return NULL;
  if (product->b == part)
    return product->a;
  const Index *left = cancel(product->a, part);
  return left ? index_mul(left, product->b) : NULL;
}

/* A guess at the multiple of `divisor` in `a`, from the terms that its last term divides. */
static const Index *whole_multiple(const Index *a, const Index *divisor) {
  const IndexTerm last = index_term(divisor, index_term_count(divisor) - 1);
  Sum whole = {.pool = a->pool};
  for (int i = 0; i < index_term_count(a); i++) {
    const IndexTerm term = index_term(a, i);
    const Index *left = term.scale % last.scale ? NULL : cancel(term.factor, last.factor);
    if (left)
      sum_add(&whole, left, term.scale / last.scale);
  }
  return sum_finish(&whole);
}

static Division divide_by_variable(const Index *a, const Index *divisor) {
  if (a->min >= 0 && index_is(index_less(a, divisor), 1))
    return (Division){index_constant(a->pool, 0), a};

  /* x / 4n is (x / 4) / n, which lets a vector lane out. */
  const Index *reduced, *rest;
  if (divisor->divisor > 1 && index_split(divisor, divisor->divisor, &reduced, &rest) &&
      index_is(rest, 0)) {
    const Division first = divide_by(a, divisor->divisor);
    return divide_high(first.quotient, divisor->divisor, first.remainder, reduced);
  }

  const Index *whole = whole_multiple(a, divisor);
  rest = index_sub(a, index_mul(whole, divisor));
  if (index_term_count(rest) < index_term_count(a) && (rest->min >= 0 || a->min < 0))
    return divide_rest(whole, rest, divisor);
  return division_nodes(a, divisor);
}

static Division divide(const Index *a, const Index *divisor) {
  IndexPool *pool = a->pool;
  if (divisor->max <= 1) /* 0 comes from the dimensions of empty tensors */
    return (Division){a, index_constant(pool, 0)};
  const Index *const key[] = {a, divisor};
  const Division *known = table_find(&pool->divisions, key, sizeof key);
  if (known)
    return *known;
  const Division result =
      index_is_constant(divisor) ? divide_by_constant(a, divisor) : divide_by_variable(a, divisor);
  void *kept = arena_copy(pool->arena, &result, 1, sizeof result);
  *table_at(&pool->divisions, pool->arena, key, sizeof key) = kept;
  return result;
}

const Index *index_div(const Index *a, const Index *positive) {
  return divide(a, positive).quotient;
}

const Index *index_mod(const Index *a, const Index *positive) {
  return divide(a, positive).remainder;
}

const Index *index_over(const Index *a, int64_t b) {
  return divide_by(a, b).quotient;
}

const Index *index_ceil_over(const Index *a, int64_t b) {
  return index_over(index_plus(a, b - 1), b);
}

const Index *index_modulo(const Index *a, int64_t b) {
  return divide_by(a, b).remainder;
}

/* ---- Joining digits ---- */

/* (x / c) * c + x % c is x. */
static bool join_quotient(Sum *sum, IndexTerm low) {
  const Index *x = low.factor->a, *divisor = low.factor->b;
  const Index *high = index_mul(index_div(x, divisor), divisor);
  int found = 0;
  for (int i = 0; i < index_term_count(high); i++) {
    const IndexTerm term = index_term(high, i);
    if (sum_scale_of(sum, term.factor) == saturating_mul(term.scale, low.scale))
      found++;
    else if (term.factor->kind != INDEX_VARIABLE)
      return false;
  }
  if (!found)
    return false;
  sum_add(sum, low.factor, -low.scale);
  sum_add(sum, high, -low.scale);
  sum_add(sum, x, low.scale);
  return true;
}

/* ((x / a) % b) * a + x % a is x % (a * b). */
static bool join_neighbours(Sum *sum, IndexTerm low, IndexTerm high) {
  if (!is_by_constant(low.factor, INDEX_MOD) || !is_by_constant(high.factor, INDEX_MOD))
    return false;
  const int64_t unit = low.factor->b->constant;
  const int64_t modulus = saturating_mul(unit, high.factor->b->constant);
  if (high.scale != saturating_mul(low.scale, unit) || is_saturated(modulus))
    return false;
  const Index *x = index_mad(high.factor->a, unit, low.factor);
  if (index_scale_of(x, low.factor))
    return false;
  sum_add(sum, low.factor, -low.scale);
  sum_add(sum, high.factor, -high.scale);
  sum_add(sum, index_modulo(x, modulus), low.scale);
  return true;
}

bool sum_join_digits(Sum *sum) {
  if (sum->terms.count < 2)
    return false;
  FOR_EACH (low, sum->terms)
    if (low->factor->kind == INDEX_MOD && join_quotient(sum, *low))
      return true;
  FOR_EACH (low, sum->terms)
    FOR_EACH (high, sum->terms)
      if (join_neighbours(sum, *low, *high))
        return true;
  return false;
}

/* ---- Row-major positions ---- */

const Index *index_flatten(IndexPool *pool, int rank, const Index *const *coords,
                           const Index *const *dims) {
  const Index *flat = index_constant(pool, 0);
  for (int i = 0; i < rank; i++)
    flat = index_add(index_mul(flat, dims[i]), coords[i]);
  return flat;
}

void index_unflatten(const Index *flat, int rank, const Index *const *dims, const Index **coords) {
  for (int i = rank - 1; i > 0; i--) {
    const Division digit = divide(flat, dims[i]);
    coords[i] = digit.remainder;
    flat = digit.quotient;
  }
  if (rank)
    coords[0] = flat;
}
