/* Products of one operand with several constant weights, such as attention's projections, become
 * one product with the weights side by side. Their epilogues merge in the same way, constant by
 * constant, and their readers see views.
 *
 * Only results that have to reach memory anyway take part. One that would go on in its kernel's
 * epilogue, as a gated MLP's do, is left alone. */
#include "ir/concat.h"
#include "ir/passes/epilogue.h"

enum { MOST_SIBLINGS = 8, ALIGNED_COLUMNS = 8 };

typedef struct {
  int count;
  Epilogue members[MOST_SIBLINGS];
  int operand, dim; /* of the weights, and of the columns */
  const Index *column;
  const Expr *sum; /* the read of the merged contraction */
} Siblings;

/* One expression of each sibling, with `column` for its own column. */
typedef struct {
  const Expr *of[MOST_SIBLINGS];
} Parts;

static const Index *width_of(const Siblings *siblings, int i) {
  return siblings->members[i].sum->shape.dims[siblings->dim];
}

/* A sibling's share of a constant that `model` reads, whose dimension `dim` is the column. */
static Node *share_of(const Siblings *siblings, int i, const Expr *leaf, const Expr *model, int dim,
                      Shape shape) {
  shape.dims[dim] = width_of(siblings, i);
  const Expr *value = leaf;
  if (leaf->slots) {
    if (leaf->kind != EXPR_READ || !index_is(leaf->mask, 1) ||
        leaf->node->shape.rank != shape.rank || leaf->coords[dim]->slots & ~siblings->column->slots)
      return NULL;
    const Index *coords[LAYOUT_MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
      if (d != dim &&
          (leaf->coords[d] != model->coords[d] || leaf->node->shape.dims[d] != shape.dims[d] ||
           index_uses(leaf->coords[d], siblings->column)))
        return NULL;
      coords[d] = shape_axis(&shape, d);
    }
    coords[dim] = index_replace(leaf->coords[dim], siblings->column, coords[dim]);
    value = expr_read(leaf->node, coords);
  }
  return program_node(leaf->program, expr_exact_type(value), &shape, value);
}

/* Constants side by side, in the type and the grouping in which they are stored. */
static const Expr *merged_leaves(const Siblings *siblings, const Parts *leaves) {
  const Expr *model = NULL;
  for (int i = 0; i < siblings->count; i++)
    if (leaves->of[i]->kind == EXPR_READ && expr_uses(leaves->of[i], siblings->column))
      model = leaves->of[i];
  const Shape shape = model ? model->node->shape : (Shape){.rank = 1};
  const Index *coords[LAYOUT_MAX_RANK] = {0};
  int dim = 0;
  for (int d = 0; model && d < shape.rank; d++) {
    coords[d] = model->coords[d];
    dim = index_uses(coords[d], siblings->column) ? d : dim;
  }
  coords[dim] = siblings->column;

  Node *shares[MOST_SIBLINGS] = {0};
  DType type = expr_exact_type(leaves->of[0]);
  for (int i = 0; i < siblings->count; i++) {
    const Expr *leaf = leaves->of[i];
    if (!reads_only_constants(leaf) || (leaf->slots && !model) ||
        !(shares[i] = share_of(siblings, i, leaf, model, dim, shape)))
      return NULL;
    type = shares[i]->type == type ? type : leaf->type;
  }
  Node *whole = concat_create(shares, siblings->count, dim, type);
  whole->name = model ? model->node->name : "constants";
  return expr_read(whole, coords);
}

static bool have_one_form(const Expr *a, const Expr *b) {
  return a->argument_count && a->kind == b->kind && a->type == b->type && a->op == b->op &&
         a->function == b->function && a->stored == b->stored && a->integer == b->integer;
}

/* The constant with which `step` changes nothing, if it has a constant on its right. */
static const Expr *neutral_for(const Expr *step) {
  if (step->kind != EXPR_SCALAR || step->op > SCALAR_DIV ||
      !reads_only_constants(step->arguments[1]))
    return NULL;
  if (step->op == SCALAR_ADD && step->type == CLGEN_F32)
    return expr_real(step->program, -0.0F);
  return expr_integer(step->program, step->type, step->op == SCALAR_MUL || step->op == SCALAR_DIV);
}

/* One expression that is each sibling's over that one's columns, or NULL. */
static const Expr *merged(const Siblings *siblings, const Parts *parts) {
  const Expr *model = parts->of[0];
  bool are_equal = true, are_sums = true;
  for (int i = 0; i < siblings->count; i++) {
    are_equal &= parts->of[i] == parts->of[0];
    are_sums &= parts->of[i]->node == siblings->members[i].sum;
    if (parts->of[i]->type != model->type)
      return NULL;
    if (expr_cost(parts->of[i]) > expr_cost(model))
      model = parts->of[i];
  }
  if (are_sums)
    return siblings->sum;
  if (are_equal && !expr_uses(model, siblings->column))
    return model;
  if (!model->argument_count)
    return merged_leaves(siblings, parts);

  const Expr *arguments[EXPR_MAX_ARGUMENTS];
  for (int a = 0; a < model->argument_count; a++) {
    Parts inner = *parts;
    for (int i = 0; i < siblings->count; i++)
      if (have_one_form(parts->of[i], model))
        inner.of[i] = parts->of[i]->arguments[a];
      else if (!neutral_for(model))
        return NULL;
      else if (a == 1)
        inner.of[i] = neutral_for(model);
    arguments[a] = merged(siblings, &inner);
    if (!arguments[a])
      return NULL;
  }
  return expr_with_arguments(model, arguments);
}

static void merge(Siblings *siblings) {
  const Epilogue *first = &siblings->members[0];
  Program *program = first->sum->program;
  const int dim = siblings->dim;
  Shape shape = first->sum->shape;
  for (int i = 1; i < siblings->count; i++)
    shape.dims[dim] = index_add(shape.dims[dim], width_of(siblings, i));
  siblings->column = shape_axis(&shape, dim);
  Parts weights = {0}, results = {0};
  for (int i = 0; i < siblings->count; i++) {
    const Node *sum = siblings->members[i].sum;
    const Index *own = shape_axis(&sum->shape, dim);
    weights.of[i] = expr_replace(sum->value->arguments[siblings->operand], own, siblings->column);
    results.of[i] = expr_replace(siblings->members[i].value, own, siblings->column);
  }

  const Expr *contraction = first->sum->value;
  const Expr *arguments[] = {contraction->arguments[0], contraction->arguments[1]};
  arguments[siblings->operand] = merged(siblings, &weights);
  if (!arguments[siblings->operand])
    return;
  siblings->sum = read_whole(program_node(program, contraction->type, &shape,
                                          expr_with_arguments(contraction, arguments)));
  const Expr *value = merged(siblings, &results);
  if (!value)
    return;
  Node *result = program_node(program, first->last->type, &shape, value);
  result->name = "projections";
  int64_t start = 0;
  for (int i = 0; i < siblings->count; i++) {
    const Index *coords[LAYOUT_MAX_RANK];
    shape_axes(&siblings->members[i].sum->shape, coords);
    coords[dim] = index_plus(coords[dim], start);
    epilogue_replace(&siblings->members[i], expr_read(result, coords));
    start += width_of(siblings, i)->max;
  }
}

static bool must_reach_memory(const Node *node, const NodeList *readers) {
  FOR_EACH (reader, readers[node->id]) {
    const ExprList reads = expr_reads((*reader)->value);
    const Index *coords[LAYOUT_MAX_RANK];
    FOR_EACH (read, reads)
      if ((*read)->node == node && !read_invert(*read, &(*reader)->shape, coords))
        return true;
  }
  return false;
}

/* The one dimension that the weights alone have, or -1. A view of the next sibling's columns has to
 * start where vectors and TMA can. */
static int column_dim(const Node *node, int operand) {
  const ProductAxes product = product_axes(&node->shape, node->value);
  const Axes *columns = &product.sides[operand];
  return columns->count == 1 && index_is_constant(columns->extents[0]) &&
                 columns->extents[0]->max % ALIGNED_COLUMNS == 0
             ? columns->variables[0]->slot - SLOT_AXES
             : -1;
}

static void enlist(Node *node, const NodeList *readers, Table *open, Table *by_first) {
  Arena *arena = node->program->arena;
  const int operand = weights_argument(node), dim = operand < 0 ? -1 : column_dim(node, operand);
  if (dim < 0)
    return;
  Epilogue epilogue = epilogue_start(node);
  while (epilogue_extend(&epilogue, readers))
    continue;
  if (epilogue.last->is_output || !must_reach_memory(epilogue.last, readers))
    return;

  const Expr *sum = node->value;
  uintptr_t key[6 + 2 * LAYOUT_MAX_RANK] = {(uintptr_t)sum->arguments[!operand],
                                            (uintptr_t)operand,
                                            (uintptr_t)dim,
                                            sum->operand_types[0],
                                            sum->operand_types[1],
                                            epilogue.last->type};
  for (int d = 0; d < node->shape.rank; d++)
    key[6 + d] = d == dim ? 1 : (uintptr_t)node->shape.dims[d];
  for (int i = 0; i < sum->bound_count; i++)
    key[6 + LAYOUT_MAX_RANK + i] = (uintptr_t)sum->bound_extents[i];
  Siblings **siblings = (Siblings **)table_at(open, arena, key, sizeof key);
  if (!*siblings || (*siblings)->count == MOST_SIBLINGS) {
    *siblings = NEW(arena, Siblings);
    (*siblings)->operand = operand;
    (*siblings)->dim = dim;
    table_set(by_first, arena, node, *siblings);
  }
  (*siblings)->members[(*siblings)->count++] = epilogue;
}

static void merge_at_first(void *by_first, Node *node) {
  Siblings *siblings = table_get(by_first, node);
  if (siblings && siblings->count > 1)
    merge(siblings);
}

void pass_merge_siblings(Program *program) {
  hoist_constants(program);
  const NodeList *readers = program_readers(program);
  Table open = {0}, by_first = {0};
  FOR_EACH (node, program->nodes)
    enlist(*node, readers, &open, &by_first);
  program_rewrite(program, merge_at_first, &by_first);
}
