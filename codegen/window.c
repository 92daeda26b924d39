#include "codegen/window.h"

#include "base/numbers.h"

enum { WIDEST_WINDOW = 7 };

/* The bound axis that moves one of the fold's reads in the same direction as `axis`, or -1. */
static int tap_axis(const Expr *fold, const Index *axis, int least_shared) {
  const Expr *read = largest_read(fold);
  for (int d = 0; read && d < read->node->shape.rank; d++)
    for (int i = 0; i < fold->bound_count; i++) {
      const Index *taps = fold->bound_extents[i];
      int64_t stride = 0, tap_stride = 0;
      if (index_stride(read->coords[d], axis, &stride) &&
          index_stride(read->coords[d], fold->bound_axes[i], &tap_stride) && stride > 0 &&
          index_is_constant(taps) && taps->max <= WIDEST_WINDOW &&
          stride <= tap_stride * (taps->max - least_shared))
        return i;
    }
  return -1;
}

/* Writes out the fold's terms along the axis, so that equal reads of neighbours become one. */
static const Expr *spell_out_taps(void *axis, const Expr *part) {
  const int spelled = expr_is_fold(part) ? tap_axis(part, axis, 1) : -1;
  if (spelled < 0)
    return part;
  const Expr *sum = NULL;
  for (int tap = 0; tap < part->bound_extents[spelled]->max; tap++) {
    const Expr *term = expr_replace(expr_term(part), part->bound_axes[spelled],
                                    index_constant(&part->program->indices, tap));
    sum = sum ? expr_binary(part->op, sum, term) : term;
  }
  Axes others = {0};
  for (int i = 0; i < part->bound_count; i++)
    if (i != spelled)
      axes_add(&others, part->bound_axes[i], part->bound_extents[i]);
  Expr model = *part;
  model.kind = EXPR_REDUCE;
  model.argument_count = 1;
  return expr_fold_like(&model, others.count, others.variables, others.extents, &sum);
}

/* The last axis is left to the lanes and the work-items. */
static int overlapping_axis(const Kernel *kernel, int least_shared) {
  const ExprList folds = kernel_folds(kernel);
  for (int d = kernel->domain.rank - 2; d >= 0; d--)
    FOR_EACH (fold, folds)
      if (index_is_constant(kernel->domain.dims[d]) &&
          tap_axis(*fold, shape_axis(&kernel->domain, d), least_shared) >= 0)
        return d;
  return -1;
}

/* The last group moves back to end with the axis, and skips what the one before it stores. */
Neighbours window_neighbours(const Kernel *kernel, int most, int least_shared) {
  Program *program = kernel->stores.items[0].node->program;
  Neighbours result = {*kernel, 1, {index_constant(&program->indices, 1)}};
  const int dim = most > 1 ? overlapping_axis(kernel, least_shared) : -1;
  if (dim < 0)
    return result;
  const Index *axis = shape_axis(&kernel->domain, dim), *extent = kernel->domain.dims[dim];
  const int64_t groups = ceil_div(extent->max, min64(most, MOST_NEIGHBOURS));
  result.count = (int)ceil_div(extent->max, groups);
  result.kernel = (Kernel){.kind = kernel->kind, .domain = kernel->domain};
  result.kernel.domain.dims[dim] = index_constant(extent->pool, groups);
  const Index *own = index_times(shape_axis(&result.kernel.domain, dim), result.count);
  const Index *first = index_min(own, index_plus(extent, -result.count));
  for (int i = 0; i < result.count; i++) {
    Substitution at = {0};
    substitution_set(&at, axis, index_plus(first, i));
    result.masks[i] = index_less(own, index_plus(first, i + 1));
    FOR_EACH (store, kernel->stores) {
      Store spelled = *store;
      spelled.value = expr_rewrite(store->value, spell_out_taps, (void *)axis);
      PUSH(program->arena, result.kernel.stores, store_substitute(&spelled, &at));
    }
  }
  return result;
}
