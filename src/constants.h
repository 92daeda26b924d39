/* A compiled partition's constants, folded and packed on the device. */
#ifndef SRC_CONSTANTS_H
#define SRC_CONSTANTS_H

#include "src/buffer.h"

struct clgen_constants {
  clgen_compiled *compiled;
  clgen_buffer *buffer;
};

#endif
