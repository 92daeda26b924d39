/* A tensor seen through other coordinates. */
#ifndef LAYOUT_VIEW_H
#define LAYOUT_VIEW_H

#include "layout/layout.h"

/* Extents are constants or expressions of run-time extents; `max` is then the bound. */
typedef struct {
  int rank;
  const Index *dims[LAYOUT_MAX_RANK];
} Shape;

typedef struct {
  Shape shape;
  const Index *axes[LAYOUT_MAX_RANK]; /* a variable for each dimension, or 0 where it is 1 long */
  Shape tensor;
  const Index *coords[LAYOUT_MAX_RANK]; /* in the tensor, as expressions of the axes */
  const Index *mask;                    /* where there is an element at all */
} View;

bool shape_equal(const Shape *a, const Shape *b);
/* The number of elements, and its bound. */
const Index *shape_volume(IndexPool *pool, const Shape *shape);
int64_t shape_max_volume(const Shape *shape);
/* Such as "2x3x4", with "<=n" for a run-time extent. */
const char *shape_text(Arena *arena, const Shape *shape);

/* Turns coordinates in `from` into those of the same row-major position in `to`. Each run of
 * dimensions that merges or splits is handled by itself, so the others pass through untouched. */
void shape_reindex(IndexPool *pool, const Shape *from, const Index *const *coords, const Shape *to,
                   const Index **result);

/* If the view shows each element of its tensor exactly once, as any mix of permutations and
 * reshapes does, finds the view coordinates at which the element at `tensor_coords` appears.
 * May give up on a tangled view, but is never wrong. */
bool view_invert(const View *view, const Index *const *tensor_coords, const Index **view_coords);

#endif
