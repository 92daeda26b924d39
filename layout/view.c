#include "layout/view.h"

#include "layout/range.h"

bool shape_equal(const Shape *a, const Shape *b) {
  if (a->rank != b->rank)
    return false;
  for (int i = 0; i < a->rank; i++)
    if (a->dims[i] != b->dims[i])
      return false;
  return true;
}

const Index *shape_volume(IndexPool *pool, const Shape *shape) {
  const Index *volume = index_constant(pool, 1);
  for (int i = 0; i < shape->rank; i++)
    volume = index_mul(volume, shape->dims[i]);
  return volume;
}

int64_t shape_max_volume(const Shape *shape) {
  int64_t volume = 1;
  for (int i = 0; i < shape->rank; i++)
    volume = saturating_mul(volume, shape->dims[i]->max);
  return volume;
}

const char *shape_text(Arena *arena, const Shape *shape) {
  Text text = {.arena = arena};
  for (int i = 0; i < shape->rank; i++)
    text_add(&text, "%s%s%" PRId64, i ? "x" : "",
             index_is_constant(shape->dims[i]) ? "" : "<=", shape->dims[i]->max);
  return shape->rank ? text_string(&text) : "scalar";
}

/* Walks along a shape, and gathers runs of its dimensions that are longer than 1. */
typedef struct {
  const Shape *shape;
  int next;
  Shape run;
  int places[LAYOUT_MAX_RANK]; /* of the run's dimensions in the shape */
} Walk;

static bool extend_run(Walk *walk) {
  while (walk->next < walk->shape->rank && index_is(walk->shape->dims[walk->next], 1))
    walk->next++;
  if (walk->next == walk->shape->rank)
    return false;
  walk->places[walk->run.rank] = walk->next;
  walk->run.dims[walk->run.rank++] = walk->shape->dims[walk->next++];
  return true;
}

/* The next shortest runs that have one volume, or else all that is left. */
static bool next_runs(IndexPool *pool, Walk *a, Walk *b) {
  a->run.rank = b->run.rank = 0;
  if (!extend_run(b))
    return false;
  while (shape_volume(pool, &a->run) != shape_volume(pool, &b->run)) {
    const bool a_is_behind = shape_max_volume(&a->run) <= shape_max_volume(&b->run);
    if (!extend_run(a_is_behind ? a : b) && !extend_run(a_is_behind ? b : a))
      break;
  }
  return true;
}

void shape_reindex(IndexPool *pool, const Shape *from, const Index *const *coords, const Shape *to,
                   const Index **result) {
  const Index *found[LAYOUT_MAX_RANK], *digits[LAYOUT_MAX_RANK] = {0};
  for (int i = 0; i < to->rank; i++)
    found[i] = index_constant(pool, 0);
  Walk source = {.shape = from}, target = {.shape = to};
  while (shape_max_volume(to) && next_runs(pool, &source, &target)) {
    for (int i = 0; i < source.run.rank; i++)
      digits[i] = coords[source.places[i]];
    const Index *flat = index_flatten(pool, source.run.rank, digits, source.run.dims);
    index_unflatten(flat, target.run.rank, target.run.dims, digits);
    for (int i = 0; i < target.run.rank; i++)
      found[target.places[i]] = digits[i];
  }
  for (int i = 0; i < to->rank; i++)
    result[i] = found[i];
}
