/* A variance that is summed in parts need not wait for the mean of the whole, and read its input
 * again. For a part of n terms with a mean c of its own, and any m,
 *
 *   sum (x - m)^2 = sum (x - c)^2 + n * (c - m)^2
 *
 * so one kernel finds each part's sum and squares while it has the part at hand. */
#include "ir/passes/passes.h"

static const Expr *summed(const Node *node, const Expr *mask, const Expr *term) {
  if (mask)
    term = expr_select(mask, term, expr_real(node->program, 0));
  return expr_with_arguments(node->value, &term);
}

static const Expr *new_step(const Node *node, const char *name, const Expr *value) {
  Node *step = program_node(node->program, CLGEN_F32, &node->shape, value);
  step->name = name;
  return read_whole(step);
}

/* The parts are the first dimension, which `centre` does not depend on. */
static bool is_centre_of_parts(const Node *node, const Expr *centre) {
  return node->shape.rank && node->shape.dims[0]->max > 1 && centre->kind == EXPR_READ &&
         centre->node->kind == NODE_COMPUTED && !centre->node->is_constant &&
         !(centre->slots & (BOUND_SLOTS | shape_axis(&node->shape, 0)->slots));
}

static void share(void *context, Node *node) {
  (void)context;
  Program *program = node->program;
  const Expr *fold = node->value;
  if (fold->kind != EXPR_REDUCE || fold->op != SCALAR_ADD || fold->type != CLGEN_F32)
    return;
  const Expr *term = fold->arguments[0], *mask = NULL;
  if (expr_is_op(term, SCALAR_SELECT) && term->arguments[2] == expr_real(program, 0)) {
    mask = term->arguments[0];
    term = term->arguments[1];
  }
  if (!expr_is_op(term, SCALAR_MUL) || term->arguments[0] != term->arguments[1] ||
      !expr_is_op(term->arguments[0], SCALAR_SUB))
    return;
  const Expr *x = term->arguments[0]->arguments[0], *centre = term->arguments[0]->arguments[1];
  /* The guard of the last part's tail means nothing to a read that stays put. */
  if (centre->kind == EXPR_READ && mask && centre->mask == mask->index)
    centre = expr_read(centre->node, centre->coords);
  if (!is_centre_of_parts(node, centre))
    return;

  const Expr *one = expr_real(program, 1);
  const Shape bound = expr_bound_shape(fold);
  const Axes axes = axes_of_shape(&node->shape);
  const Expr *count =
      mask ? tabulated("count", &axes, CLGEN_F32, summed(node, mask, one))
           : expr_of_index(program, CLGEN_F32, shape_volume(&program->indices, &bound));
  const Expr *mean = expr_div(new_step(node, "partial", summed(node, mask, x)),
                              mask ? expr_binary(SCALAR_MAX, count, one) : count);
  const Expr *deviation = expr_sub(x, mean), *distance = expr_sub(mean, centre);
  const Expr *squares =
      new_step(node, "squares", summed(node, mask, expr_mul(deviation, deviation)));
  node->value = expr_add(squares, expr_mul(count, expr_mul(distance, distance)));
}

void pass_share_moments(Program *program) {
  program_rewrite(program, share, NULL);
}
