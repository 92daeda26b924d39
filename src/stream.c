#include <stdlib.h>

#include "src/constants.h"
#include "src/runner.h"

struct clgen_stream {
  Runner runner;
  const clgen_tensor *constant_input; /* the first, or NULL */
  clgen_constants *literals;          /* if no input is constant, what the graph itself holds */
  cl_command_queue profiling_queue;   /* made on first use */
};

static Status set_up(clgen_stream *stream, clgen_compiled *compiled, cl_command_queue queue) {
  TRY(runner_init(&stream->runner, compiled, PHASE_EXECUTION, queue));
  for (size_t i = compiled->info.input_count; i-- > 0;)
    if (compiled->ports[i].property == CLGEN_CONSTANT)
      stream->constant_input = &compiled->ports[i];
  if (stream->constant_input || !compiled->info.constant_bytes)
    return CLGEN_OK;
  return clgen_constants_create(compiled, NULL, 0, &stream->literals);
}

clgen_status clgen_stream_from_opencl(clgen_compiled *compiled, cl_command_queue queue,
                                      clgen_stream **stream) {
  REQUIRE(stream);
  *stream = NULL;
  TRY(compiled_check_executable(compiled));
  clgen_stream *made = calloc(1, sizeof *made);
  if (!made)
    return OUT_OF_MEMORY();
  const Status status = set_up(made, compiled, queue);
  if (status == CLGEN_OK)
    *stream = made;
  else
    clgen_stream_destroy(made);
  return status;
}

clgen_status clgen_stream_create(clgen_compiled *compiled, clgen_stream **stream) {
  REQUIRE(stream);
  *stream = NULL;
  TRY(compiled_check_executable(compiled));
  return clgen_stream_from_opencl(compiled, compiled->device->queue, stream);
}

void clgen_stream_destroy(clgen_stream *stream) {
  if (!stream)
    return;
  if (stream->profiling_queue)
    clReleaseCommandQueue(stream->profiling_queue);
  clgen_constants_destroy(stream->literals);
  runner_free(&stream->runner);
  free(stream);
}

cl_command_queue clgen_stream_opencl_queue(const clgen_stream *stream) {
  return stream->runner.queue;
}

clgen_status clgen_stream_set_extent(clgen_stream *stream, int extent, int64_t value) {
  REQUIRE(stream);
  return runner_set_extent(&stream->runner, extent, value);
}

/* Whether a format tag gives the same strides when `dim` is shorter. */
static bool is_outermost(const Layout *layout, int dim) {
  Block outermost = {.dim = dim};
  for (const Block *block = layout->blocks; block < layout->blocks + layout->block_count; block++)
    if (block->size > 1 && block->stride > outermost.stride)
      outermost = *block;
  return outermost.dim == dim;
}

static void shrink(clgen_tensor *tensor, const Node *node, const int64_t values[INDEX_SLOTS]) {
  for (int dim = 0; dim < tensor->rank; dim++) {
    const int64_t length = index_evaluate(node->shape.dims[dim], values);
    if (length != tensor->dims[dim] && tensor->layout == CLGEN_LAYOUT_FORMAT &&
        !is_outermost(node->layout, dim)) {
      const bool is_strided = layout_strides(node->layout, tensor->strides);
      tensor->layout = is_strided ? CLGEN_LAYOUT_STRIDED : CLGEN_LAYOUT_ANY;
      tensor->format[0] = 0;
    }
    tensor->dims[dim] = length;
    tensor->extents[dim] = 0;
  }
}

clgen_status clgen_stream_tensor(const clgen_stream *stream, uint64_t id, clgen_tensor *tensor) {
  REQUIRE(stream);
  REQUIRE(tensor);
  const clgen_compiled *compiled = stream->runner.compiled;
  const Program *program = compiled->plan.program;
  FOR_EACH (port, program->ports) {
    if (port->id != id)
      continue;
    *tensor = compiled->ports[port - program->ports.items];
    shrink(tensor, port->node, stream->runner.values);
    return CLGEN_OK;
  }
  return INVALID("tensor %" PRIu64 " is not an input or output of the partition", id);
}

static Status bind(clgen_stream *stream, const clgen_constants *constants,
                   const clgen_argument *arguments, size_t count) {
  if (!constants && stream->constant_input)
    return INVALID("input tensor %" PRIu64 " is constant, so executing needs the result of "
                   "clgen_constants_create",
                   stream->constant_input->id);
  if (!constants)
    constants = stream->literals;
  if (constants && constants->compiled != stream->runner.compiled)
    return INVALID("the constants were prepared for another compiled partition");
  return runner_bind(&stream->runner, constants ? constants->buffer : NULL, arguments, count);
}

clgen_status clgen_execute_opencl(clgen_stream *stream, const clgen_constants *constants,
                                  const clgen_argument *arguments, size_t count,
                                  const cl_event *wait_list, cl_uint wait_count, cl_event *done) {
  if (done)
    *done = NULL;
  if (!stream)
    return INVALID("the stream is NULL");
  if (wait_count)
    REQUIRE(wait_list);
  cl_command_queue queue = stream->runner.queue;
  TRY(bind(stream, constants, arguments, count));
  if (wait_count)
    TRY(OPENCL(clEnqueueBarrierWithWaitList, queue, wait_count, wait_list, NULL));
  TRY(runner_enqueue(&stream->runner, queue, NULL));
  if (!done)
    return CLGEN_OK;
  cl_event marker;
  TRY(OPENCL(clEnqueueMarkerWithWaitList, queue, 0, NULL, &marker));
  /* Another queue may wait only for an event that has been flushed. */
  const Status status = OPENCL(clFlush, queue);
  if (status == CLGEN_OK)
    *done = marker;
  else
    clReleaseEvent(marker);
  return status;
}

clgen_status clgen_execute(clgen_stream *stream, const clgen_constants *constants,
                           const clgen_argument *arguments, size_t count) {
  return clgen_execute_opencl(stream, constants, arguments, count, NULL, 0, NULL);
}

clgen_status clgen_stream_wait(clgen_stream *stream) {
  REQUIRE(stream);
  return runner_wait(&stream->runner);
}

/* `event` is NULL for a launch that had no work. */
static Status read_time(cl_event event, double *microseconds) {
  cl_ulong start = 0, end = 0;
  if (event) {
    TRY(OPENCL_INFO(clGetEventProfilingInfo, &start, event, CL_PROFILING_COMMAND_START));
    TRY(OPENCL_INFO(clGetEventProfilingInfo, &end, event, CL_PROFILING_COMMAND_END));
  }
  *microseconds = (double)(end - start) / 1e3;
  return CLGEN_OK;
}

/* Profiling slows a queue's launches, so it has a queue of its own. */
static Status profile(clgen_stream *stream, cl_event *events, clgen_launch_time *times) {
  Runner *runner = &stream->runner;
  const clgen_device *device = runner->compiled->device;
  if (!stream->profiling_queue)
    TRY(opencl_queue_create(device->context, device->id, CL_QUEUE_PROFILING_ENABLE,
                            &stream->profiling_queue));
  TRY(OPENCL(clFinish, runner->queue));
  const Status status = runner_enqueue(runner, stream->profiling_queue, events);
  TRY(OPENCL(clFinish, stream->profiling_queue));
  TRY(status);
  const LaunchList *launches = runner->launcher.launches;
  for (int i = 0; i < launches->count; i++) {
    times[i].kernel = launches->items[i].kernel;
    TRY(read_time(events[i], &times[i].microseconds));
  }
  return runner_wait(runner);
}

clgen_status clgen_execute_profiled(clgen_stream *stream, const clgen_constants *constants,
                                    const clgen_argument *arguments, size_t count,
                                    clgen_launch_time *times) {
  REQUIRE(stream);
  const size_t launches = stream->runner.compiled->info.launches;
  if (launches)
    REQUIRE(times);
  TRY(bind(stream, constants, arguments, count));
  cl_event *events = calloc(launches + 1, sizeof(cl_event));
  if (!events)
    return OUT_OF_MEMORY();
  const Status status = profile(stream, events, times);
  for (size_t i = 0; i < launches; i++)
    if (events[i])
      clReleaseEvent(events[i]);
  free(events);
  return status;
}
