/* Ops that rearrange or make up elements. Most are views, and cost no kernel. */
#include "ir/concat.h"
#include "ir/ops/build.h"

static Node *reorder(Op *op) {
  return op->inputs[0];
}

static Node *transpose(Op *op) {
  const clgen_attribute *given = op_attribute(op, "order");
  const int rank = op->inputs[0]->shape.rank;
  REQUIRE(op->program,
          given->count == (size_t)rank && dims_of(op->program, given, rank) == dim_range(0, rank),
          "order must name each of the %d dimensions once", rank);
  int order[LAYOUT_MAX_RANK];
  for (int d = 0; d < rank; d++)
    order[d] = axis_of(op->program, "axis", given->integers[d], rank);
  return build_permute(op->inputs[0], order);
}

/* ---- Reshaping ---- */

/* A number of elements, factored so that run-time extents can cancel. */
typedef struct {
  int64_t scale;
  VECTOR(const Index *) factors;
} Product;

static void multiply(Product *product, const Index *length) {
  Arena *arena = length->pool->arena;
  int64_t scale = 1;
  if (index_is_constant(length)) {
    scale = length->max;
  } else if (length->kind == INDEX_MUL) {
    multiply(product, length->a);
    multiply(product, length->b);
  } else if (index_divisor(length) > 1) {
    scale = index_divisor(length);
    multiply(product, index_over(length, scale));
  } else {
    PUSH(arena, product->factors, length);
  }
  if (__builtin_mul_overflow(product->scale, scale, &product->scale))
    arena_abandon(arena, INVALID("the shape is too large"));
}

static Product product_of(const Shape *shape) {
  Product product = {.scale = 1};
  for (int d = 0; d < shape->rank; d++)
    multiply(&product, shape->dims[d]);
  return product;
}

/* The elements of `whole` over those of `part`, or NULL if that is not always a whole number. */
static const Index *quotient(Program *program, const Shape *whole, const Shape *part) {
  const Product above = product_of(whole), below = product_of(part);
  if (!below.scale || above.scale % below.scale)
    return NULL;
  const Index *result = constant(program, above.scale / below.scale);
  int cancelled = 0;
  FOR_EACH (factor, above.factors) {
    int i = 0;
    while (i < below.factors.count && below.factors.items[i] != *factor)
      i++;
    if (i < below.factors.count) {
      below.factors.items[i] = NULL;
      cancelled++;
    } else {
      result = index_mul(result, *factor);
    }
  }
  return cancelled == below.factors.count ? result : NULL;
}

static bool has_computed_extent(const Op *op, int dim) {
  const clgen_tensor *output = &op->source->outputs[0];
  return dim < output->rank && output->extents[dim] == CLGEN_UNKNOWN;
}

/* A length from an attribute, unless the output declares a run-time extent in its place. */
static const Index *requested_length(const Op *op, const char *name, int dim) {
  const Index *extent = op_declared_extent(op, dim);
  return extent ? extent : checked_length(op->program, name, op_attribute(op, name)->integers[dim]);
}

static Node *reshape(Op *op) {
  Program *program = op->program;
  const Shape *source = &op->inputs[0]->shape;
  const clgen_attribute *lengths = op_attribute(op, "shape");
  Shape shape = {0};
  int open = -1;
  for (int d = 0; (size_t)d < lengths->count; d++) {
    if (lengths->integers[d] == 0 && op_int(op, "special_zero")) {
      REQUIRE(program, d < source->rank, "shape copies dimension %d, which src lacks", d);
      shape_append(&shape, source->dims[d]);
    } else if (!op_declared_extent(op, d) &&
               (lengths->integers[d] == -1 || has_computed_extent(op, d))) {
      REQUIRE(program, open < 0, "shape leaves more than one dimension open");
      open = d;
      shape_append(&shape, constant(program, 1));
    } else {
      shape_append(&shape, requested_length(op, "shape", d));
    }
  }
  const Index *rest = quotient(program, source, &shape);
  const bool is_empty = open < 0 && !product_of(source).scale && !product_of(&shape).scale;
  REQUIRE(program, is_empty || (rest && (open >= 0 || index_is(rest, 1))),
          "%s cannot be reshaped to %s%s", shape_text(program->arena, source),
          shape_text(program->arena, &shape), open < 0 ? "" : " with a dimension left open");
  if (open >= 0)
    shape.dims[open] = rest;
  return build_reshape(op->inputs[0], &shape);
}

/* ---- Joining and cutting ---- */

static Node *concat(Op *op) {
  Shape expected = op->inputs[0]->shape;
  const int axis = op_axis(op, "axis", expected.rank);
  for (int i = 1; i < op->input_count; i++) {
    if (axis < op->inputs[i]->shape.rank)
      expected.dims[axis] = op->inputs[i]->shape.dims[axis];
    require_shape(op->inputs[i], "an input", &expected);
  }
  return concat_create(op->inputs, op->input_count, axis, op_type(op, 0));
}

static Node *slice(Op *op) {
  Node *src = op->inputs[0];
  const int axis = op_axis(op, "axis", src->shape.rank);
  const int64_t step = op_step(op);
  const Index *start = op_position(op, "start", src->shape.dims[axis]);
  const Index *room = index_sub(op_position(op, "end", src->shape.dims[axis]), start);
  const Index *length = index_ceil_over(index_max(room, constant(op->program, 0)), step);
  Shape shape = src->shape;
  if (op_declared_extent(op, axis)) {
    REQUIRE(op->program,
            index_is(index_less(length, op_declared_extent(op, axis)), 0) ||
                length == op_declared_extent(op, axis),
            "the output's run-time extent could reach past the end");
    length = op_declared_extent(op, axis);
  }
  shape.dims[axis] = length;
  Point source = point_of(&shape);
  source.at[axis] = index_mad(source.at[axis], step, start);
  return build_view(src, &shape, &source);
}

static Node *flip(Op *op) {
  Node *src = op->inputs[0];
  const DimSet dims = dims_of(op->program, op_attribute(op, "axes"), src->shape.rank);
  Point source = point_of(&src->shape);
  for (int d = 0; d < src->shape.rank; d++)
    if (dims & dim_bit(d))
      source.at[d] = index_sub(index_plus(src->shape.dims[d], -1), source.at[d]);
  return build_view(src, &src->shape, &source);
}

static Node *roll(Op *op) {
  Node *src = op->inputs[0];
  const int axis = op_axis(op, "axis", src->shape.rank);
  const int64_t length = fixed_length(op->program, src->shape.dims[axis], "a rolled dimension");
  if (length == 0)
    return src;
  Point source = point_of(&src->shape);
  source.at[axis] =
      index_modulo(index_plus(source.at[axis], -(op_int(op, "shift") % length)), length);
  return build_view(src, &src->shape, &source);
}

static Node *unfold(Op *op) {
  Node *src = op->inputs[0];
  Shape shape = src->shape;
  const int axis = op_axis(op, "axis", shape.rank);
  const int64_t step = op_step(op);
  const Index *size = checked_length(op->program, "size", op_int(op, "size"));
  REQUIRE(op->program, size->max <= shape.dims[axis]->min, "size is longer than the axis");
  shape.dims[axis] = index_plus(index_over(index_sub(shape.dims[axis], size), step), 1);
  shape_append(&shape, size);
  Point source = point_of(&shape);
  source.at[axis] = index_mad(source.at[axis], step, source.at[shape.rank - 1]);
  return build_view(src, &shape, &source);
}

static int64_t pad_length(const Op *op, const char *name, int dim) {
  const clgen_attribute *pads = op_attribute(op, name);
  REQUIRE(op->program, pads->count == (size_t)op->inputs[0]->shape.rank,
          "%s needs a value for each dimension", name);
  REQUIRE(op->program, pads->integers[dim] > INT32_MIN && pads->integers[dim] <= INT32_MAX,
          "%s holds %" PRId64 ", which does not fit s32", name, pads->integers[dim]);
  return pads->integers[dim];
}

/* Brings a coordinate that is at most `reach` outside back among the elements. */
static const Index *folded(const Op *op, const Index *at, const Index *length, int64_t reach) {
  const Index *last = index_plus(length, -1);
  const bool reflects = op_chose(op, "mode", "reflect");
  REQUIRE(op->program, length->min > (reflects ? reach : 0),
          "a dimension of %" PRId64 " elements is too short for such padding", length->min);
  if (op_chose(op, "mode", "circular"))
    return index_mod(at, length);
  if (reflects) {
    at = index_max(at, index_times(at, -1));
    at = index_min(at, index_sub(index_times(last, 2), at));
  }
  return index_min(index_max(at, constant(op->program, 0)), last);
}

static Node *pad(Op *op) {
  Node *src = op->inputs[0];
  Shape shape = src->shape;
  Point source = {0};
  const Index *mask = constant(op->program, 1);
  for (int d = 0; d < shape.rank; d++) {
    const int64_t before = pad_length(op, "pads_begin", d), after = pad_length(op, "pads_end", d);
    shape.dims[d] = index_plus(shape.dims[d], before + after);
    REQUIRE(op->program, shape.dims[d]->min >= 0, "the pads cut more than dimension %d has", d);
    source.at[d] = index_plus(shape_axis(&shape, d), -before);
    if (before <= 0 && after <= 0)
      continue;
    if (op_chose(op, "mode", "constant"))
      mask = index_and(mask, index_within(source.at[d], src->shape.dims[d]));
    else
      source.at[d] = folded(op, source.at[d], src->shape.dims[d], max64(before, after));
  }
  const Expr *fill = computed_as(op_number(op, "value"), src->type);
  return build_map(NULL, op_type(op, 0), &shape, expr_where(mask, expr_read(src, source.at), fill));
}

/* ---- Making up elements ---- */

/* The `shape` attribute. Where it holds -1, `like` gives the length, lined up from the end. */
static Shape requested_shape(const Op *op, const Node *like) {
  const clgen_attribute *lengths = op_attribute(op, "shape");
  Shape shape = {0};
  for (int d = 0; (size_t)d < lengths->count; d++) {
    const int64_t from = like ? d + like->shape.rank - (int64_t)lengths->count : -1;
    shape_append(&shape, lengths->integers[d] == -1 && from >= 0 && !op_declared_extent(op, d)
                             ? like->shape.dims[from]
                             : requested_length(op, "shape", d));
  }
  return shape;
}

static Node *expand(Op *op) {
  const Shape shape = requested_shape(op, op->inputs[op->input_count - 1]);
  return build_map(NULL, op_type(op, 0), &shape, element(op->inputs[0], &shape));
}

static Node *full(Op *op) {
  const Shape shape = requested_shape(op, op_input(op, 0));
  return build_map(NULL, op_type(op, 0), &shape, op_number(op, "value"));
}

static const Expr *coordinate(const Op *op, const Shape *shape) {
  const Index *position = shape_axis(shape, op_axis(op, "axis", shape->rank));
  const bool is_wide = op_type(op, 0) == CLGEN_S64 || position->max > INT32_MAX;
  return expr_of_index(op->program, is_wide ? CLGEN_S64 : CLGEN_S32, position);
}

static Node *generate_index(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  return build_map(NULL, op_type(op, 0), shape, coordinate(op, shape));
}

static Node *iota(Op *op) {
  const Shape shape = requested_shape(op, op_input(op, 0));
  const DType type = op_type(op, 0);
  const Expr *steps = expr_mul(coordinate(op, &shape), computed_as(op_number(op, "step"), type));
  return build_map(NULL, type, &shape, expr_add(steps, computed_as(op_number(op, "start"), type)));
}

/* ---- Dropout ---- */

static const Function random_word = {"RandomWord", "long seed, long offset, long i",
                                     "philox_word(seed, offset, i)", CLGEN_S64};
/* The least word above rate * (2^32 - 1), which f32 could not hold itself. */
static const Function least_kept = {"LeastKeptWord", "float rate",
                                    "max(convert_long_sat_rtp(rate * 4294967296.0f), 1L)",
                                    CLGEN_S64};
static const Function kept_scale = {"KeptScale", "float rate", "rate == 1 ? 0.0f : 1 / (1 - rate)",
                                    CLGEN_F32};

static Node *dropout(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const Index *position =
      index_flatten(&op->program->indices, shape->rank, point_of(shape).at, shape->dims);
  const Expr *const counter[] = {op_scalar_input(op, 1, CLGEN_S64),
                                 op_scalar_input(op, 2, CLGEN_S64),
                                 expr_of_index(op->program, CLGEN_S64, position)};
  const Expr *rate = op_scalar_input(op, 3, CLGEN_F32);
  const Expr *is_kept = expr_binary(SCALAR_LESS_EQUAL, call(&least_kept, rate),
                                    expr_call(&random_word, COUNT_OF(counter), counter));
  Node *mask = op->outputs[1] = build_step("mask", shape, is_kept);
  const Expr *scaled = expr_mul(element(op->inputs[0], shape), call(&kept_scale, rate));
  return build_map(NULL, op_type(op, 0), shape,
                   expr_select(element(mask, shape), scaled, expr_real(op->program, 0)));
}

#define SHAPE REQUIRED(INTS, "shape")

static const OpRow rows[] = {
    {"Reorder", "src", "dst", reorder, .summary = "The same values in the output's layout."},
    {"StaticTranspose", "src", "dst", transpose,
     "Dimension d of the result is dimension `order[d]` of src.",
     .attributes = {REQUIRED(INTS, "order")}},
    {"StaticReshape", "src", "dst", reshape,
     "One length may be -1. With special_zero, a 0 copies the length that src has in that place.",
     .attributes = {SHAPE, BOOL("special_zero", false)}},
    {"Concat", "src+", "dst", concat, "Joins its inputs along axis.",
     .attributes = {REQUIRED(INT, "axis")}},
    {"GenIndex", "src", "dst", generate_index, "Each element's coordinate along axis.",
     .attributes = {REQUIRED(INT, "axis")}},
    {"Dropout", "src seed offset rate", "dst mask?", dropout,
     .summary = "Keeps row-major element i, scaled by `1 / (1 - rate)`, if word i of oneDNN's "
                "Philox-4x32-10 stream exceeds `rate * (2^32 - 1)`."},
    {"Slice", "src", "dst", slice,
     "Python's `src[start:end:step]` along axis, with a positive step. A run-time extent that the "
     "output declares for the axis shortens it.",
     .attributes = {INT("axis", 0), INT("start", 0), INT("end", INT64_MAX), INT("step", 1)},
     .is_extension = true},
    {"Flip", "src", "dst", flip, "Reverses the axes.", .attributes = {REQUIRED(INTS, "axes")},
     .is_extension = true},
    {"Roll", "src", "dst", roll, "Moves elements shift places up the axis, wrapping around.",
     .attributes = {INT("axis", 0), REQUIRED(INT, "shift")}, .is_extension = true},
    {"Unfold", "src", "dst", unfold,
     "Windows of size elements, one at every step along axis, in a new last dimension.",
     .attributes = {INT("axis", 0), REQUIRED(INT, "size"), INT("step", 1)}, .is_extension = true},
    {"Pad", "src", "dst", pad, "The pads have a value for every dimension. A negative one cuts.",
     .attributes = {REQUIRED(INTS, "pads_begin"), REQUIRED(INTS, "pads_end"),
                    CHOICE("mode", "constant reflect replicate circular"), FLOAT("value", 0)},
     .is_extension = true},
    {"Expand", "src like?", "dst", expand,
     "Broadcasts to shape. Without like, a -1 keeps the length in src.", .attributes = {SHAPE},
     .is_extension = true},
    {"Full", "like?", "dst", full, "value in every element.",
     .attributes = {SHAPE, FLOAT("value", 0)}, .is_extension = true},
    {"Iota", "like?", "dst", iota, "`start + step * i`, where i is the coordinate along axis.",
     .attributes = {SHAPE, INT("axis", -1), FLOAT("start", 0), FLOAT("step", 1)},
     .is_extension = true},
};

const OpFamily movement_ops = {
    "Moving and making data",
    "In a `shape` attribute, a run-time extent that the output declares replaces the length in its "
    "place. Given an input `like`, whose values are never read, a -1 takes that input's length, "
    "counting dimensions from the end.",
    rows, COUNT_OF(rows)};
