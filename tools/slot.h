/* The memory of one tensor at a partition's boundary, and the poison around its elements. */
#ifndef TOOLS_SLOT_H
#define TOOLS_SLOT_H

#include <clgen.h>

typedef struct {
  clgen_tensor tensor; /* at the present extents */
  bool is_input;       /* of the graph */
  size_t bytes;        /* of one copy, at the bounds of the extents */
  size_t pitch;        /* from one copy to the next, past some guard bytes */
  size_t copies;
  clgen_buffer *buffer; /* NULL for a host scalar */
  uint64_t scalar;
} Slot;

/* `tensor`, `is_input` and `bytes` are already set. The first copy starts as poison. */
void slot_allocate(Slot *slot, clgen_device *device, size_t copies);
/* Gives every copy these values, with poison in the gaps. */
void slot_write(Slot *slot, const void *values);
/* The values of the first copy, which the caller frees. */
void *slot_read(const Slot *slot);
/* Fails if a byte of the first copy that belongs to no element has changed. */
void slot_check_gaps(const Slot *slot);

#endif
