#include "ir/halo.h"

#define BROKEN(...) (error_set(__VA_ARGS__), error_prefix("internal error"), CLGEN_UNSUPPORTED)

/* A part that is assembled itself is checked wherever it is read. */
static bool is_available(const Node *node, const Table *available) {
  bool is = node->kind != NODE_COMPUTED || node->parts.count || table_get(available, node);
  FOR_EACH (part, node->parts)
    is &= (*part)->parts.count || table_get(available, *part);
  return is;
}

static Status verify_value(const Node *node, const Expr *value, const Shape *domain,
                           const Table *available) {
  uint64_t allowed = ~UINT64_C(0) << SLOT_EXTENTS;
  for (int d = 0; d < domain->rank; d++)
    allowed |= shape_axis(domain, d)->slots;
  if (value->slots & ~allowed)
    return BROKEN("%%%d uses a variable that nothing binds", node->id);
  if (value->type != dtype_info(node->type)->computed_as)
    return BROKEN("%%%d has a value of another type", node->id);
  const ExprList reads = expr_reads(value);
  FOR_EACH (read, reads)
    if (!is_available((*read)->node, available))
      return BROKEN("%%%d reads %%%d before it is computed", node->id, (*read)->node->id);
  return CLGEN_OK;
}

static Status verify_kernel(const Program *program, const Kernel *kernel, Table *available) {
  if (kernel->halo)
    TRY(verify_kernel(program, kernel->halo->product, available));
  FOR_EACH (store, kernel->stores) {
    TRY(verify_value(store->node, store->value, &kernel->domain, available));
    if (store->node->is_constant != kernel->is_constant)
      return BROKEN("%%%d is computed in the wrong phase", store->node->id);
  }
  FOR_EACH (store, kernel->stores) {
    table_set(available, program->arena, store->node, kernel);
    if (store->node->host)
      table_set(available, program->arena, store->node->host, kernel);
  }
  return CLGEN_OK;
}

Status program_verify(const Program *program) {
  Table available = {0};
  FOR_EACH (kernel, program->kernels)
    if ((*kernel)->is_constant)
      TRY(verify_kernel(program, *kernel, &available));
  FOR_EACH (kernel, program->kernels)
    if (!(*kernel)->is_constant)
      TRY(verify_kernel(program, *kernel, &available));
  if (!program->is_fused)
    FOR_EACH (node, program->nodes) {
      if ((*node)->value)
        TRY(verify_value(*node, (*node)->value, &(*node)->shape, &available));
      table_set(&available, program->arena, *node, *node);
    }
  FOR_EACH (port, program->ports)
    if (port->node->is_output && node_bytes(port->node) && !is_available(port->node, &available))
      return BROKEN("nothing computes tensor %" PRIu64, port->id);
  return CLGEN_OK;
}
