/* A contraction kernel as tiled matrix products. The three tiers share this form. */
#ifndef CODEGEN_CONTRACTION_PRODUCT_H
#define CODEGEN_CONTRACTION_PRODUCT_H

#include "codegen/contraction/operand.h"
#include "codegen/schedule.h"

enum { ROWS, COLUMNS };
enum { MOST_PRODUCTS = 2, MOST_OPERANDS = 2 * (MOST_PRODUCTS + 1) }; /* each may be split in two */

typedef VECTOR(Store) StoreList;

typedef struct {
  TileFunction *function;
  Emitter *e;
  ProductAxes axes; /* with the result's contiguous direction as the columns */
  StoreList stores;
  /* If set, the size of the tile, and the stores go to scratch, over the stages. */
  int kept_tile[2];
  const char *sums; /* the name of the work-item's array of results */

  /* Two products share one of their operands. */
  int product_count, operand_count;
  const Expr *contractions[MOST_PRODUCTS];
  int factors[MOST_PRODUCTS][2]; /* each product's operands: of the rows, and of the columns */
  Operand operands[MOST_OPERANDS];
  int directions[MOST_OPERANDS]; /* ROWS or COLUMNS */
  const char *instruction_types; /* such as "f16" or "u8_s8"; NULL if matrix units are not used */

  /* See partial_sums.h. These name more arrays like `sums`, or are NULL. */
  const char *partial_sums, *cross_sums;
  int low_factors[MOST_PRODUCTS][2];

  Side batch, sides[2], depth;
} Product;

/* Tile numbers. */
typedef struct {
  const Index *batch, *sides[2];
} ProductTile;

/* Keeps parameters from taking names that a schedule's own text declares. Ends with NULL. */
void reserve_names(Emitter *e, const char *const *names);

Product *product_create(TileFunction *function, const ProductAxes *axes, const char *sums);
/* The number of an operand, which is added if it is new. */
int product_operand(Product *product, const Expr *value, DType type, int direction);
/* Adds a contraction whose argument `row_argument` is the rows' operand. Matrix units take the
 * operands as `types`, which are by direction; with no types, scalar units are used. */
void product_add(Product *product, const Expr *contraction, int row_argument, const DType *types);
/* Widens two operand types to ones that the target's matrix units take, if there are such. */
bool fit_matrix_units(const Emitter *e, DType *types);

/* Cuts the sides flat, or with `boxed` as TMA needs them. */
void product_cut(Product *product, int rows, int columns, int depth, bool boxed);
/* Chooses each operand's loader, and lays the operands side by side in a stage named "stage". */
void product_plan_loads(Product *product, bool may_use_tma);
/* Whether an operand has to pass through registers. */
bool product_gathers(const Product *product);
int product_stage_bytes(const Product *product);
const Index *product_tile_count(const Product *product);
/* How many tiles side by side get consecutive numbers. */
int product_strip_width(const Product *product);
/* Numbers tiles so that those in flight together share operands in the cache. */
ProductTile emit_product_tile(const Product *product, const Index *number);
/* A variable for one tile number, which is below `count`. */
const Index *emit_tile_number(Emitter *e, const char *name, const Index *count, const Index *value);
OperandTile operand_tile(const Product *product, int operand, const ProductTile *tile,
                         const Index *step);
/* "float" or "int": what the sums are held as. */
const char *product_sum_type(const Product *product);
/* What turns one product's sum into the type of its contraction; mostly nothing. */
const char *product_sum_cast(const Product *product, int number);
/* Element [i][j] of one product's sums, in the type of its contraction. */
const char *product_sum_text(const Product *product, int number, const char *i, const char *j);
/* The cost of the epilogue for one element, as expr_cost counts. */
int epilogue_cost(const Product *product);

/* Whether mma.sync does better than wgmma would. */
bool suits_warps(Product *product);

void schedule_on_scalar_units(Product *product);
void schedule_on_warps(Product *product);
void schedule_on_warp_groups(Product *product);

#endif
