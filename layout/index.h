/* Integer expressions with proved ranges: coordinates, offsets, extents and masks.
 *
 * Constructors simplify, and equal results are one object, so `==` compares expressions.
 * Division rounds down and remainders are never negative. A mask is an index that is 0 or 1.
 * A scale or a constant that overflows 64 bits abandons the arena's work. */
#ifndef LAYOUT_INDEX_H
#define LAYOUT_INDEX_H

#include "base/table.h"
#include "base/text.h"

enum { INDEX_SLOTS = 64 };

typedef struct {
  Arena *arena;
  Table known;
  Table divisions;
} IndexPool;

typedef enum {
  INDEX_SUM,      /* constant + the terms; with no terms, a constant */
  INDEX_VARIABLE, /* slot, name */
  INDEX_DATA,     /* a value from outside, such as one read from a tensor: source */
  INDEX_MUL,      /* a * b, neither of them constant */
  INDEX_DIV,
  INDEX_MOD,
  INDEX_MIN,
  INDEX_MAX,
  INDEX_XOR,
  INDEX_LESS, /* a < b */
  INDEX_AND   /* of two masks */
} IndexKind;

typedef struct Index Index;

typedef struct {
  const Index *factor; /* never a sum */
  int64_t scale;
} IndexTerm;

struct Index {
  IndexKind kind;
  int serial; /* order of creation, which keeps output the same from run to run */
  IndexPool *pool;
  int64_t min, max;
  uint64_t slots; /* bit n is set if it depends on the variable in slot n */
  bool has_data;
  bool fits_32_bits;
  int64_t divisor;
  const Index *a, *b;
  int64_t constant;
  const IndexTerm *terms;
  int term_count;
  int slot;
  const char *name;
  const void *source;
};

const Index *index_constant(IndexPool *pool, int64_t value);
/* Takes the values from `min` to `max`; a constant if that is one value. */
const Index *index_variable(IndexPool *pool, int slot, const char *name, int64_t min, int64_t max);
/* `slots` are those that the source itself depends on. */
const Index *index_data(IndexPool *pool, const void *source, uint64_t slots, int64_t min,
                        int64_t max);

const Index *index_add(const Index *a, const Index *b);
const Index *index_sub(const Index *a, const Index *b);
const Index *index_mul(const Index *a, const Index *b);
const Index *index_div(const Index *a, const Index *positive);
const Index *index_mod(const Index *a, const Index *positive);
const Index *index_min(const Index *a, const Index *b);
const Index *index_max(const Index *a, const Index *b);
const Index *index_xor(const Index *a, const Index *b);
const Index *index_less(const Index *a, const Index *b);
const Index *index_and(const Index *a, const Index *b);
const Index *index_not(const Index *mask);
const Index *index_equal(const Index *a, const Index *b);
/* 0 <= a < extent */
const Index *index_within(const Index *a, const Index *extent);

/* The same with a constant on the right. */
const Index *index_plus(const Index *a, int64_t b);
const Index *index_times(const Index *a, int64_t b);
const Index *index_over(const Index *a, int64_t b);
const Index *index_ceil_over(const Index *a, int64_t b);
const Index *index_modulo(const Index *a, int64_t b);
const Index *index_below(const Index *a, int64_t b);
/* a * scale + b */
const Index *index_mad(const Index *a, int64_t scale, const Index *b);

static inline bool index_is_constant(const Index *a) {
  return a->min == a->max;
}

static inline bool index_is(const Index *a, int64_t value) {
  return a->min == value && a->max == value;
}

/* False where `variable` has collapsed to a constant. */
static inline bool index_uses(const Index *a, const Index *variable) {
  return (a->slots & variable->slots) != 0;
}

/* A number that always divides `a`; 0 if `a` is 0. */
int64_t index_divisor(const Index *a);
/* Whether a = stride * variable + something free of that variable. */
bool index_stride(const Index *a, const Index *variable, int64_t *stride);
/* Whether `a` and every step towards it fit a 32-bit signed integer. */
bool index_fits_32_bits(const Index *a);

/* All zeros replaces nothing. */
typedef struct Substitution {
  uint64_t slots;
  const Index *with[INDEX_SLOTS];
  /* If set, gives the replacement of each INDEX_DATA. */
  const Index *(*data)(void *context, const Index *data);
  void *context;
} Substitution;

/* Does nothing where `variable` has collapsed to a constant. */
void substitution_set(Substitution *substitution, const Index *variable, const Index *with);
/* Replaces all the variables at once. */
const Index *index_substitute(const Index *a, const Substitution *substitution);
const Index *index_replace(const Index *a, const Index *variable, const Index *with);
/* `values` is indexed by slot. `a` has no data. */
int64_t index_evaluate(const Index *a, const int64_t values[INDEX_SLOTS]);

/* The row-major position of `coords` in `dims`, and back. The first coordinate does not wrap. */
const Index *index_flatten(IndexPool *pool, int rank, const Index *const *coords,
                           const Index *const *dims);
void index_unflatten(const Index *flat, int rank, const Index *const *dims, const Index **coords);

typedef struct {
  /* If set, is asked about each part, `a` itself included: an identifier for it, or NULL to have
   * it spelled out. Data has to get one. */
  const char *(*name)(void *context, const Index *part);
  void *context;
} IndexNames;

/* OpenCL C for `a`, with `long` arithmetic only where the ranges need it. Variables and named
 * parts are taken to be `int` if their range fits and `long` otherwise. `names` may be NULL.
 * The text has no outer parentheses, and may be as loosely bound as `x & 7`. */
const char *index_text(const Index *a, const IndexNames *names);

#endif
