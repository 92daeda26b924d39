/* Keeps a matrix of scores out of memory. Where a contraction's operand is made, through an
 * exponential, from other contractions, those are nested inside it, and inside the reductions of
 * any softmax on the way:
 *
 *   top[i] = max_j s(i, j)    sum[i] = sum_j exp(s(i, j) - top[i])
 *   out[i, d] = (sum_j exp(s(i, j) - top[i]) * v[j, d]) / sum[i]    s(i, j) = f(sum_k q[i, k] *
 * k[j, k])
 *
 * Attention is the case in point, forward or backward. */
#include "ir/passes/passes.h"

enum { WIDEST_HEAD = 256, LONGEST_CHAIN = 16 };

typedef struct {
  uint64_t slots; /* of a score: a read that uses them all is as large as the matrix */
  int depth;
  Table *known;
} Expansion;

static const Expr *expanded(const Expr *value, Expansion expansion);

static bool has_part(const Expr *value, ExprKind kind) {
  ExprList parts = {0};
  expr_collect(value, kind, &parts);
  return parts.count > 0;
}

static const Expr *expand_read(void *context, const Expr *part) {
  const Expansion *expansion = context;
  const Node *node = part->node;
  if (part->kind != EXPR_READ || node->kind != NODE_COMPUTED || node->is_output ||
      node->is_constant || (part->slots & expansion->slots) != expansion->slots ||
      !index_is(part->mask, 1) || node->value->kind == EXPR_REDUCE || fold_is_nested(node->value) ||
      expansion->depth == LONGEST_CHAIN)
    return part;
  if (node->value->kind == EXPR_CONTRACT) {
    const Shape depth = expr_bound_shape(node->value);
    return shape_max_volume(&depth) <= WIDEST_HEAD ? read_inlined(part) : part;
  }
  const Expr *value = table_get(expansion->known, part);
  if (!value) {
    value = expanded(read_inlined(part),
                     (Expansion){expansion->slots, expansion->depth + 1, expansion->known});
    table_set(expansion->known, part->program->arena, part, value);
  }
  return value;
}

static const Expr *expanded(const Expr *value, Expansion expansion) {
  return expr_rewrite(value, expand_read, &expansion);
}

static const Expr *expanded_whole(const Expr *value) {
  return expanded(value,
                  (Expansion){value->slots & ((UINT64_C(1) << SLOT_SCHEDULE) - 1), 0, &(Table){0}});
}

static void note_exponential(void *found, const Expr *part) {
  *(bool *)found |= expr_is_op(part, SCALAR_EXP) && has_part(part, EXPR_CONTRACT);
}

/* Each score has to be a row's operand against a key's. */
static bool are_scores(const Expr *weights, const Axes *keys) {
  ExprList scores = {0};
  expr_collect(weights, EXPR_CONTRACT, &scores);
  bool is_chain = false;
  expr_visit(weights, note_exponential, &is_chain);
  FOR_EACH (score, scores)
    is_chain &= !((*score)->arguments[0]->slots & axes_slots(keys)) !=
                !((*score)->arguments[1]->slots & axes_slots(keys));
  return is_chain && scores.count <= MOST_SCORES;
}

/* Nests the scores in the reductions behind a row's statistic. Says whether there are any. */
static bool nest_statistics(Node *node, const Expr *contraction, int depth) {
  if (node->kind != NODE_COMPUTED || node->value->kind == EXPR_CONTRACT || depth == LONGEST_CHAIN)
    return false;
  const Expr *value = node->value;
  if (value->kind == EXPR_REDUCE) {
    const Shape keys = expr_bound_shape(contraction), own = expr_bound_shape(value);
    if (!shape_equal(&keys, &own) || fold_is_nested(value))
      return fold_is_nested(value);
    const Expr *term = expanded_whole(value->arguments[0]);
    ExprList scores = {0};
    expr_collect(term, EXPR_CONTRACT, &scores);
    if (scores.count != 1 || (value->op != SCALAR_MAX && value->op != SCALAR_ADD))
      return false;
    node->value = expr_with_arguments(value, &term);
  }
  /* A sum reads the maximum, and a factor the sum: both are no larger than the statistic. */
  bool has_nested = fold_is_nested(node->value);
  const ExprList reads = expr_reads(node->value);
  FOR_EACH (read, reads)
    if (shape_max_volume(&(*read)->node->shape) == shape_max_volume(&node->shape))
      has_nested |= nest_statistics((*read)->node, contraction, depth + 1);
  return has_nested;
}

/* A softmax along another axis than the contraction's needs a kernel of its own, which makes the
 * scores a second time. Its sum becomes a contraction with ones, so that it is attention too. */
static void nest_crosswise(Node *node, const Expr *contraction, int depth) {
  const Expr *value = node->value;
  if (!value || value->kind == EXPR_CONTRACT || fold_is_nested(value) || depth == LONGEST_CHAIN)
    return;
  if (value->kind == EXPR_REDUCE) {
    const Axes keys = axes_bound_by(value);
    const Expr *term = expanded_whole(value->arguments[0]);
    if (value->op != SCALAR_ADD || !are_scores(term, &keys))
      return;
    nest_statistics(node, value, 0);
    if (!fold_is_nested(node->value))
      return;
    const Expr *arguments[] = {term, expr_real(node->program, 1)};
    node->value = expr_fold_like(contraction, keys.count, keys.variables, keys.extents, arguments);
    return;
  }
  const NodeList sources = expr_sources(value);
  FOR_EACH (source, sources)
    if (shape_max_volume(&(*source)->shape) == shape_max_volume(&node->shape))
      nest_crosswise(*source, contraction, depth + 1);
}

/* Moves the multipliers that the keys do not change into `factor`, and gives what is left. */
static const Expr *without_row_factors(const Expr *a, uint64_t keys, const Expr **factor) {
  const Expr *const *parts = a->arguments;
  if (a->kind == EXPR_CAST && dtype_is_float(a->stored) && dtype_info(a->stored)->bits >= 16 &&
      parts[0]->type == CLGEN_F32)
    return without_row_factors(parts[0], keys, factor);
  if (a->type != CLGEN_F32)
    return a;
  if (expr_is_op(a, SCALAR_SELECT) && parts[2] == expr_real(a->program, 0))
    return expr_select(parts[0], without_row_factors(parts[1], keys, factor), parts[2]);
  if ((expr_is_op(a, SCALAR_MUL) || expr_is_op(a, SCALAR_DIV)) && !(parts[1]->slots & keys)) {
    *factor = expr_binary(a->op, *factor, parts[1]);
    return without_row_factors(parts[0], keys, factor);
  }
  return a;
}

static void name_input(void *name, const Expr *part) {
  if (part->kind == EXPR_READ && part->node->kind != NODE_COMPUTED)
    part->node->name = name;
}

/* Inputs that act on the scores have only a binary op's names so far. */
static void name_by_role(void *context, const Expr *part) {
  (void)context;
  if (part->kind != EXPR_SCALAR || part->op == SCALAR_SUB || !has_part(part, EXPR_CONTRACT))
    return;
  for (int i = 0; i < part->argument_count; i++) {
    const char *name = part->op == SCALAR_MUL || part->op == SCALAR_DIV ? "scale"
                       : part->op == SCALAR_SELECT && i                 ? "masked_score"
                                                                        : "mask";
    if (expr_cost(part->arguments[i]) <= 1)
      expr_visit(part->arguments[i], name_input, (void *)name);
  }
}

static bool try_chain(Node *node, int operand) {
  const Expr *contraction = node->value;
  const ProductAxes product = product_axes(&node->shape, contraction);
  if (axes_max_volume(&product.sides[1 - operand]) > WIDEST_HEAD)
    return false;
  const Expr *weights = expanded_whole(contraction->arguments[operand]);
  if (!are_scores(weights, &product.depth))
    return false;
  expr_visit(weights, name_by_role, NULL);

  const uint64_t keys = axes_slots(&product.depth);
  bool is_normalized = false;
  const ExprList reads = expr_reads(weights);
  FOR_EACH (read, reads)
    if (!((*read)->slots & BOUND_SLOTS))
      is_normalized |= nest_statistics((*read)->node, contraction, 0);
    else
      nest_crosswise((*read)->node, contraction, 0);
  const Expr *one = expr_real(node->program, 1), *factor = one;
  const Expr *arguments[2] = {contraction->arguments[0], contraction->arguments[1]};
  arguments[operand] = is_normalized ? without_row_factors(weights, keys, &factor) : weights;
  node->value = expr_with_arguments(contraction, arguments);
  if (factor != one)
    node->value = expr_mul(
        read_whole(program_node(node->program, node->type, &node->shape, node->value)), factor);
  return true;
}

static void chain(void *context, Node *node) {
  (void)context;
  if (node->value->kind == EXPR_CONTRACT && !node->is_constant && !try_chain(node, 0))
    try_chain(node, 1);
}

void pass_chain_products(Program *program) {
  program_rewrite(program, chain, NULL);
}
