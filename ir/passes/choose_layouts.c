/* A node takes the order in which its kernel walks memory, unless a contraction could then not
 * read it in aligned runs. Contractions put their columns innermost, so that convolutions come out
 * channels-last, and the kernels after them follow. */
#include "base/numbers.h"
#include "ir/passes/passes.h"

/* A tile whose rows straddle cache lines takes twice the requests, so long rows start on one. */
enum { RUN_BITS = 128, LINE_BITS = 1024, LONG_ROW_LINES = 4 };

typedef struct {
  const Expr *read;
  ProductAxes product;
  int operand;
} OperandUse;

const Layout *layout_with_aligned_rows(const Node *node, const int *order) {
  const int rank = node->shape.rank;
  const int64_t run = RUN_BITS / dtype_info(node->type)->bits;
  const int64_t line = LINE_BITS / dtype_info(node->type)->bits;
  int64_t dims[LAYOUT_MAX_RANK], strides[LAYOUT_MAX_RANK], stride = 1;
  for (int i = rank - 1; i >= 0; i--) {
    const int d = order[i];
    dims[d] = node->shape.dims[d]->max;
    strides[d] = stride;
    const bool is_padded = stride == 1 && dims[d] > 2 * run && node->port < 0;
    stride *= round_up(dims[d], !is_padded ? 1 : dims[d] > LONG_ROW_LINES * line ? line : run);
  }
  const Layout layout = layout_strided(node->type, rank, dims, strides);
  return arena_copy(node->program->arena, &layout, 1, sizeof layout);
}

bool operand_is_aligned(const Expr *read, const Layout *layout) {
  const Index *offset = layout_offset(layout, &read->program->indices, read->coords);
  const int64_t run = RUN_BITS / dtype_info(layout->type)->bits;
  if (offset->kind != INDEX_SUM)
    return offset->kind == INDEX_VARIABLE;
  int contiguous = 0;
  for (int i = 0; i < offset->term_count; i++) {
    const IndexTerm *term = &offset->terms[i];
    if (term->factor->kind != INDEX_VARIABLE || (term->scale != 1 && term->scale % run))
      return false;
    contiguous += term->scale == 1;
  }
  return contiguous == 1 && offset->constant % run == 0;
}

const Layout *layout_for_operand(const Node *node, const Expr *read, const ProductAxes *product,
                                 int operand) {
  const uint64_t side_slots = axes_slots(&product->sides[operand]);
  uint64_t window_slots = read->mask->slots;
  for (int d = 0; d < read->node->shape.rank; d++)
    if (read->coords[d]->slots & side_slots)
      window_slots |= read->coords[d]->slots;

  /* Depth that is no window runs innermost, and groups of it come just outside. */
  Axes walk = product->sides[operand];
  axes_append(&walk, &product->batch);
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < product->depth.count; i++)
      if (((product->depth.variables[i]->slots & window_slots) == 0) == pass)
        axes_add(&walk, product->depth.variables[i], product->depth.extents[i]);
  int order[LAYOUT_MAX_RANK];
  axes_dimension_order(&walk, read->node->shape.rank, read->coords, order);
  return layout_with_aligned_rows(node, order);
}

/* A part of a concatenation has its host's strides. */
static void follow_host(Node *part) {
  if (!part->host || !part->host->layout || part->layout)
    return;
  Program *program = part->program;
  const Index *offset = layout_offset(part->host->layout, &program->indices, part->host_coords);
  int64_t dims[LAYOUT_MAX_RANK], strides[LAYOUT_MAX_RANK];
  for (int d = 0; d < part->shape.rank; d++) {
    dims[d] = part->shape.dims[d]->max;
    strides[d] = axis_step(offset, shape_axis(&part->shape, d));
  }
  Layout layout = layout_strided(part->type, part->shape.rank, dims, strides);
  layout.offset = index_evaluate(offset, (int64_t[INDEX_SLOTS]){0});
  part->layout = arena_copy(program->arena, &layout, 1, sizeof layout);
}

/* The domain in the order in which the kernel would best write it. */
static Axes natural_walk(const Kernel *kernel) {
  Axes walk = axes_of_shape(&kernel->domain);
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  if (kernel->kind == KERNEL_CONTRACTION && contractions.count) {
    const ProductAxes product = product_axes(&kernel->domain, contractions.items[0]);
    const uint64_t rows = axes_slots(&product.sides[0]);
    int first_row = 0;
    while (first_row < walk.count && !(walk.variables[first_row]->slots & rows))
      first_row++;
    /* Batch axes that lead stay there; those after a row axis are groups of columns. */
    const Axes domain = walk;
    walk.count = 0;
    for (int pass = 0; pass < 2; pass++)
      for (int i = 0; i < domain.count; i++) {
        const bool is_column = domain.variables[i]->slots & axes_slots(&product.sides[1]);
        const bool is_outer = (domain.variables[i]->slots & rows) || (i < first_row && !is_column);
        if (is_outer != pass)
          axes_add(&walk, domain.variables[i], domain.extents[i]);
      }
    return walk;
  }
  const Store *last = &kernel->stores.items[kernel->stores.count - 1];
  const Expr *leader = largest_read(last->value);
  if (leader)
    follow_host(leader->node);
  if (leader && leader->node->layout && (leader->slots & axes_slots(&walk)) == axes_slots(&walk))
    axes_sort(&walk, read_offset(leader));
  return walk;
}

static void choose(Node *node, const int *order, const OperandUse *use) {
  if (node->layout)
    return;
  if (!use) {
    node->layout = shape_layout(node->program->arena, node->type, &node->shape, order);
    return;
  }
  const Layout *preferred = layout_for_operand(node, use->read, &use->product, use->operand);
  node->layout = layout_with_aligned_rows(node, order);
  if (!operand_is_aligned(use->read, node->layout) && operand_is_aligned(use->read, preferred))
    node->layout = preferred;
}

static void find_operand_uses(const Kernel *kernel, Arena *arena, Table *uses) {
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  FOR_EACH (contraction, contractions)
    for (int operand = 0; operand < 2; operand++) {
      const Expr *read = largest_read((*contraction)->arguments[operand]);
      if (!read || table_get(uses, read->node))
        continue;
      const OperandUse use = {read, product_axes(&kernel->domain, *contraction), operand};
      table_set(uses, arena, read->node, arena_copy(arena, &use, 1, sizeof use));
    }
}

/* For a part, the choice is that of its host. */
static void choose_for_store(const Store *store, const Axes *walk, const Table *uses) {
  Node *node = store->node, *owner = node->host ? node->host : node;
  const Substitution at = shape_substitution(&node->shape, store->coords);
  const Index *coords[LAYOUT_MAX_RANK];
  for (int d = 0; d < owner->shape.rank; d++)
    coords[d] = node->host ? index_substitute(node->host_coords[d], &at) : store->coords[d];
  int order[LAYOUT_MAX_RANK];
  axes_dimension_order(walk, owner->shape.rank, coords, order);
  choose(owner, order, table_get(uses, owner));
  follow_host(node);
}

void pass_choose_layouts(Program *program) {
  Table uses = {0};
  FOR_EACH (kernel, program->kernels)
    find_operand_uses(*kernel, program->arena, &uses);

  int order[LAYOUT_MAX_RANK];
  for (int d = 0; d < LAYOUT_MAX_RANK; d++)
    order[d] = d;
  FOR_EACH (node, program->nodes)
    if ((*node)->kind != NODE_COMPUTED || !node_bytes(*node))
      choose(*node, order, table_get(&uses, *node));
  /* Of the kernels that share a concatenation, contractions care most how it lies. */
  FOR_EACH (kernel, program->kernels)
    FOR_EACH (store, (*kernel)->stores)
      if (store->node->host && (*kernel)->kind == KERNEL_CONTRACTION) {
        const Axes walk = natural_walk(*kernel);
        choose_for_store(store, &walk, &uses);
      }
  FOR_EACH (kernel, program->kernels) {
    const Axes walk = natural_walk(*kernel);
    FOR_EACH (store, (*kernel)->stores)
      choose_for_store(store, &walk, &uses);
  }
  FOR_EACH (node, program->nodes)
    follow_host(*node);
}
