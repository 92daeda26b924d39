/* One direction of a matrix product (its batch, rows, columns or depth), cut into tiles.
 *
 * A side's axes are grouped into digits, each a run of axes counted as one. With one digit, a tile
 * is a stretch of the flattened side. With several, it is a box: the rows (image, y, x) of a
 * convolution might be cut 2 x 8 x 8, which TMA can fetch, halo and all. */
#ifndef CODEGEN_CONTRACTION_SIDE_H
#define CODEGEN_CONTRACTION_SIDE_H

#include "ir/axes.h"

typedef struct {
  int first_axis, axis_count;
  const Index *extent;
  int tile;
} Digit;

typedef struct {
  IndexPool *pool;
  Axes axes;
  int tile;
  int digit_count; /* at least 1 */
  Digit digits[LAYOUT_MAX_RANK];
} Side;

/* Where one point of a tile is. */
typedef struct {
  const Index *digits[LAYOUT_MAX_RANK];
  const Index *mask; /* whether it is inside the side at all */
} SidePoint;

Side side_flat(IndexPool *pool, const Axes *axes, int tile);
/* Keeps axes in one digit as far as every read steps evenly across them. `tile` is a power of two
 * unless one digit results; the innermost digit gets at least `least_inner` of it. */
Side side_boxed(IndexPool *pool, const Axes *axes, int tile, int least_inner,
                const ExprList *reads);
const Index *side_tile_count(const Side *side);
/* The points in all the tiles, at the bounds. */
double side_padded_volume(const Side *side);

/* Point `offset` of tile number `tile`. Adds the side's axes to the substitution. */
SidePoint side_locate(const Side *side, const Index *tile, const Index *offset,
                      Substitution *substitution);
/* Whether `offset` steps evenly along the digit, and by how much. */
bool digit_stride(const Side *side, const Digit *digit, const Index *offset, int64_t *stride);
uint64_t digit_slots(const Side *side, const Digit *digit);
/* Stands for any tile number or offset below `count`, to ask what holds for all of them. */
const Index *side_probe(IndexPool *pool, int number, int64_t count);

#endif
