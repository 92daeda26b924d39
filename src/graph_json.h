/* The words of oneDNN's serialized graphs, for reading and writing alike. */
#ifndef SRC_GRAPH_JSON_H
#define SRC_GRAPH_JSON_H

#include <jansson.h>

#include "ir/graph.h"

/* The version of clgen's own ops and fields. */
enum { GRAPH_FORMAT = 1 };

/* Indexed by the enums. Each ends with NULL. */
extern const char *const fpmath_names[], *const layout_names[], *const property_names[];

#endif
