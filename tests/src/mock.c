// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for RTLD_NEXT
#define _GNU_SOURCE
#include "tests/src/mock.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <string.h>

Mock mock;

static bool fails(const char *function) {
  if (mock.countdown <= 0 || --mock.countdown)
    return false;
  mock.failed = function;
  return true;
}

/* ---- The allocator, through the linker's --wrap, which leaves shared libraries alone ---- */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *memory);

static bool allocates(const char *function, bool is_new) {
  if (fails(function))
    return false;
  mock.allocation_calls++;
  mock.allocations += is_new;
  return true;
}

void *__wrap_malloc(size_t size) {
  return allocates("malloc", true) ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
  return allocates("calloc", true) ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size) {
  return allocates("realloc", !memory) ? __real_realloc(memory, size) : NULL;
}

char *__wrap_strdup(const char *text) {
  char *copy = __wrap_malloc(strlen(text) + 1);
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void __wrap_free(void *memory) {
  mock.allocations -= memory != NULL;
  __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* ---- OpenCL, through definitions that the driver itself does not see ---- */

#define HIDDEN __attribute__((visibility("hidden")))
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define UNPACK(...) __VA_ARGS__

/* `effect` runs unless the call is made to fail. */
#define CALL(function, parameters, arguments, effect)                                              \
  HIDDEN cl_int function parameters {                                                              \
    if (fails(#function))                                                                          \
      return CL_OUT_OF_RESOURCES;                                                                  \
    effect;                                                                                        \
    return REAL(function)(UNPACK arguments);                                                       \
  }

#define ENQUEUE(function, parameters, arguments, effect)                                           \
  CALL(function,                                                                                   \
       (cl_command_queue queue, UNPACK parameters, cl_uint count, const cl_event *waits,           \
        cl_event *done),                                                                           \
       (queue, UNPACK arguments, count, waits, done), mock.handles += done != NULL;                \
       effect)

#define QUERY(function, parameters, arguments, effect)                                             \
  CALL(function, (UNPACK parameters, cl_uint name, size_t size, void *value, size_t *length),      \
       (UNPACK arguments, name, size, value, length), effect)

#define CREATE(Type, function, parameters, arguments, effect)                                      \
  HIDDEN Type function(UNPACK parameters, cl_int *code) {                                          \
    *code = CL_OUT_OF_RESOURCES;                                                                   \
    if (fails(#function))                                                                          \
      return NULL;                                                                                 \
    effect;                                                                                        \
    return REAL(function)(UNPACK arguments, code);                                                 \
  }

#define HANDLE(Type, Name)                                                                         \
  CALL(clRetain##Name, (Type handle), (handle), mock.handles++)                                    \
  HIDDEN cl_int clRelease##Name(Type handle) {                                                     \
    mock.handles--;                                                                                \
    return REAL(clRelease##Name)(handle);                                                          \
  }

HANDLE(cl_context, Context)
HANDLE(cl_command_queue, CommandQueue)
HANDLE(cl_mem, MemObject)
HANDLE(cl_program, Program)
HANDLE(cl_kernel, Kernel)
HANDLE(cl_event, Event)

typedef void(CL_CALLBACK *ContextCallback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *BuildCallback)(cl_program, void *);

CREATE(cl_context, clCreateContext,
       (const cl_context_properties *properties, cl_uint count, const cl_device_id *ids,
        ContextCallback callback, void *data),
       (properties, count, ids, callback, data), mock.handles++)
CREATE(cl_command_queue, clCreateCommandQueue,
       (cl_context context, cl_device_id id, cl_command_queue_properties properties),
       (context, id, properties), mock.handles++)
CREATE(cl_mem, clCreateBuffer, (cl_context context, cl_mem_flags flags, size_t size, void *host),
       (context, flags, size, host), mock.handles++)
CREATE(cl_kernel, clCreateKernel, (cl_program program, const char *name), (program, name),
       mock.handles++)
CREATE(cl_program, clCreateProgramWithSource,
       (cl_context context, cl_uint count, const char **sources, const size_t *sizes),
       (context, count, mock.source ? &mock.source : sources, sizes),
       (mock.handles++, mock.source_builds++))
CREATE(cl_program, clCreateProgramWithBinary,
       (cl_context context, cl_uint count, const cl_device_id *ids, const size_t *sizes,
        const unsigned char **binaries, cl_int *codes),
       (context, count, ids, sizes, binaries, codes), (mock.handles++, mock.binary_builds++))
CREATE(void *, clEnqueueMapBuffer,
       (cl_command_queue queue, cl_mem memory, cl_bool blocks, cl_map_flags flags, size_t offset,
        size_t size, cl_uint count, const cl_event *waits, cl_event *done),
       (queue, memory, blocks, flags, offset, size, count, waits, done), )

ENQUEUE(clEnqueueReadBuffer, (cl_mem memory, cl_bool blocks, size_t offset, size_t size, void *to),
        (memory, blocks, offset, size, to), mock.reads++)
ENQUEUE(clEnqueueWriteBuffer,
        (cl_mem memory, cl_bool blocks, size_t offset, size_t size, const void *from),
        (memory, blocks, offset, size, from), )
ENQUEUE(clEnqueueCopyBuffer,
        (cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size),
        (from, to, from_offset, to_offset, size), )
ENQUEUE(clEnqueueFillBuffer,
        (cl_mem memory, const void *pattern, size_t period, size_t offset, size_t size),
        (memory, pattern, period, offset, size), )
ENQUEUE(clEnqueueNDRangeKernel,
        (cl_kernel kernel, cl_uint rank, const size_t *offsets, const size_t *items,
         const size_t *threads),
        (kernel, rank, offsets, items, threads), mock.launches++)

CALL(clEnqueueMarkerWithWaitList,
     (cl_command_queue queue, cl_uint count, const cl_event *waits, cl_event *done),
     (queue, count, waits, done), mock.handles++)
CALL(clEnqueueBarrierWithWaitList,
     (cl_command_queue queue, cl_uint count, const cl_event *waits, cl_event *done),
     (queue, count, waits, done), )
CALL(clFinish, (cl_command_queue queue), (queue), )
CALL(clFlush, (cl_command_queue queue), (queue), )
CALL(clWaitForEvents, (cl_uint count, const cl_event *events), (count, events), )
CALL(clSetKernelArg, (cl_kernel kernel, cl_uint position, size_t size, const void *value),
     (kernel, position, size, value), mock.argument_calls++)
CALL(clBuildProgram,
     (cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
      BuildCallback callback, void *data),
     (program, count, ids, mock.compute_capability ? "-w" : options, callback, data), )
CALL(clGetDeviceIDs,
     (cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
      cl_uint *count),
     (platform, type, room, ids, count), )
CALL(clGetPlatformIDs, (cl_uint room, cl_platform_id *platforms, cl_uint *count),
     (room, platforms, count), if (mock.has_no_platform) return CL_PLATFORM_NOT_FOUND_KHR)

static bool answer(const void *pretended, size_t bytes, void *value, size_t *length) {
  if (value)
    memcpy(value, pretended, bytes);
  if (length)
    *length = bytes;
  return true;
}

static bool pretends(cl_uint name, void *value, size_t *length) {
  static const char nvidia[] = "cl_nv_device_attribute_query";
  const cl_uint major = (cl_uint)mock.compute_capability / 10;
  const cl_uint minor = (cl_uint)mock.compute_capability % 10;
  switch (name) {
  case CL_DEVICE_EXTENSIONS:
    return major && answer(nvidia, sizeof nvidia, value, length);
  case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
    return major && answer(&major, sizeof major, value, length);
  case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV:
    return major && answer(&minor, sizeof minor, value, length);
  case CL_DEVICE_HOST_UNIFIED_MEMORY:
    return mock.has_own_memory && answer(&(cl_bool){CL_FALSE}, sizeof(cl_bool), value, length);
  case CL_DRIVER_VERSION:
    return mock.driver && answer(mock.driver, strlen(mock.driver) + 1, value, length);
  case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
    return mock.max_buffer_bytes && answer(&mock.max_buffer_bytes, sizeof(cl_ulong), value, length);
  case CL_KERNEL_WORK_GROUP_SIZE:
    return mock.kernel_threads && answer(&mock.kernel_threads, sizeof(size_t), value, length);
  default:
    return false;
  }
}

QUERY(clGetDeviceInfo, (cl_device_id id), (id),
      if (pretends(name, value, length)) return CL_SUCCESS)
QUERY(clGetKernelWorkGroupInfo, (cl_kernel kernel, cl_device_id id), (kernel, id),
      if (pretends(name, value, length)) return CL_SUCCESS)
QUERY(clGetPlatformInfo, (cl_platform_id platform), (platform), )
QUERY(clGetCommandQueueInfo, (cl_command_queue queue), (queue), )
QUERY(clGetMemObjectInfo, (cl_mem memory), (memory), )
QUERY(clGetProgramInfo, (cl_program program), (program), )
QUERY(clGetEventProfilingInfo, (cl_event event), (event), )
