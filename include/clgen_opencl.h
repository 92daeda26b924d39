/* clgen inside a program that has its own OpenCL context, queues and memory.
 *
 * clgen retains each handle that it is given, so the caller may release its own at any time.
 * Handles that clgen returns are not retained, and last as long as the object that they came from.
 * Queues must be in order; any other is refused as unsupported. */
#ifndef CLGEN_OPENCL_H
#define CLGEN_OPENCL_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include "clgen.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `queue` becomes the device's own queue; if it is NULL, clgen makes one. */
clgen_status clgen_device_from_opencl(cl_context context, cl_device_id id, cl_command_queue queue,
                                      clgen_device **device);
cl_context clgen_device_opencl_context(const clgen_device *device);
cl_device_id clgen_device_opencl_id(const clgen_device *device);
cl_command_queue clgen_device_opencl_queue(const clgen_device *device);

/* Wraps a buffer or sub-buffer of the device's context, without copying it. */
clgen_status clgen_buffer_from_opencl(clgen_device *device, cl_mem memory, clgen_buffer **buffer);
/* NULL for a buffer of no bytes. */
cl_mem clgen_buffer_opencl_memory(const clgen_buffer *buffer);

/* A stream on the caller's queue, which is for the compiled partition's device and context. If
 * `queue` is NULL, the stream gets a new one to itself. */
clgen_status clgen_stream_from_opencl(clgen_compiled *compiled, cl_command_queue queue,
                                      clgen_stream **stream);
cl_command_queue clgen_stream_opencl_queue(const clgen_stream *stream);

/* clgen_execute, starting after the events of `wait_list`. Unless `done` is NULL, it gets an event
 * that completes with the execution, and that the caller releases. */
clgen_status clgen_execute_opencl(clgen_stream *stream, const clgen_constants *constants,
                                  const clgen_argument *arguments, size_t count,
                                  const cl_event *wait_list, cl_uint wait_count, cl_event *done);

#ifdef __cplusplus
}
#endif
#endif
