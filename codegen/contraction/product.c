#include "codegen/contraction/product.h"

#include "base/numbers.h"
#include "ir/passes/passes.h"

enum { BAND_ROWS = 2048 };

/* The type in which matrix units take both operands, as their instructions spell it. */
static const char *instruction_types(const Program *program, DType *types) {
  if (!dtype_is_float(types[0]) && !dtype_is_float(types[1])) {
    const bool are_bytes = dtype_holds(CLGEN_S8, types[0]) + (types[0] == CLGEN_U8) &&
                           dtype_holds(CLGEN_S8, types[1]) + (types[1] == CLGEN_U8);
    for (int i = 0; are_bytes && i < 2; i++)
      types[i] = types[i] == CLGEN_U8 ? CLGEN_U8 : CLGEN_S8;
    return are_bytes ? formatted(program->arena, "%s_%s", clgen_dtype_name(types[0]),
                                 clgen_dtype_name(types[1]))
                     : NULL;
  }
  static const DType halves[] = {CLGEN_F16, CLGEN_BF16};
  for (int i = 0; i < COUNT_OF(halves); i++)
    if (dtype_holds(halves[i], types[0]) && dtype_holds(halves[i], types[1])) {
      types[0] = types[1] = halves[i];
      return clgen_dtype_name(halves[i]);
    }
  types[0] = types[1] = CLGEN_F32;
  return program->fpmath_mode == CLGEN_FPMATH_STRICT ? NULL : "tf32";
}

/* Rows and columns follow the first store's memory order, with the columns innermost. */
static bool orient(Product *product, const Kernel *kernel) {
  ProductAxes *axes = &product->axes;
  const Index *offset = store_offset(&kernel->stores.items[0]);
  int64_t steps[2];
  for (int side = 0; side < 2; side++) {
    axes_sort(&axes->sides[side], offset);
    const Axes *sorted = &axes->sides[side];
    steps[side] =
        sorted->count ? axis_step(offset, sorted->variables[sorted->count - 1]) : INT64_MAX;
  }
  const bool is_swapped = steps[ROWS] < steps[COLUMNS];
  if (is_swapped) {
    const Axes rows = axes->sides[COLUMNS];
    axes->sides[COLUMNS] = axes->sides[ROWS];
    axes->sides[ROWS] = rows;
  }
  return is_swapped;
}

static int operand_number(Product *product, const Expr *value, DType type, int direction) {
  for (int i = 0; i < product->operand_count; i++)
    if (product->operands[i].value == value && product->directions[i] == direction)
      return i;
  product->directions[product->operand_count] = direction;
  product->operands[product->operand_count] = (Operand){.value = value,
                                                        .type = type,
                                                        .batch = &product->batch,
                                                        .side = &product->sides[direction],
                                                        .depth = &product->depth};
  return product->operand_count++;
}

void schedule_contraction(TileFunction *function) {
  const Kernel *kernel = function->kernel;
  Emitter *e = function->emitter;
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  if (!contractions.count) {
    schedule_pointwise(function);
    return;
  }
  Product *product = NEW(e->program->arena, Product);
  *product = (Product){.function = function,
                       .e = e,
                       .axes = product_axes(&kernel->domain, contractions.items[0]),
                       .product_count = contractions.count};
  const int first = orient(product, kernel);
  const DType *declared = contractions.items[0]->operand_types;
  DType types[2] = {declared[first], declared[!first]};
  if (e->target->matrix_units != MATRIX_NONE)
    product->instruction_types = instruction_types(e->program, types);
  for (int p = 0; p < contractions.count; p++) {
    const Expr *contraction = product->contractions[p] = contractions.items[p];
    for (int side = 0; side < 2; side++)
      product->factors[p][side] =
          operand_number(product, contraction->arguments[side ^ first],
                         product->instruction_types ? types[side] : contraction->type, side);
  }
  if (!product->instruction_types)
    schedule_on_scalar_units(product);
  else if (e->target->matrix_units == MATRIX_WARP || function->is_task)
    schedule_on_warps(product);
  else
    schedule_on_warp_groups(product);
}

/* A run-time extent inside a digit would take a division at run time. */
static bool has_inner_run_time_extent(const Axes *axes) {
  for (int i = 1; i < axes->count; i++)
    if (!index_is_constant(axes->extents[i]))
      return true;
  return false;
}

/* `direction` is ROWS, COLUMNS, or -1 for the depth. */
static Side cut_side(const Product *product, const Axes *axes, int direction, int tile,
                     bool boxed) {
  IndexPool *pool = &product->e->program->indices;
  ExprList reads = {0};
  int least_inner = 1;
  for (int i = 0; i < product->operand_count; i++) {
    const Operand *operand = &product->operands[i];
    if (direction >= 0 && product->directions[i] != direction)
      continue;
    if (operand->value->kind == EXPR_READ)
      PUSH(pool->arena, reads, operand->value);
    const Axes *own = &product->axes.sides[product->directions[i]];
    if (value_runs_along_depth(operand->value, own, &product->axes.depth) == (direction < 0))
      least_inner = PANEL_BYTES * 8 / dtype_info(operand->type)->bits;
  }
  if (!boxed && !has_inner_run_time_extent(axes))
    return side_flat(pool, axes, tile);
  const Side side = side_boxed(pool, axes, tile, least_inner, &reads);
  return side.digit_count == 1 || tile == ceil_power_of_two(tile) ? side
                                                                  : side_flat(pool, axes, tile);
}

void product_cut(Product *product, int rows, int columns, int depth, bool boxed) {
  product->batch = cut_side(product, &product->axes.batch, -1, 1, true);
  product->sides[ROWS] = cut_side(product, &product->axes.sides[ROWS], ROWS, rows, boxed);
  product->sides[COLUMNS] =
      cut_side(product, &product->axes.sides[COLUMNS], COLUMNS, columns, boxed);
  product->depth = cut_side(product, &product->axes.depth, -1, depth, boxed);
  for (int i = 0; product->instruction_types && i < product->operand_count; i++)
    operand_plan(&product->operands[i], boxed);
}

const Index *product_tile_count(const Product *product) {
  return index_mul(
      side_tile_count(&product->batch),
      index_mul(side_tile_count(&product->sides[ROWS]), side_tile_count(&product->sides[COLUMNS])));
}

static const Index *emit_tile_number(Emitter *e, const char *name, const Index *count,
                                     const Index *value) {
  return count->max > 1 ? emit_variable(e, name, count->max, emit_index(e, value))
                        : index_constant(count->pool, 0);
}

ProductTile emit_product_tile(const Product *product, const Index *number) {
  Emitter *e = product->e;
  const Index *rows = side_tile_count(&product->sides[ROWS]);
  const Index *columns = side_tile_count(&product->sides[COLUMNS]);
  const Index *per_matrix = index_mul(rows, columns);
  ProductTile tile = {
      emit_tile_number(e, "batch", side_tile_count(&product->batch), index_div(number, per_matrix)),
      {0}};
  number = index_mod(number, per_matrix);

  /* Tiles go down a band of rows, column by column. */
  const int64_t band =
      columns->max <= 4 ? 1 : min64(rows->max, BAND_ROWS / product->sides[ROWS].tile);
  const Index *per_band = index_times(columns, band), *within = index_mod(number, per_band);
  const Index *first_row = index_times(index_div(number, per_band), band);
  const Index *height =
      index_max(index_min(index_constant(rows->pool, band), index_sub(rows, first_row)),
                index_constant(rows->pool, 1));
  tile.sides[ROWS] =
      emit_tile_number(e, "row_tile", rows, index_add(first_row, index_mod(within, height)));
  tile.sides[COLUMNS] = emit_tile_number(e, "column_tile", columns, index_div(within, height));
  return tile;
}

OperandTile operand_tile(const Product *product, int operand, const ProductTile *tile,
                         const Index *step) {
  return (OperandTile){tile->batch, tile->sides[product->directions[operand]], step};
}

int stage_offset(const Product *product, int operand) {
  int offset = 0;
  for (int i = 0; i < operand; i++)
    offset += operand_bytes(&product->operands[i]);
  return offset;
}

int epilogue_cost(const Product *product) {
  Program *program = product->e->program;
  Table sums = {0};
  for (int p = 0; p < product->product_count; p++)
    table_set(&sums, program->arena, product->contractions[p],
              expr_integer(program, product->contractions[p]->type, 2 + p));
  int cost = 0;
  FOR_EACH (store, product->function->kernel->stores)
    cost += 1 + expr_cost(expr_swap_parts(store->value, &sums));
  return cost;
}

/* Stands in for a held part, so that substituting and guarding leave it recognisable. */
static const Expr *placeholder(const Expr *part, int number, const Index *lane) {
  static const Function real = {.name = "held", .result = CLGEN_F32};
  static const Function integer = {.name = "held", .result = CLGEN_S32};
  const Expr *const arguments[] = {expr_integer(part->program, CLGEN_S32, number),
                                   expr_of_index(part->program, CLGEN_S32, lane)};
  return expr_call(part->type == CLGEN_F32 ? &real : &integer, 2, arguments);
}

typedef struct {
  uint64_t slots[2];
  const Index *masks[2];
} Tails;

/* A bias is guarded by the columns' mask alone, and so is loaded once for all rows. */
static const Expr *guard_own_sides(void *context, const Expr *part) {
  const Tails *tails = context;
  const uint64_t slots = part->slots;
  for (int side = 0; side < 2; side++)
    if ((part->kind == EXPR_READ || part->kind == EXPR_CHECK) && slots & tails->slots[side])
      part = expr_guard(part, tails->masks[side]);
  return part;
}

Epilogue product_epilogue(const Product *product, const ProductTile *tile, const Index *row,
                          const Index *column, const Index *lane, const Held *held,
                          int held_count) {
  Arena *arena = product->e->program->arena;
  const Kernel *kernel = product->function->kernel;
  Table placeholders = {0};
  for (int i = 0; i < held_count; i++) {
    const Expr *stand_in = placeholder(held[i].part, i, lane);
    table_set(&placeholders, arena, held[i].part, stand_in);
    emit_bind(product->e, stand_in, held[i].text);
  }
  Substitution at = {0};
  Tails tails;
  side_locate(&product->batch, tile->batch, index_constant(lane->pool, 0), &at);
  for (int side = 0; side < 2; side++) {
    tails.slots[side] = axes_slots(&product->sides[side].axes);
    tails.masks[side] = side_locate(&product->sides[side], tile->sides[side],
                                    side == ROWS ? row : index_add(column, lane), &at)
                            .mask;
  }
  Epilogue epilogue = {NEW_ARRAY(arena, Store, kernel->stores.count),
                       index_and(tails.masks[ROWS], tails.masks[COLUMNS])};
  for (int i = 0; i < kernel->stores.count; i++) {
    Store store = kernel->stores.items[i];
    store.value =
        expr_rewrite(expr_swap_parts(store.value, &placeholders), guard_own_sides, &tails);
    epilogue.stores[i] = store_substitute(&store, &at);
  }
  return epilogue;
}
