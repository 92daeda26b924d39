/* Solves a view's coordinates for its axes.
 *
 * Starting from "this coordinate has that value", it takes sums apart into their digits and joins
 * quotients with remainders, until the axes themselves are known. Every step is a true equation,
 * so no two view coordinates show one element; with equal volumes, each element is then shown. */
#include <stdlib.h>

#include "layout/index_parts.h"
#include "layout/view.h"

enum { MOST_FACTS = 256 };

/* `part`, of the view's axes, equals `value`, of the tensor's coordinates. */
typedef struct {
  const Index *part, *value;
} Fact;

typedef VECTOR(Fact) Facts;

static const Index *value_of(const Facts *facts, const Index *part) {
  FOR_EACH (fact, *facts)
    if (fact->part == part)
      return fact->value;
  return NULL;
}

static IndexTerm largest_term(const Index *a) {
  IndexTerm largest = index_term(a, 0);
  for (int i = 1; i < index_term_count(a); i++)
    if (llabs(index_term(a, i).scale) > llabs(largest.scale))
      largest = index_term(a, i);
  return largest;
}

/* From 6a + b = v, where 0 <= b < 6, follow a = v / 6 and b = v % 6. */
static void learn(Facts *facts, const Index *part, const Index *value) {
  if (index_is_constant(part) || value_of(facts, part))
    return;
  PUSH(part->pool->arena, *facts, (Fact){part, value});
  if (part->kind != INDEX_SUM)
    return;
  const IndexTerm top = largest_term(part);
  if (top.scale < 0) {
    const Index *negated = index_times(part, -1);
    if (largest_term(negated).scale > 0)
      learn(facts, negated, index_times(value, -1));
    return;
  }
  const Index *rest = index_mad(top.factor, -top.scale, part);
  if (!range_is_bounded(index_range(rest)) || saturating_add(rest->max, -rest->min) >= top.scale)
    return;
  const Index *from_zero = index_plus(value, -rest->min);
  learn(facts, top.factor, index_over(from_zero, top.scale));
  learn(facts, rest, index_plus(index_modulo(from_zero, top.scale), rest->min));
}

/* From x % 6 and the digit above it follows the number that they make together. */
static void join(Facts *facts, Fact low, Fact high) {
  if (low.part->kind != INDEX_MOD || high.part == low.part || !index_uses(high.part, low.part))
    return;
  const Index *unit = low.part->b;
  const Index *joined = index_add(index_mul(high.part, unit), low.part);
  if (!index_scale_of(joined, low.part))
    learn(facts, joined, index_add(index_mul(high.value, unit), low.value));
}

static bool solve(const Facts *facts, const View *view, const Index **view_coords) {
  for (int i = 0; i < view->shape.rank; i++)
    if (!index_is_constant(view->axes[i]) && !value_of(facts, view->axes[i]))
      return false;
  for (int i = 0; i < view->shape.rank; i++)
    view_coords[i] =
        index_is_constant(view->axes[i]) ? view->axes[i] : value_of(facts, view->axes[i]);
  return true;
}

bool view_invert(const View *view, const Index *const *tensor_coords, const Index **view_coords) {
  IndexPool *pool = view->mask->pool;
  if (!index_is(view->mask, 1) ||
      shape_volume(pool, &view->shape) != shape_volume(pool, &view->tensor))
    return false;
  Facts facts = {0};
  for (int i = 0; i < view->tensor.rank; i++) {
    if (view->coords[i]->min < 0 || view->coords[i]->max >= view->tensor.dims[i]->max)
      return false;
    learn(&facts, view->coords[i], tensor_coords[i]);
  }
  for (int i = 0; !solve(&facts, view, view_coords); i++) {
    if (i == facts.count || i == MOST_FACTS)
      return false;
    for (int j = 0; j < i; j++) {
      join(&facts, facts.items[i], facts.items[j]);
      join(&facts, facts.items[j], facts.items[i]);
    }
  }
  return true;
}
