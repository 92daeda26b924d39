/* How the sm_90a tier cuts a product: the tilings that fit, and a model of their times. */
#ifndef CODEGEN_CONTRACTION_GROUP_TILING_H
#define CODEGEN_CONTRACTION_GROUP_TILING_H

#include "codegen/contraction/partial_sums.h"

enum { CONSUMERS = 2 }; /* warp groups */

typedef struct {
  int tile[2];
  bool takes_turns, is_boxed;
  bool borrows_registers; /* whether the consumers take most of the producer's */
  int stages;
  Fragments fragments;
} GroupTiling;

/* Also leaves the product cut, and its loads planned. */
GroupTiling choose_group_tiling(Product *product);

int loader_count(const Product *product, Loader loader);
/* What one step brings, which is less than the tile if the whole side is. */
int operand_loaded_bytes(const Operand *operand);
int groups_per_tile(const GroupTiling *tiling);
/* Local memory holds the stages, the epilogue's panels, the barriers and a spare word. */
int64_t group_staging_offset(const GroupTiling *tiling);
int64_t group_barriers_offset(const GroupTiling *tiling);
int64_t group_local_bytes(const GroupTiling *tiling);

#endif
