/* A graph grows by moves. Each writes a few statements that start from an earlier tensor, called
 * x. The reference evaluates them at once, and a move whose results test nothing is taken back.
 *
 * C leaves the order of a call's arguments open, so no call has two that draw random numbers. */
#include "tests/graphs/random_graph.h"

#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

typedef struct {
  Arena *arena;
  uint64_t state;
  int64_t most_elements;
  Model model;
  VECTOR(const ModelTensor *) pool; /* what a move may start from */
  /* Of the present move: */
  Text text;
  const char *x, *type;
  Sizes sizes;
} Generator;

/* ---- Chance ---- */

static int below(Generator *g, int64_t limit) {
  return (int)(random_fraction(&g->state) * (double)limit);
}

static bool one_in(Generator *g, int count) {
  return below(g, count) == 0;
}

#define ONE_OF(g, ...)                                                                             \
  ((const char *[]){__VA_ARGS__})[below(g, COUNT_OF(((const char *[]){__VA_ARGS__})))]

static int64_t random_size(Generator *g, int64_t most) {
  static const int64_t SIZES[] = {1,  2,  3,  4,  5,  7,  8,  12,  16, 17,
                                  24, 31, 32, 40, 64, 65, 72, 128, 136};
  int count = COUNT_OF(SIZES);
  while (count > 1 && SIZES[count - 1] > most)
    count--;
  return SIZES[below(g, count)];
}

static Sizes random_order(Generator *g, int rank) {
  Sizes order = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) {
    const int other = below(g, axis + 1);
    order.dims[axis] = order.dims[other];
    order.dims[other] = axis;
  }
  return order;
}

/* Sizes that broadcast to these. */
static Sizes narrowed(Generator *g, Sizes sizes) {
  for (int axis = 0; axis < sizes.rank; axis++)
    if (one_in(g, 3))
      sizes.dims[axis] = 1;
  return one_in(g, 3) ? sizes_without(sizes, (1U << below(g, sizes.rank)) - 1) : sizes;
}

/* ---- Words ---- */

#define SAY(g, ...) text_add(&(g)->text, __VA_ARGS__)

static void say_list(Generator *g, const char *before, Sizes list) {
  SAY(g, " %s[", before);
  for (int i = 0; i < list.rank; i++)
    SAY(g, "%s%" PRId64, i ? "," : "", list.dims[i]);
  SAY(g, "]");
}

static void say_random_list(Generator *g, const char *before, int count, int least, int most) {
  Sizes list = {.rank = count};
  for (int i = 0; i < count; i++)
    list.dims[i] = least + below(g, most - least + 1);
  say_list(g, before, list);
}

static void say_layout(Generator *g, int rank) {
  if (one_in(g, 6) && rank > 1) {
    const Sizes order = random_order(g, rank);
    SAY(g, ":order=");
    for (int axis = 0; axis < rank; axis++)
      SAY(g, "%c", 'a' + (int)order.dims[axis]);
  }
  if (one_in(g, 6))
    SAY(g, "%s", ONE_OF(g, ":gap=1", ":gap=3", ":gap=8", ":gap=16", ":step=2", ":unaligned"));
}

static void say_input(Generator *g, const char *type, Sizes sizes) {
  say_list(g, type, sizes);
  say_layout(g, sizes.rank);
  if (one_in(g, 16))
    SAY(g, ":repeat=%d", below(g, sizes.rank));
  if (one_in(g, 3))
    SAY(g, ":constant");
}

static void say_vector(Generator *g, const char *type, int64_t size) {
  say_input(g, type, sizes_of(1, &size));
}

/* A new input, or an earlier tensor with these sizes. */
static void say_operand(Generator *g, Sizes sizes) {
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

static void say_output(Generator *g, int rank) {
  SAY(g, " >%s", g->type);
  say_layout(g, rank);
  SAY(g, ";");
}

/* The name of a contraction's weights, which are quantized at times. */
static const char *define_weights(Generator *g, Sizes sizes) {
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

/* Says the data format, and returns the channel axis. */
static int say_data_format(Generator *g, bool channels_first) {
  SAY(g, " data_format=%s", channels_first ? "NCX" : "NXC");
  return channels_first ? 1 : g->sizes.rank - 1;
}

/* ---- Moves ---- */

static void unary(Generator *g) {
  SAY(g, " %s %s",
      ONE_OF(g, "Abs", "Clamp min=-0.5 max=0.75", "Elu alpha=0.5", "Exp", "GELU",
             "GELU mode=gelu_tanh", "HardSigmoid alpha=0.25 beta=0.5", "HardSwish",
             "LeakyReLU alpha=0.125", "Log", "Mish", "Pow beta=3.0", "ReLU", "ReLU", "Reciprocal",
             "Reorder", "Round", "Sigmoid", "SoftPlus", "Sqrt", "Square", "Tanh"),
      g->x);
  say_output(g, g->sizes.rank);
}

static void binary(Generator *g) {
  const bool swapped = one_in(g, 3);
  SAY(g, " %s %s",
      ONE_OF(g, "Add", "Add", "Multiply", "Multiply", "Subtract", "Maximum", "Minimum",
             "SquaredDifference"),
      swapped ? "" : g->x);
  if (one_in(g, 8))
    SAY(g, " %s[]:scalar", g->type);
  else
    say_operand(g, one_in(g, 2) ? g->sizes : narrowed(g, g->sizes));
  SAY(g, " %s", swapped ? g->x : "");
  say_output(g, g->sizes.rank);
}

static void broadcast(Generator *g) {
  Sizes sizes = g->sizes;
  for (int axis = 0; axis < sizes.rank; axis++)
    sizes.dims[axis] = sizes.dims[axis] == 1 ? random_size(g, 17) : 1;
  SAY(g, " Divide %s", g->x);
  say_input(g, g->type, sizes);
  SAY(g, ":range=0.5,2");
  say_output(g, sizes.rank);
}

static void selection(Generator *g) {
  SAY(g, " GenIndex %s axis=%d >s32; GreaterEqual _", g->x, below(g, g->sizes.rank));
  say_input(g, "s32", narrowed(g, g->sizes));
  SAY(g, ":range=0,4 >boolean; Select _ %s", g->x);
  say_operand(g, narrowed(g, g->sizes));
  say_output(g, g->sizes.rank);
}

static void cast(Generator *g) {
  SAY(g, " TypeCast %s", g->x);
  g->type = strcmp(g->type, "f32") ? "f32" : ONE_OF(g, "f16", "bf16");
  say_output(g, g->sizes.rank);
}

static void requantize(Generator *g) {
  const int zero_point = one_in(g, 2) ? 0 : 100 + below(g, 50);
  SAY(g, " Quantize %s scales=[0.03] zps=[%d] >%s; Dequantize _ scales=[0.02] zps=[%d]", g->x,
      zero_point, zero_point ? "u8" : "s8", zero_point);
  say_output(g, g->sizes.rank);
}

static void transpose(Generator *g) {
  SAY(g, " StaticTranspose %s", g->x);
  say_list(g, "order=", random_order(g, g->sizes.rank));
  say_output(g, g->sizes.rank);
}

/* Merges two neighbouring axes, splits one in two, or both. */
static void reshape(Generator *g) {
  Sizes sizes = g->sizes;
  if (sizes.rank > 1 && !one_in(g, 3)) {
    const int axis = below(g, sizes.rank - 1);
    sizes.dims[axis] *= sizes.dims[axis + 1];
    sizes = sizes_without(sizes, 2U << axis);
  }
  if (sizes.rank < 5 && !one_in(g, 3)) {
    const int axis = below(g, sizes.rank);
    const int64_t factor = gcd64(sizes.dims[axis], 2 + below(g, 23));
    memmove(sizes.dims + axis + 1, sizes.dims + axis,
            (size_t)(sizes.rank++ - axis) * sizeof *sizes.dims);
    sizes.dims[axis] = factor;
    sizes.dims[axis + 1] /= factor;
  }
  SAY(g, " StaticReshape %s special_zero=false", g->x);
  say_list(g, "shape=", sizes);
  say_output(g, sizes.rank);
}

static void concat(Generator *g) {
  const int axis = below(g, g->sizes.rank);
  const int place = below(g, 2);
  SAY(g, " Concat axis=%d", axis);
  for (int part = 0, parts = 2 + below(g, 2); part < parts; part++) {
    Sizes sizes = g->sizes;
    if (one_in(g, 2))
      sizes.dims[axis] = random_size(g, 24);
    if (part == place)
      SAY(g, " %s", g->x);
    else
      say_operand(g, sizes);
  }
  say_output(g, g->sizes.rank);
}

static void along_axis(Generator *g) {
  const int axis = below(g, g->sizes.rank);
  const int size = (int)g->sizes.dims[axis];
  const int start = below(g, size);
  const int choice = below(g, 6);
  if (choice == 0)
    SAY(g, " Flip %s axes=[%d]", g->x, axis);
  else if (choice == 1)
    SAY(g, " Roll %s axis=%d shift=%d", g->x, axis, start);
  else if (choice == 2)
    SAY(g, " CumSum %s axis=%d", g->x, axis);
  else if (choice == 3)
    SAY(g, " Gather %s s32[%" PRId64 "]:range=0,%d axis=%d", g->x, random_size(g, 40), size - 1,
        axis);
  else
    SAY(g, " Slice %s axis=%d start=%d step=%d", g->x, axis, start / 2, 1 + below(g, 2));
  say_output(g, g->sizes.rank);
}

static void pad(Generator *g) {
  SAY(g, " Pad %s mode=%s", g->x,
      ONE_OF(g, "constant", "constant value=0.5", "reflect", "replicate", "circular"));
  for (int end = 0; end < 2; end++) {
    Sizes pads = g->sizes;
    for (int axis = 0; axis < pads.rank; axis++)
      pads.dims[axis] = one_in(g, 2) ? below(g, min64(pads.dims[axis], 4)) : 0;
    say_list(g, end ? "pads_end=" : "pads_begin=", pads);
  }
  say_output(g, g->sizes.rank);
}

static void reduce(Generator *g) {
  Sizes axes = random_order(g, g->sizes.rank);
  axes.rank = one_in(g, 2) ? 1 : 1 + below(g, axes.rank);
  const bool keeps = one_in(g, 2);
  SAY(g, " Reduce%s %s keep_dims=%s", ONE_OF(g, "Sum", "Mean", "Max", "Min", "L1", "L2"), g->x,
      keeps ? "true" : "false");
  say_list(g, "axes=", axes);
  say_output(g, g->sizes.rank - (keeps ? 0 : axes.rank));
  if (keeps && one_in(g, 2)) {
    SAY(g, " Subtract %s _", g->x);
    say_output(g, g->sizes.rank);
  }
}

static void softmax(Generator *g) {
  SAY(g, " %s %s", ONE_OF(g, "SoftMax", "SoftMax", "LogSoftmax"), g->x);
  SAY(g, " axis=%d", one_in(g, 2) ? -1 : below(g, g->sizes.rank));
  say_output(g, g->sizes.rank);
}

static void layer_norm(Generator *g) {
  const bool centres = one_in(g, 2);
  SAY(g, " %s %s", centres ? "LayerNorm keep_stats=false" : "RMSNorm", g->x);
  for (int parameter = 0; parameter <= centres; parameter++)
    say_vector(g, "f32", g->sizes.dims[g->sizes.rank - 1]);
  say_output(g, g->sizes.rank);
}

static void channel_norm(Generator *g) {
  const bool grouped = one_in(g, 2);
  SAY(g, " %s %s epsilon=0.01", grouped ? "GroupNorm keep_stats=false" : "BatchNormInference",
      g->x);
  const int64_t channels = g->sizes.dims[say_data_format(g, one_in(g, 2))];
  if (grouped)
    SAY(g, " groups=%" PRId64, gcd64(channels, 1 + below(g, 8)));
  for (int parameter = 0; parameter < (grouped ? 2 : 4); parameter++)
    say_vector(g, "f32", channels);
  SAY(g, ":range=0.5,2");
  say_output(g, g->sizes.rank);
}

static void matmul(Generator *g) {
  const int rank = g->sizes.rank;
  const bool x_first = !one_in(g, 4);
  const bool transposes[] = {one_in(g, 3), one_in(g, 2)};
  /* Each operand's summed axis is its last, or else the one before. */
  const bool x_sums_last = x_first ? !transposes[0] : transposes[1];
  const bool w_sums_last = x_first ? transposes[1] : !transposes[0];
  const int64_t width = random_size(g, 136);
  Sizes sizes = one_in(g, 2) ? (Sizes){0} : narrowed(g, sizes_of(rank - 2, g->sizes.dims));
  sizes.dims[sizes.rank + w_sums_last] = g->sizes.dims[rank - 2 + x_sums_last];
  sizes.dims[sizes.rank + !w_sums_last] = width;
  sizes.rank += 2;
  const char *weights = define_weights(g, sizes);
  SAY(g, " MatMul %s %s%s%s", x_first ? g->x : weights, x_first ? weights : g->x,
      transposes[0] ? " transpose_a=true" : "", transposes[1] ? " transpose_b=true" : "");
  if (x_first && one_in(g, 3))
    say_vector(g, g->type, width);
  say_output(g, rank);
}

static void attention(Generator *g) {
  const int rank = g->sizes.rank;
  Sizes keys = g->sizes;
  Sizes scores = g->sizes;
  if (rank > 2 && one_in(g, 3))
    keys.dims[rank - 3] = 1;
  if (one_in(g, 2))
    keys.dims[rank - 2] = random_size(g, 136);
  scores.dims[rank - 1] = keys.dims[rank - 2];
  const char *type = one_in(g, 2) ? "f32" : g->type;
  SAY(g, " MatMul %s", g->x);
  say_operand(g, keys);
  SAY(g, " transpose_b=true >%s; s = Multiply _ %s[1]:values=0.25 >%s;", type, type, type);
  if (one_in(g, 3)) {
    SAY(g, " Add s");
    say_input(g, type, narrowed(g, scores));
    SAY(g, " >%s;", type);
  } else if (one_in(g, 2)) {
    SAY(g, " row = GenIndex s axis=-2 >s32; GenIndex s axis=-1 >s32; GreaterEqual row _ >boolean;");
    SAY(g, " Select _ s %s[1]:values=-inf >%s;", type, type);
  }
  if (one_in(g, 3))
    keys.dims[rank - 1] = random_size(g, 128);
  SAY(g, " SoftMax _ axis=-1 >%s; MatMul _", g->type);
  say_operand(g, keys);
  say_output(g, rank);
}

/* No longer than the image, so that no window is all padding. */
static Sizes random_kernel(Generator *g, bool channels_first) {
  Sizes kernel = sizes_of(g->sizes.rank - 2, g->sizes.dims + 1 + channels_first);
  for (int axis = 0; axis < kernel.rank; axis++)
    kernel.dims[axis] = 1 + below(g, min64(kernel.dims[axis], 3));
  return kernel;
}

static void say_steps(Generator *g, Sizes kernel) {
  if (one_in(g, 2))
    say_random_list(g, "strides=", kernel.rank, 1, 2);
  for (int end = 0; end < 2; end++) {
    Sizes pads = kernel;
    for (int axis = 0; axis < pads.rank; axis++)
      pads.dims[axis] = below(g, (kernel.dims[axis] + 1) / 2);
    say_list(g, end ? "pads_end=" : "pads_begin=", pads);
  }
}

static void convolution(Generator *g) {
  const bool channels_first = one_in(g, 2);
  const bool transposed = one_in(g, 5);
  const Sizes kernel = random_kernel(g, channels_first);
  const int64_t inputs = g->sizes.dims[channels_first ? 1 : g->sizes.rank - 1];
  const int64_t groups = one_in(g, 3) ? gcd64(inputs, below(g, 5)) : 1;
  const int64_t outputs = groups * random_size(g, groups == inputs ? 2 : 136 / groups);
  const int64_t whole = transposed ? inputs : outputs;
  const int64_t grouped = (transposed ? outputs : inputs) / groups;
  const bool taps_first = one_in(g, 2);
  Sizes sizes = {g->sizes.rank, {whole, grouped}};
  memcpy(sizes.dims + (taps_first ? 0 : 2), kernel.dims, (size_t)kernel.rank * sizeof *kernel.dims);
  if (taps_first) {
    sizes.dims[kernel.rank] = grouped;
    sizes.dims[kernel.rank + 1] = whole;
  }
  const char *weights = define_weights(g, sizes);
  SAY(g, " %s %s %s", transposed ? "ConvTranspose" : "Convolution", g->x, weights);
  if (one_in(g, 3))
    say_vector(g, g->type, outputs);
  if (!taps_first)
    SAY(g, " weights_format=%s", transposed ? "IOX" : "OIX");
  SAY(g, " groups=%" PRId64, groups);
  say_data_format(g, channels_first);
  say_steps(g, kernel);
  if (!transposed && one_in(g, 4)) {
    say_random_list(g, "dilations=", kernel.rank, 1, 2);
    SAY(g, " auto_pad=%s", ONE_OF(g, "SAME_UPPER", "SAME_LOWER"));
  }
  say_output(g, g->sizes.rank);
}

static void pool(Generator *g) {
  const bool channels_first = one_in(g, 2);
  const Sizes kernel = random_kernel(g, channels_first);
  SAY(g, " %s %s", ONE_OF(g, "MaxPool", "AvgPool exclude_pad=true", "AvgPool exclude_pad=false"),
      g->x);
  say_list(g, "kernel=", kernel);
  say_data_format(g, channels_first);
  say_steps(g, kernel);
  say_output(g, g->sizes.rank);
}

static void interpolate(Generator *g) {
  SAY(g, " Interpolate %s mode=%s", g->x, ONE_OF(g, "nearest", "linear"));
  say_random_list(g, "sizes=", g->sizes.rank - 2, 1, 12);
  say_data_format(g, one_in(g, 2));
  say_output(g, g->sizes.rank);
}

typedef struct {
  void (*say)(Generator *g);
  int weight;
  int least_rank;
} Move;

static const Move MOVES[] = {
    {unary, 8, 0},        {binary, 10, 0},     {broadcast, 2, 0},  {selection, 1, 1},
    {cast, 2, 0},         {requantize, 3, 0},  {transpose, 5, 2},  {reshape, 6, 1},
    {concat, 3, 1},       {reduce, 5, 1},      {softmax, 3, 1},    {layer_norm, 3, 2},
    {channel_norm, 2, 3}, {matmul, 10, 2},     {attention, 3, 2},  {convolution, 9, 3},
    {pool, 3, 3},         {interpolate, 1, 3}, {along_axis, 5, 1}, {pad, 2, 1},
};

/* ---- Growing ---- */

static const Move *random_move(Generator *g) {
  const Move *chosen = MOVES;
  int total = 0;
  for (const Move *move = MOVES; move < MOVES + COUNT_OF(MOVES); move++) {
    if (move->least_rank > g->sizes.rank)
      continue;
    total += move->weight;
    if (below(g, total) < move->weight)
      chosen = move;
  }
  return chosen;
}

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
    random_move(g)->say(g);
    moves -= keep_move(g, &graph);
  }
  return (Trial){.graph = text_string(&graph),
                 .launch_mode = one_in(g, 4) ? CLGEN_LAUNCH_TASKS : CLGEN_LAUNCH_AUTO};
}
