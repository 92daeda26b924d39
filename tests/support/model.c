#include "tests/support/model.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "tests/support/formats.h"

typedef VECTOR(char *) Words;

double random_fraction(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static Words split(Arena *arena, const char *text, const char *separators) {
  Words words = {0};
  char *rest = arena_copy(arena, text, strlen(text) + 1, 1);
  for (char *word = strtok_r(rest, separators, &rest); word;
       word = strtok_r(NULL, separators, &rest))
    PUSH(arena, words, word);
  return words;
}

static int64_t integer_of(const char *word) {
  return strtoll(word, NULL, 10);
}

/* ---- Tensors ---- */

/* What follows ":name" or ":name=" in a tensor's word, or NULL. */
static const char *modifier(Arena *arena, const char *word, const char *name) {
  const char *at = strstr(word, formatted(arena, ":%s", name));
  if (!at)
    return NULL;
  at += 1 + strlen(name);
  at += *at == '=';
  return formatted(arena, "%.*s", (int)strcspn(at, ":"), at);
}

static clgen_dtype type_of(const Model *model, const char *word) {
  clgen_dtype type = model->type;
  const char *name = formatted(model->arena, "%.*s", (int)strcspn(word, "[:"), word);
  if (*name && clgen_dtype_parse(name, &type) != CLGEN_OK)
    arena_abandon(model->arena, CLGEN_INVALID);
  return type;
}

/* Whether the word asks for strides, which it then sets. */
static bool set_strides(Arena *arena, const char *word, clgen_tensor *tensor) {
  const char *order = modifier(arena, word, "order");
  const char *step = modifier(arena, word, "step");
  const char *gap = modifier(arena, word, "gap");
  const char *repeat = modifier(arena, word, "repeat");
  int64_t stride = step ? integer_of(step) : 1;
  for (int place = tensor->rank - 1; place >= 0; place--) {
    const int axis = order ? order[place] - 'a' : place;
    tensor->strides[axis] = repeat && integer_of(repeat) == axis ? 0 : stride;
    if (tensor->strides[axis])
      stride *= max64(tensor->dims[axis], 1);
    if (gap && place == tensor->rank - 1)
      stride += integer_of(gap);
  }
  return order || step || gap || repeat;
}

static ModelTensor *add_tensor(Model *model, const char *word, Sizes sizes, bool produced) {
  Arena *arena = model->arena;
  const uint64_t id = (uint64_t)model->tensors.count;
  const clgen_dtype type = type_of(model, word);
  const char *format = modifier(arena, word, "format");
  clgen_tensor tensor = clgen_tensor_make(id, type, sizes.rank, sizes.dims);
  if (format) {
    tensor.layout = CLGEN_LAYOUT_FORMAT;
    strncpy(tensor.format, format, sizeof tensor.format - 1);
  } else if (!set_strides(arena, word, &tensor) && produced) {
    tensor = clgen_tensor_make(id, type, CLGEN_UNKNOWN, NULL);
  }
  if (modifier(arena, word, "any"))
    tensor.layout = CLGEN_LAYOUT_ANY;
  if (modifier(arena, word, "constant"))
    tensor.property = CLGEN_CONSTANT;
  if (modifier(arena, word, "scalar"))
    tensor.property = CLGEN_HOST_SCALAR;
  const ModelTensor added = {.description = tensor,
                             .produced = produced,
                             .unaligned = modifier(arena, word, "unaligned") != NULL};
  PUSH(arena, model->tensors, arena_copy(arena, &added, 1, sizeof added));
  return model->tensors.items[id];
}

static Range random_span(Arena *arena, const char *word, const NumberFormat *format) {
  const char *range = modifier(arena, word, "range");
  if (range)
    return (Range){strtod(range, NULL), strtod(strchr(range, ',') + 1, NULL)};
  if (format->fraction_bits)
    return (Range){-1, 1};
  return (Range){fmax(format->lowest, -1000) - 0.49, fmin(format->highest, 1000) + 0.49};
}

static Array input_values(const Model *model, const char *word, const clgen_tensor *tensor,
                          Sizes sizes) {
  Sizes distinct = sizes;
  for (int axis = 0; axis < sizes.rank; axis++)
    if (tensor->layout == CLGEN_LAYOUT_STRIDED && tensor->strides[axis] == 0)
      distinct.dims[axis] = 1;
  const Array values = array_zeros(model->arena, distinct);
  const char *listed = modifier(model->arena, word, "values");
  const Words given = split(model->arena, listed ? listed : "", ",");
  const Range span = random_span(model->arena, word, number_format(tensor->type));
  uint64_t state = model->seed << 16 ^ tensor->id;
  for (int64_t i = 0; i < values.count; i++) {
    const double value = given.count ? strtod(given.items[i % given.count], NULL)
                                     : span.low + random_fraction(&state) * (span.high - span.low);
    values.items[i] = number_round(tensor->type, exactly(value));
  }
  return array_broadcast(values, sizes);
}

static ModelTensor *add_input(Model *model, const char *word) {
  const char *list = strchr(word, '[') + 1;
  const Words dims =
      split(model->arena, formatted(model->arena, "%.*s", (int)strcspn(list, "]"), list), ",");
  Sizes sizes = {0};
  FOR_EACH (dim, dims)
    sizes.dims[sizes.rank++] = integer_of(*dim);
  ModelTensor *input = add_tensor(model, word, sizes, false);
  for (int axis = 0; axis < dims.count; axis++) {
    const bool varies = strchr(dims.items[axis], '?') != NULL;
    input->description.extents[axis] = varies && !model->hides_extent;
    if (varies && model->extent)
      sizes.dims[axis] = model->extent;
  }
  input->statement = word;
  input->values = input_values(model, word, &input->description, sizes);
  return input;
}

static ModelTensor *operand(Model *model, const char *word) {
  if (strchr(word, '['))
    return add_input(model, word);
  if (!strcmp(word, "_") && model->latest)
    return model->latest;
  for (int id = model->tensors.count - 1; id >= 0; id--)
    if (model->tensors.items[id]->name && !strcmp(model->tensors.items[id]->name, word))
      return model->tensors.items[id];
  GIVE_UP(model->arena, "the test names no tensor '%s'", word);
}

/* Fused ops may skip the rounding of a float that passes between them. */
static Array as_stored(Array exact, clgen_dtype type) {
  const Array stored = array_zeros(exact.arena, exact.sizes);
  for (int64_t i = 0; i < exact.count; i++) {
    const Range rounded = number_round(type, exact.items[i]);
    stored.items[i] =
        number_format(type)->fraction_bits ? range_hull(rounded, exact.items[i]) : rounded;
  }
  return stored;
}

/* ---- Attributes ---- */

static void add_attribute(Call *call, const char *name, const char *value) {
  const Words items = split(call->arena, value, "[,]");
  int64_t *integers = NEW_ARRAY(call->arena, int64_t, items.count + 1);
  float *reals = NEW_ARRAY(call->arena, float, items.count + 1);
  for (int i = 0; i < items.count; i++) {
    integers[i] = strcmp(items.items[i], "true") ? integer_of(items.items[i]) : 1;
    reals[i] = strtof(items.items[i], NULL);
  }
  clgen_attribute_type type = strchr(value, '.') ? CLGEN_ATTRIBUTE_FLOAT : CLGEN_ATTRIBUTE_INT;
  if (*value == '[')
    type = strchr(value, '.') ? CLGEN_ATTRIBUTE_FLOATS : CLGEN_ATTRIBUTE_INTS;
  else if (!strcmp(value, "true") || !strcmp(value, "false"))
    type = CLGEN_ATTRIBUTE_BOOL;
  else if (isalpha((unsigned char)*value))
    type = CLGEN_ATTRIBUTE_STRING;
  PUSH(call->arena, call->attributes,
       (clgen_attribute){name, type, *integers, *reals, value, integers, reals,
                         (size_t)items.count});
}

static void parse_attribute(Call *call, const char *word) {
  const int length = (int)strcspn(word, "=");
  const char *name = formatted(call->arena, "%.*s", length, word);
  const bool both_pads = !strcmp(name, "pads");
  add_attribute(call, both_pads ? "pads_begin" : name, word + length + 1);
  if (both_pads)
    add_attribute(call, "pads_end", word + length + 1);
}

static void default_for_each_axis(Call *call, const char *name, const char *values) {
  const int axes = call->inputs[0].sizes.rank - 2;
  if (!call_attribute(call, name))
    add_attribute(call, name, formatted(call->arena, "[%.*s]", 2 * axes, values));
}

static void complete_windows(Call *call) {
  if (!kind_has(call, "Conv") && !kind_has(call, "Pool"))
    return;
  default_for_each_axis(call, "strides", "1,1,1,");
  default_for_each_axis(call, "pads_begin", "0,0,0,");
  default_for_each_axis(call, "pads_end", "0,0,0,");
  if (!kind_has(call, "Avg"))
    default_for_each_axis(call, "dilations", "1,1,1,");
}

/* ---- Statements ---- */

static ModelTensor *add_op(Model *model, const char *statement, char *const *words, int count) {
  Arena *arena = model->arena;
  Call call = {.arena = arena, .kind = words[0], .fpmath_mode = model->fpmath_mode};
  clgen_tensor *inputs = NEW_ARRAY(arena, clgen_tensor, MOST_OPERANDS);
  clgen_tensor *outputs = NEW_ARRAY(arena, clgen_tensor, MOST_OPERANDS);
  const char *output_words[MOST_OPERANDS] = {""};
  for (int i = 1; i < count; i++) {
    if (*words[i] == '>') {
      output_words[call.output_count++] = words[i] + 1;
    } else if (words[i][strcspn(words[i], "=[")] == '=') {
      parse_attribute(&call, words[i]);
    } else {
      const ModelTensor *input = operand(model, words[i]);
      inputs[call.input_count] = input->description;
      call.inputs[call.input_count++] = input->values;
    }
  }
  if (!call.output_count && strcmp(call.kind, "End") != 0)
    call.output_count = 1;
  const int output_count = call.output_count;
  call.type = type_of(model, output_words[0]);
  complete_windows(&call);
  reference_evaluate(&call);

  for (int i = 0; i < output_count; i++) {
    ModelTensor *output = add_tensor(model, output_words[i], call.outputs[i].sizes, true);
    output->statement = statement;
    output->values = as_stored(call.outputs[i], output->description.type);
    outputs[i] = output->description;
  }
  const uint64_t id = (uint64_t)model->ops.count;
  PUSH(arena, model->ops,
       (clgen_op){call.kind, inputs, (size_t)call.input_count, outputs, (size_t)call.output_count,
                  call.attributes.items, (size_t)call.attributes.count, statement, id});
  return model->tensors.items[call.output_count ? outputs[0].id : inputs[0].id];
}

void model_add(Model *model, const char *text) {
  const Words statements = split(model->arena, text, ";");
  FOR_EACH (statement, statements) {
    const Words words = split(model->arena, *statement, " \n");
    const int first = words.count > 2 && !strcmp(words.items[1], "=") ? 2 : 0;
    if (!words.count)
      continue;
    model->latest = words.count == first + 1 ? operand(model, words.items[first])
                                             : add_op(model, *statement + strspn(*statement, " \n"),
                                                      words.items + first, words.count - first);
    if (first)
      model->latest->name = words.items[0];
  }
}

Status model_partition(const Model *model, clgen_policy policy, clgen_graph **graph,
                       const clgen_partition **partitions, size_t *count) {
  TRY(clgen_graph_create(graph));
  TRY(clgen_graph_set_fpmath_mode(*graph, model->fpmath_mode, false));
  FOR_EACH (op, model->ops)
    TRY(clgen_graph_add(*graph, op));
  return clgen_graph_partition(*graph, policy, partitions, count);
}

double model_looseness(const ModelTensor *tensor) {
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < tensor->values.count; i++) {
    const Range range = number_round(tensor->description.type, tensor->values.items[i]);
    error += radius(range);
    size += isfinite(middle(range)) ? fabs(middle(range)) : 0;
  }
  /* Results that are zero but for rounding count as tight. */
  return error > 0 ? error / (size + 1e-4 * (double)tensor->values.count) : 0;
}
