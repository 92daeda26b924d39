/* Device memory, the library's or the caller's. */
#ifndef SRC_BUFFER_H
#define SRC_BUFFER_H

#include "src/device.h"

struct clgen_buffer {
  clgen_device *device;
  cl_mem memory; /* NULL if it has no bytes */
  size_t bytes;
  uint64_t serial; /* never 0, and unlike a handle or an address never used twice */
  /* Where its bytes lie, to find overlaps: in `root` from `origin` on. If the caller supplied host
   * memory, `root` is NULL and `origin` is the address. */
  cl_mem root;
  uintptr_t origin;
  cl_mem_flags flags;
};

/* Bytes of a buffer, in a form that is the same for every buffer that shows them. */
typedef struct {
  cl_mem root;
  uintptr_t start, end;
} Span;

static inline Span buffer_span(const clgen_buffer *buffer, size_t offset, size_t bytes) {
  return (Span){buffer->root, buffer->origin + offset, buffer->origin + offset + bytes};
}

static inline bool span_overlaps(Span a, Span b) {
  return a.root == b.root && a.start < b.end && b.start < a.end;
}

/* A buffer that starts as zeros for commands that `queue` gets later. */
Status buffer_create_zeroed(clgen_device *device, cl_command_queue queue, size_t bytes,
                            clgen_buffer **buffer);
/* These enqueue, and do not check their ranges. */
Status buffer_fill(cl_command_queue queue, cl_mem memory, size_t offset, uint8_t value,
                   size_t bytes);
Status buffer_copy(cl_command_queue queue, cl_mem to, size_t to_offset, cl_mem from,
                   size_t from_offset, size_t bytes);

#endif
