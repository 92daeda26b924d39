/* The simplest form of a copy from one layout to another. */
#ifndef LAYOUT_REORDER_H
#define LAYOUT_REORDER_H

#include "layout/layout.h"

/* Replaces two layouts of one shape by the pair with the fewest blocks that pairs up the same
 * offsets. 16a16b16c and 16c16a16b become 256a16b and 16b256a.
 *
 * Each dimension of the result has one block on each side, and they come in the source's order,
 * outermost first. The exception is a dimension that is padded, or whose blocks do not divide each
 * other: it keeps its blocks. */
Status reorder_normalize(Layout *source, Layout *destination);

#endif
