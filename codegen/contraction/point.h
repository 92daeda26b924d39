/* Expressions of a product's rows and columns, at one point of a tile. */
#ifndef CODEGEN_CONTRACTION_POINT_H
#define CODEGEN_CONTRACTION_POINT_H

#include "codegen/contraction/product.h"

typedef struct {
  const Product *product;
  const Index *lane;
  Substitution axes;
  const Index *masks[2]; /* whether the row exists, and the column */
  Table placeholders;
} TilePoint;

/* The lane runs along the columns. */
TilePoint tile_point(const Product *product, const ProductTile *tile, const Index *row,
                     const Index *column, const Index *lane);
/* Says that the schedule holds `part` as `text`, which may use the lane, until the scope ends. */
void point_hold(TilePoint *point, const Expr *part, const char *text);
/* Safe to compute even where the masks are 0. */
const Expr *point_value(const TilePoint *point, const Expr *value);
Store point_store(const TilePoint *point, const Store *store);
/* Emits the stores, `skipped` aside, where the point exists. */
void emit_point_stores(const TilePoint *point, const StoreList *stores, const Store *skipped);

#endif
