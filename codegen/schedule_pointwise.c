/* Kernels whose points are independent. A work-item takes a few items, a group's width apart. It
 * loads all of them before it stores any, which keeps enough bytes in flight. */
#include "base/numbers.h"
#include "codegen/reorder.h"

enum {
  USUAL_THREADS = 256,
  FEWEST_THREADS = 64,
  BYTES_IN_FLIGHT = 32, /* for each work-item */
  MOST_STEPS = 8,
  GROUPS_FOR_EACH_UNIT = 4 /* below this, tiles shrink */
};

typedef struct {
  Emitter *emitter;
  Kernel kernel;
  Sweep sweep;
  int threads, steps;
} Pointwise;

static bool has_folds(const Kernel *kernel) {
  return kernel_collect(kernel, EXPR_REDUCE).count || kernel_collect(kernel, EXPR_CONTRACT).count;
}

static int steps_for(const AccessList *accesses, int width) {
  int64_t bits = 0;
  FOR_EACH (access, *accesses)
    if (access->is_heavy && !access->is_store)
      bits += (int64_t)access_bits(access) * width;
  return bits ? (int)min64(ceil_div(8 * (int64_t)BYTES_IN_FLIGHT, bits), MOST_STEPS) : 2;
}

static void choose_tile(Pointwise *plan, const TileFunction *function) {
  const Target *target = plan->emitter->target;

  const AccessList accesses = kernel_accesses(&plan->kernel, NULL);
  const Axes axes = axes_of_shape(&plan->kernel.domain);
  plan->sweep = sweep_choose(&axes, &accesses, sweep_natural_width(&accesses), true);
  plan->threads =
      function->is_task ? function->threads : (int)min64(USUAL_THREADS, target->max_threads);
  plan->steps =
      target->is_cpu || has_folds(&plan->kernel) ? 1 : steps_for(&accesses, plan->sweep.width);
  const int64_t share = plan->sweep.items->max / target->compute_units;
  while (plan->steps > 1 && share < (int64_t)GROUPS_FOR_EACH_UNIT * plan->threads * plan->steps)
    plan->steps /= 2;
  while (!function->is_task && plan->threads > FEWEST_THREADS && share < plan->threads)
    plan->threads /= 2;
}

static Store *stores_at(const Pointwise *plan, const Index *item, const Index *lane) {
  Substitution at = {0};
  sweep_locate(&plan->sweep, item, lane, &at);
  Store *stores = NEW_ARRAY(plan->emitter->program->arena, Store, plan->kernel.stores.count);
  for (int i = 0; i < plan->kernel.stores.count; i++)
    stores[i] = store_substitute(&plan->kernel.stores.items[i], &at);
  return stores;
}

/* Work-items past the end read the last item again, so that no load needs a mask. */
static void emit_items(const Pointwise *plan, const Index *tile, const Index *thread) {
  Emitter *e = plan->emitter;
  const int count = plan->kernel.stores.count;
  const Index *items = plan->sweep.items;
  const Index *step = emit_declared(e, "step", plan->steps);
  const Index *lane = emit_lane(e, plan->sweep.width);
  const Index *number = index_mad(index_mad(tile, plan->steps, step), plan->threads, thread);
  const Index *item = emit_called(e, "item", index_min(number, index_plus(items, -1)));
  const Store *stores = stores_at(plan, item, lane);
  if (plan->steps > 1) {
    const Expr **values = NEW_ARRAY(e->program->arena, const Expr *, count);
    for (int i = 0; i < count; i++)
      values[i] = stores[i].value;
    emit_fetch(e, values, count, step, lane);
  }
  emit_each(e, step);
  emit_stores(e, stores, count, lane, index_less(number, items));
  emit_close(e);
}

static void emit_leftover(const Pointwise *plan, const Index *tile, const Index *thread) {
  Emitter *e = plan->emitter;
  const Index *zero = index_constant(thread->pool, 0);
  emit_line(e, "/* The points that fill no vector. */");
  emit_if(e, index_below(index_mad(tile, plan->threads, thread), plan->sweep.leftover));
  const Index *point = emit_variable(e, "point", plan->sweep.leftover,
                                     emit_index(e, index_mad(tile, plan->threads, thread)));
  emit_stores(e, stores_at(plan, plan->sweep.items, point), plan->kernel.stores.count, zero,
              index_not(zero));
  emit_close(e);
}

void schedule_pointwise(TileFunction *function) {
  Emitter *e = function->emitter;
  Arena *arena = e->program->arena;
  Pointwise plan = {.emitter = e, .kernel = kernel_arranged(function->kernel)};
  choose_tile(&plan, function);
  if (!has_folds(&plan.kernel) && schedule_reorder(function, &plan.kernel, &plan.sweep))
    return;
  function->threads = plan.threads;
  function->tiles =
      index_max(index_ceil_over(plan.sweep.items, (int64_t)plan.threads * plan.steps),
                index_constant(&e->program->indices, ceil_div(plan.sweep.leftover, plan.threads)));
  function->summary = formatted(
      arena, "Pointwise over %s: each of %d work-items takes %d x %d neighbouring points.",
      plan.kernel.domain.rank ? shape_text(arena, &plan.kernel.domain) : "one point", plan.threads,
      plan.steps, plan.sweep.width);

  const Index *tile = emit_declared(e, "tile", function->tiles->max);
  const Index *thread = emit_variable(e, "thread", plan.threads, "get_local_id(0)");
  emit_items(&plan, tile, thread);
  if (plan.sweep.leftover)
    emit_leftover(&plan, tile, thread);
}
