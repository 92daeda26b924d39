/* clgen_run: the whole flow in one call. Values pass between partitions through the host. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/dtype.h"
#include "base/table.h"
#include "src/library.h"

typedef struct {
  Arena arena;
  clgen_device *device;
  clgen_graph *graph;
  const clgen_array *arrays;
  size_t array_count;
  Table values; /* by tensor id */

  /* Of the partition at hand. */
  clgen_compiled *compiled;
  clgen_constants *constants;
  clgen_stream *stream;
  VECTOR(clgen_argument) arguments;
} Run;

static size_t value_bytes(const clgen_tensor *tensor) {
  size_t bytes = (size_t)dtype_bytes(tensor->type, 1);
  for (int dim = 0; dim < tensor->rank; dim++)
    bytes *= (size_t)tensor->dims[dim];
  return bytes;
}

static Status take_array(Run *run, const char *role, const clgen_tensor *tensor) {
  const clgen_array *found = NULL;
  for (size_t i = 0; i < run->array_count; i++) {
    if (run->arrays[i].id != tensor->id)
      continue;
    if (found)
      return INVALID("%s tensor %" PRIu64 " has two arrays", role, tensor->id);
    found = &run->arrays[i];
  }
  const size_t bytes = value_bytes(tensor);
  if (bytes && (!found || !found->values))
    return INVALID("%s tensor %" PRIu64 " has no array", role, tensor->id);
  if (found && found->bytes != bytes)
    return INVALID("%s tensor %" PRIu64 " has %zu bytes of values, but its array has %zu", role,
                   tensor->id, bytes, found->bytes);
  if (found)
    *table_at(&run->values, &run->arena, &tensor->id, sizeof tensor->id) = found->values;
  return CLGEN_OK;
}

static Status take_arrays(Run *run) {
  const clgen_tensor *tensors;
  size_t count;
  TRY(clgen_graph_inputs(run->graph, &tensors, &count));
  for (size_t i = 0; i < count; i++)
    TRY(take_array(run, "input", &tensors[i]));
  TRY(clgen_graph_outputs(run->graph, &tensors, &count));
  for (size_t i = 0; i < count; i++)
    TRY(take_array(run, "output", &tensors[i]));
  return CLGEN_OK;
}

/* The caller's array, or one of the run's own for a tensor between partitions. */
static void *values_of(Run *run, const clgen_tensor *tensor) {
  void **values = table_at(&run->values, &run->arena, &tensor->id, sizeof tensor->id);
  if (!*values)
    *values = arena_alloc(&run->arena, value_bytes(tensor), 1);
  return *values;
}

static Status upload(const clgen_tensor *tensor, const void *values, clgen_buffer *buffer) {
  const size_t bytes = clgen_buffer_bytes(buffer);
  void *image = calloc(bytes + 1, 1);
  Status status = image ? clgen_tensor_pack(tensor, values, image) : OUT_OF_MEMORY();
  if (status == CLGEN_OK)
    status = clgen_buffer_write(buffer, 0, image, bytes);
  free(image);
  return status;
}

static Status download(const clgen_tensor *tensor, clgen_buffer *buffer, void *values) {
  const size_t bytes = clgen_buffer_bytes(buffer);
  void *image = malloc(bytes + 1);
  Status status = image ? clgen_buffer_read(buffer, 0, image, bytes) : OUT_OF_MEMORY();
  if (status == CLGEN_OK)
    status = clgen_tensor_unpack(tensor, image, values);
  free(image);
  return status;
}

static Status add_argument(Run *run, const clgen_tensor *tensor, bool is_input) {
  const void *values = values_of(run, tensor);
  PUSH(&run->arena, run->arguments, (clgen_argument){.id = tensor->id});
  clgen_argument *argument = &run->arguments.items[run->arguments.count - 1];
  if (tensor->property == CLGEN_HOST_SCALAR) {
    argument->scalar = values;
    return CLGEN_OK;
  }
  size_t bytes;
  TRY(clgen_tensor_bytes(tensor, &bytes));
  TRY(clgen_buffer_create(run->device, bytes, &argument->buffer));
  return is_input ? upload(tensor, values, argument->buffer) : CLGEN_OK;
}

static Status run_partition(Run *run, const clgen_partition *partition) {
  TRY(clgen_compile(run->device, partition, NULL, &run->compiled));
  const clgen_compiled_info *info = clgen_compiled_describe(run->compiled);
  for (size_t i = 0; i < info->input_count; i++)
    TRY(add_argument(run, &info->inputs[i], true));
  for (size_t i = 0; i < info->output_count; i++)
    TRY(add_argument(run, &info->outputs[i], false));
  const clgen_argument *arguments = run->arguments.items;
  const size_t count = (size_t)run->arguments.count;
  TRY(clgen_constants_create(run->compiled, arguments, count, &run->constants));
  TRY(clgen_stream_create(run->compiled, &run->stream));
  TRY(clgen_execute(run->stream, run->constants, arguments, count));
  TRY(clgen_stream_wait(run->stream));
  for (size_t i = 0; i < info->output_count; i++)
    TRY(download(&info->outputs[i], arguments[info->input_count + i].buffer,
                 values_of(run, &info->outputs[i])));
  return CLGEN_OK;
}

static void release_partition(Run *run) {
  FOR_EACH (argument, run->arguments) {
    clgen_buffer_destroy(argument->buffer);
  }
  clgen_stream_destroy(run->stream);
  clgen_constants_destroy(run->constants);
  clgen_compiled_destroy(run->compiled);
  run->arguments.count = 0;
  run->stream = NULL;
  run->constants = NULL;
  run->compiled = NULL;
}

static Status run_graph(void *context) {
  Run *run = context;
  const clgen_partition *partitions;
  size_t count;
  TRY(clgen_graph_partition(run->graph, CLGEN_POLICY_FUSION, &partitions, &count));
  for (size_t i = 0; i < count; i++)
    if (partitions[i].unsupported)
      return UNSUPPORTED("%s", partitions[i].unsupported);
  TRY(take_arrays(run));
  if (!run->device)
    TRY(clgen_device_open(NULL, &run->device));
  for (size_t i = 0; i < count; i++) {
    release_partition(run);
    TRY(run_partition(run, &partitions[i]));
  }
  return CLGEN_OK;
}

clgen_status clgen_run(clgen_device *device, clgen_graph *graph, const clgen_array *arrays,
                       size_t count) {
  REQUIRE(graph);
  if (count)
    REQUIRE(arrays);
  Run run = {.device = device, .graph = graph, .arrays = arrays, .array_count = count};
  const Status status = arena_guard(&run.arena, run_graph, &run);
  release_partition(&run);
  if (!device)
    clgen_device_destroy(run.device);
  arena_free(&run.arena);
  return status;
}
