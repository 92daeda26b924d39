/* What schedules with a ring of local stages, and with groups that stay resident, have in common.
 */
#ifndef CODEGEN_CONTRACTION_RING_H
#define CODEGEN_CONTRACTION_RING_H

#include "codegen/contraction/product.h"

enum { BARRIER_BYTES = 8, SWIZZLE_BYTES = 1024 };

/* Each stage has a barrier that says it is full, and one that says it is empty again. */
typedef struct {
  int64_t barriers_offset;
  int stages;
  int fillers, emptiers; /* the arrivals that each waits for */
} Ring;

/* Declares "stages", the local address of scratch. For wgmma it moves up to SWIZZLE_BYTES on. */
void emit_stages(Emitter *e, bool is_for_wgmma);
/* Declares the barriers "full" and "empty", and readies them and the TMA descriptors. */
void emit_ring_setup(TileFunction *function, TensorMap *const *maps, int count, const Index *thread,
                     const Ring *ring);
/* Lets warp group "team" 0 go first. */
void emit_first_turn(Emitter *e);
/* Opens the loop over a resident group's tiles, or over those of its "team", and gives their
 * number. */
const Index *open_resident_tiles(const TileFunction *function, bool takes_turns);

#endif
