/* Matrix products and convolutions: one contraction, over different views. */
#include "ir/ops/window.h"

static Node *build_contraction(const Shape *shape, const Shape *extents, Node *a,
                               const Expr *a_read, Node *b, const Expr *b_read) {
  SUPPORT_ONLY(a->program, a->type != CLGEN_S64 && b->type != CLGEN_S64,
               "products of s64 tensors are not supported");
  return build_step("sum", shape, expr_contract(extents, a_read, a->type, b_read, b->type));
}

/* `bias` may be NULL. */
static Node *finish(const Op *op, Node *sum, Node *bias) {
  const Expr *value = element(sum, &sum->shape);
  if (bias)
    value = expr_add(value, element(bias, &sum->shape));
  return build_map(NULL, op_type(op, 0), &sum->shape, value);
}

/* ---- MatMul ---- */

static Node *transposed_if(const Op *op, const char *flag, Node *matrix) {
  const int rank = matrix->shape.rank;
  REQUIRE(op->program, rank > 0, "a scalar is not a matrix");
  return rank > 1 && op_int(op, flag) ? build_move_axis(matrix, rank - 1, rank - 2) : matrix;
}

static Shape batch_of(const Node *matrix) {
  return shape_select(&matrix->shape, dim_range(0, (int)max64(matrix->shape.rank - 2, 0)));
}

/* Fills in the batch coordinates, which are 0 where the operand broadcasts. */
static Point batch_point(const Node *matrix, const Shape *batch) {
  const Shape own = batch_of(matrix);
  Point point = point_of(&matrix->shape);
  for (int d = 0; d < own.rank; d++)
    if (!index_is(own.dims[d], 1))
      point.at[d] = shape_axis(batch, batch->rank - own.rank + d);
  return point;
}

static Node *matmul(Op *op) {
  Node *a = transposed_if(op, "transpose_a", op->inputs[0]);
  Node *b = transposed_if(op, "transpose_b", op->inputs[1]);
  const int a_inner = a->shape.rank - 1, b_inner = (int)max64(b->shape.rank - 2, 0);
  REQUIRE(op->program, a->shape.dims[a_inner] == b->shape.dims[b_inner],
          "the inner dimensions of %s and %s differ", shape_text(op->program->arena, &a->shape),
          shape_text(op->program->arena, &b->shape));
  const Shape a_batch = batch_of(a), b_batch = batch_of(b);
  const Shape extents = shape_select(&a->shape, dim_bit(a_inner));

  Shape shape = shape_broadcast(op->program, &a_batch, &b_batch);
  Point in_a = batch_point(a, &shape), in_b = batch_point(b, &shape);
  in_a.at[a_inner] = in_b.at[b_inner] = expr_bound_axis(&extents, 0);
  if (a->shape.rank > 1) {
    shape_append(&shape, a->shape.dims[a_inner - 1]);
    in_a.at[a_inner - 1] = shape_axis(&shape, shape.rank - 1);
  }
  if (b->shape.rank > 1) {
    shape_append(&shape, b->shape.dims[b_inner + 1]);
    in_b.at[b_inner + 1] = shape_axis(&shape, shape.rank - 1);
  }
  Node *sum =
      build_contraction(&shape, &extents, a, expr_read(a, in_a.at), b, expr_read(b, in_b.at));
  return finish(op, sum, op_input(op, 2));
}

/* ---- Convolution ----
 *
 * Every op here relates three tensors. Named as in a forward convolution, and with their groups
 * split off, they are the image (n, g, i, X), the weights (g, o, i, K) and the result (n, g, o, Y).
 * A transposed convolution swaps the image and the result, so its IOX is this OIX. */

enum { GROUPED_SPATIAL = FIRST_SPATIAL + 1 };

static bool has_spatial_first(const Op *op) {
  return op_chose(op, "weights_format", "XIO") || op_chose(op, "weights_format", "XOI");
}

static Node *weights_to_oix(const Op *op, Node *weights) {
  const int last = weights->shape.rank - 1;
  spatial_shape(op->program, &weights->shape);
  return has_spatial_first(op) ? build_move_axis(build_move_axis(weights, last, 0), last, 1)
                               : weights;
}

static Node *split_groups(const Op *op, Node *node, int dim) {
  return build_split(node, dim, op_int(op, "groups"), "channels");
}

static Shape grouped_shape(const Index *first, const Index *second, const Index *third,
                           const Shape *spatial) {
  Shape shape = {GROUPED_SPATIAL, {first, second, third}};
  for (int d = 0; d < spatial->rank; d++)
    shape_append(&shape, spatial->dims[d]);
  return shape;
}

/* Three leading coordinates, and then the spatial ones if they are known yet. */
static Point grouped_point(const Index *first, const Index *second, const Index *third,
                           const Index *const *spatial) {
  Point point = {{first, second, third}};
  for (int d = 0; spatial && d < MAX_SPATIAL; d++)
    point.at[GROUPED_SPATIAL + d] = spatial[d];
  return point;
}

static Shape preceded_by(const Index *first, const Shape *rest) {
  Shape shape = {1, {first}};
  for (int d = 0; d < rest->rank; d++)
    shape_append(&shape, rest->dims[d]);
  return shape;
}

/* Makes the result from the image or, if `backward`, the image from the result. */
static Node *slide(const Op *op, Node *data, Node *weights, const Window *window, bool backward) {
  data = split_groups(op, data, 1);
  weights = split_groups(op, weights, 0);
  const int summed = backward ? 1 : 2, kept = backward ? 2 : 1;
  REQUIRE(op->program, data->shape.dims[2] == weights->shape.dims[summed],
          "the data has %" PRId64 " channels in each group, but the weights are for %" PRId64,
          data->shape.dims[2]->max, weights->shape.dims[summed]->max);
  const Shape spatial = backward ? window_sizes(window) : window_counts(window);
  const Shape kernel = window_kernel(op->program, window);
  Shape phases, taps;
  const bool by_phase = backward && window_phases(op->program, window, &phases, &taps);
  const Index *const *leading = data->shape.dims, *channels = weights->shape.dims[kept];
  const Shape whole = grouped_shape(leading[0], leading[1], channels, &spatial);
  const Shape shape = by_phase ? grouped_shape(leading[0], leading[1], channels, &phases) : whole;
  const Shape extents = preceded_by(leading[2], by_phase ? &taps : &kernel);
  const Point here = point_of(&shape);
  Point bound = bound_point_of(&extents);

  Point in_data = grouped_point(here.at[0], here.at[1], bound.at[0], NULL);
  const Index *const *place = here.at + GROUPED_SPATIAL, **seen = in_data.at + GROUPED_SPATIAL;
  const Index *mask =
      by_phase ? window_seeing_phase(window, place, bound.at + 1, seen)
               : (backward ? window_seeing : window_element)(window, place, bound.at + 1, seen);
  const Index *is_tap = constant(op->program, 1);
  for (int d = 0; d < kernel.rank; d++)
    is_tap = index_and(is_tap, index_within(bound.at[1 + d], kernel.dims[d]));
  Point in_weights = grouped_point(here.at[1], NULL, NULL, bound.at + 1);
  in_weights.at[summed] = bound.at[0];
  in_weights.at[kept] = here.at[2];
  Node *sum = build_contraction(&shape, &extents, data, expr_read_masked(data, in_data.at, mask),
                                weights, expr_read_masked(weights, in_weights.at, is_tap));
  return build_merge(build_reshape(sum, &whole), 1);
}

static Node *finish_data(const Op *op, Node *sum, Node *bias) {
  if (bias)
    bias = build_along(bias, "bias", &sum->shape, dim_bit(1));
  return channels_back(op, finish(op, sum, bias));
}

static Node *convolve(const Op *op, bool transposed) {
  Node *src = channels_first(op, op->inputs[0]), *weights = weights_to_oix(op, op->inputs[1]);
  const Shape lengths = spatial_shape(op->program, &src->shape);
  const Shape kernel = spatial_shape(op->program, &weights->shape);
  const Window window = (transposed ? window_transposed : window_over)(op, &lengths, &kernel);
  return finish_data(op, slide(op, src, weights, &window, transposed), op_input(op, 2));
}

static Node *convolution(Op *op) {
  return convolve(op, false);
}

static Node *transposed_convolution(Op *op) {
  return convolve(op, true);
}

/* The window that turns an image into this result. */
static Window window_between(const Op *op, const Shape *image, const Shape *weights, Node *result) {
  const Shape sizes = spatial_shape(op->program, image);
  const Shape kernel = spatial_shape(op->program, weights);
  const Window window = window_over(op, &sizes, &kernel);
  const Shape counts = window_counts(&window);
  const Shape expected = with_spatial(&(Shape){2, {image->dims[0], weights->dims[0]}}, &counts);
  require_shape(result, "with channels first, the convolution's result", &expected);
  return window;
}

static Node *data_gradient(Op *op) {
  Node *diff = channels_first(op, op->inputs[0]), *weights = weights_to_oix(op, op->inputs[1]);
  Shape image = window_gradient_shape(op, "dst_shape");
  image.dims[0] = diff->shape.dims[0];
  const Window window = window_between(op, &image, &weights->shape, diff);
  return finish_data(op, slide(op, diff, weights, &window, true), NULL);
}

static Node *correlate(const Op *op, Node *image, Node *result) {
  Shape weights = op_result_shape(op, "weights_shape");
  const int last = weights.rank - 1;
  image = channels_first(op, image);
  result = channels_first(op, result);
  if (has_spatial_first(op)) {
    weights = shape_move_axis(&weights, last, 0);
    weights = shape_move_axis(&weights, last, 1);
  }
  const Window window = window_between(op, &image->shape, &weights, result);
  image = split_groups(op, image, 1);
  result = split_groups(op, result, 1);

  const Shape kernel = window_kernel(op->program, &window), counts = window_counts(&window);
  const Shape shape =
      grouped_shape(image->shape.dims[1], result->shape.dims[2], image->shape.dims[2], &kernel);
  const Shape extents = preceded_by(image->shape.dims[0], &counts);
  const Point here = point_of(&shape), bound = bound_point_of(&extents);
  const Point in_result = grouped_point(bound.at[0], here.at[0], here.at[1], bound.at + 1);
  Point in_image = grouped_point(bound.at[0], here.at[0], here.at[2], NULL);
  const Index *mask = window_element(&window, bound.at + 1, here.at + GROUPED_SPATIAL,
                                     in_image.at + GROUPED_SPATIAL);
  Node *sum = build_contraction(&shape, &extents, result, expr_read(result, in_result.at), image,
                                expr_read_masked(image, in_image.at, mask));
  Node *oix = finish(op, build_merge(sum, 0), NULL);
  return has_spatial_first(op) ? build_move_axis(build_move_axis(oix, 1, last), 0, last) : oix;
}

static Node *weights_gradient(Op *op) {
  return correlate(op, op->inputs[0], op->inputs[1]);
}

static Node *transposed_weights_gradient(Op *op) {
  return correlate(op, op->inputs[1], op->inputs[0]);
}

/* Sums are always kept in f32 or s32, which is at least as good as any mode asks. */
#define ACCUMULATION CHOICE("accumulation_mode", "strict relaxed any f32 s32 f16")
#define SLIDING(formats)                                                                           \
  WINDOW_ATTRIBUTES, INTS("dilations"), INT("groups", 1), CHOICE("weights_format", formats)
#define CONVOLUTION SLIDING("XIO OIX"), ACCUMULATION
#define TRANSPOSED SLIDING("XOI IOX"), ACCUMULATION

static const OpRow rows[] = {
    {"MatMul", "src weights bias?", "dst", matmul,
     "NumPy's matmul, with its batch broadcasting and 1-D operands, plus a bias that broadcasts.",
     .attributes = {BOOL("transpose_a", false), BOOL("transpose_b", false), ACCUMULATION}},
    {"Convolution", "src weights bias?", "dst", convolution,
     "OIX weights are (output channels, input channels / groups, kernel...).",
     .attributes = {CONVOLUTION}},
    {"ConvolutionBackwardData", "diff_dst weights dst_shape?", "diff_src", data_gradient,
     "The gradient for src. dst_shape is the shape of diff_src.",
     .attributes = {CONVOLUTION, INTS("output_padding"), INTS("dst_shape")}},
    {"ConvolutionBackwardWeights", "src diff_dst weights_shape?", "diff_weights", weights_gradient,
     "The gradient for the weights.", .attributes = {CONVOLUTION, INTS("weights_shape")}},
    {"ConvTranspose", "src weights bias?", "dst", transposed_convolution,
     "IOX weights are (input channels, output channels / groups, kernel...).",
     .attributes = {TRANSPOSED, INTS("output_padding")}},
    {"ConvTransposeBackwardData", "diff_dst weights", "diff_src", convolution,
     "The gradient for src.", .attributes = {TRANSPOSED}},
    {"ConvTransposeBackwardWeights", "src diff_dst weights_shape?", "diff_weights",
     transposed_weights_gradient, "The gradient for the weights.",
     .attributes = {TRANSPOSED, INTS("weights_shape")}},
};

const OpFamily contraction_ops = {
    "Matrix products and convolutions",
    "Convolutions have 1 to 3 spatial dimensions. Strides and dilations default to 1, which is "
    "dense, and pads to 0; auto_pad overrides the pads. Where a shape can be an input, its values "
    "are never read: declare the output's shape, or give the attribute.",
    rows, COUNT_OF(rows)};
