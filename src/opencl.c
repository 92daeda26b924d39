#include "src/opencl.h"

static const char *error_name(cl_int code) {
#define NAME(constant)                                                                             \
  case constant:                                                                                   \
    return #constant
  switch (code) {
    NAME(CL_DEVICE_NOT_AVAILABLE);
    NAME(CL_COMPILER_NOT_AVAILABLE);
    NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    NAME(CL_OUT_OF_RESOURCES);
    NAME(CL_OUT_OF_HOST_MEMORY);
    NAME(CL_MEM_COPY_OVERLAP);
    NAME(CL_BUILD_PROGRAM_FAILURE);
    NAME(CL_MAP_FAILURE);
    NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    NAME(CL_INVALID_VALUE);
    NAME(CL_INVALID_DEVICE);
    NAME(CL_INVALID_CONTEXT);
    NAME(CL_INVALID_COMMAND_QUEUE);
    NAME(CL_INVALID_MEM_OBJECT);
    NAME(CL_INVALID_BINARY);
    NAME(CL_INVALID_BUILD_OPTIONS);
    NAME(CL_INVALID_KERNEL_NAME);
    NAME(CL_INVALID_KERNEL_ARGS);
    NAME(CL_INVALID_ARG_INDEX);
    NAME(CL_INVALID_ARG_SIZE);
    NAME(CL_INVALID_WORK_GROUP_SIZE);
    NAME(CL_INVALID_EVENT_WAIT_LIST);
    NAME(CL_INVALID_OPERATION);
    NAME(CL_INVALID_BUFFER_SIZE);
    NAME(CL_INVALID_GLOBAL_WORK_SIZE);
  default:
    return "an OpenCL error";
  }
#undef NAME
}

void opencl_set_error(cl_int code, const char *function) {
  error_set("%s failed with %s (%d)", function, error_name(code), code);
}

Status opencl_queue_create(cl_context context, cl_device_id id,
                           cl_command_queue_properties properties, cl_command_queue *queue) {
  cl_int code;
  *queue = clCreateCommandQueue(context, id, properties, &code);
  return opencl_status(code, "clCreateCommandQueue");
}

Status opencl_queue_adopt(cl_context context, cl_device_id id, cl_command_queue given,
                          cl_command_queue *queue) {
  if (!given)
    return opencl_queue_create(context, id, 0, queue);
  cl_context its_context;
  cl_device_id its_id;
  cl_command_queue_properties properties;
  TRY(OPENCL_INFO(clGetCommandQueueInfo, &its_context, given, CL_QUEUE_CONTEXT));
  TRY(OPENCL_INFO(clGetCommandQueueInfo, &its_id, given, CL_QUEUE_DEVICE));
  TRY(OPENCL_INFO(clGetCommandQueueInfo, &properties, given, CL_QUEUE_PROPERTIES));
  if (its_context != context || its_id != id)
    return INVALID("the queue belongs to another OpenCL context or device");
  if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    return UNSUPPORTED("the queue is out of order; use an in-order one, and events between them");
  TRY(OPENCL(clRetainCommandQueue, given));
  *queue = given;
  return CLGEN_OK;
}

Status opencl_kernel_create(cl_program program, const char *name, cl_kernel *kernel) {
  cl_int code;
  *kernel = clCreateKernel(program, name, &code);
  return opencl_status(code, "clCreateKernel");
}
