#include "codegen/contraction/partial_sums.h"

#include "ir/passes/passes.h"

static void add_split(Product *product, const Expr *contraction, int row_argument) {
  const int number = product->product_count++;
  product->contractions[number] = contraction;
  for (int side = 0; side < 2; side++) {
    const Expr *const *parts = contraction->arguments[side ^ row_argument]->arguments;
    product->factors[number][side] = product_operand(product, parts[0], CLGEN_F32, side);
    product->low_factors[number][side] = product_operand(product, parts[1], CLGEN_F32, side);
  }
  product->instruction_types = "tf32";
}

static void add_f8(Product *product, const Expr *contraction, int row_argument) {
  const DType types[2] = {contraction->operand_types[row_argument],
                          contraction->operand_types[!row_argument]};
  product_add(product, contraction, row_argument, types);
  product->instruction_types =
      formatted(product->e->program->arena, "%s_%s", types[ROWS] == CLGEN_F8_E4M3 ? "e4m3" : "e5m2",
                types[COLUMNS] == CLGEN_F8_E4M3 ? "e4m3" : "e5m2");
}

bool product_add_with_partial_sums(Product *product, const ExprList *contractions,
                                   int row_argument) {
  const Expr *first = contractions->items[0];
  const bool is_split = operand_is_split(first->arguments[0]);
  if (product->function->is_task || !(is_split || multiplies_in_f8(first)))
    return false;
  FOR_EACH (contraction, *contractions)
    (is_split ? add_split : add_f8)(product, *contraction, row_argument);
  product->partial_sums = emit_name(product->e, "step_sums");
  product->cross_sums = is_split ? emit_name(product->e, "cross_sums") : NULL;
  return true;
}

int sum_registers(const Fragments *fragments) {
  const Product *product = fragments->product;
  const int blocks = fragments->blocks * (product->cross_sums ? 2 : 1) + !!product->partial_sums;
  return product->product_count * blocks * fragments->columns / 2;
}

int passes_per_step(const Product *product) {
  return product->cross_sums ? 3 : 1;
}

/* The same fragments in another array, which `product` is filled in to describe. */
static Fragments fragments_in(const Fragments *fragments, const char *sums, Product *product) {
  Fragments other = *fragments;
  *product = *fragments->product;
  product->sums = sums;
  other.product = product;
  return other;
}

static void emit_addition(const Fragments *fragments, const char *function, const char *block,
                          const char *terms) {
  const Product *product = fragments->product;
  for (int p = 0; p < product->product_count; p++)
    emit_line(product->e, "%s(%s[%d][%s], %s[%d][0], %d);", function, product->sums, p, block,
              terms, p, fragments->columns / 2);
}

void emit_totals(const Fragments *fragments) {
  Product product;
  const Fragments cross = fragments_in(fragments, fragments->product->cross_sums, &product);
  emit_sums(fragments, true);
  if (product.sums)
    emit_sums(&cross, true);
}

/* The low part of one side's operands, times the high part of the other's. */
static void emit_cross_terms(const Fragments *fragments, const Index *first_row, int side) {
  Product product;
  const Fragments cross = fragments_in(fragments, fragments->product->cross_sums, &product);
  for (int p = 0; p < product.product_count; p++)
    product.factors[p][side] = product.low_factors[p][side];
  emit_wgmma_step(&cross, first_row, index_constant(first_row->pool, 1));
}

void emit_partial_step(const Fragments *fragments, const Index *first_row) {
  Product product;
  Fragments partial = fragments_in(fragments, fragments->product->partial_sums, &product);
  partial.blocks = 1;
  emit_sums(&partial, false);
  const Index *block = emit_unrolled(product.e, "block", fragments->blocks);
  first_row = index_mad(block, WGMMA_ROWS, first_row);
  emit_wgmma_step(&partial, first_row, index_constant(first_row->pool, 0));
  for (int side = 0; product.cross_sums && side < 2; side++)
    emit_cross_terms(fragments, first_row, side);
  emit_line(product.e, "WGMMA_WAIT(%d);", passes_per_step(&product) - 1);
  emit_wgmma_settle(&partial);
  emit_addition(fragments, "add_step_sums", emit_index(product.e, block), product.sums);
  emit_close(product.e);
}

void emit_totals_end(const Fragments *fragments) {
  Product product;
  const Fragments cross = fragments_in(fragments, fragments->product->cross_sums, &product);
  if (!product.sums)
    return;
  emit_wgmma_settle(&cross);
  emit_addition(fragments, "add_cross_sums", "0", product.sums);
}
