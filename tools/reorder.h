/* Reorders that are given on the command line, as a shape and two format tags. */
#ifndef TOOLS_REORDER_H
#define TOOLS_REORDER_H

#include "tools/model.h"

typedef struct {
  bool is_chosen;
  const char *source_type, *destination_type; /* NULL unless given */
} ReorderSettings;

/* clang-format off */
#define REORDER_OPTIONS(settings)                                                                  \
  {"reorder", NULL, parse_flag, &(settings).is_chosen,                                             \
   "take SHAPE FROM_TAG TO_TAG in place of a graph file"},                                         \
  {"from-type", "TYPE", parse_text, &(settings).source_type,                                       \
   "the reorder's source type (default f32)"},                                                     \
  {"to-type", "TYPE", parse_text, &(settings).destination_type,                                    \
   "its destination type (default the source's)"}
/* clang-format on */

/* Whether the command is to handle a reorder. If so, reads it from the operands. */
bool reorder_parse(const ReorderSettings *settings, Operands operands, clgen_reorder_info *info);
Model reorder_model(const clgen_reorder_info *info, const ModelSettings *settings);
/* Both layouts and the normalized pair, as comments. */
void reorder_print(const clgen_reorder_info *info);
/* Draws where the first elements of each buffer come from and go, as an SVG file. */
void reorder_draw(const clgen_reorder_info *info, const char *path);

#endif
