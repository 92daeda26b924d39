#include "ir/passes/passes.h"

/* A view costs nothing to read through: it moves or widens elements, or makes them from indices. */
static bool is_view(const Node *node) {
  if (node->kind != NODE_COMPUTED)
    return false;
  const Expr *value = node->value;
  if (value->kind == EXPR_READ)
    return dtype_holds(node->type, value->node->type);
  return value->kind == EXPR_CONSTANT || value->kind == EXPR_INDEX;
}

static const Expr *through_views(void *context, const Expr *part) {
  (void)context;
  return part->kind == EXPR_READ && is_view(part->node) ? read_inlined(part) : part;
}

/* Makes `node` a view of an earlier node with the same definition, if there is one. */
static void merge_with_twin(Node *node, Table *definitions) {
  uintptr_t key[LAYOUT_MAX_RANK + 2] = {(uintptr_t)node->value, node->type};
  for (int d = 0; d < node->shape.rank; d++)
    key[2 + d] = (uintptr_t)node->shape.dims[d];
  void **twin = table_at(definitions, node->program->arena, key,
                         (size_t)(2 + node->shape.rank) * sizeof *key);
  if (!*twin) {
    *twin = node;
    return;
  }
  node->value = read_whole(*twin);
  node->sources = expr_sources(node->value);
  node->origin = NULL;
}

static void drop_unread(Program *program) {
  bool *is_read = NEW_ARRAY(program->arena, bool, program->node_ids);
  NodeList *nodes = &program->nodes;
  for (int i = nodes->count - 1; i >= 0; i--) {
    const Node *node = nodes->items[i];
    if (node->value && (is_read[node->id] || node->is_output)) {
      const ExprList reads = expr_reads(node->value);
      FOR_EACH (read, reads)
        is_read[(*read)->node->id] = true;
    }
  }
  int kept = 0;
  FOR_EACH (node, *nodes)
    if (is_read[(*node)->id] || (*node)->port >= 0)
      nodes->items[kept++] = *node;
  nodes->count = kept;
}

void pass_canonicalize(Program *program) {
  Table definitions = {0};
  FOR_EACH (item, program->nodes) {
    Node *node = *item;
    if (node->kind != NODE_COMPUTED)
      continue;
    node->value = expr_rewrite(node->value, through_views, NULL);
    if (!is_view(node))
      merge_with_twin(node, &definitions);
  }
  drop_unread(program);
}
