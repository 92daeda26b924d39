#include "ir/ops/build.h"

#include "ir/tensor.h"

/* ---- Shapes and coordinates ---- */

const Index *constant(Program *program, int64_t value) {
  return index_constant(&program->indices, value);
}

Point point_of(const Shape *shape) {
  Point point = {0};
  shape_axes(shape, point.at);
  return point;
}

Point bound_point_of(const Shape *extents) {
  Point point = {0};
  for (int d = 0; d < extents->rank; d++)
    point.at[d] = expr_bound_axis(extents, d);
  return point;
}

int axis_of(Program *program, const char *name, int64_t axis, int rank) {
  REQUIRE(program, axis >= -rank && axis < rank, "%s %" PRId64 " is out of range for rank %d", name,
          axis, rank);
  return (int)(axis < 0 ? axis + rank : axis);
}

DimSet dims_of(Program *program, const clgen_attribute *axes, int rank) {
  DimSet dims = 0;
  for (size_t i = 0; i < axes->count; i++)
    dims |= dim_bit(axis_of(program, "axis", axes->integers[i], rank));
  return dims;
}

int64_t fixed_length(Program *program, const Index *length, const char *what) {
  SUPPORT_ONLY(program, index_is_constant(length), "%s cannot be a run-time extent", what);
  return length->max;
}

const Index *checked_length(Program *program, const char *name, int64_t length) {
  REQUIRE(program, length >= 0 && length <= TENSOR_MAX_ELEMENTS,
          "%s holds %" PRId64 ", which is not a possible length", name, length);
  return constant(program, length);
}

void shape_append(Shape *shape, const Index *length) {
  if (shape->rank == LAYOUT_MAX_RANK)
    arena_abandon(length->pool->arena, UNSUPPORTED("the result has too many dimensions"));
  shape->dims[shape->rank++] = length;
}

static void require_possible(Program *program, const Shape *shape) {
  int64_t bounds[LAYOUT_MAX_RANK];
  for (int d = 0; d < shape->rank; d++)
    bounds[d] = shape->dims[d]->max;
  REQUIRE(program, tensor_volume_fits(shape->rank, bounds), "a tensor of shape %s is too large",
          shape_text(program->arena, shape));
}

Shape shape_of_list(Program *program, const clgen_attribute *lengths) {
  Shape shape = {0};
  for (size_t i = 0; i < lengths->count; i++)
    shape_append(&shape, checked_length(program, lengths->name, lengths->integers[i]));
  require_possible(program, &shape);
  return shape;
}

DimSet shape_longer_dims(const Shape *shape) {
  DimSet longer = 0;
  for (int d = 0; d < shape->rank; d++)
    longer |= index_is(shape->dims[d], 1) ? 0 : dim_bit(d);
  return longer;
}

Shape shape_select(const Shape *shape, DimSet dims) {
  Shape selected = {0};
  for (int d = 0; d < shape->rank; d++)
    if (dims & dim_bit(d))
      shape_append(&selected, shape->dims[d]);
  return selected;
}

Shape shape_collapse(Program *program, const Shape *shape, DimSet dims) {
  Shape collapsed = *shape;
  for (int d = 0; d < shape->rank; d++)
    if (dims & dim_bit(d))
      collapsed.dims[d] = constant(program, 1);
  return collapsed;
}

/* Which dimension lands in place `d` when one moves and the others close up. */
static int moved_from(int d, int from, int to) {
  if (d == to)
    return from;
  const int among_others = d - (d > to);
  return among_others + (among_others >= from);
}

Shape shape_move_axis(const Shape *shape, int from, int to) {
  Shape moved = *shape;
  for (int d = 0; d < shape->rank; d++)
    moved.dims[d] = shape->dims[moved_from(d, from, to)];
  return moved;
}

Shape shape_broadcast(Program *program, const Shape *a, const Shape *b) {
  const Shape *shorter = a->rank < b->rank ? a : b;
  Shape result = *(shorter == a ? b : a);
  for (int d = 0; d < shorter->rank; d++) {
    const Index **length = &result.dims[result.rank - shorter->rank + d];
    if (index_is(*length, 1))
      *length = shorter->dims[d];
    REQUIRE(program, *length == shorter->dims[d] || index_is(shorter->dims[d], 1),
            "shapes %s and %s do not broadcast", shape_text(program->arena, a),
            shape_text(program->arena, b));
  }
  return result;
}

void require_shape(const Node *node, const char *what, const Shape *shape) {
  Arena *arena = node->program->arena;
  REQUIRE(node->program, shape_equal(&node->shape, shape), "%s has shape %s, where %s is needed",
          what, shape_text(arena, &node->shape), shape_text(arena, shape));
}

/* ---- Expressions ---- */

const Expr *element(Node *node, const Shape *shape) {
  Program *program = node->program;
  const Shape both = shape_broadcast(program, &node->shape, shape);
  REQUIRE(program, shape_equal(&both, shape), "shape %s does not broadcast to %s",
          shape_text(program->arena, &node->shape), shape_text(program->arena, shape));
  Point point = point_of(&node->shape);
  for (int d = 0; d < node->shape.rank; d++)
    if (!index_is(node->shape.dims[d], 1))
      point.at[d] = shape_axis(shape, shape->rank - node->shape.rank + d);
  return expr_read(node, point.at);
}

const Expr *computed_as(const Expr *value, DType type) {
  return expr_cast(value, dtype_info(type)->computed_as);
}

const Expr *real_element(Node *node, const Shape *shape) {
  return computed_as(element(node, shape), CLGEN_F32);
}

const Expr *widened(const Expr *value, DType type) {
  const bool holds_more = dtype_is_float(type) || (type == CLGEN_S64 && value->type != CLGEN_F32);
  return holds_more ? computed_as(value, type) : value;
}

const Expr *identity_of(Program *program, ScalarOp op, DType type) {
  return expr_identity(&(Expr){.type = type, .program = program, .op = op});
}

const Expr *call(const Function *function, const Expr *argument) {
  return expr_call(function, 1, &argument);
}

const Expr *position_if_equal(const Expr *value, const Expr *extreme, const Index *position) {
  Program *program = value->program;
  const DType type = position->max < INT32_MAX ? CLGEN_S32 : CLGEN_S64;
  const Expr *here = expr_of_index(program, type, position);
  const Expr *if_number = expr_select(expr_binary(SCALAR_EQUAL, value, extreme), here,
                                      identity_of(program, SCALAR_MIN, type));
  return expr_select(expr_binary(SCALAR_EQUAL, value, value), if_number, here);
}

/* ---- Nodes ---- */

Node *build_map(const char *name, DType type, const Shape *shape, const Expr *value) {
  require_possible(value->program, shape);
  if (shape_max_volume(shape) == 0) /* it needs nothing that it would read */
    value = expr_integer(value->program, type, 0);
  Node *node = program_node(value->program, type, shape, value);
  if (name)
    node->name = name;
  return node;
}

Node *build_step(const char *name, const Shape *shape, const Expr *value) {
  return build_map(name, value->type, shape, value);
}

Node *build_widen(Node *node, DType type) {
  const Expr *value = element(node, &node->shape), *wide = widened(value, type);
  return wide == value ? node : build_step(node->name, &node->shape, wide);
}

Node *build_view(Node *node, const Shape *shape, const Point *point) {
  return build_map(node->name, node->type, shape, expr_read(node, point->at));
}

Node *build_permute(Node *node, const int *order) {
  Shape shape = node->shape;
  bool moves = false;
  for (int d = 0; d < shape.rank; d++) {
    shape.dims[d] = node->shape.dims[order[d]];
    moves |= order[d] != d;
  }
  Point source = {0};
  for (int d = 0; d < shape.rank; d++)
    source.at[order[d]] = shape_axis(&shape, d);
  return moves ? build_view(node, &shape, &source) : node;
}

Node *build_move_axis(Node *node, int from, int to) {
  int order[LAYOUT_MAX_RANK] = {0};
  for (int d = 0; d < node->shape.rank; d++)
    order[d] = moved_from(d, from, to);
  return build_permute(node, order);
}

Node *build_reshape(Node *node, const Shape *shape) {
  Program *program = node->program;
  if (shape_equal(&node->shape, shape))
    return node;
  require_possible(program, shape);
  if (shape_max_volume(shape) == 0)
    return build_map(node->name, node->type, shape, expr_integer(program, node->type, 0));
  Point source = {0};
  shape_reindex(&program->indices, shape, point_of(shape).at, &node->shape, source.at);
  return build_view(node, shape, &source);
}

Node *build_split(Node *node, int dim, int64_t outer, const char *what) {
  Program *program = node->program;
  const Index *length = node->shape.dims[dim];
  REQUIRE(program, outer > 0 && index_divisor(length) % outer == 0,
          "%" PRId64 " %s do not split into %" PRId64 " groups", length->max, what, outer);
  Shape shape = {0};
  for (int d = 0; d < node->shape.rank; d++) {
    if (d == dim)
      shape_append(&shape, checked_length(program, "groups", outer));
    shape_append(&shape, d == dim ? index_over(length, outer) : node->shape.dims[d]);
  }
  return build_reshape(node, &shape);
}

Node *build_merge(Node *node, int dim) {
  Shape shape = shape_select(&node->shape, ~dim_bit(dim + 1));
  shape.dims[dim] = index_mul(node->shape.dims[dim], node->shape.dims[dim + 1]);
  return build_reshape(node, &shape);
}

Node *build_squeeze(Node *node, DimSet dims) {
  const Shape shape = shape_select(&node->shape, ~dims);
  return build_reshape(node, &shape);
}

Node *build_along(Node *values, const char *what, const Shape *like, DimSet dims) {
  Program *program = values->program;
  const Shape needed = shape_select(like, dims), shape = shape_collapse(program, like, ~dims);
  const Shape given_lengths = shape_select(&values->shape, shape_longer_dims(&values->shape));
  const Shape needed_lengths = shape_select(&needed, shape_longer_dims(&needed));
  const bool is_flat =
      given_lengths.rank == 1 && given_lengths.dims[0] == shape_volume(&program->indices, &needed);
  if (!is_flat && !shape_equal(&given_lengths, &needed_lengths))
    require_shape(values, what, &needed);
  return build_reshape(values, &shape);
}

Node *build_reduce(const char *name, ScalarOp op, Node *node, DimSet dims) {
  const Shape extents = shape_select(&node->shape, dims);
  const Shape shape = shape_collapse(node->program, &node->shape, dims);
  Point source = point_of(&shape);
  for (int d = 0, position = 0; d < shape.rank; d++)
    if (dims & dim_bit(d))
      source.at[d] = expr_bound_axis(&extents, position++);
  return build_step(name, &shape, expr_reduce(op, &extents, expr_read(node, source.at)));
}

Node *build_mean(const char *name, Node *node, DimSet dims) {
  Program *program = node->program;
  const Shape extents = shape_select(&node->shape, dims);
  const Expr *count = expr_of_index(program, CLGEN_F32, shape_volume(&program->indices, &extents));
  Node *sum = build_reduce("sum", SCALAR_ADD, build_widen(node, CLGEN_F32), dims);
  return build_step(name, &sum->shape, expr_div(element(sum, &sum->shape), count));
}

Node *channels_first(const Op *op, Node *data) {
  return build_move_axis(data, op_channel_axis(op, data), 1);
}

Node *channels_back(const Op *op, Node *data) {
  return build_move_axis(data, 1, op_channel_axis(op, data));
}
