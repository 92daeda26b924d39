#include "ir/program.h"

#include "ir/halo.h"

Program *program_create(Arena *arena) {
  Program *program = NEW(arena, Program);
  program->arena = arena;
  program->indices.arena = arena;
  return program;
}

const Index *program_extent(Program *program, int number, int64_t bound) {
  const char *name = formatted(program->arena, "extent%d", number);
  return program->extents[number - 1] =
             index_variable(&program->indices, SLOT_EXTENTS + number - 1, name, 1, bound);
}

static Node *add_node(Program *program, NodeKind kind, DType type, const Shape *shape) {
  Node *node = NEW(program->arena, Node);
  *node = (Node){.kind = kind,
                 .id = program->node_ids++,
                 .program = program,
                 .name = program->origin ? program->origin->identifier : "src",
                 .origin = program->origin,
                 .type = type,
                 .shape = *shape,
                 .port = -1};
  PUSH(program->arena, program->nodes, node);
  return node;
}

static void add_port(Program *program, uint64_t id, Node *node, const Layout *layout) {
  node->port = program->ports.count;
  node->layout = layout ? arena_copy(program->arena, layout, 1, sizeof *layout) : NULL;
  node->place = (Place){BUFFER_PORT, node->port, 0};
  PUSH(program->arena, program->ports, (Port){id, node});
}

Node *program_input(Program *program, uint64_t id, DType type, const Shape *shape,
                    const Layout *layout, clgen_property property) {
  Node *node =
      add_node(program, property == CLGEN_HOST_SCALAR ? NODE_HOST_SCALAR : NODE_INPUT, type, shape);
  node->is_constant = property == CLGEN_CONSTANT;
  add_port(program, id, node, layout);
  return node;
}

void program_output(Program *program, uint64_t id, Node *node, const Layout *layout) {
  if (node->kind != NODE_COMPUTED || node->is_output || expr_is_fold(node->value)) {
    const Index *axes[LAYOUT_MAX_RANK];
    shape_axes(&node->shape, axes);
    const Origin *origin = node->origin;
    node = program_node(program, node->type, &node->shape, expr_read(node, axes));
    node->origin = origin;
  }
  node->is_output = true;
  node->name = "dst";
  add_port(program, id, node, layout);
}

Node *program_literal(Program *program, DType type, const Shape *shape, const void *elements) {
  Node *node = add_node(program, NODE_LITERAL, type, shape);
  node->elements = arena_copy(program->arena, elements, (size_t)node_bytes(node), 1);
  node->is_constant = true;
  node->layout = shape_layout(program->arena, type, shape, NULL);
  return node;
}

Node *program_node(Program *program, DType type, const Shape *shape, const Expr *value) {
  /* Rounding a float is up to whoever stores it. An integer has to saturate even when inlined. */
  const DType held_as = dtype_is_float(type) ? CLGEN_F32 : type;
  if (expr_is_fold(value) && (type != value->type)) {
    const Index *axes[LAYOUT_MAX_RANK];
    shape_axes(shape, axes);
    value = expr_read(program_node(program, value->type, shape, value), axes);
  }
  Node *node = add_node(program, NODE_COMPUTED, type, shape);
  node->value = expr_cast(value, held_as);
  node->sources = expr_sources(value);
  return node;
}

const Index *shape_axis(const Shape *shape, int dim) {
  static const char *const names[LAYOUT_MAX_RANK] = {"i0",  "i1",  "i2",  "i3", "i4",  "i5",
                                                     "i6",  "i7",  "i8",  "i9", "i10", "i11",
                                                     "i12", "i13", "i14", "i15"};
  const Index *extent = shape->dims[dim];
  return index_variable(extent->pool, SLOT_AXES + dim, names[dim], 0,
                        extent->max ? extent->max - 1 : 0);
}

void shape_axes(const Shape *shape, const Index **axes) {
  for (int d = 0; d < shape->rank; d++)
    axes[d] = shape_axis(shape, d);
}

Substitution shape_substitution(const Shape *shape, const Index *const *coords) {
  Substitution substitution = {0};
  for (int d = 0; d < shape->rank; d++) {
    const Index *axis = shape_axis(shape, d);
    if (coords[d] != axis)
      substitution_set(&substitution, axis, coords[d]);
  }
  return substitution;
}

const Layout *shape_layout(Arena *arena, DType type, const Shape *shape, const int *order) {
  int64_t dims[LAYOUT_MAX_RANK];
  for (int d = 0; d < shape->rank; d++)
    dims[d] = shape->dims[d]->max;
  Layout *layout = NEW(arena, Layout);
  *layout = layout_dense(type, shape->rank, dims, order);
  return layout;
}

const Expr *read_inlined(const Expr *read) {
  const Node *node = read->node;
  const Substitution at = shape_substitution(&node->shape, read->coords);
  return expr_where(read->mask, expr_substitute(node->value, &at),
                    expr_integer(node->program, node->type, 0));
}

ExprList expr_reads(const Expr *a) {
  ExprList reads = {0};
  expr_collect(a, EXPR_READ, &reads);
  return reads;
}

NodeList expr_sources(const Expr *a) {
  const ExprList reads = expr_reads(a);
  NodeList sources = {0};
  FOR_EACH (read, reads) {
    bool is_new = true;
    FOR_EACH (source, sources)
      is_new &= *source != (*read)->node;
    if (is_new)
      PUSH(a->program->arena, sources, (*read)->node);
  }
  return sources;
}

bool read_invert(const Expr *read, const Shape *shape, const Index **coords) {
  if (!index_is(read->mask, 1) || read->slots & BOUND_SLOTS ||
      shape_max_volume(shape) != shape_max_volume(&read->node->shape))
    return false;
  View view = {.shape = *shape, .tensor = read->node->shape, .mask = read->mask};
  shape_axes(shape, view.axes);
  for (int d = 0; d < view.tensor.rank; d++)
    view.coords[d] = read->coords[d];
  const Index *own[LAYOUT_MAX_RANK];
  shape_axes(&view.tensor, own);
  return view_invert(&view, own, coords);
}

int64_t node_bytes(const Node *node) {
  return dtype_bytes(node->type, shape_max_volume(&node->shape));
}

const Index *read_offset(const Expr *read) {
  return layout_offset(read->node->layout, &read->program->indices, read->coords);
}

const Index *store_offset(const Store *store) {
  return layout_offset(store->node->layout, &store->node->program->indices, store->coords);
}

Store store_substitute(const Store *store, const Substitution *substitution) {
  Store result = {.node = store->node, .value = expr_substitute(store->value, substitution)};
  for (int d = 0; d < store->node->shape.rank; d++)
    result.coords[d] = index_substitute(store->coords[d], substitution);
  return result;
}

ExprList kernel_collect(const Kernel *kernel, ExprKind kind) {
  const Expr *roots[kernel->stores.count + 1];
  int count = 0;
  if (kernel->halo)
    roots[count++] = kernel->halo->product->stores.items[0].value;
  FOR_EACH (store, kernel->stores)
    roots[count++] = store->value;
  return expr_collect_all(roots, count, kind);
}
