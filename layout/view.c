#include "layout/view.h"

#include "layout/index_parts.h"

bool shape_equal(const Shape *a, const Shape *b) {
  if (a->rank != b->rank)
    return false;
  for (int i = 0; i < a->rank; i++)
    if (a->dims[i] != b->dims[i])
      return false;
  return true;
}

const Index *shape_volume(IndexPool *pool, const Shape *shape) {
  const Index *volume = index_constant(pool, 1);
  for (int i = 0; i < shape->rank; i++)
    volume = index_mul(volume, shape->dims[i]);
  return volume;
}

int64_t shape_max_volume(const Shape *shape) {
  int64_t volume = 1;
  for (int i = 0; i < shape->rank; i++)
    volume = saturating_mul(volume, shape->dims[i]->max);
  return volume;
}

const char *shape_text(Arena *arena, const Shape *shape) {
  Text text = {.arena = arena};
  for (int i = 0; i < shape->rank; i++)
    text_add(&text, "%s%s%" PRId64, i ? "x" : "",
             index_is_constant(shape->dims[i]) ? "" : "<=", shape->dims[i]->max);
  return shape->rank ? text_string(&text) : "scalar";
}

/* Walks along a shape, and gathers runs of its dimensions that are longer than 1. */
typedef struct {
  const Shape *shape;
  int next;
  Shape run;
  int places[LAYOUT_MAX_RANK]; /* of the run's dimensions in the shape */
} Walk;

static bool extend_run(Walk *walk) {
  while (walk->next < walk->shape->rank && index_is(walk->shape->dims[walk->next], 1))
    walk->next++;
  if (walk->next == walk->shape->rank)
    return false;
  walk->places[walk->run.rank] = walk->next;
  walk->run.dims[walk->run.rank++] = walk->shape->dims[walk->next++];
  return true;
}

/* The next shortest runs that have one volume, or else all that is left. */
static bool next_runs(IndexPool *pool, Walk *a, Walk *b) {
  a->run.rank = b->run.rank = 0;
  if (!extend_run(b))
    return false;
  while (shape_volume(pool, &a->run) != shape_volume(pool, &b->run)) {
    const bool a_is_behind = shape_max_volume(&a->run) <= shape_max_volume(&b->run);
    if (!extend_run(a_is_behind ? a : b) && !extend_run(a_is_behind ? b : a))
      break;
  }
  return true;
}

void shape_reindex(IndexPool *pool, const Shape *from, const Index *const *coords, const Shape *to,
                   const Index **result) {
  const Index *found[LAYOUT_MAX_RANK] = {0}, *digits[LAYOUT_MAX_RANK] = {0};
  for (int i = 0; i < to->rank; i++)
    found[i] = index_constant(pool, 0);
  Walk source = {.shape = from}, target = {.shape = to};
  while (shape_max_volume(to) && next_runs(pool, &source, &target)) {
    for (int i = 0; i < source.run.rank; i++)
      digits[i] = coords[source.places[i]];
    const Index *flat = index_flatten(pool, source.run.rank, digits, source.run.dims);
    index_unflatten(flat, target.run.rank, target.run.dims, digits);
    for (int i = 0; i < target.run.rank; i++)
      found[target.places[i]] = digits[i];
  }
  for (int i = 0; i < to->rank; i++)
    result[i] = found[i];
}

/* ---- Views ---- */

static void make_axes(IndexPool *pool, View *view, const Shape *shape, int first_slot) {
  view->shape = *shape;
  for (int i = 0; i < shape->rank; i++) {
    const char name[] = {(char)('a' + i), 0};
    view->axes[i] = index_variable(pool, first_slot + i, name, 0, shape->dims[i]->max - 1);
  }
}

View view_whole(IndexPool *pool, const Shape *tensor, int first_slot) {
  View view = {.tensor = *tensor, .mask = index_constant(pool, 1)};
  make_axes(pool, &view, tensor, first_slot);
  for (int i = 0; i < tensor->rank; i++)
    view.coords[i] = view.axes[i];
  return view;
}

View view_substitute(const View *view, const Substitution *substitution) {
  View result = *view;
  for (int i = 0; i < view->tensor.rank; i++)
    result.coords[i] = index_substitute(view->coords[i], substitution);
  result.mask = index_substitute(view->mask, substitution);
  return result;
}

View view_part(const View *view, const Shape *shape, const Index *const *start, int first_slot) {
  View part = *view;
  make_axes(view->mask->pool, &part, shape, first_slot);
  Substitution moved = {0};
  const Index *inside = index_constant(view->mask->pool, 1);
  for (int i = 0; i < shape->rank; i++) {
    const Index *position = index_add(start[i], part.axes[i]);
    substitution_set(&moved, view->axes[i], position);
    inside = index_and(inside, index_within(position, view->shape.dims[i]));
  }
  part = view_substitute(&part, &moved);
  part.mask = index_and(part.mask, inside);
  return part;
}

const Index *view_offset(const View *view, const Layout *layout) {
  return layout_offset(layout, view->mask->pool, view->coords);
}

int64_t view_stride(const View *view, const Layout *layout, int axis) {
  int64_t stride;
  const bool is_regular = index_stride(view_offset(view, layout), view->axes[axis], &stride);
  return is_regular && stride >= 0 ? stride : CLGEN_UNKNOWN;
}

/* The size of the digit of `rest` that `offset` has as a term, or else all that is left. */
static int64_t lowest_digit_size(const Index *offset, const Index *rest) {
  for (int i = 0; i < index_term_count(offset); i++) {
    const Index *factor = index_term(offset, i).factor;
    if (factor->kind == INDEX_MOD && factor->a == rest && index_is_constant(factor->b))
      return factor->b->min;
  }
  return rest->max + 1;
}

/* Moves the terms that are digits of an axis from the offset to the layout. */
static bool take_digits(const Index **offset, const Index *axis, int dim, Layout *layout) {
  for (const Index *rest = axis; !index_is_constant(rest);) {
    const int64_t size = lowest_digit_size(*offset, rest);
    const Index *digit = index_modulo(rest, size);
    const int64_t stride = index_scale_of(*offset, digit);
    if (stride < 0 || !layout_add_block(layout, (Block){dim, size, stride}))
      return false;
    *offset = index_mad(digit, -stride, *offset);
    rest = index_over(rest, size);
  }
  return !index_uses(*offset, axis);
}

Status view_layout(const View *view, const Layout *layout, Layout *result) {
  const Index *offset = view_offset(view, layout);
  Layout found = {.type = layout->type, .rank = view->shape.rank};
  for (int dim = 0; dim < found.rank; dim++) {
    found.dims[dim] = view->shape.dims[dim]->max;
    if (!found.dims[dim] || !take_digits(&offset, view->axes[dim], dim, &found))
      return UNSUPPORTED("axis %d of the view does not step through memory in blocks", dim);
  }
  layout_set_offset(&found, offset);
  *result = found;
  return CLGEN_OK;
}

/* ---- Grids ---- */

static Shape grid_shape(const Shape *shape, const int64_t *tile) {
  Shape grid = {.rank = shape->rank};
  for (int i = 0; i < shape->rank; i++)
    grid.dims[i] = index_ceil_over(shape->dims[i], tile[i]);
  return grid;
}

const Index *grid_count(IndexPool *pool, const Shape *shape, const int64_t *tile) {
  const Shape grid = grid_shape(shape, tile);
  return shape_volume(pool, &grid);
}

void grid_start(const Index *number, const Shape *shape, const int64_t *tile, const Index **start) {
  const Shape grid = grid_shape(shape, tile);
  index_unflatten(number, grid.rank, grid.dims, start);
  for (int i = 0; i < shape->rank; i++)
    start[i] = index_times(start[i], tile[i]);
}
