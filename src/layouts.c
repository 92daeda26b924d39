/* Format tags, blocking descriptors and normalized pairs, for logical tensors. */
#include <string.h>

#include "ir/tensor.h"
#include "layout/format.h"
#include "layout/reorder.h"
#include "src/library.h"

static Status replace(clgen_tensor *tensor, const clgen_tensor *with) {
  TRY(tensor_check(with));
  *tensor = *with;
  return CLGEN_OK;
}

/* By strides where those will do, and otherwise by a tag. */
static Status set_layout(clgen_tensor *tensor, const Layout *layout) {
  if (layout->rank > CLGEN_MAX_RANK || layout->offset)
    return UNSUPPORTED("a tensor has at most %d dimensions, and takes its offset at execution",
                       CLGEN_MAX_RANK);
  clgen_tensor result = clgen_tensor_make(tensor->id, tensor->type, layout->rank, layout->dims);
  result.property = tensor->property;
  if (!layout_strides(layout, result.strides)) {
    result.layout = CLGEN_LAYOUT_FORMAT;
    TRY(layout_to_format(layout, result.format));
  }
  return replace(tensor, &result);
}

clgen_status clgen_tensor_set_format(clgen_tensor *tensor, const char *tag) {
  REQUIRE(tensor);
  REQUIRE(tag);
  if (strlen(tag) >= CLGEN_MAX_FORMAT)
    return INVALID("a format tag has at most %d characters", CLGEN_MAX_FORMAT - 1);
  clgen_tensor result = *tensor;
  result.layout = CLGEN_LAYOUT_FORMAT;
  memset(result.format, 0, sizeof result.format);
  memcpy(result.format, tag, strlen(tag) + 1);
  return replace(tensor, &result);
}

clgen_status clgen_tensor_format(const clgen_tensor *tensor, char tag[CLGEN_MAX_FORMAT]) {
  REQUIRE(tensor);
  REQUIRE(tag);
  Layout layout;
  TRY(tensor_layout(tensor, &layout));
  return layout_to_format(&layout, tag);
}

clgen_status clgen_tensor_set_blocking(clgen_tensor *tensor, const clgen_blocking *blocking) {
  REQUIRE(tensor);
  REQUIRE(blocking);
  Layout layout;
  TRY(layout_from_blocking(tensor->type, blocking, &layout));
  return set_layout(tensor, &layout);
}

clgen_status clgen_tensor_blocking(const clgen_tensor *tensor, clgen_blocking *blocking) {
  REQUIRE(tensor);
  REQUIRE(blocking);
  Layout layout;
  TRY(tensor_layout(tensor, &layout));
  return layout_to_blocking(&layout, blocking);
}

clgen_status clgen_reorder_normalize(clgen_tensor *source, clgen_tensor *destination) {
  REQUIRE(source);
  REQUIRE(destination);
  Layout from, to;
  TRY(tensor_layout(source, &from));
  TRY(tensor_layout(destination, &to));
  for (int dim = 0; dim < CLGEN_MAX_RANK; dim++)
    if ((dim < from.rank && source->extents[dim]) || (dim < to.rank && destination->extents[dim]))
      return UNSUPPORTED("a reorder with run-time extents needs a graph");
  TRY(reorder_normalize(&from, &to));
  /* A pair that has more digits than a tensor has dimensions stays as it is. */
  clgen_tensor a = *source, b = *destination;
  if (set_layout(&a, &from) == CLGEN_OK && set_layout(&b, &to) == CLGEN_OK) {
    *source = a;
    *destination = b;
  }
  return CLGEN_OK;
}
