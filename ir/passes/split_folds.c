#include "base/numbers.h"
#include "ir/passes/passes.h"

enum {
  /* Less work than this for one group finishes sooner than a second launch would start. */
  LONG_ROW = 1 << 17,
  DEEP_ON_MATRIX_UNITS = 4096,
  DEEP_ON_SCALAR_UNITS = 2048,
  SMALL_TILE = 64,
  NEIGHBOURING_ROWS = 64 /* that one group takes where rows, not columns, are contiguous */
};

/* With one row or one column, no operand is read twice, and tiles gain nothing. */
static void demote_without_reuse(Node *node) {
  const Expr *fold = node->value;
  const ProductAxes product = product_axes(&node->shape, fold);
  if (product.sides[0].count && product.sides[1].count)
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

static int64_t contraction_parts(const Node *node) {
  const Machine *machine = &node->program->machine;
  const ProductAxes product = product_axes(&node->shape, node->value);
  const int64_t tiles = axes_max_volume(&product.batch) *
                        ceil_div(axes_max_volume(&product.sides[0]), SMALL_TILE) *
                        ceil_div(axes_max_volume(&product.sides[1]), SMALL_TILE);
  const bool is_fast = machine->has_matrix_units && node->value->operand_types[0] != CLGEN_F32;
  const int64_t deep = is_fast ? DEEP_ON_MATRIX_UNITS : DEEP_ON_SCALAR_UNITS;
  const int64_t depth = axes_max_volume(&product.depth);
  return depth < deep ? 1 : min64(machine->compute_units / tiles, depth / (deep / 8));
}

static bool rows_are_contiguous(const Node *node) {
  const Expr *read = largest_read(node->value);
  if (!read)
    return false;
  const Node *source = read->node;
  const Layout *layout =
      source->layout ? source->layout
                     : shape_layout(node->program->arena, source->type, &source->shape, NULL);
  Axes axes = axes_of_shape(&node->shape);
  const Axes columns = axes_bound_by(node->value);
  axes_append(&axes, &columns);
  axes_sort(&axes, layout_offset(layout, &node->program->indices, read->coords));
  return !(axes.variables[axes.count - 1]->slots & axes_slots(&columns));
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
  const Shape part_count = {1, {index_constant(pool, ceil_div(extent->max, length))}};

  Shape shape = part_count;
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

  axes[0] = expr_bound_axis(&part_count, 0);
  shape_axes(&node->shape, axes + 1);
  node->value = expr_reduce(fold->op, &part_count, expr_read(partial, axes));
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
