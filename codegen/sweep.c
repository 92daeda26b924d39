#include "codegen/sweep.h"

#include "base/numbers.h"
#include "codegen/emit.h"

enum { MOST_LANES = 16, NIBBLES_IN_A_WORD = 8 };

static bool stores_nibbles(const AccessList *accesses) {
  bool does = false;
  FOR_EACH (access, *accesses)
    does |= access->is_store && access_bits(access) < 8;
  return does;
}

int sweep_natural_width(const AccessList *accesses) {
  int64_t bits = 8 * PLACE_ALIGNMENT / MOST_LANES;
  FOR_EACH (access, *accesses)
    if (access->is_heavy)
      bits = max64(bits, access_bits(access));
  return (int)max64(8 * PLACE_ALIGNMENT / bits, stores_nibbles(accesses) ? NIBBLES_IN_A_WORD : 1);
}

static const Index *run_length(IndexPool *pool, const Axes *axes, int run_rank) {
  const Index *length = index_constant(pool, 1);
  for (int d = axes->count - run_rank; d < axes->count; d++)
    length = index_mul(length, axes->extents[d]);
  return length;
}

void sweep_locate(const Sweep *sweep, const Index *item, const Index *lane, Substitution *at) {
  const Axes *axes = &sweep->axes;
  if (!axes->count)
    return;
  const int outer = axes->count - sweep->run_rank;
  Axes items = *axes;
  items.extents[outer] = index_over(run_length(item->pool, axes, sweep->run_rank), sweep->width);
  const Index *coords[LAYOUT_MAX_RANK];
  index_unflatten(item, outer + 1, items.extents, coords);
  index_unflatten(index_mad(coords[outer], sweep->width, lane), sweep->run_rank,
                  &axes->extents[outer], &coords[outer]);
  for (int d = 0; d < axes->count; d++)
    substitution_set(at, axes->variables[d], coords[d]);
}

int sweep_lanes_per_access(const Sweep *sweep, const Access *access) {
  IndexPool *pool = sweep->items->pool;
  const Index *item = index_variable(pool, SLOT_EXTENTS - 1, "item", 0, sweep->items->max - 1);
  const Index *lane = index_variable(pool, SLOT_EXTENTS - 2, "lane", 0, sweep->width - 1);
  Substitution at = {0};
  sweep_locate(sweep, item, lane, &at);
  const Expr *element = expr_substitute(access->element, &at);
  if (!expr_uses(element, lane))
    return 0;
  return emit_lanes_per_access(element->node->type, read_offset(element), element->mask, lane);
}

/* Memory instructions for each point. Lanes that go one by one also spread a warp's accesses over
 * more lines, which costs a store much more than a load. */
static double cost_of(const Sweep *sweep, const AccessList *accesses) {
  double cost = 0;
  FOR_EACH (access, *accesses) {
    const int moved = sweep_lanes_per_access(sweep, access), lanes = moved ? moved : sweep->width;
    const double spread = (double)(sweep->width - lanes) * access_bits(access) / 128;
    cost += (1 + (access->is_store ? 4 : access->is_heavy) * spread) / lanes;
  }
  return cost;
}

Sweep sweep_choose(const Axes *axes, const AccessList *accesses, int widest, bool allows_leftover) {
  IndexPool *pool = &accesses->items[0].element->program->indices;
  const Index *points = axes_volume(pool, axes);
  Sweep best = {.axes = *axes, .run_rank = 1, .width = 1, .items = points};
  double least = cost_of(&best, accesses);
  for (int width = 2; width <= widest && width <= points->max; width *= 2)
    for (int run_rank = 1; run_rank <= axes->count; run_rank++) {
      const Index *run = run_length(pool, axes, run_rank);
      const bool is_exact = index_divisor(run) % width == 0;
      /* Leftover nibbles are stored atomically, and must not share a word with a vector. */
      const bool leaves_words = width >= NIBBLES_IN_A_WORD || !stores_nibbles(accesses);
      if (!is_exact &&
          !(allows_leftover && leaves_words && run == points && index_is_constant(run)))
        continue;
      const Sweep sweep = {*axes, run_rank, width, index_over(points, width),
                           is_exact ? 0 : points->max % width};
      const double cost = cost_of(&sweep, accesses);
      if (cost < least) {
        least = cost;
        best = sweep;
      }
      break;
    }
  return best;
}
