/* A concatenation whose parts come out of kernels anyway needs none of its own: each part lives in
 * its stretch of the whole. The last and largest goes first, so that the earlier ones of a DenseNet
 * block, nested or not, turn out to be stretches of it too. */
#include "ir/concat.h"
#include "ir/passes/passes.h"

typedef struct {
  const NodeList *readers;
  bool *has_kernel; /* by node id: whether some kernel will have each element in hand */
} Assembly;

static bool has_kernel(const Assembly *assembly, const Node *node) {
  const ExprList reads = expr_reads(node->value);
  const bool is_concat = concat_slabs(node).count > 0;
  bool has = expr_is_fold(node->value) || (is_concat && reads.count > MOST_INLINED_READS);
  FOR_EACH (read, reads) {
    const int64_t volume = shape_max_volume(&(*read)->node->shape);
    has |= assembly->has_kernel[(*read)->node->id] &&
           (volume == shape_max_volume(&node->shape) ||
            (is_concat && volume < shape_max_volume(&node->shape)));
  }
  return has && !node->is_constant;
}

static const Index *const *substituted(const Node *root, const Index *const *coords,
                                       const Shape *shape, const Index *const *at) {
  const Index **result = NEW_ARRAY(root->program->arena, const Index *, root->shape.rank);
  const Substitution substitution = shape_substitution(shape, at);
  for (int d = 0; d < root->shape.rank; d++)
    result[d] = index_substitute(coords[d], &substitution);
  return result;
}

/* `coords` is in `whole`, which may have a host itself. */
static void move_into(Node *part, Node *whole, const Index *const *coords) {
  part->host = whole->host ? whole->host : whole;
  const Index *own[LAYOUT_MAX_RANK];
  shape_axes(&whole->shape, own);
  part->host_coords =
      substituted(part->host, whole->host ? whole->host_coords : own, &whole->shape, coords);
}

static bool is_strided(const Index *coord, const Shape *shape) {
  int64_t stride = 0;
  for (int d = 0; d < shape->rank; d++)
    if (index_uses(coord, shape_axis(shape, d)) &&
        (!index_stride(coord, shape_axis(shape, d), &stride) || stride < 0))
      return false;
  return !(coord->slots >> SLOT_EXTENTS);
}

/* Lets the node that the slab shows live there, if strides can say where its elements are. */
static bool adopt(Node *whole, const Slab *slab) {
  Node *part = slab->value->node;
  const Index *in_slab[LAYOUT_MAX_RANK];
  if (!part || part->kind != NODE_COMPUTED || part->is_constant || part->is_output || part->host ||
      part->type != whole->type || !read_invert(slab->value, &slab->shape, in_slab))
    return false;
  const Index *const *coords = substituted(whole, slab->coords, &slab->shape, in_slab);
  for (int d = 0; d < whole->shape.rank; d++)
    if (!is_strided(coords[d], &part->shape))
      return false;
  move_into(part, whole, coords);
  return true;
}

/* Whether the parts already lie in one host just as they would in the concatenation. The halves
 * in which a long one is joined may do so too. */
static bool assemble_in_host(Node *whole, const SlabList *slabs, bool is_outer) {
  FOR_EACH (slab, *slabs) {
    Node *part = slab->value->node;
    const SlabList inner = part && !part->host && is_outer ? concat_slabs(part) : (SlabList){0};
    if (inner.count)
      assemble_in_host(part, &inner, false);
  }
  const Expr *first = slabs->items[0].arm;
  Node *host = first->node ? first->node->host : NULL;
  if (!host || whole->host || whole->is_output || host->type != whole->type)
    return false;
  const Index *const *coords =
      substituted(host, first->node->host_coords, &first->node->shape, first->coords);
  FOR_EACH (slab, *slabs) {
    const Node *part = slab->value->node;
    if (!part || part->host != host || !index_is(slab->value->mask, 1))
      return false;
    const Index *const *wanted = substituted(host, coords, &whole->shape, slab->coords);
    const Index *const *actual =
        substituted(host, part->host_coords, &part->shape, slab->value->coords);
    for (int d = 0; d < host->shape.rank; d++)
      if (wanted[d] != actual[d] || !is_strided(coords[d], &whole->shape))
        return false;
  }
  whole->host = host;
  whole->host_coords = coords;
  FOR_EACH (slab, *slabs)
    PUSH(whole->program->arena, whole->parts, slab->value->node);
  whole->value = NULL;
  return true;
}

/* Selects cost one kernel, or none inside pointwise code. A part with no kernel costs one too. */
static bool pays(const Assembly *assembly, const Node *whole, const SlabList *slabs) {
  int copies = 0;
  FOR_EACH (slab, *slabs) {
    const Node *part = slab->value->node;
    const Index *coords[LAYOUT_MAX_RANK];
    copies +=
        !part || !assembly->has_kernel[part->id] || !read_invert(slab->value, &slab->shape, coords);
  }
  const NodeList *readers = &assembly->readers[whole->id];
  const bool can_stay_inside = !whole->is_output && !whole->host && slabs->count == 2 &&
                               readers->count == 1 && readers->items[0]->value &&
                               readers->items[0]->value->kind != EXPR_CONTRACT;
  return copies <= !can_stay_inside;
}

static void assemble(const Assembly *assembly, Node *whole) {
  Program *program = whole->program;
  const SlabList slabs = concat_slabs(whole);
  int64_t strides[LAYOUT_MAX_RANK];
  if (!slabs.count || whole->is_constant || !node_bytes(whole) ||
      dtype_info(whole->type)->bits < 8 ||
      (whole->layout &&
       (layout_is_padded(whole->layout) || !layout_strides(whole->layout, strides))))
    return;
  if (assemble_in_host(whole, &slabs, true) || !pays(assembly, whole, &slabs))
    return;
  program->origin = whole->origin;
  FOR_EACH (slab, slabs) {
    Node *part = slab->value->node;
    if (!adopt(whole, slab)) {
      part = program_node(program, whole->type, &slab->shape, slab->value);
      move_into(part, whole, slab->coords);
    }
    PUSH(program->arena, whole->parts, part);
  }
  whole->value = NULL;
}

void pass_assemble_concats(Program *program) {
  const int first_copy = program->node_ids;
  const Assembly assembly = {program_readers(program), NEW_ARRAY(program->arena, bool, first_copy)};
  const NodeList nodes = program->nodes;
  FOR_EACH (node, nodes)
    assembly.has_kernel[(*node)->id] = (*node)->value && has_kernel(&assembly, *node);
  program->nodes = (NodeList){0};
  NodeList pending = {0};
  FOR_EACH (node, nodes)
    PUSH(program->arena, pending, *node);
  while (pending.count) {
    Node *whole = pending.items[--pending.count];
    if (whole->parts.count)
      continue;
    assemble(&assembly, whole);
    FOR_EACH (part, whole->parts)
      if ((*part)->id < first_copy)
        PUSH(program->arena, pending, *part);
  }

  /* The copies go before their wholes. */
  program->nodes = (NodeList){0};
  FOR_EACH (node, nodes) {
    FOR_EACH (part, (*node)->parts)
      if ((*part)->id >= first_copy)
        PUSH(program->arena, program->nodes, *part);
    PUSH(program->arena, program->nodes, *node);
  }
}
