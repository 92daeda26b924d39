/* Joins a product to the windows that alone read it, such as a 1x1 convolution to a depthwise one.
 * That saves a launch and a trip through memory, but neighbouring tiles' halos overlap and are
 * computed twice, so an estimate decides. */
#include <math.h>

#include "base/numbers.h"
#include "ir/halo.h"
#include "ir/passes/passes.h"

enum { MOST_WINDOW_AXES = 3, TAP_COST = 3, LOCAL_TAP_COST = 7 };

/* What one of an H100's compute units does in a microsecond. A halo's tile is small, and in f32
 * it takes scalar instructions. */
static const struct {
  double bytes, instructions, matrix_products, f32_matrix_products, halo_matrix_products;
} rates = {25e3, 150e3, 2.3e6, 400e3, 800e3};
#define LAUNCH_MICROSECONDS 3.0
#define TILE_MICROSECONDS 0.6

static bool match_axis(const Kernel *windows, const Index *coord, const Index *extent,
                       HaloAxis *axis) {
  const Index *zero = index_constant(coord->pool, 0);
  *axis = (HaloAxis){.axis = zero, .extent = index_plus(zero, 1), .stride = 1};
  for (int d = 0; d < windows->domain.rank; d++)
    if (index_uses(coord, shape_axis(&windows->domain, d))) {
      axis->axis = shape_axis(&windows->domain, d);
      axis->extent = windows->domain.dims[d];
    }
  const Index *taps = index_replace(coord, axis->axis, zero);
  axis->first = taps->min;
  axis->taps = index_plus(taps, -taps->min);
  axis->tile = coord != axis->axis || extent != axis->extent;
  return !coord->has_data && !(taps->slots & ~BOUND_SLOTS) &&
         (axis->axis == zero || index_stride(coord, axis->axis, &axis->stride)) &&
         axis->stride > 0 && axis->stride <= HALO_ROWS && axis->taps->max < HALO_ROWS &&
         (!axis->tile || (index_is_constant(extent) && index_is_constant(axis->extent)));
}

/* Each axis of the product has to go with one of the windows', and the columns with no window. */
static bool match(const Kernel *windows, Halo *halo) {
  const Kernel *product = halo->product;
  const Store *store = &product->stores.items[0];
  uint64_t product_slots = 0, window_slots = 0;
  int window_axes = 0;
  for (int d = 0; d < store->node->shape.rank; d++) {
    const Index *own = store->coords[d];
    if (index_is(own, 0))
      continue;
    if (own->kind != INDEX_VARIABLE)
      return false;
    HaloAxis *axis = &halo->axes[own->slot - SLOT_AXES];
    if (!match_axis(windows, halo->read->coords[d], store->node->shape.dims[d], axis) ||
        axis->axis->slots & window_slots)
      return false;
    product_slots |= own->slots;
    window_slots |= axis->axis->slots;
    window_axes += axis->tile;
  }
  const ExprList contractions = kernel_collect(product, EXPR_CONTRACT);
  if (contractions.count != 1 || contractions.items[0]->bound_count != 1 || !window_axes ||
      window_axes > MOST_WINDOW_AXES || product->domain.rank + window_axes > LAYOUT_MAX_RANK ||
      __builtin_popcountll(product_slots) != product->domain.rank ||
      __builtin_popcountll(window_slots) != windows->domain.rank)
    return false;
  const ProductAxes axes = product_axes(&product->domain, contractions.items[0]);
  for (int side = 0; side < 2; side++) {
    const Axes *columns = &axes.sides[side];
    if (axes.batch.count || columns->count != 1 || !index_is_constant(columns->extents[0]))
      continue;
    halo->weights = side;
    halo->column = columns->variables[0]->slot - SLOT_AXES;
    if (!halo->axes[halo->column].tile)
      return true;
  }
  return false;
}

/* Sizes the tiles along the axes from `d` on, within `rows`. Gives the fewest that cover them. */
static double choose_tiles(Halo *halo, int d, int64_t rows) {
  if (d == halo->product->domain.rank)
    return 1;
  HaloAxis *axis = &halo->axes[d];
  if (!axis->tile)
    return choose_tiles(halo, d + 1, rows) *
           (double)ceil_div(axis->extent->max, d == halo->column ? HALO_COLUMNS : 1);
  double fewest = INFINITY;
  int best = 1;
  for (axis->tile = 1; axis->tile <= axis->extent->max && halo_length(axis) <= rows; axis->tile++) {
    const double tiles = choose_tiles(halo, d + 1, rows / halo_length(axis)) *
                         (double)ceil_div(axis->extent->max, axis->tile);
    best = tiles < fewest ? axis->tile : best;
    fewest = fmin(fewest, tiles);
  }
  axis->tile = best;
  choose_tiles(halo, d + 1, rows / halo_length(axis));
  return fewest;
}

static double bytes_read(const Kernel *kernel) {
  const ExprList reads = kernel_collect(kernel, EXPR_READ);
  double bytes = 0;
  FOR_EACH (read, reads)
    bytes += (double)node_bytes((*read)->node);
  return bytes;
}

static bool pays(const Kernel *windows, const Halo *halo, double tiles) {
  const Store *store = &halo->product->stores.items[0];
  const Machine *machine = &store->node->program->machine;
  const Expr *contraction = kernel_collect(halo->product, EXPR_CONTRACT).items[0];
  const Shape bound = expr_bound_shape(contraction);
  const double depth = (double)shape_max_volume(&bound);
  const double points = (double)shape_max_volume(&halo->product->domain);
  const double columns = (double)halo->product->domain.dims[halo->column]->max;
  const bool is_scalar = !machine->has_matrix_units || contraction->operand_types[0] == CLGEN_F32;
  double taps = 1;
  for (int d = 0; d < halo->product->domain.rank; d++)
    taps *= (double)halo->axes[d].taps->max + 1;

  /* In microseconds of one compute unit. */
  const double epilogue = points * expr_cost(store->value) / rates.instructions +
                          bytes_read(halo->product) / rates.bytes;
  const double windowing =
      (double)shape_max_volume(&windows->domain) * taps * TAP_COST / rates.instructions;
  const double rate = !is_scalar                 ? rates.matrix_products
                      : machine->has_warp_groups ? rates.f32_matrix_products
                                                 : rates.instructions;
  const double apart = points * depth / rate + epilogue +
                       2 * (double)node_bytes(store->node) / rates.bytes + windowing;
  const double computed = tiles * HALO_ROWS * HALO_COLUMNS;
  const double together =
      computed * depth / (is_scalar ? rates.instructions : rates.halo_matrix_products) +
      epilogue * computed / points * fmin(1, columns / HALO_COLUMNS) + tiles * TILE_MICROSECONDS +
      windowing * LOCAL_TAP_COST / TAP_COST;
  return together / fmin(tiles, machine->compute_units) <=
         apart / machine->compute_units + LAUNCH_MICROSECONDS;
}

static bool can_stay_local(const Kernel *kernel) {
  const Node *node = kernel->stores.items[0].node;
  return kernel->kind == KERNEL_CONTRACTION && !kernel->is_constant && kernel->stores.count == 1 &&
         !node->is_output && !node->host &&
         dtype_info(dtype_info(node->type)->computed_as)->bits == 32;
}

static void try_fuse(Kernel *windows, Kernel *product, const Expr *read) {
  Arena *arena = read->program->arena;
  Halo halo = {.product = product, .read = read};
  if (kernel_collect(windows, EXPR_READ).count + kernel_collect(product, EXPR_READ).count +
              windows->stores.count >
          MOST_TENSORS ||
      !match(windows, &halo))
    return;
  const double tiles = choose_tiles(&halo, 0, HALO_ROWS);
  if (isinf(tiles) || !pays(windows, &halo, tiles))
    return;
  halo.product = arena_copy(arena, product, 1, sizeof *product);
  windows->kind = KERNEL_HALO;
  windows->halo = arena_copy(arena, &halo, 1, sizeof halo);
  FOR_EACH (origin, windows->origins)
    PUSH(arena, product->origins, *origin);
  windows->origins = product->origins;
  product->stores.count = 0;
}

void pass_fuse_windows(Program *program) {
  const KernelList kernels = program_take_kernels(program);
  int *read_counts = NEW_ARRAY(program->arena, int, program->node_ids);
  Kernel **products = NEW_ARRAY(program->arena, Kernel *, program->node_ids);
  FOR_EACH (kernel, kernels) {
    const ExprList reads = kernel_collect(*kernel, EXPR_READ);
    FOR_EACH (read, reads)
      read_counts[(*read)->node->id]++;
    if (can_stay_local(*kernel))
      products[(*kernel)->stores.items[0].node->id] = *kernel;
  }
  FOR_EACH (kernel, kernels) {
    if ((*kernel)->kind != KERNEL_POINTWISE)
      continue;
    const ExprList reads = kernel_collect(*kernel, EXPR_READ);
    FOR_EACH (read, reads) {
      const int id = (*read)->node->id;
      if (products[id] && read_counts[id] == 1 && (*read)->slots & BOUND_SLOTS && !(*kernel)->halo)
        try_fuse(*kernel, products[id], *read);
    }
  }
  FOR_EACH (kernel, kernels)
    if ((*kernel)->stores.count)
      PUSH(program->arena, program->kernels, *kernel);
}
