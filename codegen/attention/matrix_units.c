/* Chooses the pipeline's tiles, and writes what comes before and after its sweeps. */
#include "base/numbers.h"
#include "codegen/attention/pipeline.h"
#include "codegen/contraction/partials.h"

enum { MOST_SUMS = 176, MOST_WARPS = 8, SHORT_SWEEP = 320 };

/* Local memory holds the rows' operands, the ring, the epilogue's panels and the barriers. */
static int64_t staging_offset(const Pipeline *pipeline) {
  return pipeline->rows_bytes + (int64_t)STAGES * pipeline->stage_bytes;
}

static int64_t barriers_offset(const Pipeline *pipeline) {
  return staging_offset(pipeline) +
         (int64_t)pipeline->warps * fragments_bytes_per_warp(&pipeline->output);
}

/* Sliced warps exchange their rows' statistics here, once the sweep is over. */
static int64_t exchange_offset(const Pipeline *pipeline) {
  return partials_bytes(pipeline->attention->output, pipeline->warps);
}

static int64_t local_bytes(const Pipeline *pipeline) {
  if (pipeline->is_sliced)
    return max64(staging_offset(pipeline), exchange_offset(pipeline) + (int64_t)pipeline->warps *
                                                                           FRAGMENT_ROWS *
                                                                           (int64_t)sizeof(float));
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

/* A short sweep is mostly its start and its end, which several small groups on a unit overlap. */
static bool is_short(const Attention *attention) {
  return axes_max_volume(&attention->output->axes.depth) <= SHORT_SWEEP;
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
  const int slices = pipeline->is_sliced ? pipeline->warps : 1, keys = slices * pipeline->keys;
  attention_cut(attention, pipeline->warps / slices * FRAGMENT_ROWS, keys, columns, depths, keys);
  attention->output->operands[ROWS].registers = "packed_weights";
  pipeline->uses_tma =
      pipeline->uses_wgmma && !is_short(attention) && plan_operands(pipeline, true);
  if (!pipeline->uses_tma)
    plan_operands(pipeline, false);
  pipeline->output = (Fragments){.product = attention->output, .blocks = 1, .columns = columns};
  if (pipeline->is_sliced)
    pipeline->output.depth = pipeline->keys;
  else
    fragments_plan(&pipeline->output, false);
  const int sums = columns / 2 + attention->score_count * pipeline->keys / 2 + pipeline->keys / 4;
  return sums <= MOST_SUMS + (pipeline->keys <= 64) * 16 &&
         local_bytes(pipeline) <= pipeline->e->target->local_bytes - 2048;
}

static bool choose_slices(Pipeline *pipeline) {
  const Attention *attention = pipeline->attention;
  const ProductAxes *axes = &attention->output->axes;
  const int64_t rows = axes_max_volume(&axes->sides[ROWS]), keys = axes_max_volume(&axes->depth);
  const int64_t tiles = axes_max_volume(&axes->batch) * ceil_div(rows, FRAGMENT_ROWS);
  if (attention->sweep_count > 1 || keys <= 2 * (int64_t)FRAGMENT_ROWS ||
      (rows > FRAGMENT_ROWS && tiles > 2 * (int64_t)pipeline->e->target->compute_units))
    return false;
  Pipeline sliced = *pipeline;
  sliced.is_sliced = true;
  sliced.uses_wgmma = false;
  sliced.warps = MOST_WARPS;
  for (sliced.keys = keys > (int64_t)MOST_WARPS * FRAGMENT_ROWS ? 32 : 16;
       sliced.keys >= FRAGMENT_ROWS; sliced.keys /= 2)
    if (apply(&sliced)) {
      *pipeline = sliced;
      return true;
    }
  return false;
}

static bool choose_tiles(Pipeline *pipeline) {
  const Attention *attention = pipeline->attention;
  const TileFunction *function = attention->function;
  const ProductAxes *axes = &attention->output->axes;
  const int64_t rows = axes_max_volume(&axes->sides[ROWS]);
  const int64_t full_tiles =
      axes_max_volume(&axes->batch) * ceil_div(rows, 2 * (int64_t)WGMMA_ROWS);
  const bool is_small = rows <= WGMMA_ROWS || is_short(attention) ||
                        2 * full_tiles <= pipeline->e->target->compute_units;
  const int most_keys =
      (int)min64(pipeline->uses_wgmma && !is_short(attention) ? 128 : 64,
                 max64(FRAGMENT_ROWS, ceil_power_of_two(axes_max_volume(&axes->depth))));
  const int most_warps = function->is_task ? function->threads / WARP : is_small ? 4 : MOST_WARPS;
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

static const char *exchanged(const Pipeline *pipeline, const Index *warp, const Index *row) {
  return formatted(pipeline->e->program->arena, "exchange[%s]",
                   emit_index(pipeline->e, index_mad(warp, FRAGMENT_ROWS, row)));
}

static const Index *open_own_rows(const Pipeline *pipeline, const char *array, const char **value) {
  const Index *number = emit_unrolled(pipeline->e, "row", 2);
  *value = formatted(pipeline->e->program->arena, "%s[%s]", array, emit_index(pipeline->e, number));
  return index_mad(number, pipeline->holding.row_stride, pipeline->holding.first_row);
}

/* Writes the warp's two values for each lane to line `line` of the exchange. */
static void emit_offer(const Pipeline *pipeline, const char *array, const Index *line,
                       const Index *is_writer) {
  Emitter *e = pipeline->e;
  const char *value;
  emit_if(e, index_and(is_writer, index_below(index_modulo(pipeline->thread, 4), 1)));
  const Index *row = open_own_rows(pipeline, array, &value);
  emit_line(e, "%s = %s;", exchanged(pipeline, line, row), value);
  emit_close(e);
  emit_close(e);
}

static void combine_across_warps(const void *context, const Expr *reduction, const char *array) {
  const Pipeline *pipeline = context;
  Emitter *e = pipeline->e;
  emit_offer(pipeline, array, pipeline->warp, index_constant(&e->program->indices, 1));
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  const char *value;
  const Index *row = open_own_rows(pipeline, array, &value);
  emit_line(e, "%s = %s;", value, emit_value(e, expr_identity(reduction)));
  emit_accumulate(e, reduction, value,
                  exchanged(pipeline, emit_unrolled(e, "other", pipeline->warps), row));
  emit_close(e);
  emit_close(e);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
}

static void emit_sliced_stores(const Pipeline *pipeline) {
  const Attention *attention = pipeline->attention;
  Emitter *e = pipeline->e;
  emit_line(e, "local float *const %s = (local float *)(scratch + %" PRId64 ");",
            emit_name(e, "exchange"), exchange_offset(pipeline));
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  Holding across = pipeline->holding;
  across.combine = combine_across_warps;
  emit_sweep_merge(attention, &across);
  const Index *is_first = index_below(pipeline->warp, 1);
  emit_row_stores(attention, &across, &pipeline->output.tile,
                  index_and(is_first, index_below(index_modulo(pipeline->thread, 4), 1)));

  Partials partials = {.fragments = &pipeline->output,
                       .slices = pipeline->warps,
                       .slice = pipeline->warp,
                       .thread = pipeline->thread};
  emit_partials_start(&partials);
  for (int i = 0; i < COUNT_OF(pipeline->output.row_values); i++)
    if (pipeline->output.row_values[i])
      emit_offer(pipeline, pipeline->output.row_arrays[i], index_constant(is_first->pool, i),
                 is_first);
  emit_partials_share(&partials);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  open_partials_sums(&partials);
  for (int i = 0; i < COUNT_OF(pipeline->output.row_values); i++)
    if (pipeline->output.row_values[i])
      point_hold(&partials.point, pipeline->output.row_values[i],
                 exchanged(pipeline, index_constant(is_first->pool, i), partials.row));
  emit_point_stores(&partials.point, &attention->output->stores, NULL);
  emit_close(e);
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
      emit_variable(e, "thread", pipeline->warps * WARP, "work_item()");
  const Index *warp = pipeline->warp =
      emit_variable(e, "warp", pipeline->warps, "warp_uniform(thread / 32)");
  const Index *lane = index_modulo(thread, WARP);
  const Index *first_row = index_times(warp, pipeline->is_sliced ? 0 : FRAGMENT_ROWS);
  const Index *first_key = index_times(warp, pipeline->is_sliced ? pipeline->keys : 0);
  pipeline->team = index_over(warp, WARP_GROUP / WARP);
  if (takes_turns(pipeline))
    emit_named(e, "team", pipeline->team);
  for (int i = 0; i <= attention->score_count; i++) {
    Fragments *fragments = i ? &pipeline->scores[i - 1] : &pipeline->output;
    fragments->lane_id = lane;
    fragments->first_row = first_row;
    fragments->first_column = i ? first_key : index_constant(lane->pool, 0);
    fragments->first_depth = first_key;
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
                                .first_row = index_add(first_row, index_over(lane, 4)),
                                .first_key = index_mad(index_modulo(lane, 4), 2, first_key),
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
  if (!choose_slices(&pipeline) && !choose_tiles(&pipeline))
    return false;
  function->threads = pipeline.warps * WARP;
  function->tiles = product_tile_count(attention->output);
  function->local_bytes = local_bytes(&pipeline);
  function->summary = formatted(
      e->program->arena,
      "%s on %d rows, in %d sweep(s) of %d keys at a time, which is as many as registers and local "
      "memory hold. Operands come by %s, and the scores never leave the registers.",
      pipeline.uses_wgmma ? "wgmma" : "mma.sync", attention->output->sides[ROWS].tile,
      attention->sweep_count, attention->output->depth.tile, pipeline.uses_tma ? "TMA" : "copies");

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
  for (int i = 0; i < attention->sweep_count; i++) {
    emit_open(e, "/* Sweep %d of the keys */", i + 1);
    emit_pipelined_sweep(&pipeline, &attention->sweeps[i]);
    emit_close(e);
  }
  if (pipeline.is_sliced) {
    emit_sliced_stores(&pipeline);
    return true;
  }
  emit_row_stores(attention, &pipeline.holding, &pipeline.output.tile,
                  index_below(index_modulo(pipeline.thread, 4), 1));
  emit_fragment_stores(&pipeline.output);
  if (pipeline.uses_tma)
    emit_close(e);
  return true;
}
