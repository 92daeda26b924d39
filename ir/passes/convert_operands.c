/* Matrix units read large operands fastest if these already have the instruction's type and, but
 * for 16-bit types, run along the depth. Where a product reuses its elements enough, a kernel of
 * its own makes such a copy.
 *
 * A strict f32 operand becomes two copies: its nearest tf32 value, and what that leaves over. */
#include "ir/passes/passes.h"

/* Products for each copied element; a constant's copy costs only the bytes that it adds. */
enum { VARIABLE_REUSE = 192, CONSTANT_REUSE = 64 };
/* A shorter loop of FMAs rounds too seldom for three tf32 products to match it. */
enum { LEAST_SPLIT_DEPTH = 512 };
/* A layer with constant weights stays one fused kernel up to a larger size. */
#define LEAST_PRODUCTS 1e9
#define LEAST_LAYER_PRODUCTS 2e9

static const Function high_part = {"HighPart", "float x", "tf32_high(x)", CLGEN_F32};
static const Function low_part = {"LowPart", "float x", "tf32_low(x)", CLGEN_F32};
static const Function joined = {"Joined", "float high, float low", "tf32_join(high, low)",
                                CLGEN_F32};

typedef struct {
  DType type;
  const Layout *layout; /* NULL if the operand stays as it is */
  bool is_split;
  Node *high, *low; /* once it is made; an unsplit copy is `high` alone */
} Copy;

bool operand_is_split(const Expr *value) {
  return value->kind == EXPR_CALL && value->function == &joined;
}

DType common_float_type(const DType *types) {
  static const DType choices[] = {CLGEN_F16, CLGEN_BF16};
  for (int i = 0; i < 2; i++)
    if (dtype_holds(choices[i], types[0]) && dtype_holds(choices[i], types[1]))
      return choices[i];
  return CLGEN_F32;
}

bool multiplies_in_f8(const Expr *contraction) {
  const Program *program = contraction->program;
  bool is_f8 = program->machine.has_warp_groups && program->fpmath_mode != CLGEN_FPMATH_STRICT;
  for (int i = 0; i < 2; i++)
    is_f8 &= dtype_is_float(contraction->operand_types[i]) &&
             dtype_info(contraction->operand_types[i])->bits == 8;
  return is_f8;
}

static DType instruction_type(const Expr *contraction, int operand) {
  const DType *types = contraction->operand_types;
  return contraction->type != CLGEN_F32 || multiplies_in_f8(contraction) ? types[operand]
                                                                         : common_float_type(types);
}

static bool needs_splitting(const Expr *contraction) {
  return contraction->program->fpmath_mode == CLGEN_FPMATH_STRICT &&
         instruction_type(contraction, 0) == CLGEN_F32;
}

static const Index *offset_in(const Layout *layout, const Expr *read) {
  return layout_offset(layout, &read->program->indices, read->coords);
}

static bool runs_along_depth(const Expr *read, const Layout *layout, Axes depth, bool leads) {
  const Index *offset = offset_in(layout, read);
  if (leads)
    axes_sort(&depth, offset);
  return operand_is_aligned(read, layout) &&
         axis_step(offset, depth.variables[depth.count - 1]) == 1;
}

/* The operand that `leads` decides the order of the depth. */
static Copy plan_copy(const Expr *contraction, ProductAxes *product, int operand, bool leads) {
  const Expr *read = contraction->arguments[operand];
  Copy copy = {.type = instruction_type(contraction, operand),
               .is_split = needs_splitting(contraction)};
  const bool is_byte =
      read->kind == EXPR_READ && read->node->type == copy.type && dtype_info(copy.type)->bits == 8;
  if (!is_byte && (read->kind != EXPR_READ || read->type != CLGEN_F32))
    return copy;
  Node draft = *read->node;
  const double least = (double)shape_max_volume(&draft.shape) *
                       (draft.is_constant ? CONSTANT_REUSE : VARIABLE_REUSE);
  const bool is_ready = !copy.is_split && draft.type == copy.type &&
                        (dtype_info(copy.type)->bits == 16 ||
                         runs_along_depth(read, draft.layout, product->depth, false));
  if (is_ready || product_size(product) < least)
    return copy;
  draft.port = -1;
  draft.type = copy.type;
  const Layout *layout = layout_for_operand(&draft, read, product, operand);
  if (!runs_along_depth(read, layout, product->depth, leads))
    return copy;
  if (leads)
    axes_sort(&product->depth, offset_in(layout, read));
  copy.layout = layout;
  return copy;
}

/* False if the product is better left alone. */
static bool plan_copies(const Kernel *kernel, const Expr *contraction, Copy *copies) {
  ProductAxes product = product_axes(&kernel->domain, contraction);
  const int first = reads_only_constants(contraction->arguments[0]);
  const bool is_layer = reads_only_constants(contraction->arguments[!first]);
  if (product_size(&product) < (is_layer ? LEAST_LAYER_PRODUCTS : LEAST_PRODUCTS) ||
      !product.depth.count)
    return false;
  for (int turn = 0; turn < 2; turn++)
    copies[first ^ turn] = plan_copy(contraction, &product, first ^ turn, !turn);
  return !needs_splitting(contraction) ||
         (contraction->program->machine.has_warp_groups && copies[0].layout && copies[1].layout &&
          axes_max_volume(&product.depth) >= LEAST_SPLIT_DEPTH);
}

static void make_copy(Copy *copy, Node *source) {
  Program *program = source->program;
  const Expr *whole = read_whole(source);
  copy->high = add_copy(program, whole, copy->type, &source->shape,
                        copy->is_split ? expr_call(&high_part, 1, &whole) : whole);
  copy->high->layout = copy->layout;
  if (!copy->is_split)
    return;
  copy->low = program_node(program, copy->type, &source->shape, expr_call(&low_part, 1, &whole));
  copy->low->layout = copy->layout;
  copy->low->is_constant = source->is_constant;
  copy->low->name = formatted(program->arena, "%s_low", source->name);
  copy->high->name = formatted(program->arena, "%s_high", source->name);
  Kernel *kernel = program->kernels.items[program->kernels.count - 1];
  Store store = kernel->stores.items[0];
  store.node = copy->low;
  store.value = expr_call(&low_part, 1, store.value->arguments);
  PUSH(program->arena, kernel->stores, store);
}

/* `made` has the last copy of each node, for later products to share. */
static const Expr *read_of_copy(Table *made, const Expr *read, Copy *wanted) {
  if (!wanted->layout)
    return read;
  Copy *copy = table_get(made, read->node);
  if (!copy || copy->type != wanted->type || !layout_equal(copy->layout, wanted->layout)) {
    make_copy(copy = wanted, read->node);
    table_set(made, read->program->arena, read->node, copy);
  }
  const Expr *high = expr_read_masked(copy->high, read->coords, read->mask);
  if (!copy->is_split)
    return high;
  return expr_call(&joined, 2,
                   (const Expr *[]){high, expr_read_masked(copy->low, read->coords, read->mask)});
}

static void convert_kernel(Program *program, Table *made, Kernel *kernel) {
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  typedef Copy Pair[2];
  Pair *copies = NEW_ARRAY(program->arena, Pair, contractions.count);
  for (int i = 0; i < contractions.count; i++)
    if (!plan_copies(kernel, contractions.items[i], copies[i]))
      return;
  Table converted = {0};
  for (int i = 0; i < contractions.count; i++) {
    const Expr *contraction = contractions.items[i], *arguments[2];
    for (int operand = 0; operand < 2; operand++)
      arguments[operand] = read_of_copy(made, contraction->arguments[operand], &copies[i][operand]);
    table_set(&converted, program->arena, contraction, expr_with_arguments(contraction, arguments));
  }
  FOR_EACH (store, kernel->stores)
    store->value = expr_swap_parts(store->value, &converted);
}

void pass_convert_operands(Program *program) {
  if (!program->machine.has_matrix_units)
    return;
  Table made = {0};
  const KernelList kernels = program_take_kernels(program);
  FOR_EACH (kernel, kernels) {
    if ((*kernel)->kind == KERNEL_CONTRACTION && !(*kernel)->is_constant)
      convert_kernel(program, &made, *kernel);
    PUSH(program->arena, program->kernels, *kernel);
  }
}
