#include "ir/graph.h"

#include <string.h>

#include "ir/tensor.h"

/* ---- Adding ops ---- */

static bool is_end(const clgen_op *op) {
  return !strcmp(op->kind, "End");
}

static Status check_tensors(const clgen_tensor *tensors, size_t count) {
  if (count > GRAPH_MAX_OPERANDS)
    return INVALID("it has %zu operands, and the limit is %d", count, GRAPH_MAX_OPERANDS);
  if (count && !tensors)
    return INVALID("a list of tensors is NULL");
  for (size_t i = 0; i < count; i++)
    TRY(tensor_check(&tensors[i]));
  return CLGEN_OK;
}

static Status check_attribute(const clgen_attribute *attribute) {
  if (!attribute->name)
    return INVALID("an attribute has no name");
  if (!attribute_type_name(attribute->type))
    return INVALID("attribute %s has an unknown type", attribute->name);
  if ((attribute->type == CLGEN_ATTRIBUTE_STRING && !attribute->string) ||
      (attribute->type == CLGEN_ATTRIBUTE_INTS && attribute->count && !attribute->integers) ||
      (attribute->type == CLGEN_ATTRIBUTE_FLOATS && attribute->count && !attribute->reals))
    return INVALID("the value of attribute %s is NULL", attribute->name);
  return CLGEN_OK;
}

static Status check_op(const clgen_op *op, const OpRow *row) {
  TRY(check_tensors(op->inputs, op->input_count));
  TRY(check_tensors(op->outputs, op->output_count));
  if (op->attribute_count && !op->attributes)
    return INVALID("its list of attributes is NULL");
  for (size_t i = 0; i < op->attribute_count; i++)
    TRY(check_attribute(&op->attributes[i]));
  if (is_end(op) && (op->input_count != 1 || op->output_count))
    return INVALID("it takes one input and has no output");
  return row ? op_validate(row, op) : CLGEN_OK;
}

static const char *copy_text(Arena *arena, const char *text) {
  return text ? arena_copy(arena, text, strlen(text) + 1, 1) : "";
}

/* Only the field that goes with the type has to be set. */
static clgen_attribute copy_attribute(Arena *arena, const clgen_attribute *from) {
  clgen_attribute copy = {.name = copy_text(arena, from->name), .type = from->type};
  switch (from->type) {
  case CLGEN_ATTRIBUTE_INT:
  case CLGEN_ATTRIBUTE_BOOL:
    copy.integer = from->integer;
    break;
  case CLGEN_ATTRIBUTE_FLOAT:
    copy.real = from->real;
    break;
  case CLGEN_ATTRIBUTE_STRING:
    copy.string = copy_text(arena, from->string);
    break;
  case CLGEN_ATTRIBUTE_INTS:
    copy.integers = arena_copy(arena, from->integers, copy.count = from->count, sizeof(int64_t));
    break;
  case CLGEN_ATTRIBUTE_FLOATS:
    copy.reals = arena_copy(arena, from->reals, copy.count = from->count, sizeof(float));
    break;
  }
  return copy;
}

typedef struct {
  clgen_graph *graph;
  const clgen_op *op;
  const OpRow *row;
} Addition;

static Status copy_op(void *context) {
  const Addition *addition = context;
  Arena *arena = &addition->graph->arena;
  clgen_op op = *addition->op;
  clgen_attribute *attributes = NEW_ARRAY(arena, clgen_attribute, op.attribute_count);
  for (size_t i = 0; i < op.attribute_count; i++)
    attributes[i] = copy_attribute(arena, &op.attributes[i]);
  op.attributes = attributes;
  op.kind = copy_text(arena, op.kind);
  op.name = copy_text(arena, op.name);
  op.inputs = arena_copy(arena, op.inputs, op.input_count, sizeof(clgen_tensor));
  op.outputs = arena_copy(arena, op.outputs, op.output_count, sizeof(clgen_tensor));
  GraphOp *added = NEW(arena, GraphOp);
  *added = (GraphOp){.op = op, .row = addition->row};
  PUSH(arena, addition->graph->ops, added);
  return CLGEN_OK;
}

Status graph_add(clgen_graph *graph, const clgen_op *op) {
  if (!op->kind)
    return INVALID("op %" PRIu64 " has no kind", op->id);
  if (graph->is_final)
    return op_blame(op, INVALID("the graph is already finalized"));
  if (graph->ops.count == GRAPH_MAX_OPS)
    return INVALID("the graph has more ops than the limit of %d", GRAPH_MAX_OPS);
  Addition addition = {graph, op, op_find(op->kind)};
  TRY(op_blame(op, check_op(op, addition.row)));
  return arena_guard(&graph->arena, copy_op, &addition);
}

/* ---- Joining ops by their tensors ---- */

typedef struct {
  Analysis *analysis;
  Table values;
  int64_t bounds[CLGEN_MAX_EXTENTS];
} Joiner;

static Status note_bounds(Joiner *joiner, const clgen_tensor *tensor) {
  for (int d = 0; d < tensor->rank; d++) {
    if (tensor->extents[d] <= 0)
      continue;
    int64_t *bound = &joiner->bounds[tensor->extents[d] - 1];
    if (*bound && *bound != tensor->dims[d])
      return INVALID("tensor %" PRIu64 " bounds run-time extent %d by %" PRId64
                     ", and another by %" PRId64,
                     tensor->id, tensor->extents[d], tensor->dims[d], *bound);
    *bound = tensor->dims[d];
  }
  return CLGEN_OK;
}

static bool has_layout(const clgen_tensor *tensor) {
  return tensor->layout != CLGEN_LAYOUT_ANY && !tensor_lacks_strides(tensor);
}

/* The producer decides where its output lies, but nothing decides between an input's consumers. */
static Status merge_layouts(Value *value, const clgen_tensor *other) {
  clgen_tensor *known = &value->tensor;
  if (!has_layout(other))
    return CLGEN_OK;
  if (!has_layout(known)) {
    tensor_take_layout(known, other);
  } else if (!value->producer && tensor_has_shape(known) && tensor_has_shape(other)) {
    Layout first, second;
    TRY(tensor_layout(known, &first));
    TRY(tensor_layout(other, &second));
    if (!layout_equal(&first, &second))
      return INVALID("tensor %" PRIu64 " is given two different layouts", known->id);
  }
  return CLGEN_OK;
}

/* Each description may fill in what the earlier ones left open. */
static Status merge(Arena *arena, Value *value, const clgen_tensor *other) {
  clgen_tensor *known = &value->tensor;
  if (known->type != other->type || !tensor_shapes_agree(known, other))
    return INVALID("tensor %" PRIu64 " is %s %s here, but %s %s elsewhere", known->id,
                   clgen_dtype_name(other->type), tensor_shape_text(arena, other),
                   clgen_dtype_name(known->type), tensor_shape_text(arena, known));
  for (int d = 0; d < other->rank; d++) {
    if (known->rank < 0 || known->dims[d] < 0)
      known->dims[d] = other->dims[d];
    if (known->rank < 0 || (known->extents[d] <= 0 && other->extents[d]))
      known->extents[d] = other->extents[d];
    if (known->rank < 0)
      known->strides[d] = CLGEN_UNKNOWN;
  }
  if (known->rank < 0)
    known->rank = other->rank;
  if (!value->producer && known->property == CLGEN_VARIABLE)
    known->property = other->property;
  return merge_layouts(value, other);
}

static Status join_tensor(Joiner *joiner, const clgen_tensor *tensor, Value **value) {
  Arena *arena = &joiner->analysis->arena;
  TRY(note_bounds(joiner, tensor));
  void **slot = table_at(&joiner->values, arena, &tensor->id, sizeof tensor->id);
  if (*slot)
    return merge(arena, *value = *slot, tensor);
  *slot = *value = NEW(arena, Value);
  **value = (Value){.tensor = *tensor, .number = joiner->analysis->values.count};
  PUSH(arena, joiner->analysis->values, *value);
  return CLGEN_OK;
}

static Status join_outputs(Joiner *joiner, GraphOp *op) {
  op->outputs = NEW_ARRAY(&joiner->analysis->arena, Value *, op->op.output_count);
  for (size_t i = 0; i < op->op.output_count; i++) {
    TRY(join_tensor(joiner, &op->op.outputs[i], &op->outputs[i]));
    Value *value = op->outputs[i];
    if (value->producer)
      return INVALID("tensor %" PRIu64 " is already produced by %s", value->tensor.id,
                     op_label(&value->producer->op).text);
    value->producer = op;
    /* Whether it is constant follows from its inputs, and it has no value before its op has run. */
    value->tensor.property = CLGEN_VARIABLE;
  }
  return CLGEN_OK;
}

static Status join_inputs(Joiner *joiner, GraphOp *op) {
  op->inputs = NEW_ARRAY(&joiner->analysis->arena, Value *, op->op.input_count);
  for (size_t i = 0; i < op->op.input_count; i++) {
    TRY(join_tensor(joiner, &op->op.inputs[i], &op->inputs[i]));
    *(is_end(&op->op) ? &op->inputs[i]->is_ended : &op->inputs[i]->is_consumed) = true;
  }
  return CLGEN_OK;
}

/* ---- Ordering ---- */

enum { UNVISITED = -1, ON_PATH = -2 };

typedef struct {
  GraphOp *op;
  size_t next_input;
} Visit;

/* Depth first, which keeps the caller's order wherever that is possible. `path` has room for every
 * op. */
static Status order_from(Analysis *analysis, GraphOp *root, Visit *path) {
  int depth = 0;
  path[depth++] = (Visit){root, 0};
  root->position = ON_PATH;
  while (depth) {
    Visit *visit = &path[depth - 1];
    if (visit->next_input == visit->op->op.input_count) {
      visit->op->position = analysis->order.count;
      PUSH(&analysis->arena, analysis->order, visit->op);
      depth--;
      continue;
    }
    const Value *input = visit->op->inputs[visit->next_input++];
    if (input->producer && input->producer->position == ON_PATH)
      return op_blame(&visit->op->op,
                      INVALID("the graph has a cycle through tensor %" PRIu64, input->tensor.id));
    if (input->producer && input->producer->position == UNVISITED) {
      input->producer->position = ON_PATH;
      path[depth++] = (Visit){input->producer, 0};
    }
  }
  return CLGEN_OK;
}

static Status analyse(void *context) {
  clgen_graph *graph = context;
  Analysis *analysis = &graph->analysis;
  Joiner joiner = {.analysis = analysis};
  FOR_EACH (op, graph->ops) {
    (*op)->position = UNVISITED;
    TRY(op_blame(&(*op)->op, join_outputs(&joiner, *op)));
  }
  FOR_EACH (op, graph->ops)
    TRY(op_blame(&(*op)->op, join_inputs(&joiner, *op)));
  Visit *path = NEW_ARRAY(&analysis->arena, Visit, graph->ops.count);
  FOR_EACH (op, graph->ops)
    if ((*op)->position == UNVISITED && !is_end(&(*op)->op))
      TRY(order_from(analysis, *op, path));
  TRY(graph_infer_shapes(analysis));
  FOR_EACH (value, analysis->values) {
    if (!(*value)->producer)
      PUSH(&analysis->arena, analysis->inputs, (*value)->tensor);
    if (value_is_graph_output(*value))
      PUSH(&analysis->arena, analysis->outputs, (*value)->tensor);
  }
  return CLGEN_OK;
}

/* The descriptions are the graph's own copies. */
static void complete(const clgen_tensor *descriptions, Value *const *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    ((clgen_tensor *)descriptions)[i] = values[i]->tensor;
}

Status graph_finalize(clgen_graph *graph) {
  if (graph->is_final)
    return CLGEN_OK;
  const Status status = arena_guard(&graph->analysis.arena, analyse, graph);
  if (status != CLGEN_OK) {
    arena_free(&graph->analysis.arena);
    graph->analysis = (Analysis){0};
    return status;
  }
  FOR_EACH (op, graph->ops) {
    complete((*op)->op.inputs, (*op)->inputs, (*op)->op.input_count);
    complete((*op)->op.outputs, (*op)->outputs, (*op)->op.output_count);
  }
  graph->is_final = true;
  return CLGEN_OK;
}
