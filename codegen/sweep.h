/* Cuts some axes of a domain into items: a few neighbouring points, which one work-item handles as
 * the lanes of a vector. */
#ifndef CODEGEN_SWEEP_H
#define CODEGEN_SWEEP_H

#include "codegen/access.h"

typedef struct {
  Axes axes;
  int run_rank; /* lanes run along this many of the innermost axes, taken as one */
  int width;
  const Index *items;
  int64_t leftover; /* points after the last item */
} Sweep;

/* The sweep that needs the fewest memory instructions. */
Sweep sweep_choose(const Axes *axes, const AccessList *accesses, int widest, bool allows_leftover);
/* As many lanes as make 16 bytes of the widest heavy access. */
int sweep_natural_width(const AccessList *accesses);
/* How many lanes the access moves at a time; 0 if they all share one element. */
int sweep_lanes_per_access(const Sweep *sweep, const Access *access);
/* Sets each axis to its coordinate at one lane of one item. */
void sweep_locate(const Sweep *sweep, const Index *item, const Index *lane, Substitution *at);

#endif
