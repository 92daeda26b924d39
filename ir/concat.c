#include "ir/concat.h"

/* More parts than this are joined in stages, which keeps expressions shallow and a kernel's
 * arguments few. */
enum { MOST_PARTS = 32 };

Node *concat_create(Node *const *parts, int count, int axis, DType type) {
  if (count > MOST_PARTS) {
    Node *const halves[] = {concat_create(parts, count / 2, axis, type),
                            concat_create(parts + count / 2, count - count / 2, axis, type)};
    return concat_create(halves, 2, axis, type);
  }
  Shape shape = parts[0]->shape;
  for (int i = 1; i < count; i++)
    shape.dims[axis] = index_add(shape.dims[axis], parts[i]->shape.dims[axis]);
  const Index *position = shape_axis(&shape, axis), *start = shape.dims[axis];
  const Index *source[LAYOUT_MAX_RANK];
  shape_axes(&shape, source);
  const Expr *value = NULL;
  for (int i = count - 1; i >= 0; i--) {
    start = index_sub(start, parts[i]->shape.dims[axis]);
    source[axis] = index_sub(position, start);
    const Index *mask = index_within(source[axis], parts[i]->shape.dims[axis]);
    value = value ? expr_where(mask, expr_read(parts[i], source), value)
                  : expr_read_masked(parts[i], source, mask);
  }
  return program_node(parts[0]->program, type, &shape, value);
}

/* If `value` selects the stretch of the axis that begins at `start`, its length; otherwise 0. */
static int64_t selected_length(const Expr *value, const Index *axis, int64_t start) {
  const Index *mask = expr_is_op(value, SCALAR_SELECT) ? value->arguments[0]->index : NULL;
  if (!mask || !axis->slots || mask->slots != axis->slots || mask->has_data)
    return 0;
  int64_t at[INDEX_SLOTS] = {0}, inside = start, outside = axis->max + 1;
  while (outside - inside > 1) {
    at[axis->slot] = inside + (outside - inside) / 2;
    *(index_evaluate(mask, at) ? &inside : &outside) = at[axis->slot];
  }
  const Index *length = index_constant(axis->pool, outside - start);
  return outside <= axis->max && mask == index_within(index_plus(axis, -start), length)
             ? length->max
             : 0;
}

static Slab slab_of(const Node *node, int dim, int64_t start, int64_t length, const Expr *arm) {
  Slab slab = {.shape = node->shape, .arm = arm};
  slab.shape.dims[dim] = index_constant(&node->program->indices, length);
  shape_axes(&slab.shape, slab.coords);
  slab.coords[dim] = index_plus(slab.coords[dim], start);
  const Substitution at = shape_substitution(&node->shape, slab.coords);
  slab.value = expr_substitute(arm, &at);
  return slab;
}

SlabList concat_slabs(const Node *node) {
  Arena *arena = node->program->arena;
  SlabList slabs = {0};
  for (int d = 0; node->value && !slabs.count && d < node->shape.rank; d++) {
    if (!index_is_constant(node->shape.dims[d]))
      continue;
    const Index *axis = shape_axis(&node->shape, d);
    const Expr *rest = node->value;
    int64_t start = 0;
    for (int64_t length; (length = selected_length(rest, axis, start)); start += length) {
      PUSH(arena, slabs, slab_of(node, d, start, length, rest->arguments[1]));
      rest = rest->arguments[2];
    }
    if (start)
      PUSH(arena, slabs, slab_of(node, d, start, node->shape.dims[d]->max - start, rest));
  }
  return slabs;
}
