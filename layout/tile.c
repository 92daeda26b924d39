#include "layout/tile.h"

#include <string.h>

#include "layout/range.h"

/* ---- Splitting ---- */

Status layout_split_block(Layout *layout, int block, int64_t inner_size) {
  Block *inner = &layout->blocks[block];
  if (inner_size < 1 || inner->size % inner_size)
    return UNSUPPORTED("%" PRId64 " does not divide a block of %" PRId64 " in dimension %d",
                       inner_size, inner->size, inner->dim);
  if (layout->block_count == LAYOUT_MAX_BLOCKS)
    return UNSUPPORTED("a layout has at most %d blocks", LAYOUT_MAX_BLOCKS);
  memmove(inner + 1, inner, (size_t)(layout->block_count++ - block) * sizeof *inner);
  inner[0].size = inner_size;
  inner[1].size /= inner_size;
  if (inner->stride != CLGEN_UNKNOWN)
    inner[1].stride *= inner_size;
  return CLGEN_OK;
}

Status layout_split_at(Layout *layout, int dim, int64_t weight) {
  for (int i = 0; i < layout->block_count; i++) {
    const int64_t first = layout_weight(layout, i);
    if (layout->blocks[i].dim != dim || weight <= first || weight >= first * layout->blocks[i].size)
      continue;
    if (weight % first)
      return UNSUPPORTED("%" PRId64 " cuts through blocks of %" PRId64 " in dimension %d", weight,
                         first, dim);
    return layout_split_block(layout, i, weight / first);
  }
  return CLGEN_OK;
}

static Status split_like(Layout *layout, const Layout *model, int dim) {
  for (int i = 0; i < model->block_count; i++)
    if (model->blocks[i].dim == dim)
      TRY(layout_split_at(layout, dim, layout_weight(model, i) * model->blocks[i].size));
  return CLGEN_OK;
}

Status layout_align_dim(Layout *a, Layout *b, int dim) {
  Layout first = *a, second = *b;
  TRY(split_like(&first, b, dim));
  TRY(split_like(&second, a, dim));
  *a = first;
  *b = second;
  return CLGEN_OK;
}

Status layout_align(Layout *a, Layout *b) {
  Layout first = *a, second = *b;
  for (int dim = 0; dim < a->rank; dim++)
    TRY(layout_align_dim(&first, &second, dim));
  *a = first;
  *b = second;
  return CLGEN_OK;
}

/* ---- Tiles ---- */

static int64_t largest_divisor(int64_t size, int64_t limit) {
  int64_t best = 1;
  for (int64_t small = 1; small <= limit && small <= size / small; small++)
    if (size % small == 0)
      best = max64(best, size / small <= limit ? size / small : small);
  return best;
}

/* Moves at most `limit` elements from the innermost blocks to a tile, and says how many. */
static int64_t take_tile(Layout *rest, int64_t limit, Tile *tile) {
  int64_t elements = 1;
  for (int dim = 0; dim < LAYOUT_MAX_RANK; dim++)
    tile->dims[dim] = 1;
  for (Block *block = rest->blocks; block < rest->blocks + rest->block_count; block++) {
    const int64_t room = limit / elements;
    const int64_t taken =
        block->size && block->size <= room ? block->size : largest_divisor(block->size, room);
    tile->dims[block->dim] *= taken;
    elements *= taken;
    block->size /= taken;
    if (block->size != 1)
      break;
  }
  return elements;
}

Status layout_split_groups(const Layout *layout, int count, const int64_t *elements, bool is_exact,
                           Tile *groups) {
  Layout rest = layout_normalize(layout);
  for (int i = 0; i < count; i++)
    if (take_tile(&rest, elements[i], &groups[i]) != elements[i] && is_exact)
      return UNSUPPORTED("a group of %" PRId64 " elements does not divide the layout's blocks",
                         elements[i]);
  for (int dim = 0; dim < LAYOUT_MAX_RANK; dim++)
    groups[count].dims[dim] = layout_padded_dim(&rest, dim);
  return CLGEN_OK;
}

Tile layout_largest_tile(const Layout *layout, int64_t limit) {
  Layout dense = layout_normalize(layout);
  int count = 0;
  for (int64_t stride = 1; count < dense.block_count && dense.blocks[count].stride == stride;)
    stride *= dense.blocks[count++].size;
  dense.block_count = count;
  Tile tile;
  take_tile(&dense, limit, &tile);
  return tile;
}

Status layout_dense_tile(const Layout *layout, int64_t elements, Tile *tile) {
  const Tile largest = layout_largest_tile(layout, elements);
  int64_t found = 1;
  for (int dim = 0; dim < layout->rank; dim++)
    found *= largest.dims[dim];
  if (found != elements)
    return UNSUPPORTED("no dense tile has %" PRId64 " elements; the nearest below has %" PRId64,
                       elements, found);
  *tile = largest;
  return CLGEN_OK;
}

/* ---- Sub-tensors ---- */

/* Cuts one dimension's blocks down to `size` coordinates. */
static Status narrow(Layout *layout, int dim, int64_t size, const Index *start) {
  const int64_t padded = layout_padded_dim(layout, dim);
  if (size < 1 || start->min < 0 || start->max > padded - size)
    return INVALID("the sub-tensor leaves dimension %d, which is %" PRId64 " long", dim, padded);
  int64_t left = size;
  for (Block *block = layout->blocks; block < layout->blocks + layout->block_count; block++) {
    if (block->dim != dim)
      continue;
    const Index *digit = index_modulo(start, block->size);
    const int64_t taken = min64(left, block->size);
    if (left % taken || digit->max + taken > block->size)
      return UNSUPPORTED("%" PRId64 " elements of dimension %d straddle its block of %" PRId64,
                         size, dim, block->size);
    start = index_over(start, block->size);
    block->size = taken;
    left /= taken;
  }
  layout->dims[dim] = size;
  return CLGEN_OK;
}

Status layout_map(const Layout *layout, const Tile *sizes, const Index *const *start,
                  Layout *part) {
  Layout result = layout_normalize(layout);
  for (int i = 0; i < result.block_count; i++)
    if (result.blocks[i].stride == CLGEN_UNKNOWN)
      return UNSUPPORTED("dimension %d has no known stride", result.blocks[i].dim);
  for (int dim = 0; dim < layout->rank; dim++)
    TRY(narrow(&result, dim, sizes->dims[dim], start[dim]));
  if (layout->rank)
    layout_set_offset(&result, layout_offset(layout, start[0]->pool, start));
  *part = layout_normalize(&result);
  return CLGEN_OK;
}

/* ---- Reinterpreting ---- */

static bool rescale(int64_t *count, int from_bits, int to_bits) {
  const int64_t bits = saturating_mul(*count, from_bits);
  *count = bits / to_bits;
  return !is_saturated(bits) && bits % to_bits == 0;
}

static Status rescale_offset(Layout *layout, int from_bits, int to_bits) {
  const Index *symbolic = layout->symbolic_offset;
  int64_t divisor = symbolic ? index_divisor(symbolic) : 0;
  if (!rescale(&layout->offset, from_bits, to_bits) || !rescale(&divisor, from_bits, to_bits))
    return UNSUPPORTED("the offset is not a whole number of %d-bit elements", to_bits);
  if (symbolic)
    layout->symbolic_offset = index_over(index_times(symbolic, from_bits), to_bits);
  return CLGEN_OK;
}

Status layout_reinterpret(Layout *layout, DType type) {
  const int from_bits = dtype_info(layout->type)->bits, to_bits = dtype_info(type)->bits;
  if (from_bits == to_bits) {
    layout->type = type;
    return CLGEN_OK;
  }
  Layout result = layout_normalize(layout);
  result.type = type;
  if (!result.block_count && result.rank) /* a single element */
    result.blocks[result.block_count++] = (Block){result.rank - 1, 1, 1};
  Block *inner = result.blocks;
  if (!result.block_count || inner->stride != 1)
    return UNSUPPORTED("cannot reinterpret across a stride: no dimension is contiguous");
  if (!rescale(&inner->size, from_bits, to_bits) ||
      !rescale(&result.dims[inner->dim], from_bits, to_bits))
    return UNSUPPORTED("dimension %d is not a whole number of %d-bit elements", inner->dim,
                       to_bits);
  for (Block *block = inner + 1; block < inner + result.block_count; block++)
    if (block->stride == CLGEN_UNKNOWN ? to_bits > from_bits
                                       : !rescale(&block->stride, from_bits, to_bits))
      return UNSUPPORTED("a stride of dimension %d is not a whole number of %d-bit elements",
                         block->dim, to_bits);
  TRY(rescale_offset(&result, from_bits, to_bits));
  *layout = result;
  return CLGEN_OK;
}
