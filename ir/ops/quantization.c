/* Conversions between types, with and without scales and zero points. */
#include "ir/ops/build.h"

static Node *type_cast(Op *op) {
  Node *src = op->inputs[0];
  const DType type = op_type(op, 0);
  return build_map(NULL, type, &src->shape, expr_cast(element(src, &src->shape), type));
}

/* Each value serves a block of the source. */
static Node *spread_over_groups(const Op *op, Node *values, const char *what) {
  const Shape *shape = &op->inputs[0]->shape;
  const clgen_attribute *group_shape = op_attribute(op, "group_shape");
  REQUIRE(op->program, values->shape.rank == shape->rank, "%s needs the rank of src", what);
  Point source = point_of(shape);
  for (int d = 0; d < shape->rank; d++) {
    const Index *groups = values->shape.dims[d];
    if (groups == shape->dims[d] || index_is(groups, 1))
      continue;
    const int64_t length = shape->dims[d]->max;
    const int64_t group =
        (size_t)d < group_shape->count ? group_shape->integers[d] : length / max64(groups->max, 1);
    REQUIRE(op->program,
            group > 0 && group <= length && index_ceil_over(shape->dims[d], group) == groups,
            "%s has %" PRId64 " values along dimension %d, which do not cover %" PRId64
            " elements in groups of %" PRId64,
            what, groups->max, d, length, group);
    source.at[d] = index_over(source.at[d], group);
  }
  return build_view(values, shape, &source);
}

static const Expr *spread(const Op *op, Node *values, const char *what) {
  const Shape *shape = &op->inputs[0]->shape;
  if (shape_max_volume(&values->shape) == 1)
    values = build_squeeze(values, ~0U);
  else if (op_chose(op, "qtype", "per_group"))
    values = spread_over_groups(op, values, what);
  else
    values = build_along(values, what, shape, dim_bit(op_axis(op, "axis", shape->rank)));
  return element(values, shape);
}

static const Expr *spread_literal(const Op *op, const clgen_attribute *list, DType type,
                                  const void *values) {
  const Shape shape = {1, {constant(op->program, (int64_t)list->count)}};
  Node *literal = program_literal(op->program, type, &shape, values);
  literal->name = type == CLGEN_F32 ? "scales" : "zero_points";
  return spread(op, literal, literal->name);
}

static const Expr *scale(const Op *op) {
  if (op_input(op, 1))
    return computed_as(spread(op, op->inputs[1], "scales"), CLGEN_F32);
  const clgen_attribute *scales = op_attribute(op, "scales");
  REQUIRE(op->program, scales->count > 0, "scales is empty");
  bool is_uniform = true;
  for (size_t i = 1; i < scales->count; i++)
    is_uniform &= scales->reals[i] == scales->reals[0];
  /* Even where the literal goes unused, spreading it checks its length. */
  const Expr *each = spread_literal(op, scales, CLGEN_F32, scales->reals);
  return is_uniform ? expr_real(op->program, scales->reals[0]) : each;
}

/* NULL where all are 0. */
static const Expr *zero_point(const Op *op) {
  if (op_input(op, 2))
    return spread(op, op->inputs[2], "zps");
  const clgen_attribute *given = op_attribute(op, "zps");
  if (!given->count)
    return NULL;
  int32_t *points = NEW_ARRAY(op->program->arena, int32_t, given->count);
  bool is_uniform = true;
  for (size_t i = 0; i < given->count; i++) {
    REQUIRE(op->program, given->integers[i] >= INT32_MIN && given->integers[i] <= INT32_MAX,
            "zero point %" PRId64 " does not fit s32", given->integers[i]);
    points[i] = (int32_t)given->integers[i];
    is_uniform &= points[i] == points[0];
  }
  const Expr *each = spread_literal(op, given, CLGEN_S32, points);
  if (!is_uniform)
    return each;
  return points[0] ? expr_integer(op->program, CLGEN_S32, points[0]) : NULL;
}

static Node *quantize(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const DType type = op_type(op, 0);
  const Expr *value = expr_div(real_element(op->inputs[0], shape), scale(op));
  const Expr *offset = zero_point(op);
  if (offset)
    value = expr_add(value, offset);
  if (dtype_is_float(type)) { /* a cast saturates integers only */
    const float high = (float)dtype_info(type)->high;
    value = expr_binary(SCALAR_MAX, value, expr_real(op->program, -high));
    value = expr_binary(SCALAR_MIN, value, expr_real(op->program, high));
  }
  return build_map(NULL, type, shape, expr_cast(value, type));
}

static Node *dequantize(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const Expr *value = element(op->inputs[0], shape), *offset = zero_point(op);
  if (offset)
    value = expr_sub(value, offset);
  return build_map(NULL, op_type(op, 0), shape, expr_mul(value, scale(op)));
}

#define STATIC_PARAMETERS                                                                          \
  REQUIRED(FLOATS, "scales"), INTS("zps"), CHOICE("qtype", "per_tensor per_channel"), INT("axis", 1)
#define DYNAMIC_PARAMETERS                                                                         \
  CHOICE("qtype", "per_tensor per_channel per_group"), INT("axis", 1), INTS("group_shape")

static const OpRow rows[] = {
    {"TypeCast", "src", "dst", type_cast,
     .summary = "Rounds to the output's type, with ties to even. Integers saturate."},
    {"Quantize", "src", "dst", quantize, "`x / scale + zero_point`, rounded and saturated.",
     .attributes = {STATIC_PARAMETERS}},
    {"Dequantize", "src", "dst", dequantize, "`(x - zero_point) * scale`",
     .attributes = {STATIC_PARAMETERS}},
    {"DynamicQuantize", "src scales zps?", "dst", quantize, "Quantize, with tensors as parameters.",
     .attributes = {DYNAMIC_PARAMETERS}},
    {"DynamicDequantize", "src scales zps?", "dst", dequantize,
     "Dequantize, with tensors as parameters.", .attributes = {DYNAMIC_PARAMETERS}},
};

const OpFamily quantization_ops = {
    "Conversion and quantization",
    "Scales and zero points have one value, one for each position along axis or, under "
    "`per_group`, one for each block of group_shape.",
    rows, COUNT_OF(rows)};
