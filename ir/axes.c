#include "ir/axes.h"

#include <stdlib.h>

void axes_add(Axes *axes, const Index *variable, const Index *extent) {
  if (extent->max == 1)
    return;
  axes->variables[axes->count] = variable;
  axes->extents[axes->count++] = extent;
}

void axes_append(Axes *axes, const Axes *more) {
  for (int i = 0; i < more->count; i++)
    axes_add(axes, more->variables[i], more->extents[i]);
}

Axes axes_of_shape(const Shape *shape) {
  Axes axes = {0};
  for (int d = 0; d < shape->rank; d++)
    axes_add(&axes, shape_axis(shape, d), shape->dims[d]);
  return axes;
}

Axes axes_bound_by(const Expr *fold) {
  Axes axes = {0};
  for (int i = 0; i < fold->bound_count; i++)
    axes_add(&axes, fold->bound_axes[i], fold->bound_extents[i]);
  return axes;
}

Axes axes_of_fold(const Shape *shape, const Expr *fold) {
  Axes axes = axes_of_shape(shape);
  const Axes bound = axes_bound_by(fold);
  axes_append(&axes, &bound);
  return axes;
}

Axes axes_used_by(const Axes *axes, const Expr *value) {
  Axes used = {0};
  for (int i = 0; i < axes->count; i++)
    if (expr_uses(value, axes->variables[i]))
      axes_add(&used, axes->variables[i], axes->extents[i]);
  return used;
}

uint64_t axes_slots(const Axes *axes) {
  uint64_t slots = 0;
  for (int i = 0; i < axes->count; i++)
    slots |= axes->variables[i]->slots;
  return slots;
}

const Index *axes_volume(IndexPool *pool, const Axes *axes) {
  const Index *volume = index_constant(pool, 1);
  for (int i = 0; i < axes->count; i++)
    volume = index_mul(volume, axes->extents[i]);
  return volume;
}

int64_t axes_max_volume(const Axes *axes) {
  int64_t volume = 1;
  for (int i = 0; i < axes->count; i++)
    if (__builtin_mul_overflow(volume, axes->extents[i]->max, &volume))
      return INT64_MAX;
  return volume;
}

static const Index *lowest_value(void *context, const Index *data) {
  (void)context;
  return index_constant(data->pool, data->min);
}

/* With one variable at `value`, the other axes at 0, and run-time extents large. */
static int64_t value_at(const Index *index, const Index *variable, int64_t value) {
  int64_t values[INDEX_SLOTS] = {0};
  for (int slot = SLOT_EXTENTS; slot < INDEX_SLOTS; slot++)
    values[slot] = 1 << 10;
  values[variable->slot] = value;
  return index_evaluate(index_substitute(index, &(Substitution){.data = lowest_value}), values);
}

/* The first power of two, or the last value, at which `index` has moved along the axis. */
static int64_t first_move(const Index *index, const Index *variable) {
  if (!index_uses(index, variable))
    return 0;
  const int64_t origin = value_at(index, variable, 0);
  int64_t value = 1;
  while (value < variable->max && value_at(index, variable, value) == origin)
    value *= 2;
  return value < variable->max ? value : variable->max;
}

int64_t axis_step(const Index *offset, const Index *variable) {
  const int64_t value = first_move(offset, variable);
  return value ? llabs(value_at(offset, variable, value) - value_at(offset, variable, 0)) : 0;
}

/* A stable order of the keys, smallest first. */
static void sort_by_keys(int count, const double *keys, int *order) {
  for (int i = 0; i < count; i++) {
    int place = i;
    for (; place && keys[order[place - 1]] > keys[i]; place--)
      order[place] = order[place - 1];
    order[place] = i;
  }
}

void axes_sort(Axes *axes, const Index *offset) {
  double keys[2 * LAYOUT_MAX_RANK];
  int order[2 * LAYOUT_MAX_RANK];
  for (int i = 0; i < axes->count; i++) {
    const int64_t step = axis_step(offset, axes->variables[i]);
    keys[i] = -(double)(step ? step : INT64_MAX);
  }
  sort_by_keys(axes->count, keys, order);
  Axes sorted = {0};
  for (int i = 0; i < axes->count; i++)
    axes_add(&sorted, axes->variables[order[i]], axes->extents[order[i]]);
  *axes = sorted;
}

void axes_dimension_order(const Axes *axes, int rank, const Index *const *coords, int *order) {
  double keys[LAYOUT_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    /* The outermost axis that moves the coordinate places it; a tie goes by which digit it is. */
    keys[d] = -1;
    for (int i = axes->count - 1; i >= 0; i--) {
      const int64_t move = first_move(coords[d], axes->variables[i]);
      if (move)
        keys[d] = i + 0.5 / (double)move;
    }
  }
  sort_by_keys(rank, keys, order);
}

static bool is_address(const Expr *read, const ExprList *reads) {
  FOR_EACH (other, *reads) {
    const ExprList inner = expr_reads(*other);
    FOR_EACH (part, inner)
      if (*part == read && *other != read)
        return true;
  }
  return false;
}

const Expr *largest_read(const Expr *value) {
  const ExprList reads = expr_reads(value);
  const Expr *largest = NULL;
  FOR_EACH (read, reads)
    if ((!largest ||
         shape_max_volume(&(*read)->node->shape) > shape_max_volume(&largest->node->shape)) &&
        !is_address(*read, &reads))
      largest = *read;
  return largest;
}

bool reads_only_constants(const Expr *value) {
  const ExprList reads = expr_reads(value);
  FOR_EACH (read, reads)
    if (!(*read)->node->is_constant)
      return false;
  return true;
}

ProductAxes product_axes(const Shape *domain, const Expr *contraction) {
  const Expr *const *operands = contraction->arguments;
  ProductAxes product = {.depth = axes_bound_by(contraction)};
  for (int d = 0; d < domain->rank; d++) {
    const Index *axis = shape_axis(domain, d);
    const bool in_first = expr_uses(operands[0], axis), in_second = expr_uses(operands[1], axis);
    axes_add(in_first == in_second ? &product.batch : &product.sides[in_second], axis,
             domain->dims[d]);
  }
  const Expr *leader = largest_read(operands[reads_only_constants(operands[0])]);
  if (leader && leader->node->layout)
    axes_sort(&product.depth, read_offset(leader));
  return product;
}

double product_size(const ProductAxes *product) {
  return (double)axes_max_volume(&product->batch) * (double)axes_max_volume(&product->sides[0]) *
         (double)axes_max_volume(&product->sides[1]) * (double)axes_max_volume(&product->depth);
}
