/* Stands in for a faulty kernel: changes one byte of a tensor's buffer, and then checks the gaps as
 * clgen-run does. The tensor is 2x3 f32, with the given stride between its rows. */
#include "tools/command.h"
#include "tools/slot.h"

int main(int argc, char **argv) {
  int64_t stride = 3;
  int64_t byte = 0;
  const Option options[] = {{"stride", "N", parse_natural, &stride, "elements between rows"},
                            {"byte", "N", parse_natural, &byte, "the byte to change"},
                            {0}};
  const Command command = {"stray_write", "", "", options, ""};
  command_parse(&command, argc, argv);

  Slot slot = {.tensor = clgen_tensor_make(5, CLGEN_F32, 2, (int64_t[]){2, 3})};
  slot.tensor.strides[0] = stride;
  slot.tensor.strides[1] = 1;
  require(clgen_tensor_bytes(&slot.tensor, &slot.bytes));
  clgen_device *device = NULL;
  require(clgen_device_open(NULL, &device));
  slot_allocate(&slot, device, 1);
  require(clgen_buffer_fill(slot.buffer, (size_t)byte, 0, 1));
  slot_check_gaps(&slot);
  clgen_buffer_destroy(slot.buffer);
  clgen_device_destroy(device);
  return command_finish();
}
