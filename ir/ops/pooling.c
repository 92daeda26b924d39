/* Pooling: a masked reduction over each window. */
#include "ir/ops/window.h"

/* Over an NCX shape. The adaptive ops have no kernel. */
static Window pooling_window(const Op *op, const Shape *data, const Shape *adaptive_counts) {
  const Shape sizes = spatial_shape(op->program, data);
  if (!op_declares(op, "kernel"))
    return window_adaptive(op->program, &sizes, adaptive_counts);
  const Shape kernel = shape_of_list(op->program, op_attribute(op, "kernel"));
  return window_over(op, &sizes, &kernel);
}

static Window forward_window(const Op *op, Node *src) {
  const Shape counts = shape_of_list(op->program, op_attribute(op, "sizes"));
  return pooling_window(op, &src->shape, &counts);
}

static Window backward_window(const Op *op, const Shape *src, Node *diff) {
  const Shape given = spatial_shape(op->program, &diff->shape);
  const Window window = pooling_window(op, src, &given);
  const Shape counts = window_counts(&window), expected = with_spatial(src, &counts);
  require_shape(diff, "with channels first, diff_dst", &expected);
  return window;
}

/* One tap of one window. */
typedef struct {
  Shape shape, extents;
  Point source;
  const Index *mask;
} Tap;

static Tap tap_of(Node *src, const Window *window) {
  const Shape counts = window_counts(window);
  Tap tap = {.shape = with_spatial(&src->shape, &counts),
             .extents = window_kernel(src->program, window)};
  const Point here = tap.source = point_of(&tap.shape);
  tap.mask = window_element(window, here.at + FIRST_SPATIAL, bound_point_of(&tap.extents).at,
                            tap.source.at + FIRST_SPATIAL);
  return tap;
}

static Node *over_taps(const char *name, ScalarOp op, const Tap *tap, const Expr *term) {
  term = computed_as(term, term->type == CLGEN_BOOLEAN ? CLGEN_S32 : term->type);
  term = expr_where(tap->mask, term, identity_of(term->program, op, term->type));
  return build_step(name, &tap->shape, expr_reduce(op, &tap->extents, term));
}

static Node *finish(const Op *op, int output, const Shape *shape, const Expr *value) {
  return channels_back(op, build_map(NULL, op_type(op, output), shape, value));
}

/* ---- Averages ---- */

static const Index *counted_length(const Op *op, const WindowAxis *axis, const Index *which) {
  const Index *start = window_start(axis, which), *end = window_end(axis, which);
  if (op_int(op, "exclude_pad")) {
    start = index_max(start, constant(op->program, 0));
    end = index_min(end, axis->size);
  } else if (op_chose(op, "rounding_type", "ceil_torch")) {
    end = index_min(end, index_plus(axis->size, axis->pad_end));
  }
  return index_max(index_sub(end, start), constant(op->program, 0));
}

/* What each window's sum is multiplied by, at each point of `shape`. */
static const Expr *inverse_count(const Op *op, const Window *window, const Shape *shape) {
  const Shape counts = window_counts(window);
  const int64_t divisor = op_int(op, "divisor");
  const Expr *count = expr_real(op->program, divisor ? (float)divisor : 1);
  for (int d = 0; !divisor && d < window->rank; d++) {
    const Index *length = counted_length(op, &window->axes[d], shape_axis(&counts, d));
    count = expr_mul(count, expr_of_index(op->program, CLGEN_F32, length));
  }
  if (count->kind == EXPR_CONSTANT)
    return expr_real(op->program, 1 / count->real);
  return element(build_step("share", &counts, expr_div(expr_real(op->program, 1), count)), shape);
}

static Node *average_pool(Op *op) {
  Node *src = channels_first(op, op->inputs[0]);
  const Window window = forward_window(op, src);
  const Tap tap = tap_of(src, &window);
  Node *sum = over_taps("sum", SCALAR_ADD, &tap, expr_read(src, tap.source.at));
  const Expr *mean = expr_mul(element(sum, &tap.shape), inverse_count(op, &window, &tap.shape));
  return finish(op, 0, &tap.shape, mean);
}

/* ---- Maxima ---- */

static const Index *spatial_position(Program *program, const Shape *shape, const Point *point) {
  return index_flatten(&program->indices, shape->rank - FIRST_SPATIAL, point->at + FIRST_SPATIAL,
                       shape->dims + FIRST_SPATIAL);
}

static Node *maxima(Node *src, const Tap *tap) {
  return over_taps("top", SCALAR_MAX, tap, expr_read(src, tap->source.at));
}

/* Where in its channel the first maximum of each window is. */
static Node *winners(Node *src, const Tap *tap, Node *top) {
  const Index *position = spatial_position(src->program, &src->shape, &tap->source);
  return over_taps(
      "winner", SCALAR_MIN, tap,
      position_if_equal(expr_read(src, tap->source.at), element(top, &tap->shape), position));
}

static Node *max_pool(Op *op) {
  Node *src = channels_first(op, op->inputs[0]);
  const Window window = forward_window(op, src);
  const Tap tap = tap_of(src, &window);
  Node *top = maxima(src, &tap);
  if (op_wants(op, 1))
    op->outputs[1] = finish(op, 1, &tap.shape, element(winners(src, &tap, top), &tap.shape));
  return finish(op, 0, &tap.shape, element(top, &tap.shape));
}

/* ---- Gradients ---- */

/* Each element collects from the windows around it, or from those that it won. */
static Node *collect(const Op *op, const Shape *shape, const Window *window, Node *diff,
                     Node *winner) {
  const Point here = point_of(shape);
  Tap tap = {.shape = *shape, .source = here};
  tap.mask =
      window_around(window, here.at + FIRST_SPATIAL, &tap.extents, tap.source.at + FIRST_SPATIAL);
  const Expr *term = expr_read(diff, tap.source.at);
  if (winner) {
    const Expr *position =
        expr_of_index(op->program, winner->type, spatial_position(op->program, shape, &here));
    term = expr_select(expr_binary(SCALAR_EQUAL, expr_read(winner, tap.source.at), position), term,
                       expr_real(op->program, 0));
  }
  return finish(op, 0, shape, element(over_taps("sum", SCALAR_ADD, &tap, term), shape));
}

static Node *average_pool_gradient(Op *op) {
  Node *diff = channels_first(op, op->inputs[0]);
  const Shape shape = window_gradient_shape(op, "src_shape");
  const Window window = backward_window(op, &shape, diff);
  const Expr *share =
      expr_mul(element(diff, &diff->shape), inverse_count(op, &window, &diff->shape));
  return collect(op, &shape, &window, build_step("shares", &diff->shape, share), NULL);
}

static Node *max_pool_gradient(Op *op) {
  Node *src = channels_first(op, op->inputs[0]), *diff = channels_first(op, op->inputs[1]);
  const Window window = backward_window(op, &src->shape, diff);
  const Tap tap = tap_of(src, &window);
  return collect(op, &src->shape, &window, diff, winners(src, &tap, maxima(src, &tap)));
}

#define POOLING                                                                                    \
  REQUIRED(INTS, "kernel"), WINDOW_ATTRIBUTES, CHOICE("rounding_type", "floor ceil ceil_torch")
#define AVERAGING POOLING, REQUIRED(BOOL, "exclude_pad"), INT("divisor", 0)

static const OpRow rows[] = {
    {"AvgPool", "src", "dst", average_pool,
     "Divides each window's sum by divisor if that is not 0, by the elements that exist under "
     "exclude_pad, and otherwise by the whole kernel.",
     .attributes = {AVERAGING}, .additions = "divisor ceil_torch"},
    {"AvgPoolBackward", "diff_dst src_shape?", "diff_src", average_pool_gradient,
     "The gradient of AvgPool.", .attributes = {AVERAGING, INTS("src_shape")},
     .additions = "divisor ceil_torch"},
    {"MaxPool", "src", "dst indices?", max_pool,
     "indices holds the row-major position, within its channel, of each window's first maximum.",
     .attributes = {POOLING, INTS("dilations")}, .additions = "indices? ceil_torch"},
    {"MaxPoolBackward", "src diff_dst", "diff_src", max_pool_gradient,
     "Credits each window's first maximum.", .attributes = {POOLING, INTS("dilations")},
     .additions = "ceil_torch"},
    {"AdaptiveAvgPool", "src", "dst", average_pool,
     "Window i of n, over s elements, runs from `floor(i * s / n)` up to `ceil((i + 1) * s / n)`.",
     .attributes = {REQUIRED(INTS, "sizes"), DATA_FORMAT}, .is_extension = true},
    {"AdaptiveAvgPoolBackward", "diff_dst", "diff_src", average_pool_gradient,
     "The gradient of AdaptiveAvgPool.", .attributes = {INTS("src_shape"), DATA_FORMAT},
     .is_extension = true},
    {"AdaptiveMaxPool", "src", "dst indices?", max_pool, "MaxPool over AdaptiveAvgPool's windows.",
     .attributes = {REQUIRED(INTS, "sizes"), DATA_FORMAT}, .is_extension = true},
    {"AdaptiveMaxPoolBackward", "src diff_dst", "diff_src", max_pool_gradient,
     "The gradient of AdaptiveMaxPool.", .attributes = {DATA_FORMAT}, .is_extension = true},
};

const OpFamily pooling_ops = {
    "Pooling",
    "Windows step as a convolution's do. `ceil_torch` is PyTorch's ceil_mode: it drops a last "
    "window that would start in the padding, and never counts what lies past the padding.",
    rows, COUNT_OF(rows)};
