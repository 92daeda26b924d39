/* A tensor in a device buffer, with poison in its gaps and in guard bytes on either side. */
#ifndef TESTS_SUPPORT_PLACEMENT_H
#define TESTS_SUPPORT_PLACEMENT_H

#include "tests/support/model.h"

typedef struct {
  const ModelTensor *tensor;
  clgen_tensor layout; /* as compiling settled it */
  clgen_argument argument;
  size_t bytes;   /* of the whole buffer */
  uint8_t *image; /* the buffer's contents when it was last written or read */
} Placement;

/* Creates the buffer, which the caller destroys. An input gets its values, an output poison. */
Status placement_create(clgen_device *device, const ModelTensor *tensor, const clgen_tensor *layout,
                        Placement *placement);
/* Overwrites the tensor with poison. */
Status placement_poison(Placement *placement);
/* Checks that each element is within its range, that the padding of a blocked layout is zero and
 * that all other bytes are still poison. */
Status placement_check(Placement *placement);

#endif
