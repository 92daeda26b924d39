/* sum((a - za) * sa * (b - zb) * sb) is sa * sb * sum((a - za) * (b - zb)) wherever the scales do
 * not move with the sum. What stays inside is an integer, or an f8, as it is stored. */
#include <math.h>

#include "ir/passes/passes.h"

/* An operand as mask ? core * factor : 0. */
typedef struct {
  const Expr *core, *factor;
  const Index *mask;
} Scaled;

static bool is_conversion(const Node *node) {
  return node->kind == NODE_COMPUTED && !expr_is_fold(node->value) && dtype_is_float(node->type) &&
         expr_cost(node->value) <= LIGHT_COST;
}

static const Expr *unmasked(const Expr *read) {
  return expr_read(read->node, read->coords);
}

/* Peels off one layer, if there is one. Rounding between float types is optional, and is dropped.
 */
static bool peel(Scaled *operand, uint64_t depth_slots) {
  const Expr *core = operand->core;
  const Expr *const *inner = core->arguments;
  if (core->kind == EXPR_READ && (is_conversion(core->node) || !index_is(core->mask, 1))) {
    operand->mask = index_and(operand->mask, core->mask);
    operand->core = is_conversion(core->node) ? read_inlined(unmasked(core)) : unmasked(core);
  } else if (core->kind == EXPR_CAST && dtype_is_float(core->stored) &&
             dtype_info(core->stored)->bits >= 16) {
    operand->core = inner[0];
  } else if (core->type == CLGEN_F32 &&
             (expr_is_op(core, SCALAR_MUL) || expr_is_op(core, SCALAR_DIV)) &&
             !(inner[1]->slots & depth_slots)) {
    operand->factor = expr_binary(core->op, operand->factor, inner[1]);
    operand->core = inner[0];
  } else {
    return false;
  }
  return true;
}

static Scaled as_scaled(const Expr *contraction, int operand) {
  Program *program = contraction->program;
  const Axes depth = axes_bound_by(contraction);
  Scaled scaled = {contraction->arguments[operand], expr_real(program, 1),
                   index_constant(&program->indices, 1)};
  while (peel(&scaled, axes_slots(&depth)))
    ;
  return scaled;
}

/* The largest magnitude of an integer expression. */
static double magnitude(const Expr *a) {
  if (a->kind == EXPR_CONSTANT)
    return fabs((double)a->integer);
  const DTypeInfo *type = dtype_info(expr_exact_type(a));
  if (!expr_is_op(a, SCALAR_SUB))
    return fmax(-type->low, type->high);
  return magnitude(a->arguments[0]) + magnitude(a->arguments[1]);
}

static bool is_small_integer(const Expr *a) {
  return a->type == CLGEN_S32 && magnitude(a) <= 2048; /* exact in f16 */
}

static bool is_f8(const Expr *a) {
  return a->type == CLGEN_F32 && dtype_info(expr_exact_type(a))->bits == 8;
}

/* s8 or u8 if the integer fits one, and otherwise s32. */
static DType integer_type(const Expr *a) {
  const DType exact = expr_exact_type(a);
  return dtype_holds(CLGEN_S8, exact) ? CLGEN_S8 : exact == CLGEN_U8 ? CLGEN_U8 : CLGEN_S32;
}

/* The zero point of a byte-sized core, if it is a number that the byte can hold. */
static const Expr *byte_zero_point(const Expr *core) {
  if (!expr_is_op(core, SCALAR_SUB) || core->arguments[1]->kind != EXPR_CONSTANT)
    return NULL;
  const DTypeInfo *type = dtype_info(integer_type(core->arguments[0]));
  const double point = (double)core->arguments[1]->integer;
  return type->bits == 8 && point >= type->low && point <= type->high ? core->arguments[1] : NULL;
}

/* The sum of one operand over the depth, as a node of its own with no more axes than it uses. */
static const Expr *depth_sum(const Node *node, const Expr *operand) {
  Shape shape = node->shape;
  for (int d = 0; d < shape.rank; d++)
    if (!expr_uses(operand, shape_axis(&node->shape, d)))
      shape.dims[d] = index_constant(&node->program->indices, 1);
  const Expr *contraction = node->value;
  const Expr model = {.kind = EXPR_REDUCE,
                      .type = CLGEN_S32,
                      .program = node->program,
                      .op = SCALAR_ADD,
                      .argument_count = 1};
  return read_whole(
      program_node(node->program, CLGEN_S32, &shape,
                   expr_fold_like(&model, contraction->bound_count, contraction->bound_axes,
                                  contraction->bound_extents, &operand)));
}

typedef struct {
  const Expr *values[2];
  DType types[2];
  const Expr *correction; /* to subtract from the sum, or NULL */
} Operands;

static const Expr *padded(const Scaled *operand) {
  const Expr *core = operand->core;
  return expr_where(operand->mask, core, expr_integer(core->program, core->type, 0));
}

/* Matrix units multiply bytes, which a zero point overflows. With constant weights,
 * sum((a - z) * b) = sum(a * b) - z * sum(b), where padding reads as z. Otherwise the differences
 * are still exact in f16. */
static void fit_matrix_units(const Node *node, const Scaled *scaled, Operands *operands) {
  const Expr *point = byte_zero_point(scaled[0].core);
  if (point && operands->types[1] != CLGEN_S32 && reads_only_constants(operands->values[1])) {
    const Expr *bytes = scaled[0].core->arguments[0];
    operands->values[0] = expr_where(scaled[0].mask, bytes, point);
    operands->types[0] = integer_type(bytes);
    operands->correction = expr_mul(depth_sum(node, operands->values[1]), point);
  } else if (operands->types[0] == CLGEN_S32 || operands->types[1] == CLGEN_S32) {
    operands->types[0] = operands->types[1] = CLGEN_F16;
  }
}

static bool integer_operands(const Node *node, const Scaled *scaled, Operands *operands) {
  const Axes depth = axes_bound_by(node->value);
  if (!is_small_integer(scaled[0].core) || !is_small_integer(scaled[1].core) ||
      magnitude(scaled[0].core) * magnitude(scaled[1].core) * (double)axes_max_volume(&depth) >
          INT32_MAX)
    return false;
  for (int i = 0; i < 2; i++) {
    operands->values[i] = padded(&scaled[i]);
    operands->types[i] = integer_type(scaled[i].core);
  }
  if (node->program->machine.has_matrix_units)
    fit_matrix_units(node, scaled, operands);
  return true;
}

/* What fpmath_mode lets an f32 operand become. Hardware that gains nothing by it keeps f32. */
static DType relaxed_type(const Program *program, bool has_integers, DType other) {
  const clgen_fpmath_mode mode = program->fpmath_mode;
  if (!program->machine.has_matrix_units || mode == CLGEN_FPMATH_STRICT ||
      mode == CLGEN_FPMATH_TF32 || (has_integers && !program->fpmath_applies_to_int))
    return CLGEN_F32;
  return mode == CLGEN_FPMATH_F16 || (mode == CLGEN_FPMATH_ANY && other == CLGEN_F16) ? CLGEN_F16
                                                                                      : CLGEN_BF16;
}

/* Leaves in `scaled` only the factors that were taken out. */
static void float_operands(const Node *node, Scaled *scaled, Operands *operands) {
  Program *program = node->program;
  const Expr *contraction = node->value;
  const bool both_f8 = is_f8(scaled[0].core) && is_f8(scaled[1].core);
  const bool has_integers = scaled[0].core->type != CLGEN_F32 || scaled[1].core->type != CLGEN_F32;
  for (int i = 0; i < 2; i++) {
    const Expr *core = scaled[i].core;
    DType type = both_f8 ? expr_exact_type(core) : contraction->operand_types[i];
    const bool is_plain = core->kind == EXPR_READ && !scaled[i].factor->slots &&
                          core->node->type == contraction->operand_types[i];
    if (is_plain || is_f8(core) || is_small_integer(core)) {
      operands->values[i] = padded(&scaled[i]);
    } else {
      operands->values[i] = contraction->arguments[i];
      scaled[i].factor = expr_real(program, 1);
    }
    if (type == CLGEN_F32)
      type = relaxed_type(program, has_integers, contraction->operand_types[1 - i]);
    operands->types[i] = type;
  }
}

static void narrow(Node *node) {
  const Expr *contraction = node->value;
  if (contraction->kind != EXPR_CONTRACT || contraction->type != CLGEN_F32)
    return;
  Scaled scaled[2] = {as_scaled(contraction, 0), as_scaled(contraction, 1)};
  Operands operands = {0};
  if (!integer_operands(node, scaled, &operands))
    float_operands(node, scaled, &operands);

  Expr model = *contraction;
  model.operand_types[0] = operands.types[0];
  model.operand_types[1] = operands.types[1];
  model.type = dtype_is_float(operands.types[0]) || dtype_is_float(operands.types[1]) ? CLGEN_F32
                                                                                      : CLGEN_S32;
  const Expr *sum = expr_fold_like(&model, model.bound_count, model.bound_axes, model.bound_extents,
                                   operands.values);
  const Expr *factor = expr_mul(scaled[0].factor, scaled[1].factor);
  if (sum->type != CLGEN_F32 || factor != expr_real(node->program, 1)) {
    sum = read_whole(program_node(node->program, sum->type, &node->shape, sum));
    sum = expr_mul(operands.correction ? expr_sub(sum, operands.correction) : sum, factor);
  }
  node->value = sum;
}

void pass_narrow_operands(Program *program) {
  program_revisit(program, narrow);
  pass_canonicalize(program);
  pass_mark_constants(program);
}
