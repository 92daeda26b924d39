#include "ir/ops/op.h"

#include <stdio.h>
#include <string.h>

#include "ir/ops/build.h"
#include "ir/tensor.h"

extern const OpFamily unary_ops, gradient_ops, binary_ops, contraction_ops, reduction_ops,
    normalization_ops, pooling_ops, resampling_ops, quantization_ops, movement_ops, indexing_ops;

const OpFamily *const op_families[] = {&unary_ops,       &gradient_ops,   &binary_ops,
                                       &contraction_ops, &reduction_ops,  &normalization_ops,
                                       &pooling_ops,     &resampling_ops, &quantization_ops,
                                       &movement_ops,    &indexing_ops,   NULL};

const OpRow *op_find(const char *kind) {
  if (!strcmp(kind, "BiasAddBackprop")) /* as older oneDNN files spell it */
    kind = "BiasAddBackward";
  for (const OpFamily *const *family = op_families; *family; family++)
    for (int i = 0; i < (*family)->count; i++)
      if (!strcmp(kind, (*family)->rows[i].kind))
        return &(*family)->rows[i];
  return NULL;
}

OpLabel op_label(const clgen_op *op) {
  OpLabel label;
  const bool is_named = op->name && *op->name;
  snprintf(label.text, sizeof label.text, "op %" PRIu64 " (%.64s%s%.80s%s)", op->id, op->kind,
           is_named ? " \"" : "", is_named ? op->name : "", is_named ? "\"" : "");
  return label;
}

Status op_blame(const clgen_op *op, Status status) {
  if (status != CLGEN_OK && status != CLGEN_OUT_OF_MEMORY)
    error_prefix("%s", op_label(op).text);
  return status;
}

const char *attribute_type_name(clgen_attribute_type type) {
  static const char *const names[] = {
      [CLGEN_ATTRIBUTE_INT] = "s64",    [CLGEN_ATTRIBUTE_FLOAT] = "f32",
      [CLGEN_ATTRIBUTE_BOOL] = "bool",  [CLGEN_ATTRIBUTE_STRING] = "string",
      [CLGEN_ATTRIBUTE_INTS] = "s64[]", [CLGEN_ATTRIBUTE_FLOATS] = "f32[]"};
  return (unsigned)type < COUNT_OF(names) ? names[type] : NULL;
}

/* ---- Lists of words ---- */

static size_t word_length(const char *words) {
  return strcspn(words, " ");
}

static const char *next_word(const char *words) {
  words += word_length(words);
  return *words ? words + 1 : words;
}

static char lower_case(char c) {
  return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* oneDNN writes both "None" and "none". strncasecmp would depend on the locale. */
static bool starts_with_word(const char *words, const char *word) {
  size_t i = 0;
  while (i < word_length(words) && lower_case(words[i]) == lower_case(word[i]))
    i++;
  return i == word_length(words) && !word[i];
}

static bool has_word(const char *words, const char *word) {
  while (*words && !starts_with_word(words, word))
    words = next_word(words);
  return *words;
}

/* The last word stands for all later ones. */
static const char *word_at(const char *words, size_t position) {
  for (; position > 0 && *next_word(words); position--)
    words = next_word(words);
  return words;
}

const char *op_input_name(Arena *arena, const OpRow *row, int input) {
  const char *name = word_at(row->inputs, (size_t)input);
  return formatted(arena, "%.*s", (int)strcspn(name, " ?+"), name);
}

/* ---- Validation ---- */

static Status check_arity(const char *side, const char *names, size_t count) {
  size_t least = 0, most = 0;
  for (const char *name = names; *name; name = next_word(name)) {
    const char mark = name[word_length(name) - 1];
    least += mark != '?';
    most = mark == '+' ? SIZE_MAX : most + 1;
  }
  if (count < least || count > most)
    return INVALID("its %s are (%s), but it has %zu", side, names, count);
  return CLGEN_OK;
}

static const AttributeRule *find_rule(const OpRow *row, const char *name) {
  for (int i = 0; i < OP_MAX_ATTRIBUTES && row->attributes[i].fallback.name; i++)
    if (!strcmp(name, row->attributes[i].fallback.name))
      return &row->attributes[i];
  return NULL;
}

static const clgen_attribute *find_given(const clgen_op *op, const char *name) {
  for (size_t i = 0; i < op->attribute_count; i++)
    if (!strcmp(name, op->attributes[i].name))
      return &op->attributes[i];
  return NULL;
}

static Status check_attribute(const AttributeRule *rule, const clgen_attribute *given) {
  const clgen_attribute_type type = rule->fallback.type;
  if (given->type != type && !(given->type == CLGEN_ATTRIBUTE_INT && type == CLGEN_ATTRIBUTE_FLOAT))
    return INVALID("attribute %s must be of type %s, not %s", given->name,
                   attribute_type_name(type), attribute_type_name(given->type));
  if (!rule->choices || has_word(rule->choices, given->string))
    return CLGEN_OK;
  return INVALID("attribute %s is \"%.80s\", but must be one of: %s", given->name, given->string,
                 rule->choices);
}

Status op_validate(const OpRow *row, const clgen_op *op) {
  TRY(check_arity("inputs", row->inputs, op->input_count));
  TRY(check_arity("outputs", row->outputs, op->output_count));
  for (size_t i = 0; i < op->attribute_count; i++) {
    const clgen_attribute *given = &op->attributes[i];
    const AttributeRule *rule = find_rule(row, given->name);
    if (!rule)
      return INVALID("unknown attribute \"%.80s\"", given->name);
    if (find_given(op, given->name) != given)
      return INVALID("attribute %s is given twice", given->name);
    TRY(check_attribute(rule, given));
  }
  for (int i = 0; i < OP_MAX_ATTRIBUTES; i++)
    if (row->attributes[i].required && !find_given(op, row->attributes[i].fallback.name))
      return INVALID("attribute %s is missing", row->attributes[i].fallback.name);
  return CLGEN_OK;
}

bool op_uses_extension(const OpRow *row, const clgen_op *op) {
  if (!row->additions)
    return row->is_extension;
  for (size_t i = 0; i < op->attribute_count; i++) {
    const clgen_attribute *given = &op->attributes[i];
    if (has_word(row->additions, given->name) ||
        (given->type == CLGEN_ATTRIBUTE_STRING && has_word(row->additions, given->string)))
      return true;
  }
  return has_word(row->additions, word_at(row->outputs, op->output_count - 1));
}

/* ---- Lowering ---- */

static bool is_input(const Op *op, const Node *node) {
  for (int i = 0; i < op->input_count; i++)
    if (op->inputs[i] == node)
      return true;
  return false;
}

/* oneDNN writes some single words as two. */
static const char *identifier_of(Arena *arena, const char *kind) {
  static const char *const words[][2] = {
      {"MatMul", "matmul"}, {"SoftMax", "softmax"}, {"SoftPlus", "softplus"}};
  for (int i = 0; i < COUNT_OF(words); i++)
    if (!strncmp(kind, words[i][0], strlen(words[i][0])))
      return snake_case(arena, formatted(arena, "%s%s", words[i][1], kind + strlen(words[i][0])));
  return snake_case(arena, kind);
}

static Status decompose(void *context) {
  Op *op = context;
  Arena *arena = op->program->arena;
  Origin *origin = NEW(arena, Origin);
  *origin = (Origin){op->row->kind, formatted(arena, "%s", op->source->name), op->source->id,
                     identifier_of(arena, op->row->kind), .position = op->program->nodes.count};
  op->program->origin = origin;

  op->outputs[0] = op->row->decompose(op);
  for (int i = 0; op_wants(op, i); i++) {
    Node *node = op->outputs[i];
    if (is_input(op, node) || node->type != op_type(op, i) || expr_is_fold(node->value))
      node = build_map(NULL, op_type(op, i), &node->shape, element(node, &node->shape));
    if (i == 0)
      node->name = origin->identifier;
    op->outputs[i] = node;
  }
  for (int i = origin->position; i < op->program->nodes.count; i++) {
    const Expr *value = op->program->nodes.items[i]->value;
    origin->computes |= value && value->kind != EXPR_READ;
  }
  return CLGEN_OK;
}

Status op_lower(const OpRow *row, const clgen_op *source, Program *program, Node *const *inputs,
                Node **outputs) {
  Op op = {row, source, program, inputs, .input_count = (int)source->input_count};
  TRY(arena_guard(program->arena, decompose, &op));
  memcpy(outputs, op.outputs, source->output_count * sizeof(Node *));
  return CLGEN_OK;
}

/* ---- Operands and attributes ---- */

Node *op_input(const Op *op, int input) {
  return input < op->input_count ? op->inputs[input] : NULL;
}

bool op_wants(const Op *op, int output) {
  return (size_t)output < op->source->output_count;
}

DType op_type(const Op *op, int output) {
  return op_wants(op, output) ? op->source->outputs[output].type : CLGEN_F32;
}

bool op_declared_shape(const Op *op, Shape *shape) {
  const clgen_tensor *output = &op->source->outputs[0];
  if (!tensor_has_shape(output) || tensor_has_computed_extent(output))
    return false;
  *shape = tensor_shape(output, op->program);
  return true;
}

const Index *op_declared_extent(const Op *op, int dim) {
  const clgen_tensor *output = &op->source->outputs[0];
  if (dim >= output->rank || output->extents[dim] <= 0)
    return NULL;
  return program_extent(op->program, output->extents[dim], output->dims[dim]);
}

bool op_declares(const Op *op, const char *name) {
  return find_rule(op->row, name) != NULL;
}

const clgen_attribute *op_attribute(const Op *op, const char *name) {
  static const clgen_attribute absent = {.name = ""};
  const clgen_attribute *given = find_given(op->source, name);
  const AttributeRule *rule = find_rule(op->row, name);
  return given ? given : rule ? &rule->fallback : &absent;
}

int64_t op_int(const Op *op, const char *name) {
  return op_attribute(op, name)->integer;
}

const Expr *op_number(const Op *op, const char *name) {
  const clgen_attribute *number = op_attribute(op, name);
  return number->type == CLGEN_ATTRIBUTE_INT ? expr_integer(op->program, CLGEN_S64, number->integer)
                                             : expr_real(op->program, number->real);
}

bool op_chose(const Op *op, const char *name, const char *choice) {
  const clgen_attribute *given = find_given(op->source, name);
  const AttributeRule *rule = find_rule(op->row, name);
  return rule && starts_with_word(given ? given->string : rule->choices, choice);
}

bool op_has_default(const Op *op, const AttributeRule *rule) {
  const clgen_attribute *given = find_given(op->source, rule->fallback.name);
  if (!given)
    return true;
  return rule->choices ? starts_with_word(rule->choices, given->string)
                       : !given->integer == !rule->fallback.integer;
}

int op_axis(const Op *op, const char *name, int rank) {
  return axis_of(op->program, name, op_int(op, name), rank);
}

int op_channel_axis(const Op *op, const Node *data) {
  REQUIRE(op->program, data->shape.rank >= 2, "data of rank %d has no channels", data->shape.rank);
  return op_chose(op, "data_format", "NXC") ? data->shape.rank - 1 : 1;
}

int64_t op_step(const Op *op) {
  const int64_t step = op_int(op, "step");
  REQUIRE(op->program, step > 0, "step is %" PRId64 ", but must be positive", step);
  return min64(step, TENSOR_MAX_ELEMENTS);
}

const Index *op_position(const Op *op, const char *name, const Index *length) {
  const int64_t given = op_int(op, name);
  if (given >= length->max)
    return length;
  if (given >= 0)
    return index_min(constant(op->program, given), length);
  return index_max(index_plus(length, max64(given, -length->max)), constant(op->program, 0));
}

const Expr *op_scalar_input(const Op *op, int input, DType type) {
  Node *node = op->inputs[input];
  REQUIRE(op->program, shape_max_volume(&node->shape) == 1, "%s must have one element",
          op_input_name(op->program->arena, op->row, input));
  return computed_as(element(node, &node->shape), type);
}
