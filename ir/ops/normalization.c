/* Batch, layer, group and RMS normalization. */
#include "ir/ops/build.h"

static const Function inverse_root = {"InverseRoot", "float x", "rsqrt(x)", CLGEN_F32};

typedef struct {
  Node *mean, *variance;
} Moments;

static const Expr *inline_reads_of(void *node, const Expr *part) {
  return part->node == node ? read_inlined(part) : part;
}

/* Centring first keeps the variance accurate however large the mean is. */
static Moments moments_of(Node *src, DimSet dims) {
  const Shape *shape = &src->shape;
  Node *mean = build_mean("mean", src, dims);
  const Expr *centred = expr_sub(element(src, shape), element(mean, shape));
  Node *squares = build_step("squares", shape, expr_mul(centred, centred));
  Node *variance = build_mean("variance", squares, dims);
  /* With the squares inside, the sum has the form that pass_share_moments knows. */
  FOR_EACH (sum, variance->sources)
    (*sum)->value = expr_rewrite((*sum)->value, inline_reads_of, squares);
  return (Moments){mean, variance};
}

/* Statistics that come as inputs, with one value for each position in `dims`. */
static Moments given_moments(const Op *op, int first_input, DimSet dims) {
  const Shape *shape = &op->inputs[0]->shape;
  return (Moments){build_along(op->inputs[first_input], "mean", shape, dims),
                   build_along(op->inputs[first_input + 1], "variance", shape, dims)};
}

static Node *inverse_deviation(const Op *op, Node *variance) {
  const Expr *sum = expr_add(real_element(variance, &variance->shape), op_number(op, "epsilon"));
  return build_step("inverse_deviation", &variance->shape, call(&inverse_root, sum));
}

static const Expr *standardized(Node *src, Node *mean, Node *factor) {
  const Shape *shape = &src->shape;
  return expr_mul(expr_sub(element(src, shape), element(mean, shape)), element(factor, shape));
}

/* Gamma or beta, with one value for each position in `dims`; NULL if it is absent or unused. */
static Node *parameter(const Op *op, int input, const Shape *shape, DimSet dims) {
  Node *values = op_input(op, input);
  if (!values || (op_declares(op, "use_affine") && !op_int(op, "use_affine")))
    return NULL;
  /* Over several features, one that is shorter broadcasts. */
  const Shape needed = shape_select(shape, dims);
  if (op_declares(op, "begin_norm_axis") && needed.rank > 1 &&
      shape_max_volume(&values->shape) < shape_max_volume(&needed))
    return values;
  return build_along(values, op_input_name(op->program->arena, op->row, input), shape, dims);
}

/* Applies the inputs from `gamma_input` on. */
static Node *affine(const Op *op, const Expr *value, const Shape *shape, int gamma_input,
                    DimSet dims) {
  Node *gamma = parameter(op, gamma_input, shape, dims);
  Node *beta = parameter(op, gamma_input + 1, shape, dims);
  if (gamma)
    value = expr_mul(value, element(gamma, shape));
  if (beta)
    value = expr_add(value, element(beta, shape));
  return build_map(NULL, op_type(op, 0), shape, value);
}

static Node *normalize(const Op *op, Node *src, Moments moments, int gamma_input, DimSet dims) {
  const Expr *value = standardized(src, moments.mean, inverse_deviation(op, moments.variance));
  return affine(op, value, &src->shape, gamma_input, dims);
}

static void output_moments(Op *op, int first_output, Moments moments, DimSet dims) {
  if (!op_wants(op, first_output))
    return;
  op->outputs[first_output] = build_squeeze(moments.mean, dims);
  op->outputs[first_output + 1] = build_squeeze(moments.variance, dims);
}

static DimSet channels(const Op *op) {
  return dim_bit(op_channel_axis(op, op->inputs[0]));
}

static DimSet features(const Op *op) {
  const int rank = op->inputs[0]->shape.rank;
  return dim_range(op_axis(op, "begin_norm_axis", rank), rank);
}

/* One multiply and one add for each element, by factors that fold away when they are constant. */
static Node *batch_norm(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const Moments moments = given_moments(op, 3, channels(op));
  const Shape *small = &moments.mean->shape;
  const Expr *gamma = element(parameter(op, 1, shape, channels(op)), small);
  const Expr *beta = element(parameter(op, 2, shape, channels(op)), small);
  Node *scale = build_step(
      "scale", small, expr_mul(gamma, element(inverse_deviation(op, moments.variance), small)));
  Node *shift =
      build_step("shift", small,
                 expr_sub(beta, expr_mul(element(moments.mean, small), element(scale, small))));
  const Expr *scaled = expr_mul(element(op->inputs[0], shape), element(scale, shape));
  return build_map(NULL, op_type(op, 0), shape, expr_add(scaled, element(shift, shape)));
}

static Node *running(const Op *op, int output, Node *old, Node *batch) {
  const Shape *shape = &batch->shape;
  const Expr *momentum = op_number(op, "momentum");
  const Expr *rest = expr_sub(expr_real(op->program, 1), momentum);
  const Expr *value =
      expr_add(expr_mul(element(old, shape), momentum), expr_mul(element(batch, shape), rest));
  return build_squeeze(build_map("running", op_type(op, output), shape, value), ~channels(op));
}

static Node *batch_norm_training(Op *op) {
  const Moments batch = moments_of(op->inputs[0], ~channels(op));
  const Moments old = given_moments(op, 1, channels(op));
  op->outputs[1] = running(op, 1, old.mean, batch.mean);
  op->outputs[2] = running(op, 2, old.variance, batch.variance);
  output_moments(op, 3, batch, ~channels(op));
  return normalize(op, op->inputs[0], batch, 3, channels(op));
}

static Node *layer_norm(Op *op) {
  const Moments moments = moments_of(op->inputs[0], features(op));
  output_moments(op, 1, moments, features(op));
  return normalize(op, op->inputs[0], moments, 1, features(op));
}

static Node *rms_norm(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const Expr *x = real_element(op->inputs[0], shape);
  Node *squares = build_step("squares", shape, expr_mul(x, x));
  Node *factor = inverse_deviation(op, build_mean("mean_square", squares, features(op)));
  return affine(op, expr_mul(x, element(factor, shape)), shape, 1, features(op));
}

static Node *group_norm(Op *op) {
  Node *src = build_split(channels_first(op, op->inputs[0]), 1, op_int(op, "groups"), "channels");
  const DimSet group = dim_range(2, src->shape.rank);
  const Moments moments = moments_of(src, group);
  output_moments(op, 1, moments, group);
  return channels_back(op, build_merge(normalize(op, src, moments, 1, dim_range(1, 3)), 1));
}

static Node *parameter_gradient(const Op *op, Node *terms, DimSet parameter_dims) {
  Node *sum = build_reduce("sum", SCALAR_ADD, terms, ~parameter_dims);
  const Shape lengths = shape_select(&terms->shape, parameter_dims);
  const Shape flat = {1, {shape_volume(&op->program->indices, &lengths)}};
  const Shape *shape = op_input(op, 4) ? &op->inputs[4]->shape : &flat;
  REQUIRE(op->program, shape_max_volume(shape) == flat.dims[0]->max,
          "gamma needs %" PRId64 " elements", flat.dims[0]->max);
  return build_reshape(sum, shape);
}

/* The statistics span `dims`. `gamma` may be NULL. */
static Node *norm_gradient(Op *op, DimSet dims, Node *gamma, DimSet parameter_dims) {
  Node *src = op->inputs[0], *diff = op->inputs[1];
  const Shape *shape = &src->shape;
  require_shape(diff, "diff_dst", shape);
  const Moments moments = given_moments(op, 2, ~dims);
  Node *factor = inverse_deviation(op, moments.variance);
  const Expr *y =
      element(build_step("normalized", shape, standardized(src, moments.mean, factor)), shape);
  if (op_wants(op, 1)) {
    Node *terms = build_step("terms", shape, expr_mul(element(diff, shape), y));
    op->outputs[1] = parameter_gradient(op, terms, parameter_dims);
  }
  if (op_wants(op, 2))
    op->outputs[2] = parameter_gradient(op, diff, parameter_dims);

  if (gamma)
    diff = build_step("scaled", shape, expr_mul(element(diff, shape), element(gamma, shape)));
  Node *products = build_step("products", shape, expr_mul(element(diff, shape), y));
  const Expr *centred =
      expr_sub(element(diff, shape), element(build_mean("mean", diff, dims), shape));
  const Expr *along_y = expr_mul(y, element(build_mean("projection", products, dims), shape));
  return build_map(NULL, op_type(op, 0), shape,
                   expr_mul(expr_sub(centred, along_y), element(factor, shape)));
}

/* oneDNN ignores gamma where its gradient is not asked for. */
static Node *batch_norm_gradient(Op *op) {
  Node *gamma = op_wants(op, 1) ? parameter(op, 4, &op->inputs[0]->shape, channels(op)) : NULL;
  return norm_gradient(op, ~channels(op), gamma, channels(op));
}

static Node *layer_norm_gradient(Op *op) {
  const DimSet dims = features(op);
  return norm_gradient(op, dims, parameter(op, 4, &op->inputs[0]->shape, dims), dims);
}

#define EPSILON FLOAT("epsilon", 1e-5F)
#define USE_AFFINE BOOL("use_affine", true)
#define KEEP_STATS BOOL("keep_stats", true)
#define BEGIN_NORM_AXIS INT("begin_norm_axis", -1)

static const OpRow rows[] = {
    {"BatchNormInference", "src gamma beta mean variance", "dst", batch_norm,
     "Normalizes each channel with given statistics.", .attributes = {EPSILON, DATA_FORMAT}},
    {"BatchNormForwardTraining", "src mean variance gamma? beta?",
     "dst running_mean running_variance batch_mean batch_variance", batch_norm_training,
     "Normalizes each channel with the batch's statistics. momentum weights the old ones.",
     .attributes = {EPSILON, FLOAT("momentum", 0.5F), DATA_FORMAT}},
    {"BatchNormTrainingBackward", "src diff_dst mean variance gamma?",
     "diff_src diff_gamma? diff_beta?", batch_norm_gradient,
     "The gradients of BatchNormForwardTraining. gamma counts only if diff_gamma is asked for.",
     .attributes = {EPSILON, DATA_FORMAT}},
    {"LayerNorm", "src gamma? beta?", "dst mean? variance?", layer_norm,
     "Normalizes over the dimensions from begin_norm_axis on, which the statistics lack.",
     .attributes = {BEGIN_NORM_AXIS, EPSILON, USE_AFFINE, KEEP_STATS}},
    {"LayerNormBackward", "src diff_dst mean variance gamma? beta?",
     "diff_src diff_gamma? diff_beta?", layer_norm_gradient, "The gradients of LayerNorm.",
     .attributes = {BEGIN_NORM_AXIS, EPSILON, USE_AFFINE}},
    {"GroupNorm", "src gamma? beta?", "dst mean? variance?", group_norm,
     "Normalizes each group of channels. The statistics are (batch, groups).",
     .attributes = {REQUIRED(INT, "groups"), EPSILON, USE_AFFINE, KEEP_STATS, DATA_FORMAT}},
    {"RMSNorm", "src gamma?", "dst", rms_norm,
     "Divides by `sqrt(mean(x * x) + epsilon)`, over the dimensions from begin_norm_axis on.",
     .attributes = {BEGIN_NORM_AXIS, EPSILON}},
};

const OpFamily normalization_ops = {
    "Normalization",
    "Every variance is biased, the running one too. Statistics come back if the op lists outputs "
    "for them, whatever keep_stats says.",
    rows, COUNT_OF(rows)};
