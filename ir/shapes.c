/* Shape inference: each op is decomposed on a scratch program, and the result's shape is kept. */
#include "ir/graph.h"

#include <string.h>

#include "ir/tensor.h"

/* A chain of ops could otherwise nest an extent's formula without end. */
enum { MOST_EXTENT_PARTS = 256 };

static const Index *import(Program *program, const Index *index, int *budget) {
  static const Index *(*const combine[])(const Index *, const Index *) = {
      [INDEX_MUL] = index_mul,   [INDEX_DIV] = index_div, [INDEX_MOD] = index_mod,
      [INDEX_MIN] = index_min,   [INDEX_MAX] = index_max, [INDEX_XOR] = index_xor,
      [INDEX_LESS] = index_less, [INDEX_AND] = index_and};
  if (--*budget < 0)
    arena_abandon(program->arena, UNSUPPORTED("a run-time extent has too long a formula"));
  if (index_is_constant(index))
    return index_constant(&program->indices, index->min);
  if (index->kind == INDEX_VARIABLE)
    return program_extent(program, index->slot - SLOT_EXTENTS + 1, index->max);
  if (index->kind != INDEX_SUM) {
    const Index *left = import(program, index->a, budget);
    return combine[index->kind](left, import(program, index->b, budget));
  }
  const Index *sum = index_constant(&program->indices, index->constant);
  for (int i = 0; i < index->term_count; i++)
    sum = index_mad(import(program, index->terms[i].factor, budget), index->terms[i].scale, sum);
  return sum;
}

Shape shape_import(Program *program, const Shape *shape) {
  Shape copy = {.rank = shape->rank};
  for (int d = 0; d < shape->rank; d++)
    copy.dims[d] = import(program, shape->dims[d], &(int){MOST_EXTENT_PARTS});
  return copy;
}

typedef struct {
  Analysis *analysis;
  Arena scratch; /* for one op at a time */
  GraphOp *op;
  Node *results[OP_MAX_OUTPUTS];
} Inference;

static Status check_declared(Arena *arena, const clgen_tensor *declared, const Shape *shape) {
  if (shape->rank > CLGEN_MAX_RANK)
    return UNSUPPORTED("tensor %" PRIu64 " would have more than %d dimensions", declared->id,
                       CLGEN_MAX_RANK);
  clgen_tensor found = *declared;
  tensor_take_shape(&found, shape);
  if (!tensor_shapes_agree(declared, &found))
    return INVALID("tensor %" PRIu64 " is declared as %s, but comes out as %s", declared->id,
                   tensor_shape_text(arena, declared), shape_text(arena, shape));
  for (int d = 0; d < declared->rank; d++)
    if (declared->extents[d] > 0 && found.dims[d] > 1 && found.extents[d] != declared->extents[d])
      return INVALID("dimension %d of tensor %" PRIu64 " does not come out as run-time extent %d",
                     d, declared->id, declared->extents[d]);
  return CLGEN_OK;
}

static Status try_op(void *context) {
  Inference *inference = context;
  const GraphOp *op = inference->op;
  Arena *arena = &inference->scratch;
  Program *program = program_create(arena);
  Node **inputs = NEW_ARRAY(arena, Node *, op->op.input_count);
  for (size_t i = 0; i < op->op.input_count; i++) {
    const Value *input = op->inputs[i];
    if (!input->has_shape)
      return FAIL(input->producer ? CLGEN_UNSUPPORTED : CLGEN_INVALID,
                  "the shape of tensor %" PRIu64 " is unknown", input->tensor.id);
    const Shape shape = shape_import(program, &input->shape);
    inputs[i] =
        program_input(program, input->tensor.id, input->tensor.type, &shape, NULL, CLGEN_VARIABLE);
  }
  clgen_tensor declared[OP_MAX_OUTPUTS];
  for (size_t i = 0; i < op->op.output_count; i++)
    declared[i] = op->outputs[i]->tensor;
  clgen_op merged = op->op;
  merged.outputs = declared;
  TRY(op_lower(op->row, &merged, program, inputs, inference->results));
  for (size_t i = 0; i < op->op.output_count; i++) {
    const Shape shape = shape_import(program, &inference->results[i]->shape);
    TRY(check_declared(arena, &declared[i], &shape));
  }
  return CLGEN_OK;
}

/* `shape` is NULL where only the declaration can tell. */
static Status settle(Analysis *analysis, Value *value, const Shape *shape) {
  clgen_tensor *tensor = &value->tensor;
  value->has_shape = shape || (tensor_has_shape(tensor) && !tensor_has_computed_extent(tensor));
  if (!value->has_shape)
    return CLGEN_OK;
  TRY(tensor_check(tensor));
  value->shape =
      shape ? shape_import(analysis->shapes, shape) : tensor_shape(tensor, analysis->shapes);
  tensor_take_shape(tensor, &value->shape);
  TRY(tensor_check(tensor));
  tensor_default_strides(tensor);
  return CLGEN_OK;
}

static Status infer_op(Inference *inference, GraphOp *op) {
  Status status;
  inference->op = op;
  if (op->row)
    status = arena_guard(&inference->scratch, try_op, inference);
  else if (!strcmp(op->op.kind, "Wildcard"))
    status = UNSUPPORTED("it stands for an op of the caller's");
  else
    status = UNSUPPORTED("clgen has no such op");
  op->unsupported = NULL;
  if (op_blame(&op->op, status) == CLGEN_UNSUPPORTED)
    op->unsupported = formatted(&inference->analysis->arena, "%s", clgen_last_error());
  else
    TRY(status);
  for (size_t i = 0; i < op->op.output_count; i++)
    TRY(op_blame(&op->op, settle(inference->analysis, op->outputs[i],
                                 op->unsupported ? NULL : &inference->results[i]->shape)));
  return CLGEN_OK;
}

static Status infer_all(void *context) {
  Inference *inference = context;
  Analysis *analysis = inference->analysis;
  analysis->shapes = program_create(&analysis->arena);
  FOR_EACH (value, analysis->values)
    if (!(*value)->producer)
      TRY(settle(analysis, *value, NULL));
  FOR_EACH (op, analysis->order) {
    TRY(infer_op(inference, *op));
    arena_free(&inference->scratch);
  }
  return CLGEN_OK;
}

Status graph_infer_shapes(Analysis *analysis) {
  Inference inference = {.analysis = analysis};
  const Status status = arena_guard(&analysis->arena, infer_all, &inference);
  arena_free(&inference.scratch);
  return status;
}
