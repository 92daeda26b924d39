/* Work-items that have each folded a part of one reduction put their results together. */
#ifndef CODEGEN_TEAM_H
#define CODEGEN_TEAM_H

#include "codegen/schedule.h"

typedef struct {
  int size;            /* a power of two */
  int stride;          /* from one member to the next, in the work-group */
  const Index *thread; /* this work-item's place in the work-group */
  const Index *lane;   /* each lane has a result of its own */
} Team;

/* Leaves every member's accumulator with the same bits, whatever the timing. The whole work-group
 * must get here. Uses shuffles where it can, and otherwise the function's scratch. */
void team_combine(TileFunction *function, const Team *team, const Expr *fold,
                  const char *accumulator);

#endif
