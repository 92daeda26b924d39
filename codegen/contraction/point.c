#include "codegen/contraction/point.h"

TilePoint tile_point(const Product *product, const ProductTile *tile, const Index *row,
                     const Index *column, const Index *lane) {
  TilePoint point = {.product = product, .lane = lane};
  side_locate(&product->batch, tile->batch, index_constant(lane->pool, 0), &point.axes);
  for (int side = 0; side < 2; side++)
    point.masks[side] = side_locate(&product->sides[side], tile->sides[side],
                                    side == ROWS ? row : index_add(column, lane), &point.axes)
                            .mask;
  return point;
}

/* A held part gives way to a call that substituting and guarding leave alone. */
void point_hold(TilePoint *point, const Expr *part, const char *text) {
  static const Function placeholders[] = {{.name = "held", .result = CLGEN_F32},
                                          {.name = "held", .result = CLGEN_S32},
                                          {.name = "held", .result = CLGEN_BOOLEAN}};
  const Function *function = placeholders;
  while (function->result != part->type)
    function++;
  const Expr *const arguments[] = {expr_integer(part->program, CLGEN_S32, part->serial),
                                   expr_of_index(part->program, CLGEN_S32, point->lane)};
  const Expr *placeholder = expr_call(function, 2, arguments);
  table_set(&point->placeholders, part->program->arena, part, placeholder);
  emit_bind(point->product->e, placeholder, text);
}

/* A bias is guarded by the columns' mask alone, and so is loaded once for all rows. */
static const Expr *guard_own_sides(void *context, const Expr *part) {
  const TilePoint *point = context;
  const uint64_t slots = part->slots;
  for (int side = 0; side < 2; side++)
    if ((part->kind == EXPR_READ || part->kind == EXPR_CHECK) &&
        slots & axes_slots(&point->product->sides[side].axes))
      part = expr_guard(part, point->masks[side]);
  return part;
}

const Expr *point_value(const TilePoint *point, const Expr *value) {
  value =
      expr_rewrite(expr_swap_parts(value, &point->placeholders), guard_own_sides, (void *)point);
  return expr_substitute(value, &point->axes);
}

Store point_store(const TilePoint *point, const Store *store) {
  Store placed = {.node = store->node, .value = point_value(point, store->value)};
  for (int d = 0; d < store->node->shape.rank; d++)
    placed.coords[d] = index_substitute(store->coords[d], &point->axes);
  return placed;
}

void emit_point_stores(const TilePoint *point, const StoreList *stores, const Store *skipped) {
  Emitter *e = point->product->e;
  StoreList placed = {0};
  FOR_EACH (store, *stores)
    if (store != skipped)
      PUSH(e->program->arena, placed, point_store(point, store));
  if (placed.count)
    emit_stores(e, placed.items, placed.count, point->lane,
                index_and(point->masks[ROWS], point->masks[COLUMNS]));
}
