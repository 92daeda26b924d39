/* Interpolation, one spatial dimension at a time. */
#include "ir/ops/window.h"

/* Element `o` of the result lies at (slope * o + offset) / unit in the source, exactly. */
typedef struct {
  int64_t size, resized, slope, offset, unit;
} Mapping;

static Mapping mapping_of(const Op *op, const Index *size, const Index *resized) {
  const int64_t from = fixed_length(op->program, size, "a resized dimension");
  const int64_t to = fixed_length(op->program, resized, "a resized dimension");
  REQUIRE(op->program, from > 0 && to > 0, "%" PRId64 " elements cannot be resized to %" PRId64,
          from, to);
  const char *const key = "coordinate_transformation_mode";
  if (op_chose(op, key, "align_corners"))
    return (Mapping){from, to, from - 1, 0, max64(to - 1, 1)};
  if (op_chose(op, key, "asymmetric"))
    return (Mapping){from, to, from, 0, to};
  return (Mapping){from, to, 2 * from, from - to, 2 * to};
}

/* The source elements on either side of a result, and the weight of the upper one. */
typedef struct {
  const Index *lower, *upper;
  const Expr *fraction;
} Neighbours;

static Neighbours neighbours_of(const Op *op, const Mapping *mapping, const Index *which) {
  Program *program = op->program;
  const Index *place = index_plus(index_times(which, mapping->slope), mapping->offset);
  if (op_chose(op, "mode", "nearest") &&
      !op_chose(op, "coordinate_transformation_mode", "asymmetric"))
    place = index_plus(place, mapping->unit / 2);
  place = index_min(index_max(place, constant(program, 0)),
                    constant(program, (mapping->size - 1) * mapping->unit));
  const Index *lower = index_over(place, mapping->unit);
  if (op_chose(op, "mode", "nearest"))
    return (Neighbours){lower, lower, expr_real(program, 0)};
  return (Neighbours){
      lower, index_min(index_plus(lower, 1), constant(program, mapping->size - 1)),
      expr_mul(expr_of_index(program, CLGEN_F32, index_modulo(place, mapping->unit)),
               expr_real(program, 1 / (float)mapping->unit))};
}

static const Expr *blend(const Neighbours *near, const Expr *lower, const Expr *upper) {
  if (near->lower == near->upper)
    return lower;
  const Expr *rest = expr_sub(expr_real(lower->program, 1), near->fraction);
  return expr_add(expr_mul(lower, rest), expr_mul(upper, near->fraction));
}

static Node *resize(const Op *op, Node *node, int dim, const Index *resized) {
  const Mapping mapping = mapping_of(op, node->shape.dims[dim], resized);
  Shape shape = node->shape;
  shape.dims[dim] = resized;
  Point lower = point_of(&shape), upper = lower;
  const Neighbours near = neighbours_of(op, &mapping, lower.at[dim]);
  lower.at[dim] = near.lower;
  upper.at[dim] = near.upper;
  if (near.lower == near.upper)
    return build_view(node, &shape, &lower);
  return build_step("resized", &shape,
                    blend(&near, expr_read(node, lower.at), expr_read(node, upper.at)));
}

static Shape resized_lengths(const Op *op, const Shape *sizes) {
  Shape declared;
  if (op_declared_shape(op, &declared)) {
    declared = window_gradient_shape(op, "sizes");
    return spatial_shape(op->program, &declared);
  }
  const clgen_attribute *lengths = op_attribute(op, "sizes"), *scales = op_attribute(op, "scales");
  SUPPORT_ONLY(op->program, !op_input(op, 1),
               "sizes that come as an input need the output's shape to be declared");
  REQUIRE(op->program, (lengths->count ? lengths : scales)->count == (size_t)sizes->rank,
          "sizes or scales needs a value for each spatial dimension");
  Shape resized = shape_of_list(op->program, lengths);
  for (int d = resized.rank; d < sizes->rank; d++) {
    const float length = (float)sizes->dims[d]->max * scales->reals[d];
    REQUIRE(op->program, length >= 0 && length < 0x1p31F, "scales holds an impossible value");
    shape_append(&resized, constant(op->program, (int64_t)length));
  }
  const Shape whole = with_spatial(&op->inputs[0]->shape, &resized);
  return spatial_shape(op->program, &whole);
}

static Node *interpolate(Op *op) {
  Node *node = channels_first(op, op->inputs[0]);
  const Shape sizes = spatial_shape(op->program, &node->shape);
  const Shape resized = resized_lengths(op, &sizes);
  for (int d = 0; d < sizes.rank; d++)
    if (sizes.dims[d] != resized.dims[d])
      node = resize(op, node, FIRST_SPATIAL + d, resized.dims[d]);
  return channels_back(op,
                       build_map(NULL, op_type(op, 0), &node->shape, element(node, &node->shape)));
}

/* Each source element sums over the results that lie less than one element away. */
static Node *resize_gradient(const Op *op, Node *diff, int dim, const Index *size) {
  Program *program = op->program;
  const Mapping mapping = mapping_of(op, size, diff->shape.dims[dim]);
  Shape shape = diff->shape;
  shape.dims[dim] = size;
  Point source = point_of(&shape);
  const Index *here = source.at[dim];
  const int64_t most = mapping.slope ? ceil_div(2 * mapping.unit, mapping.slope) : mapping.resized;
  const Shape extents = {1, {constant(program, min64(most, mapping.resized))}};
  const Index *which = expr_bound_axis(&extents, 0);
  if (most < mapping.resized) {
    const Index *edge = index_plus(index_times(here, mapping.unit), -mapping.unit - mapping.offset);
    const Index *first = index_plus(index_over(edge, mapping.slope), 1);
    which = index_add(which, index_max(first, constant(program, 0)));
  }
  source.at[dim] = which;

  const Neighbours near = neighbours_of(op, &mapping, which);
  const Expr *weight =
      blend(&near, expr_of_index(program, CLGEN_F32, index_equal(near.lower, here)),
            expr_of_index(program, CLGEN_F32, index_equal(near.upper, here)));
  const Expr *term = expr_read_masked(diff, source.at, index_below(which, mapping.resized));
  return build_step("sum", &shape, expr_reduce(SCALAR_ADD, &extents, expr_mul(term, weight)));
}

static Node *interpolate_gradient(Op *op) {
  Node *src = channels_first(op, op->inputs[0]), *node = channels_first(op, op->inputs[1]);
  const Shape sizes = spatial_shape(op->program, &src->shape);
  const Shape resized = spatial_shape(op->program, &node->shape);
  for (int d = 0; d < sizes.rank && d < resized.rank; d++)
    if (sizes.dims[d] != resized.dims[d])
      node = resize_gradient(op, node, FIRST_SPATIAL + d, sizes.dims[d]);
  require_shape(node, "with channels first and resized, diff_dst", &src->shape);
  return channels_back(op,
                       build_map(NULL, op_type(op, 0), &src->shape, element(node, &src->shape)));
}

#define RESAMPLING                                                                                 \
  REQUIRED_CHOICE("mode", "nearest linear bilinear trilinear"), INTS("sizes"), FLOATS("scales"),   \
      CHOICE("coordinate_transformation_mode", "half_pixel align_corners asymmetric"), DATA_FORMAT

static const OpRow rows[] = {
    {"Interpolate", "src sizes?", "dst", interpolate,
     "The result's size is the declared one, or else comes from sizes or scales.",
     .attributes = {RESAMPLING}, .additions = "asymmetric"},
    {"InterpolateBackward", "src diff_dst sizes?", "diff_src", interpolate_gradient,
     "The gradient of Interpolate.", .attributes = {RESAMPLING}, .additions = "asymmetric"},
};

const OpFamily resampling_ops = {
    "Resampling",
    "Positions map by the ratio of the shapes, and `nearest` rounds halves up. `asymmetric` "
    "lines up the first elements and makes `nearest` round down, as PyTorch's does.",
    rows, COUNT_OF(rows)};
