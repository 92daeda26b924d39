/* From a partition to a program. */
#include "ir/partition.h"

#include "ir/graph.h"
#include "ir/tensor.h"

static const clgen_tensor *declared_port(const clgen_partition *partition, size_t port) {
  return port < partition->input_count ? &partition->inputs[port]
                                       : &partition->outputs[port - partition->input_count];
}

static const clgen_tensor *find_override(const clgen_compile_options *options, uint64_t id) {
  for (size_t i = 0; options && i < options->tensor_count; i++)
    if (options->tensors[i].id == id)
      return &options->tensors[i];
  return NULL;
}

clgen_tensor partition_port(const clgen_partition *partition, const clgen_compile_options *options,
                            size_t port) {
  clgen_tensor tensor = *declared_port(partition, port);
  const clgen_tensor *override = find_override(options, tensor.id);
  if (override) {
    tensor.property = override->property;
    tensor_take_layout(&tensor, override);
    tensor_default_strides(&tensor);
  }
  return tensor;
}

typedef struct {
  const clgen_partition *partition;
  const clgen_compile_options *options;
  Program *program;
  Table nodes; /* by the id of a tensor */
} Lowering;

static Status check_override(const Lowering *lowering, const clgen_tensor *given) {
  const clgen_partition *partition = lowering->partition;
  Arena *arena = lowering->program->arena;
  TRY(tensor_check(given));
  if (find_override(lowering->options, given->id) != given)
    return INVALID("the options describe tensor %" PRIu64 " twice", given->id);
  for (size_t port = 0; port < partition->input_count + partition->output_count; port++) {
    const clgen_tensor *declared = declared_port(partition, port);
    if (declared->id != given->id)
      continue;
    if (given->type != declared->type || !tensor_shapes_agree(given, declared))
      return INVALID("tensor %" PRIu64 " is %s %s in the options, but %s %s in the graph",
                     given->id, clgen_dtype_name(given->type), tensor_shape_text(arena, given),
                     clgen_dtype_name(declared->type), tensor_shape_text(arena, declared));
    return CLGEN_OK;
  }
  return INVALID("the options describe tensor %" PRIu64
                 ", which is no input or output of the partition",
                 given->id);
}

/* Sets `*layout` to NULL for `any`. */
static Status port_layout(const clgen_tensor *tensor, Arena *arena, Layout **layout) {
  *layout = tensor->layout == CLGEN_LAYOUT_ANY ? NULL : NEW(arena, Layout);
  return *layout ? tensor_layout(tensor, *layout) : tensor_check(tensor);
}

static Node *node_of(const Lowering *lowering, uint64_t id) {
  return table_find(&lowering->nodes, &id, sizeof id);
}

static void set_node(Lowering *lowering, uint64_t id, Node *node) {
  *table_at(&lowering->nodes, lowering->program->arena, &id, sizeof id) = node;
}

/* The partition lists its inputs in the order in which its ops first use them. */
static Status add_inputs(Lowering *lowering, const GraphOp *op) {
  Program *program = lowering->program;
  for (size_t i = 0; i < op->op.input_count; i++) {
    const size_t port = (size_t)program->ports.count;
    if (port == lowering->partition->input_count ||
        lowering->partition->inputs[port].id != op->op.inputs[i].id)
      continue;
    const clgen_tensor tensor = partition_port(lowering->partition, lowering->options, port);
    Layout *layout;
    TRY(port_layout(&tensor, program->arena, &layout));
    const Shape shape = shape_import(program, &op->inputs[i]->shape);
    Node *node = program_input(program, tensor.id, tensor.type, &shape, layout, tensor.property);
    node->name = op_input_name(program->arena, op->row, (int)i);
    set_node(lowering, tensor.id, node);
  }
  return CLGEN_OK;
}

static Status add_op(Lowering *lowering, const GraphOp *op) {
  Node **inputs = NEW_ARRAY(lowering->program->arena, Node *, op->op.input_count);
  for (size_t i = 0; i < op->op.input_count; i++)
    inputs[i] = node_of(lowering, op->op.inputs[i].id);
  Node *outputs[OP_MAX_OUTPUTS];
  TRY(op_lower(op->row, &op->op, lowering->program, inputs, outputs));
  for (size_t i = 0; i < op->op.output_count; i++)
    set_node(lowering, op->op.outputs[i].id, outputs[i]);
  return CLGEN_OK;
}

static Status add_output(const Lowering *lowering, size_t port) {
  const clgen_tensor tensor = partition_port(lowering->partition, lowering->options, port);
  Layout *layout;
  TRY(port_layout(&tensor, lowering->program->arena, &layout));
  if (tensor.property == CLGEN_HOST_SCALAR)
    return INVALID("tensor %" PRIu64 " is an output, so it cannot be a host scalar", tensor.id);
  if (layout && layout_overlaps_itself(layout))
    return INVALID("tensor %" PRIu64 " is an output, but its elements overlap", tensor.id);
  program_output(lowering->program, tensor.id, node_of(lowering, tensor.id), layout);
  return CLGEN_OK;
}

static Status lower(void *context) {
  Lowering *lowering = context;
  const clgen_partition *partition = lowering->partition;
  const GraphOp *const *ops = partition->body->ops;
  for (size_t i = 0; lowering->options && i < lowering->options->tensor_count; i++)
    TRY(check_override(lowering, &lowering->options->tensors[i]));
  lowering->program->fpmath_mode = partition->body->graph->fpmath_mode;
  lowering->program->fpmath_applies_to_int = partition->body->graph->fpmath_applies_to_int;
  /* A caller cannot tell which extents a computed one uses, so every partition takes them all. */
  const Index *const *extents = partition->body->graph->analysis.shapes->extents;
  for (int i = 0; i < CLGEN_MAX_EXTENTS; i++)
    if (extents[i])
      program_extent(lowering->program, i + 1, extents[i]->max);
  for (size_t i = 0; i < partition->op_count; i++)
    TRY(add_inputs(lowering, ops[i]));
  for (size_t i = 0; i < partition->op_count; i++)
    TRY(op_blame(&ops[i]->op, add_op(lowering, ops[i])));
  for (size_t i = 0; i < partition->output_count; i++)
    TRY(add_output(lowering, partition->input_count + i));
  lowering->program->origin = NULL;
  return CLGEN_OK;
}

Status partition_lower(const clgen_partition *partition, const clgen_compile_options *options,
                       Program *program) {
  if (!partition->body)
    return INVALID("the partition does not come from clgen_graph_partition");
  if (partition->unsupported)
    return UNSUPPORTED("%s", partition->unsupported);
  if (options && options->tensor_count && !options->tensors)
    return INVALID("the options' list of tensors is NULL");
  Lowering lowering = {partition, options, .program = program};
  return arena_guard(program->arena, lower, &lowering);
}
