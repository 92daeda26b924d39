/* Renumbering a layout's dimensions. No element moves in memory.
 *
 * What cannot be done is an error with the reason, and leaves the layout as it was. */
#ifndef LAYOUT_DIMS_H
#define LAYOUT_DIMS_H

#include "layout/layout.h"

enum { DIM_DROPPED = -1 };

/* Dimension d becomes places[d] of `rank`. Dimensions sent to one place merge in row-major order,
 * a place that gets none is 1 long, and only a dimension that is 1 long can be dropped. */
Status layout_reassign(Layout *layout, int rank, const int *places);
Status layout_insert_dim(Layout *layout, int dim);
Status layout_remove_dim(Layout *layout, int dim);
/* 6x20 split in dimension 1 by 4 is 6x5x4. */
Status layout_split_dim(Layout *layout, int dim, int64_t inner_size);

typedef struct {
  Layout source, weights, destination;
} ConvolutionLayouts;

/* From NCX, OIX and NCX with one to three spatial dimensions, to n g c d h w, g o i d h w and
 * n g c d h w; a depthwise convolution has c, o and i 1 long. `is_pointwise` says that the kernel,
 * the strides and the padding leave each position to itself, and then all of them merge into w. */
Status convolution_normalize(ConvolutionLayouts *layouts, int64_t groups, bool is_pointwise);

#endif
