/* Concatenation: a chain of selects, each on a stretch of one axis. */
#ifndef IR_CONCAT_H
#define IR_CONCAT_H

#include "ir/program.h"

/* The parts agree in every other dimension. */
Node *concat_create(Node *const *parts, int count, int axis, DType type);

typedef struct {
  Shape shape;
  const Index *coords[LAYOUT_MAX_RANK]; /* in the whole, as expressions of the shape's axes */
  const Expr *value;                    /* in the shape's axes */
  const Expr *arm;                      /* the same, in the axes of the whole */
} Slab;

typedef VECTOR(Slab) SlabList;

/* The stretches of a node that has this form, with lengths that are fixed. Otherwise none. */
SlabList concat_slabs(const Node *node);

#endif
