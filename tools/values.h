/* A tensor's logical values on the host: row-major, with a byte for each s4 or u4. */
#ifndef TOOLS_VALUES_H
#define TOOLS_VALUES_H

#include <clgen.h>

size_t values_bytes(const clgen_tensor *tensor);
/* Whether the values are, byte for byte, the image of the tensor's buffer. */
bool values_are_image(const clgen_tensor *tensor);
/* Normal floats, and integers that are not negative; s32 and s64, which may be indices, are 0 or
 * 1. The result depends on the seed and the tensor's id, and the caller frees it. */
void *values_draw(const clgen_tensor *tensor, uint64_t seed);

#endif
