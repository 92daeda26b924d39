/* Products that wgmma may not add up by itself, because it truncates. Each step's products go to
 * partial sums, which ordinary arithmetic then adds to the totals.
 *
 * f8 instructions keep 14 bits of a sum. A split f32 is (high + low) * (high + low), of which
 * low * low is too small to count, and the cross terms so small that wgmma may add those up. */
#ifndef CODEGEN_CONTRACTION_PARTIAL_SUMS_H
#define CODEGEN_CONTRACTION_PARTIAL_SUMS_H

#include "codegen/contraction/instructions.h"

/* Adds the contractions as product_add does, if they are of either kind. */
bool product_add_with_partial_sums(Product *product, const ExprList *contractions,
                                   int row_argument);
/* How many registers of a work-item hold sums of any kind. */
int sum_registers(const Fragments *fragments);
/* How many times the matrix units go over a stage. */
int passes_per_step(const Product *product);

/* Declares one tile's sums, zeroed. */
void emit_totals(const Fragments *fragments);
/* One step, block by block; a split product has only one. When it ends, wgmma has done with the
 * stages of all earlier ones. */
void emit_partial_step(const Fragments *fragments, const Index *first_row);
/* After the wait for the last instructions, completes the sums. */
void emit_totals_end(const Fragments *fragments);

#endif
