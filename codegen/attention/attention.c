#include "codegen/attention/attention.h"

#include "base/numbers.h"

enum { FULL_TILE_ROWS = 128 };

typedef struct {
  const Expr *wanted;
  bool is_found;
} Search;

static void note_match(void *context, const Expr *part) {
  Search *search = context;
  search->is_found |= part == search->wanted;
}

static bool contains(const Expr *a, const Expr *part) {
  Search search = {part, false};
  if (part)
    expr_visit(a, note_match, &search);
  return search.is_found;
}

/* The exponential of a difference that `term` is a multiple of, or NULL. */
static const Expr *linear_weight(const Expr *term, const Expr *top) {
  const Expr *const *parts = term->arguments;
  if (expr_is_op(term, SCALAR_EXP))
    return expr_is_op(parts[0], SCALAR_SUB) ? term : NULL;
  if (term->kind == EXPR_CAST && !top && dtype_is_float(term->stored))
    return linear_weight(parts[0], top);
  if (expr_is_op(term, SCALAR_SELECT) && parts[2] == expr_real(term->program, 0))
    return contains(parts[0], top) ? NULL : linear_weight(parts[1], top);
  if (!expr_is_op(term, SCALAR_MUL) && !expr_is_op(term, SCALAR_DIV))
    return NULL;
  const Expr *weight = contains(parts[1], top) ? NULL : linear_weight(parts[0], top);
  if (!weight && term->op == SCALAR_MUL && !contains(parts[0], top))
    weight = linear_weight(parts[1], top);
  return weight;
}

/* Whether the term is linear in exp(logit - top), where a top of -inf may count as 0. */
static const Expr *online_weight(const Expr *term, const Expr *top) {
  const Expr *weight = linear_weight(term, top);
  if (!weight || !top)
    return weight;
  Program *program = top->program;
  const Expr *const *difference = weight->arguments[0]->arguments;
  const Expr *is_empty = expr_binary(SCALAR_EQUAL, top, expr_real(program, -__builtin_inff()));
  return difference[0] == top->arguments[0] &&
                 (difference[1] == top ||
                  difference[1] == expr_select(is_empty, expr_real(program, 0), top))
             ? weight
             : NULL;
}

static const Expr *output_weights(const Attention *attention) {
  return attention->output->operands[ROWS].value;
}

static void plan_sweeps(Attention *attention) {
  const Expr *top = attention->top, *total = attention->total;
  const Expr *in_total = total ? online_weight(total->arguments[0], top) : NULL;
  const Expr *in_output = contains(output_weights(attention), total)
                              ? NULL
                              : online_weight(output_weights(attention), top);
  const bool is_total_online = top && in_total;
  const bool is_output_online = top && in_output && (!total || in_output == in_total);
  if (top)
    attention->sweeps[attention->sweep_count++] = (Sweep){true, is_total_online, is_output_online};
  if (total && !is_total_online)
    attention->sweeps[attention->sweep_count++] = (Sweep){.adds_total = true};
  if (!is_output_online)
    attention->sweeps[attention->sweep_count++] = (Sweep){.adds_output = true};
  attention->weight = is_total_online ? in_total : is_output_online || !top ? in_output : NULL;
  const Expr *logit = attention->weight ? attention->weight->arguments[0]->arguments[0] : NULL;
  if (attention->sweep_count == 1 && logit && expr_is_op(logit, SCALAR_SELECT))
    attention->mask = logit;
}

/* Rows are the axes that nothing on the keys' side uses. Heads that share their keys count as
 * rows only where there are too few others to fill a tile. */
static ProductAxes output_axes(const Kernel *kernel, const Expr *contraction, int weights_at,
                               const ExprList *scores) {
  ProductAxes axes = {.depth = axes_bound_by(contraction)};
  uint64_t key_side = contraction->arguments[1 - weights_at]->slots;
  FOR_EACH (score, *scores)
    key_side |=
        (*score)->arguments[!((*score)->arguments[0]->slots & axes_slots(&axes.depth))]->slots;
  const Axes domain = axes_of_shape(&kernel->domain);
  bool is_row[LAYOUT_MAX_RANK] = {0};
  int64_t rows = 1;
  for (int i = domain.count - 1; i >= 0 && rows < FULL_TILE_ROWS; i--) {
    is_row[i] = !(domain.variables[i]->slots & key_side) &&
                expr_uses(contraction->arguments[weights_at], domain.variables[i]);
    rows *= is_row[i] ? domain.extents[i]->max : 1;
  }
  for (int i = 0; i < domain.count; i++) {
    const bool is_column = !expr_uses(contraction->arguments[weights_at], domain.variables[i]);
    axes_add(is_column   ? &axes.sides[COLUMNS]
             : is_row[i] ? &axes.sides[ROWS]
                         : &axes.batch,
             domain.variables[i], domain.extents[i]);
  }
  return axes;
}

/* Weights come from registers in 16 bits, so bytes and f8 are multiplied as the f16 that holds
 * them. */
static bool fits_16_bits(const Emitter *e, const Expr *contraction, DType *types) {
  for (int i = 0; i < 2; i++)
    types[i] = dtype_info(contraction->operand_types[i])->bits <= 8 ? CLGEN_F16
                                                                    : contraction->operand_types[i];
  return fit_matrix_units(e, types) && dtype_info(types[0])->bits == 16;
}

static bool add_products(Attention *attention, const Expr *contraction, const ExprList *scores,
                         bool uses_matrix_units) {
  TileFunction *function = attention->function;
  ExprList nested = {0};
  expr_collect(contraction->arguments[0], EXPR_CONTRACT, &nested);
  const int weights_at = nested.count ? 0 : 1;
  const ProductAxes axes = output_axes(function->kernel, contraction, weights_at, scores);
  DType types[MOST_SCORES + 1][2];
  for (int i = 0; uses_matrix_units && i <= scores->count; i++)
    if (!fits_16_bits(attention->e, i ? scores->items[i - 1] : contraction, types[i]))
      return false;

  attention->output = product_create(function, &axes, "output");
  product_add(attention->output, contraction, weights_at, uses_matrix_units ? types[0] : NULL);
  attention->score_count = scores->count;
  for (int i = 0; i < scores->count; i++) {
    const Expr *score = scores->items[i];
    const ProductAxes own = {axes.batch, {axes.sides[ROWS], axes.depth}, axes_bound_by(score)};
    attention->scores[i] = product_create(function, &own, "scores");
    product_add(attention->scores[i], score,
                !!(score->arguments[0]->slots & axes_slots(&axes.depth)),
                uses_matrix_units ? types[i + 1] : NULL);
  }
  attention->row_stores = (StoreList){0};
  FOR_EACH (store, function->kernel->stores) {
    StoreList *list = store->value->slots & axes_slots(&axes.sides[COLUMNS]) ||
                              store_offset(store)->slots & axes_slots(&axes.sides[COLUMNS]) ||
                              contains(store->value, contraction)
                          ? &attention->output->stores
                          : &attention->row_stores;
    PUSH(attention->e->program->arena, *list, *store);
  }
  attention->sweep_count = 0;
  plan_sweeps(attention);
  return true;
}

void schedule_attention(TileFunction *function) {
  Attention attention = {.function = function, .e = function->emitter};
  reserve_names(attention.e, (const char *[]){"top", "total", "logits", "peak", "shift", "decay",
                                              "weights", "partials", NULL});
  const ExprList contractions = kernel_collect(function->kernel, EXPR_CONTRACT);
  const ExprList reductions = kernel_collect(function->kernel, EXPR_REDUCE);
  ExprList scores = {0};
  const Expr *output = NULL;
  FOR_EACH (contraction, contractions)
    if (fold_is_nested(*contraction))
      output = *contraction;
    else
      PUSH(attention.e->program->arena, scores, *contraction);
  FOR_EACH (reduction, reductions)
    *((*reduction)->op == SCALAR_MAX ? &attention.top : &attention.total) = *reduction;
  /* Statistics whose contraction ended up elsewhere are rare, and plain loops compute them. */
  if (!output)
    schedule_pointwise(function);
  else if (!add_products(&attention, output, &scores, true) ||
           !schedule_attention_on_matrix_units(&attention)) {
    add_products(&attention, output, &scores, false);
    schedule_attention_on_scalar_units(&attention);
  }
}

void attention_cut(Attention *attention, int rows, int keys, int columns, const int *depths,
                   int output_depth) {
  for (int i = 0; i < attention->score_count; i++)
    product_cut(attention->scores[i], rows, keys, depths[i], false);
  product_cut(attention->output, rows, columns, output_depth, false);
}

ProductTile emit_attention_tile(const Attention *attention, const Index *number, bool alternates) {
  Emitter *e = attention->e;
  const Product *output = attention->output;
  const Index *counts[] = {side_tile_count(&output->batch), side_tile_count(&output->sides[ROWS]),
                           side_tile_count(&output->sides[COLUMNS])};
  const Index *places[COUNT_OF(counts)];
  index_unflatten(number, COUNT_OF(counts), counts, places);
  ProductTile tile = {.batch = emit_tile_number(e, "batch", counts[0], places[0])};
  /* A resident group that gets a long tile of one head gets a short one of the next. */
  const Index *reversed = index_sub(index_plus(counts[1], -1), places[1]);
  const Index *row = attention->mask ? reversed : places[1];
  if (attention->mask && alternates)
    row =
        index_add(reversed, index_mul(index_modulo(tile.batch, 2), index_sub(places[1], reversed)));
  tile.sides[ROWS] = emit_tile_number(e, "row_tile", counts[1], row);
  tile.sides[COLUMNS] = emit_tile_number(e, "column_tile", counts[2], places[2]);
  return tile;
}
