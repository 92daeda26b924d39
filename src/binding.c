#include "src/binding.h"

#include <string.h>

typedef struct Binding {
  int port;
  const clgen_tensor *tensor;
  const Node *node;
  bool is_output;
  size_t bytes;    /* at the present extents */
  size_t position; /* among the arguments, the last time */

  /* The latest argument. The caller may have destroyed its buffer since. */
  Operand given;
  Span span;
  bool is_checked;
  bool is_staged;
  clgen_buffer *staging;
} Binding;

static void mark_used(const LaunchList *launches, bool *is_used) {
  FOR_EACH (launch, *launches) {
    FOR_EACH (argument, launch->arguments) {
      if (argument->kind == ARGUMENT_HOST_SCALAR)
        is_used[argument->number] = true;
      else if (argument->kind == ARGUMENT_POINTER && argument->place.buffer == BUFFER_PORT)
        is_used[argument->place.port] = true;
    }
  }
}

void bindings_init(Bindings *bindings, Arena *arena, const clgen_compiled *compiled,
                   Launcher *launcher, bool copies) {
  const Program *program = compiled->plan.program;
  bool *is_used = NEW_ARRAY(arena, bool, program->ports.count);
  mark_used(launcher->launches, is_used);
  FOR_EACH (copy, compiled->plan.copies) {
    if (copies && !copy->elements)
      is_used[copy->port] = true;
  }
  *bindings = (Bindings){.compiled = compiled,
                         .launcher = launcher,
                         .items = NEW_ARRAY(arena, Binding, program->ports.count)};
  for (int port = 0; port < program->ports.count; port++)
    if (is_used[port])
      bindings->items[bindings->count++] =
          (Binding){.port = port,
                    .tensor = &compiled->ports[port],
                    .node = program->ports.items[port].node,
                    .is_output = (size_t)port >= compiled->info.input_count};
}

void bindings_free(Bindings *bindings) {
  for (int i = 0; i < bindings->count; i++)
    clgen_buffer_destroy(bindings->items[i].staging);
}

/* A strided tensor ends with its last present element. A blocked one keeps its whole size. */
static size_t present_bytes(const Node *node, const int64_t values[INDEX_SLOTS]) {
  int64_t strides[LAYOUT_MAX_RANK];
  if (!layout_strides(node->layout, strides))
    return (size_t)layout_bytes(node->layout);
  int64_t last = node->layout->offset;
  for (int dim = 0; dim < node->shape.rank; dim++) {
    const int64_t extent = index_evaluate(node->shape.dims[dim], values);
    if (extent <= 0)
      return 0;
    last += (extent - 1) * strides[dim];
  }
  return (size_t)dtype_bytes(node->layout->type, last + 1);
}

void bindings_resize(Bindings *bindings, const int64_t values[INDEX_SLOTS]) {
  for (Binding *binding = bindings->items; binding < bindings->items + bindings->count; binding++) {
    if (binding->node->kind == NODE_HOST_SCALAR) {
      binding->bytes = (size_t)dtype_bytes(binding->tensor->type, 1);
    } else {
      const size_t bytes = present_bytes(binding->node, values);
      binding->is_checked &= bytes == binding->bytes;
      binding->bytes = bytes;
    }
  }
}

static const char *role(const Binding *binding) {
  return binding->is_output ? "output" : "input";
}

#define REFUSE(binding, format, ...)                                                               \
  INVALID("%s tensor %" PRIu64 " " format, role(binding), (binding)->tensor->id, ##__VA_ARGS__)

/* Callers tend to keep their arguments in one order, so the search is seldom needed. */
static Status find_argument(Binding *binding, const clgen_argument *arguments, size_t count,
                            const clgen_argument **found) {
  const uint64_t id = binding->tensor->id;
  if (binding->is_checked && binding->position < count && arguments[binding->position].id == id) {
    *found = &arguments[binding->position];
    return CLGEN_OK;
  }
  *found = NULL;
  for (size_t i = 0; i < count; i++) {
    if (arguments[i].id != id)
      continue;
    if (*found)
      return REFUSE(binding, "is given twice");
    *found = &arguments[i];
    binding->position = i;
  }
  return *found ? CLGEN_OK : REFUSE(binding, "is missing from the arguments");
}

static Status set_scalar(Bindings *bindings, Binding *binding, const clgen_argument *argument) {
  if (!argument->scalar)
    return REFUSE(binding, "is a host scalar, but its argument has no `scalar`");
  uint64_t bits = 0;
  memcpy(&bits, argument->scalar, binding->bytes);
  launcher_set(bindings->launcher, &bindings->launcher->ports[binding->port], NULL, bits);
  binding->is_checked = true;
  return CLGEN_OK;
}

static Status check_buffer(const Bindings *bindings, const Binding *binding,
                           const clgen_buffer *buffer, size_t offset) {
  if (buffer->device->context != bindings->compiled->device->context)
    return REFUSE(binding, "is in a buffer of another device");
  if (offset > buffer->bytes || binding->bytes > buffer->bytes - offset)
    return REFUSE(binding, "needs %zu bytes at offset %zu, but its buffer has only %zu",
                  binding->bytes, offset, buffer->bytes);
  if (buffer->flags & (binding->is_output ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY))
    return REFUSE(binding, "is in a %s-only buffer", binding->is_output ? "read" : "write");
  return CLGEN_OK;
}

static Status set_buffer(Bindings *bindings, Binding *binding, const clgen_argument *argument) {
  const clgen_buffer *buffer = argument->buffer;
  const size_t offset = argument->offset;
  if (!buffer)
    return REFUSE(binding, "has no buffer");
  if (binding->is_checked && binding->given.serial == buffer->serial &&
      binding->given.number == offset)
    return CLGEN_OK;
  binding->is_checked = false;
  TRY(check_buffer(bindings, binding, buffer, offset));
  binding->given = (Operand){buffer->memory, buffer->serial, offset};
  binding->span = buffer_span(buffer, offset, binding->bytes);
  binding->is_staged = (buffer->origin | offset) % PLACE_ALIGNMENT != 0;
  if (binding->is_staged && !binding->staging)
    TRY(clgen_buffer_create(bindings->compiled->device, (size_t)layout_bytes(binding->node->layout),
                            &binding->staging));
  bindings->has_staged |= binding->is_staged;
  launcher_set(bindings->launcher, &bindings->launcher->ports[binding->port],
               binding->is_staged ? binding->staging : buffer, binding->is_staged ? 0 : offset);
  return CLGEN_OK;
}

static Status set_one(Bindings *bindings, Binding *binding, const clgen_argument *arguments,
                      size_t count) {
  if (!binding->bytes) {
    launcher_set(bindings->launcher, &bindings->launcher->ports[binding->port], NULL, 0);
    binding->span = (Span){0};
    binding->is_staged = false;
    return CLGEN_OK;
  }
  const clgen_argument *argument;
  TRY(find_argument(binding, arguments, count, &argument));
  return binding->node->kind == NODE_HOST_SCALAR ? set_scalar(bindings, binding, argument)
                                                 : set_buffer(bindings, binding, argument);
}

static bool is_in_place(const Plan *plan, const Binding *input, const Binding *output) {
  FOR_EACH (pair, plan->in_place) {
    if (pair->input == input->port && pair->output == output->port)
      return input->given.memory == output->given.memory && input->span.start == output->span.start;
  }
  return false;
}

static Status check_overlaps(const Bindings *bindings, const Binding *binding) {
  const Binding *const first = bindings->items;
  /* Outputs come last, and an input can clash with nothing else. */
  for (int i = bindings->count - 1; i >= 0 && (binding->is_output || first[i].is_output); i--) {
    const Binding *output = binding->is_output ? binding : &first[i];
    const Binding *other = binding->is_output ? &first[i] : binding;
    if (other != output && span_overlaps(other->span, output->span) &&
        !is_in_place(&bindings->compiled->plan, other, output))
      return REFUSE(output,
                    "overlaps %s tensor %" PRIu64
                    ", and they are not an in-place pair at one address",
                    role(other), other->tensor->id);
  }
  return CLGEN_OK;
}

Status bindings_set(Bindings *bindings, const clgen_argument *arguments, size_t count) {
  if (count && !arguments)
    return INVALID("the arguments are NULL");
  Binding *const end = bindings->items + bindings->count;
  for (Binding *binding = bindings->items; binding < end; binding++)
    TRY(set_one(bindings, binding, arguments, count));
  for (Binding *binding = bindings->items; binding < end; binding++) {
    if (!binding->is_checked)
      TRY(check_overlaps(bindings, binding));
    binding->is_checked = true;
  }
  return CLGEN_OK;
}

/* Outputs are copied in too, so that their gaps come back as they were. */
Status bindings_stage_in(const Bindings *bindings, cl_command_queue queue) {
  for (int i = 0; bindings->has_staged && i < bindings->count; i++) {
    const Binding *binding = &bindings->items[i];
    if (binding->is_staged)
      TRY(buffer_copy(queue, binding->staging->memory, 0, binding->given.memory,
                      binding->given.number, binding->bytes));
  }
  return CLGEN_OK;
}

Status bindings_stage_out(const Bindings *bindings, cl_command_queue queue) {
  for (int i = 0; bindings->has_staged && i < bindings->count; i++) {
    const Binding *binding = &bindings->items[i];
    if (binding->is_staged && binding->is_output)
      TRY(buffer_copy(queue, binding->given.memory, binding->given.number, binding->staging->memory,
                      0, binding->bytes));
  }
  return CLGEN_OK;
}
