/* Layouts in oneDNN's terms: format tags and blocking descriptors. */
#ifndef LAYOUT_FORMAT_H
#define LAYOUT_FORMAT_H

#include "layout/layout.h"

/* A tag lists blocks from the outermost in. A letter alone takes what is left of its dimension,
 * rounded up, and a number before it gives a size: "aBcd16b", "16a16b16c". "x" stands for the
 * dimensions not named, and names such as "nChw16c" and "hwio" work too. */
Status layout_from_format(DType type, int rank, const int64_t *dims, const char *tag,
                          Layout *layout);
/* Fails for a layout with gaps or an offset, which no tag describes. */
Status layout_to_format(const Layout *layout, char tag[CLGEN_MAX_FORMAT]);

Status layout_from_blocking(DType type, const clgen_blocking *blocking, Layout *layout);
/* Fails unless the inner blocks are dense. */
Status layout_to_blocking(const Layout *layout, clgen_blocking *blocking);

#endif
