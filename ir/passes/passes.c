#include "ir/passes/passes.h"

void program_revisit(Program *program, void (*visit)(Node *node)) {
  const NodeList nodes = program->nodes;
  program->nodes = (NodeList){0};
  FOR_EACH (node, nodes) {
    program->origin = (*node)->origin;
    if ((*node)->kind == NODE_COMPUTED)
      visit(*node);
    PUSH(program->arena, program->nodes, *node);
  }
}

KernelList program_take_kernels(Program *program) {
  const KernelList kernels = program->kernels;
  program->kernels = (KernelList){0};
  program->origin = NULL;
  return kernels;
}

const Expr *read_whole(Node *node) {
  const Index *axes[LAYOUT_MAX_RANK];
  shape_axes(&node->shape, axes);
  return expr_read(node, axes);
}

bool fold_is_nested(const Expr *value) {
  ExprList inner = {0};
  for (int i = 0; expr_is_fold(value) && i < value->argument_count; i++)
    expr_collect(value->arguments[i], EXPR_CONTRACT, &inner);
  return inner.count > 0;
}

static void add_cost(void *context, const Expr *part) {
  const bool picks_a_source =
      expr_is_op(part, SCALAR_SELECT) && part->arguments[2]->kind != EXPR_CONSTANT;
  if (part->kind == EXPR_CALL || part->kind == EXPR_CHECK || expr_is_op(part, SCALAR_EXP) ||
      expr_is_fold(part) || picks_a_source)
    *(int *)context += LIGHT_COST + 1;
  else
    *(int *)context += part->argument_count > 0;
}

int expr_cost(const Expr *value) {
  int cost = 0;
  expr_visit(value, add_cost, &cost);
  return cost;
}
