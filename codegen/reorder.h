/* Pointwise kernels whose tensors are contiguous along different axes, or are not aligned. */
#ifndef CODEGEN_REORDER_H
#define CODEGEN_REORDER_H

#include "codegen/schedule.h"
#include "codegen/stage.h"
#include "codegen/sweep.h"

/* How the work-items share out a tile's points between the stages. Each takes `width` neighbours
 * along the last axis, at `steps` places along another. */
typedef struct {
  int width, steps, step_axis;
  int order[LAYOUT_MAX_RANK]; /* the axes as successive work-items meet them, fastest first */
} Deal;

typedef struct {
  const Kernel *kernel;
  VECTOR(Stage) stages;
  const Stage *source; /* the heaviest read among them */
  int threads;
  int64_t sizes[LAYOUT_MAX_RANK];
  int64_t pitches[LAYOUT_MAX_RANK]; /* from one tile to the next; less than the size where they
                                       overlap */
  Deal deal;
} Reorder;

/* Sets the sizes, and fits the stages to them. False if no tile fits in so many bytes. */
bool reorder_choose_tile(Reorder *plan, int64_t local_bytes, int compute_units);
/* Sets the deal, and skews the stages to suit it. */
void reorder_choose_deal(Reorder *plan);
/* The work-items that a deal employs, and the coordinates that one of them has in the tile. */
int64_t deal_hands(const Reorder *plan);
void deal_locate(const Reorder *plan, const Index *hand, const Index *step, const Index *lane,
                 const Index **coords);

/* False, with nothing written, where `direct` serves as well or the kernel cannot be staged. The
 * kernel is an arranged one. */
bool schedule_reorder(TileFunction *function, const Kernel *kernel, const Sweep *direct);

#endif
