/* Reading oneDNN's serialized graphs. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/file.h"
#include "src/graph_json.h"
#include "src/library.h"

enum { LARGEST_FILE = 256 << 20 };

const char *const fpmath_names[] = {"strict", "tf32", "f16", "bf16", "any", NULL};
const char *const layout_names[] = {"strided", "any", "format", "opaque", NULL};
const char *const property_names[] = {"variable", "constant", "host_scalar", NULL};

/* ---- Values ---- */

/* NULL where the key is absent or null. */
static const json_t *member(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

static Status read_text(const json_t *value, const char *key, const char **text) {
  *text = json_string_value(value);
  return *text ? CLGEN_OK : INVALID("\"%s\" must be a string", key);
}

/* The first word is the default, and also what "undef" means. */
static Status read_word(const json_t *object, const char *key, const char *const *words,
                        int *position) {
  const char *word = "undef";
  if (member(object, key))
    TRY(read_text(member(object, key), key, &word));
  for (*position = 0; words[*position]; ++*position)
    if (!strcmp(word, words[*position]))
      return CLGEN_OK;
  *position = 0;
  return strcmp(word, "undef") ? INVALID("unknown %s \"%.80s\"", key, word) : CLGEN_OK;
}

static Status read_integer(const json_t *value, const char *key, int64_t *integer) {
  *integer = json_integer_value(value);
  return json_is_integer(value) ? CLGEN_OK : INVALID("\"%s\" must hold integers", key);
}

static bool is_word(const json_t *value, const char *word) {
  return json_is_string(value) && !strcmp(json_string_value(value), word);
}

static Status read_flag(const json_t *value, const char *key, int64_t *flag) {
  *flag = json_is_true(value) || json_integer_value(value) || is_word(value, "true");
  if (*flag || json_is_false(value) || json_is_integer(value) || is_word(value, "false"))
    return CLGEN_OK;
  return INVALID("\"%s\" must be true or false", key);
}

/* JSON has no numbers for the last three. */
static Status read_real(const json_t *value, const char *key, float *real) {
  if (json_is_number(value))
    *real = (float)json_number_value(value);
  else if (is_word(value, "inf") || is_word(value, "-inf"))
    *real = is_word(value, "inf") ? INFINITY : -INFINITY;
  else if (is_word(value, "nan"))
    *real = NAN;
  else
    return INVALID("\"%s\" must hold numbers", key);
  return CLGEN_OK;
}

/* Jansson's integers are signed, so the upper half of the ids come as decimal strings. */
static Status read_id(const json_t *value, uint64_t *id) {
  *id = (uint64_t)json_integer_value(value);
  bool is_valid =
      json_is_integer(value) ? json_integer_value(value) >= 0 : json_string_length(value);
  for (const char *digit = json_string_value(value); is_valid && digit && *digit; digit++)
    is_valid = *digit >= '0' && *digit <= '9' && !__builtin_mul_overflow(*id, 10, id) &&
               !__builtin_add_overflow(*id, *digit - '0', id);
  return is_valid ? CLGEN_OK : INVALID("\"id\" must be an integer that is not negative");
}

static Status check_list(const json_t *value, const char *key, size_t most) {
  if (value && !json_is_array(value))
    return INVALID("\"%s\" must be a list", key);
  if (json_array_size(value) > most)
    return INVALID("\"%s\" has %zu entries, and the limit is %zu", key, json_array_size(value),
                   most);
  return CLGEN_OK;
}

/* ---- Tensors ---- */

/* oneDNN writes an unknown as INT64_MIN, and takes -1 too. */
static Status read_lengths(const json_t *object, const char *key, int64_t *lengths, int *count) {
  const json_t *list = member(object, key);
  TRY(check_list(list, key, CLGEN_MAX_RANK));
  *count = list ? (int)json_array_size(list) : CLGEN_UNKNOWN;
  for (int d = 0; d < *count; d++) {
    TRY(read_integer(json_array_get(list, (size_t)d), key, &lengths[d]));
    if (lengths[d] == INT64_MIN)
      lengths[d] = CLGEN_UNKNOWN;
  }
  return CLGEN_OK;
}

static Status read_shape(const json_t *object, clgen_tensor *tensor) {
  TRY(read_lengths(object, "shape", tensor->dims, &tensor->rank));
  if (tensor->rank == 1 && tensor->dims[0] == CLGEN_UNKNOWN) /* oneDNN's unknown rank */
    tensor->rank = CLGEN_UNKNOWN;
  int64_t extents[CLGEN_MAX_RANK];
  int count;
  TRY(read_lengths(object, "extents", extents, &count));
  if (count > 0 && count != tensor->rank)
    return INVALID("\"extents\" and \"shape\" differ in length");
  for (int d = 0; d < count; d++)
    tensor->extents[d] = (int)max64(min64(extents[d], INT32_MAX), INT32_MIN);
  return CLGEN_OK;
}

static Status read_layout(const json_t *object, clgen_tensor *tensor) {
  int kind, count;
  TRY(read_word(object, "layout_type", layout_names, &kind));
  tensor->layout = (clgen_layout_kind)kind;
  TRY(read_lengths(object, "stride", tensor->strides, &count));
  if (count > 0 && tensor->rank >= 0 && count != tensor->rank && tensor->strides[0] >= 0)
    return INVALID("\"stride\" and \"shape\" differ in length");
  const char *format = "";
  if (tensor->layout >= CLGEN_LAYOUT_FORMAT && member(object, "format"))
    TRY(read_text(member(object, "format"), "format", &format));
  if (strlen(format) >= sizeof tensor->format)
    return INVALID("\"format\" is too long");
  memcpy(tensor->format, format, strlen(format) + 1);
  /* Another library's opaque layout says nothing to this one. */
  if (tensor->layout == CLGEN_LAYOUT_OPAQUE && !member(object, "format"))
    tensor->layout = CLGEN_LAYOUT_ANY;
  return CLGEN_OK;
}

static Status read_description(const json_t *object, clgen_tensor *tensor) {
  const char *type;
  int property;
  TRY(read_text(member(object, "dtype"), "dtype", &type));
  TRY(clgen_dtype_parse(type, &tensor->type));
  TRY(read_word(object, "property_type", property_names, &property));
  tensor->property = (clgen_property)property;
  TRY(read_shape(object, tensor));
  return read_layout(object, tensor);
}

static Status read_tensors(Arena *arena, const json_t *op, const char *key,
                           const clgen_tensor **result, size_t *count) {
  const json_t *list = member(op, key);
  TRY(check_list(list, key, GRAPH_MAX_OPERANDS));
  *count = json_array_size(list);
  clgen_tensor *tensors = NEW_ARRAY(arena, clgen_tensor, *count);
  *result = tensors;
  for (size_t i = 0; i < *count; i++) {
    const json_t *object = json_array_get(list, i);
    if (!json_is_object(object))
      return INVALID("\"%s\" must hold objects", key);
    tensors[i] = clgen_tensor_make(0, CLGEN_F32, CLGEN_UNKNOWN, NULL);
    TRY(read_id(member(object, "id"), &tensors[i].id));
    const Status status = read_description(object, &tensors[i]);
    if (status != CLGEN_OK) {
      error_prefix("tensor %" PRIu64, tensors[i].id);
      return status;
    }
  }
  return CLGEN_OK;
}

/* ---- Ops ---- */

static Status read_list(Arena *arena, const json_t *list, clgen_attribute *attribute) {
  TRY(check_list(list, attribute->name, SIZE_MAX));
  attribute->count = json_array_size(list);
  const bool has_integers = attribute->type == CLGEN_ATTRIBUTE_INTS;
  int64_t *integers = NEW_ARRAY(arena, int64_t, has_integers ? attribute->count : 0);
  float *reals = NEW_ARRAY(arena, float, has_integers ? 0 : attribute->count);
  attribute->integers = integers;
  attribute->reals = reals;
  for (size_t i = 0; i < attribute->count; i++)
    TRY(has_integers ? read_integer(json_array_get(list, i), attribute->name, &integers[i])
                     : read_real(json_array_get(list, i), attribute->name, &reals[i]));
  return CLGEN_OK;
}

static Status read_attribute(Arena *arena, const json_t *object, clgen_attribute *attribute) {
  while (attribute_type_name(attribute->type) &&
         !is_word(member(object, "type"), attribute_type_name(attribute->type)))
    attribute->type++;
  const json_t *value = member(object, "value");
  switch (attribute->type) {
  case CLGEN_ATTRIBUTE_INT:
    return read_integer(value, attribute->name, &attribute->integer);
  case CLGEN_ATTRIBUTE_FLOAT:
    return read_real(value, attribute->name, &attribute->real);
  case CLGEN_ATTRIBUTE_BOOL:
    return read_flag(value, attribute->name, &attribute->integer);
  case CLGEN_ATTRIBUTE_STRING:
    return read_text(value, attribute->name, &attribute->string);
  case CLGEN_ATTRIBUTE_INTS:
  case CLGEN_ATTRIBUTE_FLOATS:
    return read_list(arena, value, attribute);
  }
  return INVALID("attribute %s has no known \"type\"", attribute->name);
}

static Status read_operands(Arena *arena, const json_t *object, clgen_op *op) {
  TRY(read_tensors(arena, object, "inputs", &op->inputs, &op->input_count));
  TRY(read_tensors(arena, object, "outputs", &op->outputs, &op->output_count));
  json_t *given = (json_t *)member(object, "attrs"), *value;
  if (given && !json_is_object(given))
    return INVALID("\"attrs\" must be an object");
  clgen_attribute *attributes = NEW_ARRAY(arena, clgen_attribute, json_object_size(given));
  op->attributes = attributes;
  const char *name;
  json_object_foreach(given, name, value) {
    attributes[op->attribute_count].name = name;
    TRY(read_attribute(arena, value, &attributes[op->attribute_count++]));
  }
  return CLGEN_OK;
}

typedef struct {
  clgen_graph *graph;
  Arena arena; /* for one op at a time */
  const json_t *object;
  size_t position;
} Reader;

static Status read_op(void *context) {
  Reader *reader = context;
  const json_t *object = reader->object;
  clgen_op op = {.kind = json_string_value(member(object, "kind")),
                 .name = json_string_value(member(object, "name")),
                 .id = reader->position};
  if (!op.kind)
    return INVALID("entry %zu of \"graph\" has no \"kind\"", reader->position);
  if (member(object, "id"))
    TRY(op_blame(&op, read_id(member(object, "id"), &op.id)));
  TRY(op_blame(&op, read_operands(&reader->arena, object, &op)));
  return graph_add(reader->graph, &op);
}

/* ---- Documents ---- */

static Status read_settings(const json_t *document, clgen_graph *graph) {
  int64_t format = GRAPH_FORMAT, applies_to_int = false;
  if (member(document, "clgen_format"))
    TRY(read_integer(member(document, "clgen_format"), "clgen_format", &format));
  if (format > GRAPH_FORMAT)
    return UNSUPPORTED("the graph is in clgen_format %" PRId64 ", but this clgen reads up to %d",
                       format, GRAPH_FORMAT);
  int mode;
  TRY(read_word(document, "fpmath_mode", fpmath_names, &mode));
  const char *const key = "fpmath_mode_apply_to_int";
  if (member(document, key))
    TRY(read_flag(member(document, key), key, &applies_to_int));
  return clgen_graph_set_fpmath_mode(graph, (clgen_fpmath_mode)mode, applies_to_int);
}

static Status read_document(const json_t *document, clgen_graph *graph) {
  TRY(read_settings(document, graph));
  const json_t *ops = member(document, "graph");
  if (!ops)
    return INVALID("there is no \"graph\" key, so this is not a serialized graph");
  TRY(check_list(ops, "graph", GRAPH_MAX_OPS));
  for (size_t i = 0; i < json_array_size(ops); i++) {
    Reader reader = {.graph = graph, .object = json_array_get(ops, i), .position = i};
    const Status status = arena_guard(&reader.arena, read_op, &reader);
    arena_free(&reader.arena);
    TRY(status);
  }
  return CLGEN_OK;
}

static Status parse(const char *json, size_t length, clgen_graph **result) {
  static const char byte_order_mark[] = {'\xEF', '\xBB', '\xBF'};
  if (length > LARGEST_FILE)
    return INVALID("the graph is larger than the limit of %d bytes", LARGEST_FILE);
  size_t skipped = sizeof byte_order_mark;
  if (length < skipped || memcmp(json, byte_order_mark, skipped) != 0)
    skipped = 0;
  json_error_t error;
  errno = 0; /* Jansson takes a failed allocation for a syntax error */
  json_t *document = json_loadb(json + skipped, length - skipped, JSON_REJECT_DUPLICATES, &error);
  if (!document && errno == ENOMEM)
    return OUT_OF_MEMORY();
  if (!document)
    return INVALID("not valid JSON at line %d, column %d: %s", error.line, error.column,
                   error.text);
  clgen_graph *graph = NULL;
  Status status = clgen_graph_create(&graph);
  if (status == CLGEN_OK)
    status = read_document(document, graph);
  json_decref(document);
  if (status == CLGEN_OK)
    *result = graph;
  else
    clgen_graph_destroy(graph);
  return status;
}

clgen_status clgen_graph_parse(const char *json, size_t length, clgen_graph **graph) {
  REQUIRE(json);
  REQUIRE(graph);
  return parse(json, length, graph);
}

clgen_status clgen_graph_load(const char *path, clgen_graph **graph) {
  REQUIRE(path);
  REQUIRE(graph);
  char *json;
  size_t length;
  TRY(file_read(path, LARGEST_FILE, &json, &length));
  const Status status = parse(json, length, graph);
  free(json);
  if (status != CLGEN_OK)
    error_prefix("%s", path);
  return status;
}
