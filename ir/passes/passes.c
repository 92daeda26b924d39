#include "ir/passes/passes.h"

static bool visit_nodes(Program *program, void (*visit)(void *context, Node *node), void *context) {
  const NodeList nodes = program->nodes;
  program->nodes = (NodeList){0};
  bool has_changed = false;
  FOR_EACH (node, nodes) {
    const Expr *before = (*node)->value;
    program->origin = (*node)->origin;
    if ((*node)->kind == NODE_COMPUTED)
      visit(context, *node);
    has_changed |= (*node)->value != before;
    PUSH(program->arena, program->nodes, *node);
  }
  return has_changed || program->nodes.count != nodes.count;
}

static void visit_without_context(void *visit, Node *node) {
  (*(void (**)(Node *))visit)(node);
}

void program_revisit(Program *program, void (*visit)(Node *node)) {
  visit_nodes(program, visit_without_context, &visit);
}

void program_rewrite(Program *program, void (*visit)(void *context, Node *node), void *context) {
  if (!visit_nodes(program, visit, context))
    return;
  pass_canonicalize(program);
  pass_mark_constants(program);
}

NodeList *program_readers(const Program *program) {
  NodeList *readers = NEW_ARRAY(program->arena, NodeList, program->node_ids);
  FOR_EACH (node, program->nodes) {
    const NodeList sources = (*node)->value ? expr_sources((*node)->value) : (*node)->parts;
    FOR_EACH (source, sources)
      PUSH(program->arena, readers[(*source)->id], *node);
  }
  return readers;
}

const Expr *tabulated(const char *name, const Axes *axes, DType type, const Expr *value) {
  const Axes used = axes_used_by(axes, value);
  if (value->kind == EXPR_CONSTANT || used.count > LAYOUT_MAX_RANK)
    return value;
  Shape shape = {.rank = used.count};
  Substitution in_node = {0};
  for (int d = 0; d < used.count; d++) {
    shape.dims[d] = used.extents[d];
    substitution_set(&in_node, used.variables[d], shape_axis(&shape, d));
  }
  Node *node = program_node(value->program, type, &shape, expr_substitute(value, &in_node));
  node->name = name;
  return expr_read(node, used.variables);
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
  expr_visit_quickly(&value, 1, add_cost, &cost);
  return cost;
}
