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
             !(inner[1]->slots & (depth_slots | operand->mask->slots))) {
    operand->factor = expr_binary(core->op, operand->factor, inner[1]);
    operand->core = inner[0];
  } else {
    return false;
  }
  return true;
}

static bool is_plain(const Scaled *operand, DType type) {
  const Expr *core = operand->core;
  return core->kind == EXPR_READ && !operand->factor->slots && core->node->type == type;
}

/* Peels as far as it can, or with `plain` to the last read that is of the operand's own type and
 * has one number for its factor. */
static Scaled as_scaled(const Expr *contraction, int operand, bool plain) {
  Program *program = contraction->program;
  const Axes depth = axes_bound_by(contraction);
  Scaled scaled = {contraction->arguments[operand], expr_real(program, 1),
                   index_constant(&program->indices, 1)};
  Scaled found = scaled;
  while (peel(&scaled, axes_slots(&depth)))
    if (!plain || is_plain(&scaled, contraction->operand_types[operand]))
      found = scaled;
  return found;
}

typedef struct {
  double low, high;
} Interval;

/* Of an integer expression. Zero points that the graph itself holds count as what they are. */
static Interval interval_of(const Expr *a) {
  if (a->kind == EXPR_CONSTANT)
    return (Interval){(double)a->integer, (double)a->integer};
  if (expr_is_op(a, SCALAR_SUB)) {
    const Interval left = interval_of(a->arguments[0]), right = interval_of(a->arguments[1]);
    return (Interval){left.low - right.high, left.high - right.low};
  }
  const DTypeInfo *type = dtype_info(expr_exact_type(a));
  if (a->kind != EXPR_READ || a->node->kind != NODE_LITERAL || a->node->type != CLGEN_S32)
    return (Interval){type->low, type->high};
  const int32_t *elements = a->node->elements;
  Interval interval = {0, 0};
  for (int64_t i = 0, count = shape_max_volume(&a->node->shape); i < count; i++)
    interval = (Interval){fmin(interval.low, elements[i]), fmax(interval.high, elements[i])};
  return interval;
}

static double magnitude(const Expr *a) {
  const Interval interval = interval_of(a);
  return fmax(-interval.low, interval.high);
}

static bool fits(const Expr *a, DType type) {
  const Interval interval = interval_of(a);
  return a->type == CLGEN_S32 && interval.low >= dtype_info(type)->low &&
         interval.high <= dtype_info(type)->high;
}

static bool is_small_integer(const Expr *a) {
  return a->type == CLGEN_S32 && magnitude(a) <= 2048; /* exact in f16 */
}

static bool is_f8(const Expr *a) {
  return a->type == CLGEN_F32 && dtype_info(expr_exact_type(a))->bits == 8;
}

/* s8 or u8 if the integer fits one, and otherwise s32. */
static DType integer_type(const Expr *a) {
  return fits(a, CLGEN_S8) ? CLGEN_S8 : fits(a, CLGEN_U8) ? CLGEN_U8 : CLGEN_S32;
}

/* The largest sum of products that the node's contraction could make of these. */
static double largest_sum(const Node *node, const Expr *a, const Expr *b) {
  const Axes depth = axes_bound_by(node->value);
  return magnitude(a) * magnitude(b) * (double)axes_max_volume(&depth);
}

/* The sum of a term over the depth, as a node of its own with no more axes than it uses. */
static const Expr *depth_sum(const Node *node, const Expr *term) {
  const Expr *contraction = node->value;
  const Expr model = {.kind = EXPR_REDUCE,
                      .type = term->type,
                      .program = node->program,
                      .op = SCALAR_ADD,
                      .argument_count = 1};
  const Axes axes = axes_of_shape(&node->shape);
  return tabulated("compensation", &axes, term->type,
                   expr_fold_like(&model, contraction->bound_count, contraction->bound_axes,
                                  contraction->bound_extents, &term));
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

/* Constant bytes whose zero point turns u8 into s8, or back, are shifted once. */
static const Expr *as_integer_operand(const Node *node, const Scaled *operand) {
  const Expr *core = operand->core;
  if (!expr_is_op(core, SCALAR_SUB) || integer_type(core) == CLGEN_S32 ||
      !index_is(operand->mask, 1) || !reads_only_constants(core) ||
      dtype_info(expr_exact_type(core->arguments[0]))->bits != 8)
    return padded(operand);
  const Axes axes = axes_of_fold(&node->shape, node->value);
  return tabulated("weights", &axes, integer_type(core), core);
}

/* Whether a sum over the depth that depends on these slots can be prepared once. */
static bool is_fixed(const Node *node, uint64_t slots) {
  const Axes axes = axes_of_fold(&node->shape, node->value);
  bool is = !(slots >> SLOT_EXTENTS);
  for (int i = 0; i < axes.count; i++)
    is &= index_is_constant(axes.extents[i]) || !(axes.variables[i]->slots & (slots | BOUND_SLOTS));
  return is;
}

/* Matrix units multiply bytes, which a zero point overflows. With constant weights,
 * sum((a - z) * b) = sum(a * b) - sum(z * b), and the last sum is prepared: with z if that is
 * constant, and otherwise without it, provided that it does not move with the sum. */
static bool compensate(const Node *node, const Scaled *scaled, int side, Operands *operands) {
  const Scaled *data = &scaled[side], *weights = &scaled[!side];
  if (!expr_is_op(data->core, SCALAR_SUB) || integer_type(weights->core) == CLGEN_S32 ||
      !reads_only_constants(weights->core))
    return false;
  const Expr *bytes = data->core->arguments[0], *point = data->core->arguments[1];
  const DType type = integer_type(bytes);
  const bool is_inside = point->slots & (BOUND_SLOTS | data->mask->slots);
  /* Padding can read as the zero point itself, and then needs no sums of its own. */
  const bool pads_with_point = point->kind == EXPR_CONSTANT && fits(point, type);
  const Index *mask = pads_with_point ? weights->mask : index_and(data->mask, weights->mask);
  if (type == CLGEN_S32 || largest_sum(node, bytes, weights->core) > INT32_MAX ||
      (is_inside && !reads_only_constants(point)) ||
      !is_fixed(node, weights->core->slots | mask->slots | (is_inside ? point->slots : 0)))
    return false;

  const Expr *zero = expr_integer(node->program, CLGEN_S32, 0);
  operands->values[side] = expr_where(data->mask, bytes, pads_with_point ? point : zero);
  operands->values[!side] = as_integer_operand(node, weights);
  operands->types[side] = type;
  operands->types[!side] = integer_type(weights->core);
  if (largest_sum(node, point, weights->core) + largest_sum(node, bytes, weights->core) > INT32_MAX)
    point = expr_cast(point, CLGEN_S64);
  const Expr *term = is_inside ? expr_mul(weights->core, point) : weights->core;
  const Expr *sum = depth_sum(node, expr_where(mask, term, zero));
  operands->correction = is_inside ? sum : expr_mul(sum, point);
  return true;
}

static bool integer_operands(const Node *node, const Scaled *scaled, Operands *operands) {
  if (scaled[0].core->type != CLGEN_S32 || scaled[1].core->type != CLGEN_S32)
    return false;
  const bool wants_bytes = node->program->machine.has_matrix_units;
  const bool are_exact = is_small_integer(scaled[0].core) && is_small_integer(scaled[1].core) &&
                         largest_sum(node, scaled[0].core, scaled[1].core) <= INT32_MAX;
  for (int side = 0; side < 2 && (wants_bytes || !are_exact); side++)
    if (!reads_only_constants(scaled[side].core) && compensate(node, scaled, side, operands))
      return true;
  if (!are_exact)
    return false;
  /* Differences that no byte holds are still exact in f16. */
  const bool needs_floats = wants_bytes && (integer_type(scaled[0].core) == CLGEN_S32 ||
                                            integer_type(scaled[1].core) == CLGEN_S32);
  for (int i = 0; i < 2; i++) {
    operands->values[i] = as_integer_operand(node, &scaled[i]);
    operands->types[i] = needs_floats ? CLGEN_F16 : integer_type(scaled[i].core);
  }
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
    if (!is_f8(core) && !is_small_integer(core))
      scaled[i] = as_scaled(contraction, i, true);
    operands->values[i] = padded(&scaled[i]);
    if (type == CLGEN_F32)
      type = relaxed_type(program, has_integers, contraction->operand_types[1 - i]);
    operands->types[i] = type;
  }
}

static void narrow(void *context, Node *node) {
  (void)context;
  const Expr *contraction = node->value;
  if (contraction->kind != EXPR_CONTRACT || contraction->type != CLGEN_F32)
    return;
  Scaled scaled[2] = {as_scaled(contraction, 0, false), as_scaled(contraction, 1, false)};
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
  program_rewrite(program, narrow, NULL);
}
