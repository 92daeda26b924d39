#include "layout/format.h"

#include <stdio.h>
#include <string.h>

#include "layout/range.h"

/* ---- Reading tags ---- */

enum { UNSIZED = 0 };

static const char LETTERS[] = "abcdefghijklmnop";

/* Each lists its dimensions in their logical order; a tag may leave some out. */
static const char *const NAMED_DIMS[] = {"ncdhw", "goidhw", "tnc", "ldigo", "ldnc"};

static char lower_case(char c) {
  return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool mentions(const char *tag, char letter) {
  return strchr(tag, letter) || strchr(tag, letter - 'a' + 'A');
}

/* The letters of dimensions 0, 1 and so on: "nchw" for "nhwc", and "oihw" for "hwio". */
static const char *dimension_letters(const char *tag, char named[static LAYOUT_MAX_RANK]) {
  for (int i = 0; i < COUNT_OF(NAMED_DIMS); i++) {
    const char *next = tag;
    while (*next && (is_digit(*next) || strchr(NAMED_DIMS[i], lower_case(*next))))
      next++;
    if (*next)
      continue;
    int count = 0;
    for (const char *letter = NAMED_DIMS[i]; *letter; letter++)
      if (mentions(tag, *letter))
        named[count++] = *letter;
    named[count] = 0;
    return named;
  }
  return LETTERS;
}

static Status add_block(Layout *layout, int dim, int64_t size) {
  if (layout->block_count == LAYOUT_MAX_BLOCKS)
    return INVALID("it has more than %d blocks", LAYOUT_MAX_BLOCKS);
  memmove(layout->blocks + 1, layout->blocks, (size_t)layout->block_count++ * sizeof(Block));
  layout->blocks[0] = (Block){dim, size, 0};
  return CLGEN_OK;
}

static Status add_letter(Layout *layout, const char *tag, char letter, int64_t size) {
  char named[LAYOUT_MAX_RANK];
  const char *letters = dimension_letters(tag, named);
  if (letter == 'x' && size == UNSIZED) {
    for (int dim = 0; dim < layout->rank; dim++)
      if (!mentions(tag, LETTERS[dim]))
        TRY(add_block(layout, dim, UNSIZED));
    return CLGEN_OK;
  }
  if (letter < 'a' || letter > 'z')
    return INVALID("a dimension's letter is missing");
  const char *found = strchr(letters, letter);
  if (!found || found - letters >= layout->rank)
    return INVALID("a tensor of rank %d has no dimension '%c'", layout->rank, letter);
  return add_block(layout, (int)(found - letters), size);
}

static Status read_blocks(Layout *layout, const char *tag) {
  for (const char *next = tag; *next; next++) {
    const bool is_sized = is_digit(*next);
    int64_t size = UNSIZED;
    for (; is_digit(*next); next++)
      size = saturating_add(saturating_mul(size, 10), *next - '0');
    if (is_sized && (size == 0 || is_saturated(size)))
      return INVALID("a block's size is out of range");
    TRY(add_letter(layout, tag, lower_case(*next), size));
  }
  return CLGEN_OK;
}

static Status size_outer_block(Layout *layout, int dim) {
  Block *outer = NULL;
  int64_t inner = 1;
  bool is_named = false;
  for (Block *block = layout->blocks; block < layout->blocks + layout->block_count; block++) {
    if (block->dim != dim)
      continue;
    if (outer)
      return INVALID("only the outermost block of dimension %d may lack a size", dim);
    is_named = true;
    if (block->size == UNSIZED)
      outer = block;
    else
      inner = saturating_mul(inner, block->size);
  }
  if (!is_named)
    return INVALID("it leaves out dimension %d", dim);
  if (outer)
    outer->size = ceil_div(layout->dims[dim], inner);
  else if (inner < layout->dims[dim] || !layout->dims[dim])
    return INVALID("its blocks hold %" PRId64 " elements of dimension %d, which has %" PRId64,
                   inner, dim, layout->dims[dim]);
  return CLGEN_OK;
}

static Status read_tag(Layout *layout, const char *tag) {
  TRY(read_blocks(layout, tag));
  for (int dim = 0; dim < layout->rank; dim++)
    TRY(size_outer_block(layout, dim));
  int64_t stride = 1;
  for (int i = 0; i < layout->block_count; i++) {
    layout->blocks[i].stride = stride;
    stride = saturating_mul(stride, max64(layout->blocks[i].size, 1));
  }
  return is_saturated(stride) ? INVALID("its size overflows 64 bits") : CLGEN_OK;
}

Status layout_from_format(DType type, int rank, const int64_t *dims, const char *tag,
                          Layout *layout) {
  Layout result = {.type = type, .rank = rank};
  for (int dim = 0; dim < rank; dim++)
    result.dims[dim] = dims[dim];
  const Status status = read_tag(&result, tag);
  if (status == CLGEN_OK)
    *layout = result;
  else
    error_prefix("format \"%.*s\"", (int)strcspn(tag, "\n\r"), tag);
  return status;
}

/* ---- Writing tags ---- */

static void append_block(char *tag, int64_t size, char letter) {
  const size_t length = strlen(tag);
  if (size == UNSIZED)
    snprintf(tag + length, CLGEN_MAX_FORMAT - length, "%c", letter);
  else
    snprintf(tag + length, CLGEN_MAX_FORMAT - length, "%" PRId64 "%c", size, letter);
}

/* Writes the blocks by falling stride, leaving unsized those that can be. */
static void write_tag(const Layout *layout, char *tag) {
  bool is_written[LAYOUT_MAX_BLOCKS] = {0}, has_outer[LAYOUT_MAX_RANK] = {0};
  *tag = 0;
  for (int dim = 0; dim < layout->rank; dim++)
    if (layout_outermost(layout, dim) < 0)
      append_block(tag, UNSIZED, LETTERS[dim]);
  for (int written = 0; written < layout->block_count; written++) {
    int next = -1;
    for (int i = 0; i < layout->block_count; i++)
      if (!is_written[i] && (next < 0 || layout->blocks[i].stride >= layout->blocks[next].stride))
        next = i;
    const Block block = layout->blocks[next];
    const int64_t inner = layout_weight(layout, next);
    if (has_outer[block.dim] || block.size != ceil_div(layout->dims[block.dim], max64(inner, 1)))
      append_block(tag, block.size, LETTERS[block.dim]);
    else
      append_block(tag, UNSIZED, (char)((inner > 1 ? 'A' : 'a') + block.dim));
    is_written[next] = has_outer[block.dim] = true;
  }
}

Status layout_to_format(const Layout *layout, char tag[CLGEN_MAX_FORMAT]) {
  const Layout forms[] = {*layout, layout_normalize(layout)};
  for (int i = 0; i < COUNT_OF(forms); i++) {
    Layout read;
    write_tag(&forms[i], tag);
    if (layout_from_format(layout->type, layout->rank, layout->dims, tag, &read) == CLGEN_OK &&
        layout_equal(&read, layout))
      return CLGEN_OK;
  }
  *tag = 0;
  return UNSUPPORTED("no format tag fits: the layout has gaps, an offset or too many blocks");
}

/* ---- Blocking descriptors ---- */

static Status add_outer_block(const clgen_blocking *blocking, int dim, Layout *layout) {
  const int64_t inner = layout_padded_dim(layout, dim), padded = blocking->padded_dims[dim];
  if (blocking->dims[dim] < 0 || blocking->strides[dim] < CLGEN_UNKNOWN)
    return INVALID("dimension %d has a negative size or stride", dim);
  if (padded < blocking->dims[dim] || padded % inner)
    return INVALID("dimension %d is padded to %" PRId64 ", which is not a multiple of %" PRId64
                   " that holds %" PRId64,
                   dim, padded, inner, blocking->dims[dim]);
  layout->dims[dim] = blocking->dims[dim];
  layout->blocks[layout->block_count++] = (Block){dim, padded / inner, blocking->strides[dim]};
  return CLGEN_OK;
}

Status layout_from_blocking(DType type, const clgen_blocking *blocking, Layout *layout) {
  if ((unsigned)blocking->rank > CLGEN_MAX_RANK ||
      (unsigned)blocking->inner_count > CLGEN_MAX_RANK || blocking->offset < 0)
    return INVALID("a blocking's rank, offset or count of inner blocks is out of range");
  Layout result = {.type = type, .rank = blocking->rank, .offset = blocking->offset};
  int64_t stride = 1;
  for (int i = blocking->inner_count - 1; i >= 0; i--) {
    const Block block = {blocking->inner_dims[i], blocking->inner_sizes[i], stride};
    stride = saturating_mul(stride, block.size);
    if (block.dim < 0 || block.dim >= result.rank || block.size < 1 || is_saturated(stride))
      return INVALID("the dimension or the size of inner block %d is out of range", i);
    result.blocks[result.block_count++] = block;
  }
  for (int dim = 0; dim < result.rank; dim++)
    TRY(add_outer_block(blocking, dim, &result));
  *layout = result;
  return CLGEN_OK;
}

/* Whether any dimension has more than its outermost block left, after those that are taken. */
static bool needs_inner_block(const Layout *layout, const int64_t *taken) {
  for (int i = 0; i < layout->block_count; i++) {
    const Block block = layout->blocks[i];
    if (block.size > 1 && layout_weight(layout, i) >= taken[block.dim] &&
        i != layout_outermost(layout, block.dim))
      return true;
  }
  return false;
}

static const Block *next_inner_block(const Layout *layout, const int64_t *taken, int64_t stride) {
  for (int i = 0; i < layout->block_count; i++) {
    const Block *block = &layout->blocks[i];
    if (block->size > 1 && block->stride == stride && layout_weight(layout, i) == taken[block->dim])
      return block;
  }
  return NULL;
}

static bool describe(const Layout *layout, clgen_blocking *blocking) {
  clgen_blocking result = {.rank = layout->rank, .offset = layout->offset};
  const Block *inner[CLGEN_MAX_RANK];
  int64_t taken[LAYOUT_MAX_RANK], stride = 1;
  for (int dim = 0; dim < LAYOUT_MAX_RANK; dim++)
    taken[dim] = 1;
  while (needs_inner_block(layout, taken)) {
    const Block *block = next_inner_block(layout, taken, stride);
    if (!block || result.inner_count == CLGEN_MAX_RANK)
      return false;
    inner[result.inner_count++] = block;
    taken[block->dim] *= block->size;
    stride *= block->size;
  }
  for (int i = 0; i < result.inner_count; i++) {
    result.inner_dims[i] = inner[result.inner_count - 1 - i]->dim;
    result.inner_sizes[i] = inner[result.inner_count - 1 - i]->size;
  }
  for (int dim = 0; dim < layout->rank; dim++) {
    const int outer = layout_outermost(layout, dim);
    result.dims[dim] = layout->dims[dim];
    result.padded_dims[dim] = layout_padded_dim(layout, dim);
    result.strides[dim] = outer < 0 ? stride : layout->blocks[outer].stride;
  }
  *blocking = result;
  return true;
}

Status layout_to_blocking(const Layout *layout, clgen_blocking *blocking) {
  if (layout->rank > CLGEN_MAX_RANK || layout->symbolic_offset)
    return UNSUPPORTED("a blocking has a constant offset and at most %d dimensions",
                       CLGEN_MAX_RANK);
  const Layout simple = layout_normalize(layout);
  if (describe(layout, blocking) || describe(&simple, blocking))
    return CLGEN_OK;
  return UNSUPPORTED("the layout's inner blocks are too many or not dense, so no blocking fits it");
}
