#include "ir/ops/window.h"

/* With lengths below 2^31 too, no product of two can overflow. */
enum { LARGEST_STEP = 1 << 30 };

Shape spatial_shape(Program *program, const Shape *data) {
  REQUIRE(program, data->rank > FIRST_SPATIAL && data->rank <= FIRST_SPATIAL + MAX_SPATIAL,
          "shape %s should have 3, 4 or 5 dimensions", shape_text(program->arena, data));
  for (int d = FIRST_SPATIAL; d < data->rank; d++)
    SUPPORT_ONLY(program, data->dims[d]->max <= LARGEST_STEP,
                 "a spatial dimension is longer than %d", LARGEST_STEP);
  return shape_select(data, ~dim_range(0, FIRST_SPATIAL));
}

Shape with_spatial(const Shape *data, const Shape *spatial) {
  Shape shape = shape_select(data, dim_range(0, FIRST_SPATIAL));
  for (int d = 0; d < spatial->rank; d++)
    shape_append(&shape, spatial->dims[d]);
  return shape;
}

Shape op_result_shape(const Op *op, const char *attribute) {
  Shape shape;
  if (!op_declared_shape(op, &shape)) {
    SUPPORT_ONLY(op->program, op_attribute(op, attribute)->count,
                 "neither its output nor attribute %s gives the result's shape", attribute);
    shape = shape_of_list(op->program, op_attribute(op, attribute));
  }
  REQUIRE(op->program, shape.rank == op->inputs[0]->shape.rank,
          "the result has rank %d, and the first input rank %d", shape.rank,
          op->inputs[0]->shape.rank);
  return shape;
}

Shape window_gradient_shape(const Op *op, const char *attribute) {
  const Shape shape = op_result_shape(op, attribute);
  return shape_move_axis(&shape, op_channel_axis(op, op->inputs[0]), 1);
}

/* `least` is also the default. oneDNN's own files hold lists that are too long. */
static int64_t step_attribute(const Op *op, const char *name, int d, int64_t least) {
  const clgen_attribute *list = op_attribute(op, name);
  if (!list->count)
    return least;
  REQUIRE(op->program, (size_t)d < list->count, "%s needs a value for each spatial dimension",
          name);
  const int64_t value = list->integers[d];
  REQUIRE(op->program, value >= least && value <= LARGEST_STEP,
          "%s holds %" PRId64 ", which is outside %" PRId64 " to %d", name, value, least,
          LARGEST_STEP);
  return value;
}

static int64_t span(const WindowAxis *axis) {
  return (axis->kernel - 1) * axis->dilation + 1;
}

/* Everything but the count. `size` is NULL for a transposed convolution. */
static WindowAxis read_axis(const Op *op, int d, const Index *size, const Index *kernel) {
  WindowAxis axis = {.size = size,
                     .kernel = fixed_length(op->program, kernel, "a kernel's length"),
                     .stride = step_attribute(op, "strides", d, 1),
                     .dilation = step_attribute(op, "dilations", d, 1)};
  REQUIRE(op->program, axis.kernel >= 1 && axis.kernel <= LARGEST_STEP,
          "a kernel cannot be %" PRId64 " long", axis.kernel);
  if (op_chose(op, "auto_pad", "None")) {
    axis.pad_begin = step_attribute(op, "pads_begin", d, 0);
    axis.pad_end = step_attribute(op, "pads_end", d, 0);
  } else if (!op_chose(op, "auto_pad", "VALID")) {
    int64_t rest = 0;
    if (size && axis.stride > 1)
      rest = fixed_length(op->program, size, "a strided dimension under auto_pad") % axis.stride;
    const int64_t total = max64(span(&axis) - (rest ? rest : axis.stride), 0);
    axis.pad_begin = (total + op_chose(op, "auto_pad", "SAME_LOWER")) / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  return axis;
}

static void require_same_rank(Program *program, const Shape *data, const Shape *kernel) {
  REQUIRE(program, data->rank == kernel->rank,
          "the data has %d spatial dimensions, and the window has %d", data->rank, kernel->rank);
}

/* A run-time extent may leave no room, where its bound has to. */
static const Index *at_least_zero(Program *program, const Index *length) {
  return index_max(length, constant(program, 0));
}

Window window_over(const Op *op, const Shape *sizes, const Shape *kernel) {
  require_same_rank(op->program, sizes, kernel);
  Window window = {.rank = sizes->rank};
  const bool ends_inside = op_chose(op, "rounding_type", "ceil_torch");
  const bool rounds_up = ends_inside || op_chose(op, "rounding_type", "ceil");
  for (int d = 0; d < window.rank; d++) {
    WindowAxis axis = read_axis(op, d, sizes->dims[d], kernel->dims[d]);
    const int64_t slack = axis.pad_begin + axis.pad_end - span(&axis);
    const Index *room = index_plus(axis.size, slack + (rounds_up ? axis.stride - 1 : 0));
    REQUIRE(op->program, room->max >= 0 || axis.size->max == 0,
            "a window %" PRId64 " long does not fit %" PRId64 " elements and their padding",
            span(&axis), axis.size->max);
    axis.count = at_least_zero(op->program, index_plus(index_over(room, axis.stride), 1));
    if (ends_inside)
      axis.count = index_min(axis.count,
                             index_ceil_over(index_plus(axis.size, axis.pad_begin), axis.stride));
    window.axes[d] = axis;
  }
  return window;
}

Window window_transposed(const Op *op, const Shape *counts, const Shape *kernel) {
  require_same_rank(op->program, counts, kernel);
  Window window = {.rank = counts->rank};
  for (int d = 0; d < window.rank; d++) {
    WindowAxis axis = read_axis(op, d, NULL, kernel->dims[d]);
    const int64_t extra = step_attribute(op, "output_padding", d, 0);
    axis.count = counts->dims[d];
    const Index *size = index_plus(index_times(index_plus(axis.count, -1), axis.stride),
                                   span(&axis) - axis.pad_begin - axis.pad_end + extra);
    REQUIRE(op->program, size->max >= 0, "the pads are longer than the result");
    axis.size = at_least_zero(op->program, size);
    window.axes[d] = axis;
  }
  return window;
}

/* The most of `from` equal parts that one of `to` equal parts can touch. */
static int64_t longest_share(int64_t from, int64_t to) {
  return ceil_div(from + to - gcd64(from, to), to);
}

Window window_adaptive(Program *program, const Shape *sizes, const Shape *counts) {
  require_same_rank(program, sizes, counts);
  Window window = {.rank = sizes->rank};
  for (int d = 0; d < window.rank; d++) {
    const int64_t size = fixed_length(program, sizes->dims[d], "a pooled dimension");
    const int64_t count = fixed_length(program, counts->dims[d], "a pooled dimension");
    REQUIRE(program, size > 0 && count > 0 && count <= LARGEST_STEP,
            "%" PRId64 " elements cannot be pooled into %" PRId64, size, count);
    window.axes[d] = (WindowAxis){.size = sizes->dims[d],
                                  .count = counts->dims[d],
                                  .kernel = longest_share(size, count),
                                  .stride = size / count,
                                  .dilation = 1,
                                  .is_adaptive = size % count != 0};
  }
  return window;
}

Shape window_sizes(const Window *window) {
  Shape shape = {0};
  for (int d = 0; d < window->rank; d++)
    shape_append(&shape, window->axes[d].size);
  return shape;
}

Shape window_counts(const Window *window) {
  Shape shape = {0};
  for (int d = 0; d < window->rank; d++)
    shape_append(&shape, window->axes[d].count);
  return shape;
}

Shape window_kernel(Program *program, const Window *window) {
  Shape shape = {0};
  for (int d = 0; d < window->rank; d++)
    shape_append(&shape, constant(program, window->axes[d].kernel));
  return shape;
}

const Index *window_start(const WindowAxis *axis, const Index *which) {
  if (axis->is_adaptive)
    return index_over(index_times(which, axis->size->max), axis->count->max);
  return index_plus(index_times(which, axis->stride), -axis->pad_begin);
}

const Index *window_end(const WindowAxis *axis, const Index *which) {
  if (axis->is_adaptive)
    return index_ceil_over(index_times(index_plus(which, 1), axis->size->max), axis->count->max);
  return index_plus(window_start(axis, which), span(axis));
}

static const Index *everywhere(const Window *window) {
  return index_constant(window->axes[0].size->pool, 1);
}

static const Index *is_multiple(const Index *value, int64_t factor) {
  return index_below(index_modulo(value, factor), 1);
}

const Index *window_element(const Window *window, const Index *const *which,
                            const Index *const *taps, const Index **element) {
  const Index *mask = everywhere(window);
  for (int d = 0; d < window->rank; d++) {
    const WindowAxis *axis = &window->axes[d];
    element[d] = index_mad(taps[d], axis->dilation, window_start(axis, which[d]));
    mask = index_and(mask, index_within(element[d], axis->size));
    if (axis->is_adaptive)
      mask = index_and(mask, index_less(element[d], window_end(axis, which[d])));
  }
  return mask;
}

const Index *window_seeing(const Window *window, const Index *const *element,
                           const Index *const *taps, const Index **which) {
  const Index *mask = everywhere(window);
  for (int d = 0; d < window->rank; d++) {
    const WindowAxis *axis = &window->axes[d];
    const Index *start =
        index_mad(taps[d], -axis->dilation, index_plus(element[d], axis->pad_begin));
    which[d] = index_over(start, axis->stride);
    mask = index_and(mask, is_multiple(start, axis->stride));
    mask = index_and(mask, index_within(which[d], axis->count));
  }
  return mask;
}

bool window_phases(Program *program, const Window *window, Shape *split, Shape *taps) {
  bool is_strided = false;
  *split = *taps = (Shape){0};
  for (int d = 0; d < window->rank; d++) {
    const WindowAxis *axis = &window->axes[d];
    if (axis->dilation != 1 || !index_is_constant(axis->size) || axis->size->max % axis->stride)
      return false;
    is_strided |= axis->stride > 1;
    shape_append(split, index_over(axis->size, axis->stride));
    shape_append(split, constant(program, axis->stride));
    shape_append(taps, constant(program, ceil_div(axis->kernel, axis->stride)));
  }
  return is_strided;
}

const Index *window_seeing_phase(const Window *window, const Index *const *split,
                                 const Index **taps, const Index **which) {
  const Index *mask = everywhere(window);
  for (int d = 0; d < window->rank; d++, split += 2) {
    const WindowAxis *axis = &window->axes[d];
    const Index *phase = index_plus(split[1], axis->pad_begin);
    which[d] = index_sub(index_add(split[0], index_over(phase, axis->stride)), taps[d]);
    taps[d] = index_mad(taps[d], axis->stride, index_modulo(phase, axis->stride));
    /* A tap past the kernel is sent out of bounds, so that bounds are all there is to check. */
    which[d] =
        index_mad(index_not(index_below(taps[d], axis->kernel)), -which[d]->max - 1, which[d]);
    mask = index_and(mask, index_within(which[d], axis->count));
  }
  return mask;
}

const Index *window_around(const Window *window, const Index *const *element, Shape *extents,
                           const Index **which) {
  const Index *mask = everywhere(window);
  *extents = (Shape){0};
  for (int d = 0; d < window->rank; d++) {
    const WindowAxis *axis = &window->axes[d];
    const int64_t count = axis->count->max;
    const int64_t most = axis->is_adaptive ? longest_share(count, axis->size->max)
                                           : ceil_div(span(axis), axis->stride);
    shape_append(extents, index_constant(mask->pool, min64(most, count)));
    const Index *step = expr_bound_axis(extents, d);
    if (most >= count)
      which[d] = step;
    else if (axis->is_adaptive)
      which[d] = index_add(index_over(index_times(element[d], count), axis->size->max), step);
    else
      which[d] = index_sub(index_over(index_plus(element[d], axis->pad_begin), axis->stride), step);
    const Index *start = window_start(axis, which[d]), *offset = index_sub(element[d], start);
    mask = index_and(mask, index_within(which[d], axis->count));
    mask = index_and(mask, index_within(offset, index_sub(window_end(axis, which[d]), start)));
    mask = index_and(mask, is_multiple(offset, axis->dilation));
  }
  return mask;
}
