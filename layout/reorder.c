#include "layout/reorder.h"

#include <stdlib.h>
#include <string.h>

#include "layout/range.h"
#include "layout/tile.h"

enum { SIDES = 2, NOT_KEPT = -1 };

/* A dimension of the result: a block that both sides have, or a dimension kept as it is. */
typedef struct {
  int64_t size;
  int64_t strides[SIDES];
  int kept;
} Axis;

typedef struct {
  int count;
  Axis items[LAYOUT_MAX_BLOCKS + LAYOUT_MAX_RANK];
} Axes;

static int64_t stride_at(const Layout *layout, int dim, int64_t weight) {
  for (int i = 0; i < layout->block_count; i++)
    if (layout->blocks[i].dim == dim && layout_weight(layout, i) == weight)
      return layout->blocks[i].stride;
  return 0;
}

static void add_axes(Axes *axes, const Layout *source, const Layout *destination, int dim) {
  Layout a = layout_normalize(source), b = layout_normalize(destination);
  const int64_t size = a.dims[dim];
  if (!size || layout_padded_dim(&a, dim) != size || layout_padded_dim(&b, dim) != size ||
      layout_align_dim(&a, &b, dim) != CLGEN_OK) {
    axes->items[axes->count++] = (Axis){size, {stride_at(&a, dim, 1), stride_at(&b, dim, 1)}, dim};
    return;
  }
  for (int i = 0; i < a.block_count; i++)
    if (a.blocks[i].dim == dim)
      axes->items[axes->count++] =
          (Axis){a.blocks[i].size,
                 {a.blocks[i].stride, stride_at(&b, dim, layout_weight(&a, i))},
                 NOT_KEPT};
}

static bool continues(const Axis *inner, const Axis *outer) {
  for (int side = 0; side < SIDES; side++)
    if (inner->strides[side] == CLGEN_UNKNOWN ||
        saturating_mul(inner->strides[side], inner->size) != outer->strides[side])
      return false;
  return inner != outer && inner->kept == NOT_KEPT && outer->kept == NOT_KEPT;
}

static bool merge_a_pair(Axes *axes) {
  for (Axis *inner = axes->items; inner < axes->items + axes->count; inner++)
    for (Axis *outer = axes->items; outer < axes->items + axes->count; outer++)
      if (continues(inner, outer)) {
        inner->size *= outer->size;
        *outer = axes->items[--axes->count];
        return true;
      }
  return false;
}

static int outermost_first(const void *first, const void *second) {
  const Axis *a = first, *b = second;
  for (int side = 0; side < SIDES; side++)
    if (a->strides[side] != b->strides[side])
      return (uint64_t)a->strides[side] < (uint64_t)b->strides[side] ? 1 : -1;
  return a->size != b->size ? (a->size < b->size ? 1 : -1) : a->kept - b->kept;
}

/* False if the blocks do not fit. */
static bool rebuild(const Axes *axes, int side, Layout *layout) {
  const Layout old = *layout;
  layout->rank = axes->count;
  layout->block_count = 0;
  for (int dim = axes->count - 1; dim >= 0; dim--) {
    const Axis *axis = &axes->items[dim];
    layout->dims[dim] = axis->size;
    for (int i = 0; i < old.block_count; i++)
      if (old.blocks[i].dim == axis->kept &&
          !layout_add_block(layout, (Block){dim, old.blocks[i].size, old.blocks[i].stride}))
        return false;
    if (axis->kept == NOT_KEPT &&
        !layout_add_block(layout, (Block){dim, axis->size, axis->strides[side]}))
      return false;
  }
  return true;
}

Status reorder_normalize(Layout *source, Layout *destination) {
  if (source->rank != destination->rank ||
      memcmp(source->dims, destination->dims, (size_t)source->rank * sizeof *source->dims) != 0)
    return INVALID("the source and the destination of a reorder differ in shape");
  Axes axes = {0};
  for (int dim = 0; dim < source->rank && axes.count <= LAYOUT_MAX_RANK; dim++) {
    add_axes(&axes, source, destination, dim);
    while (merge_a_pair(&axes))
      continue;
  }
  qsort(axes.items, (size_t)axes.count, sizeof *axes.items, outermost_first);
  /* A pair with more digits than a layout has dimensions stays as it is. */
  Layout a = *source, b = *destination;
  if (axes.count <= LAYOUT_MAX_RANK && rebuild(&axes, 0, &a) && rebuild(&axes, 1, &b)) {
    *source = a;
    *destination = b;
  }
  return CLGEN_OK;
}
