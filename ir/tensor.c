#include "ir/tensor.h"

#include <string.h>

#include "base/numbers.h"
#include "layout/format.h"

bool tensor_volume_fits(int rank, const int64_t *dims) {
  int64_t volume = 1; /* an empty dimension excuses nothing, since strides still multiply up */
  for (int d = 0; d < rank; d++)
    if (__builtin_mul_overflow(volume, max64(dims[d], 1), &volume))
      return false;
  return volume <= TENSOR_MAX_ELEMENTS;
}

static bool has_unknown(int count, const int64_t *values) {
  for (int i = 0; i < count; i++)
    if (values[i] < 0)
      return true;
  return count < 0;
}

bool tensor_has_shape(const clgen_tensor *tensor) {
  return !has_unknown(tensor->rank, tensor->dims);
}

bool tensor_has_computed_extent(const clgen_tensor *tensor) {
  for (int d = 0; d < tensor->rank; d++)
    if (tensor->extents[d] == CLGEN_UNKNOWN)
      return true;
  return false;
}

static bool has_format(const clgen_tensor *tensor) {
  return tensor->layout == CLGEN_LAYOUT_FORMAT ||
         (tensor->layout == CLGEN_LAYOUT_OPAQUE && tensor->format[0]);
}

static bool has_strides(const clgen_tensor *tensor) {
  return tensor->layout != CLGEN_LAYOUT_ANY && !has_format(tensor);
}

bool tensor_lacks_strides(const clgen_tensor *tensor) {
  return has_strides(tensor) && has_unknown(tensor->rank, tensor->strides);
}

void tensor_default_strides(clgen_tensor *tensor) {
  if (!tensor_lacks_strides(tensor) || !tensor_has_shape(tensor) ||
      !tensor_volume_fits(tensor->rank, tensor->dims))
    return;
  int64_t stride = 1;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    tensor->strides[d] = stride;
    stride *= max64(tensor->dims[d], 1);
  }
}

static Status check_dimensions(const clgen_tensor *tensor) {
  if (tensor->rank < CLGEN_UNKNOWN || tensor->rank > CLGEN_MAX_RANK)
    return INVALID("its rank is %d, and the limit is %d", tensor->rank, CLGEN_MAX_RANK);
  for (int d = 0; d < tensor->rank; d++) {
    if (tensor->dims[d] < CLGEN_UNKNOWN)
      return INVALID("dimension %d is negative", d);
    if (tensor->extents[d] < CLGEN_UNKNOWN || tensor->extents[d] > CLGEN_MAX_EXTENTS)
      return INVALID("dimension %d names run-time extent %d, but they go from 1 to %d", d,
                     tensor->extents[d], CLGEN_MAX_EXTENTS);
    if (tensor->extents[d] > 0 && (tensor->dims[d] < 1 || tensor->dims[d] > INT32_MAX))
      return INVALID("dimension %d is a run-time extent, and needs a bound from 1 to 2^31 - 1", d);
    if (tensor->property == CLGEN_HOST_SCALAR && tensor->dims[d] != 1)
      return INVALID("a host scalar must have one element");
  }
  if (!tensor_volume_fits(tensor->rank, tensor->dims))
    return INVALID("it has more than 2^48 elements");
  return CLGEN_OK;
}

static Status check_strides(const clgen_tensor *tensor) {
  int64_t reach = 0;
  for (int d = 0; d < tensor->rank; d++) {
    int64_t step;
    if (tensor->strides[d] < CLGEN_UNKNOWN)
      return INVALID("stride %d is negative", d);
    if (__builtin_mul_overflow(max64(tensor->dims[d] - 1, 1), max64(tensor->strides[d], 0),
                               &step) ||
        step > 2 * TENSOR_MAX_ELEMENTS - reach)
      return INVALID("its strides reach past 2^49 elements");
    reach += tensor->dims[d] > 1 ? step : 0;
  }
  return CLGEN_OK;
}

static Status check_format(const clgen_tensor *tensor) {
  if (!memchr(tensor->format, 0, sizeof tensor->format))
    return INVALID("its format tag has no end");
  if (!tensor_has_shape(tensor))
    return CLGEN_OK;
  Layout layout;
  TRY(layout_from_format(tensor->type, tensor->rank, tensor->dims, tensor->format, &layout));
  if (layout_bytes(&layout) > dtype_bytes(tensor->type, 2 * TENSOR_MAX_ELEMENTS))
    return INVALID("its padding reaches past 2^49 elements");
  return CLGEN_OK;
}

static Status check_fields(const clgen_tensor *tensor) {
  if (!clgen_dtype_name(tensor->type))
    return INVALID("its data type is unknown");
  if ((unsigned)tensor->property > CLGEN_HOST_SCALAR)
    return INVALID("its property is unknown");
  if ((unsigned)tensor->layout > CLGEN_LAYOUT_OPAQUE)
    return INVALID("its kind of layout is unknown");
  TRY(check_dimensions(tensor));
  if (has_strides(tensor))
    return check_strides(tensor);
  return has_format(tensor) ? check_format(tensor) : CLGEN_OK;
}

Status tensor_check(const clgen_tensor *tensor) {
  const Status status = check_fields(tensor);
  if (status != CLGEN_OK)
    error_prefix("tensor %" PRIu64, tensor->id);
  return status;
}

bool tensor_shapes_agree(const clgen_tensor *a, const clgen_tensor *b) {
  if (a->rank != b->rank)
    return a->rank < 0 || b->rank < 0;
  for (int d = 0; d < a->rank; d++)
    if ((a->dims[d] >= 0 && b->dims[d] >= 0 && a->dims[d] != b->dims[d]) ||
        (a->extents[d] > 0 && b->extents[d] > 0 && a->extents[d] != b->extents[d]))
      return false;
  return true;
}

const char *tensor_shape_text(Arena *arena, const clgen_tensor *tensor) {
  Text text = {.arena = arena};
  for (int d = 0; d < tensor->rank; d++) {
    text_add(&text, "%s%s", d ? "x" : "", tensor->dims[d] < 0 ? "?" : "");
    if (tensor->dims[d] >= 0)
      text_add(&text, "%" PRId64, tensor->dims[d]);
    if (tensor->extents[d] > 0)
      text_add(&text, "(extent %d)", tensor->extents[d]);
  }
  return tensor->rank < 0 ? "of any shape" : tensor->rank ? text_string(&text) : "scalar";
}

Shape tensor_shape(const clgen_tensor *tensor, Program *program) {
  Shape shape = {.rank = tensor->rank};
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = tensor->extents[d]
                        ? program_extent(program, tensor->extents[d], tensor->dims[d])
                        : index_constant(&program->indices, tensor->dims[d]);
  return shape;
}

Status tensor_layout(const clgen_tensor *tensor, Layout *layout) {
  TRY(tensor_check(tensor));
  if (!tensor_has_shape(tensor))
    return INVALID("the shape of tensor %" PRIu64 " is unknown", tensor->id);
  if (tensor->layout == CLGEN_LAYOUT_ANY)
    return INVALID("the layout of tensor %" PRIu64 " is not chosen yet", tensor->id);
  if (has_format(tensor))
    return layout_from_format(tensor->type, tensor->rank, tensor->dims, tensor->format, layout);
  clgen_tensor complete = *tensor;
  tensor_default_strides(&complete);
  *layout = layout_strided(tensor->type, tensor->rank, tensor->dims, complete.strides);
  return CLGEN_OK;
}

void tensor_take_shape(clgen_tensor *tensor, const Shape *shape) {
  for (int d = 0; d < shape->rank; d++) {
    const Index *length = shape->dims[d];
    tensor->dims[d] = length->max;
    tensor->extents[d] = index_is_constant(length)        ? 0
                         : length->kind == INDEX_VARIABLE ? length->slot - SLOT_EXTENTS + 1
                                                          : CLGEN_UNKNOWN;
    if (tensor->rank < 0)
      tensor->strides[d] = CLGEN_UNKNOWN;
  }
  tensor->rank = shape->rank;
}

void tensor_take_layout(clgen_tensor *tensor, const clgen_tensor *from) {
  tensor->layout = from->layout;
  for (int d = 0; d < CLGEN_MAX_RANK; d++)
    tensor->strides[d] = d < from->rank ? from->strides[d] : CLGEN_UNKNOWN;
  memcpy(tensor->format, from->format, sizeof tensor->format);
}

Status tensor_settle(clgen_tensor *tensor, const Node *node, bool plain_boundaries) {
  tensor_take_shape(tensor, &node->shape);
  if (tensor->layout != CLGEN_LAYOUT_ANY)
    return CLGEN_OK;
  tensor->layout = plain_boundaries ? CLGEN_LAYOUT_STRIDED : CLGEN_LAYOUT_OPAQUE;
  tensor->format[0] = 0;
  if (!node->layout) { /* nothing reads it from memory */
    tensor->strides[0] = CLGEN_UNKNOWN;
    tensor_default_strides(tensor);
    return CLGEN_OK;
  }
  int64_t strides[LAYOUT_MAX_RANK];
  if (!layout_strides(node->layout, strides)) {
    if (plain_boundaries)
      return UNSUPPORTED("tensor %" PRIu64 " was given a blocked layout", tensor->id);
    return layout_to_format(node->layout, tensor->format);
  }
  memcpy(tensor->strides, strides, (size_t)tensor->rank * sizeof *strides);
  return CLGEN_OK;
}
