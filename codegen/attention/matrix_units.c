/* Attention on matrix units. Each warp owns 16 rows, and its weights go from one product's result
 * registers to the next one's operand registers.
 *
 * Beat t multiplies the keys of tile t and the values of tile t - 1, which share a stage of a ring,
 * and then takes the softmax of tile t. Where TMA fills the ring, two warp groups take turns, so
 * that one's softmax overlaps the other's products. Otherwise all copy, and keep in step. */
#include "base/numbers.h"
#include "codegen/attention/attention.h"
#include "codegen/contraction/instructions.h"

enum { STAGES = 2, MOST_SUMS = 176 };

typedef struct {
  Attention *attention;
  Emitter *e;
  bool uses_wgmma, uses_tma;
  int warps, keys;
  Fragments scores[MOST_SCORES], output;
  int rows_bytes, stage_bytes;
  const Index *thread, *team;
  Holding holding;
  KeyRange range;
} Pipeline;

static Operand *values_of(const Attention *attention) {
  return &attention->output->operands[COLUMNS];
}

/* Local memory holds the rows' operands, the ring, the epilogue's panels and the barriers. */
static int64_t staging_offset(const Pipeline *pipeline) {
  return pipeline->rows_bytes + (int64_t)STAGES * pipeline->stage_bytes;
}

static int64_t barriers_offset(const Pipeline *pipeline) {
  return staging_offset(pipeline) +
         (int64_t)pipeline->warps * fragments_bytes_per_warp(&pipeline->output);
}

static int64_t local_bytes(const Pipeline *pipeline) {
  return barriers_offset(pipeline) +
         (pipeline->uses_wgmma ? 2 * STAGES * BARRIER_BYTES + SWIZZLE_BYTES : 0);
}

static bool plan_operand(Operand *operand, bool may_use_tma, const char *base, int *bytes) {
  operand_plan(operand, may_use_tma);
  operand->base = base;
  operand->offset = *bytes;
  *bytes += operand_bytes(operand);
  return operand->loader == LOAD_BY_TMA;
}

static bool plan_operands(Pipeline *pipeline, bool may_use_tma) {
  const Attention *attention = pipeline->attention;
  pipeline->rows_bytes = pipeline->stage_bytes = 0;
  bool is_all_tma =
      plan_operand(values_of(attention), may_use_tma, "stage", &pipeline->stage_bytes);
  for (int i = 0; i < attention->score_count; i++) {
    Operand *operands = attention->scores[i]->operands;
    is_all_tma &= plan_operand(&operands[ROWS], may_use_tma, "stages", &pipeline->rows_bytes);
    is_all_tma &= plan_operand(&operands[COLUMNS], may_use_tma, "stage", &pipeline->stage_bytes);
  }
  return is_all_tma;
}

/* Cuts the products, and says whether the tiles fit the registers and local memory. */
static bool apply(Pipeline *pipeline) {
  Attention *attention = pipeline->attention;
  const int columns =
      (int)round_up(axes_max_volume(&attention->output->axes.sides[COLUMNS]), FRAGMENT_ROWS);
  int depths[MOST_SCORES];
  for (int i = 0; i < attention->score_count; i++) {
    depths[i] = (int)round_up(axes_max_volume(&attention->scores[i]->axes.depth), PANEL_BYTES / 2);
    pipeline->scores[i] =
        (Fragments){.product = attention->scores[i], .blocks = 1, .columns = pipeline->keys};
  }
  attention_cut(attention, pipeline->warps * FRAGMENT_ROWS, pipeline->keys, columns, depths,
                pipeline->keys);
  attention->output->operands[ROWS].registers = "packed_weights";
  pipeline->uses_tma = pipeline->uses_wgmma && plan_operands(pipeline, true);
  if (!pipeline->uses_tma)
    plan_operands(pipeline, false);
  pipeline->output = (Fragments){.product = attention->output, .blocks = 1, .columns = columns};
  fragments_plan(&pipeline->output, false);
  const int sums = columns / 2 + attention->score_count * pipeline->keys / 2 + pipeline->keys / 4;
  return sums <= MOST_SUMS + (pipeline->keys <= 64) * 16 &&
         local_bytes(pipeline) <= pipeline->e->target->local_bytes - 1024;
}

static bool choose_tiles(Pipeline *pipeline) {
  const Attention *attention = pipeline->attention;
  const TileFunction *function = attention->function;
  const ProductAxes *axes = &attention->output->axes;
  const int64_t rows = axes_max_volume(&axes->sides[ROWS]);
  const int64_t full_tiles =
      axes_max_volume(&axes->batch) * ceil_div(rows, 2 * (int64_t)WGMMA_ROWS);
  const bool is_small = rows <= WGMMA_ROWS || 2 * full_tiles <= pipeline->e->target->compute_units;
  const int most_keys =
      (int)min64(pipeline->uses_wgmma ? 128 : 64,
                 max64(FRAGMENT_ROWS, ceil_power_of_two(axes_max_volume(&axes->depth))));
  const int most_warps = function->is_task ? function->threads / WARP : is_small ? 4 : 8;
  for (pipeline->warps = most_warps; pipeline->warps >= (function->is_task ? most_warps : 4);
       pipeline->warps /= 2)
    for (pipeline->keys = most_keys; pipeline->keys >= min64(most_keys, 32); pipeline->keys /= 2)
      if (apply(pipeline))
        return true;
  return false;
}

static void combine_in_quads(const void *context, const Expr *reduction, const char *array) {
  Emitter *e = ((const Pipeline *)context)->e;
  Arena *arena = e->program->arena;
  const char *value = formatted(arena, "%s[%s]", array, emit_index(e, emit_unrolled(e, "row", 2)));
  for (int distance = 1; distance <= 2; distance++)
    emit_accumulate(e, reduction, value,
                    formatted(arena, "exchange_float(%s, %d)", value, distance));
  emit_close(e);
}

static bool takes_turns(const Pipeline *pipeline) {
  return pipeline->uses_tma && pipeline->warps * WARP > WARP_GROUP;
}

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
  emit_if(e, is_due);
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

static void emit_softmax(const Pipeline *pipeline, const Sweep *sweep, const Index *beat) {
  Emitter *e = pipeline->e;
  const ProductTile *rows = &pipeline->output.tile;
  const ProductTile tile = {rows->batch, {rows->sides[ROWS], emit_key_tile(pipeline, beat)}};
  emit_softmax_step(pipeline->attention, &pipeline->holding, sweep, &tile);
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

/* The first beat has no values and the last no keys. Each is written out, because ptxas gives up
 * on overlapping wgmma instructions that have a branch between them. */
static void emit_beat(const Pipeline *pipeline, const Sweep *sweep, const Index *beat,
                      bool has_keys, bool has_values) {
  const Attention *attention = pipeline->attention;
  Emitter *e = pipeline->e;
  const int score_count = has_keys ? attention->score_count : 0;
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
  for (int i = 0; i < score_count; i++)
    emit_sums(&pipeline->scores[i], !pipeline->uses_wgmma);
  emit_open(e, "/* Products */");
  emit_stage(pipeline, beat);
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
  if (pipeline->uses_wgmma) {
    emit_line(e, "WGMMA_WAIT(0);");
    for (int i = 0; i < score_count; i++)
      emit_wgmma_settle(&pipeline->scores[i]);
    if (has_values)
      emit_wgmma_settle(&pipeline->output);
  }
  if (pipeline->uses_tma) {
    emit_if(e, index_below(index_modulo(pipeline->thread, WARP_GROUP), 1));
    emit_line(e, "barrier_arrive(empty + 8 * slot);");
    emit_close(e);
  }
  emit_close(e);
  if (has_keys && pipeline->uses_tma)
    emit_fill(pipeline, sweep, ahead);
  if (has_keys)
    emit_softmax(pipeline, sweep, beat);
}

static void emit_sweep(const Pipeline *pipeline, const Sweep *sweep) {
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
    emit_beat(pipeline, sweep, index_plus(step, 1), true, true);
    emit_close(e);
  }
  emit_open(e, "/* The last values */");
  emit_beat(pipeline, sweep, count, false, true);
  emit_close(e);
  emit_line(e, "beats += %s;", emit_index(e, index_plus(count, 1)));
  emit_sweep_end(pipeline->attention, &pipeline->holding, sweep);
}

static void emit_tma_setup(Pipeline *pipeline) {
  Attention *attention = pipeline->attention;
  Emitter *e = pipeline->e;
  TensorMap *maps[MOST_TENSOR_MAPS] = {&values_of(attention)->map};
  int count = 1;
  for (int i = 0; i < attention->score_count; i++)
    for (int side = 0; side < 2; side++)
      maps[count++] = &attention->scores[i]->operands[side].map;
  emit_ring_setup(
      attention->function, maps, count, pipeline->thread,
      &(Ring){barriers_offset(pipeline), STAGES, 1, pipeline->warps * WARP / WARP_GROUP});
  if (takes_turns(pipeline))
    emit_first_turn(e);
}

static void place_warps(Pipeline *pipeline) {
  const Attention *attention = pipeline->attention;
  Emitter *e = pipeline->e;
  const Index *thread = pipeline->thread =
      emit_variable(e, "thread", pipeline->warps * WARP, "get_local_id(0)");
  const Index *warp = emit_variable(e, "warp", pipeline->warps, "warp_uniform(thread / 32)");
  const Index *lane = index_modulo(thread, WARP);
  pipeline->team = index_over(warp, WARP_GROUP / WARP);
  if (takes_turns(pipeline))
    emit_named(e, "team", pipeline->team);
  for (int i = 0; i <= attention->score_count; i++) {
    Fragments *fragments = i ? &pipeline->scores[i - 1] : &pipeline->output;
    fragments->lane_id = lane;
    fragments->first_row = index_times(warp, FRAGMENT_ROWS);
    fragments->first_column = index_constant(lane->pool, 0);
  }
  pipeline->output.row_values[0] = attention->top;
  pipeline->output.row_values[1] = attention->total;
  pipeline->output.row_arrays[0] = "top";
  pipeline->output.row_arrays[1] = "total";
  pipeline->holding = (Holding){.rows = 2,
                                .runs = pipeline->keys / FRAGMENT_COLUMNS,
                                .width = 2,
                                .output_runs = pipeline->output.columns / FRAGMENT_COLUMNS,
                                .output_width = 2,
                                .first_row = index_mad(warp, FRAGMENT_ROWS, index_over(lane, 4)),
                                .first_key = index_times(index_modulo(lane, 4), 2),
                                .row_stride = 8,
                                .run_stride = FRAGMENT_COLUMNS,
                                .is_fragment = true,
                                .combine = combine_in_quads,
                                .context = pipeline};
  emit_stages(e, pipeline->uses_wgmma);
  emit_staging(&pipeline->output, warp, staging_offset(pipeline));
}

bool schedule_attention_on_matrix_units(Attention *attention) {
  Emitter *e = attention->e;
  TileFunction *function = attention->function;
  Pipeline pipeline = {.attention = attention,
                       .e = e,
                       .uses_wgmma =
                           e->target->matrix_units == MATRIX_WARP_GROUP && !function->is_task};
  if (!choose_tiles(&pipeline))
    return false;
  function->threads = pipeline.warps * WARP;
  function->tiles = product_tile_count(attention->output);
  function->local_bytes = local_bytes(&pipeline);
  function->summary = formatted(
      e->program->arena,
      "%s on %d rows, in %d sweep(s) of %d keys at a time, which is as many as registers and local "
      "memory hold. Operands come by %s, and the scores never leave the registers.",
      pipeline.uses_wgmma ? "wgmma" : "mma.sync", pipeline.warps * FRAGMENT_ROWS,
      attention->sweep_count, pipeline.keys, pipeline.uses_tma ? "TMA" : "copies");

  place_warps(&pipeline);
  emit_line(e, "uint %s = 0;", emit_name(e, "beats"));
  if (pipeline.uses_tma) {
    function->resident_groups = e->target->compute_units;
    emit_tma_setup(&pipeline);
  }
  const Index *number = pipeline.uses_tma ? open_resident_tiles(function, false)
                                          : emit_declared(e, "tile", function->tiles->max);
  pipeline.output.tile = emit_attention_tile(attention, number, pipeline.uses_tma);
  pipeline.range = emit_key_range(attention, &pipeline.output.tile);
  emit_sums(&pipeline.output, true);
  emit_statistics(attention, &pipeline.holding);
  emit_line(e, "uint %s[%d][4];", emit_name(e, "packed_weights"), pipeline.keys / FRAGMENT_ROWS);
  emit_residual_fetch(&pipeline.output);
  for (int i = 0; i < attention->sweep_count; i++)
    emit_sweep(&pipeline, &attention->sweeps[i]);
  emit_row_stores(attention, &pipeline.holding, &pipeline.output.tile,
                  index_below(index_modulo(pipeline.thread, 4), 1));
  emit_fragment_stores(&pipeline.output);
  if (pipeline.uses_tma)
    emit_close(e);
  return true;
}
