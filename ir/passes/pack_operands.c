/* Constant weights are packed once, in the order in which the contraction walks them. A variable
 * operand is copied at each execution only if that costs far less than the product then saves. */
#include "base/numbers.h"
#include "ir/passes/passes.h"

enum { LEAST_REUSE = 48 };
#define LEAST_PRODUCTS 2e8

typedef struct {
  Program *program;
  Table copies; /* of variable nodes, for later kernels to share */
} Packing;

Node *add_copy(Program *program, const Expr *source, DType type, const Shape *shape,
               const Expr *value) {
  Node *copy = program_node(program, type, shape, value);
  copy->name = source->node->name;
  copy->is_constant = source->node->is_constant;
  Kernel *kernel = NEW(program->arena, Kernel);
  kernel->is_constant = copy->is_constant;
  Store store = {.node = copy};
  for (int d = 0; d < shape->rank; d++) {
    store.coords[d] = index_constant(&program->indices, 0);
    if (shape->dims[d]->max > 1) {
      kernel->domain.dims[kernel->domain.rank++] = shape->dims[d];
      store.coords[d] = shape_axis(&kernel->domain, kernel->domain.rank - 1);
    }
  }
  const Substitution in_domain = shape_substitution(shape, store.coords);
  store.value = expr_substitute(copy->value, &in_domain);
  PUSH(program->arena, kernel->stores, store);
  PUSH(program->arena, program->kernels, kernel);
  return copy;
}

/* Row-major, where a row is all the axes in `row_slots`, and starts on 16 bytes. */
static const Layout *packed_layout(const Node *node, const Axes *walk, uint64_t row_slots) {
  const int64_t run = PLACE_ALIGNMENT * 8 / dtype_info(node->type)->bits;
  int64_t dims[LAYOUT_MAX_RANK], strides[LAYOUT_MAX_RANK], stride = 1;
  for (int d = walk->count - 1; d >= 0; d--) {
    dims[d] = walk->extents[d]->max;
    strides[d] =
        walk->variables[d]->slots & row_slots || stride < run ? stride : round_up(stride, run);
    stride = strides[d] * dims[d];
  }
  const Layout layout = layout_strided(node->type, walk->count, dims, strides);
  return arena_copy(node->program->arena, &layout, 1, sizeof layout);
}

static const Expr *packed_constant(const Expr *read, DType type, const ProductAxes *product,
                                   int operand) {
  Program *program = read->program;
  /* Matrix units read along the depth; scalar code broadcasts a step of it to many columns. */
  const bool is_depth_inner = program->machine.has_matrix_units &&
                              (type != CLGEN_F32 || program->fpmath_mode != CLGEN_FPMATH_STRICT);
  Axes all = product->batch, walk = {0};
  axes_append(&all, is_depth_inner ? &product->sides[operand] : &product->depth);
  axes_append(&all, is_depth_inner ? &product->depth : &product->sides[operand]);
  for (int i = 0; i < all.count; i++)
    if (expr_uses(read, all.variables[i]))
      axes_add(&walk, all.variables[i], all.extents[i]);
  if (read->slots != axes_slots(&walk) || walk.count > LAYOUT_MAX_RANK ||
      axes_max_volume(&walk) > 2 * shape_max_volume(&read->node->shape))
    return read;

  Node draft = {.program = program, .type = type, .shape.rank = walk.count, .port = -1};
  Substitution in_copy = {0};
  for (int d = 0; d < walk.count; d++) {
    if (!index_is_constant(walk.extents[d]))
      return read;
    draft.shape.dims[d] = walk.extents[d];
    substitution_set(&in_copy, walk.variables[d], shape_axis(&draft.shape, d));
  }
  const Layout *layout = packed_layout(
      &draft, &walk, axes_slots(is_depth_inner ? &product->depth : &product->sides[operand]));
  if (type == read->node->type && index_is(read->mask, 1) &&
      layout_offset(layout, &program->indices, walk.variables) == read_offset(read))
    return read;
  Node *copy = add_copy(program, read, type, &draft.shape, expr_substitute(read, &in_copy));
  copy->layout = layout;
  return expr_read(copy, walk.variables);
}

static const Expr *aligned_variable(Packing *packing, const Expr *read, const ProductAxes *product,
                                    int operand) {
  Node *node = read->node;
  const double reuse = (double)axes_max_volume(&product->sides[1 - operand]);
  if (!packing->program->machine.has_matrix_units || dtype_info(node->type)->bits != 16 ||
      reuse < LEAST_REUSE || product_size(product) < LEAST_PRODUCTS ||
      operand_is_aligned(read, node->layout))
    return read;

  Node *copy = table_get(&packing->copies, node);
  if (!copy || !operand_is_aligned(read, copy->layout)) {
    /* Padding its rows may be enough, which spares a transposition. */
    Node draft = *node;
    draft.port = -1;
    const Expr *whole = read_whole(node);
    Axes walk = axes_of_shape(&node->shape);
    axes_sort(&walk, read_offset(whole));
    int order[LAYOUT_MAX_RANK];
    axes_dimension_order(&walk, node->shape.rank, whole->coords, order);
    const Layout *layout = layout_with_aligned_rows(&draft, order);
    if (product->depth.count > 1 || !operand_is_aligned(read, layout))
      layout = layout_for_operand(&draft, read, product, operand);
    if (!operand_is_aligned(read, layout))
      return read;
    copy = add_copy(packing->program, read, node->type, &node->shape, whole);
    copy->layout = layout;
    table_set(&packing->copies, packing->program->arena, node, copy);
  }
  return expr_read_masked(copy, read->coords, read->mask);
}

static const Expr *packed_operand(Packing *packing, const Kernel *kernel, const Expr *contraction,
                                  int operand) {
  const Expr *value = contraction->arguments[operand], *read = largest_read(value);
  const ProductAxes product = product_axes(&kernel->domain, contraction);
  if (!read || kernel->is_constant || operand_is_split(value))
    return value;
  if (!read->node->is_constant)
    return read == value ? aligned_variable(packing, read, &product, operand) : value;
  /* Weights stay compressed, but ones that would be rounded at each load are rounded now. */
  const DType wanted = contraction->operand_types[operand], stored = read->node->type;
  const bool narrows = read == value && dtype_is_float(wanted) && stored == CLGEN_F32;
  Table swap = {0};
  table_set(&swap, packing->program->arena, read,
            packed_constant(read, narrows ? wanted : stored, &product, operand));
  return expr_swap_parts(value, &swap);
}

static void pack_kernel(Packing *packing, Kernel *kernel) {
  Arena *arena = packing->program->arena;
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  Table packed = {0};
  FOR_EACH (original, contractions) {
    /* Variable operands go first, since the order of the depth follows their layout. */
    const Expr *contraction = *original;
    const int first = reads_only_constants(contraction->arguments[0]);
    for (int turn = 0; turn < 2; turn++) {
      const Expr *arguments[2] = {contraction->arguments[0], contraction->arguments[1]};
      arguments[first ^ turn] = packed_operand(packing, kernel, contraction, first ^ turn);
      contraction = expr_with_arguments(contraction, arguments);
    }
    table_set(&packed, arena, *original, contraction);
  }
  FOR_EACH (store, kernel->stores)
    store->value = expr_swap_parts(store->value, &packed);
}

/* Weights of a depthwise window go tap by tap, so that neighbouring channels load as vectors. */
static void pack_taps(Program *program, Kernel *kernel) {
  ProductAxes walk = {.sides[0] = axes_of_shape(&kernel->domain)};
  axes_sort(&walk.sides[0], store_offset(&kernel->stores.items[0]));
  const ExprList folds = kernel_collect(kernel, EXPR_REDUCE);
  Table packed = {0};
  FOR_EACH (fold, folds) {
    walk.batch = axes_bound_by(*fold);
    const ExprList reads = expr_reads(*fold);
    FOR_EACH (read, reads)
      if ((*read)->node->is_constant && ((*read)->slots & axes_slots(&walk.batch)) &&
          expr_uses(*read, walk.sides[0].variables[walk.sides[0].count - 1]))
        table_set(&packed, program->arena, *read,
                  packed_constant(*read, (*read)->node->type, &walk, 0));
  }
  FOR_EACH (store, kernel->stores)
    store->value = expr_swap_parts(store->value, &packed);
}

void pass_pack_operands(Program *program) {
  Packing packing = {.program = program};
  Kernel **kernels = program->kernels.items;
  const int count = program->kernels.count;
  program->kernels.count = program->kernels.capacity = 0;
  program->origin = NULL;
  for (int i = 0; i < count; i++) {
    if (kernels[i]->kind == KERNEL_CONTRACTION)
      pack_kernel(&packing, kernels[i]);
    else if (kernels[i]->kind == KERNEL_POINTWISE && kernels[i]->domain.rank &&
             !kernels[i]->is_constant)
      pack_taps(program, kernels[i]);
    PUSH(program->arena, program->kernels, kernels[i]);
  }
}
