/* Attention on matrix units. Each warp has 16 rows, and its weights go from one product's result
 * registers to the next one's operand registers. Where rows are few, as in decoding, the warps all
 * have the same rows and take a slice of the keys each. */
#ifndef CODEGEN_ATTENTION_PIPELINE_H
#define CODEGEN_ATTENTION_PIPELINE_H

#include "codegen/attention/attention.h"
#include "codegen/contraction/instructions.h"

enum { STAGES = 2 };

typedef struct {
  Attention *attention;
  Emitter *e;
  bool uses_wgmma, uses_tma, is_sliced;
  int warps;
  int keys; /* that a warp takes at a time */
  Fragments scores[MOST_SCORES], output;
  int rows_bytes, stage_bytes;
  const Index *thread, *warp, *team;
  Holding holding;
  KeyRange range;
} Pipeline;

static inline Operand *values_of(const Attention *attention) {
  return &attention->output->operands[COLUMNS];
}

static inline bool takes_turns(const Pipeline *pipeline) {
  return pipeline->uses_tma && pipeline->warps * WARP > WARP_GROUP;
}

void emit_pipelined_sweep(const Pipeline *pipeline, const Sweep *sweep);

#endif
