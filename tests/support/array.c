#include "tests/support/array.h"

#include <string.h>

int64_t sizes_count(Sizes sizes) {
  int64_t count = 1;
  for (int axis = 0; axis < sizes.rank; axis++)
    count *= sizes.dims[axis];
  return count;
}

Sizes sizes_of(int rank, const int64_t *dims) {
  Sizes sizes = {.rank = rank};
  memcpy(sizes.dims, dims, (size_t)rank * sizeof *dims);
  return sizes;
}

Sizes sizes_without(Sizes sizes, AxisSet axes) {
  Sizes kept = {0};
  for (int axis = 0; axis < sizes.rank; axis++)
    if (!(axes >> axis & 1))
      kept.dims[kept.rank++] = sizes.dims[axis];
  return kept;
}

Sizes sizes_broadcast(Sizes a, Sizes b) {
  if (a.rank < b.rank)
    return sizes_broadcast(b, a);
  for (int axis = 0; axis < b.rank; axis++)
    if (b.dims[axis] != 1)
      a.dims[a.rank - b.rank + axis] = b.dims[axis];
  return a;
}

int64_t strided_offset(const Sizes *sizes, const int64_t *strides, int64_t element) {
  int64_t offset = 0;
  for (int axis = sizes->rank - 1; axis >= 0 && element; axis--) {
    offset += element % sizes->dims[axis] * strides[axis];
    element /= sizes->dims[axis];
  }
  return offset;
}

static int64_t stride_of(Sizes sizes, int axis) {
  return sizes_count(sizes_without(sizes, (2U << axis) - 1));
}

Array array_zeros(Arena *arena, Sizes sizes) {
  const int64_t count = sizes_count(sizes);
  return (Array){arena, sizes, count, NEW_ARRAY(arena, Range, count)};
}

Array array_scalar(Arena *arena, double value) {
  const Array scalar = array_zeros(arena, (Sizes){0});
  scalar.items[0] = exactly(value);
  return scalar;
}

Array array_of_sums(Arena *arena, Sizes sizes, const Sum *sums) {
  const Array result = array_zeros(arena, sizes);
  for (int64_t i = 0; i < result.count; i++)
    result.items[i] = sum_total(sums[i]);
  return result;
}

int array_axis(Array array, int64_t axis) {
  return (int)(axis < 0 ? axis + array.sizes.rank : axis);
}

Array array_reshape(Array array, Sizes sizes) {
  if (sizes_count(sizes) != array.count)
    GIVE_UP(array.arena, "the reference cannot reshape to another count of elements");
  array.sizes = sizes;
  return array;
}

Array array_flatten(Array array) {
  return array_reshape(array, sizes_of(1, &array.count));
}

static Array gather(Array array, Sizes sizes, const int64_t *strides) {
  const Array result = array_zeros(array.arena, sizes);
  for (int64_t i = 0; i < result.count; i++)
    result.items[i] = array.items[strided_offset(&sizes, strides, i)];
  return result;
}

Array array_permute(Array array, const int64_t *order) {
  Sizes sizes = array.sizes;
  int64_t strides[CLGEN_MAX_RANK] = {0};
  for (int axis = 0; axis < sizes.rank; axis++) {
    sizes.dims[axis] = array.sizes.dims[array_axis(array, order[axis])];
    strides[axis] = stride_of(array.sizes, array_axis(array, order[axis]));
  }
  return gather(array, sizes, strides);
}

Array array_move_axis(Array array, int from, int to) {
  from = array_axis(array, from);
  to = array_axis(array, to);
  int64_t order[CLGEN_MAX_RANK] = {0};
  for (int axis = 0; axis < array.sizes.rank; axis++) {
    const int among_others = axis - (axis > to);
    order[axis] = axis == to ? from : among_others + (among_others >= from);
  }
  return from == to ? array : array_permute(array, order);
}

Array array_broadcast(Array array, Sizes sizes) {
  if (sizes_count(sizes) == array.count)
    return array_reshape(array, sizes);
  int64_t strides[CLGEN_MAX_RANK] = {0};
  const int lead = sizes.rank - array.sizes.rank;
  for (int axis = 0; axis < array.sizes.rank; axis++) {
    if (array.sizes.dims[axis] == 1)
      continue;
    if (lead < 0 || array.sizes.dims[axis] != sizes.dims[lead + axis])
      GIVE_UP(array.arena, "the reference cannot broadcast these shapes");
    strides[lead + axis] = stride_of(array.sizes, axis);
  }
  return gather(array, sizes, strides);
}

Array array_along(Array vector, int axis, Array like) {
  for (int other = 0; other < like.sizes.rank; other++)
    like.sizes.dims[other] = other == array_axis(like, axis) ? vector.count : 1;
  return array_reshape(vector, like.sizes);
}

Array array_map(Range (*function)(Range), Array a) {
  const Array result = array_zeros(a.arena, a.sizes);
  for (int64_t i = 0; i < a.count; i++)
    result.items[i] = is_anything(a.items[i]) ? ANYTHING : function(a.items[i]);
  return result;
}

Array array_zip(Range (*function)(Range, Range), Array a, Array b) {
  const Array result = array_zeros(a.arena, sizes_broadcast(a.sizes, b.sizes));
  const Range *x = array_broadcast(a, result.sizes).items;
  const Range *y = array_broadcast(b, result.sizes).items;
  for (int64_t i = 0; i < result.count; i++)
    result.items[i] = is_anything(x[i]) || is_anything(y[i]) ? ANYTHING : function(x[i], y[i]);
  return result;
}

Array array_add(Array a, Array b) {
  return array_zip(range_add, a, b);
}

Array array_subtract(Array a, Array b) {
  return array_zip(range_subtract, a, b);
}

Array array_multiply(Array a, Array b) {
  return array_zip(range_multiply, a, b);
}

Array array_divide(Array a, Array b) {
  return array_zip(range_divide, a, b);
}

Array array_scale(Array a, double factor) {
  return array_multiply(a, array_scalar(a.arena, factor));
}

Array array_loosen(Array a, double share, Array size) {
  const Array result = array_zeros(a.arena, a.sizes);
  size = array_broadcast(size, a.sizes);
  for (int64_t i = 0; i < a.count; i++) {
    const double slack = share * magnitude(size.items[i]);
    result.items[i] = isnormal(slack) ? range_widen(a.items[i], slack) : a.items[i];
  }
  return result;
}

/* The sizes of a reduction's result, and the strides that send each element to its place there. */
static Sizes reduced(Sizes sizes, AxisSet axes, int64_t *strides) {
  for (int axis = sizes.rank - 1; axis >= 0; axis--) {
    if (axes >> axis & 1)
      sizes.dims[axis] = 1;
    else
      strides[axis] = stride_of(sizes, axis);
  }
  return sizes;
}

Array array_fold(Range (*function)(Range, Range), double start, Array a, AxisSet axes) {
  int64_t strides[CLGEN_MAX_RANK] = {0};
  const Array result = array_zeros(a.arena, reduced(a.sizes, axes, strides));
  for (int64_t i = 0; i < result.count; i++)
    result.items[i] = exactly(start);
  for (int64_t i = 0; i < a.count; i++) {
    Range *into = &result.items[strided_offset(&a.sizes, strides, i)];
    *into = function(*into, a.items[i]);
  }
  return result;
}

Array array_sum(Array a, AxisSet axes) {
  int64_t strides[CLGEN_MAX_RANK] = {0};
  const Sizes sizes = reduced(a.sizes, axes, strides);
  Sum *sums = NEW_ARRAY(a.arena, Sum, sizes_count(sizes));
  for (int64_t i = 0; i < a.count; i++)
    sum_add(&sums[strided_offset(&a.sizes, strides, i)], a.items[i], exactly(1));
  return array_of_sums(a.arena, sizes, sums);
}

Array array_mean(Array a, AxisSet axes) {
  const double count = (double)sizes_count(sizes_without(a.sizes, ~axes));
  return array_divide(array_sum(a, axes), array_scalar(a.arena, count));
}

static Sizes with_matrix(Sizes batch, int64_t outer, int64_t inner) {
  batch.dims[batch.rank++] = outer;
  batch.dims[batch.rank++] = inner;
  return batch;
}

Array array_dot_rows(Array a, Array b) {
  const Sizes batch = sizes_broadcast(sizes_of(a.sizes.rank - 2, a.sizes.dims),
                                      sizes_of(b.sizes.rank - 2, b.sizes.dims));
  const int64_t rows = a.sizes.dims[a.sizes.rank - 2];
  const int64_t columns = b.sizes.dims[b.sizes.rank - 2];
  const int64_t depth = a.sizes.dims[a.sizes.rank - 1];
  a = array_broadcast(a, with_matrix(batch, rows, depth));
  b = array_broadcast(b, with_matrix(batch, columns, depth));
  const Array result = array_zeros(a.arena, with_matrix(batch, rows, columns));
  for (int64_t i = 0; i < result.count; i++) {
    const Range *x = a.items + i / columns * depth;
    const Range *y = b.items + (i / columns / rows * columns + i % columns) * depth;
    Sum sum = {0};
    for (int64_t k = 0; k < depth; k++)
      sum_add(&sum, x[k], y[k]);
    result.items[i] = sum_total(sum);
  }
  return result;
}
