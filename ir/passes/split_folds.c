#include <math.h>

#include "base/numbers.h"
#include "ir/passes/passes.h"

enum {
  /* Less work than this for one group finishes sooner than a second launch would start. */
  LONG_ROW = 1 << 17,
  DEEP = 2048,
  SHORTEST_PART = 256,
  SECOND_STEP_CYCLES = 4000,
  FEW_PARTS = 8,
  LONGEST_TRAIL = 16,
  SMALL_TILE = 64,
  NEIGHBOURING_ROWS = 64 /* that one group takes where rows, not columns, are contiguous */
};

static bool is_on_matrix_units(const Node *node) {
  return node->program->machine.has_matrix_units && node->value->operand_types[0] != CLGEN_F32;
}

/* With one row or one column, no operand is read twice, and tiles gain nothing. Constant weights
 * are the exception: a task streams them into its ring before its row is ready. */
static void demote_without_reuse(Node *node) {
  const Expr *fold = node->value;
  const ProductAxes product = product_axes(&node->shape, fold);
  const bool streams_weights = is_on_matrix_units(node) && !product.batch.count &&
                               axes_max_volume(&product.sides[1]) >= SMALL_TILE &&
                               reads_only_constants(fold->arguments[1]) && !node->is_constant;
  if ((product.sides[0].count && product.sides[1].count) || streams_weights)
    return;
  const Expr model = {.kind = EXPR_REDUCE,
                      .type = fold->type,
                      .program = fold->program,
                      .op = SCALAR_ADD,
                      .argument_count = 1};
  const Expr *term = expr_term(fold);
  node->value =
      expr_fold_like(&model, fold->bound_count, fold->bound_axes, fold->bound_extents, &term);
}

/* Cycles for the best small tiles to load their operands, which is what bounds a narrow product. */
static double loading_time(const Node *node, const ProductAxes *product, int64_t parts) {
  const int units = node->program->machine.compute_units;
  const int64_t rows = axes_max_volume(&product->sides[0]),
                columns = axes_max_volume(&product->sides[1]);
  const double line_bytes =
      (double)dtype_bytes(node->value->operand_types[1], axes_max_volume(&product->depth)) /
      (double)parts;
  double least = INFINITY;
  for (int64_t height = SMALL_TILE / 4; height <= SMALL_TILE; height *= 2)
    for (int64_t width = SMALL_TILE / 4; width <= SMALL_TILE; width *= 2) {
      const int64_t tiles = parts * axes_max_volume(&product->batch) * ceil_div(rows, height) *
                            ceil_div(columns, width);
      least = fmin(
          least, (double)(ceil_div(tiles, units) * (min64(height, rows) + min64(width, columns))) *
                     line_bytes / cache_bytes_per_cycle(min64(tiles, units)));
    }
  return least;
}

static int64_t contraction_parts(const Node *node) {
  const Machine *machine = &node->program->machine;
  const ProductAxes product = product_axes(&node->shape, node->value);
  const int64_t tiles = axes_max_volume(&product.batch) *
                        ceil_div(axes_max_volume(&product.sides[0]), SMALL_TILE) *
                        ceil_div(axes_max_volume(&product.sides[1]), SMALL_TILE);
  const int64_t depth = axes_max_volume(&product.depth);
  const int64_t parts = min64(machine->compute_units / tiles, depth / SHORTEST_PART);
  if (parts < 2 || depth < DEEP)
    return 1;
  if (!is_on_matrix_units(node))
    return parts;
  return loading_time(node, &product, parts) + SECOND_STEP_CYCLES < loading_time(node, &product, 1)
             ? parts
             : 1;
}

/* The dimension that is, or is likely to become, contiguous: a product's columns, and otherwise
 * the one that follows the largest input's. -1 if there is none. */
static int innermost_dim(Node *node, int patience) {
  const Shape *shape = &node->shape;
  uint64_t slots = ~UINT64_C(0);
  if (node->layout) {
    Axes axes = axes_of_shape(shape);
    axes_sort(&axes, read_offset(read_whole(node)));
    slots = axes.count ? axes.variables[axes.count - 1]->slots : 0;
  } else if (node->value) {
    const ProductAxes product =
        node->value->kind == EXPR_CONTRACT ? product_axes(shape, node->value) : (ProductAxes){0};
    const Expr *read = largest_read(node->value);
    const int source =
        read && patience && !product.sides[1].count ? innermost_dim(read->node, patience - 1) : -1;
    slots = source >= 0              ? read->coords[source]->slots
            : product.sides[1].count ? axes_slots(&product.sides[1])
                                     : slots;
  }
  int dim = shape->rank - 1;
  while (dim >= 0 && !(shape_axis(shape, dim)->slots & slots))
    dim--;
  return dim;
}

static bool rows_are_contiguous(const Node *node) {
  const Expr *read = largest_read(node->value);
  const int dim = read ? innermost_dim(read->node, LONGEST_TRAIL) : -1;
  const Axes columns = axes_bound_by(node->value);
  return dim >= 0 && !(read->coords[dim]->slots & axes_slots(&columns));
}

static int64_t reduction_parts(const Node *node) {
  const Axes columns = axes_bound_by(node->value);
  const int64_t rows = shape_max_volume(&node->shape);
  const int64_t rows_per_group = rows_are_contiguous(node) ? min64(rows, NEIGHBOURING_ROWS) : 1;
  const int64_t work = axes_max_volume(&columns) * rows_per_group;
  const int64_t groups = ceil_div(rows, rows_per_group);
  const int units = node->program->machine.compute_units;
  if (work < LONG_ROW || groups >= units)
    return 1;
  return min64(4 * (int64_t)units / groups, work / (LONG_ROW / 16));
}

/* At least extent / parts, and a whole number of tiles if it is long. It divides if it nearly can.
 */
static int64_t chunk_length(int64_t extent, int64_t parts) {
  const int64_t least = ceil_div(extent, parts), unit = least >= SMALL_TILE ? SMALL_TILE : 1;
  for (int64_t length = round_up(least, unit); length < 2 * least; length += unit)
    if (extent % length == 0)
      return length;
  return round_up(least, unit);
}

/* A few parts are added by a map, which can fuse with a reduction that follows, such as a norm. */
static const Expr *folded_parts(ScalarOp op, Node *partial, const Index **coords) {
  const Shape parts = {1, {partial->shape.dims[0]}};
  coords[0] = expr_bound_axis(&parts, 0);
  if (parts.dims[0]->max > FEW_PARTS)
    return expr_reduce(op, &parts, expr_read(partial, coords));
  const Expr *value = NULL;
  for (int64_t part = 0; part < parts.dims[0]->max; part++) {
    coords[0] = index_constant(parts.dims[0]->pool, part);
    value = value ? expr_binary(op, value, expr_read(partial, coords)) : expr_read(partial, coords);
  }
  return value;
}

/* Cuts the longest bound axis. The parts become a leading dimension of a new node. */
static void split(Node *node, int64_t parts) {
  Program *program = node->program;
  IndexPool *pool = &program->indices;
  const Expr *fold = node->value;
  Axes bound = axes_bound_by(fold);
  int cut = 0;
  for (int i = 1; i < bound.count && bound.extents[cut]->max < parts; i++)
    if (bound.extents[i]->max > bound.extents[cut]->max)
      cut = i;
  const Index *extent = bound.extents[cut];
  const int64_t length = chunk_length(extent->max, parts);
  Shape shape = {1, {index_constant(pool, ceil_div(extent->max, length))}};
  for (int d = 0; d < node->shape.rank; d++)
    shape.dims[shape.rank++] = node->shape.dims[d];
  const Index *axes[LAYOUT_MAX_RANK];
  shape_axes(&shape, axes);
  Substitution moved = shape_substitution(&node->shape, axes + 1);
  const Index *whole = bound.variables[cut];
  bound.extents[cut] = index_constant(pool, length);
  bound.variables[cut] = index_variable(pool, whole->slot, whole->name, 0, length - 1);
  const Index *position = index_mad(axes[0], length, bound.variables[cut]);
  substitution_set(&moved, whole, position);

  const Expr *arguments[2];
  for (int i = 0; i < fold->argument_count; i++)
    arguments[i] = expr_where(index_less(position, extent),
                              expr_substitute(fold->arguments[i], &moved), expr_identity(fold));
  Node *partial =
      program_node(program, node->type, &shape,
                   expr_fold_like(fold, bound.count, bound.variables, bound.extents, arguments));
  partial->name = "partial";

  shape_axes(&node->shape, axes + 1);
  node->value = folded_parts(fold->op, partial, axes);
}

static void visit(Node *node) {
  if (fold_is_nested(node->value))
    return;
  if (node->value->kind == EXPR_CONTRACT)
    demote_without_reuse(node);
  if (!expr_is_fold(node->value) || node->shape.rank == LAYOUT_MAX_RANK ||
      !shape_max_volume(&node->shape))
    return;
  const int64_t parts =
      node->value->kind == EXPR_CONTRACT ? contraction_parts(node) : reduction_parts(node);
  if (parts > 1)
    split(node, parts);
}

void pass_split_folds(Program *program) {
  program_revisit(program, visit);
  pass_mark_constants(program);
}
