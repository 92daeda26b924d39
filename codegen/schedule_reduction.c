/* Reductions over rows, and what is computed from them.
 *
 * A team of work-items shares a row. It makes one pass over the row for each generation of
 * reductions (the mean, then the variance), and a last one for the stores. A row that fits stays in
 * registers throughout. Lanes and neighbouring work-items follow memory: along the row where its
 * elements are contiguous, and across rows where those are. */
#include "base/numbers.h"
#include "codegen/sweep.h"
#include "codegen/team.h"

enum {
  USUAL_THREADS = 256,
  /* Of a row, for each work-item: where a small team suffices, and at most. */
  SHORT_ROW_BYTES = 32,
  RESIDENT_BYTES = 128,
  BYTES_IN_FLIGHT = 64, /* for each work-item, where the row is read just once */
  MOST_STEPS_ACROSS = 8,
  ACROSS_BYTES = 128,          /* the least that neighbouring rows take together */
  THREADS_FOR_EACH_UNIT = 2048 /* that keep memory busy */
};

typedef struct {
  TileFunction *function;
  Emitter *emitter;
  ExprList folds; /* inner ones first */
  Sweep rows, columns;
  Table heavy_nodes;
  bool is_across, is_reread, is_resident;
  int team, teams, steps;
  int64_t period; /* if above 1, a member keeps its place in runs of so many items */

  /* Variables of the body. */
  const Index *thread, *member, *step, *row_lane, *column_lane, *lane;
  const Index *row_mask;
  Substitution at_row;
} Reduction;

/* Any other fold is left to the emitter, as a loop in one work-item. */
static bool runs_along_row(const Kernel *kernel, const Expr *fold) {
  bool does = !(fold->slots & (column_slots(kernel) | BOUND_SLOTS)) &&
              fold->bound_count == kernel->domain.rank - kernel->row_rank;
  for (int i = 0; does && i < fold->bound_count; i++)
    does = fold->bound_extents[i] == kernel->domain.dims[kernel->row_rank + i];
  return does;
}

/* A fold's term in the kernel's own axes, where its reads equal those of the stores. */
static const Expr *term_of(const Kernel *kernel, const Expr *fold) {
  Substitution along = {0};
  for (int i = 0; i < fold->bound_count; i++)
    substitution_set(&along, fold->bound_axes[i],
                     shape_axis(&kernel->domain, kernel->row_rank + i));
  return expr_substitute(expr_term(fold), &along);
}

static bool is_along_row(const Kernel *kernel, const Store *store) {
  return store_offset(store)->slots & column_slots(kernel);
}

/* ---- Choosing the shape ---- */

static AccessList accesses_of(const Reduction *plan) {
  const Kernel *kernel = plan->function->kernel;
  Arena *arena = plan->emitter->program->arena;
  ExprList values = {0};
  FOR_EACH (fold, plan->folds)
    PUSH(arena, values, term_of(kernel, *fold));
  FOR_EACH (store, kernel->stores)
    PUSH(arena, values, store->value);
  const AccessList all = kernel_accesses(kernel, &values);
  AccessList accesses = {0};
  FOR_EACH (access, all)
    if (!(access->element->slots & BOUND_SLOTS))
      PUSH(arena, accesses, *access);
  return accesses;
}

static int64_t least_step(const Axes *axes, const Index *offset) {
  const int64_t step = axes->count ? axis_step(offset, axes->variables[axes->count - 1]) : 0;
  return step ? step : INT64_MAX;
}

static void choose_sweeps(Reduction *plan, const AccessList *accesses) {
  const Kernel *kernel = plan->function->kernel;
  const Index *source = read_offset(heaviest_access(accesses, false)->element);
  Axes rows = {0}, columns = {0};
  for (int d = 0; d < kernel->domain.rank; d++)
    axes_add(d < kernel->row_rank ? &rows : &columns, shape_axis(&kernel->domain, d),
             kernel->domain.dims[d]);
  axes_sort(&rows, source);
  axes_sort(&columns, source);
  const int width = sweep_natural_width(accesses);
  plan->is_across = least_step(&rows, source) < least_step(&columns, source);
  plan->rows = sweep_choose(&rows, accesses, plan->is_across ? width : 1, false);
  plan->columns = sweep_choose(&columns, accesses, plan->is_across ? 1 : width, false);
}

/* What one item of the row takes in registers. */
static int64_t item_bytes(const Reduction *plan, const AccessList *accesses) {
  const int64_t width = (int64_t)plan->rows.width * plan->columns.width;
  int64_t bytes = 0;
  FOR_EACH (access, *accesses)
    if (access->is_heavy && !access->is_store)
      bytes += max64(width * access_bits(access) / 8, 4);
  return max64(bytes, 4);
}

static int64_t team_for(const Reduction *plan, int64_t bytes, int64_t share) {
  return ceil_power_of_two(ceil_div(plan->columns.items->max, max64(share / bytes, 1)));
}

/* The team that gives each member its usual share, or a larger one if the chip would stay idle. */
static int64_t wanted_team(const Reduction *plan, int64_t bytes) {
  const Target *target = plan->emitter->target;
  const int64_t rows = plan->rows.items->max, columns = plan->columns.items->max;
  if (target->is_cpu)
    return 1;
  int64_t team = plan->is_across ? 1 : min64(team_for(plan, bytes, SHORT_ROW_BYTES), USUAL_THREADS);
  /* Half the team if that leaves far fewer idle in the last step. */
  if (team > 1 && 5 * round_up(columns, team / 2) < 4 * round_up(columns, team))
    team /= 2;
  if (plan->is_reread)
    team = max64(team, team_for(plan, bytes, RESIDENT_BYTES));
  while (team * rows < (int64_t)target->compute_units * THREADS_FOR_EACH_UNIT &&
         2 * team <= columns)
    team *= 2;
  return team;
}

static void choose_team(Reduction *plan, int64_t bytes, int64_t access_bytes) {
  TileFunction *function = plan->function;
  const Target *target = plan->emitter->target;
  const int64_t rows = plan->rows.items->max;
  int64_t most = function->is_task ? function->threads : target->max_threads;
  /* Every lane's result may pass through local memory. */
  while (!function->is_task && most > 1 &&
         dtype_bytes(CLGEN_S64, most * plan->rows.width) > target->local_bytes)
    most /= 2;
  const int64_t fewest_teams =
      plan->is_across
          ? ceil_power_of_two(min64(rows, (plan->is_reread ? 1 : 2) * ACROSS_BYTES / access_bytes))
          : 1;
  plan->team = (int)min64(wanted_team(plan, bytes), max64((most & -most) / fewest_teams, 1));
  if (!function->is_task) {
    const int64_t share = max64(ceil_power_of_two(rows / target->compute_units + 1) / 2, 1);
    const int64_t usual = max64(min64(USUAL_THREADS, plan->team * share), target->shuffle_width);
    function->threads = (int)min64(most, max64(usual, plan->team * fewest_teams));
  }
  plan->teams = function->threads / plan->team;
}

/* Where a row is made of short runs, as a group of channels-last is, a member that keeps its place
 * in the run steps by a fixed distance, and reads a channel's parameters once. */
static int64_t period_of(const Reduction *plan) {
  const Sweep *columns = &plan->columns;
  if (columns->axes.count < 2 || columns->run_rank > 1)
    return 1;
  const Index *run = index_over(columns->axes.extents[columns->axes.count - 1], columns->width);
  return index_is_constant(run) && run->max * 8 <= plan->team ? run->max : 1;
}

static int64_t active_members(const Reduction *plan) {
  return plan->team / plan->period * plan->period;
}

static int64_t streamed_steps(const Reduction *plan, int64_t bytes) {
  const int64_t in_flight = plan->is_reread ? RESIDENT_BYTES : BYTES_IN_FLIGHT;
  const int64_t steps = plan->emitter->target->is_cpu ? 1 : max64(in_flight / bytes, 1);
  return plan->is_across && !plan->is_reread ? min64(steps, MOST_STEPS_ACROSS) : steps;
}

static void choose_shape(Reduction *plan) {
  const Kernel *kernel = plan->function->kernel;
  const AccessList accesses = accesses_of(plan);
  choose_sweeps(plan, &accesses);
  FOR_EACH (store, kernel->stores)
    plan->is_reread |= is_along_row(kernel, store);
  FOR_EACH (access, accesses)
    if (access->is_heavy)
      table_set(&plan->heavy_nodes, plan->emitter->program->arena, access->element->node, access);
  const int64_t bytes = item_bytes(plan, &accesses);
  choose_team(
      plan, bytes,
      ceil_div((int64_t)plan->rows.width * access_bits(heaviest_access(&accesses, false)), 8));
  plan->period = period_of(plan);
  const int64_t steps = ceil_div(plan->columns.items->max, active_members(plan));
  /* A task has its compute unit's registers to itself. */
  const int64_t room = plan->function->is_task ? 2 * RESIDENT_BYTES : RESIDENT_BYTES;
  plan->is_resident = steps <= max64(room / bytes, 1);
  plan->steps = (int)(plan->is_resident ? steps : streamed_steps(plan, bytes));
}

/* ---- Passes over the row ---- */

typedef struct {
  Substitution at;
  const Index *mask; /* whether the item is in the row */
} RowPass;

/* Items past the end of the row read its last one again, so that no load needs a mask. */
static RowPass locate_columns(const Reduction *plan, const Index *step) {
  const Index *runs = index_over(plan->columns.items, plan->period);
  const Index *run =
      index_mad(step, plan->team / plan->period, index_over(plan->member, plan->period));
  RowPass pass = {plan->at_row, index_and(index_less(run, runs),
                                          index_below(plan->member, active_members(plan)))};
  run = emit_called(plan->emitter, "column", index_min(run, index_plus(runs, -1)));
  sweep_locate(&plan->columns,
               index_mad(run, plan->period, index_modulo(plan->member, plan->period)),
               plan->column_lane, &pass.at);
  return pass;
}

/* Small operands come early too where registers can spare the room, and else wait in the cache. */
static void fetch_row(const Reduction *plan, const ExprList *values) {
  ExprList reads = {0}, early = {0};
  FOR_EACH (value, *values)
    expr_collect(*value, EXPR_READ, &reads);
  int64_t room = plan->function->threads <= USUAL_THREADS ? RESIDENT_BYTES : 0;
  FOR_EACH (item, reads) {
    const Expr *read = *item;
    const bool is_small = !table_get(&plan->heavy_nodes, read->node) && expr_uses(read, plan->step);
    if (is_small)
      room -= plan->steps * max64(dtype_bytes(read->node->type, plan->lane->max + 1), 4);
    if (!(read->slots & BOUND_SLOTS) && (!is_small || room >= 0))
      PUSH(plan->emitter->program->arena, early, read);
  }
  emit_fetch(plan->emitter, early.items, early.count, plan->step, plan->lane);
}

/* Computes what the values, in the kernel's axes, need of the row as a whole, loads the rest, and
 * opens the loops over this member's items. */
static RowPass open_pass(const Reduction *plan, const ExprList *values) {
  Emitter *e = plan->emitter;
  FOR_EACH (value, *values)
    emit_invariants(e, expr_substitute(*value, &plan->at_row), column_slots(plan->function->kernel),
                    plan->row_lane);
  const Index *step = plan->step;
  if (!plan->is_resident) {
    const Index *turns = index_ceil_over(plan->columns.items, plan->steps * active_members(plan));
    step = index_mad(emit_loop(e, "turn", turns, LOOP_PLAIN), plan->steps, step);
  }
  const RowPass pass = locate_columns(plan, step);
  FOR_EACH (value, *values)
    *value = expr_substitute(*value, &pass.at);
  fetch_row(plan, values);
  emit_each(e, plan->step);
  return pass;
}

static void close_pass(const Reduction *plan) {
  emit_close(plan->emitter);
  if (!plan->is_resident)
    emit_close(plan->emitter);
}

static void emit_generation(Reduction *plan, const ExprList *folds) {
  Emitter *e = plan->emitter;
  Arena *arena = e->program->arena;
  const char **accumulators = NEW_ARRAY(arena, const char *, folds->count);
  ExprList terms = {0};
  for (int i = 0; i < folds->count; i++) {
    accumulators[i] = emit_accumulator(e, folds->items[i], plan->row_lane);
    PUSH(arena, terms, term_of(plan->function->kernel, folds->items[i]));
  }
  /* With a branch here, the compiler would move the loads into it, one after another. */
  const Expr *is_inside = expr_of_index(e->program, CLGEN_BOOLEAN, open_pass(plan, &terms).mask);
  for (int i = 0; i < folds->count; i++)
    terms.items[i] = expr_select(is_inside, terms.items[i], expr_identity(folds->items[i]));
  emit_fold_terms(e, folds->items, accumulators, terms.items, terms.count, plan->lane);
  close_pass(plan);
  const Team team = {plan->team, plan->is_across ? plan->teams : 1, plan->thread, plan->row_lane};
  for (int i = 0; i < folds->count; i++) {
    team_combine(plan->function, &team, folds->items[i], accumulators[i]);
    emit_bind(e, expr_substitute(folds->items[i], &plan->at_row), accumulators[i]);
  }
}

/* 0 for a fold that needs no other. The earlier ones' generations are known. */
static int generation_of(const Reduction *plan, int number, const int *generations) {
  const ExprList inner = folds_within(plan->folds.items[number]);
  int generation = 0;
  for (int i = 0; i < number; i++)
    FOR_EACH (fold, inner)
      if (*fold == plan->folds.items[i])
        generation = (int)max64(generation, generations[i] + 1);
  return generation;
}

static void emit_generations(Reduction *plan) {
  Arena *arena = plan->emitter->program->arena;
  int *generations = NEW_ARRAY(arena, int, plan->folds.count);
  for (int i = 0; i < plan->folds.count; i++)
    generations[i] = generation_of(plan, i, generations);
  for (int generation = 0;; generation++) {
    ExprList folds = {0};
    for (int i = 0; i < plan->folds.count; i++)
      if (generations[i] == generation)
        PUSH(arena, folds, plan->folds.items[i]);
    if (!folds.count)
      return;
    emit_generation(plan, &folds);
    emit_blank_line(plan->emitter);
  }
}

static void emit_results(const Reduction *plan, bool is_along) {
  Emitter *e = plan->emitter;
  const Kernel *kernel = plan->function->kernel;
  Arena *arena = e->program->arena;
  VECTOR(Store) stores = {0};
  ExprList values = {0};
  FOR_EACH (store, kernel->stores)
    if (is_along_row(kernel, store) == is_along) {
      PUSH(arena, stores, *store);
      PUSH(arena, values, store->value);
    }
  if (!stores.count)
    return;
  const RowPass pass =
      is_along ? open_pass(plan, &values) : (RowPass){plan->at_row, index_below(plan->member, 1)};
  FOR_EACH (store, stores)
    *store = store_substitute(store, &pass.at);
  emit_stores(e, stores.items, stores.count, is_along ? plan->lane : plan->row_lane,
              index_and(plan->row_mask, pass.mask));
  if (is_along)
    close_pass(plan);
}

/* Teams past the last row repeat it, so that everyone reaches the exchanges. */
static void declare_variables(Reduction *plan) {
  Emitter *e = plan->emitter;
  const Index *tile = emit_declared(e, "tile", plan->function->tiles->max);
  plan->thread = emit_variable(e, "thread", plan->function->threads, "work_item()");
  const int inner = plan->is_across ? plan->teams : plan->team;
  const Index *low = index_modulo(plan->thread, inner), *high = index_over(plan->thread, inner);
  plan->member = emit_named(e, "member", plan->is_across ? high : low);
  plan->step = emit_declared(e, "step", plan->steps);
  plan->row_lane = emit_lane(e, plan->rows.width);
  plan->column_lane = emit_lane(e, plan->columns.width);
  plan->lane = plan->is_across ? plan->row_lane : plan->column_lane;
  const Index *number =
      index_mad(tile, plan->teams, emit_named(e, "team", plan->is_across ? low : high));
  const Index *row = emit_named(e, "row", index_min(number, index_plus(plan->rows.items, -1)));
  plan->row_mask = index_less(number, plan->rows.items);
  sweep_locate(&plan->rows, row, plan->row_lane, &plan->at_row);
}

void schedule_reduction(TileFunction *function) {
  Reduction plan = {.function = function, .emitter = function->emitter};
  const ExprList folds = kernel_folds(function->kernel);
  FOR_EACH (fold, folds)
    if (runs_along_row(function->kernel, *fold))
      PUSH(plan.emitter->program->arena, plan.folds, *fold);
  choose_shape(&plan);
  function->tiles = index_ceil_over(plan.rows.items, plan.teams);
  function->summary = formatted(
      plan.emitter->program->arena,
      "A group takes %d rows, each shared by %d work-items and %s. Vectors of %d run %s.",
      plan.teams * plan.rows.width, plan.team, plan.is_resident ? "kept in registers" : "streamed",
      plan.rows.width * plan.columns.width, plan.is_across ? "across rows" : "along the row");
  declare_variables(&plan);
  emit_generations(&plan);
  emit_results(&plan, false);
  emit_results(&plan, true);
}
