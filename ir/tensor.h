/* Logical tensors, as callers describe them and as the compiler sees them. */
#ifndef IR_TENSOR_H
#define IR_TENSOR_H

#include "ir/program.h"

/* Leaves room in 64 bits for sizes in bytes, padding and sums of offsets. */
#define TENSOR_MAX_ELEMENTS (INT64_C(1) << 48)

/* Whether the fields are in range and the sizes fit. Unknown ranks, dimensions and strides pass. */
Status tensor_check(const clgen_tensor *tensor);
bool tensor_volume_fits(int rank, const int64_t *dims);
bool tensor_has_shape(const clgen_tensor *tensor);
bool tensor_has_computed_extent(const clgen_tensor *tensor);
/* Whether it is strided with a stride unknown, which comes to mean row-major. */
bool tensor_lacks_strides(const clgen_tensor *tensor);
/* Fills in such strides, if the shape is known. */
void tensor_default_strides(clgen_tensor *tensor);
/* Whether their ranks and dimensions agree, wherever both are known. */
bool tensor_shapes_agree(const clgen_tensor *a, const clgen_tensor *b);
/* For messages, such as "2x?x4". */
const char *tensor_shape_text(Arena *arena, const clgen_tensor *tensor);
/* For a tensor with a shape and no computed extent. */
Shape tensor_shape(const clgen_tensor *tensor, Program *program);
/* Checks the tensor too. Fails if its shape is unknown or its layout is `any`. */
Status tensor_layout(const clgen_tensor *tensor, Layout *layout);

/* Sets the rank, dimensions and extents. */
void tensor_take_shape(clgen_tensor *tensor, const Shape *shape);
/* Sets the layout kind, strides and format. */
void tensor_take_layout(clgen_tensor *tensor, const clgen_tensor *from);
/* Completes the description of a port (see partition_port) from its node, whose layout has been
 * chosen. `any` becomes opaque, or strided if `plain_boundaries` is set. */
Status tensor_settle(clgen_tensor *tensor, const Node *node, bool plain_boundaries);

#endif
