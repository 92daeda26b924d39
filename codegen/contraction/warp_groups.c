/* The sm_90a tier. A producer fills a ring of local stages, by TMA where it can, and runs ahead
 * from tile to tile. Consumer warp groups multiply with wgmma: together on one tile, or taking
 * turns on alternate tiles, so that one's epilogue overlaps the other's products. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/contraction/instructions.h"

enum { MOST_SUMS = 128, MOST_STAGES = 8 };

typedef struct {
  int tile[2];
  int consumers;
  bool takes_turns, is_boxed;
  int stages;
  Fragments fragments;
} GroupTiling;

static int loader_count(const Product *product, Loader loader) {
  int count = 0;
  for (int i = 0; i < product->operand_count; i++)
    count += product->operands[i].loader == loader;
  return count;
}

static int producer_threads(const Product *product) {
  return loader_count(product, LOAD_BY_TMA) == product->operand_count ? WARP : WARP_GROUP;
}

static int groups_per_tile(const GroupTiling *tiling) {
  return tiling->takes_turns ? 1 : tiling->consumers;
}

static int64_t barriers_offset(const Product *product, const GroupTiling *tiling) {
  return (int64_t)tiling->stages * product_stage_bytes(product) +
         (int64_t)tiling->consumers * (WARP_GROUP / WARP) *
             fragments_bytes_per_warp(&tiling->fragments);
}

static int64_t local_bytes(const Product *product, const GroupTiling *tiling) {
  return barriers_offset(product, tiling) + (int64_t)2 * MOST_STAGES * BARRIER_BYTES +
         SWIZZLE_BYTES;
}

/* Cuts the product, and says whether the tiling fits the registers and local memory. */
static bool apply(Product *product, GroupTiling *tiling) {
  Fragments *fragments = &tiling->fragments;
  *fragments = (Fragments){.product = product,
                           .blocks = tiling->tile[ROWS] / groups_per_tile(tiling) / WGMMA_ROWS,
                           .columns = tiling->tile[COLUMNS]};
  if (product->product_count * fragments->blocks * fragments->columns / 2 > MOST_SUMS)
    return false;
  product_cut(product, tiling->tile[ROWS], tiling->tile[COLUMNS],
              PANEL_BYTES * 8 / dtype_info(product->operands[0].type)->bits, tiling->is_boxed);
  product_plan_loads(product, true);
  fragments_plan(fragments, true);
  for (tiling->stages = MOST_STAGES; tiling->stages >= 3; tiling->stages--)
    if (local_bytes(product, tiling) <= product->e->target->local_bytes)
      return true;
  return false;
}

/* Cycles for one step's loads: what the cache delivers, or what the producer can issue. */
static double load_time(const Product *product) {
  static const double cycles_per_byte[] = {
      [LOAD_THROUGH_REGISTERS] = 1.0 / 10, [LOAD_ASYNC] = 1.0 / 32, [LOAD_BY_TMA] = 1.0 / 50};
  double time = 0;
  for (int i = 0; i < product->operand_count; i++)
    time += operand_bytes(&product->operands[i]) * cycles_per_byte[product->operands[i].loader];
  return time;
}

/* Cycles on the busiest compute unit. */
static double estimated_time(const Product *product, const GroupTiling *tiling) {
  const double area = (double)tiling->tile[ROWS] * tiling->tile[COLUMNS];
  const double step = fmax(product->product_count * area / 32, load_time(product)) *
                      (tiling->stages < 4 ? 1.06 : 1);
  const double products = (double)side_tile_count(&product->depth)->max * step + 300;
  const double epilogue =
      area * (3 + epilogue_cost(product)) / (groups_per_tile(tiling) == 1 ? 96 : 128) + 300;
  const double waves =
      (double)ceil_div(product_tile_count(product)->max, product->e->target->compute_units);
  if (tiling->takes_turns)
    return (waves - 1) * fmax(products, (products + epilogue) / 2) + products + epilogue + 50;
  return waves * (products + epilogue);
}

static GroupTiling choose_tiling(Product *product) {
  static const struct {
    int rows, consumers;
    bool takes_turns;
  } teams[] = {{128, 2, false}, {256, 2, false}, {128, 2, true}, {64, 2, true}, {256, 2, true}};
  static const int columns[] = {256, 192, 128, 96, 64, 32, 16, 8};
  const int64_t width = axes_max_volume(&product->axes.sides[COLUMNS]);
  const char *forced = getenv("CLGEN_TILING"); /* SWEEP */
  GroupTiling best = {0};
  double least = 0;
  for (int t = 0; t < COUNT_OF(teams); t++)
    for (int c = 0; c < COUNT_OF(columns); c++)
      for (int is_boxed = 1; is_boxed >= 0; is_boxed--) {
        GroupTiling trial = {.tile = {teams[t].rows, columns[c]},
                             .consumers = teams[t].consumers,
                             .takes_turns = teams[t].takes_turns,
                             .is_boxed = is_boxed};
        /* Only a narrow result is worth a narrow tile. */
        if ((columns[c] < 32 && 2 * columns[c] < width) || !apply(product, &trial))
          continue;
        double time = estimated_time(product, &trial);
        if (forced && atoi(forced) == teams[t].rows * 100000 + columns[c] * 100 +
                                          trial.takes_turns * 10 + is_boxed)
          time = 1; /* SWEEP */
        if (!best.stages || time < least) {
          best = trial;
          least = time;
        }
        if (is_boxed && product->sides[ROWS].digit_count + product->sides[COLUMNS].digit_count +
                                product->depth.digit_count ==
                            3)
          break;
      }
  apply(product, &best);
  return best;
}

/* Names the stage that `beat`, the count of steps so far, falls on. */
static void emit_stage(const Product *product, const GroupTiling *tiling) {
  emit_line(product->e, "const uint slot = beat %% %d, phase = beat / %d & 1;", tiling->stages,
            tiling->stages);
  emit_line(product->e, "const uint stage = stages + slot * %d;", product_stage_bytes(product));
}

static void emit_loads(const Product *product, const ProductTile *tile, const Index *step,
                       const Index *thread, Loader loader) {
  Emitter *e = product->e;
  for (int i = 0; i < product->operand_count; i++) {
    const Operand *operand = &product->operands[i];
    if (operand->loader != loader)
      continue;
    const OperandTile at = operand_tile(product, i, tile, step);

    if (loader == LOAD_BY_TMA)
      emit_operand_boxes(e, operand, &at, "full + 8 * slot");
    else
      emit_operand_copy(e, operand, &at, thread, WARP_GROUP);
  }
}

static void emit_producer(const Product *product, const GroupTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  const bool is_alone = producer_threads(product) == WARP;
  const Index *is_first = index_below(thread, 1), *always = index_constant(thread->pool, 1);
  emit_if(e, is_alone ? is_first : always);
  emit_line(e, "uint beat = 0;");
  const ProductTile tile =
      emit_product_tile(product, open_resident_tiles(product->function, false));
  const Index *step = emit_loop(e, "step", side_tile_count(&product->depth), LOOP_ROLLED);
  emit_stage(product, tiling);
  emit_line(e, "barrier_wait(empty + 8 * slot, phase ^ 1);");
  if (loader_count(product, LOAD_BY_TMA)) {
    int bytes = 0;
    for (int i = 0; i < product->operand_count; i++)
      bytes +=
          product->operands[i].loader == LOAD_BY_TMA ? operand_bytes(&product->operands[i]) : 0;
    emit_if(e, is_alone ? always : is_first);
    emit_line(e, "barrier_expect(full + 8 * slot, %d);", bytes);
    emit_loads(product, &tile, step, thread, LOAD_BY_TMA);
    emit_close(e);
  }
  if (loader_count(product, LOAD_ASYNC)) {
    emit_loads(product, &tile, step, thread, LOAD_ASYNC);
    emit_line(e, "barrier_arrive_after_copies(full + 8 * slot);");
  }
  if (loader_count(product, LOAD_THROUGH_REGISTERS)) {
    emit_loads(product, &tile, step, thread, LOAD_THROUGH_REGISTERS);
    emit_line(e, "fence_async_proxy();");
    emit_line(e, "barrier_arrive(full + 8 * slot);");
  }
  emit_line(e, "beat++;");
  emit_close(e);
  emit_close(e);
  if (loader_count(product, LOAD_ASYNC))
    emit_line(e, "wait_for_all_copies();");
  emit_close(e);
}

static void emit_release(const Product *product, const GroupTiling *tiling, const Index *when) {
  emit_if(product->e, when);
  emit_line(product->e, "barrier_arrive(empty + 8 * ((beat - 1) %% %d));", tiling->stages);
  emit_close(product->e);
}

static void emit_consumer(const Product *product, GroupTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  Fragments *fragments = &tiling->fragments;
  const Index *steps = side_tile_count(&product->depth);
  const Index *warp =
      emit_variable(e, "warp", tiling->consumers * WARP_GROUP / WARP, "warp_uniform(thread / 32)");
  const Index *team = emit_named(e, "team", index_over(warp, WARP_GROUP / WARP));
  const Index *first_row = index_times(tiling->takes_turns ? index_constant(team->pool, 0) : team,
                                       (int64_t)fragments->blocks * WGMMA_ROWS);
  const Index *is_leader = index_below(index_modulo(thread, WARP_GROUP), 1);
  fragments->lane_id = index_modulo(thread, WARP);
  fragments->block_stride = WGMMA_ROWS;
  fragments->first_row = index_mad(index_modulo(warp, WARP_GROUP / WARP), FRAGMENT_ROWS, first_row);
  fragments->first_column = index_constant(team->pool, 0);
  emit_staging(fragments, warp, (int64_t)tiling->stages * product_stage_bytes(product));
  emit_sums(fragments, false);
  emit_line(e, "uint beat = %s;",
            tiling->takes_turns ? emit_index(e, index_mul(team, steps)) : "0");
  if (tiling->takes_turns)
    emit_first_turn(e);

  fragments->tile =
      emit_product_tile(product, open_resident_tiles(product->function, tiling->takes_turns));
  emit_residual_fetch(fragments);
  if (tiling->takes_turns)
    emit_line(e, "wait_for_turn(team);");
  const Index *step = emit_loop(e, "step", steps, LOOP_ROLLED);
  emit_stage(product, tiling);
  emit_line(e, "barrier_wait(full + 8 * slot, phase);");
  if (loader_count(product, LOAD_ASYNC))
    emit_line(e, "fence_async_proxy();");
  const Index *is_later = index_not(index_below(step, 1));
  emit_wgmma_step(fragments, first_row, is_later);
  emit_line(e, "WGMMA_WAIT(1);");
  emit_release(product, tiling, index_and(is_leader, is_later));
  emit_line(e, "beat++;");
  emit_close(e);
  if (tiling->takes_turns)
    emit_line(e, "pass_turn(1 - team);");
  emit_line(e, "WGMMA_WAIT(0);");
  emit_wgmma_settle(fragments);
  emit_release(product, tiling, is_leader);
  if (tiling->takes_turns)
    emit_line(e, "beat += %s;", emit_index(e, steps));
  emit_fragment_stores(fragments);
  emit_close(e);
  if (fragments->stores_by_tma)
    emit_line(e, "WAIT_FOR_BOX_READS(0);");
}

static void emit_setup(Product *product, GroupTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  TileFunction *function = product->function;
  emit_stages(e, true);
  emit_name(e, "beat");
  TensorMap *maps[MOST_TENSOR_MAPS];
  int count = 0;
  for (int i = 0; i < product->operand_count; i++)
    if (product->operands[i].loader == LOAD_BY_TMA)
      maps[count++] = &product->operands[i].map;
  const int arrivals =
      (count > 0) + WARP_GROUP * ((loader_count(product, LOAD_ASYNC) > 0) +
                                  (loader_count(product, LOAD_THROUGH_REGISTERS) > 0));
  if (tiling->fragments.stores_by_tma)
    maps[count++] = &tiling->fragments.map;
  emit_ring_setup(
      function, maps, count, thread,
      &(Ring){barriers_offset(product, tiling), tiling->stages, arrivals, groups_per_tile(tiling)});
}

void schedule_on_warp_groups(Product *product) {
  static const char *const loaders[] = {"work-items", "cp.async", "TMA"};
  Emitter *e = product->e;
  TileFunction *function = product->function;
  GroupTiling tiling = choose_tiling(product);
  const int consumer_threads = tiling.consumers * WARP_GROUP;
  function->threads = consumer_threads + producer_threads(product);
  function->tiles = product_tile_count(product);
  function->local_bytes = local_bytes(product, &tiling);
  function->resident_groups = e->target->compute_units;
  function->summary = formatted(
      e->program->arena,
      "wgmma in %s on %dx%d tiles, with two warp groups %s and %d stages. Rows come by %s and "
      "columns by %s. Of the tiles that fit, this one leaves the busiest of %d compute units the "
      "least work.",
      product->instruction_types, tiling.tile[ROWS], tiling.tile[COLUMNS],
      tiling.takes_turns ? "taking turns" : "sharing each", tiling.stages,
      loaders[product->operands[product->factors[0][ROWS]].loader],
      loaders[product->operands[product->factors[0][COLUMNS]].loader], e->target->compute_units);

  const Index *thread = emit_variable(e, "thread", function->threads, "work_item()");
  emit_setup(product, &tiling, thread);
  emit_open(e, "if (thread >= %d)", consumer_threads);
  emit_producer(product, &tiling,
                emit_variable(e, "loader", producer_threads(product),
                              emit_index(e, index_plus(thread, -consumer_threads))));
  emit_else(e);
  emit_consumer(product, &tiling, thread);
  emit_close(e);
}
