/* Beat t multiplies the keys of tile t and the values of tile t - 1, which share a stage of a ring,
 * and then takes the softmax of tile t. Where TMA fills the ring, two warp groups take turns, so
 * that one's softmax overlaps the other's products. Otherwise all copy, and keep in step. */
#include "codegen/attention/pipeline.h"

/* With TMA the ring goes on from tile to tile, `beats` being those that it has been through. */
static void emit_stage(const Pipeline *pipeline, const Index *beat) {
  Emitter *e = pipeline->e;
  emit_line(e, "const uint place = %s;", emit_address(e, "beats", beat));
  emit_line(e, "const uint slot = place %% %d, stage = stages + %d + slot * %d;", STAGES,
            pipeline->rows_bytes, pipeline->stage_bytes);
}

static void emit_load(const Pipeline *pipeline, const Operand *operand, const Index *side,
                      const Index *depth) {
  const OperandTile tile = {pipeline->output.tile.batch, side, depth};
  if (!pipeline->uses_tma) {
    emit_operand_copy(pipeline->e, operand, &tile, pipeline->thread, pipeline->warps * WARP);
    return;
  }
  emit_line(pipeline->e, "barrier_expect_more(full + 8 * slot, %d);", operand_bytes(operand));
  emit_operand_boxes(pipeline->e, operand, &tile, "full + 8 * slot");
}

static const Index *emit_key_tile(const Pipeline *pipeline, const Index *step) {
  return emit_tile_number(pipeline->e, "key_tile",
                          side_tile_count(&pipeline->attention->output->depth),
                          index_add(pipeline->range.first, step));
}

static void emit_fill(const Pipeline *pipeline, const Sweep *sweep, const Index *beat) {
  const Attention *attention = pipeline->attention;
  Emitter *e = pipeline->e;
  const Index *zero = index_constant(beat->pool, 0), *count = pipeline->range.count;
  const Index *is_due = index_less(beat, index_plus(count, 1));
  /* The later warp group fills, since the other has left the stage by then. */
  if (pipeline->uses_tma)
    is_due = index_and(
        is_due, index_equal(pipeline->thread,
                            index_constant(beat->pool, takes_turns(pipeline) ? WARP_GROUP : 0)));
  emit_open(e, "if (%s)", emit_index(e, is_due));
  emit_stage(pipeline, beat);
  if (pipeline->uses_tma)
    emit_line(e, "barrier_wait(empty + 8 * slot, ~place / %d & 1);", STAGES);
  if (sweep == attention->sweeps && beat->min == 0) {
    emit_if(e, index_below(beat, 1));
    for (int i = 0; i < attention->score_count; i++)
      emit_load(pipeline, &attention->scores[i]->operands[ROWS], pipeline->output.tile.sides[ROWS],
                zero);
    emit_close(e);
  }
  emit_if(e, index_less(beat, count));
  const Index *key_tile = emit_key_tile(pipeline, beat);
  for (int i = 0; i < attention->score_count; i++)
    emit_load(pipeline, &attention->scores[i]->operands[COLUMNS], key_tile, zero);
  emit_close(e);
  if (sweep->adds_output) {
    emit_if(e, index_not(index_below(beat, 1)));
    emit_load(pipeline, values_of(attention), zero, emit_key_tile(pipeline, index_plus(beat, -1)));
    emit_close(e);
  }
  if (pipeline->uses_tma)
    emit_line(e, "barrier_arrive(full + 8 * slot);");
  emit_close(e);
}

static void emit_product(const Pipeline *pipeline, const Fragments *fragments, bool has_sums) {
  if (pipeline->uses_wgmma)
    emit_wgmma_step(fragments, index_times(pipeline->team, WGMMA_ROWS),
                    index_constant(pipeline->team->pool, has_sums));
  else
    emit_mma_step(fragments);
}

static void emit_packed_weights(const Pipeline *pipeline, const Sweep *sweep,
                                const ProductTile *tile) {
  Emitter *e = pipeline->e;
  emit_softmax_step(pipeline->attention, &pipeline->holding, sweep, tile);
  if (!sweep->adds_output)
    return;
  const char *pair = emit_index(e, emit_unrolled(e, "pair", pipeline->keys / 4));
  emit_line(
      e, "packed_weights[%s / 4][%s %% 4] = pair_%s(weights[0][2 * %s], weights[0][2 * %s + 1]);",
      pair, pair, pipeline->attention->output->instruction_types, pair, pair);
  emit_close(e);
}

/* Copies run this many beats ahead of the products. */
static int lead(const Pipeline *pipeline) {
  return pipeline->uses_tma ? STAGES : STAGES - 1;
}

/* Waits for the beat's stage, and starts its products. */
static void emit_products(const Pipeline *pipeline, int score_count, bool has_values) {
  Emitter *e = pipeline->e;
  for (int i = 0; i < score_count; i++)
    emit_sums(&pipeline->scores[i], !pipeline->uses_wgmma);
  if (pipeline->uses_tma)
    emit_line(e, "barrier_wait(full + 8 * slot, place / %d & 1);", STAGES);
  if (takes_turns(pipeline))
    emit_line(e, "wait_for_turn(team);");
  for (int i = 0; i < score_count; i++)
    emit_product(pipeline, &pipeline->scores[i], false);
  if (has_values)
    emit_product(pipeline, &pipeline->output, true);
  if (takes_turns(pipeline))
    emit_line(e, "pass_turn(1 - team);");
}

static void emit_wait(const Pipeline *pipeline, const Fragments *fragments, int count,
                      int pending) {
  if (!pipeline->uses_wgmma || !count)
    return;
  emit_line(pipeline->e, "WGMMA_WAIT(%d);", pending);
  for (int i = 0; i < count; i++)
    emit_wgmma_settle(&fragments[i]);
}

/* The first beat has no values and the last no keys. Each is written out, because ptxas gives up
 * on overlapping wgmma instructions that have a branch between them. */
static void emit_beat(const Pipeline *pipeline, const Sweep *sweep, const Index *beat,
                      bool has_keys, bool has_values) {
  Emitter *e = pipeline->e;
  const int score_count = has_keys ? pipeline->attention->score_count : 0;
  const Index *ahead = index_plus(beat, lead(pipeline));
  has_values &= sweep->adds_output;
  if (!pipeline->uses_tma) {
    emit_line(e, "wait_for_all_copies();");
    if (pipeline->uses_wgmma)
      emit_line(e, "fence_async_proxy();");
    emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
    if (has_keys)
      emit_fill(pipeline, sweep, ahead);
  }
  emit_stage(pipeline, beat);
  emit_products(pipeline, score_count, has_values);
  emit_wait(pipeline, pipeline->scores, score_count, has_values);
  ProductTile tile = pipeline->output.tile;
  if (has_keys) {
    tile.sides[COLUMNS] = emit_key_tile(pipeline, beat);
    emit_softmax_peaks(pipeline->attention, &pipeline->holding, sweep, &tile);
  }
  emit_wait(pipeline, &pipeline->output, has_values, 0);
  if (pipeline->uses_tma) {
    emit_if(e, index_below(index_modulo(pipeline->thread, WARP_GROUP), 1));
    emit_line(e, "barrier_arrive(empty + 8 * slot);");
    emit_close(e);
  }
  if (has_keys && pipeline->uses_tma)
    emit_fill(pipeline, sweep, ahead);
  if (has_keys)
    emit_packed_weights(pipeline, sweep, &tile);
}

void emit_pipelined_sweep(const Pipeline *pipeline, const Sweep *sweep) {
  Emitter *e = pipeline->e;
  const Index *count = pipeline->range.count;
  emit_fill(pipeline, sweep,
            emit_loop(e, "beat", index_constant(count->pool, lead(pipeline)), LOOP_ROLLED));
  emit_close(e);
  emit_open(e, "/* The first keys */");
  emit_beat(pipeline, sweep, index_constant(count->pool, 0), true, false);
  emit_close(e);
  if (count->max > 1) {
    const Index *step = emit_loop(e, "step", index_plus(count, -1), LOOP_ROLLED);
    emit_open(e, "/* More keys, and the values before them */");
    emit_beat(pipeline, sweep, index_plus(step, 1), true, true);
    emit_close(e);
    emit_close(e);
  }
  emit_open(e, "/* The last values */");
  emit_beat(pipeline, sweep, count, false, true);
  emit_close(e);
  emit_line(e, "beats += %s;", emit_index(e, index_plus(count, 1)));
  emit_sweep_end(pipeline->attention, &pipeline->holding, sweep);
}
