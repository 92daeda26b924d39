/* Several kernels as one launch, whose work-groups draw tiles from a counter.
 *
 * Tiles are numbered in an order in which they could run one by one, and a tile waits only for
 * earlier ones. Those have been drawn by groups that are running, so the launch finishes however
 * few of its groups are resident. */
#ifndef CODEGEN_TASKS_H
#define CODEGEN_TASKS_H

#include "codegen/source.h"

enum { MOST_STEPS = 512 }; /* kernels in one launch */

/* Whether the kernel loses less by running as a task than a launch of its own would cost. */
bool tasks_suit(const Kernel *kernel, const Target *target);
/* How many of the kernels, from the first on, fit one launch. */
int tasks_fitting(const Source *source, Kernel *const *kernels, int count);
/* Adds a launch to the plan, and says how many of the kernels it took. */
int tasks_add_launch(Source *source, Kernel *const *kernels, int count);

#endif
