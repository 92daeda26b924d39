/* A tile of one tensor, copied between global and local memory in aligned vectors.
 *
 * In global memory the tile is a set of rows, each a contiguous run. Its local copy keeps every
 * element at the same place within a vector, so that a row can start anywhere and still move as
 * whole vectors. */
#ifndef CODEGEN_STAGE_H
#define CODEGEN_STAGE_H

#include "codegen/access.h"
#include "codegen/emit.h"

/* (coordinate / unit) % size, or for the axis's top digit, coordinate / unit. */
typedef struct {
  int axis;
  int64_t unit, size, stride;
  bool is_top;
  int64_t local_stride;
} Digit;

typedef struct {
  const Access *access;
  DType local_type; /* 4-bit results wait in bytes */
  int lanes;        /* elements in a vector */
  int64_t origin;
  const Index *limits[LAYOUT_MAX_RANK]; /* where each axis ends for this tensor */
  int digit_count;
  Digit digits[LAYOUT_MAX_BLOCKS]; /* smallest stride first */

  /* Set by stage_fit, as are the sizes of top digits and the local strides. */
  int run_digits;
  int64_t run_length;
  int64_t alignment; /* in elements, of each row's start */
  int64_t local_bytes;

  /* If set, rows overlap the next tile's from this element on, and each sector of memory is stored
   * whole by the tile in whose own part it starts. */
  int64_t own_length;
} Stage;

/* The least that a GPU's cache writes without first reading it. */
enum { SECTOR_BYTES = 32 };

/* False if the access is no sum of digits, or has a mask other than upper bounds on axes. */
bool stage_create(const Access *access, const Shape *domain, Stage *stage);
/* Lays out tiles of these sizes that start `pitches` apart. A skew adds vectors between rows, to
 * spread them over the banks. */
void stage_fit(Stage *stage, const int64_t *sizes, const int64_t *pitches, int skew);
/* In elements. */
static inline int64_t stage_sector(const Stage *stage) {
  return 8 * SECTOR_BYTES / access_bits(stage->access);
}

/* The last digit of a row. Only for a stage with run digits. */
static inline const Digit *stage_last_digit(const Stage *stage) {
  return &stage->digits[stage->run_digits - 1];
}

/* The largest divisor of `unit` that divides the start of every row, with tiles `pitches` apart. */
int64_t stage_alignment(const Stage *stage, const int64_t *pitches, int64_t unit);
/* Where the element at `coords` of the tile is, from the tile's first element. */
const Index *stage_local_offset(const Stage *stage, IndexPool *pool, const Index *const *coords);

/* A stage at one tile. */
typedef struct {
  const Stage *stage;
  Node *copy; /* one-dimensional */
  const Index *const *starts;
  const Index *base;  /* of the tile's first element in the tensor */
  const Index *shift; /* and in the copy */
} StagedTile;

StagedTile stage_place(Emitter *e, const Stage *stage, const Index *const *starts,
                       int64_t scratch_offset);
/* Starts the copy into local memory, which await_staged() and a barrier complete. */
void stage_emit_load(Emitter *e, const StagedTile *tile, const Index *thread);
void stage_emit_store(Emitter *e, const StagedTile *tile, const Index *thread);

/* Opens two scopes, in which the group's work-items share out the numbers below `count`. */
const Index *emit_shared_loop(Emitter *e, const char *stem, int64_t count, const Index *thread);

#endif
