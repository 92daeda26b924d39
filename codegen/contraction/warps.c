/* Every warp copies operands into a ring of local stages, several steps ahead, and
 * multiplies its part of the tile, with mma.sync or as part of a warp group. This is the sm_80
 * tier, and on any tier the schedule for tasks, for operands that have to be gathered, and for
 * products too small to fill the device with large tiles, whose warps share out the depth instead.
 */
#include <math.h>

#include "base/numbers.h"
#include "codegen/contraction/instructions.h"
#include "codegen/contraction/partials.h"

enum {
  MOST_SUMS = 128,
  LARGE_STAGES = 4,
  SMALL_STAGES = 8,
  SMALL_TILE = 64 * 64,
  MOST_UNROLLED_STEPS = 4
};

typedef struct {
  int tile[2];
  int warps[2]; /* along the rows and the columns */
  int slices;   /* of the depth, each with such warps of its own */
  bool uses_wgmma;
} WarpShape;

typedef struct {
  WarpShape shape;
  int stages;
  Fragments fragments;
} WarpTiling;

static int warp_count(const WarpShape *shape) {
  return shape->warps[ROWS] * shape->warps[COLUMNS] * shape->slices;
}

static bool is_small(const WarpShape *shape) {
  return shape->tile[ROWS] * shape->tile[COLUMNS] <= SMALL_TILE;
}

static int64_t local_bytes(const Product *product, const WarpTiling *tiling) {
  const int64_t ring = (int64_t)tiling->stages * product_stage_bytes(product);
  const int slack = tiling->shape.uses_wgmma ? SWIZZLE_BYTES : 0;
  if (is_small(&tiling->shape))
    return slack + max64(ring, partials_bytes(product, tiling->shape.slices));
  return slack + ring +
         (int64_t)warp_count(&tiling->shape) * fragments_bytes_per_warp(&tiling->fragments);
}

/* A small tile takes longer steps, to spread the barrier over more work. */
static int step_depth(const Product *product, const WarpShape *shape) {
  const int panel = PANEL_BYTES * 8 / dtype_info(product->operands[0].type)->bits;
  const int64_t least = max64(panel, shape->slices * panel / 4);
  const int64_t panels =
      shape->tile[ROWS] + shape->tile[COLUMNS] <= 96 && shape->slices > 1 ? 4 : 2;
  const int64_t most = is_small(shape) ? panels * panel : panel;
  return (int)min64(most, round_up(axes_max_volume(&product->axes.depth), least));
}

/* Cuts the product, and says whether the tiling fits the registers and local memory. */
static bool apply(Product *product, WarpTiling *tiling) {
  const WarpShape *shape = &tiling->shape;
  const Target *target = product->e->target;
  const int depth = step_depth(product, shape);
  Fragments *fragments = &tiling->fragments;
  *fragments = (Fragments){.product = product,
                           .blocks = shape->tile[ROWS] / shape->warps[ROWS] / FRAGMENT_ROWS,
                           .columns = shape->tile[COLUMNS] / shape->warps[COLUMNS]};
  if (product->product_count * fragments->blocks * fragments->columns / 2 > MOST_SUMS ||
      (shape->uses_wgmma && target->matrix_units != MATRIX_WARP_GROUP))
    return false;
  product_cut(product, shape->tile[ROWS], shape->tile[COLUMNS], depth, false);
  product_plan_loads(product, false);
  if (!is_small(shape))
    fragments_plan(fragments, false);
  fragments->depth = shape->slices > 1 ? depth / shape->slices : 0;

  /* Where there are groups to spare, two on a unit hide more than further stages would. */
  const int64_t room = target->local_bytes - 2048;
  const bool is_alone =
      product->function->is_task || product_tile_count(product)->max <= target->compute_units;
  tiling->stages =
      (int)min64(is_small(shape) || product->function->is_task ? SMALL_STAGES : LARGE_STAGES,
                 side_tile_count(&product->depth)->max + 1);
  if (product_gathers(product))
    tiling->stages = 2;
  while (tiling->stages > 3 && !is_alone && 2 * local_bytes(product, tiling) > room)
    tiling->stages--;
  while (tiling->stages > 2 && local_bytes(product, tiling) > room)
    tiling->stages--;
  return local_bytes(product, tiling) <= room;
}

static bool is_early(const Product *product, int operand) {
  return product->function->is_task && reads_only_constants(product->operands[operand].value);
}

/* Cycles for one step's products: the matrix units' own, local memory's, or for mma.sync the
 * latency of a warp's chain of instructions. */
static double multiplying_time(const Product *product, const WarpShape *shape) {
  const int rows = shape->tile[ROWS], columns = shape->tile[COLUMNS];
  const double panels = product->depth.tile * dtype_info(product->operands[0].type)->bits / 1024.0;
  const double area = (double)product->product_count * rows * columns;
  if (shape->uses_wgmma)
    return panels * fmax(area / 32, product->product_count * rows + area / WGMMA_ROWS) + 100;
  const double lines = rows * shape->warps[COLUMNS] + columns * shape->warps[ROWS];
  return panels * fmax(area / 20 + lines / 3, lines + 4.0 * 40 / shape->slices);
}

/* Cycles on the busiest compute unit, fitted to an H100. */
static double estimated_time(const Product *product, const WarpTiling *tiling) {
  const WarpShape *shape = &tiling->shape;
  const int64_t tiles = product_tile_count(product)->max, units = product->e->target->compute_units;
  const double steps = (double)side_tile_count(&product->depth)->max;
  const double ahead = fmin(steps, tiling->stages - 1);
  double lead_in = 0, loads = 0, issue = 0;
  for (int i = 0; i < product->operand_count; i++) {
    const Operand *operand = &product->operands[i];
    const double used =
        fmin(1, (double)axes_max_volume(&operand->side->axes) / operand->side->tile);
    const double load = used * operand_bytes(operand) / cache_bytes_per_cycle(min64(tiles, units));
    /* A work-item that keeps to its own rows knows each gathered element's offset in advance. */
    const bool is_static = operand->side->tile >= warp_count(shape) * WARP;
    const double copy = operand_bytes(operand) / (operand->loader == LOAD_ASYNC ? 128.0
                                                  : is_static                   ? 24
                                                                                : 8);
    lead_in += fmax(load, copy) * (is_early(product, i) && tiles <= units ? 0.3 : 1);
    loads += load;
    issue += copy;
  }
  const double products = multiplying_time(product, shape) + 60;
  const double area = (double)product->product_count * shape->tile[ROWS] * shape->tile[COLUMNS];
  const double epilogue = area * (3 + shape->slices + epilogue_cost(product)) / 128;
  /* Groups that share a compute unit overlap each other's start and end. */
  const bool is_alone = product->function->is_task || tiles <= units;
  const double tile = is_alone ? 1500 + ahead * (lead_in + products) +
                                     (steps - ahead) * fmax(loads, products + issue)
                               : 600 + steps * fmax(loads, products + issue);
  /* A gather stalls each step for the cache's latency, unless other groups fill the gap. */
  const int64_t waves = ceil_div(tiles, units),
                together = is_alone ? 1 : min64(waves, is_small(shape) ? 4 : 2);
  const double stalls = product_gathers(product) ? steps * 1200 / (double)together : 0;
  return (double)waves * (tile + epilogue + stalls);
}

static WarpTiling choose_tiling(Product *product) {
  static const WarpShape shapes[] = {{{128, 256}, {2, 4}, 1, false}, {{256, 128}, {4, 2}, 1, false},
                                     {{128, 128}, {2, 2}, 1, false}, {{128, 128}, {2, 4}, 1, false},
                                     {{128, 64}, {4, 1}, 1, false},  {{64, 128}, {1, 4}, 1, false},
                                     {{128, 64}, {4, 2}, 1, false},  {{64, 128}, {2, 4}, 1, false},
                                     {{128, 32}, {4, 1}, 1, false},  {{128, 32}, {8, 1}, 1, false},
                                     {{32, 128}, {1, 8}, 1, false},  {{256, 16}, {8, 1}, 1, false},
                                     {{128, 16}, {8, 1}, 1, false},  {{64, 64}, {2, 2}, 2, false},
                                     {{64, 32}, {4, 2}, 1, false},   {{32, 64}, {2, 4}, 1, false},
                                     {{64, 32}, {2, 1}, 4, false},   {{32, 64}, {1, 2}, 4, false},
                                     {{16, 128}, {1, 2}, 4, false},  {{32, 32}, {2, 2}, 2, false},
                                     {{32, 32}, {1, 1}, 8, false},   {{16, 64}, {1, 2}, 4, false},
                                     {{32, 16}, {1, 1}, 8, false},   {{16, 32}, {1, 1}, 8, false},
                                     {{16, 16}, {1, 1}, 8, false},   {{128, 128}, {8, 1}, 1, true},
                                     {{128, 64}, {8, 1}, 1, true},   {{128, 32}, {8, 1}, 1, true},
                                     {{64, 64}, {4, 1}, 2, true},    {{64, 48}, {4, 1}, 2, true},
                                     {{64, 32}, {4, 1}, 2, true},    {{64, 16}, {4, 1}, 2, true}};
  const TileFunction *function = product->function;
  const int *kept = product->kept_tile;
  WarpTiling best = {0};
  double least = 0;
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    WarpTiling trial = {.shape = shapes[i]};
    if ((function->is_task && warp_count(&shapes[i]) * WARP != function->threads) ||
        (kept[ROWS] &&
         (kept[ROWS] != shapes[i].tile[ROWS] || kept[COLUMNS] != shapes[i].tile[COLUMNS])) ||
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

bool suits_warps(Product *product) {
  const ProductAxes *axes = &product->axes;
  const int64_t rows = axes_max_volume(&axes->sides[ROWS]);
  const int64_t columns = axes_max_volume(&axes->sides[COLUMNS]);
  const int64_t tiles =
      axes_max_volume(&axes->batch) * ceil_div(rows, WGMMA_ROWS) * ceil_div(columns, WGMMA_ROWS);
  if (rows <= WGMMA_ROWS / 2 || 3 * tiles <= product->e->target->compute_units)
    return true;
  /* A lone producer cannot gather as fast as wgmma multiplies. */
  const int depth = PANEL_BYTES * 8 / dtype_info(product->operands[0].type)->bits;
  product_cut(product, 2 * WGMMA_ROWS, 2 * WGMMA_ROWS, depth, false);
  product_plan_loads(product, true);
  return product_gathers(product);
}

static void emit_stage(const Product *product, const WarpTiling *tiling, const Index *step) {
  const Index *offset =
      index_times(index_modulo(step, tiling->stages), product_stage_bytes(product));
  emit_line(product->e, "const uint stage = %s;", emit_address(product->e, "stages", offset));
}

typedef enum { COPY_EARLY = 1, COPY_LATE = 2 } Copies;

/* Starts the copies for a step of the depth, if there is such a step. */
static void emit_copies(const Product *product, const WarpTiling *tiling, const Index *thread,
                        const Index *number, int which) {
  Emitter *e = product->e;
  const Index *steps = side_tile_count(&product->depth);
  const Index *exists = index_less(number, steps);
  if (index_is(exists, 1))
    emit_open(e, "/* Copies */");
  else
    emit_if(e, exists);
  const Index *step = emit_tile_number(e, "coming", steps, number);
  emit_stage(product, tiling, step);
  for (int i = 0; i < product->operand_count; i++) {
    const OperandTile tile = operand_tile(product, i, &tiling->fragments.tile, step);
    if (which & (is_early(product, i) ? COPY_EARLY : COPY_LATE))
      emit_operand_copy(e, &product->operands[i], &tile, thread, product->function->threads);
  }
  emit_close(e);
}

/* Compressed weights that one tile alone reads come from memory, and through registers. */
static void emit_weight_prefetches(const Product *product, const WarpTiling *tiling,
                                   const Index *thread) {
  for (int i = 0; i < product->operand_count; i++) {
    const Operand *operand = &product->operands[i];
    const OperandTile tile = operand_tile(product, i, &tiling->fragments.tile, NULL);
    if (operand->loader == LOAD_THROUGH_REGISTERS && reads_only_constants(operand->value) &&
        side_tile_count(&product->sides[1 - product->directions[i]])->max == 1)
      emit_operand_prefetch(product->e, operand, &tile, thread, product->function->threads);
  }
}

/* Fills all stages but one. A task does so with its weights while its other inputs are still being
 * computed. */
static void emit_lead_in(const Product *product, const WarpTiling *tiling, const Index *thread,
                         Copies which) {
  Emitter *e = product->e;
  const Index *step =
      emit_loop(e, "step", index_constant(thread->pool, tiling->stages - 1), LOOP_ROLLED);
  emit_copies(product, tiling, thread, step, which);
  if (which == COPY_LATE)
    emit_line(e, "commit_copies();");
  emit_close(e);
}

static void emit_ring(const Product *product, const WarpTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  const Fragments *fragments = &tiling->fragments;
  const bool uses_wgmma = tiling->shape.uses_wgmma;
  const int ahead = tiling->stages - 1;
  const Index *steps = side_tile_count(&product->depth);
  emit_lead_in(product, tiling, thread, COPY_LATE);
  /* Unrolled, a gather's offsets and masks along the depth become constants. */
  const bool unrolls =
      product_gathers(product) && index_is_constant(steps) && steps->max <= MOST_UNROLLED_STEPS;
  const Index *step = emit_loop(e, "step", steps, unrolls ? LOOP_UNROLLED : LOOP_ROLLED);
  emit_line(e, "WAIT_FOR_COPIES(%d);", ahead - 1);
  if (uses_wgmma)
    emit_line(e, "fence_async_proxy();");
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  emit_stage(product, tiling, step);
  if (uses_wgmma)
    emit_wgmma_step(fragments,
                    index_times(index_over(fragments->first_row, WGMMA_ROWS), WGMMA_ROWS),
                    index_constant(step->pool, 1));
  if (steps->max > ahead)
    emit_copies(product, tiling, thread, index_plus(step, ahead), COPY_EARLY | COPY_LATE);
  emit_line(e, "commit_copies();");
  if (uses_wgmma) {
    emit_line(e, "WGMMA_WAIT(0);");
    emit_wgmma_settle(fragments);
  } else {
    emit_mma_step(fragments);
  }
  emit_close(e);
}

static const Index *place_warps(WarpTiling *tiling, const Index *thread) {
  const WarpShape *shape = &tiling->shape;
  Fragments *fragments = &tiling->fragments;
  const Index *counts[] = {index_constant(thread->pool, shape->slices),
                           index_constant(thread->pool, shape->warps[ROWS]),
                           index_constant(thread->pool, shape->warps[COLUMNS])};
  const Index *places[COUNT_OF(counts)];
  const Index *warp = index_over(thread, WARP);
  if (shape->uses_wgmma)
    warp = emit_variable(fragments->product->e, "warp", warp_count(shape),
                         "warp_uniform(thread / 32)");
  index_unflatten(warp, COUNT_OF(counts), counts, places);
  fragments->lane_id = index_modulo(thread, WARP);
  fragments->block_stride = FRAGMENT_ROWS;
  fragments->first_depth = index_times(places[0], fragments->depth);
  fragments->first_row = index_times(places[1], (int64_t)fragments->blocks * FRAGMENT_ROWS);
  fragments->first_column = index_times(places[2], fragments->columns);
  return places[0];
}

void schedule_on_warps(Product *product) {
  Emitter *e = product->e;
  TileFunction *function = product->function;
  WarpTiling tiling = choose_tiling(product);
  const WarpShape *shape = &tiling.shape;
  Fragments *fragments = &tiling.fragments;
  function->threads = warp_count(shape) * WARP;
  function->tiles = product_tile_count(product);
  function->local_bytes = local_bytes(product, &tiling);
  function->summary = formatted(
      e->program->arena,
      "%s in %s on %dx%d tiles, with %dx%d warps on each of %d slice(s) of the depth, and %d "
      "stages: of the tiles that fit, this one leaves the busiest of %d compute units the least "
      "work.",
      shape->uses_wgmma ? "wgmma" : "mma.sync", product->instruction_types, shape->tile[ROWS],
      shape->tile[COLUMNS], shape->warps[ROWS], shape->warps[COLUMNS], shape->slices, tiling.stages,
      e->target->compute_units);

  const Index *thread = emit_variable(e, "thread", function->threads, "work_item()");
  fragments->tile = emit_product_tile(product, emit_declared(e, "tile", function->tiles->max));
  Partials partials = {.fragments = fragments,
                       .slices = shape->slices,
                       .slice = place_warps(&tiling, thread),
                       .thread = thread};
  emit_stages(e, shape->uses_wgmma);
  emit_weight_prefetches(product, &tiling, thread);
  bool has_early = false;
  for (int i = 0; i < product->operand_count; i++)
    has_early |= is_early(product, i);
  if (has_early)
    emit_lead_in(product, &tiling, thread, COPY_EARLY);
  emit_sums(fragments, true);
  if (is_small(shape)) {
    emit_partials_start(&partials);
    emit_partials_fetch(&partials, true);
  }
  emit_await_inputs(function);
  if (!is_small(shape)) {
    emit_staging(fragments, index_over(thread, WARP),
                 (int64_t)tiling.stages * product_stage_bytes(product));
    emit_residual_fetch(fragments);
    emit_ring(product, &tiling, thread);
    if (product->kept_tile[ROWS])
      emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
    emit_fragment_stores(fragments);
    return;
  }
  emit_partials_fetch(&partials, false);
  emit_ring(product, &tiling, thread);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  emit_partials_share(&partials);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  open_partials_sums(&partials);
  emit_point_stores(&partials.point, &product->stores, NULL);
  emit_close(e);
}
