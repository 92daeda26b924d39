/* The epilogue of a small tile. Warps that each took a slice of the depth leave their sums in local
 * memory, and then the whole group adds them up, in a fixed order, and stores rows of vectors. */
#ifndef CODEGEN_CONTRACTION_PARTIALS_H
#define CODEGEN_CONTRACTION_PARTIALS_H

#include "codegen/contraction/fragments.h"

typedef struct {
  const Fragments *fragments;
  int slices;
  const Index *slice, *thread;

  /* Set by emit_partials_start. */
  const Index *turn, *row, *column;
  TilePoint point;
} Partials;

/* Of the start of scratch, which the products have finished with by then. */
int64_t partials_bytes(const Product *product, int slices);
/* Before the products: declares the point that a work-item will store. */
void emit_partials_start(Partials *partials);
/* Loads what the epilogue reads: the constants, or the rest. */
void emit_partials_fetch(const Partials *partials, bool constants);
/* Leaves the sums in local memory. A barrier must come before and after. */
void emit_partials_share(const Partials *partials);
/* Opens a loop in which the point's sums are whole. */
void open_partials_sums(const Partials *partials);

#endif
