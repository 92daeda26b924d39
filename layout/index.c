/* Leaves, sums and products, and the pool that makes equal indices one object. */
#include <stdlib.h>
#include <string.h>

#include "layout/index_parts.h"

/* ---- The pool ---- */

/* With no padding, so that its bytes can be hashed. A sum's terms or a name follow it. */
typedef struct {
  int64_t kind, min, max, constant;
  uint64_t slots, a, b, source;
} KeyHead;

enum { SHORT_KEY_BYTES = 512 };

static const Index *intern(const Index *index, const void *tail, size_t tail_size) {
  IndexPool *pool = index->pool;
  const KeyHead head = {
      index->kind,  index->min,          index->max,          index->constant,
      index->slots, (uintptr_t)index->a, (uintptr_t)index->b, (uintptr_t)index->source};
  const size_t size = sizeof head + tail_size;
  char short_key[SHORT_KEY_BYTES];
  char *key = size <= sizeof short_key ? short_key : arena_alloc(pool->arena, size, 1);
  memcpy(key, &head, sizeof head);
  if (tail_size)
    memcpy(key + sizeof head, tail, tail_size);

  void **known = table_at(&pool->known, pool->arena, key, size);
  if (!*known) {
    Index *made = arena_copy(pool->arena, index, 1, sizeof *index);
    made->serial = (int)pool->known.count;
    made->fits_32_bits &= range_fits_32_bits(index_range(index));
    if (index->name)
      made->name = arena_copy(pool->arena, tail, tail_size, 1);
    *known = made;
  }
  return *known;
}

static Index blank(IndexPool *pool, IndexKind kind, Range range) {
  return (Index){.kind = kind,
                 .pool = pool,
                 .min = range.min,
                 .max = range.max,
                 .fits_32_bits = true,
                 .divisor = 1};
}

static void inherit(Index *index, const Index *part) {
  index->slots |= part->slots;
  index->has_data |= part->has_data;
  index->fits_32_bits &= part->fits_32_bits;
}

const Index *index_constant(IndexPool *pool, int64_t value) {
  Index index = blank(pool, INDEX_SUM, (Range){value, value});
  index.constant = value;
  index.divisor = value == INT64_MIN ? INT64_C(1) << 62 : llabs(value);
  return intern(&index, NULL, 0);
}

const Index *index_variable(IndexPool *pool, int slot, const char *name, int64_t min, int64_t max) {
  if (min >= max)
    return index_constant(pool, min);
  Index index = blank(pool, INDEX_VARIABLE, (Range){min, max});
  index.slot = slot;
  index.slots = UINT64_C(1) << slot;
  index.name = name;
  return intern(&index, name, strlen(name) + 1);
}

const Index *index_data(IndexPool *pool, const void *source, uint64_t slots, int64_t min,
                        int64_t max) {
  if (min >= max)
    return index_constant(pool, min);
  Index index = blank(pool, INDEX_DATA, (Range){min, max});
  index.source = source;
  index.slots = slots;
  index.has_data = true;
  return intern(&index, NULL, 0);
}

const Index *index_node(IndexKind kind, const Index *a, const Index *b, Range range) {
  if (range.min == range.max)
    return index_constant(a->pool, range.min);
  Index index = blank(a->pool, kind, range);
  index.a = a;
  index.b = b;
  inherit(&index, a);
  inherit(&index, b);
  const int64_t common = gcd64(a->divisor, b->divisor);
  if (kind == INDEX_MIN || kind == INDEX_MAX || kind == INDEX_MOD)
    index.divisor = common;
  else if (kind == INDEX_XOR)
    index.divisor = common & -common;
  return intern(&index, NULL, 0);
}

/* ---- Sums ---- */

static int64_t checked_mad(const Sum *sum, int64_t a, int64_t scale, int64_t b) {
  int64_t result;
  if (__builtin_mul_overflow(a, scale, &result) || __builtin_add_overflow(result, b, &result) ||
      result == INT64_MIN)
    arena_abandon(sum->pool->arena, UNSUPPORTED("an index does not fit in 64 bits"));
  return result;
}

static void add_term(Sum *sum, IndexTerm term, int64_t scale) {
  int at = 0;
  while (at < sum->terms.count && sum->terms.items[at].factor->serial < term.factor->serial)
    at++;
  const size_t later = (size_t)(sum->terms.count - at);
  if (!later || sum->terms.items[at].factor != term.factor) {
    PUSH(sum->pool->arena, sum->terms, term);
    memmove(&sum->terms.items[at + 1], &sum->terms.items[at], later * sizeof term);
    sum->terms.items[at] = (IndexTerm){term.factor, 0};
  }
  IndexTerm *place = &sum->terms.items[at];
  place->scale = checked_mad(sum, term.scale, scale, place->scale);
  if (!place->scale)
    memmove(place, place + 1, (size_t)(--sum->terms.count - at) * sizeof term);
}

void sum_add(Sum *sum, const Index *a, int64_t scale) {
  sum->constant = checked_mad(sum, a->constant, scale, sum->constant);
  for (int i = 0; i < index_term_count(a); i++)
    add_term(sum, index_term(a, i), scale);
}

int64_t sum_scale_of(const Sum *sum, const Index *factor) {
  FOR_EACH (term, sum->terms)
    if (term->factor == factor)
      return term->scale;
  return 0;
}

const Index *sum_finish(Sum *sum) {
  while (sum_join_digits(sum))
    continue;
  if (sum->terms.count == 1 && sum->terms.items[0].scale == 1 && !sum->constant)
    return sum->terms.items[0].factor;

  Range range = {sum->constant, sum->constant};
  Range partial = {min64(sum->constant, 0), max64(sum->constant, 0)}; /* of any of the terms */
  Index index = blank(sum->pool, INDEX_SUM, range);
  index.divisor = llabs(sum->constant);
  FOR_EACH (term, sum->terms) {
    const Range scaled = range_times(index_range(term->factor), term->scale);
    const int64_t divisor = saturating_mul(term->scale, term->factor->divisor);
    range = range_add(range, scaled);
    partial = range_add(partial, (Range){min64(scaled.min, 0), max64(scaled.max, 0)});
    index.divisor = gcd64(index.divisor, is_saturated(divisor) ? term->scale : divisor);
    inherit(&index, term->factor);
  }
  if (range.min == range.max)
    return index_constant(sum->pool, range.min);
  index.min = range.min;
  index.max = range.max;
  index.fits_32_bits &= partial.min > INT32_MIN && partial.max <= INT32_MAX;
  index.constant = sum->constant;
  index.terms = sum->terms.items;
  index.term_count = sum->terms.count;
  return intern(&index, index.terms, (size_t)index.term_count * sizeof *index.terms);
}

const Index *index_mad(const Index *a, int64_t scale, const Index *b) {
  Sum sum = {.pool = a->pool};
  sum_add(&sum, a, scale);
  sum_add(&sum, b, 1);
  return sum_finish(&sum);
}

const Index *index_add(const Index *a, const Index *b) {
  return index_mad(a, 1, b);
}

const Index *index_sub(const Index *a, const Index *b) {
  return index_mad(b, -1, a);
}

const Index *index_plus(const Index *a, int64_t b) {
  return b ? index_add(a, index_constant(a->pool, b)) : a;
}

const Index *index_times(const Index *a, int64_t b) {
  return b == 1 ? a : index_mad(a, b, index_constant(a->pool, 0));
}

/* ---- Products ---- */

/* Of two factors. Products nest to the left, with their factors ordered by serial. */
static const Index *product(const Index *a, const Index *b) {
  if (b->kind == INDEX_MUL)
    return product(product(a, b->a), b->b);
  if (a->kind == INDEX_MUL && a->b->serial > b->serial)
    return product(product(a->a, b), a->b);
  if (a->kind != INDEX_MUL && a->serial > b->serial)
    return product(b, a);
  return index_node(INDEX_MUL, a, b, range_mul(index_range(a), index_range(b)));
}

const Index *index_mul(const Index *a, const Index *b) {
  Sum sum = {.pool = a->pool};
  sum_add(&sum, b, a->constant);
  for (int i = 0; i < index_term_count(a); i++) {
    const IndexTerm left = index_term(a, i);
    add_term(&sum, left, b->constant);
    for (int j = 0; j < index_term_count(b); j++) {
      const IndexTerm right = index_term(b, j);
      add_term(&sum, (IndexTerm){product(left.factor, right.factor), left.scale}, right.scale);
    }
  }
  return sum_finish(&sum);
}

/* ---- Taking sums apart ---- */

int64_t index_scale_of(const Index *a, const Index *factor) {
  for (int i = 0; i < index_term_count(a); i++)
    if (index_term(a, i).factor == factor)
      return index_term(a, i).scale;
  return 0;
}

int64_t index_leading_divisor(const Index *a, int i) {
  int64_t divisor = 0;
  for (int j = 0; j < index_term_count(a); j++)
    if (llabs(index_term(a, j).scale) >= llabs(index_term(a, i).scale))
      divisor = gcd64(divisor, index_term(a, j).scale);
  return divisor;
}

void index_separate(const Index *a, int64_t unit, const Index **whole, const Index **rest) {
  Sum multiples = {.pool = a->pool, .constant = floor_div(a->constant, unit)};
  Sum others = {.pool = a->pool, .constant = floor_mod(a->constant, unit)};
  for (int i = 0; i < index_term_count(a); i++) {
    const IndexTerm term = index_term(a, i);
    if (term.scale % unit)
      sum_add(&others, term.factor, term.scale);
    else
      sum_add(&multiples, term.factor, term.scale / unit);
  }
  *whole = sum_finish(&multiples);
  *rest = sum_finish(&others);
}

bool index_split(const Index *a, int64_t unit, const Index **whole, const Index **rest) {
  index_separate(a, unit, whole, rest);
  const int64_t carry = floor_div((*rest)->min, unit);
  if (!range_is_bounded(index_range(*rest)) || carry != floor_div((*rest)->max, unit))
    return false;
  *whole = index_plus(*whole, carry);
  *rest = index_mad(index_constant(a->pool, carry), -unit, *rest);
  return true;
}

int64_t index_divisor(const Index *a) {
  return a->divisor;
}

bool index_stride(const Index *a, const Index *variable, int64_t *stride) {
  *stride = 0;
  for (int i = 0; i < index_term_count(a); i++) {
    const IndexTerm term = index_term(a, i);
    if (!index_uses(term.factor, variable))
      continue;
    if (term.factor->kind != INDEX_VARIABLE)
      return false;
    *stride += term.scale;
  }
  return true;
}

bool index_fits_32_bits(const Index *a) {
  return a->fits_32_bits;
}
