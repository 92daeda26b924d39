#include "tests/support/placement.h"

#include <string.h>

#include "base/text.h"
#include "tests/support/formats.h"

/* Bytes of POISON are NaN in every float type. */
enum { GUARD_BYTES = 256, POISON = 0xFF };

static Arena *arena_of(const Placement *placement) {
  return placement->tensor->values.arena;
}

/* The type in which clgen_tensor_pack takes the elements. */
static clgen_dtype unpacked_type(clgen_dtype type) {
  return type == CLGEN_S4 ? CLGEN_S8 : (type == CLGEN_U4 ? CLGEN_U8 : type);
}

static uint8_t *poisoned_image(const Placement *placement) {
  return memset(arena_alloc(arena_of(placement), placement->bytes, 1), POISON, placement->bytes);
}

/* Strides are followed here. Only blocked layouts are left to the library. */
static Status store_elements(const Placement *placement, Array values, uint8_t *image) {
  const clgen_tensor *layout = &placement->layout;
  uint8_t *start = image + placement->argument.offset;
  if (layout->layout == CLGEN_LAYOUT_STRIDED) {
    for (int64_t i = 0; i < values.count; i++)
      number_store(layout->type, start, strided_offset(&values.sizes, layout->strides, i),
                   values.items[i].low);
    return CLGEN_OK;
  }
  void *row_major = NEW_ARRAY(values.arena, int64_t, values.count);
  for (int64_t i = 0; i < values.count; i++)
    number_store(unpacked_type(layout->type), row_major, i, values.items[i].low);
  return clgen_tensor_pack(layout, row_major, start);
}

static Status load_elements(const Placement *placement, Array values) {
  const clgen_tensor *layout = &placement->layout;
  const uint8_t *start = placement->image + placement->argument.offset;
  if (layout->layout == CLGEN_LAYOUT_STRIDED) {
    for (int64_t i = 0; i < values.count; i++)
      values.items[i] = exactly(
          number_load(layout->type, start, strided_offset(&values.sizes, layout->strides, i)));
    return CLGEN_OK;
  }
  void *row_major = NEW_ARRAY(values.arena, int64_t, values.count);
  TRY(clgen_tensor_unpack(layout, start, row_major));
  for (int64_t i = 0; i < values.count; i++)
    values.items[i] = exactly(number_load(unpacked_type(layout->type), row_major, i));
  return CLGEN_OK;
}

Status placement_create(clgen_device *device, const ModelTensor *tensor, const clgen_tensor *layout,
                        Placement *placement) {
  const size_t shift = tensor->unaligned ? (size_t)(number_format(layout->type)->bits + 7) / 8 : 0;
  size_t bytes;
  TRY(clgen_tensor_bytes(layout, &bytes));
  *placement = (Placement){.tensor = tensor,
                           .layout = *layout,
                           .argument = {.id = layout->id, .offset = GUARD_BYTES + shift},
                           .bytes = GUARD_BYTES + shift + bytes + GUARD_BYTES};
  placement->image = poisoned_image(placement);
  if (!tensor->produced)
    TRY(store_elements(placement, tensor->values, placement->image));
  if (layout->property == CLGEN_HOST_SCALAR) {
    placement->argument =
        (clgen_argument){.id = layout->id, .scalar = placement->image + GUARD_BYTES};
    return CLGEN_OK;
  }
  TRY(clgen_buffer_create(device, placement->bytes, &placement->argument.buffer));
  return clgen_buffer_write(placement->argument.buffer, 0, placement->image, placement->bytes);
}

Status placement_poison(Placement *placement) {
  placement->image = poisoned_image(placement);
  return clgen_buffer_write(placement->argument.buffer, 0, placement->image, placement->bytes);
}

static const char *index_text(Arena *arena, Sizes sizes, int64_t element) {
  const char *text = "";
  for (int axis = sizes.rank - 1; axis >= 0; axis--) {
    text = formatted(arena, "[%" PRId64 "]%s", element % sizes.dims[axis], text);
    element /= sizes.dims[axis];
  }
  return text;
}

static Status check_values(const Placement *placement, Array found) {
  const Array expected = placement->tensor->values;
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = found.count - 1; i >= 0; i--)
    if (!range_holds(number_round(placement->layout.type, expected.items[i]), found.items[i].low)) {
      wrong++;
      first = i;
    }
  if (!wrong)
    return CLGEN_OK;
  return INVALID("%" PRId64 " of %" PRId64 " elements are wrong; %s is %.9g, not %.9g to %.9g",
                 wrong, found.count, index_text(found.arena, found.sizes, first),
                 found.items[first].low, expected.items[first].low, expected.items[first].high);
}

/* NaN has many encodings, so the image is compared with one in which they are all the same. */
static Status check_other_bytes(const Placement *placement, Array found) {
  uint8_t *expected = poisoned_image(placement);
  uint8_t *actual = arena_copy(found.arena, placement->image, placement->bytes, 1);
  TRY(store_elements(placement, found, expected));
  if (placement->layout.layout == CLGEN_LAYOUT_STRIDED)
    TRY(store_elements(placement, found, actual));
  for (size_t byte = 0; byte < placement->bytes; byte++)
    if (actual[byte] != expected[byte])
      return INVALID("byte %td is no element's, and should be %#x, not %#x",
                     (ptrdiff_t)(byte - placement->argument.offset), expected[byte], actual[byte]);
  return CLGEN_OK;
}

Status placement_check(Placement *placement) {
  const Array found = array_zeros(arena_of(placement), placement->tensor->values.sizes);
  TRY(clgen_buffer_read(placement->argument.buffer, 0, placement->image, placement->bytes));
  TRY(load_elements(placement, found));
  TRY(check_values(placement, found));
  return check_other_bytes(placement, found);
}
