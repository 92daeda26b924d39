/* The pieces that decompositions are made of. Those that check their arguments end the
 * decomposition with a message, as REQUIRE does. */
#ifndef IR_OPS_BUILD_H
#define IR_OPS_BUILD_H

#include "ir/ops/op.h"

/* These end the decomposition, and op_lower returns the status. */
#define REQUIRE(program, condition, ...)                                                           \
  ((condition) ? (void)0 : arena_abandon((program)->arena, INVALID(__VA_ARGS__)))
#define SUPPORT_ONLY(program, condition, ...)                                                      \
  ((condition) ? (void)0 : arena_abandon((program)->arena, UNSUPPORTED(__VA_ARGS__)))

/* ---- Shapes and coordinates ---- */

/* Bit d stands for dimension d. */
typedef unsigned DimSet;

typedef struct {
  const Index *at[LAYOUT_MAX_RANK];
} Point;

static inline DimSet dim_bit(int dim) {
  return 1U << dim;
}

/* From `first` up to, but not including, `end`. */
static inline DimSet dim_range(int first, int end) {
  return dim_bit(end) - dim_bit(first);
}

const Index *constant(Program *program, int64_t value);
/* The coordinates of a node of this shape, and those that a reduction over it runs through. */
Point point_of(const Shape *shape);
Point bound_point_of(const Shape *extents);
/* `axis` as one of `rank` dimensions, counting from the end if it is negative. */
int axis_of(Program *program, const char *name, int64_t axis, int rank);
/* A list of axes. */
DimSet dims_of(Program *program, const clgen_attribute *axes, int rank);
/* The length of a dimension that cannot be a run-time extent. */
int64_t fixed_length(Program *program, const Index *length, const char *what);
/* A length from an attribute. */
const Index *checked_length(Program *program, const char *name, int64_t length);

void shape_append(Shape *shape, const Index *length);
Shape shape_of_list(Program *program, const clgen_attribute *lengths);
/* Those that are not 1 long. */
DimSet shape_longer_dims(const Shape *shape);
/* Only these dimensions, and the same shape with these dimensions 1 long. */
Shape shape_select(const Shape *shape, DimSet dims);
Shape shape_collapse(Program *program, const Shape *shape, DimSet dims);
Shape shape_move_axis(const Shape *shape, int from, int to);
/* By NumPy's rules. */
Shape shape_broadcast(Program *program, const Shape *a, const Shape *b);
void require_shape(const Node *node, const char *what, const Shape *shape);

/* ---- Expressions ---- */

/* The element of `node` at each point of `shape`, to which it must broadcast. */
const Expr *element(Node *node, const Shape *shape);
/* The same value as an f32, s32, s64 or boolean: whichever `type` is computed as. */
const Expr *computed_as(const Expr *value, DType type);
const Expr *real_element(Node *node, const Shape *shape);
/* Converts `value` only where arithmetic in `type` can hold more. */
const Expr *widened(const Expr *value, DType type);
/* What a reduction gives over no elements. */
const Expr *identity_of(Program *program, ScalarOp op, DType type);
const Expr *call(const Function *function, const Expr *argument);
/* `position` where `value` is the extreme or NaN, and elsewhere the highest integer, so that a
 * minimum finds the first. */
const Expr *position_if_equal(const Expr *value, const Expr *extreme, const Index *position);

/* ---- Nodes ---- */

/* `name` says its role, and may be NULL. */
Node *build_map(const char *name, DType type, const Shape *shape, const Expr *value);
/* A step inside an op, of the type that `value` is computed as. */
Node *build_step(const char *name, const Shape *shape, const Expr *value);
Node *build_widen(Node *node, DType type);
/* Reads `node` at `point`, which is in terms of point_of(shape). */
Node *build_view(Node *node, const Shape *shape, const Point *point);
/* Dimension d of the result is dimension order[d] of the node. */
Node *build_permute(Node *node, const int *order);
Node *build_move_axis(Node *node, int from, int to);
Node *build_reshape(Node *node, const Shape *shape);
/* Splits a dimension in two, of which the first is `outer` long, and merges one with the next. */
Node *build_split(Node *node, int dim, int64_t outer, const char *what);
Node *build_merge(Node *node, int dim);
/* Removes dimensions that are 1 long. */
Node *build_squeeze(Node *node, DimSet dims);
/* Reshapes one value for each position in `dims` of `like`, so that it broadcasts to `like`. */
Node *build_along(Node *values, const char *what, const Shape *like, DimSet dims);
/* These leave the dimensions in place, 1 long. */
Node *build_reduce(const char *name, ScalarOp op, Node *node, DimSet dims);
Node *build_mean(const char *name, Node *node, DimSet dims);

/* Between the op's data_format and NCX. */
Node *channels_first(const Op *op, Node *data);
Node *channels_back(const Op *op, Node *data);

#endif
