/* Reductions, softmax and running sums. */
#include <math.h>

#include "ir/ops/build.h"

static const Function absolute = {"Magnitude", "float x", "fabs(x)", CLGEN_F32};
static const Function square_root = {"SquareRoot", "float x", "sqrt(x)", CLGEN_F32};
static const Function logarithm = {"Logarithm", "float x", "logarithm(x)", CLGEN_F32};

/* ---- Reductions ---- */

/* The dimensions that have to go for the shape to become the declared one, if only one set will
 * do. Dimensions that are 1 long make no difference, so they are never chosen. */
static DimSet declared_dims(const Op *op) {
  const Shape *source = &op->inputs[0]->shape;
  Shape declared;
  SUPPORT_ONLY(op->program, op_declared_shape(op, &declared),
               "axes that come as an input need the output's shape to be declared");
  DimSet found = 0, longer = shape_longer_dims(source);
  bool is_found = false;
  for (DimSet dims = 0; dims < dim_bit(source->rank); dims++) {
    const Shape result = op_int(op, "keep_dims") ? shape_collapse(op->program, source, dims)
                                                 : shape_select(source, ~dims);
    if (!shape_equal(&result, &declared))
      continue;
    SUPPORT_ONLY(op->program, !is_found || (found & longer) == (dims & longer),
                 "the output's shape does not settle the axes, which come as an input");
    found = dims;
    is_found = true;
  }
  REQUIRE(op->program, is_found, "no axes reduce %s to %s", shape_text(op->program->arena, source),
          shape_text(op->program->arena, &declared));
  return found;
}

static DimSet reduced_dims(const Op *op) {
  if (op_input(op, 1))
    return declared_dims(op);
  return dims_of(op->program, op_attribute(op, "axes"), op->inputs[0]->shape.rank);
}

static Node *finish(const Op *op, Node *total, const Function *function, DimSet dims) {
  const Expr *value = element(total, &total->shape);
  Node *result =
      build_map(NULL, op_type(op, 0), &total->shape, function ? call(function, value) : value);
  return op_int(op, "keep_dims") ? result : build_squeeze(result, dims);
}

static Node *reduction(Op *op) {
  const DimSet dims = reduced_dims(op);
  Node *src = build_widen(op->inputs[0], op_type(op, 0));
  return finish(op, build_reduce("total", op->row->scalar, src, dims), NULL, dims);
}

static Node *mean(Op *op) {
  const DimSet dims = reduced_dims(op);
  return finish(op, build_mean("mean", op->inputs[0], dims), NULL, dims);
}

static Node *vector_norm(const Op *op, bool is_euclidean) {
  const DimSet dims = reduced_dims(op);
  Node *src = op->inputs[0];
  if (!dims)
    return src;
  const Expr *x = real_element(src, &src->shape);
  Node *terms =
      build_step("terms", &src->shape, is_euclidean ? expr_mul(x, x) : call(&absolute, x));
  return finish(op, build_reduce("sum", SCALAR_ADD, terms, dims),
                is_euclidean ? &square_root : NULL, dims);
}

static Node *l1_norm(Op *op) {
  return vector_norm(op, false);
}

static Node *l2_norm(Op *op) {
  return vector_norm(op, true);
}

static Node *bias_gradient(Op *op) {
  Node *diff = op->inputs[0];
  const DimSet others = ~dim_bit(op_channel_axis(op, diff));
  return finish(op, build_reduce("sum", SCALAR_ADD, diff, others), NULL, others);
}

static Node *position_of_extreme(Op *op) {
  Node *src = op->inputs[0];
  const Shape *shape = &src->shape;
  const int axis = op_axis(op, "axis", shape->rank);
  REQUIRE(op->program, shape->dims[axis]->max > 0, "the axis is empty");
  Node *extreme = build_reduce("extreme", op->row->scalar, src, dim_bit(axis));
  const Expr *position =
      position_if_equal(element(src, shape), element(extreme, shape), shape_axis(shape, axis));
  Node *first =
      build_reduce("first", SCALAR_MIN, build_step("positions", shape, position), dim_bit(axis));
  return finish(op, first, NULL, dim_bit(axis));
}

/* ---- Softmax ---- */

static const Expr *replacing(const Expr *value, float special, const Expr *otherwise) {
  Program *program = value->program;
  return expr_select(expr_binary(SCALAR_EQUAL, value, expr_real(program, special)),
                     expr_real(program, 0), otherwise);
}

typedef struct {
  Node *top, *weights, *sum;
} Exponentials;

/* With `allow_empty`, a row that is all -inf has weights of 0 rather than NaN. */
static Exponentials exponentials(const Op *op, bool allow_empty) {
  Node *src = build_widen(op->inputs[0], CLGEN_F32);
  const Shape *shape = &src->shape;
  const DimSet row = dim_bit(op_axis(op, "axis", shape->rank));
  Node *top = build_reduce("top", SCALAR_MAX, src, row);
  if (allow_empty) {
    const Expr *value = element(top, &top->shape);
    top = build_step("shift", &top->shape, replacing(value, -INFINITY, value));
  }
  Node *weights =
      build_step("weights", shape, expr_exp(expr_sub(element(src, shape), element(top, shape))));
  return (Exponentials){top, weights, build_reduce("sum", SCALAR_ADD, weights, row)};
}

static Node *softmax(Op *op) {
  const bool inf_as_zero = op_chose(op, "mode", "inf_as_zero");
  const Exponentials parts = exponentials(op, inf_as_zero || op_wants(op, 1));
  const Shape *shape = &parts.weights->shape, *rows = &parts.sum->shape;
  const Expr *sum = element(parts.sum, rows), *inverse = expr_div(expr_real(op->program, 1), sum);
  Node *factor = build_step("factor", rows, inf_as_zero ? replacing(sum, 0, inverse) : inverse);
  if (op_wants(op, 1))
    op->outputs[1] = build_map("stats", op_type(op, 1), rows,
                               expr_add(call(&logarithm, sum), element(parts.top, rows)));
  return build_map(NULL, op_type(op, 0), shape,
                   expr_mul(element(parts.weights, shape), element(factor, shape)));
}

static Node *log_softmax(Op *op) {
  const Exponentials parts = exponentials(op, false);
  const Shape *shape = &parts.weights->shape, *rows = &parts.sum->shape;
  Node *log_sum = build_step("log_sum", rows, call(&logarithm, element(parts.sum, rows)));
  const Expr *shifted = expr_sub(element(op->inputs[0], shape), element(parts.top, shape));
  return build_map(NULL, op_type(op, 0), shape, expr_sub(shifted, element(log_sum, shape)));
}

static DimSet gradient_row(const Op *op) {
  require_shape(op->inputs[0], "diff_dst", &op->inputs[1]->shape);
  return dim_bit(op_axis(op, "axis", op->inputs[0]->shape.rank));
}

static Node *softmax_gradient(Op *op) {
  const DimSet row = gradient_row(op);
  const Shape *shape = &op->inputs[0]->shape;
  const Expr *diff = element(op->inputs[0], shape), *dst = real_element(op->inputs[1], shape);
  Node *sum = build_reduce("sum", SCALAR_ADD, build_step("terms", shape, expr_mul(dst, diff)), row);
  return build_map(NULL, op_type(op, 0), shape, expr_mul(dst, expr_sub(diff, element(sum, shape))));
}

static Node *log_softmax_gradient(Op *op) {
  Node *sum = build_reduce("sum", SCALAR_ADD, op->inputs[0], gradient_row(op));
  const Shape *shape = &op->inputs[0]->shape;
  const Expr *share = expr_mul(expr_exp(element(op->inputs[1], shape)), element(sum, shape));
  return build_map(NULL, op_type(op, 0), shape, expr_sub(element(op->inputs[0], shape), share));
}

/* ---- Running sums ---- */

enum { SCAN_BLOCK = 32 };

/* The sum of the block that starts at `first`, as far as it lies before `end`. */
static Node *block_sum(Node *node, int axis, const Shape *shape, const Index *first,
                       const Index *end) {
  const Shape extents = {1, {constant(node->program, min64(SCAN_BLOCK, end->max))}};
  Point source = point_of(shape);
  source.at[axis] = index_add(first, expr_bound_axis(&extents, 0));
  const Expr *term = expr_read_masked(node, source.at, index_less(source.at[axis], end));
  return build_step("partial", shape, expr_reduce(SCALAR_ADD, &extents, term));
}

/* Each element sums its own block so far, and adds the running sum of the blocks before. */
static Node *running_sum(Node *node, int axis) {
  const Shape *shape = &node->shape;
  const Index *length = shape->dims[axis], *position = shape_axis(shape, axis);
  const Index *block = index_over(position, SCAN_BLOCK);
  Node *within =
      block_sum(node, axis, shape, index_times(block, SCAN_BLOCK), index_plus(position, 1));
  if (length->max <= SCAN_BLOCK)
    return within;

  Shape blocks = *shape;
  blocks.dims[axis] = index_ceil_over(length, SCAN_BLOCK);
  const Index *first = index_times(shape_axis(&blocks, axis), SCAN_BLOCK);
  Node *carried = running_sum(block_sum(node, axis, &blocks, first, length), axis);
  Point before = point_of(shape);
  before.at[axis] = index_plus(block, -1);
  const Expr *carry = expr_read_masked(carried, before.at, index_not(index_below(block, 1)));
  return build_step("running", shape, expr_add(carry, element(within, shape)));
}

static Node *cumulative_sum(Op *op) {
  Node *src = build_widen(op->inputs[0], op_type(op, 0));
  return running_sum(src, op_axis(op, "axis", src->shape.rank));
}

// clang-format off
#define REDUCE(name, decomposition, text, ...) \
  {name, "src axes?", "dst", decomposition, text, \
   .attributes = {INTS("axes"), BOOL("keep_dims", false)}, __VA_ARGS__}
#define POSITION(name, op, text) \
  {name, "src", "dst", position_of_extreme, text, .scalar = (op), .is_extension = true, \
   .attributes = {INT("axis", -1), BOOL("keep_dims", false)}}
// clang-format on

static const OpRow rows[] = {
    REDUCE("ReduceL1", l1_norm, "The sum of the magnitudes."),
    REDUCE("ReduceL2", l2_norm, "The square root of the sum of the squares."),
    REDUCE("ReduceMax", reduction, "The largest; for booleans, any.", .scalar = SCALAR_MAX),
    REDUCE("ReduceMean", mean, "The mean."),
    REDUCE("ReduceMin", reduction, "The smallest; for booleans, all.", .scalar = SCALAR_MIN),
    REDUCE("ReduceProd", reduction, "The product.", .scalar = SCALAR_MUL),
    REDUCE("ReduceSum", reduction, "The sum.", .scalar = SCALAR_ADD),
    {"BiasAddBackward", "diff_dst", "diff_bias", bias_gradient, "The sum of each channel.",
     .attributes = {DATA_FORMAT}},
    {"SoftMax", "src", "dst stats?", softmax,
     "stats is the log of the sum of the exponentials, with the axis kept. inf_as_zero turns a row "
     "of -inf into zeros.",
     .attributes = {INT("axis", 1), CHOICE("mode", "none inf_as_zero")}},
    {"SoftMaxBackward", "diff_dst dst", "diff_src", softmax_gradient, "The gradient of SoftMax.",
     .attributes = {INT("axis", 1)}},
    {"LogSoftmax", "src", "dst", log_softmax, "The logarithm of the softmax.",
     .attributes = {INT("axis", -1)}},
    {"LogSoftmaxBackward", "diff_dst dst", "diff_src", log_softmax_gradient,
     "The gradient of LogSoftmax.", .attributes = {INT("axis", -1)}},
    POSITION("ArgMax", SCALAR_MAX, "The position of the first NaN, or else the first maximum."),
    POSITION("ArgMin", SCALAR_MIN, "The position of the first NaN, or else the first minimum."),
    {"CumSum", "src", "dst", cumulative_sum, "The sum of each element and those before it.",
     .attributes = {INT("axis", -1)}, .is_extension = true},
};

const OpFamily reduction_ops = {
    "Reductions",
    "With no axes, a reduction copies its input. The values of an `axes` input are never read: the "
    "output's declared shape has to settle them.",
    rows, COUNT_OF(rows)};
