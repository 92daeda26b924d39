/* A work-group that normalizes whole rows stores them in pieces. Where the pieces share sectors of
 * memory with other groups' rows, as in a channels-last group norm, each store costs a read too. It
 * is then faster to store what is known of each row, and to apply that in a pointwise kernel. */
#include "ir/passes/passes.h"

enum {
  FEWEST_POINTS = 1 << 21, /* below this, the second launch costs more than it saves */
  SECTOR_BITS = 256,
  LONG_PIECE_BITS = 2048
};

static bool stores_ragged_pieces(const Kernel *kernel, const Store *store) {
  Axes axes = axes_of_shape(&kernel->domain);
  axes_sort(&axes, store_offset(store));
  int64_t bits = dtype_info(store->node->type)->bits;
  const int count = axes.count;
  while (axes.count && (axes.variables[axes.count - 1]->slots & column_slots(kernel)))
    bits *= axes.extents[--axes.count]->max;
  const bool is_in_pieces = axes.count < count && (axes_slots(&axes) & column_slots(kernel));
  return is_in_pieces && bits % SECTOR_BITS && bits < LONG_PIECE_BITS;
}

typedef struct {
  Kernel *kernel;
  const Layout *layout; /* of a value for each row */
  Shape rows;
  Table reads; /* of the row values that have been stored */
  Table seen;
} Unfusing;

static bool has_fold(const Expr *value) {
  ExprList folds = {0};
  expr_collect(value, EXPR_REDUCE, &folds);
  return folds.count > 0;
}

/* Stores the largest parts of the value that are the same all along the row. */
static void store_row_values(Unfusing *unfusing, const Expr *part) {
  Program *program = part->program;
  Kernel *kernel = unfusing->kernel;
  if (table_get(&unfusing->seen, part))
    return;
  table_set(&unfusing->seen, program->arena, part, part);
  if (part->slots & (column_slots(kernel) | BOUND_SLOTS)) {
    for (int i = 0; i < part->argument_count; i++)
      store_row_values(unfusing, part->arguments[i]);
  } else if (has_fold(part)) {
    Store store = {.node = program_node(program, part->type, &unfusing->rows, part), .value = part};
    Layout *layout = arena_copy(program->arena, unfusing->layout, 1, sizeof *layout);
    layout->type = part->type;
    store.node->layout = layout;
    store.node->name = "statistic";
    shape_axes(&unfusing->rows, store.coords);
    PUSH(program->arena, kernel->stores, store);
    table_set(&unfusing->reads, program->arena, part, read_whole(store.node));
  }
}

static void unfuse(Program *program, Kernel *kernel, const Store *ragged) {
  Unfusing unfusing = {.kernel = kernel, .rows = kernel->domain};
  unfusing.rows.rank = kernel->row_rank;
  Axes walk = axes_of_shape(&unfusing.rows);
  axes_sort(&walk, store_offset(ragged));
  int order[LAYOUT_MAX_RANK];
  for (int i = 0; i < walk.count; i++)
    order[i] = walk.variables[i]->slot - SLOT_AXES;
  unfusing.layout = shape_layout(program->arena, CLGEN_F32, &unfusing.rows, order);

  const Kernel fused = *kernel;
  Kernel *applying = NEW(program->arena, Kernel);
  *applying = (Kernel){.kind = KERNEL_POINTWISE, .domain = fused.domain, .origins = fused.origins};
  *kernel = (Kernel){.kind = fused.kind,
                     .domain = fused.domain,
                     .row_rank = fused.row_rank,
                     .origins = fused.origins};
  FOR_EACH (item, fused.stores) {
    Store store = *item;
    const bool is_along = store_offset(&store)->slots & column_slots(kernel);
    if (is_along) {
      store_row_values(&unfusing, store.value);
      store.value = expr_swap_parts(store.value, &unfusing.reads);
    }
    PUSH(program->arena, (is_along ? applying : kernel)->stores, store);
  }
  PUSH(program->arena, program->kernels, applying);
}

static const Store *ragged_store(const Kernel *kernel) {
  if (kernel->kind != KERNEL_REDUCTION || kernel->is_constant ||
      shape_max_volume(&kernel->domain) < FEWEST_POINTS)
    return NULL;
  FOR_EACH (store, kernel->stores)
    if ((store_offset(store)->slots & column_slots(kernel)) && has_fold(store->value) &&
        stores_ragged_pieces(kernel, store))
      return store;
  return NULL;
}

void pass_unfuse_rows(Program *program) {
  const KernelList kernels = program_take_kernels(program);
  FOR_EACH (kernel, kernels) {
    PUSH(program->arena, program->kernels, *kernel);
    const Store *ragged = ragged_store(*kernel);
    if (ragged)
      unfuse(program, *kernel, ragged);
  }
}
