#include "tests/graphs/random_moves.h"

#include <string.h>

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

void say_random_move(Generator *g) {
  const Move *chosen = MOVES;
  int total = 0;
  for (const Move *move = MOVES; move < MOVES + COUNT_OF(MOVES); move++) {
    if (move->least_rank > g->sizes.rank)
      continue;
    total += move->weight;
    if (below(g, total) < move->weight)
      chosen = move;
  }
  chosen->say(g);
}
