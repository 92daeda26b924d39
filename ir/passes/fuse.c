/* Each node is computed in the epilogue of what it reads, inlined into what reads it, or starts a
 * kernel. The choice looks at forms and sizes, never at kinds of op. */
#include <stdlib.h>

#include "base/numbers.h"
#include "ir/passes/group.h"

enum {
  MOST_INLINED_COST = 256,
  SMALL_NODE = 1 << 14, /* a kernel for so few elements costs more than recomputing them */
  SHORT_ROW = 32,
  LARGEST_WINDOW = 1024
};

typedef struct {
  const Node *reader; /* the last one */
  int reader_count;
  int most_sources; /* that one of its readers has */
  bool feeds_contraction, feeds_variable;
  bool is_inlined;
} Use;

typedef struct {
  Grouping grouping;
  Use *uses; /* by node id */
} Fusion;

static void find_uses(Fusion *fusion) {
  FOR_EACH (item, fusion->grouping.program->nodes) {
    const Node *node = *item;
    const NodeList sources = node->value ? expr_sources(node->value) : (NodeList){0};
    FOR_EACH (source, sources) {
      Use *use = &fusion->uses[(*source)->id];
      fusion->grouping.sole_reader[(*source)->id] = use->reader_count++ ? NULL : node;
      use->reader = node;
      use->most_sources = (int)max64(use->most_sources, sources.count);
      use->feeds_contraction |= node->value->kind == EXPR_CONTRACT;
      use->feeds_variable |= !node->is_constant;
    }
  }
}

static const Expr *inline_read(void *context, const Expr *part) {
  const Fusion *fusion = context;
  return part->kind == EXPR_READ && fusion->uses[part->node->id].is_inlined ? read_inlined(part)
                                                                            : part;
}

/* The bits per element that the node's inputs take, small ones such as scales counted as less. */
static double source_bits(const Node *node) {
  const double volume = (double)shape_max_volume(&node->shape);
  const ExprList reads = expr_reads(node->value);
  double bits = 0;
  FOR_EACH (read, reads) {
    const Node *source = (*read)->node;
    const double share = (double)shape_max_volume(&source->shape) / volume;
    bits += dtype_info(source->type)->bits * (share < 1 ? share : 1);
  }
  return bits;
}

/* Such as a dequantization or a mask: cheaper to redo at each read than to store. */
static bool is_expansion(const Node *node) {
  return expr_cost(node->value) <= LIGHT_COST &&
         source_bits(node) <= 0.75 * dtype_info(node->type)->bits;
}

static bool is_better_inlined(const Node *node, const Use *use) {
  const int cost = expr_cost(node->value);
  if (node->is_constant && use->feeds_variable)
    return false;
  if (use->feeds_contraction)
    /* Matrix units want operands that are copied, not computed. */
    return cost <= LIGHT_COST && (!node->program->machine.has_matrix_units ||
                                  shape_max_volume(&node->shape) <= SMALL_NODE);
  const bool is_small = shape_max_volume(&node->shape) <= SMALL_NODE;
  if (use->reader_count > 1)
    return is_small
               ? cost <= 3 * LIGHT_COST && expr_reads(node->value).count <= MOST_INLINED_READS / 2
               : cost <= LIGHT_COST && source_bits(node) <= 1.25 * dtype_info(node->type)->bits;
  const Shape bound = expr_bound_shape(use->reader->value);
  const double volume = (double)shape_max_volume(&node->shape);
  const double reads =
      (double)shape_max_volume(&use->reader->shape) * (double)shape_max_volume(&bound);
  return cost <= MOST_INLINED_COST && expr_reads(node->value).count <= MOST_INLINED_READS &&
         (reads <= 4 * volume || cost <= LIGHT_COST || is_small);
}

static void place(Fusion *fusion, Node *node) {
  Use *use = &fusion->uses[node->id];
  node->value = expr_rewrite(node->value, inline_read, fusion);
  const bool can_inline = !node->is_output && !node->host && !expr_is_fold(node->value) &&
                          expr_sources(node->value).count * use->most_sources <= MOST_TENSORS;
  use->is_inlined = can_inline && is_expansion(node);
  if (use->is_inlined || group_join(&fusion->grouping, node))
    return;
  use->is_inlined = can_inline && is_better_inlined(node, use);
  if (!use->is_inlined)
    group_start(&fusion->grouping, node);
}

/* Short rows, and windows that overlap, are best folded by one work-item each. */
static bool is_window(const Kernel *kernel) {
  double rows = 1, columns = 1, largest = 0;
  for (int d = 0; d < kernel->domain.rank; d++)
    *(d < kernel->row_rank ? &rows : &columns) *= (double)kernel->domain.dims[d]->max;
  FOR_EACH (store, kernel->stores) {
    if ((double)shape_max_volume(&store->node->shape) > rows)
      return false;
    const Expr *read = largest_read(store->value);
    if (read && (double)shape_max_volume(&read->node->shape) > largest)
      largest = (double)shape_max_volume(&read->node->shape);
  }
  return columns <= SHORT_ROW || (columns <= LARGEST_WINDOW && rows * columns >= 2 * largest);
}

static Kernel *finished_kernel(const Fusion *fusion, const Group *group) {
  Arena *arena = fusion->grouping.program->arena;
  Kernel *kernel = arena_copy(arena, &group->kernel, 1, sizeof *kernel);
  kernel->stores.count = kernel->stores.capacity = 0;
  FOR_EACH (member, group->kernel.stores)
    if (member->node->is_output || fusion->grouping.is_stored[member->node->id])
      PUSH(arena, kernel->stores, *member);
  group_list_origins(&fusion->grouping, group, kernel);
  if (kernel->kind == KERNEL_REDUCTION && is_window(kernel)) {
    kernel->kind = KERNEL_POINTWISE;
    kernel->domain.rank = kernel->row_rank;
  }
  return kernel;
}

static int by_position(const void *a, const void *b) {
  return (*(Group *const *)a)->position - (*(Group *const *)b)->position;
}

void pass_fuse(Program *program) {
  Arena *arena = program->arena;
  Fusion fusion = {.grouping = {.program = program,
                                .group_of = NEW_ARRAY(arena, Group *, program->node_ids),
                                .sole_reader = NEW_ARRAY(arena, const Node *, program->node_ids),
                                .is_stored = NEW_ARRAY(arena, bool, program->node_ids)},
                   .uses = NEW_ARRAY(arena, Use, program->node_ids)};
  Grouping *grouping = &fusion.grouping;
  find_uses(&fusion);
  FOR_EACH (node, program->nodes)
    if ((*node)->parts.count)
      group_close_parts(grouping, *node);
    else if ((*node)->kind == NODE_COMPUTED && node_bytes(*node))
      place(&fusion, *node);

  if (grouping->groups.count)
    qsort(grouping->groups.items, (size_t)grouping->groups.count, sizeof(Group *), by_position);
  FOR_EACH (group, grouping->groups) {
    Kernel *kernel = finished_kernel(&fusion, *group);
    if (kernel->stores.count)
      PUSH(arena, program->kernels, kernel);
  }
  int kept = 0;
  FOR_EACH (node, program->nodes)
    if ((*node)->port >= 0 || grouping->is_stored[(*node)->id])
      program->nodes.items[kept++] = *node;
  program->nodes.count = kept;
  program->is_fused = true;
}
