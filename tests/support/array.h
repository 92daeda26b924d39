/* Dense row-major arrays of ranges. Results live in their operands' arena. */
#ifndef TESTS_SUPPORT_ARRAY_H
#define TESTS_SUPPORT_ARRAY_H

#include "base/arena.h"
#include "tests/support/range.h"

/* Ends the guarded work in the arena with a message. */
#define GIVE_UP(arena, ...) arena_abandon(arena, INVALID(__VA_ARGS__))

typedef struct {
  int rank;
  int64_t dims[CLGEN_MAX_RANK];
} Sizes;

typedef struct {
  Arena *arena;
  Sizes sizes;
  int64_t count;
  Range *items;
} Array;

/* Bit n stands for axis n. */
typedef unsigned AxisSet;

int64_t sizes_count(Sizes sizes);
Sizes sizes_of(int rank, const int64_t *dims);
Sizes sizes_without(Sizes sizes, AxisSet axes);
Sizes sizes_broadcast(Sizes a, Sizes b);
/* Where the element with this row-major number lies under other strides. */
int64_t strided_offset(const Sizes *sizes, const int64_t *strides, int64_t element);

Array array_zeros(Arena *arena, Sizes sizes);
Array array_scalar(Arena *arena, double value);
Array array_of_sums(Arena *arena, Sizes sizes, const Sum *sums);
/* Negative axes count from the end. */
int array_axis(Array array, int64_t axis);

Array array_reshape(Array array, Sizes sizes);
Array array_flatten(Array array);
Array array_permute(Array array, const int64_t *order);
Array array_move_axis(Array array, int from, int to);
Array array_broadcast(Array array, Sizes sizes);
/* A vector, shaped to broadcast along one axis of `like`. */
Array array_along(Array vector, int axis, Array like);

Array array_map(Range (*function)(Range), Array a);
Array array_zip(Range (*function)(Range, Range), Array a, Array b);
Array array_add(Array a, Array b);
Array array_subtract(Array a, Array b);
Array array_multiply(Array a, Array b);
Array array_divide(Array a, Array b);
Array array_scale(Array a, double factor);
/* Widens each element by `share` of the matching element of `size`. */
Array array_loosen(Array a, double share, Array size);

/* Reductions keep their axes, with size 1. */
Array array_fold(Range (*function)(Range, Range), double start, Array a, AxisSet axes);
Array array_sum(Array a, AxisSet axes);
Array array_mean(Array a, AxisSet axes);
/* [..., M, K] by [..., N, K], with the leading axes broadcast. */
Array array_dot_rows(Array a, Array b);

#endif
