#include "codegen/access.h"

#include <math.h>

/* An access is heavy down to this share of the heaviest one's elements. */
static const double HEAVY_SHARE = 1.0 / 12;

int access_bits(const Access *access) {
  return dtype_info(access->element->node->type)->bits;
}

static double distinct_elements(const Expr *element, const Shape *domain) {
  const double volume = (double)shape_max_volume(&element->node->shape);
  double points = 1;
  for (int d = 0; d < domain->rank; d++)
    if (expr_uses(element, shape_axis(domain, d)))
      points *= (double)domain->dims[d]->max;
  return element->slots & BOUND_SLOTS ? volume : fmin(points, volume);
}

AccessList kernel_accesses(const Kernel *kernel, const ExprList *values) {
  Arena *arena = kernel->stores.items[0].node->program->arena;
  AccessList accesses = {0};
  FOR_EACH (store, kernel->stores)
    PUSH(arena, accesses,
         (Access){.element = expr_read(store->node, store->coords), .is_store = true});
  ExprList reads = values ? (ExprList){0} : kernel_collect(kernel, EXPR_READ);
  for (int i = 0; values && i < values->count; i++)
    expr_collect(values->items[i], EXPR_READ, &reads);
  FOR_EACH (read, reads)
    if ((*read)->node->kind != NODE_HOST_SCALAR)
      PUSH(arena, accesses, (Access){.element = *read});
  double most = 0;
  FOR_EACH (access, accesses)
    most = fmax(most, distinct_elements(access->element, &kernel->domain));
  FOR_EACH (access, accesses) {
    const double elements = distinct_elements(access->element, &kernel->domain);
    access->bytes = elements * access_bits(access) / 8;
    access->is_heavy = elements >= most * HEAVY_SHARE;
  }
  return accesses;
}

const Access *heaviest_access(const AccessList *accesses, bool is_store) {
  const Access *best = &accesses->items[0];
  FOR_EACH (access, *accesses)
    if (access->is_store == is_store && (best->is_store != is_store || access->bytes > best->bytes))
      best = access;
  return best;
}

static void add_fold(void *context, const Expr *part) {
  ExprList *folds = context;
  bool is_new = expr_is_fold(part);
  FOR_EACH (fold, *folds)
    is_new = is_new && *fold != part;
  if (is_new)
    PUSH(part->program->arena, *folds, part);
}

ExprList folds_within(const Expr *value) {
  ExprList folds = {0};
  expr_visit(value, add_fold, &folds);
  return folds;
}

ExprList kernel_folds(const Kernel *kernel) {
  ExprList folds = {0};
  FOR_EACH (store, kernel->stores)
    expr_visit(store->value, add_fold, &folds);
  return folds;
}

/* ---- Arranging a domain ---- */

/* `coords` gives the kernel's own axes in terms of those of `domain`. */
static Kernel over_domain(const Kernel *kernel, const Shape *domain, const Index *const *coords) {
  const Substitution at = shape_substitution(&kernel->domain, coords);
  Kernel result = {.kind = kernel->kind, .domain = *domain, .origins = kernel->origins};
  FOR_EACH (store, kernel->stores)
    PUSH(store->node->program->arena, result.stores, store_substitute(store, &at));
  return result;
}

static Kernel reshaped(const Kernel *kernel, const Shape *domain) {
  const Index *coords[LAYOUT_MAX_RANK], *result[LAYOUT_MAX_RANK];
  shape_axes(domain, coords);
  shape_reindex(coords[0]->pool, domain, coords, &kernel->domain, result);
  return over_domain(kernel, domain, result);
}

/* A constant that `index` divides the axis by, and that divides its extent; 0 if there is none. */
static int64_t block_in(const Index *index, const Index *axis, const Index *extent) {
  if (!index || !index_uses(index, axis))
    return 0;
  if ((index->kind == INDEX_DIV || index->kind == INDEX_MOD) && index->a == axis &&
      index_is_constant(index->b) && index_divisor(extent) % index->b->max == 0)
    return index->b->max;
  int64_t block = block_in(index->a, axis, extent);
  for (int i = 0; !block && i < index->term_count; i++)
    block = block_in(index->terms[i].factor, axis, extent);
  return block;
}

/* A bound on such an axis would be harder to see in its digits. */
static bool is_masked(const AccessList *accesses, const Index *axis) {
  bool is = false;
  FOR_EACH (access, *accesses)
    is |= access->is_heavy && index_uses(access->element->mask, axis);
  return is;
}

static bool split_one_axis(Kernel *kernel) {
  const AccessList accesses = kernel_accesses(kernel, NULL);
  Shape domain = kernel->domain;
  for (int d = 0; d < domain.rank && domain.rank < LAYOUT_MAX_RANK; d++)
    FOR_EACH (access, accesses) {
      const Index *extent = domain.dims[d];
      const int64_t block = block_in(read_offset(access->element), shape_axis(&domain, d), extent);
      if (!block || !access->is_heavy || is_masked(&accesses, shape_axis(&domain, d)))
        continue;
      for (int later = domain.rank++; later > d; later--)
        domain.dims[later] = domain.dims[later - 1];
      domain.dims[d] = index_over(extent, block);
      domain.dims[d + 1] = index_constant(extent->pool, block);
      *kernel = reshaped(kernel, &domain);
      return true;
    }
  return false;
}

static Kernel sorted(const Kernel *kernel) {
  const AccessList accesses = kernel_accesses(kernel, NULL);
  Axes order = axes_of_shape(&kernel->domain);
  axes_sort(&order, read_offset(heaviest_access(&accesses, true)->element));
  Shape domain = {.rank = order.count};
  const Index *coords[LAYOUT_MAX_RANK];
  for (int d = 0; d < order.count; d++) {
    domain.dims[d] = order.extents[d];
    coords[order.variables[d]->slot - SLOT_AXES] = shape_axis(&domain, d);
  }
  return over_domain(kernel, &domain, coords);
}

static bool continues(const AccessList *accesses, const Shape *domain, int inner) {
  const Index *low = shape_axis(domain, inner), *high = shape_axis(domain, inner - 1);
  bool does = index_is_constant(domain->dims[inner]) && !is_masked(accesses, low) &&
              !is_masked(accesses, high);
  FOR_EACH (access, *accesses) {
    const Index *offset = read_offset(access->element);
    int64_t low_stride = 0, high_stride = 0;
    does &= !access->is_heavy ||
            (index_stride(offset, low, &low_stride) && index_stride(offset, high, &high_stride) &&
             high_stride == low_stride * domain->dims[inner]->max);
  }
  return does;
}

static Kernel merged(const Kernel *kernel) {
  const AccessList accesses = kernel_accesses(kernel, NULL);
  Shape domain = {1, {kernel->domain.dims[0]}};
  for (int d = 1; d < kernel->domain.rank; d++) {
    const Index *extent = kernel->domain.dims[d];
    if (continues(&accesses, &kernel->domain, d))
      extent = index_mul(domain.dims[--domain.rank], extent);
    domain.dims[domain.rank++] = extent;
  }
  return reshaped(kernel, &domain);
}

Kernel kernel_arranged(const Kernel *kernel) {
  Kernel result = *kernel;
  if (!result.domain.rank)
    return result;
  while (split_one_axis(&result))
    continue;
  result = sorted(&result);
  return merged(&result);
}
