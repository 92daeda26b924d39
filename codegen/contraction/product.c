#include "codegen/contraction/product.h"

#include "base/numbers.h"
#include "codegen/contraction/partial_sums.h"
#include "ir/passes/passes.h"

enum { BAND_ROWS = 2048, STRIP_TILES = 4 };

bool fit_matrix_units(const Emitter *e, DType *types) {
  if (e->target->matrix_units == MATRIX_NONE)
    return false;
  if (!dtype_is_float(types[0]) && !dtype_is_float(types[1])) {
    for (int i = 0; i < 2; i++)
      if (dtype_holds(CLGEN_S8, types[i]))
        types[i] = CLGEN_S8;
    return dtype_info(types[0])->bits == 8 && dtype_info(types[1])->bits == 8;
  }
  types[0] = types[1] = common_float_type(types);
  return types[0] != CLGEN_F32 || e->program->fpmath_mode != CLGEN_FPMATH_STRICT;
}

void reserve_names(Emitter *e, const char *const *names) {
  while (*names)
    emit_name(e, *names++);
}

Product *product_create(TileFunction *function, const ProductAxes *axes, const char *sums) {
  Emitter *e = function->emitter;
  Product *product = NEW(e->program->arena, Product);
  *product = (Product){.function = function, .e = e, .axes = *axes, .sums = emit_name(e, sums)};
  return product;
}

int product_operand(Product *product, const Expr *value, DType type, int direction) {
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

void product_add(Product *product, const Expr *contraction, int row_argument, const DType *types) {
  const int number = product->product_count++;
  product->contractions[number] = contraction;
  for (int side = 0; side < 2; side++)
    product->factors[number][side] =
        product_operand(product, contraction->arguments[side ^ row_argument],
                        types ? types[side] : contraction->type, side);
  if (types && dtype_is_float(types[ROWS]))
    product->instruction_types = types[ROWS] == CLGEN_F32 ? "tf32" : clgen_dtype_name(types[ROWS]);
  else if (types)
    product->instruction_types =
        formatted(product->e->program->arena, "%s_%s", clgen_dtype_name(types[ROWS]),
                  clgen_dtype_name(types[COLUMNS]));
}

const char *product_sum_type(const Product *product) {
  return emit_value_type(dtype_is_float(product->operands[0].type) ? CLGEN_F32 : CLGEN_S32);
}

const char *product_sum_cast(const Product *product, int number) {
  const bool is_rounded =
      product->contractions[number]->type != CLGEN_F32 && dtype_is_float(product->operands[0].type);
  return is_rounded ? "(int)" : "";
}

const char *product_sum_text(const Product *product, int number, const char *i, const char *j) {
  return formatted(product->e->program->arena, "%s%s[%d][%s][%s]",
                   product_sum_cast(product, number), product->sums, number, i, j);
}

/* Rows and columns follow the first store's memory order. Says whether they had to trade places
 * for the columns to be innermost. */
static bool orient(ProductAxes *axes, const Kernel *kernel) {
  const Index *offset = store_offset(&kernel->stores.items[0]);
  int64_t steps[2];
  for (int side = 0; side < 2; side++) {
    Axes *sorted = &axes->sides[side];
    axes_sort(sorted, offset);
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

void schedule_contraction(TileFunction *function) {
  const Kernel *kernel = function->kernel;
  const Emitter *e = function->emitter;
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  if (!contractions.count) {
    schedule_pointwise(function);
    return;
  }
  ProductAxes axes = product_axes(&kernel->domain, contractions.items[0]);
  const int first = orient(&axes, kernel);
  Product *product = product_create(function, &axes, "sums");
  FOR_EACH (store, kernel->stores)
    PUSH(e->program->arena, product->stores, *store);
  if (product_add_with_partial_sums(product, &contractions, first)) {
    schedule_on_warp_groups(product);
    return;
  }
  const DType *declared = contractions.items[0]->operand_types;
  DType types[2] = {declared[first], declared[!first]};
  const bool uses_matrix_units = fit_matrix_units(e, types);
  FOR_EACH (contraction, contractions)
    product_add(product, *contraction, first, uses_matrix_units ? types : NULL);
  if (!uses_matrix_units)
    schedule_on_scalar_units(product);
  else if (e->target->matrix_units == MATRIX_WARP || function->is_task || suits_warps(product))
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
}

void product_plan_loads(Product *product, bool may_use_tma) {
  for (int i = 0, offset = 0; i < product->operand_count; i++) {
    Operand *operand = &product->operands[i];
    if (operand->registers)
      continue;
    operand_plan(operand, may_use_tma);
    operand->base = "stage";
    operand->offset = offset;
    offset += operand_bytes(operand);
  }
}

bool product_gathers(const Product *product) {
  bool gathers = false;
  for (int i = 0; i < product->operand_count; i++)
    gathers |= product->operands[i].loader == LOAD_THROUGH_REGISTERS;
  return gathers;
}

int product_stage_bytes(const Product *product) {
  const Operand *last = &product->operands[product->operand_count - 1];
  return last->offset + operand_bytes(last);
}

const Index *product_tile_count(const Product *product) {
  return index_mul(
      side_tile_count(&product->batch),
      index_mul(side_tile_count(&product->sides[ROWS]), side_tile_count(&product->sides[COLUMNS])));
}

const Index *emit_tile_number(Emitter *e, const char *name, const Index *count,
                              const Index *value) {
  return count->max > 1 ? emit_variable(e, name, count->max, emit_index(e, value))
                        : index_constant(count->pool, 0);
}

int product_strip_width(const Product *product) {
  const int64_t columns = side_tile_count(&product->sides[COLUMNS])->max;
  /* Wide tiles gain more by sharing their columns' operand with as many groups as can be. */
  const bool is_wide = product->sides[COLUMNS].tile >= 2 * product->sides[ROWS].tile;
  return is_wide && columns > STRIP_TILES ? 1 : (int)min64(columns, STRIP_TILES);
}

/* One of the stretches into which lines of tiles are grouped, and a tile's number within it. */
typedef struct {
  const Index *first, *length, *within;
} Stretch;

static Stretch stretch_at(const Index *number, const Index *tiles_per_line, int64_t length,
                          const Index *lines) {
  const Index *per_stretch = index_times(tiles_per_line, length);
  const Index *first = index_times(index_div(number, per_stretch), length);
  const Index *left = index_max(index_sub(lines, first), index_constant(lines->pool, 1));
  const Index *whole = index_constant(lines->pool, length);
  return (Stretch){first, index_divisor(lines) % length ? index_min(whole, left) : whole,
                   index_mod(number, per_stretch)};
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

  /* Tiles go down a strip of a band, and then down the next. Groups with neighbouring numbers then
   * ask for the same lines together, which the cache answers once. */
  const int64_t strip = product_strip_width(product);
  const int64_t band =
      columns->max == strip ? 1 : min64(rows->max, BAND_ROWS / product->sides[ROWS].tile);
  const Stretch down = stretch_at(number, columns, band, rows);
  const Stretch across = stretch_at(down.within, down.length, strip, columns);
  tile.sides[ROWS] = emit_tile_number(
      e, "row_tile", rows, index_add(down.first, index_div(across.within, across.length)));
  tile.sides[COLUMNS] = emit_tile_number(
      e, "column_tile", columns, index_add(across.first, index_mod(across.within, across.length)));
  return tile;
}

OperandTile operand_tile(const Product *product, int operand, const ProductTile *tile,
                         const Index *step) {
  return (OperandTile){tile->batch, tile->sides[product->directions[operand]], step};
}

int epilogue_cost(const Product *product) {
  Program *program = product->e->program;
  Table sums = {0};
  for (int p = 0; p < product->product_count; p++)
    table_set(&sums, program->arena, product->contractions[p],
              expr_integer(program, product->contractions[p]->type, 2 + p));
  int cost = 0;
  FOR_EACH (store, product->stores)
    cost += 1 + expr_cost(expr_swap_parts(store->value, &sums));
  return cost;
}
