/* A window over a product that never reaches memory. A work-group computes the points of the
 * product that one tile of windows covers, its halo, and keeps them in local memory. */
#ifndef IR_HALO_H
#define IR_HALO_H

#include "ir/program.h"

enum { HALO_ROWS = 128, HALO_COLUMNS = 64 }; /* the most that a tile of the product holds */

/* How one axis of the product's domain relates to the windows. */
typedef struct {
  const Index *axis, *extent; /* of the windows' domain; 0 and 1 if none moves along it */
  const Index *taps;          /* position = axis * stride + first + taps, and taps is from 0 up */
  int64_t stride, first;
  int tile; /* windows in a tile; 0 where each point of the product serves one window */
} HaloAxis;

struct Halo {
  const Kernel *product; /* a contraction kernel with one store */
  const Expr *read;      /* the windows' read of that */
  int column;            /* the axis that the weights alone use */
  int weights;           /* which argument of the contraction they are */
  HaloAxis axes[LAYOUT_MAX_RANK];
};

/* The points of the product that a tile covers along an axis with windows. */
static inline int64_t halo_length(const HaloAxis *axis) {
  return (axis->tile - 1) * axis->stride + axis->taps->max + 1;
}

#endif
