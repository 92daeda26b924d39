#include "tools/model.h"

#include <inttypes.h>
#include <stdlib.h>

const clgen_tensor *find_tensor(const clgen_tensor *tensors, size_t count, uint64_t id) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i].id == id)
      return &tensors[i];
  return NULL;
}

void print_tensor(FILE *out, const clgen_tensor *tensor) {
  fprintf(out, "%" PRIu64 ": %s", tensor->id, clgen_dtype_name(tensor->type));
  for (int i = 0; i < tensor->rank; i++)
    fprintf(out, "%c%" PRId64, i ? 'x' : ' ', tensor->dims[i]);
}

Model model_load(const char *path, const ModelSettings *settings) {
  clgen_graph *graph = NULL;
  require(clgen_graph_load(path, &graph));
  return model_of_graph(path, graph, settings);
}

Model model_of_graph(const char *path, clgen_graph *graph, const ModelSettings *settings) {
  Model model = {.path = path,
                 .graph = graph,
                 .options = {.plain_boundaries = true, .launch_mode = settings->launch_mode}};
  require(clgen_graph_partition(model.graph, settings->policy, &model.partitions,
                                &model.partition_count));
  size_t most_ports = 0;
  for (size_t i = 0; i < model.partition_count; i++)
    most_ports += model.partitions[i].input_count + model.partitions[i].output_count;
  model.ports = allocate(most_ports, sizeof *model.ports);
  model.compiled = allocate(model.partition_count, sizeof(clgen_compiled *));
  return model;
}

void model_require_supported(const Model *model) {
  for (size_t i = 0; i < model->partition_count; i++)
    if (model->partitions[i].unsupported)
      fail("%s: unsupported: %s", model->path, model->partitions[i].unsupported);
}

static void add_ports(Model *model, const clgen_compiled_info *info) {
  const size_t earlier = model->port_count;
  for (size_t i = 0; i < info->input_count; i++)
    if (!find_tensor(model->ports, earlier, info->inputs[i].id))
      model->ports[model->port_count++] = info->inputs[i];
  for (size_t i = 0; i < info->output_count; i++)
    if (!find_tensor(model->ports, model->port_count, info->outputs[i].id)) {
      /* Whatever the graph calls it, it has no value until its partition has run. */
      clgen_tensor *port = &model->ports[model->port_count++];
      *port = info->outputs[i];
      port->property = CLGEN_VARIABLE;
    }
}

/* Inputs that an earlier partition has seen keep the layout that it chose. */
static clgen_compiled *compile_partition(const Model *model, const clgen_partition *partition,
                                         clgen_device *device, const char *target) {
  clgen_tensor *settled = allocate(partition->input_count, sizeof *settled);
  clgen_compile_options options = model->options;
  options.tensors = settled;
  for (size_t i = 0; i < partition->input_count; i++) {
    const clgen_tensor *port =
        find_tensor(model->ports, model->port_count, partition->inputs[i].id);
    if (port)
      settled[options.tensor_count++] = *port;
  }
  clgen_compiled *compiled = NULL;
  const clgen_status status =
      device ? clgen_compile(device, partition, &options, &compiled)
             : clgen_compile_for_target(target, partition, &options, &compiled);
  free(settled);
  if (status != CLGEN_OK)
    fail("%s: %s", model->path, clgen_last_error());
  return compiled;
}

void model_compile(Model *model, clgen_device *device, const char *target) {
  for (size_t i = 0; i < model->partition_count; i++) {
    if (model->partitions[i].unsupported)
      continue;
    model->compiled[i] = compile_partition(model, &model->partitions[i], device, target);
    const clgen_compiled_info *info = clgen_compiled_describe(model->compiled[i]);
    add_ports(model, info);
    model->kernels += info->kernels;
    model->launches += info->launches;
    model->scratch_bytes += info->scratch_bytes;
    model->constant_bytes += info->constant_bytes;
  }
}

void model_destroy(Model *model) {
  for (size_t i = 0; i < model->partition_count; i++)
    clgen_compiled_destroy(model->compiled[i]);
  free(model->compiled);
  free(model->ports);
  clgen_graph_destroy(model->graph);
}
