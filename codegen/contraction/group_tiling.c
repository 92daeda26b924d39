#include "codegen/contraction/group_tiling.h"

#include <math.h>

#include "base/numbers.h"

/* A work-item has 168 registers, or 232 with those of a producer that only asks TMA for tiles. */
enum { MOST_SUMS = 128, MOST_SUMS_IF_BORROWING = 192 };
enum { FEWEST_STAGES = 3, MOST_STAGES = 16 };

int loader_count(const Product *product, Loader loader) {
  int count = 0;
  for (int i = 0; i < product->operand_count; i++)
    count += product->operands[i].loader == loader;
  return count;
}

int operand_loaded_bytes(const Operand *operand) {
  return operand->loader == LOAD_BY_TMA && operand->is_depth_inner
             ? tensor_map_box_bytes(&operand->map)
             : operand_bytes(operand);
}

int groups_per_tile(const GroupTiling *tiling) {
  return tiling->takes_turns ? 1 : CONSUMERS;
}

int64_t group_staging_offset(const GroupTiling *tiling) {
  return (int64_t)tiling->stages * product_stage_bytes(tiling->fragments.product);
}

int64_t group_barriers_offset(const GroupTiling *tiling) {
  return group_staging_offset(tiling) +
         (int64_t)CONSUMERS * (WARP_GROUP / WARP) * fragments_bytes_per_warp(&tiling->fragments);
}

int64_t group_local_bytes(const GroupTiling *tiling) {
  return group_barriers_offset(tiling) + (int64_t)(2 * tiling->stages + 1) * BARRIER_BYTES +
         SWIZZLE_BYTES;
}

/* Cuts the product, and says whether the tiling fits the registers and local memory. */
static bool apply(Product *product, GroupTiling *tiling) {
  Fragments *fragments = &tiling->fragments;
  *fragments = (Fragments){.product = product,
                           .blocks = tiling->tile[ROWS] / groups_per_tile(tiling) / WGMMA_ROWS,
                           .columns = tiling->tile[COLUMNS]};
  const int sums = sum_registers(fragments);
  if (sums > MOST_SUMS_IF_BORROWING || (product->cross_sums && fragments->blocks > 1))
    return false;
  product_cut(product, tiling->tile[ROWS], tiling->tile[COLUMNS],
              PANEL_BYTES * 8 / dtype_info(product->operands[0].type)->bits, tiling->is_boxed);
  product_plan_loads(product, true);
  /* Rows and columns past the end may hold anything, since their results are dropped. */
  for (int i = 0; i < product->operand_count; i++)
    if (product->operands[i].loader == LOAD_BY_TMA && product->operands[i].is_depth_inner)
      tensor_map_trim(&product->operands[i].map);
  tiling->borrows_registers = sums > MOST_SUMS;
  if (tiling->borrows_registers && loader_count(product, LOAD_BY_TMA) < product->operand_count)
    return false;
  fragments_plan(fragments, product->operand_count < MOST_TENSOR_MAPS);
  for (tiling->stages = MOST_STAGES; tiling->stages >= FEWEST_STAGES; tiling->stages--)
    if (group_local_bytes(tiling) <= product->e->target->local_bytes)
      return true;
  return false;
}

static bool straddles_lines(const Operand *operand) {
  const int64_t line = PANEL_BYTES * 8 / dtype_info(operand->type)->bits;
  return operand->loader == LOAD_BY_TMA && operand->map.rank > 1 &&
         (operand->map.dimensions[1].stride % line ||
          (!operand->is_depth_inner && operand->side->tile % line));
}

/* How many groups get an operand's tile from the cache for the price of one. */
static double sharers(const Product *product, int operand) {
  if (straddles_lines(&product->operands[operand]))
    return 1;
  const int64_t strip = product_strip_width(product);
  if (product->directions[operand] == ROWS)
    return (double)min64(strip, 2);
  return (double)min64(side_tile_count(&product->sides[ROWS])->max, strip > 1 ? 2 : 4);
}

/* Cycles for one step's loads: what the cache delivers, or what the producer can issue. */
static double load_time(const Product *product) {
  static const double bytes_per_cycle[] = {
      [LOAD_THROUGH_REGISTERS] = 10, [LOAD_ASYNC] = 32, [LOAD_BY_TMA] = 90};
  double issuing = 0, bytes = 0;
  for (int i = 0; i < product->operand_count; i++) {
    const Operand *operand = &product->operands[i];
    issuing += operand_loaded_bytes(operand) / bytes_per_cycle[operand->loader];
    bytes += operand_loaded_bytes(operand) / sharers(product, i);
  }
  const int64_t busy = min64(product_tile_count(product)->max, product->e->target->compute_units);
  return fmax(issuing, bytes / cache_bytes_per_cycle(busy));
}

static double step_time(const Product *product, const GroupTiling *tiling) {
  const double columns = tiling->tile[COLUMNS];
  double multiplying =
      product->product_count * passes_per_step(product) * tiling->tile[ROWS] * columns / 32;
  /* Narrow instructions wait for local memory, and a lone group's wait for its additions. */
  multiplying *= 1 + 0.2 * fmax(128 / columns - 1, 0);
  if (product->partial_sums && !product->cross_sums && tiling->takes_turns)
    multiplying *= 1.5;
  /* The longer of the two, and a little more where they are close. */
  return pow(pow(multiplying, 6) + pow(load_time(product), 6), 1.0 / 6) *
         (tiling->stages == FEWEST_STAGES ? 1.03 : 1);
}

/* Cycles on the busiest compute unit. The factors are fitted to an H100. */
static double estimated_time(const Product *product, const GroupTiling *tiling) {
  const double products =
      (double)side_tile_count(&product->depth)->max * step_time(product, tiling) + 100;
  const double per_result =
      (tiling->fragments.stores_by_tma ? 8 : 10.5) + 0.8 * epilogue_cost(product);
  const double epilogue = per_result * tiling->tile[ROWS] * tiling->tile[COLUMNS] /
                              (groups_per_tile(tiling) * WGMMA_ROWS) +
                          100;
  const double waves =
      (double)ceil_div(product_tile_count(product)->max, product->e->target->compute_units);
  if (tiling->takes_turns)
    return (waves - 1) * fmax(products, (products + epilogue) / 2) + products + epilogue;
  return waves * (products + epilogue);
}

static bool has_boxes(const Product *product) {
  return product->sides[ROWS].digit_count > 1 || product->sides[COLUMNS].digit_count > 1 ||
         product->depth.digit_count > 1;
}

GroupTiling choose_group_tiling(Product *product) {
  static const struct {
    int rows;
    bool takes_turns;
  } teams[] = {{128, false}, {256, false}, {128, true}, {64, true}, {192, true}, {256, true}};
  static const int columns[] = {256, 192, 160, 128, 96, 64, 32, 16, 8};
  const int64_t width = axes_max_volume(&product->axes.sides[COLUMNS]);
  GroupTiling best = {0};
  double least = INFINITY;
  for (int t = 0; t < COUNT_OF(teams); t++)
    for (int c = 0; c < COUNT_OF(columns); c++)
      for (int is_boxed = 1; is_boxed >= 0; is_boxed--) {
        GroupTiling trial = {.tile = {teams[t].rows, columns[c]},
                             .takes_turns = teams[t].takes_turns,
                             .is_boxed = is_boxed};
        /* Only a narrow result is worth a narrow tile. */
        if ((columns[c] < 32 && 2 * columns[c] < width) || !apply(product, &trial))
          continue;
        double time = estimated_time(product, &trial);
        if (time < least) {
          best = trial;
          least = time;
        }
        if (!has_boxes(product))
          break;
      }
  apply(product, &best);
  return best;
}
