/* wgmma names each of its registers, so its wrappers are written to size. */
#ifndef CODEGEN_CONTRACTION_WGMMA_H
#define CODEGEN_CONTRACTION_WGMMA_H

#include "codegen/contraction/operand.h"
#include "codegen/schedule.h"

enum { WARP_GROUP = 128, WGMMA_ROWS = 64 };

/* Defines `name(sums, a, b, accumulates)`, which multiplies 64 rows of `rows` by all of `columns`
 * over 32 bytes of depth. Both are descriptors; with no `rows`, `a` is four registers instead. */
const char *wgmma_function(TileFunction *function, const char *types, const Operand *rows,
                           const Operand *columns);
/* The descriptor of the operand's `k`-th 32 bytes of depth, from point `side` of its tile on. */
const char *emit_descriptor(Emitter *e, const Operand *operand, const char *base, int offset,
                            const Index *side, const Index *k);

#endif
