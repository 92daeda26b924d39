/* The epilogue of matrix units, which each warp runs by itself on the sums in its registers.
 *
 * A lane holds pairs of columns, too little for a full memory transaction. Narrow results therefore
 * pass through the warp's own panels of local memory, and so does a residual on its way in. */
#ifndef CODEGEN_CONTRACTION_FRAGMENTS_H
#define CODEGEN_CONTRACTION_FRAGMENTS_H

#include "codegen/contraction/point.h"

enum { WARP = 32, FRAGMENT_ROWS = 16, FRAGMENT_COLUMNS = 8 };

/* A warp has sums[product][block][columns / 2]. Each block is 16 rows; of each 8 columns, lane l
 * has 2 * (l % 4) and the next, first in row l / 4 and then 8 rows below. */
typedef struct {
  const Product *product;
  int blocks, columns;
  int depth; /* of each step, if the warp takes only a slice, from `first_depth` on */

  /* Set by fragments_plan. */
  const Store *staged;  /* the store that goes through local memory, or NULL */
  const Expr *residual; /* the read that does, or NULL */
  int chunk;            /* the columns of one panel */
  int panels;           /* for each warp */
  bool stores_by_tma;
  TensorMap map;

  /* Set by the schedule before it emits. */
  ProductTile tile;
  const Index *lane_id, *first_row, *first_column, *first_depth;
  int block_stride;
  const char *staging; /* see emit_staging */
  /* Values of which a lane has one for each of its two rows, in an array of that name. */
  const Expr *row_values[2];
  const char *row_arrays[2];
} Fragments;

void fragments_plan(Fragments *fragments, bool may_use_tma);
int fragments_bytes_per_warp(const Fragments *fragments);
/* Places the warps' panels from `offset` bytes into "stages" on. */
void emit_staging(Fragments *fragments, const Index *warp, int64_t offset);
void emit_sums(const Fragments *fragments, bool is_zeroed);
/* Before the products: starts fetching the residual. */
void emit_residual_fetch(const Fragments *fragments);
/* Likewise: brings what only varies by column, such as a bias, into the nearest cache.
 * `spare` is the address of a local word that nothing reads. */
void emit_column_prefetch(const Fragments *fragments, const char *spare);
void emit_fragment_stores(const Fragments *fragments);

#endif
