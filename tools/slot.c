#include "tools/slot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/values.h"

enum { ALIGNMENT = 256, GUARD_BYTES = 64 };

/* NaN in every float type around inputs, so that a stray read shows. A huge value elsewhere, so
 * that the result of a stray read is not taken for poison. */
static unsigned char poison_of(const Slot *slot) {
  return slot->is_input ? 0xff : 0x7b;
}

static unsigned char *poisoned_memory(const Slot *slot, size_t bytes) {
  return memset(allocate(bytes, 1), poison_of(slot), bytes);
}

static unsigned char *read_bytes(const Slot *slot, size_t offset, size_t bytes) {
  unsigned char *image = allocate(bytes, 1);
  if (bytes)
    require(clgen_buffer_read(slot->buffer, offset, image, bytes));
  return image;
}

void slot_allocate(Slot *slot, clgen_device *device, size_t copies) {
  slot->copies = copies;
  slot->pitch = (slot->bytes + GUARD_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (slot->tensor.property == CLGEN_HOST_SCALAR)
    return;
  if (clgen_buffer_create(device, slot->pitch * copies, &slot->buffer) != CLGEN_OK ||
      clgen_buffer_fill(slot->buffer, 0, poison_of(slot), slot->pitch) != CLGEN_OK)
    fail("tensor %" PRIu64 ": %s", slot->tensor.id, clgen_last_error());
}

static void write_first_copy(const Slot *slot, const void *values) {
  if (values_are_image(&slot->tensor)) {
    require(clgen_buffer_write(slot->buffer, 0, values, values_bytes(&slot->tensor)));
    return;
  }
  unsigned char *image = poisoned_memory(slot, slot->bytes);
  require(clgen_tensor_pack(&slot->tensor, values, image));
  require(clgen_buffer_write(slot->buffer, 0, image, slot->bytes));
  free(image);
}

void slot_write(Slot *slot, const void *values) {
  if (!slot->buffer) {
    const size_t bytes = values_bytes(&slot->tensor);
    memcpy(&slot->scalar, values, bytes < sizeof slot->scalar ? bytes : sizeof slot->scalar);
    return;
  }
  write_first_copy(slot, values);
  for (size_t done = 1; done < slot->copies; done *= 2) {
    const size_t more = slot->copies - done < done ? slot->copies - done : done;
    require(
        clgen_buffer_copy(slot->buffer, done * slot->pitch, slot->buffer, 0, more * slot->pitch));
  }
}

void *slot_read(const Slot *slot) {
  const size_t bytes = values_bytes(&slot->tensor);
  if (values_are_image(&slot->tensor))
    return read_bytes(slot, 0, bytes);
  unsigned char *image = read_bytes(slot, 0, slot->bytes);
  void *values = allocate(bytes, 1);
  require(clgen_tensor_unpack(&slot->tensor, image, values));
  free(image);
  return values;
}

void slot_check_gaps(const Slot *slot) {
  if (!slot->buffer)
    return;
  const bool dense = values_are_image(&slot->tensor);
  const size_t start = dense ? values_bytes(&slot->tensor) : 0;
  const size_t bytes = slot->pitch - start;
  unsigned char *found = read_bytes(slot, start, bytes);
  unsigned char *expected = poisoned_memory(slot, bytes);
  if (!dense) {
    void *values = allocate(values_bytes(&slot->tensor), 1);
    require(clgen_tensor_unpack(&slot->tensor, found, values));
    require(clgen_tensor_pack(&slot->tensor, values, expected));
    free(values);
  }
  if (memcmp(found, expected, bytes) != 0) {
    size_t at = 0;
    while (found[at] == expected[at])
      at++;
    fail("tensor %" PRIu64 ": byte %zu of its buffer belongs to no element, but is 0x%02x after "
         "the run, not 0x%02x",
         slot->tensor.id, start + at, found[at], expected[at]);
  }
  free(found);
  free(expected);
}
