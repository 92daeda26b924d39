/* Cutting layouts up: blocks, tiles and sub-tensors.
 *
 * What cannot be done is CLGEN_UNSUPPORTED, with the reason, and leaves the layout as it was. */
#ifndef LAYOUT_TILE_H
#define LAYOUT_TILE_H

#include "layout/layout.h"

/* A size along each dimension. */
typedef struct {
  int64_t dims[LAYOUT_MAX_RANK];
} Tile;

/* a:32*4 split at 8 is a:8*4 a:4*32. */
Status layout_split_block(Layout *layout, int block, int64_t inner_size);
/* Makes a block of the dimension start at coordinate `weight`, unless one does or it ends there. */
Status layout_split_at(Layout *layout, int dim, int64_t weight);
/* Splits blocks until both have the same boundaries: a:4 a:6 and a:12 a:2 become a:4 a:3 a:2. */
Status layout_align(Layout *a, Layout *b);
Status layout_align_dim(Layout *a, Layout *b, int dim);

/* Deals the blocks out, innermost first, to `count` groups of the given numbers of elements, and
 * one more for the rest. With `is_exact` unset the numbers are hints, which groups may fall short
 * of. 8x6 row-major by {12, 2} gives the tiles 2x6, 2x1 and 2x1. */
Status layout_split_groups(const Layout *layout, int count, const int64_t *elements, bool is_exact,
                           Tile *groups);
/* The tile that fills the first `elements` places in memory. */
Status layout_dense_tile(const Layout *layout, int64_t elements, Tile *tile);
/* The largest such tile of at most `limit` elements. */
Tile layout_largest_tile(const Layout *layout, int64_t limit);

/* The sub-tensor of these sizes at `start`, which may be symbolic. Along a blocked dimension it
 * has to be made of whole inner blocks and a run of the next, whatever value the start takes. */
Status layout_map(const Layout *layout, const Tile *sizes, const Index *const *start, Layout *part);

/* The same bytes as another type, which scales the dimension that has stride 1. */
Status layout_reinterpret(Layout *layout, DType type);

#endif
