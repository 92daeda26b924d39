#include "src/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

/* Takes over the reference to `described.memory`, even if it fails. */
static Status adopt(clgen_buffer described, clgen_buffer **buffer) {
  static atomic_uint_least64_t serials;
  *buffer = malloc(sizeof **buffer);
  if (!*buffer) {
    if (described.memory)
      clReleaseMemObject(described.memory);
    return OUT_OF_MEMORY();
  }
  described.serial = atomic_fetch_add(&serials, 1) + 1;
  device_retain(described.device);
  **buffer = described;
  return CLGEN_OK;
}

clgen_status clgen_buffer_create(clgen_device *device, size_t bytes, clgen_buffer **buffer) {
  REQUIRE(buffer);
  *buffer = NULL;
  REQUIRE(device);
  if (bytes > device->max_buffer_bytes)
    return UNSUPPORTED("a buffer of %zu bytes is past the device's limit of %" PRIu64, bytes,
                       (uint64_t)device->max_buffer_bytes);
  cl_int code = CL_SUCCESS;
  cl_mem memory =
      bytes ? clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code) : NULL;
  TRY(opencl_status(code, "clCreateBuffer"));
  return adopt((clgen_buffer){.device = device, .memory = memory, .bytes = bytes, .root = memory},
               buffer);
}

static Status locate(clgen_buffer *buffer) {
  if (buffer->flags & CL_MEM_USE_HOST_PTR) {
    void *address;
    TRY(OPENCL_INFO(clGetMemObjectInfo, &address, buffer->memory, CL_MEM_HOST_PTR));
    buffer->origin = (uintptr_t)address;
    return CLGEN_OK;
  }
  cl_mem parent;
  size_t offset;
  TRY(OPENCL_INFO(clGetMemObjectInfo, &parent, buffer->memory, CL_MEM_ASSOCIATED_MEMOBJECT));
  TRY(OPENCL_INFO(clGetMemObjectInfo, &offset, buffer->memory, CL_MEM_OFFSET));
  buffer->root = parent ? parent : buffer->memory;
  buffer->origin = offset;
  return CLGEN_OK;
}

clgen_status clgen_buffer_from_opencl(clgen_device *device, cl_mem memory, clgen_buffer **buffer) {
  REQUIRE(buffer);
  *buffer = NULL;
  REQUIRE(device);
  REQUIRE(memory);
  clgen_buffer described = {.device = device, .memory = memory};
  cl_context context;
  cl_mem_object_type type;
  TRY(OPENCL_INFO(clGetMemObjectInfo, &context, memory, CL_MEM_CONTEXT));
  TRY(OPENCL_INFO(clGetMemObjectInfo, &type, memory, CL_MEM_TYPE));
  if (context != device->context || type != CL_MEM_OBJECT_BUFFER)
    return INVALID("the memory object is not a buffer of the device's OpenCL context");
  TRY(OPENCL_INFO(clGetMemObjectInfo, &described.bytes, memory, CL_MEM_SIZE));
  TRY(OPENCL_INFO(clGetMemObjectInfo, &described.flags, memory, CL_MEM_FLAGS));
  TRY(locate(&described));
  TRY(OPENCL(clRetainMemObject, memory));
  return adopt(described, buffer);
}

Status buffer_create_zeroed(clgen_device *device, cl_command_queue queue, size_t bytes,
                            clgen_buffer **buffer) {
  TRY(clgen_buffer_create(device, bytes, buffer));
  const Status status = buffer_fill(queue, (*buffer)->memory, 0, 0, bytes);
  if (status != CLGEN_OK) {
    clgen_buffer_destroy(*buffer);
    *buffer = NULL;
  }
  return status;
}

void clgen_buffer_destroy(clgen_buffer *buffer) {
  if (!buffer)
    return;
  if (buffer->memory)
    clReleaseMemObject(buffer->memory);
  clgen_device_destroy(buffer->device);
  free(buffer);
}

size_t clgen_buffer_bytes(const clgen_buffer *buffer) {
  return buffer->bytes;
}

cl_mem clgen_buffer_opencl_memory(const clgen_buffer *buffer) {
  return buffer->memory;
}

Status buffer_fill(cl_command_queue queue, cl_mem memory, size_t offset, uint8_t value,
                   size_t bytes) {
  if (!bytes)
    return CLGEN_OK;
  return OPENCL(clEnqueueFillBuffer, queue, memory, &value, 1, offset, bytes, 0, NULL, NULL);
}

Status buffer_copy(cl_command_queue queue, cl_mem to, size_t to_offset, cl_mem from,
                   size_t from_offset, size_t bytes) {
  if (!bytes)
    return CLGEN_OK;
  return OPENCL(clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset, bytes, 0, NULL, NULL);
}

static Status check_range(const clgen_buffer *buffer, size_t offset, size_t bytes) {
  if (!buffer)
    return INVALID("the buffer is NULL");
  if (offset > buffer->bytes || bytes > buffer->bytes - offset)
    return INVALID("%zu bytes at offset %zu do not fit a buffer of %zu bytes", bytes, offset,
                   buffer->bytes);
  return CLGEN_OK;
}

clgen_status clgen_buffer_fill(clgen_buffer *buffer, size_t offset, uint8_t value, size_t bytes) {
  TRY(check_range(buffer, offset, bytes));
  return buffer_fill(buffer->device->queue, buffer->memory, offset, value, bytes);
}

clgen_status clgen_buffer_copy(clgen_buffer *to, size_t to_offset, clgen_buffer *from,
                               size_t from_offset, size_t bytes) {
  TRY(check_range(to, to_offset, bytes));
  TRY(check_range(from, from_offset, bytes));
  if (to->device->context != from->device->context)
    return INVALID("cannot copy between buffers of different devices");
  if (span_overlaps(buffer_span(to, to_offset, bytes), buffer_span(from, from_offset, bytes)))
    return INVALID("cannot copy between ranges that overlap");
  return buffer_copy(to->device->queue, to->memory, to_offset, from->memory, from_offset, bytes);
}

static Status transfer(Transfer direction, bool blocks, const clgen_buffer *buffer, size_t offset,
                       void *data, size_t bytes) {
  TRY(check_range(buffer, offset, bytes));
  if (!bytes)
    return blocks ? clgen_device_wait(buffer->device) : CLGEN_OK;
  if (!data)
    return INVALID("the host memory of a transfer is NULL");
  return pinned_transfer(buffer->device, direction, blocks, buffer->memory, offset, data, bytes);
}

clgen_status clgen_buffer_write(clgen_buffer *buffer, size_t offset, const void *data,
                                size_t bytes) {
  return transfer(TO_DEVICE, true, buffer, offset, (void *)data, bytes);
}

clgen_status clgen_buffer_read(clgen_buffer *buffer, size_t offset, void *data, size_t bytes) {
  return transfer(TO_HOST, true, buffer, offset, data, bytes);
}

clgen_status clgen_buffer_write_async(clgen_buffer *buffer, size_t offset, const void *data,
                                      size_t bytes) {
  return transfer(TO_DEVICE, false, buffer, offset, (void *)data, bytes);
}

clgen_status clgen_buffer_read_async(clgen_buffer *buffer, size_t offset, void *data,
                                     size_t bytes) {
  return transfer(TO_HOST, false, buffer, offset, data, bytes);
}
