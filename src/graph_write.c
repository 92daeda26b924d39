/* Writing oneDNN's serialized graphs. Each function returns NULL if Jansson fails, and Jansson's
 * own functions pass such a failure on. */
#include <errno.h>
#include <float.h>
#include <math.h>

#include "src/file.h"
#include "src/graph_json.h"
#include "src/library.h"

/* These take the value, and release the container on failure. */
static json_t *appended(json_t *list, json_t *value) {
  if (!json_array_append_new(list, value))
    return list;
  json_decref(list);
  return NULL;
}

static json_t *with(json_t *object, const char *key, json_t *value) {
  if (!json_object_set_new(object, key, value))
    return object;
  json_decref(object);
  return NULL;
}

static json_t *id_json(uint64_t id) {
  return id <= INT64_MAX ? json_integer((json_int_t)id) : json_sprintf("%" PRIu64, id);
}

static json_t *real_json(float value) {
  if (isfinite(value))
    return json_real(value);
  return json_string(isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

static json_t *lengths_json(const int64_t *lengths, int count, bool are_known) {
  json_t *list = json_array();
  for (int d = 0; d < count; d++)
    list = appended(list, json_integer(are_known && lengths[d] >= 0 ? lengths[d] : INT64_MIN));
  return count < 0 ? appended(list, json_integer(INT64_MIN)) : list;
}

static bool has_extents(const clgen_tensor *tensor) {
  for (int d = 0; d < tensor->rank; d++)
    if (tensor->extents[d])
      return true;
  return false;
}

static bool has_own_layout(const clgen_tensor *tensor) {
  return tensor->layout == CLGEN_LAYOUT_FORMAT || tensor->layout == CLGEN_LAYOUT_OPAQUE;
}

static json_t *tensor_json(const clgen_tensor *tensor) {
  const bool has_strides = tensor->layout == CLGEN_LAYOUT_STRIDED ||
                           (tensor->layout == CLGEN_LAYOUT_OPAQUE && !tensor->format[0]);
  json_t *object = with(json_object(), "id", id_json(tensor->id));
  object = with(object, "dtype", json_string(clgen_dtype_name(tensor->type)));
  object = with(object, "shape", lengths_json(tensor->dims, tensor->rank, true));
  object = with(object, "stride", lengths_json(tensor->strides, tensor->rank, has_strides));
  object = with(object, "layout_type", json_string(layout_names[tensor->layout]));
  object = with(object, "property_type", json_string(property_names[tensor->property]));
  if (has_own_layout(tensor))
    object = with(object, "format", json_string(tensor->format));
  if (!has_extents(tensor))
    return object;
  json_t *extents = json_array();
  for (int d = 0; d < tensor->rank; d++)
    extents = appended(extents, json_integer(tensor->extents[d]));
  return with(object, "extents", extents);
}

static json_t *tensors_json(const clgen_tensor *tensors, size_t count) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++)
    list = appended(list, tensor_json(&tensors[i]));
  return list;
}

static json_t *value_json(const clgen_attribute *attribute) {
  if (attribute->type == CLGEN_ATTRIBUTE_INT)
    return json_integer(attribute->integer);
  if (attribute->type == CLGEN_ATTRIBUTE_BOOL)
    return json_integer(attribute->integer != 0);
  if (attribute->type == CLGEN_ATTRIBUTE_FLOAT)
    return real_json(attribute->real);
  if (attribute->type == CLGEN_ATTRIBUTE_STRING)
    return json_string(attribute->string);
  json_t *list = json_array();
  for (size_t i = 0; i < attribute->count; i++)
    list = appended(list, attribute->integers ? json_integer(attribute->integers[i])
                                              : real_json(attribute->reals[i]));
  return list;
}

static json_t *op_json(const clgen_op *op) {
  json_t *attributes = json_object();
  for (size_t i = 0; i < op->attribute_count; i++) {
    const clgen_attribute *attribute = &op->attributes[i];
    json_t *typed = with(json_object(), "type", json_string(attribute_type_name(attribute->type)));
    attributes = with(attributes, attribute->name, with(typed, "value", value_json(attribute)));
  }
  json_t *object = with(json_object(), "id", id_json(op->id));
  object = with(object, "name", json_string(op->name));
  object = with(object, "kind", json_string(op->kind));
  object = with(object, "attrs", attributes);
  object = with(object, "inputs", tensors_json(op->inputs, op->input_count));
  return with(object, "outputs", tensors_json(op->outputs, op->output_count));
}

static json_t *ports_json(const clgen_tensor *tensors, int count) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++)
    list = appended(list, id_json(tensors[i].id));
  return list;
}

static bool uses_extensions(const clgen_graph *graph) {
  FOR_EACH (op, graph->ops)
    if ((*op)->row && op_uses_extension((*op)->row, &(*op)->op))
      return true;
  FOR_EACH (value, graph->analysis.values)
    if (has_extents(&(*value)->tensor) || has_own_layout(&(*value)->tensor))
      return true;
  return false;
}

static json_t *document_json(const clgen_graph *graph, json_t *ops) {
  const Analysis *analysis = &graph->analysis;
  json_t *document =
      json_pack("{ss ss ss ss}", "version", "3.14.0", "engine_kind", "gpu", "fpmath_mode",
                fpmath_names[graph->fpmath_mode], "fpmath_mode_apply_to_int",
                graph->fpmath_applies_to_int ? "true" : "false");
  if (uses_extensions(graph))
    document = with(document, "clgen_format", json_integer(GRAPH_FORMAT));
  document =
      with(document, "input_ports", ports_json(analysis->inputs.items, analysis->inputs.count));
  document =
      with(document, "output_ports", ports_json(analysis->outputs.items, analysis->outputs.count));
  return with(document, "graph", ops);
}

static Status write_document(FILE *stream, const void *document) {
  const size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(FLT_DECIMAL_DIG);
  if (json_dumpf(document, stream, flags) && !ferror(stream))
    return OUT_OF_MEMORY();
  fputc('\n', stream);
  return CLGEN_OK;
}

clgen_status clgen_graph_save(clgen_graph *graph, const char *path) {
  REQUIRE(graph);
  REQUIRE(path);
  TRY(graph_finalize(graph));
  json_t *ops = json_array();
  if (!ops)
    return OUT_OF_MEMORY();
  FOR_EACH (op, graph->ops) {
    errno = 0; /* Jansson does not say why it refuses a string, but malloc does */
    ops = appended(ops, op_json(&(*op)->op));
    if (!ops)
      return errno == ENOMEM ? OUT_OF_MEMORY()
                             : op_blame(&(*op)->op, INVALID("its text is not valid UTF-8"));
  }
  json_t *document = document_json(graph, ops);
  const Status status =
      document ? file_replace_with(path, FILE_MODE, write_document, document) : OUT_OF_MEMORY();
  json_decref(document);
  return status;
}
