#include "ir/passes/epilogue.h"

enum { LONGEST_EPILOGUE = 8 };

Epilogue epilogue_start(Node *sum) {
  Epilogue epilogue = {sum, sum, .value = read_whole(sum), .source = read_whole(sum)};
  shape_axes(&sum->shape, epilogue.coords);
  return epilogue;
}

/* NULL unless there is exactly one. */
static const Expr *variable_read(const Node *node) {
  const ExprList reads = expr_reads(node->value);
  const Expr *found = NULL;
  FOR_EACH (read, reads) {
    if ((*read)->node->is_constant)
      continue;
    if (found)
      return NULL;
    found = *read;
  }
  return found;
}

bool epilogue_extend(Epilogue *epilogue, const NodeList *readers) {
  const Node *last = epilogue->last;
  if (last->is_output || readers[last->id].count != 1 || epilogue->length == LONGEST_EPILOGUE)
    return false;
  Node *next = readers[last->id].items[0];
  const Expr *read = expr_is_fold(next->value) ? NULL : variable_read(next);
  const Index *coords[LAYOUT_MAX_RANK];
  if (!read || read->node != last || !read_invert(read, &next->shape, coords))
    return false;

  const Substitution in_sum = shape_substitution(&last->shape, epilogue->coords);
  for (int d = 0; d < next->shape.rank; d++)
    epilogue->coords[d] = index_substitute(coords[d], &in_sum);
  const Substitution at = shape_substitution(&next->shape, epilogue->coords);
  Table earlier = {0};
  table_set(&earlier, next->program->arena, expr_substitute(read, &at), epilogue->value);
  epilogue->value = expr_swap_parts(expr_substitute(next->value, &at), &earlier);
  const Substitution in_next = shape_substitution(&last->shape, read->coords);
  epilogue->source = expr_substitute(epilogue->source, &in_next);
  epilogue->last = next;
  epilogue->length++;
  return true;
}

void epilogue_replace(const Epilogue *epilogue, const Expr *read) {
  Node *last = epilogue->last;
  Program *program = last->program;
  /* A copy that is never computed keeps the chain's ops in the header of the new node's kernel. */
  Node *former = arena_copy(program->arena, last, 1, sizeof *last);
  former->id = program->node_ids++;
  PUSH(program->arena, read->node->sources, former);
  const Substitution in_last = shape_substitution(&epilogue->sum->shape, epilogue->source->coords);
  last->value = expr_substitute(read, &in_last);
  last->origin = NULL;
  last->sources = expr_sources(last->value);
}

int weights_argument(const Node *node) {
  const Expr *value = node->value;
  if (!value || value->kind != EXPR_CONTRACT || !node_bytes(node))
    return -1;
  const bool is_first = reads_only_constants(value->arguments[0]);
  return is_first == reads_only_constants(value->arguments[1]) ? -1 : !is_first;
}

void hoist_constants(Program *program) {
  const NodeList nodes = program->nodes;
  program->nodes = (NodeList){0};
  for (int is_variable = 0; is_variable < 2; is_variable++)
    FOR_EACH (node, nodes)
      if (((*node)->kind == NODE_COMPUTED && !(*node)->is_constant) == is_variable)
        PUSH(program->arena, program->nodes, *node);
}
