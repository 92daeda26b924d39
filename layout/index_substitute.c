/* Putting other indices, or numbers, in the place of variables. */
#include "layout/index_parts.h"

static const Index *(*const constructors[])(const Index *, const Index *) = {
    [INDEX_MUL] = index_mul,   [INDEX_DIV] = index_div, [INDEX_MOD] = index_mod,
    [INDEX_MIN] = index_min,   [INDEX_MAX] = index_max, [INDEX_XOR] = index_xor,
    [INDEX_LESS] = index_less, [INDEX_AND] = index_and};

static const Index *substitute(const Index *a, const Substitution *substitution, Table *done);

static const Index *rebuild(const Index *a, const Substitution *substitution, Table *done) {
  if (a->kind == INDEX_DATA)
    return substitution->data ? substitution->data(substitution->context, a) : a;
  if (a->kind != INDEX_SUM) {
    const Index *left = substitute(a->a, substitution, done);
    return constructors[a->kind](left, substitute(a->b, substitution, done));
  }
  Sum sum = {.pool = a->pool, .constant = a->constant};
  for (int i = 0; i < a->term_count; i++)
    sum_add(&sum, substitute(a->terms[i].factor, substitution, done), a->terms[i].scale);
  return sum_finish(&sum);
}

static const Index *substitute(const Index *a, const Substitution *substitution, Table *done) {
  if (!(a->slots & substitution->slots) && !(a->has_data && substitution->data))
    return a;
  if (a->kind == INDEX_VARIABLE)
    return substitution->with[a->slot];
  const Index *result = table_get(done, a);
  if (!result) {
    result = rebuild(a, substitution, done);
    table_set(done, a->pool->arena, a, result);
  }
  return result;
}

const Index *index_substitute(const Index *a, const Substitution *substitution) {
  Table done = {0};
  return substitute(a, substitution, &done);
}

void substitution_set(Substitution *substitution, const Index *variable, const Index *with) {
  if (variable->kind != INDEX_VARIABLE)
    return;
  substitution->slots |= variable->slots;
  substitution->with[variable->slot] = with;
}

const Index *index_replace(const Index *a, const Index *variable, const Index *with) {
  Substitution substitution = {0};
  substitution_set(&substitution, variable, with);
  return index_substitute(a, &substitution);
}

static int64_t apply(IndexKind kind, int64_t a, int64_t b) {
  switch (kind) {
  case INDEX_MUL:
    return a * b;
  case INDEX_DIV:
    return floor_div(a, max64(b, 1));
  case INDEX_MOD:
    return floor_mod(a, max64(b, 1));
  case INDEX_MIN:
    return min64(a, b);
  case INDEX_MAX:
    return max64(a, b);
  case INDEX_XOR:
    return a ^ b;
  case INDEX_LESS:
    return a < b;
  default:
    return a && b;
  }
}

int64_t index_evaluate(const Index *a, const int64_t values[INDEX_SLOTS]) {
  if (a->kind == INDEX_VARIABLE)
    return values[a->slot];
  if (a->a)
    return apply(a->kind, index_evaluate(a->a, values), index_evaluate(a->b, values));
  int64_t sum = a->constant;
  for (int i = 0; i < a->term_count; i++)
    sum += a->terms[i].scale * index_evaluate(a->terms[i].factor, values);
  return sum;
}
