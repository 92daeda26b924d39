/* Ops that work element by element. Most are a formula and nothing else. */
#include <math.h>

#include "ir/ops/build.h"

/* The shape that all the inputs broadcast to. */
static Shape common_shape(const Op *op) {
  Shape shape = op->inputs[0]->shape;
  for (int i = 1; i < op->input_count; i++) {
    if (op_chose(op, "auto_broadcast", "none"))
      require_shape(op->inputs[i], "auto_broadcast is none, but an input", &shape);
    shape = shape_broadcast(op->program, &shape, &op->inputs[i]->shape);
  }
  return shape;
}

/* The row's formula of the first `count` inputs and then of its float attributes. */
static const Expr *apply_formula(const Op *op, int count, const Shape *shape) {
  const OpRow *row = op->row;
  bool on_integers = row->integer.formula && !dtype_is_float(op_type(op, 0));
  for (int i = 0; i < count; i++)
    on_integers &= !dtype_is_float(op->inputs[i]->type);
  const Function *function = on_integers ? &row->integer : &row->formula;
  if (row->variant.formula && !op_has_default(op, &row->attributes[0]))
    function = &row->variant;
  REQUIRE(op->program, function->formula, "it works on integers only");

  const DType type = on_integers ? CLGEN_S64 : CLGEN_F32;
  const Expr *arguments[EXPR_MAX_ARGUMENTS];
  for (int i = 0; i < count; i++)
    arguments[i] = computed_as(element(op->inputs[i], shape), type);
  for (const AttributeRule *rule = row->attributes; rule->fallback.name; rule++)
    if (rule->fallback.type == CLGEN_ATTRIBUTE_FLOAT)
      arguments[count++] = computed_as(op_number(op, rule->fallback.name), type);
  return expr_call(function, count, arguments);
}

static Node *formula(Op *op) {
  const Shape shape = common_shape(op);
  return build_map(NULL, op_type(op, 0), &shape, apply_formula(op, op->input_count, &shape));
}

static Node *gradient(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  require_shape(op->inputs[1], "diff_dst", shape);
  const Expr *value = expr_mul(element(op->inputs[1], shape), apply_formula(op, 1, shape));
  return build_map(NULL, op_type(op, 0), shape, value);
}

static Node *combination(Op *op) {
  const Shape shape = common_shape(op);
  const DType type = op_type(op, 0);
  const Expr *a = widened(element(op->inputs[0], &shape), type);
  const Expr *b = widened(element(op->inputs[1], &shape), type);
  return build_map(NULL, type, &shape, op->row->combine(a, b));
}

static const Expr *truth(const Expr *value) {
  return computed_as(value, CLGEN_BOOLEAN);
}

static const Expr *negation(const Expr *condition) {
  Program *program = condition->program;
  return expr_select(truth(condition), expr_integer(program, CLGEN_BOOLEAN, 0),
                     expr_integer(program, CLGEN_BOOLEAN, 1));
}

static Node *logic(Op *op) {
  const Shape shape = common_shape(op);
  const Expr *a = truth(element(op->inputs[0], &shape));
  const Expr *b = truth(element(op->inputs[1], &shape));
  return build_map(NULL, op_type(op, 0), &shape, op->row->combine(a, b));
}

static Node *logical_not(Op *op) {
  Node *src = op->inputs[0];
  return build_map(NULL, op_type(op, 0), &src->shape, negation(element(src, &src->shape)));
}

static Node *exponential(Op *op) {
  Node *src = op->inputs[0];
  return build_map(NULL, op_type(op, 0), &src->shape, expr_exp(real_element(src, &src->shape)));
}

static Node *selection(Op *op) {
  const Shape shape = common_shape(op);
  const Expr *value = expr_select(truth(element(op->inputs[0], &shape)),
                                  element(op->inputs[1], &shape), element(op->inputs[2], &shape));
  return build_map(NULL, op_type(op, 0), &shape, value);
}

#define COMBINER(name, value)                                                                      \
  static const Expr *name(const Expr *a, const Expr *b) {                                          \
    return value;                                                                                  \
  }

COMBINER(quotient, expr_div(computed_as(a, CLGEN_F32), computed_as(b, CLGEN_F32)))
COMBINER(larger, expr_binary(SCALAR_MAX, a, b))
COMBINER(smaller, expr_binary(SCALAR_MIN, a, b))
COMBINER(squared_difference, expr_mul(expr_sub(a, b), expr_sub(a, b)))
COMBINER(less, expr_binary(SCALAR_LESS, a, b))
COMBINER(less_equal, expr_binary(SCALAR_LESS_EQUAL, a, b))
COMBINER(greater, less(b, a))
COMBINER(greater_equal, less_equal(b, a))
COMBINER(equal, expr_binary(SCALAR_EQUAL, a, b))
COMBINER(not_equal, negation(equal(a, b)))
COMBINER(both, expr_binary(SCALAR_AND, a, b))
COMBINER(either, expr_binary(SCALAR_OR, a, b))

static Node *bias_add(Op *op) {
  Node *src = op->inputs[0];
  const Shape *shape = &src->shape;
  Node *bias = build_along(op->inputs[1], "bias", shape, dim_bit(op_channel_axis(op, src)));
  return build_map(NULL, op_type(op, 0), shape,
                   expr_add(element(src, shape), element(bias, shape)));
}

/* With the rank of src. */
static Node *aligned_slope(const Op *op) {
  Node *src = op->inputs[0], *slope = op->inputs[1];
  Shape shape = shape_collapse(op->program, &src->shape, ~0U);
  REQUIRE(op->program, slope->shape.rank <= shape.rank, "slope has more dimensions than src");
  int first = shape.rank - slope->shape.rank;
  if (slope->shape.rank == 1 && shape.rank > 1 && op_int(op, "per_channel_broadcast"))
    first = op_channel_axis(op, src);
  for (int d = 0; d < slope->shape.rank; d++)
    shape.dims[first + d] = slope->shape.dims[d];
  return build_reshape(slope, &shape);
}

static const Expr *is_positive(const Expr *x) {
  return greater(x, expr_real(x->program, 0));
}

static Node *prelu(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const Expr *x = element(op->inputs[0], shape), *slope = element(aligned_slope(op), shape);
  return build_map(NULL, op_type(op, 0), shape, expr_select(is_positive(x), x, expr_mul(x, slope)));
}

static Node *prelu_backward(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  require_shape(op->inputs[2], "diff_dst", shape);
  Node *slope = aligned_slope(op);
  const Expr *x = element(op->inputs[0], shape), *diff = element(op->inputs[2], shape);
  const Expr *diff_src = expr_select(is_positive(x), diff, expr_mul(diff, element(slope, shape)));

  const DimSet shared = ~shape_longer_dims(&slope->shape);
  Node *terms = build_step("terms", shape, expr_mul(diff, smaller(x, expr_real(op->program, 0))));
  op->outputs[1] =
      build_reshape(build_reduce("diff_slope", SCALAR_ADD, terms, shared), &op->inputs[1]->shape);
  return build_map(NULL, op_type(op, 0), shape, diff_src);
}

// clang-format off
/* `extra` declares the float attributes, which follow the inputs as parameters. */
#define REAL(name, extra, text) {name, "float x" extra, text, CLGEN_F32}
#define WHOLE(name, extra, text) .integer = {name "Integer", "long x" extra, text, CLGEN_S64}
#define UNARY(name, extra, text, ...) \
  {name, "src", "dst", formula, .formula = REAL(name, extra, text), __VA_ARGS__}
#define GRADIENT(name, extra, text, ...) \
  {name, "src diff_dst", "diff_src", gradient, .formula = REAL(name, extra, text), __VA_ARGS__}
/* These are given the forward op's result, or its source where use_dst is false. */
#define GRADIENT_OF_DST(name, extra, of_dst, of_src, ...) \
  {name, "dst diff_dst", "diff_src", gradient, .formula = REAL(name, extra, of_dst), \
   .variant = REAL(name "FromSource", extra, of_src), \
   .attributes = {BOOL("use_dst", true), __VA_ARGS__}}
#define BINARY(name, decomposition, ...) \
  {name, "src_0 src_1", "dst", decomposition, .attributes = {AUTO_BROADCAST}, __VA_ARGS__}
#define PRIMITIVE(name, decomposition, combiner, text, ...) \
  BINARY(name, decomposition, .combine = (combiner), .summary = (text), __VA_ARGS__)
#define INTEGER_BINARY(name, text, ...) \
  BINARY(name, formula, WHOLE(name, ", long y", text), EXTENSION, __VA_ARGS__)

#define EXTENSION .is_extension = true
#define AUTO_BROADCAST CHOICE("auto_broadcast", "numpy none")
#define ALPHA REQUIRED(FLOAT, "alpha")
#define BETA REQUIRED(FLOAT, "beta")
#define BOUNDS FLOAT("min", -INFINITY), FLOAT("max", INFINITY)
#define GELU_MODE CHOICE("mode", "gelu_erf gelu_tanh")
#define PRELU_ATTRIBUTES {DATA_FORMAT, BOOL("per_channel_broadcast", true)}

/* (1 + tanh u) / 2 is logistic(2u), which does not cancel for negative x. */
#define GELU_GATE "logistic(x * (1.59576912f + 0.0713548163f * x * x))"
#define NORMAL_CDF "(0.5f + 0.5f * error_function(0.707106781f * x))"
#define MISH_GATE "hyperbolic_tangent(log1p(exponential(x)))"

static const OpRow unary_rows[] = {
  UNARY("Abs", "", "fabs(x)", WHOLE("Abs", "", "(long)abs(x)")),
  UNARY("Clamp", ", float low, float high", "minimum(maximum(x, low), high)",
        WHOLE("Clamp", ", long low, long high", "min(max(x, low), high)"), .attributes = {BOUNDS}),
  UNARY("Elu", ", float alpha", "x > 0 ? x : alpha * expm1(x)", .attributes = {ALPHA}),
  {"Exp", "src", "dst", exponential, .summary = "e to the power of each element."},
  UNARY("GELU", "", "x * " NORMAL_CDF, .variant = REAL("GeluTanh", "", "x * " GELU_GATE),
        .attributes = {GELU_MODE}),
  UNARY("HardSigmoid", ", float alpha, float beta",
        "minimum(maximum(alpha * x + beta, 0.0f), 1.0f)", .attributes = {ALPHA, BETA}),
  UNARY("HardSwish", "", "x * clamp(x * (1.0f / 6) + 0.5f, 0.0f, 1.0f)"),
  UNARY("LeakyReLU", ", float alpha", "x > 0 ? x : alpha * x", .attributes = {ALPHA}),
  UNARY("Log", "", "logarithm(x)"),
  UNARY("Mish", "", "x * " MISH_GATE),
  UNARY("Pow", ", float beta", "beta == 2 ? x * x : beta == 3 ? x * x * x : pow(x, beta)",
        .attributes = {BETA}),
  UNARY("Reciprocal", "", "reciprocal(x)"),
  UNARY("ReLU", "", "maximum(x, 0.0f)", WHOLE("ReLU", "", "max(x, 0L)")),
  UNARY("Round", "", "rint(x)", WHOLE("Round", "", "x")),
  UNARY("Sigmoid", "", "logistic(x)"),
  UNARY("SoftPlus", ", float beta",
        "divide(maximum(beta * x, 0.0f) + log1p(exponential(-fabs(beta * x))), beta)",
        .attributes = {FLOAT("beta", 1)}),
  UNARY("Sqrt", "", "sqrt(x)"),
  UNARY("Square", "", "x * x", WHOLE("Square", "", "x * x")),
  UNARY("Tanh", "", "hyperbolic_tangent(x)"),

  UNARY("Acos", "", "acos(x)", EXTENSION),
  UNARY("Asin", "", "asin(x)", EXTENSION),
  UNARY("Atan", "", "atan(x)", EXTENSION),
  {"BitwiseNot", "src", "dst", formula, WHOLE("BitwiseNot", "", "~x"), EXTENSION},
  UNARY("Ceil", "", "ceil(x)", WHOLE("Ceil", "", "x"), EXTENSION),
  UNARY("Cos", "", "cos(x)", EXTENSION),
  UNARY("Cosh", "", "cosh(x)", EXTENSION),
  UNARY("Erf", "", "error_function(x)", EXTENSION),
  UNARY("Expm1", "", "expm1(x)", EXTENSION),
  UNARY("Floor", "", "floor(x)", WHOLE("Floor", "", "x"), EXTENSION),
  UNARY("IsInf", "", "isinf(x) ? 1.0f : 0.0f", EXTENSION),
  UNARY("IsNaN", "", "isnan(x) ? 1.0f : 0.0f", EXTENSION),
  UNARY("Log1p", "", "log1p(x)", EXTENSION),
  {"LogicalNot", "src", "dst", logical_not, "Whether each element is 0.", EXTENSION},
  UNARY("Neg", "", "-x", WHOLE("Neg", "", "-x"), EXTENSION),
  UNARY("Rsqrt", "", "rsqrt(x)", EXTENSION),
  UNARY("Sign", "", "(float)((x > 0) - (x < 0))", EXTENSION),
  UNARY("SiLU", "", "x * logistic(x)", EXTENSION),
  UNARY("Sin", "", "sin(x)", EXTENSION),
  UNARY("Sinh", "", "sinh(x)", EXTENSION),
  UNARY("Tan", "", "tan(x)", EXTENSION),
  UNARY("Trunc", "", "trunc(x)", WHOLE("Trunc", "", "x"), EXTENSION),
};

static const OpRow gradient_rows[] = {
  GRADIENT("AbsBackward", "", "sign(x)"),
  GRADIENT("ClampBackward", ", float low, float high", "x > low && x < high ? 1.0f : 0.0f",
           .attributes = {BOOL("use_dst", true), BOUNDS}),
  GRADIENT_OF_DST("EluBackward", ", float alpha", "x > 0 ? 1.0f : x + alpha",
                  "x > 0 ? 1.0f : alpha * exponential(x)", ALPHA),
  GRADIENT("GELUBackward", "", NORMAL_CDF " + 0.39894228f * x * exponential(-0.5f * x * x)",
           .variant = REAL("GeluTanhBackward", "", GELU_GATE " * (1 + (1 - " GELU_GATE
                           ") * x * (1.59576912f + 0.214064449f * x * x))"),
           .attributes = {GELU_MODE}),
  GRADIENT("HardSigmoidBackward", ", float alpha, float beta",
           "alpha * x + beta > 0 && alpha * x + beta < 1 ? alpha : 0.0f",
           .attributes = {ALPHA, BETA}),
  GRADIENT("HardSwishBackward", "", "x <= -3 ? 0.0f : x >= 3 ? 1.0f : x * (1.0f / 3) + 0.5f"),
  GRADIENT("MishBackward", "", MISH_GATE " + x * logistic(x) * (1 - pown(" MISH_GATE ", 2))"),
  GRADIENT("ReLUBackward", "", "x > 0 ? 1.0f : 0.0f", .attributes = {BOOL("use_dst", true)}),
  GRADIENT_OF_DST("SigmoidBackward", "", "x * (1 - x)", "logistic(x) * logistic(-x)"),
  GRADIENT("SoftPlusBackward", ", float beta", "logistic(beta * x)",
           .attributes = {FLOAT("beta", 1)}),
  GRADIENT_OF_DST("SqrtBackward", "", "divide(0.5f, x)", "0.5f * rsqrt(x)"),
  GRADIENT_OF_DST("TanhBackward", "", "1 - x * x", "4 * logistic(2 * x) * logistic(-2 * x)"),
  GRADIENT("SiLUBackward", "", "logistic(x) * (1 + x * logistic(-x))", EXTENSION),
};

static const OpRow binary_rows[] = {
  PRIMITIVE("Add", combination, expr_add, "`x + y`"),
  PRIMITIVE("Subtract", combination, expr_sub, "`x - y`"),
  PRIMITIVE("Multiply", combination, expr_mul, "`x * y`"),
  PRIMITIVE("Divide", combination, quotient, "`x / y`, in floating point even for integers."),
  PRIMITIVE("Maximum", combination, larger, "The larger, or NaN if either is."),
  PRIMITIVE("Minimum", combination, smaller, "The smaller, or NaN if either is."),
  PRIMITIVE("SquaredDifference", combination, squared_difference, "`(x - y) * (x - y)`"),
  PRIMITIVE("GreaterEqual", combination, greater_equal, "`x >= y`"),
  {"Select", "cond src_0 src_1", "dst", selection, "src_0 where cond is not 0, and else src_1.",
   .attributes = {AUTO_BROADCAST}},
  {"BiasAdd", "src bias", "dst", bias_add, "Adds one value to each channel.",
   .attributes = {DATA_FORMAT}},
  {"PReLU", "src slope", "dst", prelu,
   "`x > 0 ? x : slope * x`. A 1-D slope is per channel, unless per_channel_broadcast is false.",
   .attributes = PRELU_ATTRIBUTES},
  {"PReLUBackward", "src slope diff_dst", "diff_src diff_slope", prelu_backward,
   "The gradients of PReLU.", .attributes = PRELU_ATTRIBUTES},

  PRIMITIVE("Greater", combination, greater, "`x > y`", EXTENSION),
  PRIMITIVE("Less", combination, less, "`x < y`", EXTENSION),
  PRIMITIVE("LessEqual", combination, less_equal, "`x <= y`", EXTENSION),
  PRIMITIVE("Equal", combination, equal, "`x == y`", EXTENSION),
  PRIMITIVE("NotEqual", combination, not_equal, "`x != y`", EXTENSION),
  PRIMITIVE("LogicalAnd", logic, both, "Whether neither is 0.", EXTENSION),
  PRIMITIVE("LogicalOr", logic, either, "Whether at least one is not 0.", EXTENSION),
  PRIMITIVE("LogicalXor", logic, not_equal, "Whether exactly one is 0.", EXTENSION),
  INTEGER_BINARY("BitwiseAnd", "x & y"),
  INTEGER_BINARY("BitwiseOr", "x | y"),
  INTEGER_BINARY("BitwiseXor", "x ^ y"),
  /* Dividing by 0, or the lowest integer by -1, would trap on a CPU device. */
  INTEGER_BINARY("TruncDivide", "y == 0 || y == -1 ? x * y : x / y",
                 .formula = REAL("TruncDivide", ", float y", "rint((x - fmod(x, y)) / y)")),
  INTEGER_BINARY("FloorDivide", "y == 0 || y == -1 ? x * y : x / y - (x % y != 0 && (x ^ y) < 0)",
                 .formula = REAL("FloorDivide", ", float y", "y == 0 ? x / y : "
                                 "rint((x - fmod(x, y)) / y) - (fmod(x, y) * sign(y) < 0)")),
  INTEGER_BINARY("Fmod", "y == 0 || y == -1 ? 0 : x % y",
                 .formula = REAL("Fmod", ", float y", "fmod(x, y)")),
  INTEGER_BINARY("Remainder", "y == 0 || y == -1 ? 0 : x % y + (x % y != 0 && (x ^ y) < 0 ? y : 0)",
                 .formula = REAL("Remainder", ", float y",
                                 "fmod(x, y) + (fmod(x, y) * sign(y) < 0 ? y : 0.0f)")),
  BINARY("Power", formula, .formula = REAL("Power", ", float y", "pow(x, y)"), EXTENSION),
  BINARY("Atan2", formula, .formula = REAL("Atan2", ", float y", "atan2(x, y)"), EXTENSION),
};
// clang-format on

const OpFamily unary_ops = {
    "Unary ops",
    "A formula is the OpenCL C that kernels use. `x` is the input, and the float attributes follow "
    "it in order.",
    unary_rows, COUNT_OF(unary_rows)};
const OpFamily gradient_ops = {
    "Gradients of unary ops",
    "The result is diff_dst times the formula. `x` is the first input: the forward op's result if "
    "use_dst is true, and otherwise its source.",
    gradient_rows, COUNT_OF(gradient_rows)};
const OpFamily binary_ops = {
    "Binary ops", "`x` and `y` are the inputs. Any input may broadcast, by NumPy's rules.",
    binary_rows, COUNT_OF(binary_rows)};
