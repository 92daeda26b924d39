/* A graph grows by moves. Each writes a few statements that start from an earlier tensor, called
 * x. The reference evaluates them at once, and a move whose results test nothing is taken back. */
#include "tests/graphs/random_graph.h"

#include <string.h>

#include "tests/graphs/random_moves.h"

/* ---- Chance ---- */

int below(Generator *g, int64_t limit) {
  return (int)(random_fraction(&g->state) * (double)limit);
}

bool one_in(Generator *g, int count) {
  return below(g, count) == 0;
}

int64_t random_size(Generator *g, int64_t most) {
  static const int64_t SIZES[] = {1,  2,  3,  4,  5,  7,  8,  12,  16, 17,
                                  24, 31, 32, 40, 64, 65, 72, 128, 136};
  int count = COUNT_OF(SIZES);
  while (count > 1 && SIZES[count - 1] > most)
    count--;
  return SIZES[below(g, count)];
}

Sizes random_order(Generator *g, int rank) {
  Sizes order = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) {
    const int other = below(g, axis + 1);
    order.dims[axis] = order.dims[other];
    order.dims[other] = axis;
  }
  return order;
}

Sizes narrowed(Generator *g, Sizes sizes) {
  for (int axis = 0; axis < sizes.rank; axis++)
    if (one_in(g, 3))
      sizes.dims[axis] = 1;
  return one_in(g, 3) ? sizes_without(sizes, (1U << below(g, sizes.rank)) - 1) : sizes;
}

/* ---- Words ---- */

void say_list(Generator *g, const char *before, Sizes list) {
  SAY(g, " %s[", before);
  for (int i = 0; i < list.rank; i++)
    SAY(g, "%s%" PRId64, i ? "," : "", list.dims[i]);
  SAY(g, "]");
}

void say_random_list(Generator *g, const char *before, int count, int least, int most) {
  Sizes list = {.rank = count};
  for (int i = 0; i < count; i++)
    list.dims[i] = least + below(g, most - least + 1);
  say_list(g, before, list);
}

void say_layout(Generator *g, int rank) {
  if (one_in(g, 6) && rank > 1) {
    const Sizes order = random_order(g, rank);
    SAY(g, ":order=");
    for (int axis = 0; axis < rank; axis++)
      SAY(g, "%c", 'a' + (int)order.dims[axis]);
  }
  if (one_in(g, 6))
    SAY(g, "%s", ONE_OF(g, ":gap=1", ":gap=3", ":gap=8", ":gap=16", ":step=2", ":unaligned"));
}

void say_input(Generator *g, const char *type, Sizes sizes) {
  say_list(g, type, sizes);
  say_layout(g, sizes.rank);
  if (one_in(g, 16))
    SAY(g, ":repeat=%d", below(g, sizes.rank));
  if (one_in(g, 3))
    SAY(g, ":constant");
}

void say_vector(Generator *g, const char *type, int64_t size) {
  say_input(g, type, sizes_of(1, &size));
}

void say_operand(Generator *g, Sizes sizes) {
  FOR_EACH (item, g->pool) {
    const Sizes other = (*item)->values.sizes;
    if (other.rank == sizes.rank && !strcmp(clgen_dtype_name((*item)->description.type), g->type) &&
        !memcmp(other.dims, sizes.dims, (size_t)sizes.rank * sizeof *sizes.dims) && one_in(g, 2)) {
      SAY(g, " %s", (*item)->name);
      return;
    }
  }
  say_input(g, g->type, sizes);
}

void say_output(Generator *g, int rank) {
  SAY(g, " >%s", g->type);
  say_layout(g, rank);
  SAY(g, ";");
}

const char *define_weights(Generator *g, Sizes sizes) {
  if (one_in(g, 4)) {
    const int axis = below(g, sizes.rank);
    SAY(g, " w = DynamicDequantize");
    say_input(g, ONE_OF(g, "s8", "u8"), sizes);
    say_vector(g, "f32", sizes.dims[axis]);
    SAY(g, ":range=0.002,0.008");
    if (one_in(g, 2))
      SAY(g, " s32[%" PRId64 "]:range=0,127", sizes.dims[axis]);
    SAY(g, " qtype=per_channel axis=%d >%s;", axis, g->type);
  } else {
    SAY(g, " w =");
    say_input(g, g->type, sizes);
    SAY(g, ";");
  }
  return "w";
}

int say_data_format(Generator *g, bool channels_first) {
  SAY(g, " data_format=%s", channels_first ? "NCX" : "NXC");
  return channels_first ? 1 : g->sizes.rank - 1;
}

/* ---- Growing ---- */

static bool is_telling(const Generator *g, const ModelTensor *tensor) {
  for (int64_t i = 0; i < tensor->values.count; i++)
    if (!(magnitude(tensor->values.items[i]) < 2000) && tensor->values.items[i].high != -INFINITY)
      return false;
  return tensor->values.count <= 4 * g->most_elements && model_looseness(tensor) < 0.1;
}

/* Keeps the present move if all that it makes is worth checking. */
static bool keep_move(Generator *g, Text *graph) {
  const Model before = g->model;
  SAY(g, " t%d = _;", g->pool.count);
  model_add(&g->model, text_string(&g->text));
  for (int id = before.tensors.count; id < g->model.tensors.count; id++)
    if (!is_telling(g, g->model.tensors.items[id])) {
      g->model = before;
      return false;
    }
  text_add(graph, "%s\n", text_string(&g->text));
  PUSH(g->arena, g->pool, g->model.latest);
  return true;
}

static void say_first_input(Generator *g) {
  Sizes sizes = {.rank = one_in(g, 8) ? 1 + 4 * below(g, 2) : 2 + below(g, 3)};
  const Sizes order = random_order(g, sizes.rank);
  int64_t room = g->most_elements;
  for (int i = 0; i < sizes.rank; i++)
    room /= sizes.dims[order.dims[i]] = random_size(g, room);
  say_list(g, g->type, sizes);
  say_layout(g, sizes.rank);
  SAY(g, ";");
}

Trial random_trial(Arena *arena, uint64_t seed) {
  Generator generator = {
      .arena = arena, .state = seed, .model = {.arena = arena}, .text = {.arena = arena}};
  Generator *g = &generator;
  Text graph = {.arena = arena};
  g->most_elements = one_in(g, 3) ? 30000 : 3000;
  g->type = ONE_OF(g, "f32", "f16", "bf16");
  say_first_input(g);
  keep_move(g, &graph);
  for (int moves = 2 + below(g, 6); moves;) {
    const int count = g->pool.count;
    const ModelTensor *x = g->pool.items[one_in(g, 5) ? below(g, count) : count - 1];
    g->text = (Text){.arena = arena};
    g->x = x->name;
    g->type = clgen_dtype_name(x->description.type);
    g->sizes = x->values.sizes;
    if (x->produced && one_in(g, 12))
      SAY(g, " End %s;", g->x);
    say_random_move(g);
    moves -= keep_move(g, &graph);
  }
  return (Trial){.graph = text_string(&graph),
                 .launch_mode = one_in(g, 4) ? CLGEN_LAUNCH_TASKS : CLGEN_LAUNCH_AUTO};
}
