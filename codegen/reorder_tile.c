/* Chooses a reorder's tile: the box whose rows are longest in every tensor. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/reorder.h"

enum {
  LONGEST_RUN = 1 << 14,
  /* What the ends of a row, and the start of a tile, cost: as much as so many bytes moved. */
  ALIGNED_ROW_COST = 24,
  RAGGED_READ_COST = 48,
  RAGGED_STORE_COST = 96,
  TILE_COST = 2048,
  IDLE_POINT_PERCENT = 30 /* the cost of a point outside the tensor, against one inside */
};

/* A tile holds whole blocks of every tensor. */
static void set_smallest(const Reorder *plan, int64_t *sizes) {
  for (int d = 0; d < plan->kernel->domain.rank; d++)
    sizes[d] = 1;
  FOR_EACH (stage, plan->stages)
    for (int i = 0; i < stage->digit_count; i++) {
      const Digit *digit = &stage->digits[i];
      sizes[digit->axis] *= digit->unit / gcd64(sizes[digit->axis], digit->unit);
    }
}

/* About `wanted`, but such that the axis's tiles are equally full and start on whole vectors. */
static int64_t even_size(int64_t extent, int64_t wanted, int64_t grain, int64_t aligned) {
  const int64_t size = ceil_div(extent, ceil_div(extent, wanted));
  const int64_t unit = size >= 2 * aligned ? max64(aligned, size >= 32 ? 8 : 1) : 1;
  return round_up(min64(round_up(size, unit), extent), grain);
}

static void widen_for_run(const Reorder *plan, const Stage *stage, int64_t run,
                          const int64_t *grains, int64_t *sizes) {
  for (int i = 0; i < stage->digit_count && stage->digits[i].stride < run; i++) {
    const Digit *digit = &stage->digits[i];
    if (!digit->is_top)
      continue;
    const int64_t extent = plan->kernel->domain.dims[digit->axis]->max;
    const int64_t aligned = stage->lanes / gcd64(digit->stride, stage->lanes) * digit->unit;
    const int64_t wanted = ceil_div(run, digit->stride) * digit->unit;
    sizes[digit->axis] =
        max64(sizes[digit->axis], even_size(extent, wanted, grains[digit->axis], aligned));
  }
}

/* The share of a tile's extent along an axis that is inside the tensor, on average. */
static double fullness(const Reorder *plan, int axis) {
  const int64_t extent = plan->kernel->domain.dims[axis]->max;
  return (double)extent / (double)round_up(extent, plan->sizes[axis]);
}

static double row_overhead(const Reorder *plan, const Stage *stage) {
  double bytes = (double)stage->run_length * access_bits(stage->access) / 8;
  if (stage->run_digits)
    bytes *= fullness(plan, stage->digits[stage->run_digits - 1].axis);
  if (stage->alignment == stage->lanes)
    return ALIGNED_ROW_COST / bytes;
  return (stage->access->is_store ? RAGGED_STORE_COST : RAGGED_READ_COST) / bytes;
}

/* Fits the stages to the plan's sizes, and estimates the time in bytes moved. */
static double tile_cost(Reorder *plan, int64_t local_bytes, int compute_units) {
  double points = 1, tiles = 1, full = 1, bytes = 0, cost = 0;
  for (int d = 0; d < plan->kernel->domain.rank; d++) {
    points *= (double)plan->sizes[d];
    tiles *= (double)ceil_div(plan->kernel->domain.dims[d]->max, plan->sizes[d]);
    full *= fullness(plan, d);
  }
  if (points > 2 * (double)local_bytes)
    return INFINITY;
  FOR_EACH (stage, plan->stages) {
    stage_fit(stage, plan->sizes, 1);
    local_bytes -= stage->local_bytes;
    bytes += stage->access->bytes;
    cost += stage->access->bytes * (1 + row_overhead(plan, stage));
  }
  cost += bytes * (1 / full - 1) * IDLE_POINT_PERCENT / 100 + tiles * TILE_COST;
  return local_bytes < 0 ? INFINITY : cost * fmax(1, compute_units / tiles);
}

/* 8, 10, 12, 14, 16, 20, ... */
static int64_t next_run(int64_t run) {
  return run + ceil_power_of_two(run + 1) / 8;
}

bool reorder_choose_tile(Reorder *plan, int64_t local_bytes, int compute_units) {
  int64_t grains[LAYOUT_MAX_RANK] = {0}, best[LAYOUT_MAX_RANK] = {0};
  set_smallest(plan, grains);
  double least = INFINITY;
  for (int64_t read_run = 8; read_run <= LONGEST_RUN; read_run = next_run(read_run))
    for (int64_t store_run = 8; store_run <= LONGEST_RUN; store_run = next_run(store_run)) {
      memcpy(plan->sizes, grains, sizeof grains);
      FOR_EACH (stage, plan->stages)
        widen_for_run(plan, stage, stage->access->is_store ? store_run : read_run, grains,
                      plan->sizes);
      const double cost = tile_cost(plan, local_bytes, compute_units);
      if (cost < least) {
        least = cost;
        memcpy(best, plan->sizes, sizeof best);
      }
    }
  if (isinf(least))
    return false;
  memcpy(plan->sizes, best, sizeof best);
  FOR_EACH (stage, plan->stages)
    stage_fit(stage, plan->sizes, 0);
  return true;
}
