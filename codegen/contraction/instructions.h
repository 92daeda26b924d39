/* One step of a product on the matrix units, from tiles in local memory into a warp's sums. */
#ifndef CODEGEN_CONTRACTION_INSTRUCTIONS_H
#define CODEGEN_CONTRACTION_INSTRUCTIONS_H

#include "codegen/contraction/fragments.h"
#include "codegen/contraction/ring.h"

enum { WARP_GROUP = 128, WGMMA_ROWS = 64 };

void emit_mma_step(const Fragments *fragments);
/* Starts the instructions, and commits them as one group. `first_row` is the warp group's. Where
 * `has_sums` is 0, the first instruction overwrites the sums. */
void emit_wgmma_step(const Fragments *fragments, const Index *first_row, const Index *has_sums);
/* After the wait for those instructions, and before anything reads the sums. */
void emit_wgmma_settle(const Fragments *fragments);

#endif
