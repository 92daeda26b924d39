/* Lists of iteration axes, and what memory order says about them. */
#ifndef IR_AXES_H
#define IR_AXES_H

#include "ir/program.h"

/* Outermost first. None is 1 long. */
typedef struct {
  int count;
  const Index *variables[2 * LAYOUT_MAX_RANK];
  const Index *extents[2 * LAYOUT_MAX_RANK];
} Axes;

void axes_add(Axes *axes, const Index *variable, const Index *extent);
void axes_append(Axes *axes, const Axes *more);
Axes axes_of_shape(const Shape *shape);
Axes axes_bound_by(const Expr *fold);
/* Those of the shape, and then the bound ones. */
Axes axes_of_fold(const Shape *shape, const Expr *fold);
Axes axes_used_by(const Axes *axes, const Expr *value);
uint64_t axes_slots(const Axes *axes);
const Index *axes_volume(IndexPool *pool, const Axes *axes);
int64_t axes_max_volume(const Axes *axes);

/* How far `offset` moves at its first move along an axis, from the origin; 0 if it stays. */
int64_t axis_step(const Index *offset, const Index *variable);
/* Puts the axes along which `offset` takes larger steps first. */
void axes_sort(Axes *axes, const Index *offset);
/* The order of a tensor's dimensions, outermost first, that walking the axes would follow. */
void axes_dimension_order(const Axes *axes, int rank, const Index *const *coords, int *order);

/* A contraction as a batch of matrix products. */
typedef struct {
  Axes batch;    /* used by both operands, or by neither */
  Axes sides[2]; /* used by one operand only: rows and columns */
  Axes depth;    /* summed over */
} ProductAxes;

/* Once the operands have layouts, `depth` follows the memory order of the variable one. */
ProductAxes product_axes(const Shape *domain, const Expr *contraction);
/* How many products it takes, at the bounds. */
double product_size(const ProductAxes *product);
/* The read of the largest node, or NULL. A gather's indices do not count. */
const Expr *largest_read(const Expr *value);
bool reads_only_constants(const Expr *value);

#endif
