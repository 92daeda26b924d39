/* Describing logical tensors, and copying their values to and from the images of their buffers. */
#include "ir/tensor.h"

#include <string.h>

#include "base/numbers.h"
#include "src/library.h"

clgen_tensor clgen_tensor_make(uint64_t id, clgen_dtype type, int rank, const int64_t *dims) {
  clgen_tensor tensor = {.id = id, .type = type, .rank = rank};
  for (int d = 0; d < CLGEN_MAX_RANK; d++)
    tensor.strides[d] = CLGEN_UNKNOWN;
  if (rank > CLGEN_MAX_RANK) /* whichever call takes the tensor refuses it */
    return tensor;
  for (int d = 0; d < rank; d++)
    tensor.dims[d] = dims ? dims[d] : CLGEN_UNKNOWN;
  tensor_default_strides(&tensor);
  return tensor;
}

clgen_status clgen_tensor_bytes(const clgen_tensor *tensor, size_t *bytes) {
  REQUIRE(tensor);
  REQUIRE(bytes);
  Layout layout;
  TRY(tensor_layout(tensor, &layout));
  *bytes = (size_t)layout_bytes(&layout);
  return CLGEN_OK;
}

/* A loop over one block of the layout. Steps are in elements. */
typedef struct {
  int64_t size, image_step, values_step;
  int dim;
  int64_t weight; /* what a step adds to the coordinate; 0 where no step can reach the padding */
} Loop;

typedef struct {
  const Layout *layout;
  unsigned char *image, *values;
  bool packs;
  Loop loops[LAYOUT_MAX_BLOCKS + 1]; /* outermost first */
  int depth;
  int64_t remaining[LAYOUT_MAX_RANK]; /* from the present coordinate to each dimension's end */
} Copy;

/* The side that is written decides the order, since scattered writes cost more than reads. */
static int64_t written_step(const Copy *copy, const Loop *loop) {
  return copy->packs ? loop->image_step : loop->values_step;
}

static void insert_loop(Copy *copy, Loop loop) {
  int place = copy->depth++;
  for (; place && written_step(copy, &copy->loops[place - 1]) < written_step(copy, &loop); place--)
    copy->loops[place] = copy->loops[place - 1];
  copy->loops[place] = loop;
}

static void merge_loops(Copy *copy) {
  int kept = 0;
  for (int i = 1; i < copy->depth; i++) {
    Loop *outer = &copy->loops[kept], inner = copy->loops[i];
    if (!outer->weight && !inner.weight && outer->image_step == inner.image_step * inner.size &&
        outer->values_step == inner.values_step * inner.size)
      inner.size *= outer->size;
    else
      kept++;
    copy->loops[kept] = inner;
  }
  copy->depth = kept + 1;
}

static void plan_loops(Copy *copy) {
  const Layout *layout = copy->layout;
  int64_t row_major_step = 1;
  for (int d = layout->rank - 1; d >= 0; row_major_step *= layout->dims[d--]) {
    const bool is_padded = layout_padded_dim(layout, d) > layout->dims[d];
    int64_t weight = 1;
    copy->remaining[d] = layout->dims[d];
    for (const Block *block = layout->blocks; block < layout->blocks + layout->block_count; block++)
      if (block->dim == d && block->size > 1) {
        insert_loop(copy, (Loop){block->size, block->stride, weight * row_major_step, d,
                                 is_padded ? weight : 0});
        weight *= block->size;
      }
  }
  if (!copy->depth)
    insert_loop(copy, (Loop){.size = 1, .image_step = 1, .values_step = 1});
  merge_loops(copy);
}

static void copy_nibbles(const Copy *copy, const Loop *loop, int64_t count, int64_t in_image,
                         int64_t in_values) {
  const int sign = copy->layout->type == CLGEN_S4 ? 8 : 0;
  for (; count > 0; count--, in_image += loop->image_step, in_values += loop->values_step) {
    unsigned char *pair = &copy->image[in_image / 2], *value = &copy->values[in_values];
    const int shift = (int)(in_image % 2) * 4;
    if (copy->packs)
      *pair = (unsigned char)((*pair & ~(15 << shift)) | (*value & 15) << shift);
    else
      *value = (unsigned char)(((*pair >> shift & 15) ^ sign) - sign);
  }
}

/* Inlined with a constant width, each memcpy is one move that needs no alignment. */
static inline void copy_strided(unsigned char *to, int64_t to_step, const unsigned char *from,
                                int64_t from_step, int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; i++)
    memcpy(to + i * to_step * width, from + i * from_step * width, (size_t)width);
}

static void copy_run(const Copy *copy, const Loop *loop, int64_t count, int64_t in_image,
                     int64_t in_values) {
  const int64_t width = dtype_info(copy->layout->type)->bits / 8;
  unsigned char *image = copy->image + in_image * width, *values = copy->values + in_values * width;
  unsigned char *to = copy->packs ? image : values, *from = copy->packs ? values : image;
  const int64_t to_step = written_step(copy, loop);
  const int64_t from_step = copy->packs ? loop->values_step : loop->image_step;
  if (!width)
    copy_nibbles(copy, loop, count, in_image, in_values);
  else if (to_step == 1 && from_step == 1)
    memcpy(to, from, (size_t)(count * width));
  else if (width == 1)
    copy_strided(to, to_step, from, from_step, count, 1);
  else if (width == 2)
    copy_strided(to, to_step, from, from_step, count, 2);
  else if (width == 4)
    copy_strided(to, to_step, from, from_step, count, 4);
  else
    copy_strided(to, to_step, from, from_step, count, 8);
}

static void copy_loops(Copy *copy, int level, int64_t in_image, int64_t in_values) {
  const Loop *loop = &copy->loops[level];
  const int64_t remaining = copy->remaining[loop->dim];
  const int64_t count =
      loop->weight ? min64(loop->size, ceil_div(remaining, loop->weight)) : loop->size;
  if (level == copy->depth - 1) {
    copy_run(copy, loop, count, in_image, in_values);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    copy->remaining[loop->dim] = remaining - i * loop->weight;
    copy_loops(copy, level + 1, in_image + i * loop->image_step, in_values + i * loop->values_step);
  }
  copy->remaining[loop->dim] = remaining;
}

static Status copy_tensor(const clgen_tensor *tensor, void *image, void *values, bool packs) {
  if (!tensor)
    return INVALID("the tensor to copy is NULL");
  Layout layout;
  TRY(tensor_layout(tensor, &layout));
  if (layout_bytes(&layout) == 0)
    return CLGEN_OK;
  if (!image || !values)
    return INVALID("the values or the image of tensor %" PRIu64 " are NULL", tensor->id);
  Copy copy = {&layout, image, values, .packs = packs};
  plan_loops(&copy);
  if (packs && layout_is_padded(&layout)) /* such a layout has no gaps */
    memset(image, 0, (size_t)layout_bytes(&layout));
  copy_loops(&copy, 0, layout.offset, 0);
  return CLGEN_OK;
}

clgen_status clgen_tensor_pack(const clgen_tensor *tensor, const void *values, void *image) {
  return copy_tensor(tensor, image, (void *)values, true);
}

clgen_status clgen_tensor_unpack(const clgen_tensor *tensor, const void *image, void *values) {
  return copy_tensor(tensor, (void *)image, values, false);
}
