#include "layout/layout.h"

#include <string.h>

#include "layout/range.h"

/* An unknown stride counts as the largest. */
static bool has_smaller_stride(const Block *a, const Block *b) {
  return (uint64_t)a->stride < (uint64_t)b->stride;
}

/* Puts small strides first, and of equal ones the later dimension, but keeps each dimension's
 * digits in order. The result does not depend on how the dimensions were interleaved. */
static void sort_blocks(Layout *layout) {
  Block *blocks = layout->blocks;
  for (int done = 0; done < layout->block_count; done++) {
    bool is_seen[LAYOUT_MAX_RANK] = {0};
    int best = done;
    for (int i = done; i < layout->block_count; i++) {
      const bool wins_tie =
          blocks[i].stride == blocks[best].stride && blocks[i].dim > blocks[best].dim;
      if (!is_seen[blocks[i].dim] && (has_smaller_stride(&blocks[i], &blocks[best]) || wins_tie))
        best = i;
      is_seen[blocks[i].dim] = true;
    }
    const Block next = blocks[best];
    memmove(&blocks[done + 1], &blocks[done], (size_t)(best - done) * sizeof next);
    blocks[done] = next;
  }
}

Layout layout_strided(DType type, int rank, const int64_t *dims, const int64_t *strides) {
  Layout layout = {.type = type, .rank = rank, .block_count = rank};
  for (int i = 0; i < rank; i++) {
    layout.dims[i] = dims[i];
    layout.blocks[i] = (Block){i, dims[i], strides[i]};
  }
  sort_blocks(&layout);
  return layout;
}

Layout layout_dense(DType type, int rank, const int64_t *dims, const int *order) {
  int64_t strides[LAYOUT_MAX_RANK] = {0}, stride = 1;
  for (int i = rank - 1; i >= 0; i--) {
    const int dim = order ? order[i] : i;
    strides[dim] = stride;
    stride = saturating_mul(stride, max64(dims[dim], 1));
  }
  return layout_strided(type, rank, dims, strides);
}

Layout layout_normalize(const Layout *layout) {
  Layout result = *layout;
  Block *last[LAYOUT_MAX_RANK] = {0};
  result.block_count = 0;
  for (int i = 0; i < layout->block_count; i++) {
    const Block block = layout->blocks[i];
    Block *inner = last[block.dim];
    if (block.size == 1)
      continue;
    if (inner && inner->stride != CLGEN_UNKNOWN &&
        saturating_mul(inner->size, inner->stride) == block.stride) {
      inner->size = saturating_mul(inner->size, block.size);
    } else {
      last[block.dim] = &result.blocks[result.block_count++];
      *last[block.dim] = block;
    }
  }
  sort_blocks(&result);
  return result;
}

int64_t layout_padded_dim(const Layout *layout, int dim) {
  int64_t size = 1;
  for (int i = 0; i < layout->block_count; i++)
    if (layout->blocks[i].dim == dim)
      size = saturating_mul(size, layout->blocks[i].size);
  return size;
}

bool layout_is_padded(const Layout *layout) {
  for (int dim = 0; dim < layout->rank; dim++)
    if (layout_padded_dim(layout, dim) != layout->dims[dim])
      return true;
  return false;
}

int64_t layout_weight(const Layout *layout, int block) {
  int64_t weight = 1;
  for (int i = 0; i < block; i++)
    if (layout->blocks[i].dim == layout->blocks[block].dim)
      weight = saturating_mul(weight, layout->blocks[i].size);
  return weight;
}

int layout_outermost(const Layout *layout, int dim) {
  int block = layout->block_count - 1;
  while (block >= 0 && layout->blocks[block].dim != dim)
    block--;
  return block;
}

bool layout_add_block(Layout *layout, Block block) {
  if (layout->block_count == LAYOUT_MAX_BLOCKS)
    return false;
  layout->blocks[layout->block_count++] = block;
  sort_blocks(layout);
  return true;
}

void layout_set_offset(Layout *layout, const Index *offset) {
  layout->offset = offset->constant;
  layout->symbolic_offset =
      index_is_constant(offset) ? NULL : index_plus(offset, -offset->constant);
}

const Index *layout_offset(const Layout *layout, IndexPool *pool, const Index *const *coords) {
  const Layout simple = layout_normalize(layout);
  const Index *rest[LAYOUT_MAX_RANK] = {0}, *digits[LAYOUT_MAX_BLOCKS] = {0};
  for (int i = 0; i < simple.block_count; i++) {
    if (simple.blocks[i].stride == CLGEN_UNKNOWN)
      arena_abandon(pool->arena, INVALID("dimension %d has no known stride", simple.blocks[i].dim));
    rest[simple.blocks[i].dim] = coords[simple.blocks[i].dim];
  }
  for (int i = 0; i < simple.block_count; i++) {
    const int dim = simple.blocks[i].dim;
    digits[i] = rest[dim];
    if (i != layout_outermost(&simple, dim)) {
      digits[i] = index_modulo(rest[dim], simple.blocks[i].size);
      rest[dim] = index_over(rest[dim], simple.blocks[i].size);
    }
  }
  /* From the outside in, which is the order in which the digits of one number rejoin. */
  const Index *offset = index_constant(pool, layout->offset);
  for (int i = simple.block_count - 1; i >= 0; i--)
    offset = index_mad(digits[i], simple.blocks[i].stride, offset);
  return layout->symbolic_offset ? index_add(offset, layout->symbolic_offset) : offset;
}

int64_t layout_bytes(const Layout *layout) {
  int64_t end = saturating_add(layout->offset, 1);
  if (layout->symbolic_offset)
    end = saturating_add(end, layout->symbolic_offset->max);
  for (int i = 0; i < layout->block_count; i++) {
    const Block block = layout->blocks[i];
    if (!block.size)
      return 0;
    const int64_t stride = block.stride == CLGEN_UNKNOWN ? INT64_MAX : block.stride;
    end = saturating_add(end, saturating_mul(block.size - 1, stride));
  }
  const bool overflows = is_saturated(saturating_mul(end, dtype_bytes(layout->type, 1)));
  return overflows ? INT64_MAX : dtype_bytes(layout->type, end);
}

bool layout_strides(const Layout *layout, int64_t *strides) {
  const Layout simple = layout_normalize(layout);
  for (int i = 0; i < simple.block_count; i++)
    if (simple.blocks[i].size != simple.dims[simple.blocks[i].dim])
      return false;
  /* A dimension that is 1 long keeps the stride that it was given. */
  for (int dim = 0; dim < layout->rank; dim++)
    strides[dim] = 1;
  for (int i = 0; i < layout->block_count; i++)
    strides[layout->blocks[i].dim] = layout->blocks[i].stride;
  for (int i = 0; i < simple.block_count; i++)
    strides[simple.blocks[i].dim] = simple.blocks[i].stride;
  return true;
}

bool layout_equal(const Layout *a, const Layout *b) {
  const Layout x = layout_normalize(a), y = layout_normalize(b);
  if (x.type != y.type || x.rank != y.rank || x.offset != y.offset ||
      x.symbolic_offset != y.symbolic_offset || x.block_count != y.block_count ||
      memcmp(x.dims, y.dims, (size_t)x.rank * sizeof *x.dims) != 0)
    return false;
  for (int i = 0; i < x.block_count; i++)
    if (x.blocks[i].dim != y.blocks[i].dim || x.blocks[i].size != y.blocks[i].size ||
        x.blocks[i].stride != y.blocks[i].stride)
      return false;
  return true;
}

/* It does not if each block steps past all that the blocks with smaller strides reach. */
bool layout_overlaps_itself(const Layout *layout) {
  if (!layout_bytes(layout))
    return false;
  const Layout simple = layout_normalize(layout);
  for (int i = 0; i < simple.block_count; i++) {
    const Block *block = &simple.blocks[i];
    int64_t reach = 0;
    for (const Block *other = simple.blocks; other < simple.blocks + simple.block_count; other++)
      if (other != block && !has_smaller_stride(block, other))
        reach = saturating_add(reach, saturating_mul(other->size - 1, other->stride));
    if (block->stride == CLGEN_UNKNOWN || block->stride <= reach)
      return true;
  }
  return false;
}

const char *layout_text(Arena *arena, const Layout *layout) {
  Text text = {.arena = arena};
  text_add(&text, "%s", dtype_info(layout->type)->name);
  for (int dim = 0; dim < layout->rank; dim++)
    text_add(&text, "%c%" PRId64, dim ? 'x' : ' ', layout->dims[dim]);
  for (int i = 0; i < layout->block_count; i++) {
    const Block block = layout->blocks[i];
    text_add(&text, " %c:%" PRId64 "*%s", 'a' + block.dim, block.size,
             block.stride == CLGEN_UNKNOWN ? "?" : formatted(arena, "%" PRId64, block.stride));
  }
  if (layout->offset)
    text_add(&text, " + %" PRId64, layout->offset);
  if (layout->symbolic_offset)
    text_add(&text, " + (%s)", index_text(layout->symbolic_offset, NULL));
  return text_string(&text);
}
