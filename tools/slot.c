#include "tools/slot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/values.h"

enum { ALIGNMENT = 256, GUARD_BYTES = 64, TRANSFER_BYTES = 4 << 20 };

/* NaN in every float type around inputs, so that a stray read shows. A huge value elsewhere, so
 * that the result of a stray read is not taken for poison. */
static unsigned char poison_of(const Slot *slot) {
  return slot->is_input ? 0xff : 0x7b;
}

static unsigned char *poisoned_memory(const Slot *slot, size_t bytes) {
  return memset(allocate(bytes, 1), poison_of(slot), bytes);
}

/* Fills the buffer from `offset` to `end` with repeats of a pattern. */
static void write_repeated(const Slot *slot, size_t offset, size_t end, const void *pattern,
                           size_t bytes) {
  for (; offset < end; offset += bytes)
    require(clgen_buffer_write(slot->buffer, offset, pattern,
                               end - offset < bytes ? end - offset : bytes));
}

static void write_poison(const Slot *slot, size_t offset, size_t end) {
  const size_t bytes = end - offset < TRANSFER_BYTES ? end - offset : TRANSFER_BYTES;
  unsigned char *poison = poisoned_memory(slot, bytes);
  write_repeated(slot, offset, end, poison, bytes);
  free(poison);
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
  if (slot->tensor.property != CLGEN_HOST_SCALAR &&
      clgen_buffer_create(device, slot->pitch * copies, &slot->buffer) != CLGEN_OK)
    fail("tensor %" PRIu64 ": %s", slot->tensor.id, clgen_last_error());
}

/* Large row-major values go straight to the device, with no image on the host. */
static void write_directly(const Slot *slot, const void *values, size_t bytes) {
  for (size_t start = 0; start < slot->copies * slot->pitch; start += slot->pitch) {
    require(clgen_buffer_write(slot->buffer, start, values, bytes));
    write_poison(slot, start + bytes, start + slot->pitch);
  }
}

/* Small copies travel together, since each transfer has a fixed cost. */
static void write_images(const Slot *slot, const void *values) {
  size_t together = TRANSFER_BYTES / slot->pitch + 1;
  if (together > slot->copies)
    together = slot->copies;
  unsigned char *images = poisoned_memory(slot, together * slot->pitch);
  require(clgen_tensor_pack(&slot->tensor, values, images));
  for (size_t copy = 1; copy < together; copy++)
    memcpy(images + copy * slot->pitch, images, slot->pitch);
  write_repeated(slot, 0, slot->copies * slot->pitch, images, together * slot->pitch);
  free(images);
}

void slot_write(Slot *slot, const void *values) {
  const size_t bytes = values_bytes(&slot->tensor);
  if (!slot->buffer)
    memcpy(&slot->scalar, values, bytes < sizeof slot->scalar ? bytes : sizeof slot->scalar);
  else if (bytes >= TRANSFER_BYTES && values_are_image(&slot->tensor))
    write_directly(slot, values, bytes);
  else
    write_images(slot, values);
}

void slot_poison(const Slot *slot) {
  write_poison(slot, 0, slot->pitch);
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
