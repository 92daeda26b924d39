/* A fresh pool and seeded random numbers for each test of the layout layer. */
#ifndef TESTS_LAYOUT_FIXTURE_H
#define TESTS_LAYOUT_FIXTURE_H

#include "base/numbers.h"
#include "layout/view.h"
#include "tests/support/suite.h"

static Arena arena;
static IndexPool pool;
static uint64_t random_state;

/* Check's own assertions log each call, which is too slow for millions of them. */
#define expect(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))

static inline void set_up(void) {
  pool = (IndexPool){.arena = &arena};
  random_state = 1;
}

static inline void tear_down(void) {
  arena_free(&arena);
}

static inline int pick(int64_t count) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (int)((random_state >> 33) % (uint64_t)count);
}

static inline int64_t pick_size(void) {
  static const int64_t sizes[] = {1, 2, 2, 3, 4, 4, 5, 6, 8, 12};
  return sizes[pick(COUNT_OF(sizes))];
}

static inline void pick_order(int count, int *order) {
  for (int i = 0; i < count; i++) {
    const int place = pick(i + 1);
    order[i] = place < i ? order[place] : i;
    order[place] = i;
  }
}

/* Steps through coordinates in row-major order; false after the last. */
static inline bool advance(int rank, const int64_t *dims, int64_t *at) {
  for (int dim = rank; dim-- > 0; at[dim] = 0)
    if (++at[dim] < dims[dim])
      return true;
  return false;
}

#define FOR_EACH_POINT(at, rank, dims)                                                             \
  for (int64_t at[INDEX_SLOTS] = {0}, more = 1; more; more = advance(rank, dims, at))

static inline const Index *number(int64_t value) {
  return index_constant(&pool, value);
}

static inline const Index *counter(int slot, const char *name, int64_t count) {
  return index_variable(&pool, slot, name, 0, count - 1);
}

static inline Shape fixed_shape(int rank, const int64_t *dims) {
  Shape shape = {.rank = rank};
  for (int dim = 0; dim < rank; dim++)
    shape.dims[dim] = number(dims[dim]);
  return shape;
}

static inline const char *text(const Index *a) {
  return index_text(a, NULL);
}

#define assert_same(a, b) expect((a) == (b), "%s is not %s", text(a), text(b))

#endif
