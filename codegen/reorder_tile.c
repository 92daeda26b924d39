/* Chooses a reorder's tile: the box whose rows are longest in every tensor. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/reorder.h"

enum {
  SHORTEST_RUN = 8,
  LONGEST_RUN = 1 << 14,
  /* What these cost, as so many bytes moved: any row, one that shares sectors with other rows when
   * read and when stored, and any tile. */
  ROW_COST = 24,
  RAGGED_READ_COST = 16,
  RAGGED_STORE_COST = 250,
  TILE_COST = 2048,
  IDLE_POINT_PERCENT = 30 /* the cost of a point that is not stored, against one that is */
};

/* A tile holds whole blocks of every tensor. */
static void set_smallest(const Reorder *plan, int64_t *sizes) {
  for (int d = 0; d < LAYOUT_MAX_RANK; d++)
    sizes[d] = 1;
  FOR_EACH (stage, plan->stages)
    for (int i = 0; i < stage->digit_count; i++) {
      const Digit *digit = &stage->digits[i];
      sizes[digit->axis] *= digit->unit / gcd64(sizes[digit->axis], digit->unit);
    }
}

/* About `wanted`, but such that the axis's tiles are equally full and start on whole sectors. */
static int64_t even_size(int64_t extent, int64_t wanted, int64_t grain, int64_t aligned) {
  const int64_t size = ceil_div(extent, ceil_div(extent, wanted));
  const int64_t unit = size >= aligned ? max64(aligned, size >= 32 ? 8 : 1) : 1;
  return round_up(min64(round_up(size, unit), extent), grain);
}

static void widen_for_run(const Reorder *plan, const Stage *stage, int64_t run,
                          const int64_t *grains, int64_t *sizes) {
  for (int i = 0; i < stage->digit_count && stage->digits[i].stride < run; i++) {
    const Digit *digit = &stage->digits[i];
    if (!digit->is_top)
      continue;
    const int64_t extent = plan->kernel->domain.dims[digit->axis]->max;
    const int64_t sector = stage_sector(stage);
    const int64_t aligned = sector / gcd64(digit->stride, sector) * digit->unit;
    const int64_t wanted = ceil_div(run, digit->stride) * digit->unit;
    sizes[digit->axis] =
        max64(sizes[digit->axis], even_size(extent, wanted, grains[digit->axis], aligned));
  }
}

static void fit_stages(Reorder *plan, int skew) {
  FOR_EACH (stage, plan->stages)
    stage_fit(stage, plan->sizes, plan->pitches, skew);
}

static int64_t tiles_along(const Reorder *plan, int axis) {
  return ceil_div(plan->kernel->domain.dims[axis]->max, plan->pitches[axis]);
}

/* Makes tiles overlap along the result's rows, where these start inside sectors. */
static void overlap_tiles(Reorder *plan, const int64_t *grains) {
  Stage *result = &plan->stages.items[0];
  const int64_t sector = stage_sector(result);
  const int64_t reach = sector - stage_alignment(result, plan->pitches, sector);
  if (!reach || !result->run_digits || plan->kernel->stores.count > 1)
    return;
  const Digit *last = stage_last_digit(result);
  const int64_t pitch = plan->pitches[last->axis];
  const int64_t steps = round_up(ceil_div(reach, last->stride) * last->unit, grains[last->axis]);
  const int64_t size = pitch + round_up(steps, pitch % 8 || steps < 4 ? 1 : 8 * grains[last->axis]);
  if (!last->is_top || size >= plan->kernel->domain.dims[last->axis]->max)
    return;
  plan->sizes[last->axis] = size;
  result->own_length = pitch / last->unit * last->stride;
}

/* What the ends of rows cost, against the rows themselves. */
static double row_overhead(const Reorder *plan, const Stage *stage) {
  const int64_t sector = stage_sector(stage);
  double length = (double)stage->run_length, pieces = 1;
  if (stage->run_digits && stage_last_digit(stage)->is_top) {
    const int axis = stage_last_digit(stage)->axis;
    pieces = (double)tiles_along(plan, axis);
    if (pieces > 1)
      length *= (double)plan->kernel->domain.dims[axis]->max / (double)plan->sizes[axis] / pieces;
  }
  /* A row of 4-bit elements may also end inside a byte. */
  const int ragged_store = (access_bits(stage->access) < 8 ? 3 : 1) * RAGGED_STORE_COST;
  double cost = stage->access->is_store ? ragged_store : RAGGED_READ_COST;
  if (stage_alignment(stage, plan->pitches, sector) == sector)
    cost = 0;
  return (ROW_COST + (stage->own_length ? cost / pieces : cost)) * 8 / access_bits(stage->access) /
         length;
}

/* Estimates the time, in bytes moved. */
static double tile_cost(const Reorder *plan, int64_t local_bytes, int compute_units) {
  double tiles = 1, points = 1, bytes = 0, cost = 0;
  for (int d = 0; d < plan->kernel->domain.rank; d++) {
    points *= (double)plan->sizes[d];
    tiles *= (double)tiles_along(plan, d);
  }
  FOR_EACH (stage, plan->stages) {
    local_bytes -= stage->local_bytes;
    bytes += stage->access->bytes;
    cost += stage->access->bytes * (1 + row_overhead(plan, stage));
  }
  const double idle = tiles * points / (double)shape_max_volume(&plan->kernel->domain) - 1;
  cost += bytes * idle * IDLE_POINT_PERCENT / 100 + tiles * TILE_COST;
  return local_bytes < 0 ? INFINITY : cost * fmax(1, compute_units / tiles);
}

/* A candidate: the least tile with rows this long. */
typedef struct {
  int64_t read_run, store_run;
  bool overlaps;
} Runs;

static void set_tile(Reorder *plan, Runs runs) {
  int64_t grains[LAYOUT_MAX_RANK];
  set_smallest(plan, grains);
  memcpy(plan->pitches, grains, sizeof grains);
  FOR_EACH (stage, plan->stages) {
    widen_for_run(plan, stage, stage->access->is_store ? runs.store_run : runs.read_run, grains,
                  plan->pitches);
    stage->own_length = 0;
  }
  memcpy(plan->sizes, plan->pitches, sizeof grains);
  fit_stages(plan, 1);
  if (runs.overlaps) {
    overlap_tiles(plan, grains);
    fit_stages(plan, 1);
  }
}

/* 8, 10, 12, 14, 16, 20, ... */
static int64_t next_run(int64_t run) {
  return run + ceil_power_of_two(run + 1) / 8;
}

bool reorder_choose_tile(Reorder *plan, int64_t local_bytes, int compute_units) {
  Runs best = {SHORTEST_RUN, SHORTEST_RUN, false};
  double least = INFINITY;
  for (int64_t read_run = SHORTEST_RUN; read_run <= LONGEST_RUN; read_run = next_run(read_run))
    for (int64_t store_run = SHORTEST_RUN; store_run <= LONGEST_RUN;
         store_run = next_run(store_run))
      for (int overlaps = 0; overlaps < 2; overlaps++) {
        const Runs runs = {read_run, store_run, overlaps};
        set_tile(plan, runs);
        const double cost = tile_cost(plan, local_bytes, compute_units);
        if (cost < least) {
          least = cost;
          best = runs;
        }
      }
  if (isinf(least))
    return false;
  set_tile(plan, best);
  return true;
}
