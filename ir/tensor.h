/* Logical tensors, as callers describe them and as the compiler sees them. */
#ifndef IR_TENSOR_H
#define IR_TENSOR_H

#include "ir/program.h"

/* Leaves room in 64 bits for sizes in bytes, padding and sums of offsets. */
#define TENSOR_MAX_ELEMENTS (INT64_C(1) << 48)

/* Whether the fields are in range and the sizes fit. Unknown ranks, dimensions and strides pass. */
Status tensor_check(const clgen_tensor *tensor);
bool tensor_has_shape(const clgen_tensor *tensor);
/* Checks the tensor too. Fails if its shape is unknown or its layout is `any`. */
Status tensor_layout(const clgen_tensor *tensor, Layout *layout);

/* Sets the type, dimensions and extents to those of the node. */
void tensor_take_shape(clgen_tensor *tensor, const Node *node);
/* Completes the description of a port (see partition_port) from its node, whose layout has been
 * chosen. `any` becomes opaque, or strided if `plain_boundaries` is set. */
Status tensor_settle(clgen_tensor *tensor, const Node *node, bool plain_boundaries);

#endif
