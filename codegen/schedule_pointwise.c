/* Kernels whose points are independent. A work-item takes a few items, a group's width apart. It
 * loads all of them before it stores any, which keeps enough bytes in flight. */
#include "base/numbers.h"
#include "codegen/reorder.h"
#include "codegen/window.h"

enum {
  USUAL_THREADS = 128,
  FEWEST_THREADS = 64,
  BYTES_IN_FLIGHT = 32, /* for each work-item */
  MOST_STEPS = 8,
  SHARING_STEPS = 4,
  COSTLY_LOADS = 4, /* of small operands, for one item */
  SHORTEST_PERIOD = 8,
  LONGEST_PERIOD = 1024,
  MOST_WINDOW_POINTS = 32, /* for each work-item */
  GROUPS_FOR_EACH_UNIT = 4 /* below this, tiles shrink */
};

typedef struct {
  Emitter *emitter;
  Neighbours neighbours;
  Sweep sweep;
  int threads, steps;
  int64_t period; /* if set, a work-item's items are this far apart, and not a group's width */
} Pointwise;

static int steps_for(const AccessList *accesses, int width) {
  int64_t bits = 0;
  FOR_EACH (access, *accesses)
    if (access->is_heavy && !access->is_store)
      bits += (int64_t)access_bits(access) * width;
  return bits ? (int)min64(ceil_div(8 * (int64_t)BYTES_IN_FLIGHT, bits), MOST_STEPS) : 2;
}

static Sweep sweep_of(const Kernel *kernel, bool allows_leftover) {
  const AccessList accesses = kernel_accesses(kernel, NULL);
  const Axes axes = axes_of_shape(&kernel->domain);
  return sweep_choose(&axes, &accesses, sweep_natural_width(&accesses), allows_leftover);
}

/* As many neighbours as fit in registers and still leave work for the whole chip. */
static void choose_neighbours(Pointwise *plan, const Kernel *kernel) {
  const int64_t groups =
      plan->sweep.items->max / plan->emitter->target->compute_units / USUAL_THREADS;
  const int64_t most = min64(MOST_WINDOW_POINTS / plan->sweep.width, groups / GROUPS_FOR_EACH_UNIT);
  /* Vectors are cheap to load, and take too many registers to be worth one shared tap. */
  plan->neighbours = window_neighbours(kernel, (int)most, plan->sweep.width > 2 ? 2 : 1);
  if (plan->neighbours.count > 1)
    plan->sweep = sweep_of(&plan->neighbours.kernel, false);
}

static void choose_tile(Pointwise *plan, const TileFunction *function, const Kernel *kernel) {
  const Target *target = plan->emitter->target;
  const AccessList accesses = kernel_accesses(kernel, NULL);
  plan->threads =
      function->is_task ? function->threads : (int)min64(USUAL_THREADS, target->max_threads);
  plan->steps =
      target->is_cpu || kernel_folds(kernel).count ? 1 : steps_for(&accesses, plan->sweep.width);
  const int64_t share = plan->sweep.items->max / target->compute_units;
  while (plan->steps > 1 && share < (int64_t)GROUPS_FOR_EACH_UNIT * plan->threads * plan->steps)
    plan->steps /= 2;
  while (!function->is_task && plan->threads > FEWEST_THREADS && share < plan->threads)
    plan->threads /= 2;
}

/* Of the work-item with this number in the whole launch. */
static const Index *item_at_period(const Index *worker, const Index *step, int64_t period) {
  return index_mad(index_mad(index_over(worker, period), step->max + 1, step), period,
                   index_modulo(worker, period));
}

static bool shares_small_operands(const Pointwise *plan, const AccessList *accesses,
                                  int64_t period) {
  IndexPool *pool = plan->sweep.items->pool;
  const int64_t workers = plan->sweep.items->max / SHARING_STEPS;
  const Index *worker = index_variable(pool, SLOT_SCHEDULE, "worker", 0, workers - 1);
  const Index *step = index_variable(pool, SLOT_SCHEDULE + 1, "step", 0, SHARING_STEPS - 1);
  const Index *lane = index_variable(pool, SLOT_SCHEDULE + 2, "lane", 0, plan->sweep.width - 1);
  Substitution at = {0};
  sweep_locate(&plan->sweep, item_at_period(worker, step, period), lane, &at);
  bool shares = true;
  FOR_EACH (access, *accesses)
    shares &= access->is_heavy || !expr_uses(expr_substitute(access->element, &at), step);
  return shares;
}

/* Operands such as a norm's for each channel can take more loads than the data does. A work-item
 * then stays with the same channels for all its steps, and loads those operands once. */
static void choose_period(Pointwise *plan, const Kernel *kernel) {
  const AccessList accesses = kernel_accesses(kernel, NULL);
  const int64_t items = index_divisor(plan->sweep.items);
  int loads = 0;
  FOR_EACH (access, accesses) {
    const int lanes = access->is_heavy ? 0 : sweep_lanes_per_access(&plan->sweep, access);
    loads += lanes ? plan->sweep.width / lanes : 0;
  }
  if (plan->steps == 1 || loads < COSTLY_LOADS || plan->sweep.leftover)
    return;
  for (int64_t period = SHORTEST_PERIOD; period <= LONGEST_PERIOD && !plan->period; period++)
    if (items % (period * SHARING_STEPS) == 0 && shares_small_operands(plan, &accesses, period)) {
      plan->period = period;
      plan->steps = SHARING_STEPS;
    }
}

static Kernel kernel_at(const Pointwise *plan, const Substitution *at) {
  Kernel kernel = {0};
  FOR_EACH (store, plan->neighbours.kernel.stores)
    PUSH(plan->emitter->program->arena, kernel.stores, store_substitute(store, at));
  return kernel;
}

/* Folds over the same window share a loop, and with it their loads. */
static void emit_windows(Emitter *e, const Kernel *kernel, const Index *lane) {
  const ExprList folds = kernel_folds(kernel);
  if (!folds.count)
    return;
  const Shape window = expr_bound_shape(folds.items[0]);
  ExprList alike = {0};
  FOR_EACH (fold, folds) {
    const Shape extents = expr_bound_shape(*fold);
    if (shape_equal(&extents, &window) && !((*fold)->slots & BOUND_SLOTS) &&
        folds_within(*fold).count == 1)
      PUSH(e->program->arena, alike, *fold);
  }
  if (alike.count > 1)
    emit_folds(e, alike.items, alike.count, lane);
}

/* Work-items past the end read the last item again, so that no load needs a mask. */
static void emit_items(const Pointwise *plan, const Index *tile, const Index *thread) {
  Emitter *e = plan->emitter;
  const Neighbours *neighbours = &plan->neighbours;
  const Index *step = emit_declared(e, "step", plan->steps);
  const Index *lane = emit_lane(e, plan->sweep.width);
  const Index *limit = index_over(plan->sweep.items, plan->period ? plan->steps : 1);
  const Index *turn = plan->period ? tile : index_mad(tile, plan->steps, step);
  const Index *number = index_mad(turn, plan->threads, thread);
  const Index *item = emit_called(e, "item", index_min(number, index_plus(limit, -1)));
  if (plan->period)
    item = item_at_period(item, step, plan->period);
  Substitution at = {0};
  sweep_locate(&plan->sweep, item, lane, &at);
  const Kernel kernel = kernel_at(plan, &at);
  ExprList values = {0};
  FOR_EACH (store, kernel.stores)
    PUSH(e->program->arena, values, store->value);
  emit_fetch(e, values.items, values.count, step, lane);
  emit_each(e, step);
  emit_windows(e, &kernel, lane);
  const int count = kernel.stores.count / neighbours->count;
  for (int i = 0; i < neighbours->count; i++)
    emit_stores(e, &kernel.stores.items[(ptrdiff_t)i * count], count, lane,
                index_and(index_less(number, limit), index_substitute(neighbours->masks[i], &at)));
  emit_close(e);
}

static void emit_leftover(const Pointwise *plan, const Index *tile, const Index *thread) {
  Emitter *e = plan->emitter;
  const Index *zero = index_constant(thread->pool, 0);
  emit_line(e, "/* The points that fill no vector. */");
  emit_if(e, index_below(index_mad(tile, plan->threads, thread), plan->sweep.leftover));
  const Index *point = emit_variable(e, "point", plan->sweep.leftover,
                                     emit_index(e, index_mad(tile, plan->threads, thread)));
  Substitution at = {0};
  sweep_locate(&plan->sweep, plan->sweep.items, point, &at);
  const Kernel kernel = kernel_at(plan, &at);
  emit_stores(e, kernel.stores.items, kernel.stores.count, zero, index_not(zero));
  emit_close(e);
}

void schedule_pointwise(TileFunction *function) {
  Emitter *e = function->emitter;
  Arena *arena = e->program->arena;
  const Kernel kernel = kernel_arranged(function->kernel);
  Pointwise plan = {.emitter = e, .sweep = sweep_of(&kernel, true)};
  if (!kernel_folds(&kernel).count && schedule_reorder(function, &kernel, &plan.sweep))
    return;
  choose_neighbours(&plan, &kernel);
  choose_tile(&plan, function, &kernel);
  choose_period(&plan, &kernel);
  function->threads = plan.threads;
  function->tiles =
      index_max(index_ceil_over(plan.sweep.items, (int64_t)plan.threads * plan.steps),
                index_constant(&e->program->indices, ceil_div(plan.sweep.leftover, plan.threads)));
  function->summary = formatted(
      arena, "Pointwise over %s: each of %d work-items takes %d x %d neighbouring points.",
      kernel.domain.rank ? shape_text(arena, &kernel.domain) : "one point", plan.threads,
      plan.steps * plan.neighbours.count, plan.sweep.width);

  const Index *tile = emit_declared(e, "tile", function->tiles->max);
  const Index *thread = emit_variable(e, "thread", plan.threads, "work_item()");
  emit_items(&plan, tile, thread);
  if (plan.sweep.leftover)
    emit_leftover(&plan, tile, thread);
}
