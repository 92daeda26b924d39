/* A node joins a group by inverting one of its reads. If y[i, j] = relu(x[j, i]), and the group
 * has x[a, b] at point (a, b) of its domain, then it can have y[b, a] there too. */
#include "ir/passes/group.h"

#include <string.h>

enum { MOST_MEMBERS = 96 };

/* A group as it would be with the node in it. */
typedef struct {
  Grouping *grouping;
  Group *group;
  Kernel kernel;
  bool stays_alone; /* absorbs no other group */
  VECTOR(Group *) absorbed;
  Table values; /* of members, by the reads that ask for them */
} Trial;

static Shape columns_of(const Kernel *kernel) {
  Shape columns = {0};
  for (int d = kernel->row_rank; d < kernel->domain.rank; d++)
    columns.dims[columns.rank++] = kernel->domain.dims[d];
  return columns;
}

static uint64_t slots_of(const Index *const *coords, int count) {
  uint64_t slots = 0;
  for (int i = 0; i < count; i++)
    slots |= coords[i]->slots;
  return slots;
}

static bool is_once_a_row(const Kernel *kernel, const Store *member) {
  return column_slots(kernel) &&
         !(slots_of(member->coords, member->node->shape.rank) & column_slots(kernel));
}

static const Store *member_of(const Kernel *kernel, const Node *node) {
  FOR_EACH (member, kernel->stores)
    if (member->node == node)
      return member;
  return NULL;
}

/* Solves coords(axes) = target for the axes that `coords` uses, and lists the others. */
static bool solve(const Axes *axes, const Node *node, const Index *const *coords,
                  const Index *const *target, Substitution *solution, Axes *unused) {
  if (axes->count > LAYOUT_MAX_RANK)
    return false;
  View view = {.tensor = node->shape, .mask = index_constant(&node->program->indices, 1)};
  memcpy(view.coords, coords, (size_t)node->shape.rank * sizeof(const Index *));
  const uint64_t used = slots_of(coords, node->shape.rank);
  for (int i = 0; i < axes->count; i++)
    if (axes->variables[i]->slots & used) {
      view.axes[view.shape.rank] = axes->variables[i];
      view.shape.dims[view.shape.rank++] = axes->extents[i];
    } else {
      axes_add(unused, axes->variables[i], axes->extents[i]);
    }
  const Index *values[LAYOUT_MAX_RANK];
  if (!view_invert(&view, target, values))
    return false;
  for (int i = 0; i < view.shape.rank; i++)
    substitution_set(solution, view.axes[i], values[i]);
  return true;
}

/* Lets axes that a row's result is broadcast along be the row's columns. */
static bool spread_over_columns(const Kernel *kernel, const Axes *axes, Substitution *solution) {
  IndexPool *pool = axes->extents[0]->pool;
  const Shape columns = columns_of(kernel);
  if (shape_volume(pool, &columns) != axes_volume(pool, axes))
    return false;
  Shape shape = {.rank = axes->count};
  memcpy(shape.dims, axes->extents, (size_t)axes->count * sizeof(const Index *));
  const Index *domain[LAYOUT_MAX_RANK], *values[LAYOUT_MAX_RANK];
  shape_axes(&kernel->domain, domain);
  shape_reindex(pool, &columns, domain + kernel->row_rank, &shape, values);
  for (int i = 0; i < axes->count; i++)
    substitution_set(solution, axes->variables[i], values[i]);
  return true;
}

/* Whether the solution takes `axes` to the kernel's columns, one for one. */
static bool matches_columns(const Kernel *kernel, const Axes *axes, const Substitution *solution) {
  const Shape columns = columns_of(kernel);
  bool matches = kernel->kind == KERNEL_REDUCTION && axes->count == columns.rank;
  for (int i = 0; matches && i < axes->count; i++)
    matches = axes->extents[i] == columns.dims[i] &&
              index_substitute(axes->variables[i], solution) ==
                  shape_axis(&kernel->domain, kernel->row_rank + i);
  return matches;
}

/* Two products in one kernel pay when they load an operand once between them. */
static bool share_an_operand(const Kernel *kernel, const Kernel *other) {
  const ExprList ours = kernel_collect(kernel, EXPR_CONTRACT);
  const ExprList theirs = kernel_collect(other, EXPR_CONTRACT);
  if (ours.count != 1 || theirs.count != 1)
    return false;
  const Expr *a = ours.items[0], *b = theirs.items[0];
  const Shape a_depth = expr_bound_shape(a), b_depth = expr_bound_shape(b);
  bool is_alike = shape_equal(&a_depth, &b_depth);
  for (int i = 0; i < 2; i++)
    is_alike &= a->operand_types[i] == b->operand_types[i] &&
                a->arguments[i]->slots == b->arguments[i]->slots;
  return is_alike && (a->arguments[0] == b->arguments[0] || a->arguments[1] == b->arguments[1]);
}

/* Takes in a whole other group, given a one-to-one read of one of its members. */
static void try_absorb(Trial *trial, Group *other, const Expr *read) {
  Kernel *kernel = &trial->kernel;
  const Kernel *theirs = &other->kernel;
  if (other->is_read || theirs->kind == KERNEL_ATTENTION ||
      theirs->is_constant != kernel->is_constant ||
      (theirs->kind != KERNEL_POINTWISE && theirs->kind != kernel->kind))
    return;
  const Store *member = member_of(theirs, read->node);
  const Axes axes = axes_of_shape(&theirs->domain);
  Substitution moved = {0};
  Axes columns = {0};
  if (!member || !solve(&axes, read->node, member->coords, read->coords, &moved, &columns))
    return;
  if (theirs->kind == KERNEL_REDUCTION &&
      !(columns.count && !(read->slots & column_slots(kernel)) &&
        spread_over_columns(kernel, &columns, &moved) && matches_columns(kernel, &columns, &moved)))
    return;

  Kernel joined = {.kind = theirs->kind};
  Arena *arena = trial->grouping->program->arena;
  FOR_EACH (store, theirs->stores)
    PUSH(arena, joined.stores, store_substitute(store, &moved));
  if (theirs->kind == KERNEL_CONTRACTION && !share_an_operand(kernel, &joined))
    return;
  FOR_EACH (store, joined.stores)
    PUSH(arena, kernel->stores, *store);
  PUSH(arena, trial->absorbed, other);
  table_set(&trial->values, arena, read, member_of(kernel, read->node)->value);
}

/* Whether the read takes each element of its node once as the reader iterates. */
static bool is_one_to_one(const Node *reader, const Expr *read) {
  const Axes axes = axes_of_fold(&reader->shape, reader->value);
  const Index *own[LAYOUT_MAX_RANK];
  shape_axes(&read->node->shape, own);
  Axes unused = {0};
  return index_is(read->mask, 1) &&
         solve(&axes, read->node, read->coords, own, &(Substitution){0}, &unused);
}

/* Finds the value of each read of a member. False if one is at another point of the domain. */
static bool resolve_reads(Trial *trial, const Node *node, const Substitution *placement) {
  const Grouping *grouping = trial->grouping;
  const ExprList reads = expr_reads(node->value);
  FOR_EACH (original, reads) {
    Group *other = grouping->group_of[(*original)->node->id];
    const Expr *read = expr_substitute(*original, placement);
    if (!other || read->kind != EXPR_READ || trial->stays_alone)
      continue;
    /* A result for each row may be broadcast along the row; nothing else may be. */
    const uint64_t broadcast = ((UINT64_C(1) << trial->kernel.domain.rank) - 1) & ~read->slots;
    if (!member_of(&trial->kernel, read->node) &&
        (!broadcast || broadcast == column_slots(&trial->kernel)) && is_one_to_one(node, *original))
      try_absorb(trial, other, read);
  }
  FOR_EACH (original, reads) {
    const Expr *read = expr_substitute(*original, placement);
    const Store *member = read->node ? member_of(&trial->kernel, read->node) : NULL;
    if (!member || table_get(&trial->values, read))
      continue;
    if (read != expr_read(member->node, member->coords))
      return false;
    table_set(&trial->values, grouping->program->arena, read, member->value);
  }
  return true;
}

static const Expr *value_in_domain(Trial *trial, const Node *node, const Substitution *placement) {
  const Expr *value = node->value;
  if (value->kind != EXPR_REDUCE || fold_is_nested(value))
    return expr_swap_parts(expr_substitute(value, placement), &trial->values);
  const Expr *term =
      expr_swap_parts(expr_substitute(value->arguments[0], placement), &trial->values);
  const Index *domain[LAYOUT_MAX_RANK];
  shape_axes(&trial->kernel.domain, domain);
  return expr_fold_like(value, value->bound_count, domain + trial->kernel.row_rank,
                        value->bound_extents, &term);
}

/* Whether the folds are what KERNEL_ATTENTION promises. */
static bool is_one_attention(const Kernel *kernel) {
  ExprList folds = kernel_collect(kernel, EXPR_CONTRACT);
  FOR_EACH (store, kernel->stores)
    expr_collect(store->value, EXPR_REDUCE, &folds);
  int scores = 0, tops = 0, totals = 0, outputs = 0;
  const Shape keys = expr_bound_shape(folds.items[folds.count - 1]);
  FOR_EACH (item, folds) {
    const Expr *fold = *item;
    const Shape own = expr_bound_shape(fold);
    /* The maximum is found first, so it cannot depend on the sum. */
    ExprList inner = {0};
    if (fold->op == SCALAR_MAX)
      expr_collect(fold->arguments[0], EXPR_REDUCE, &inner);
    if (inner.count || (fold_is_nested(fold) && !shape_equal(&own, &keys)))
      return false;
    (*(!fold_is_nested(fold)         ? &scores
       : fold->kind == EXPR_CONTRACT ? &outputs
       : fold->op == SCALAR_MAX      ? &tops
                                     : &totals))++;
  }
  return scores <= MOST_SCORES && tops <= 1 && totals <= 1 && outputs <= 1;
}

/* At the most: a member may yet be stored unless its one reader is a member too. */
static int tensor_count(const Trial *trial) {
  const Node *newest = trial->kernel.stores.items[trial->kernel.stores.count - 1].node;
  int count = kernel_collect(&trial->kernel, EXPR_READ).count;
  FOR_EACH (member, trial->kernel.stores) {
    const Node *node = member->node, *reader = trial->grouping->sole_reader[node->id];
    count += node->is_output || node->host || !reader ||
             (reader != newest && trial->grouping->group_of[reader->id] != trial->group);
  }
  return count;
}

static bool is_too_large(const Trial *trial) {
  const Kernel *kernel = &trial->kernel;
  if (kernel->stores.count <= 1)
    return false;
  if (kernel->kind == KERNEL_ATTENTION && !is_one_attention(kernel))
    return true;
  return kernel->stores.count > MOST_MEMBERS || tensor_count(trial) > MOST_TENSORS;
}

static void keep_in_memory(Grouping *grouping, const Node *node) {
  grouping->is_stored[node->id] = true;
  if (grouping->group_of[node->id])
    grouping->group_of[node->id]->is_read = true;
}

/* The group has to run after all that it reads, and before all that reads it. */
static bool commit(Trial *trial, const ExprList *outside_reads) {
  Grouping *grouping = trial->grouping;
  Group *group = trial->group;
  bool must_move = false;
  FOR_EACH (other, trial->absorbed)
    must_move |= (*other)->position > group->position;
  FOR_EACH (read, *outside_reads) {
    const Group *source = grouping->group_of[(*read)->node->id];
    must_move |= source && source->position > group->position &&
                 source->kernel.is_constant == group->kernel.is_constant;
  }
  if (must_move && group->is_read)
    return false;
  if (must_move)
    group->position = ++grouping->clock;

  group->kernel = trial->kernel;
  FOR_EACH (other, trial->absorbed)
    (*other)->kernel.stores.count = 0;
  FOR_EACH (member, group->kernel.stores)
    grouping->group_of[member->node->id] = group;
  FOR_EACH (read, *outside_reads)
    keep_in_memory(grouping, (*read)->node);
  return true;
}

/* A trial adds its members past the end of the group's list, which takes no notice of them. */
static Trial start_trial(Grouping *grouping, Group *group) {
  return (Trial){.grouping = grouping, .group = group, .kernel = group->kernel};
}

/* `placement` gives the node's iteration axes in terms of the group's domain. */
static bool add_member(Trial *trial, Node *node, const Substitution *placement) {
  Arena *arena = node->program->arena;
  if (!resolve_reads(trial, node, placement))
    return false;
  Store member = {.node = node, .value = value_in_domain(trial, node, placement)};
  for (int d = 0; d < node->shape.rank; d++)
    member.coords[d] = index_substitute(shape_axis(&node->shape, d), placement);
  PUSH(arena, trial->kernel.stores, member);
  const ExprList outside_reads = expr_reads(member.value);
  return !is_too_large(trial) && commit(trial, &outside_reads);
}

/* Attention's folds come one after another, each reading the last one's result for its row. The
 * final contraction brings the columns. */
static bool join_attention(Grouping *grouping, Node *node, const Expr *read) {
  Group *group = grouping->group_of[read->node->id];
  if (group->kernel.kind != KERNEL_ATTENTION || !index_is(read->mask, 1) ||
      read->slots & ~node->value->slots)
    return false;
  const Store *member = member_of(&group->kernel, read->node);
  const Axes axes = axes_of_shape(&node->shape);
  Substitution placement = {0};
  Axes columns = {0};
  if (!solve(&axes, read->node, read->coords, member->coords, &placement, &columns) ||
      (columns.count && node->value->kind != EXPR_CONTRACT))
    return false;
  Trial trial = start_trial(grouping, group);
  trial.stays_alone = true;
  Shape *domain = &trial.kernel.domain;
  if (domain->rank > trial.kernel.row_rank || domain->rank + columns.count > LAYOUT_MAX_RANK)
    return false;
  for (int i = 0; i < columns.count; i++) {
    domain->dims[domain->rank++] = columns.extents[i];
    substitution_set(&placement, columns.variables[i], shape_axis(domain, domain->rank - 1));
  }
  table_set(&trial.values, node->program->arena, expr_substitute(read, &placement), member->value);
  return add_member(&trial, node, &placement);
}

static bool join_through(Grouping *grouping, Node *node, const Expr *read) {
  if (fold_is_nested(node->value))
    return join_attention(grouping, node, read);
  Group *group = grouping->group_of[read->node->id];
  const Kernel *kernel = &group->kernel;
  const Store *member = member_of(kernel, read->node);
  const Axes axes = axes_of_fold(&node->shape, node->value), bound = axes_bound_by(node->value);
  Substitution placement = {0};
  Axes broadcast = {0};
  if (kernel->is_constant != node->is_constant || !index_is(read->mask, 1) ||
      !solve(&axes, read->node, read->coords, member->coords, &placement, &broadcast))
    return false;
  if (broadcast.count &&
      !(is_once_a_row(kernel, member) && spread_over_columns(kernel, &broadcast, &placement)))
    return false;
  if (bound.count && !matches_columns(kernel, &bound, &placement))
    return false;

  Trial trial = start_trial(grouping, group);
  table_set(&trial.values, node->program->arena, expr_substitute(read, &placement), member->value);
  return add_member(&trial, node, &placement);
}

/* A fold's group comes first, since it can absorb a pointwise one; then the latest. */
static bool is_preferred(const Group *a, const Group *b) {
  const bool a_folds = a->kernel.kind != KERNEL_POINTWISE;
  return a_folds != (b->kernel.kind != KERNEL_POINTWISE) ? a_folds : a->position > b->position;
}

bool group_join(Grouping *grouping, Node *node) {
  if (node->value->kind == EXPR_CONTRACT && !fold_is_nested(node->value))
    return false;
  ExprList reads = expr_reads(node->value);
  for (;;) {
    const Expr **best = NULL;
    FOR_EACH (read, reads) {
      const Group *group = *read ? grouping->group_of[(*read)->node->id] : NULL;
      if (group && group->kernel.stores.count &&
          (!best || is_preferred(group, grouping->group_of[(*best)->node->id])))
        best = read;
    }
    if (!best || join_through(grouping, node, *best))
      return best != NULL;
    *best = NULL;
  }
}

/* An empty group stands for the moment at which the whole is complete. */
void group_close_parts(Grouping *grouping, const Node *whole) {
  grouping->group_of[whole->id] = NEW(grouping->program->arena, Group);
  grouping->group_of[whole->id]->position = ++grouping->clock;
  keep_in_memory(grouping, whole);
  FOR_EACH (part, whole->parts)
    keep_in_memory(grouping, *part);
}

void group_start(Grouping *grouping, Node *node) {
  Program *program = grouping->program;
  const Expr *value = node->value;
  Group *group = NEW(program->arena, Group);
  PUSH(program->arena, grouping->groups, group);
  group->position = ++grouping->clock;
  Kernel *kernel = &group->kernel;
  kernel->is_constant = node->is_constant;
  kernel->kind = fold_is_nested(value)          ? KERNEL_ATTENTION
                 : value->kind == EXPR_CONTRACT ? KERNEL_CONTRACTION
                 : value->kind == EXPR_REDUCE   ? KERNEL_REDUCTION
                                                : KERNEL_POINTWISE;

  Substitution placement = {0};
  const Axes own = axes_of_shape(&node->shape), all = axes_of_fold(&node->shape, node->value);
  const Axes *axes = kernel->kind == KERNEL_REDUCTION ? &all : &own;
  if (axes->count > LAYOUT_MAX_RANK)
    arena_abandon(program->arena, UNSUPPORTED("a reduction spans more than 16 dimensions"));
  kernel->row_rank = own.count;
  for (int i = 0; i < axes->count; i++) {
    kernel->domain.dims[kernel->domain.rank++] = axes->extents[i];
    substitution_set(&placement, axes->variables[i], shape_axis(&kernel->domain, i));
  }

  Trial trial = start_trial(grouping, group);
  if (kernel->kind < KERNEL_CONTRACTION && add_member(&trial, node, &placement))
    return;
  trial = start_trial(grouping, group);
  trial.stays_alone = true;
  add_member(&trial, node, &placement);
}
