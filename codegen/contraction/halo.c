/* Windows over a product that stays in local memory. Each tile of windows is one matrix of a
 * batched product, whose rows are the tile's halo, and which the usual schedules compute. */
#include "ir/halo.h"

#include "base/numbers.h"
#include "codegen/contraction/point.h"

enum { USUAL_WIDTH = 4, FEWEST_COLUMNS = 16 };

typedef struct {
  const Halo *halo;
  Product *product;
  Shape domain; /* the product's, with tile numbers for the windows' axes, and then the halo's */
  Node *kept;
  int columns;
  bool is_column_inner; /* in the results, and so in local memory */
} HaloPlan;

/* Padding spreads neighbouring work-items over the banks. */
static Layout kept_layout(const HaloPlan *plan) {
  const int64_t dims[] = {HALO_ROWS, plan->columns};
  return layout_strided(CLGEN_F32, 2, dims,
                        plan->is_column_inner ? (int64_t[]){plan->columns + USUAL_WIDTH, 1}
                                              : (int64_t[]){1, HALO_ROWS + USUAL_WIDTH});
}

static const Index *kept_offset(const HaloPlan *plan, const Index *row, const Index *column) {
  const Layout layout = kept_layout(plan);
  return layout_offset(&layout, row->pool, (const Index *[]){row, column});
}

/* Halo points outside the product repeat its edge. The windows' own masks keep them from there. */
static Store store_over_halos(HaloPlan *plan, ProductAxes *axes) {
  const Halo *halo = plan->halo;
  const Shape *own = &halo->product->domain;
  IndexPool *pool = halo->read->mask->pool;
  Shape *domain = &plan->domain;
  *domain = *own;
  Substitution in_halo = {0};
  const Index *zero = index_constant(pool, 0), *row = zero;
  for (int d = 0; d < own->rank; d++) {
    const HaloAxis *axis = &halo->axes[d];
    if (axis->tile) {
      domain->dims[d] = index_ceil_over(axis->extent, axis->tile);
      domain->dims[domain->rank++] = index_constant(pool, halo_length(axis));
      const Index *within = shape_axis(domain, domain->rank - 1);
      const Index *position = index_mad(shape_axis(domain, d), axis->tile * axis->stride,
                                        index_plus(within, axis->first));
      substitution_set(&in_halo, shape_axis(own, d),
                       index_min(index_max(position, zero), index_plus(own->dims[d], -1)));
      axes_add(&axes->sides[ROWS], within, domain->dims[domain->rank - 1]);
      row = index_mad(row, halo_length(axis), within);
    }
    axes_add(d == halo->column ? &axes->sides[COLUMNS] : &axes->batch, shape_axis(domain, d),
             domain->dims[d]);
  }
  const Index *column = index_modulo(shape_axis(own, halo->column), plan->columns);
  return (Store){plan->kept,
                 {kept_offset(plan, row, column)},
                 expr_substitute(halo->product->stores.items[0].value, &in_halo)};
}

static void emit_product(HaloPlan *plan, TileFunction *function) {
  Emitter *e = function->emitter;
  const Halo *halo = plan->halo;
  const Expr *original = kernel_collect(halo->product, EXPR_CONTRACT).items[0];
  DType types[] = {original->operand_types[!halo->weights], original->operand_types[halo->weights]};
  const bool uses_matrix_units = fit_matrix_units(e, types);
  plan->columns = HALO_COLUMNS;
  Layout layout = kept_layout(plan);
  while (layout_bytes(&layout) >= e->target->local_bytes && plan->columns > FEWEST_COLUMNS) {
    plan->columns /= 2;
    layout = kept_layout(plan);
  }
  plan->kept = emit_local(e, "halo", halo->read->type, layout_bytes(&layout) / 4, 0);

  ProductAxes axes = {.depth = product_axes(&halo->product->domain, original).depth};
  const Store store = store_over_halos(plan, &axes);
  ExprList contractions = {0};
  expr_collect(store.value, EXPR_CONTRACT, &contractions);
  Product *product = plan->product = product_create(function, &axes, "sums");
  product->kept_tile[ROWS] = HALO_ROWS;
  product->kept_tile[COLUMNS] = plan->columns;
  PUSH(e->program->arena, product->stores, store);
  product_add(product, contractions.items[0], !halo->weights, uses_matrix_units ? types : NULL);
  emit_open(e, "/* The product over the halo */");
  (uses_matrix_units ? schedule_on_warps : schedule_on_scalar_units)(product);
  emit_close(e);
  function->local_bytes = max64(function->local_bytes, layout_bytes(&layout));
}

/* Declares which of the tile's windows a work-item takes, and gives whether there is one. */
static const Index *open_windows(const HaloPlan *plan, int width, const Index **within) {
  Emitter *e = plan->product->e;
  IndexPool *pool = &e->program->indices;
  const Halo *halo = plan->halo;
  const int threads = plan->product->function->threads, rank = halo->product->domain.rank;
  int order[LAYOUT_MAX_RANK];
  for (int d = 0, next = !plan->is_column_inner; d < rank; d++)
    order[d] = d != halo->column ? next++ : plan->is_column_inner ? rank - 1 : 0;
  Shape tile = {.rank = rank};
  for (int d = 0; d < rank; d++)
    tile.dims[order[d]] = index_constant(pool, d == halo->column ? plan->columns / width
                                                                 : max64(halo->axes[d].tile, 1));
  const int64_t count = shape_max_volume(&tile);
  const Index *thread = emit_variable(e, "thread", threads, "work_item()");
  const Index *turn = emit_unrolled(e, "turn", ceil_div(count, threads));
  const Index *number = index_mad(turn, threads, thread), *places[LAYOUT_MAX_RANK];
  index_unflatten(index_modulo(number, count), rank, tile.dims, places);
  for (int d = 0; d < rank; d++)
    within[d] = places[order[d]];
  return index_below(number, count);
}

static void emit_windows(const HaloPlan *plan, const Kernel *kernel) {
  const Halo *halo = plan->halo;
  const Product *product = plan->product;
  Emitter *e = product->e;
  const Index *zero = index_constant(&e->program->indices, 0), *row = zero;
  const ProductTile tile =
      emit_product_tile(product, emit_declared(e, "tile", product->function->tiles->max));
  const TilePoint corner = tile_point(product, &tile, zero, zero, zero);
  const int width = plan->is_column_inner ? USUAL_WIDTH : 1;
  const Index *within[LAYOUT_MAX_RANK] = {0};
  const Index *mask = open_windows(plan, width, within), *lane = emit_lane(e, width);
  within[halo->column] = index_mad(within[halo->column], width, lane);

  Substitution at = {0};
  for (int d = 0; d < halo->product->domain.rank; d++) {
    const HaloAxis *axis = &halo->axes[d];
    const Index *start = index_substitute(shape_axis(&plan->domain, d), &corner.axes);
    const Index *position = index_mad(start, max64(axis->tile, 1), within[d]);
    substitution_set(&at, axis->axis, position);
    mask = index_and(mask, index_less(position, axis->extent));
    if (axis->tile)
      row = index_mad(row, halo_length(axis), index_mad(within[d], axis->stride, axis->taps));
  }
  Table from_halo = {0};
  const Index *offset = kept_offset(plan, row, within[halo->column]);
  table_set(&from_halo, e->program->arena, halo->read,
            expr_read_masked(plan->kept, &offset, halo->read->mask));
  StoreList stores = {0};
  FOR_EACH (item, kernel->stores) {
    Store store = *item;
    store.value = expr_swap_parts(store.value, &from_halo);
    PUSH(e->program->arena, stores, store_substitute(&store, &at));
  }
  emit_stores(e, stores.items, stores.count, lane, mask);
  emit_close(e);
}

void schedule_halo(TileFunction *function) {
  const Kernel *kernel = function->kernel;
  const Halo *halo = kernel->halo;
  HaloPlan plan = {.halo = halo,
                   .is_column_inner = axis_step(store_offset(&kernel->stores.items[0]),
                                                halo->axes[halo->column].axis) == 1};
  emit_product(&plan, function);
  emit_line(function->emitter, "barrier(CLK_LOCAL_MEM_FENCE);");
  emit_windows(&plan, kernel);

  Text summary = {.arena = function->emitter->program->arena};
  text_add(&summary, "Each group keeps the product for ");
  for (int d = 0; d < halo->product->domain.rank; d++)
    if (halo->axes[d].tile)
      text_add(&summary, "%dx", halo->axes[d].tile);
  text_add(&summary, "%d windows in local memory; no other tile covers them with fewer halos. %s",
           plan.columns, function->summary);
  function->summary = text_string(&summary);
}
