/* Drawings for Graphviz. */
#ifndef TOOLS_DOT_H
#define TOOLS_DOT_H

#include "tools/model.h"

/* Ops are boxes, grouped by partition, and tensors are ellipses. The model is compiled. */
void print_dot(FILE *out, const Model *model);

#endif
