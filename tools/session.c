#include "tools/session.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/values.h"

typedef struct Step {
  clgen_stream *stream;
  clgen_constants *constants;
  const Slot **slots; /* of the partition's inputs, then its outputs */
  clgen_argument *arguments;
  size_t count;
} Step;

static Slot *find_slot(const Session *session, uint64_t id) {
  const Model *model = session->model;
  const clgen_tensor *port = find_tensor(model->ports, model->port_count, id);
  if (!port)
    fail("%s: no op reads or writes tensor %" PRIu64, model->path, id);
  return &session->slots[port - model->ports];
}

const Slot *session_slot(const Session *session, uint64_t id) {
  return find_slot(session, id);
}

static bool uses_extent(const clgen_tensor *tensors, size_t count, int extent) {
  for (size_t i = 0; i < count; i++)
    for (int axis = 0; axis < tensors[i].rank; axis++)
      if (tensors[i].extents[axis] == extent)
        return true;
  return false;
}

/* Makes a partition's stream, which tells the sizes of its tensors at the chosen extents. */
static Step create_step(const Session *session, clgen_compiled *compiled, const int64_t *extents) {
  const clgen_compiled_info *info = clgen_compiled_describe(compiled);
  Step step = {.count = info->input_count + info->output_count};
  require(clgen_stream_create(compiled, &step.stream));
  for (int extent = 1; extent <= CLGEN_MAX_EXTENTS; extent++)
    if (extents[extent - 1])
      require(clgen_stream_set_extent(step.stream, extent, extents[extent - 1]));
  step.slots = allocate(step.count, sizeof(Slot *));
  step.arguments = allocate(step.count, sizeof *step.arguments);
  for (size_t i = 0; i < step.count; i++) {
    const clgen_tensor *port =
        i < info->input_count ? &info->inputs[i] : &info->outputs[i - info->input_count];
    Slot *slot = find_slot(session, port->id);
    require(clgen_stream_tensor(step.stream, port->id, &slot->tensor));
    step.slots[i] = slot;
  }
  return step;
}

static void bind_arguments(const Step *step, size_t execution) {
  for (size_t i = 0; i < step->count; i++) {
    const Slot *slot = step->slots[i];
    step->arguments[i] = (clgen_argument){.id = slot->tensor.id,
                                          .buffer = slot->buffer,
                                          .offset = execution % slot->copies * slot->pitch,
                                          .scalar = slot->buffer ? NULL : &slot->scalar};
  }
}

static void allocate_slots(Session *session, clgen_device *device, size_t rotation_bytes) {
  enum { SMALLEST_SET_BYTES = 4096 }; /* bounds the copies of a tiny graph */
  const Model *model = session->model;
  const clgen_tensor *inputs = NULL;
  const clgen_tensor *outputs = NULL;
  size_t input_count = 0;
  size_t output_count = 0;
  require(clgen_graph_inputs(model->graph, &inputs, &input_count));
  require(clgen_graph_outputs(model->graph, &outputs, &output_count));
  bool *rotates = allocate(model->port_count, sizeof *rotates);
  size_t set_bytes = 0;
  for (size_t i = 0; i < model->port_count; i++) {
    const clgen_tensor *port = &model->ports[i];
    Slot *slot = &session->slots[i];
    require(clgen_tensor_bytes(port, &slot->bytes));
    slot->is_input = find_tensor(inputs, input_count, port->id) != NULL;
    rotates[i] = port->property == CLGEN_VARIABLE &&
                 (slot->is_input || find_tensor(outputs, output_count, port->id));
    set_bytes += rotates[i] ? slot->bytes : 0;
  }
  session->copies =
      rotation_bytes / (set_bytes > SMALLEST_SET_BYTES ? set_bytes : SMALLEST_SET_BYTES) + 1;
  for (size_t i = 0; i < model->port_count; i++)
    slot_allocate(&session->slots[i], device, rotates[i] ? session->copies : 1);
  free(rotates);
}

static void write_inputs(const Session *session, const SessionSettings *settings) {
  clgen_safetensors *file = NULL;
  if (settings->inputs_path)
    require(clgen_safetensors_open(settings->inputs_path, &file));
  for (size_t i = 0; i < session->model->port_count; i++) {
    Slot *slot = &session->slots[i];
    if (!slot->is_input)
      continue;
    if (file) {
      clgen_array array;
      require(clgen_safetensors_read(file, &slot->tensor, &array));
      slot_write(slot, array.values);
    } else {
      void *values = values_draw(&slot->tensor, (uint64_t)settings->seed);
      slot_write(slot, values);
      free(values);
    }
  }
  clgen_safetensors_destroy(file);
}

Session session_create(const Model *model, clgen_device *device, const SessionSettings *settings) {
  for (int extent = 1; extent <= CLGEN_MAX_EXTENTS; extent++)
    if (settings->extents[extent - 1] && !uses_extent(model->ports, model->port_count, extent))
      fail("%s has no run-time extent %d", model->path, extent);
  Session session = {.model = model,
                     .steps = allocate(model->partition_count, sizeof(Step)),
                     .slots = allocate(model->port_count, sizeof(Slot))};
  for (size_t i = 0; i < model->partition_count; i++)
    session.steps[i] = create_step(&session, model->compiled[i], settings->extents);
  allocate_slots(&session, device, settings->rotation_bytes);
  write_inputs(&session, settings);
  for (size_t i = 0; i < model->partition_count; i++) {
    Step *step = &session.steps[i];
    bind_arguments(step, 0);
    require(
        clgen_constants_create(model->compiled[i], step->arguments, step->count, &step->constants));
  }
  return session;
}

void session_destroy(Session *session) {
  for (size_t i = 0; i < session->model->partition_count; i++) {
    const Step *step = &session->steps[i];
    clgen_stream_destroy(step->stream);
    clgen_constants_destroy(step->constants);
    free(step->slots);
    free(step->arguments);
  }
  for (size_t i = 0; i < session->model->port_count; i++)
    clgen_buffer_destroy(session->slots[i].buffer);
  free(session->steps);
  free(session->slots);
}

void session_execute(Session *session) {
  for (size_t i = 0; i < session->model->partition_count; i++) {
    const Step *step = &session->steps[i];
    bind_arguments(step, session->executions);
    require(clgen_execute(step->stream, step->constants, step->arguments, step->count));
  }
  session->executions++;
}

void session_wait(const Session *session) {
  for (size_t i = 0; i < session->model->partition_count; i++)
    require(clgen_stream_wait(session->steps[i].stream));
}

void session_profile(Session *session, clgen_launch_time *times) {
  for (size_t i = 0; i < session->model->partition_count; i++) {
    const Step *step = &session->steps[i];
    bind_arguments(step, session->executions);
    require(
        clgen_execute_profiled(step->stream, step->constants, step->arguments, step->count, times));
    times += clgen_compiled_describe(session->model->compiled[i])->launches;
  }
  session->executions++;
}
