/* The portable tier, and f32 on every tier: each work-item keeps a block of the result in
 * registers and updates it with outer products from local memory. The next step's operands travel
 * through registers meanwhile. */
#ifndef CODEGEN_CONTRACTION_SCALAR_UNITS_H
#define CODEGEN_CONTRACTION_SCALAR_UNITS_H

#include "codegen/contraction/point.h"

typedef struct {
  Product *product;
  Emitter *e;
  int threads;
  int grid[2];  /* work-items along the rows and the columns */
  int block[2]; /* elements for each of them */
  int depth;
  /* If set, names a local array that already holds the rows' operand for every step, laid out as
   * blocking_local_layout says. */
  const char *resident_rows;

  /* Set by the schedule before it emits. */
  const Index *thread;
  ProductTile tile;
} Blocking;

/* With the work-group's shape, and no block yet. */
Blocking blocking_create(Product *product);
int blocking_tile_size(const Blocking *blocking, int side);
/* How many neighbouring elements of a block are neighbours in the tile too. */
int blocking_vector_width(const Blocking *blocking, int side);
/* Where in the tile an element of the work-item's block is. */
const Index *blocking_place(const Blocking *blocking, int side, const Index *element);
/* `depth` steps by one side of the tile. */
Layout blocking_local_layout(const Blocking *blocking, int side, int depth);
/* What the steps use, from the start of scratch. */
int64_t blocking_local_bytes(const Blocking *blocking);

void emit_block_sums(const Blocking *blocking);
/* Adds `count` steps of depth to the sums, from step `first` on. Ends with a barrier. */
void emit_block_steps(const Blocking *blocking, const Index *first, const Index *count);
/* Opens two loops over the block, and holds the sums at the point that they reach. */
TilePoint open_block_points(const Blocking *blocking, const Index **row_element);

#endif
