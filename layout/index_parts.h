/* What the files of the index simplifier share. */
#ifndef LAYOUT_INDEX_PARTS_H
#define LAYOUT_INDEX_PARTS_H

#include "layout/index.h"
#include "layout/range.h"

static inline Range index_range(const Index *a) {
  return (Range){a->min, a->max};
}

/* Any index can be read as a sum: one that is not is its own only term. */
static inline int index_term_count(const Index *a) {
  return a->kind == INDEX_SUM ? a->term_count : 1;
}

static inline IndexTerm index_term(const Index *a, int i) {
  return a->kind == INDEX_SUM ? a->terms[i] : (IndexTerm){a, 1};
}

/* The scale of `factor` among the terms of `a`, or 0. */
int64_t index_scale_of(const Index *a, const Index *factor);
/* The greatest common divisor of those scales of `a` that are at least as large as term i's. */
int64_t index_leading_divisor(const Index *a, int i);
/* a = unit * whole + rest, where `whole` takes the terms whose scales `unit` divides. */
void index_separate(const Index *a, int64_t unit, const Index **whole, const Index **rest);
/* The same with 0 <= rest < unit, if the ranges show that this needs no division. */
bool index_split(const Index *a, int64_t unit, const Index **whole, const Index **rest);

/* The operation on `a` and `b` as it stands, with no simplification but that of a 1-value range. */
const Index *index_node(IndexKind kind, const Index *a, const Index *b, Range range);

/* A sum under construction. Start with `Sum sum = {.pool = pool}`. */
typedef struct {
  IndexPool *pool;
  int64_t constant;
  VECTOR(IndexTerm) terms; /* ordered by serial, and none with scale 0 */
} Sum;

void sum_add(Sum *sum, const Index *a, int64_t scale);
int64_t sum_scale_of(const Sum *sum, const Index *factor);
/* Joins one pair of digits that belong together; false if there is none. */
bool sum_join_digits(Sum *sum);
const Index *sum_finish(Sum *sum);

#endif
