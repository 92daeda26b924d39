/* A blocked layout rounds dimensions up, and whoever writes the tensor writes that padding too. */
#include "ir/passes/passes.h"

/* The node's memory, seen as a tensor that includes the padding. */
static Node *padded_alias(Node *node) {
  Program *program = node->program;
  Node *alias = arena_copy(program->arena, node, 1, sizeof *node);
  Layout *layout = arena_copy(program->arena, node->layout, 1, sizeof *layout);
  for (int d = 0; d < layout->rank; d++) {
    layout->dims[d] = layout_padded_dim(layout, d);
    if (layout->dims[d] > node->layout->dims[d])
      alias->shape.dims[d] = index_constant(&program->indices, layout->dims[d]);
  }
  alias->id = program->node_ids++;
  alias->layout = layout;
  alias->host = node;
  alias->is_output = false;
  alias->port = -1;
  PUSH(program->arena, program->nodes, alias);
  return alias;
}

/* Gives the kernel a domain of this shape, less the dimensions that are 1 long. */
static void set_domain(Kernel *kernel, const Shape *shape, const Index **coords) {
  kernel->domain.rank = 0;
  for (int d = 0; d < shape->rank; d++) {
    coords[d] = index_constant(shape->dims[d]->pool, 0);
    if (shape->dims[d]->max > 1) {
      kernel->domain.dims[kernel->domain.rank++] = shape->dims[d];
      coords[d] = shape_axis(&kernel->domain, kernel->domain.rank - 1);
    }
  }
}

static bool only_fills_one_node(const Kernel *kernel) {
  const Store *store = &kernel->stores.items[0];
  bool does = kernel->kind == KERNEL_POINTWISE && kernel->stores.count == 1;
  for (int d = 0; d < store->node->shape.rank; d++)
    does &= store->coords[d]->kind == INDEX_VARIABLE || store->node->shape.dims[d]->max == 1;
  return does;
}

/* The kernel goes on over the padding, so that it still writes whole vectors. */
static void extend_over_padding(Kernel *kernel) {
  Store *store = &kernel->stores.items[0];
  Node *node = store->node;
  Store padded = {.node = padded_alias(node)};
  set_domain(kernel, &padded.node->shape, padded.coords);
  Substitution moved = {0};
  const Index *inside = index_constant(&node->program->indices, 1);
  for (int d = 0; d < node->shape.rank; d++) {
    substitution_set(&moved, store->coords[d], padded.coords[d]);
    if (padded.node->shape.dims[d] != node->shape.dims[d])
      inside = index_and(inside, index_less(padded.coords[d], node->shape.dims[d]));
  }
  padded.value = expr_where(inside, expr_substitute(store->value, &moved),
                            expr_integer(node->program, node->type, 0));
  *store = padded;
}

static void add_clearing_kernels(Node *node) {
  Program *program = node->program;
  Node *alias = padded_alias(node);
  for (int d = 0; d < node->shape.rank; d++) {
    const int64_t length = node->layout->dims[d], padding = alias->layout->dims[d] - length;
    if (!padding)
      continue;
    Shape slab = alias->shape;
    slab.dims[d] = index_constant(&program->indices, padding);
    Kernel *kernel = NEW(program->arena, Kernel);
    *kernel = (Kernel){.kind = KERNEL_POINTWISE, .is_constant = node->is_constant};
    Store store = {.node = alias, .value = expr_integer(program, node->type, 0)};
    set_domain(kernel, &slab, store.coords);
    store.coords[d] = index_plus(store.coords[d], length);
    PUSH(program->arena, kernel->stores, store);
    PUSH(program->arena, program->kernels, kernel);
  }
}

void pass_zero_padding(Program *program) {
  const KernelList kernels = program_take_kernels(program);
  FOR_EACH (kernel, kernels) {
    PUSH(program->arena, program->kernels, *kernel);
    FOR_EACH (store, (*kernel)->stores) {
      if (store->node->host || !layout_is_padded(store->node->layout))
        continue;
      if (only_fills_one_node(*kernel))
        extend_over_padding(*kernel);
      else
        add_clearing_kernels(store->node);
    }
  }
}
