/* Where each element of a tensor lies in memory. */
#ifndef LAYOUT_LAYOUT_H
#define LAYOUT_LAYOUT_H

#include "base/dtype.h"
#include "layout/index.h"

enum { LAYOUT_MAX_RANK = 16, LAYOUT_MAX_BLOCKS = 32 };

/* One digit of a coordinate: `size` steps of `stride` elements. */
typedef struct {
  int dim;
  int64_t size;
  int64_t stride; /* never negative, except for CLGEN_UNKNOWN */
} Block;

/* Each dimension's blocks come least significant first, and multiply to its padded size.
 * 2x32x5x5 as aBcd16b is b:16*1 d:5*16 c:5*80 b:2*400 a:2*800. */
typedef struct {
  DType type;
  int rank;
  int64_t dims[LAYOUT_MAX_RANK];
  int64_t offset;               /* in elements */
  const Index *symbolic_offset; /* if set, is added to `offset` */
  int block_count;
  Block blocks[LAYOUT_MAX_BLOCKS];
} Layout;

Layout layout_strided(DType type, int rank, const int64_t *dims, const int64_t *strides);
/* `order` lists the dimensions from outermost to innermost; NULL is row-major. */
Layout layout_dense(DType type, int rank, const int64_t *dims, const int *order);

/* The same addresses in the fewest blocks: none of size 1, neighbours of one dimension merged
 * where they are dense, and the smallest strides first as far as the order of digits allows. */
Layout layout_normalize(const Layout *layout);
/* The product of a dimension's blocks. */
int64_t layout_padded_dim(const Layout *layout, int dim);
bool layout_is_padded(const Layout *layout);
/* What one step of a block adds to its dimension's coordinate. */
int64_t layout_weight(const Layout *layout, int block);
/* A dimension's most significant block, or -1 if it has none. */
int layout_outermost(const Layout *layout, int dim);
/* Adds a dimension's new most significant block; false if there is no room. */
bool layout_add_block(Layout *layout, Block block);

/* Keeps the constant part in `offset`, and any other in `symbolic_offset`. */
void layout_set_offset(Layout *layout, const Index *offset);
/* In elements. Every stride has to be known. */
const Index *layout_offset(const Layout *layout, IndexPool *pool, const Index *const *coords);
/* From the buffer's start to the end of the last element, padding included. INT64_MAX if that
 * overflows, or if a stride is unknown. */
int64_t layout_bytes(const Layout *layout);
/* The strides of a layout that has no inner blocks; false for one that has. */
bool layout_strides(const Layout *layout, int64_t *strides);
/* Whether they have one type and shape, and put every element in the same place. */
bool layout_equal(const Layout *a, const Layout *b);
/* Whether two elements may share an offset. Never false where they do. */
bool layout_overlaps_itself(const Layout *layout);
const char *layout_text(Arena *arena, const Layout *layout);

#endif
