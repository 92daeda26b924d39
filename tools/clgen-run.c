/* Runs a graph file once, and checks that no kernel writes outside a tensor's elements. */
#include <stdio.h>
#include <stdlib.h>

#include "tools/session.h"
#include "tools/values.h"

static void run_checked(Session *session) {
  session_execute(session);
  session_wait(session);
  for (size_t i = 0; i < session->model->port_count; i++)
    slot_check_gaps(&session->slots[i]);
}

static void save_outputs(const Session *session, const clgen_tensor *outputs, size_t count,
                         const char *path) {
  clgen_tensor *tensors = allocate(count, sizeof *tensors);
  clgen_array *arrays = allocate(count, sizeof *arrays);
  for (size_t i = 0; i < count; i++) {
    const Slot *slot = session_slot(session, outputs[i].id);
    tensors[i] = slot->tensor;
    arrays[i] = (clgen_array){outputs[i].id, slot_read(slot), values_bytes(&slot->tensor)};
  }
  require(clgen_safetensors_save(path, tensors, arrays, count));
  for (size_t i = 0; i < count; i++)
    free(arrays[i].values);
  free(arrays);
  free(tensors);
}

static void list_outputs(const Session *session, const clgen_tensor *outputs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    fputs("output ", stdout);
    print_tensor(stdout, &session_slot(session, outputs[i].id)->tensor);
    putchar('\n');
  }
}

int main(int argc, char **argv) {
  ModelSettings model_settings = {0};
  SessionSettings session_settings = {0};
  const char *outputs_path = NULL;
  const Option options[] = {
      {"outputs", "FILE", parse_text, &outputs_path, "write the outputs to a safetensors file"},
      SESSION_OPTIONS(session_settings),
      MODEL_OPTIONS(model_settings),
      {0}};
  const Command command = {
      .name = "clgen-run",
      .operands = "GRAPH.json",
      .description =
          "Run a graph once on an OpenCL device.\n\n"
          "GRAPH.json is a serialized oneDNN graph. Tensors in safetensors files are named\n"
          "by their ids and are row-major, whatever their strides in the graph. The run\n"
          "fails if a kernel writes to a gap between a tensor's elements.\n",
      .options = options,
      .examples = "  $ clgen-run graph.json --inputs in.safetensors --outputs out.safetensors\n"
                  "  $ clgen-run graph.json --policy debug --extent 1=100\n"};
  const Operands operands = command_parse(&command, argc, argv);
  if (operands.count != 1)
    fail_usage("expected one graph file");

  Model model = model_load(operands.items[0], &model_settings);
  model_require_supported(&model);
  clgen_device *device = NULL;
  require(clgen_device_open(NULL, &device));
  model_compile(&model, device, NULL);
  Session session = session_create(&model, device, &session_settings);
  run_checked(&session);

  const clgen_tensor *outputs = NULL;
  size_t count = 0;
  require(clgen_graph_outputs(model.graph, &outputs, &count));
  if (outputs_path)
    save_outputs(&session, outputs, count, outputs_path);
  else
    list_outputs(&session, outputs, count);
  note_if_cpu(device);
  session_destroy(&session);
  model_destroy(&model);
  clgen_device_destroy(device);
  return command_finish();
}
