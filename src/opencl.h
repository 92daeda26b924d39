/* OpenCL's errors as statuses, and its wordier calls made short. */
#ifndef SRC_OPENCL_H
#define SRC_OPENCL_H

#include "base/error.h"
#include "clgen_opencl.h"

void opencl_set_error(cl_int code, const char *function);

static inline Status opencl_status(cl_int code, const char *function) {
  if (code == CL_SUCCESS)
    return CLGEN_OK;
  opencl_set_error(code, function);
  return code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE
             ? CLGEN_OUT_OF_MEMORY
             : CLGEN_DEVICE_FAILURE;
}

/* The status of a call that returns an error code. */
#define OPENCL(function, ...) opencl_status(function(__VA_ARGS__), #function)
/* Fills `*value` from one of the clGet*Info functions. */
#define OPENCL_INFO(function, value, ...)                                                          \
  OPENCL(function, __VA_ARGS__, sizeof(__typeof__(*(value))), value, NULL)

/* Makes an in-order queue. */
Status opencl_queue_create(cl_context context, cl_device_id id,
                           cl_command_queue_properties properties, cl_command_queue *queue);
/* Checks and retains the caller's queue, or makes one if that is NULL. */
Status opencl_queue_adopt(cl_context context, cl_device_id id, cl_command_queue given,
                          cl_command_queue *queue);
Status opencl_kernel_create(cl_program program, const char *name, cl_kernel *kernel);

#endif
