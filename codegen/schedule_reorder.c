/* A work-group copies a tile of each large input into local memory, computes the tile's points from
 * there into a local copy of each result, and copies those out. Global memory sees only long rows
 * of aligned vectors, whatever the layouts are. */
#include "base/numbers.h"
#include "codegen/reorder.h"

enum {
  REORDER_THREADS = 256,
  BAND_TILES = 256,
  REORDER_LOCAL_BYTES = 55 << 10, /* leaves room for several groups on a compute unit */
  FEWEST_POINTS = 1024,
  DIRECT_RUN_BYTES = 128, /* aligned rows this long need no staging */
  SHORTEST_STORED_RUN_BYTES = 64
};

/* ---- Whether to stage ---- */

/* The elements that the access finds next to each other as it follows the domain. */
static int64_t direct_run(const Stage *stage, const Shape *domain) {
  int64_t run = 1;
  for (int i = 0; i < stage->digit_count; i++) {
    const Digit *digit = &stage->digits[i];
    if (digit->axis != domain->rank - 1 - i || digit->stride != run)
      break;
    run *= digit->is_top ? domain->dims[digit->axis]->max : digit->size;
  }
  return run;
}

static bool is_fine_directly(const Stage *stage, const Shape *domain, const Sweep *direct,
                             int width) {
  const Access *access = stage->access;
  if (!expr_uses(access->element, shape_axis(domain, domain->rank - 1)) &&
      stage->digits[0].axis == domain->rank - 2)
    return true;
  return direct_run(stage, domain) * access_bits(access) >= 8 * (int64_t)DIRECT_RUN_BYTES &&
         sweep_lanes_per_access(direct, access) * 2 >= width;
}

static bool has_long_rows(Stage stage, const Shape *domain) {
  int64_t sizes[LAYOUT_MAX_RANK];
  for (int d = 0; d < domain->rank; d++)
    sizes[d] = domain->dims[d]->max;
  stage_fit(&stage, sizes, sizes, 0);
  return stage.run_length * access_bits(stage.access) >= 8 * (int64_t)SHORTEST_STORED_RUN_BYTES;
}

/* Stages every store and what it can of the heavy reads. False if nothing is gained. */
static bool find_stages(Reorder *plan, const Sweep *direct, Arena *arena) {
  const Shape *domain = &plan->kernel->domain;
  const AccessList accesses = kernel_accesses(plan->kernel, NULL);
  bool is_needed = false;
  FOR_EACH (access, accesses) {
    Stage stage;
    const bool is_staged = access->is_heavy && stage_create(access, domain, &stage);
    if (access->is_store && !(is_staged && has_long_rows(stage, domain)))
      return false;
    if (!is_staged && access->is_heavy)
      return false;
    if (is_staged) {
      is_needed |= !is_fine_directly(&stage, domain, direct, sweep_natural_width(&accesses));
      PUSH(arena, plan->stages, stage);
    }
  }
  FOR_EACH (stage, plan->stages)
    if (stage->access == heaviest_access(&accesses, false))
      plan->source = stage;
  return is_needed && plan->source;
}

/* ---- The body ---- */

/* One digit of a tile's number. */
typedef struct {
  int axis;
  const Index *count;
  int64_t scale;
} Stride;

typedef struct {
  int count;
  Stride strides[LAYOUT_MAX_RANK + 1]; /* fastest first */
} TileOrder;

static int row_axis(const Stage *stage) {
  return stage->digits[max64(stage->run_digits - 1, 0)].axis;
}

/* Tiles that continue each other's rows run at about the same time, in both tensors, so that they
 * share sectors in the cache and pages of memory: a band of the result's rows, then the source's.
 */
static TileOrder order_tiles(const Reorder *plan) {
  const Shape *domain = &plan->kernel->domain;
  const int first = row_axis(&plan->stages.items[0]), second = row_axis(plan->source);
  const Index *along = index_ceil_over(domain->dims[first], plan->pitches[first]);
  const int64_t band = ceil_div(along->max, ceil_div(along->max, BAND_TILES));
  TileOrder order = {1, {{first, index_constant(along->pool, band), 1}}};
  for (int turn = -2; turn < domain->rank; turn++) {
    const int axis = turn == -2 ? second : turn == -1 ? first : domain->rank - 1 - turn;
    const Index *tiles = index_ceil_over(domain->dims[axis], plan->pitches[axis]);
    if (turn == -1)
      order.strides[order.count++] = (Stride){axis, index_ceil_over(tiles, band), band};
    else if (axis != first && (axis != second || turn < 0))
      order.strides[order.count++] = (Stride){axis, tiles, 1};
  }
  return order;
}

static const Index *const *locate_tile(Emitter *e, const Reorder *plan, const TileOrder *order,
                                       const Index *tile) {
  const int rank = plan->kernel->domain.rank;
  const Index **starts = NEW_ARRAY(e->program->arena, const Index *, rank);
  for (int d = 0; d < rank; d++)
    starts[d] = index_constant(tile->pool, 0);
  for (int i = 0; i < order->count; i++) {
    const Stride *stride = &order->strides[i];
    starts[stride->axis] =
        index_mad(index_mod(tile, stride->count), stride->scale, starts[stride->axis]);
    tile = index_div(tile, stride->count);
  }
  for (int d = 0; d < rank; d++) {
    const char *name = formatted(e->program->arena, "tile_%d", d);
    starts[d] = index_times(emit_variable(e, name, starts[d]->max + 1, emit_index(e, starts[d])),
                            plan->pitches[d]);
  }
  return starts;
}

typedef struct {
  const StagedTile *tiles;
  int count;
  const Index *coords[LAYOUT_MAX_RANK]; /* in the tile */
} Point;

static const Index *local_position(const Point *point, const StagedTile *tile) {
  return index_add(tile->shift, stage_local_offset(tile->stage, tile->shift->pool, point->coords));
}

static const Expr *read_locally(void *context, const Expr *part) {
  const Point *point = context;
  for (int i = 0; i < point->count; i++) {
    const StagedTile *tile = &point->tiles[i];
    if (tile->stage->access->element == part && !tile->stage->access->is_store) {
      const Index *position = local_position(point, tile);
      return expr_read_masked(tile->copy, &position, part->mask);
    }
  }
  return part;
}

/* Points outside the tensor are computed too, from whatever the stages hold, and never leave. */
static void emit_points(Emitter *e, const Reorder *plan, const StagedTile *tiles,
                        const Index *thread) {
  const Kernel *kernel = plan->kernel;
  const Index *hand = emit_shared_loop(e, "hand", deal_hands(plan), thread);
  const Index *step = emit_declared(e, "step", plan->deal.steps);
  const Index *lane = emit_lane(e, plan->deal.width);
  Point point = {.tiles = tiles, .count = plan->stages.count};
  deal_locate(plan, hand, step, lane, point.coords);
  const Index *coords[LAYOUT_MAX_RANK], *has_room = index_constant(thread->pool, 1);
  for (int d = 0; d < kernel->domain.rank; d++) {
    const Index *extent = kernel->domain.dims[d];
    coords[d] = index_min(index_add(tiles->starts[d], point.coords[d]), index_plus(extent, -1));
    has_room = index_and(has_room, index_below(point.coords[d], extent->max));
  }
  const Substitution at = shape_substitution(&kernel->domain, coords);

  const int count = kernel->stores.count;
  Store *stores = NEW_ARRAY(e->program->arena, Store, count);
  const Expr **values = NEW_ARRAY(e->program->arena, const Expr *, count);
  for (int i = 0; i < count; i++) {
    const Store *store = &kernel->stores.items[i];
    const Expr *value = expr_rewrite(store->value, read_locally, &point);
    value = expr_guard(expr_substitute(value, &at), has_room);
    values[i] = dtype_is_float(store->node->type) ? value : expr_cast(value, store->node->type);
    stores[i] = (Store){tiles[i].copy, {local_position(&point, &tiles[i])}, values[i]};
  }
  emit_fetch(e, values, count, step, lane);
  emit_each(e, step);
  emit_stores(e, stores, count, lane, has_room);
  for (int scope = 0; scope < 3; scope++)
    emit_close(e);
}

static void emit_body(TileFunction *function, const Reorder *plan) {
  Emitter *e = function->emitter;
  const TileOrder order = order_tiles(plan);
  function->tiles = order.strides[0].count;
  for (int i = 1; i < order.count; i++)
    function->tiles = index_mul(function->tiles, order.strides[i].count);
  const Index *const *starts =
      locate_tile(e, plan, &order, emit_declared(e, "tile", function->tiles->max));
  const Index *thread = emit_variable(e, "thread", plan->threads, "work_item()");
  const int stores = plan->kernel->stores.count, count = plan->stages.count;
  StagedTile *tiles = NEW_ARRAY(e->program->arena, StagedTile, count);
  for (int i = 0; i < count; i++) {
    tiles[i] = stage_place(e, &plan->stages.items[i], starts, function->local_bytes);
    function->local_bytes += plan->stages.items[i].local_bytes;
  }
  emit_blank_line(e);
  for (int i = stores; i < count; i++)
    stage_emit_load(e, &tiles[i], thread);
  emit_line(e, "await_staged();");
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);\n");
  emit_points(e, plan, tiles, thread);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);\n");
  for (int i = 0; i < stores; i++)
    stage_emit_store(e, &tiles[i], thread);
}

static const char *summary_of(const Reorder *plan, Arena *arena) {
  const Stage *result = &plan->stages.items[0];
  Text text = {.arena = arena};
  text_add(&text, "Reorder of %s through local tiles of ",
           shape_text(arena, &plan->kernel->domain));
  for (int d = 0; d < plan->kernel->domain.rank; d++)
    text_add(&text, "%s%" PRId64, d ? "x" : "", plan->sizes[d]);
  text_add(&text, ", so that it reads rows of %" PRId64 " elements and writes rows of %" PRId64 ".",
           plan->source->run_length, result->run_length);
  return text_string(&text);
}

bool schedule_reorder(TileFunction *function, const Kernel *kernel, const Sweep *direct) {
  const Target *target = function->emitter->target;
  Arena *arena = function->emitter->program->arena;
  Reorder plan = {.kernel = kernel, .threads = function->threads};
  if (!function->is_task)
    plan.threads = (int)min64(REORDER_THREADS, target->max_threads);
  if (shape_max_volume(&kernel->domain) < FEWEST_POINTS ||
      kernel_collect(kernel, EXPR_CHECK).count || !find_stages(&plan, direct, arena) ||
      !reorder_choose_tile(&plan, min64(REORDER_LOCAL_BYTES, target->local_bytes),
                           target->compute_units))
    return false;
  reorder_choose_deal(&plan);
  function->threads = plan.threads;
  function->summary = summary_of(&plan, arena);
  emit_body(function, &plan);
  return true;
}
