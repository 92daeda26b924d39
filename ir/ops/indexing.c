/* Ops whose coordinates come from a tensor. */
#include "ir/ops/build.h"

/* The values of an input as positions below `end`. Any other value fails the execution. */
static Node *positions_below(const Op *op, int input, const Index *end) {
  Program *program = op->program;
  Node *indices = op->inputs[input];
  const char *name = op_input_name(program->arena, op->row, input);
  REQUIRE(program, !dtype_is_float(indices->type) && indices->type != CLGEN_BOOLEAN,
          "%s must hold integers", name);
  REQUIRE(program, end->max > 0 || !shape_max_volume(&indices->shape),
          "the axis has no room for any value of %s", name);
  const Expr *value = element(indices, &indices->shape),
             *zero = expr_integer(program, CLGEN_S32, 0);
  const Expr *limit = expr_of_index(program, end->max > INT32_MAX ? CLGEN_S64 : CLGEN_S32, end);
  if (op_int(op, "wrap_negative"))
    value = expr_select(expr_binary(SCALAR_LESS, value, zero), expr_add(value, limit), value);
  const Expr *fits = expr_binary(SCALAR_AND, expr_binary(SCALAR_LESS_EQUAL, zero, value),
                                 expr_binary(SCALAR_LESS, value, limit));
  const char *fault = formatted(program->arena, "%s: %s (tensor %" PRIu64 ") is out of range",
                                op_label(op->source).text, name, op->source->inputs[input].id);
  return build_step("positions", &indices->shape, expr_checked(value, fits, fault));
}

static const Index *as_position(const Expr *value, const Index *end) {
  return expr_as_index(value, 0, max64(end->max - 1, 0));
}

/* `shape` with one dimension replaced by all those of `inner`. */
static Shape spliced(const Shape *shape, int axis, const Shape *inner) {
  Shape result = shape_select(shape, dim_range(0, axis));
  for (int d = 0; d < inner->rank; d++)
    shape_append(&result, inner->dims[d]);
  for (int d = axis + 1; d < shape->rank; d++)
    shape_append(&result, shape->dims[d]);
  return result;
}

/* ---- Gathering ---- */

static Node *gather(Op *op) {
  Node *src = op->inputs[0];
  const int axis = op_axis(op, "axis", src->shape.rank);
  Node *positions = positions_below(op, 1, src->shape.dims[axis]);
  const Shape shape = spliced(&src->shape, axis, &positions->shape);
  const Point here = point_of(&shape);
  Point source = here;
  source.at[axis] = as_position(expr_read(positions, here.at + axis), src->shape.dims[axis]);
  for (int d = axis + 1; d < src->shape.rank; d++)
    source.at[d] = here.at[d + positions->shape.rank - 1];
  return build_view(src, &shape, &source);
}

/* Along every dimension but the axis, `part` has to lie within the first input. */
static void require_within(const Op *op, const Shape *part, int axis) {
  const Shape *whole = &op->inputs[0]->shape;
  bool fits = part->rank == whole->rank;
  for (int d = 0; fits && d < whole->rank; d++)
    fits = d == axis || index_is(index_less(whole->dims[d], part->dims[d]), 0);
  REQUIRE(op->program, fits, "indices of shape %s do not lie within %s",
          shape_text(op->program->arena, part), shape_text(op->program->arena, whole));
}

static Node *gather_elements(Op *op) {
  Node *src = op->inputs[0];
  const int axis = op_axis(op, "axis", src->shape.rank);
  Node *positions = positions_below(op, 1, src->shape.dims[axis]);
  const Shape *shape = &positions->shape;
  require_within(op, shape, axis);
  Point source = point_of(shape);
  source.at[axis] = as_position(element(positions, shape), src->shape.dims[axis]);
  return build_view(src, shape, &source);
}

/* ---- Scattering ----
 *
 * Each element of the result looks through the updates along the axis for those that name it. That
 * needs no atomics, and gives the same bits every time. */

typedef struct {
  int axis;
  Node *positions, *updates; /* of the rank of src; the positions may broadcast */
} Updates;

/* The mask of the points of `shape` that have a counterpart in `part`, apart from the axis. */
static const Index *covered(Program *program, const Shape *shape, const Shape *part, int axis) {
  const Index *mask = constant(program, 1);
  for (int d = 0; d < shape->rank; d++)
    if (d != axis && shape->dims[d] != part->dims[d])
      mask = index_and(mask, index_less(shape_axis(shape, d), part->dims[d]));
  return mask;
}

/* Folds the updates that name each point of `shape` or, without `values`, their numbers. */
static Node *fold_matches(const Updates *given, const Shape *shape, ScalarOp op, Node *values) {
  Program *program = given->updates->program;
  const Shape *region = values ? &values->shape : &given->positions->shape;
  const Shape extents = shape_select(region, dim_bit(given->axis));
  Point source = point_of(shape);
  const Expr *here = expr_of_index(program, CLGEN_S64, source.at[given->axis]);
  source.at[given->axis] = expr_bound_axis(&extents, 0);
  const Expr *term = values ? expr_read(values, source.at)
                            : expr_of_index(program, CLGEN_S64, source.at[given->axis]);
  term = computed_as(term, term->type == CLGEN_BOOLEAN ? CLGEN_S32 : term->type);
  const Expr *nothing = identity_of(program, op, term->type);
  const Expr *matches = expr_binary(SCALAR_EQUAL, expr_read(given->positions, source.at), here);
  term = expr_where(covered(program, shape, region, given->axis),
                    expr_select(matches, term, nothing), nothing);
  return build_step(values ? "total" : "latest", shape, expr_reduce(op, &extents, term));
}

static const Expr *replaced(const Updates *given, Node *src) {
  Program *program = src->program;
  const Shape *shape = &src->shape, *region = &given->updates->shape;
  Shape targets = given->positions->shape;
  targets.dims[given->axis] = shape->dims[given->axis];
  Point source = point_of(shape);
  const Expr *latest = expr_read(fold_matches(given, &targets, SCALAR_MAX, NULL), source.at);
  source.at[given->axis] = as_position(latest, region->dims[given->axis]);
  const Expr *old = element(src, shape);
  const Expr *is_new = expr_binary(SCALAR_LESS_EQUAL, expr_integer(program, CLGEN_S64, 0), latest);
  return expr_where(covered(program, shape, region, given->axis),
                    expr_select(is_new, expr_read(given->updates, source.at), old), old);
}

static Node *apply_updates(const Op *op, const Updates *given) {
  static const struct {
    const char *name;
    ScalarOp op;
  } reductions[] = {
      {"add", SCALAR_ADD}, {"mul", SCALAR_MUL}, {"max", SCALAR_MAX}, {"min", SCALAR_MIN}};
  Node *src = op->inputs[0];
  const Shape *shape = &src->shape;
  for (int i = 0; i < COUNT_OF(reductions); i++)
    if (op_chose(op, "reduction", reductions[i].name)) {
      Node *total = fold_matches(given, shape, reductions[i].op, given->updates);
      return build_map(NULL, op_type(op, 0), shape,
                       expr_binary(reductions[i].op, element(src, shape), element(total, shape)));
    }
  return build_map(NULL, op_type(op, 0), shape, replaced(given, src));
}

static Node *scatter(Op *op) {
  Shape shape = op->inputs[0]->shape;
  const int axis = op_axis(op, "axis", shape.rank);
  Node *positions = positions_below(op, 1, shape.dims[axis]);
  const Shape expected = spliced(&shape, axis, &positions->shape);
  require_shape(op->inputs[2], "updates", &expected);
  shape.dims[axis] = shape_volume(&op->program->indices, &positions->shape);
  const Shape line = shape_collapse(op->program, &shape, ~dim_bit(axis));
  return apply_updates(
      op, &(Updates){axis, build_reshape(positions, &line), build_reshape(op->inputs[2], &shape)});
}

static Node *scatter_elements(Op *op) {
  const Shape *shape = &op->inputs[0]->shape;
  const int axis = op_axis(op, "axis", shape->rank);
  Node *positions = positions_below(op, 1, shape->dims[axis]), *updates = op->inputs[2];
  require_within(op, &positions->shape, axis);
  updates =
      build_map("updates", updates->type, &positions->shape, element(updates, &positions->shape));
  return apply_updates(op, &(Updates){axis, positions, updates});
}

static Node *slice_update(Op *op) {
  Program *program = op->program;
  Node *src = op->inputs[0], *update = op->inputs[1];
  const Shape *shape = &src->shape;
  const int axis = op_axis(op, "axis", shape->rank);
  Shape expected = *shape;
  if (axis < update->shape.rank)
    expected.dims[axis] = update->shape.dims[axis];
  require_shape(update, "update", &expected);
  const Index *count = expected.dims[axis];
  if (count->max == 0)
    return src;

  const int64_t step = count->max > 1 ? op_step(op) : 1;
  REQUIRE(program, count->max - 1 <= shape->dims[axis]->max / step, "update is too long");
  const Index *starts = index_sub(shape->dims[axis], index_times(index_plus(count, -1), step));
  const Index *start = op_position(op, "start", shape->dims[axis]);
  if (op_input(op, 2)) {
    op_scalar_input(op, 2, CLGEN_S64);
    Node *position = positions_below(op, 2, starts);
    start = as_position(element(position, &position->shape), starts);
  } else {
    REQUIRE(program, index_is(index_less(start, starts), 1), "update reaches past the end of src");
  }
  Point source = point_of(shape);
  const Index *offset = index_sub(source.at[axis], start);
  source.at[axis] = index_over(offset, step);
  const Index *mask =
      index_and(index_within(source.at[axis], count), index_below(index_modulo(offset, step), 1));
  return build_map(NULL, op_type(op, 0), shape,
                   expr_where(mask, expr_read(update, source.at), element(src, shape)));
}

#define INDEXING INT("axis", 0), BOOL("wrap_negative", false)
#define SCATTERING INDEXING, CHOICE("reduction", "none add mul max min")

static const OpRow rows[] = {
    {"Gather", "src indices", "dst", gather,
     "Picks positions along axis, whose dimension is replaced by those of indices. With axis 0, an "
     "embedding.",
     .attributes = {INDEXING}, .is_extension = true},
    {"GatherElements", "src indices", "dst", gather_elements,
     "PyTorch's gather: each index replaces its own coordinate along axis.",
     .attributes = {INDEXING}, .is_extension = true},
    {"Scatter", "src indices updates", "dst", scatter,
     "Puts updates where Gather would take them from: index_copy, or with `add`, index_add and the "
     "gradient of an embedding.",
     .attributes = {SCATTERING}, .is_extension = true},
    {"ScatterElements", "src indices updates", "dst", scatter_elements,
     "Puts updates, broadcast to the shape of indices, where GatherElements would take them from.",
     .attributes = {SCATTERING}, .is_extension = true},
    {"SliceUpdate", "src update start?", "dst", slice_update,
     "src, with update at every step-th position along axis from start on. The one-element input, "
     "if given, replaces the attribute.",
     .attributes = {INT("axis", 0), INT("start", 0), INT("step", 1)}, .is_extension = true},
};

const OpFamily indexing_ops = {
    "Indexing",
    "An index out of range touches no memory outside its tensor, and makes `clgen_stream_wait` "
    "fail. wrap_negative counts negative indices from the end. Where indices repeat, the last "
    "update wins. A scatter takes time in proportion to the elements of src times the indices "
    "along the axis.",
    rows, COUNT_OF(rows)};
