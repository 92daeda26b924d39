/* A contraction kernel as tiled matrix products. The three tiers share this form. */
#ifndef CODEGEN_CONTRACTION_PRODUCT_H
#define CODEGEN_CONTRACTION_PRODUCT_H

#include "codegen/contraction/operand.h"
#include "codegen/schedule.h"

enum { ROWS, COLUMNS };
enum { MOST_PRODUCTS = 2, MOST_OPERANDS = MOST_PRODUCTS + 1 };

typedef struct {
  TileFunction *function;
  Emitter *e;
  ProductAxes axes; /* with the result's contiguous direction as the columns */

  /* Two products share one of their operands. */
  int product_count, operand_count;
  const Expr *contractions[MOST_PRODUCTS];
  int factors[MOST_PRODUCTS][2]; /* each product's operands: of the rows, and of the columns */
  Operand operands[MOST_OPERANDS];
  int directions[MOST_OPERANDS]; /* ROWS or COLUMNS */
  const char *instruction_types; /* such as "f16" or "u8_s8"; NULL if matrix units cannot be used */

  Side batch, sides[2], depth;
} Product;

/* Tile numbers. */
typedef struct {
  const Index *batch, *sides[2];
} ProductTile;

/* Cuts the sides flat, or with `boxed` as TMA needs them, and plans the operands' loads. */
void product_cut(Product *product, int rows, int columns, int depth, bool boxed);
const Index *product_tile_count(const Product *product);
/* Numbers tiles so that those in flight together share operands in the cache. */
ProductTile emit_product_tile(const Product *product, const Index *number);
OperandTile operand_tile(const Product *product, int operand, const ProductTile *tile,
                         const Index *step);
/* Where an operand is within one stage of local memory; past the last, the stage's size. */
int stage_offset(const Product *product, int operand);
/* The cost of the epilogue for one element, as expr_cost counts. */
int epilogue_cost(const Product *product);

/* A part of the epilogue that the schedule already holds, as text that may use the lane. */
typedef struct {
  const Expr *part;
  const char *text;
} Held;

typedef struct {
  Store *stores;
  const Index *mask;
} Epilogue;

/* The kernel's stores at one point of a tile. Their values are safe to compute anywhere. */
Epilogue product_epilogue(const Product *product, const ProductTile *tile, const Index *row,
                          const Index *column, const Index *lane, const Held *held, int held_count);

void schedule_on_scalar_units(Product *product);
void schedule_on_warps(Product *product);
void schedule_on_warp_groups(Product *product);

#endif
