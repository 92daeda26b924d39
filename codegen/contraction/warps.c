/* The sm_80 tier: every warp copies operands into a ring of local stages, several steps ahead, and
 * multiplies its part of the tile with mma.sync. */
#include "base/numbers.h"
#include "codegen/contraction/instructions.h"

enum { MOST_SUMS = 128, MOST_STAGES = 4 };

typedef struct {
  int warps[2]; /* along the rows and the columns */
  int tile[2];
  int stages;
  Fragments fragments;
} WarpTiling;

static int warp_count(const WarpTiling *tiling) {
  return tiling->warps[ROWS] * tiling->warps[COLUMNS];
}

static int element_bytes(const Product *product) {
  return dtype_info(product->operands[0].type)->bits / 8;
}

static int64_t local_bytes(const Product *product, const WarpTiling *tiling) {
  return (int64_t)tiling->stages * product_stage_bytes(product) +
         (int64_t)warp_count(tiling) * fragments_bytes_per_warp(&tiling->fragments);
}

/* Cuts the product, and says whether the tiling fits the registers and local memory. */
static bool apply(Product *product, WarpTiling *tiling) {
  Fragments *fragments = &tiling->fragments;
  *fragments = (Fragments){.product = product,
                           .blocks = tiling->tile[ROWS] / tiling->warps[ROWS] / FRAGMENT_ROWS,
                           .columns = tiling->tile[COLUMNS] / tiling->warps[COLUMNS]};
  if (product->product_count * fragments->blocks * fragments->columns / 2 > MOST_SUMS)
    return false;
  product_cut(product, tiling->tile[ROWS], tiling->tile[COLUMNS],
              PANEL_BYTES / element_bytes(product), false);
  product_plan_loads(product, false);
  fragments_plan(fragments, false);
  const int64_t room = product->e->target->local_bytes - 1024;
  tiling->stages = (int)min64(MOST_STAGES, side_tile_count(&product->depth)->max + 1);
  /* Two groups on one unit hide each other's barriers better than a fourth stage would. */
  if (tiling->stages == MOST_STAGES && 2 * local_bytes(product, tiling) > room)
    tiling->stages--;
  while (tiling->stages > 2 && local_bytes(product, tiling) > room)
    tiling->stages--;
  return local_bytes(product, tiling) <= room;
}

/* Cycles on the busiest compute unit. */
static double estimated_time(const Product *product, const WarpTiling *tiling) {
  const double area = (double)product->product_count * tiling->tile[ROWS] * tiling->tile[COLUMNS];
  const double stage = product_stage_bytes(product);
  const double fragment_bytes = PANEL_BYTES * (double)(tiling->tile[ROWS] * tiling->warps[COLUMNS] +
                                                       tiling->tile[COLUMNS] * tiling->warps[ROWS]);
  const double step = area / 24 + (fragment_bytes + stage) / 384 + stage / 128;
  const double steps = (double)side_tile_count(&product->depth)->max;
  const int64_t waves =
      ceil_div(product_tile_count(product)->max, product->e->target->compute_units);
  return (double)waves * (steps * step + area * (4 + epilogue_cost(product)) / 128) + steps * 150;
}

static WarpTiling choose_tiling(Product *product) {
  static const int shapes[][4] = {
      {2, 4, 128, 256}, {4, 2, 256, 128}, {2, 2, 128, 128}, {2, 4, 128, 128}, {4, 1, 256, 64},
      {4, 2, 128, 64},  {2, 4, 64, 128},  {2, 2, 64, 64},   {4, 2, 64, 64},   {8, 1, 128, 32},
      {4, 2, 64, 32},   {2, 4, 32, 64},   {8, 1, 128, 16},  {1, 8, 16, 128},  {1, 4, 16, 64}};
  const TileFunction *function = product->function;
  WarpTiling best = {0};
  double least = 0;
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    WarpTiling trial = {.warps = {shapes[i][0], shapes[i][1]},
                        .tile = {shapes[i][2], shapes[i][3]}};
    if ((function->is_task && warp_count(&trial) * WARP != function->threads) ||
        !apply(product, &trial))
      continue;
    const double time = estimated_time(product, &trial);
    if (!best.stages || time < least) {
      best = trial;
      least = time;
    }
  }
  apply(product, &best);
  return best;
}

static void emit_ring(const Product *product, const WarpTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  const int ahead = tiling->stages - 1, stage_bytes = product_stage_bytes(product);
  const Index *steps = side_tile_count(&product->depth);
  const Index *round = emit_loop(e, "beat", index_plus(steps, ahead), LOOP_ROLLED);
  emit_line(e, "WAIT_FOR_COPIES(%d);", ahead - 1);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  emit_if(e, index_less(round, steps));
  const Index *step = emit_variable(e, "step", steps->max, round->name);
  emit_line(
      e, "const uint stage = %s;",
      emit_address(e, "stages", index_times(index_modulo(round, tiling->stages), stage_bytes)));
  for (int i = 0; i < product->operand_count; i++) {
    const OperandTile tile = operand_tile(product, i, &tiling->fragments.tile, step);
    emit_operand_copy(e, &product->operands[i], &tile, thread, product->function->threads);
  }
  emit_close(e);
  emit_line(e, "commit_copies();");
  emit_if(e, index_not(index_below(round, ahead)));
  emit_line(
      e, "const uint stage = %s;",
      emit_address(e, "stages",
                   index_times(index_modulo(index_plus(round, 1), tiling->stages), stage_bytes)));
  emit_mma_step(&tiling->fragments);
  emit_close(e);
  emit_close(e);
}

void schedule_on_warps(Product *product) {
  Emitter *e = product->e;
  TileFunction *function = product->function;
  WarpTiling tiling = choose_tiling(product);
  Fragments *fragments = &tiling.fragments;
  function->threads = warp_count(&tiling) * WARP;
  function->tiles = product_tile_count(product);
  function->local_bytes = local_bytes(product, &tiling);
  function->summary = formatted(
      e->program->arena,
      "mma.sync in %s on %dx%d tiles, with %dx%d warps and %d stages: of the tiles that fit, this "
      "one leaves the busiest of %d compute units the least work.",
      product->instruction_types, tiling.tile[ROWS], tiling.tile[COLUMNS], tiling.warps[ROWS],
      tiling.warps[COLUMNS], tiling.stages, e->target->compute_units);

  const Index *thread = emit_variable(e, "thread", function->threads, "get_local_id(0)");
  const Index *warp = index_over(thread, WARP);
  fragments->tile = emit_product_tile(product, emit_declared(e, "tile", function->tiles->max));
  fragments->lane_id = index_modulo(thread, WARP);
  fragments->block_stride = FRAGMENT_ROWS;
  fragments->first_row =
      index_times(index_over(warp, tiling.warps[COLUMNS]), tiling.tile[ROWS] / tiling.warps[ROWS]);
  fragments->first_column =
      index_times(index_modulo(warp, tiling.warps[COLUMNS]), fragments->columns);
  emit_stages(e, false);
  emit_staging(fragments, warp, (int64_t)tiling.stages * product_stage_bytes(product));
  emit_sums(fragments, true);
  emit_residual_fetch(fragments);
  emit_ring(product, &tiling, thread);
  emit_fragment_stores(fragments);
}
