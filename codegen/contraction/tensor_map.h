/* TMA: describing a tensor so that the copy engine moves whole tiles of it, and asking it to. */
#ifndef CODEGEN_CONTRACTION_TENSOR_MAP_H
#define CODEGEN_CONTRACTION_TENSOR_MAP_H

#include "codegen/contraction/side.h"
#include "codegen/emit.h"

enum { TENSOR_MAP_RANK = 5, TENSOR_MAP_BYTES = 128, MOST_TENSOR_MAPS = 6 };
enum { PANEL_BYTES = 128 }; /* the width of a swizzled local tile, and so of a box */

/* A box runs 128 bytes along the inner side and some way along the outer one. */
typedef enum { BOX_INNER, BOX_OUTER, BOX_BATCH, BOX_SIDES } BoxSide;

typedef struct {
  const Index *extent;
  int64_t stride; /* in elements */
  int box, step;
  /* The coordinate is one of a side's digits or, under a window, an expression of the axes. */
  BoxSide side;
  int digit;
  const Index *window;
} MapDimension;

typedef struct {
  Node *node;
  int64_t origin; /* in elements */
  int rank;
  MapDimension dimensions[TENSOR_MAP_RANK]; /* innermost first */
  int number;                               /* among the kernel's descriptors */
} TensorMap;

/* Whether TMA can move what `read` covers, `outer_points` of the outer side's tile at a time. */
bool tensor_map_plan(const Expr *read, const Side *const sides[BOX_SIDES], int outer_points,
                     TensorMap *map);
/* Ends the box where the outer side does, so that TMA leaves the rest of the local tile alone. */
void tensor_map_trim(TensorMap *map);
int tensor_map_box_bytes(const TensorMap *map);

/* The bytes of a stream's state that each work-group needs for its descriptors. */
int64_t tensor_map_state_bytes(void);
/* Declares `maps`, and has a warp bring each descriptor n up to date, in 128 bytes from `draft` +
 * 128n. A barrier must follow. */
void emit_tensor_maps(Emitter *e, TensorMap *const *maps, int count, const Index *thread,
                      const char *draft);
/* Moves the box that starts at offsets[] of tiles[]: to local memory, where it counts towards
 * `barrier`, or with no barrier from it. */
void emit_box_copy(Emitter *e, const TensorMap *map, const Side *const sides[BOX_SIDES],
                   const Index *const tiles[BOX_SIDES], const Index *const offsets[BOX_SIDES],
                   const char *address, const char *barrier);

#endif
