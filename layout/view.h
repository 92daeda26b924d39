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

/* The whole of a tensor, with its axes in the slots from `first_slot` on. */
View view_whole(IndexPool *pool, const Shape *tensor, int first_slot);
/* Substitutes in the coordinates and the mask. */
View view_substitute(const View *view, const Substitution *substitution);
/* The part of that shape which begins at `start`, masked where it overhangs the view. Its axes
 * take the slots from `first_slot` on, and `start` must not use those. */
View view_part(const View *view, const Shape *shape, const Index *const *start, int first_slot);
/* The offset in `layout` of the element that the view shows at its axes. */
const Index *view_offset(const View *view, const Layout *layout);
/* How far one step along an axis moves in `layout`; CLGEN_UNKNOWN where that varies or is
 * negative. */
int64_t view_stride(const View *view, const Layout *layout, int axis);
/* A layout of the view's own shape that gives the same offsets, mask aside. Its elements may
 * overlap, as a convolution's windows do. Fails where the offset is not a sum of axes' digits. */
Status view_layout(const View *view, const Layout *layout, Layout *result);

/* Cuts a shape into tiles, which a launch numbers in row-major order. Gives how many there are. */
const Index *grid_count(IndexPool *pool, const Shape *shape, const int64_t *tile);
/* Where the tile with this number starts. */
void grid_start(const Index *number, const Shape *shape, const int64_t *tile, const Index **start);

#endif
