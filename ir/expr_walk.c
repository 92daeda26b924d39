/* Walks over expressions: substituting, guarding, rewriting and collecting. */
#include "ir/program.h"

enum { FEW_PARTS = 16 };

/* Most expressions are small, and their walks then take nothing from the arena. */
typedef struct {
  int count;
  const Expr *keys[FEW_PARTS], *values[FEW_PARTS];
  Table more;
} Memo;

static const Expr *memo_get(const Memo *memo, const Expr *key) {
  for (int i = 0; i < memo->count; i++)
    if (memo->keys[i] == key)
      return memo->values[i];
  return table_get(&memo->more, key);
}

static void memo_set(Memo *memo, const Expr *key, const Expr *value) {
  if (memo->count == FEW_PARTS) {
    table_set(&memo->more, key->program->arena, key, value);
    return;
  }
  memo->keys[memo->count] = key;
  memo->values[memo->count++] = value;
}

typedef struct {
  Substitution substitution;
  const Index *guard;
  const Expr *(*rule)(void *context, const Expr *part);
  void *context;
  const Table *replacements;
  Memo done;
} Transform;

static const Expr *transformed(Transform *transform, const Expr *a);

static const Index *transformed_data(void *transform, const Index *data) {
  const Expr *source = transformed(transform, data->source);
  return source == data->source ? data : expr_as_index(source, data->min, data->max);
}

static const Index *transformed_index(Transform *transform, const Index *index) {
  transform->substitution.data = transformed_data;
  transform->substitution.context = transform;
  return index_substitute(index, &transform->substitution);
}

/* Such a read is safe everywhere, and unguarded it stays one value for the whole kernel. */
static bool is_one_element(const Expr *read) {
  bool is_fixed = true;
  for (int d = 0; d < read->node->shape.rank; d++)
    is_fixed &= index_is(read->coords[d], 0);
  return is_fixed;
}

static const Expr *transformed_read(Transform *transform, const Expr *read) {
  const Index *coords[LAYOUT_MAX_RANK];
  for (int d = 0; d < read->node->shape.rank; d++)
    coords[d] = transformed_index(transform, read->coords[d]);
  const Index *mask = transformed_index(transform, read->mask);
  if (transform->guard && !is_one_element(read))
    mask = index_and(mask, transform->guard);
  return expr_read_masked(read->node, coords, mask);
}

/* Renames the bound axes out of the way of whatever is brought in. */
static const Expr *transformed_fold(Transform *transform, const Expr *fold) {
  Transform inner = {.guard = transform->guard};
  uint64_t taken = fold->slots & ~transform->substitution.slots;
  taken |= transform->guard ? transform->guard->slots : 0;
  inner.substitution.slots = fold->slots & transform->substitution.slots;
  for (int slot = 0; slot < INDEX_SLOTS; slot++)
    if (inner.substitution.slots >> slot & 1) {
      inner.substitution.with[slot] = transform->substitution.with[slot];
      taken |= inner.substitution.with[slot]->slots;
    }
  const Index *axes[LAYOUT_MAX_RANK];
  for (int i = 0; i < fold->bound_count; i++) {
    axes[i] = expr_free_axis(fold->bound_extents[i], &taken);
    if (axes[i] != fold->bound_axes[i])
      substitution_set(&inner.substitution, fold->bound_axes[i], axes[i]);
  }
  const Expr *arguments[2];
  for (int i = 0; i < fold->argument_count; i++)
    arguments[i] = transformed(&inner, fold->arguments[i]);
  return expr_fold_like(fold, fold->bound_count, axes, fold->bound_extents, arguments);
}

static const Expr *rebuilt(Transform *transform, const Expr *a) {
  if (a->kind == EXPR_INDEX)
    return expr_of_index(a->program, a->type, transformed_index(transform, a->index));
  const bool stays =
      !transform->guard && !a->reads_through_index && !(a->slots & transform->substitution.slots);
  if (a->kind == EXPR_READ)
    return stays ? a : transformed_read(transform, a);
  if (expr_is_fold(a) && !transform->rule)
    return transformed_fold(transform, a);
  const Expr *arguments[EXPR_MAX_ARGUMENTS] = {0};
  bool is_same = stays;
  for (int i = 0; i < a->argument_count; i++) {
    arguments[i] = transformed(transform, a->arguments[i]);
    is_same &= arguments[i] == a->arguments[i];
  }
  if (is_same)
    return a;
  if (a->kind == EXPR_CHECK && transform->guard)
    arguments[1] = expr_select(expr_of_index(a->program, CLGEN_BOOLEAN, transform->guard),
                               arguments[1], expr_integer(a->program, CLGEN_BOOLEAN, 1));
  return expr_with_arguments(a, arguments);
}

static const Expr *transformed(Transform *transform, const Expr *a) {
  if (!transform->rule && !transform->guard && !(a->slots & transform->substitution.slots))
    return a;
  const Expr *result = transform->replacements ? table_get(transform->replacements, a) : NULL;
  if (!result)
    result = memo_get(&transform->done, a);
  if (!result) {
    result = rebuilt(transform, a);
    if (transform->rule)
      result = transform->rule(transform->context, result);
    memo_set(&transform->done, a, result);
  }
  return result;
}

const Expr *expr_substitute(const Expr *a, const Substitution *substitution) {
  return transformed(&(Transform){.substitution = *substitution}, a);
}

const Expr *expr_replace(const Expr *a, const Index *variable, const Index *with) {
  Transform transform = {0};
  substitution_set(&transform.substitution, variable, with);
  return transformed(&transform, a);
}

const Expr *expr_guard(const Expr *a, const Index *mask) {
  return index_is(mask, 1) ? a : transformed(&(Transform){.guard = mask}, a);
}

const Expr *expr_rewrite(const Expr *a, const Expr *(*rule)(void *context, const Expr *part),
                         void *context) {
  return transformed(&(Transform){.rule = rule, .context = context}, a);
}

static const Expr *unchanged(void *context, const Expr *part) {
  (void)context;
  return part;
}

const Expr *expr_swap_parts(const Expr *a, const Table *replacements) {
  return transformed(&(Transform){.rule = unchanged, .replacements = replacements}, a);
}

typedef struct {
  void (*visit)(void *context, const Expr *part);
  void *context;
  Memo seen;
  int64_t number; /* if set, marks the parts in place of `seen` */
} Walk;

static void walk_expr(Walk *walk, const Expr *a);

static void walk_index(Walk *walk, const Index *index) {
  if (!index || !index->has_data)
    return;
  if (index->kind == INDEX_DATA)
    walk_expr(walk, index->source);
  walk_index(walk, index->a);
  walk_index(walk, index->b);
  for (int i = 0; i < index->term_count; i++)
    walk_index(walk, index->terms[i].factor);
}

static void walk_expr(Walk *walk, const Expr *a) {
  if (walk->number ? a->last_walk == walk->number : memo_get(&walk->seen, a) != NULL)
    return;
  if (walk->number)
    ((Expr *)a)->last_walk = walk->number;
  else
    memo_set(&walk->seen, a, a);
  walk_index(walk, a->index);
  walk_index(walk, a->mask);
  for (int d = 0; a->node && d < a->node->shape.rank; d++)
    walk_index(walk, a->coords[d]);
  for (int i = 0; i < a->argument_count; i++)
    walk_expr(walk, a->arguments[i]);
  walk->visit(walk->context, a);
}

void expr_visit(const Expr *a, void (*visit)(void *context, const Expr *part), void *context) {
  walk_expr(&(Walk){.visit = visit, .context = context}, a);
}

void expr_visit_quickly(const Expr *const *roots, int count,
                        void (*visit)(void *context, const Expr *part), void *context) {
  Walk walk = {visit, context, .number = count ? ++roots[0]->program->walks : 0};
  for (int i = 0; i < count; i++)
    walk_expr(&walk, roots[i]);
}

typedef struct {
  ExprKind kind;
  ExprList *list;
} Collection;

static void collect_part(void *context, const Expr *part) {
  const Collection *collection = context;
  if (part->kind != collection->kind)
    return;
  FOR_EACH (known, *collection->list)
    if (*known == part)
      return;
  PUSH(part->program->arena, *collection->list, part);
}

void expr_collect(const Expr *a, ExprKind kind, ExprList *list) {
  expr_visit_quickly(&a, 1, collect_part, &(Collection){kind, list});
}

ExprList expr_collect_all(const Expr *const *roots, int count, ExprKind kind) {
  ExprList list = {0};
  expr_visit_quickly(roots, count, collect_part, &(Collection){kind, &list});
  return list;
}
