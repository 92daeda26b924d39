/* Lets one work-item compute several neighbouring windows, which then share most of their loads. */
#ifndef CODEGEN_WINDOW_H
#define CODEGEN_WINDOW_H

#include "codegen/access.h"

enum { MOST_NEIGHBOURS = 8 };

typedef struct {
  Kernel kernel; /* with the stores of each neighbour in turn */
  int count;
  const Index *masks[MOST_NEIGHBOURS]; /* whether that neighbour is this point's to store */
} Neighbours;

/* At most `most` neighbours along an axis on which each window shares `least_shared` taps with the
 * next. Where there is none, one neighbour: the kernel as it is. */
Neighbours window_neighbours(const Kernel *kernel, int most, int least_shared);

#endif
