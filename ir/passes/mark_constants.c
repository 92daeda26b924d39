#include "ir/passes/passes.h"

static bool varies_at_run_time(const Node *node) {
  uint64_t slots = node->value->slots;
  for (int d = 0; d < node->shape.rank; d++)
    slots |= node->shape.dims[d]->slots;

  return slots >> SLOT_EXTENTS || !reads_only_constants(node->value);
}

void pass_mark_constants(Program *program) {
  FOR_EACH (node, program->nodes)
    if ((*node)->kind == NODE_COMPUTED)
      (*node)->is_constant = !(*node)->is_output && !varies_at_run_time(*node);
}
