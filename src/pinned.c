#include "src/pinned.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "src/device.h"

/* The relay has two halves: the host copies one while the device moves the other. */
enum { HALF_BYTES = 2 << 20 };

struct clgen_pinned {
  clgen_device *device;
  Mapping mapping;
  clgen_pinned *next;
};

static Status map(const clgen_device *device, size_t bytes, Mapping *mapping) {
  cl_int code;
  cl_mem memory = clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes,
                                 NULL, &code);
  TRY(opencl_status(code, "clCreateBuffer"));
  char *data = clEnqueueMapBuffer(device->queue, memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                  bytes, 0, NULL, NULL, &code);
  if (code == CL_SUCCESS)
    *mapping = (Mapping){memory, data, bytes};
  else
    clReleaseMemObject(memory);
  return opencl_status(code, "clEnqueueMapBuffer");
}

/* The queue is in order, so transfers that still use the memory finish first. */
static void unmap(const clgen_device *device, const Mapping *mapping) {
  clEnqueueUnmapMemObject(device->queue, mapping->memory, mapping->data, 0, NULL, NULL);
  clReleaseMemObject(mapping->memory);
}

void pinned_pool_free(clgen_device *device) {
  if (device->pinned.relay.memory)
    unmap(device, &device->pinned.relay);
  pthread_mutex_destroy(&device->pinned.lock);
}

clgen_status clgen_pinned_create(clgen_device *device, size_t bytes, clgen_pinned **pinned) {
  REQUIRE(pinned);
  *pinned = NULL;
  REQUIRE(device);
  Mapping mapping;
  TRY(map(device, bytes ? bytes : 1, &mapping));
  clgen_pinned *made = malloc(sizeof *made);
  if (!made) {
    unmap(device, &mapping);
    return OUT_OF_MEMORY();
  }
  PinnedPool *pool = &device->pinned;
  pthread_mutex_lock(&pool->lock);
  *made = (clgen_pinned){device_retain(device), mapping, pool->allocations};
  pool->allocations = *pinned = made;
  pthread_mutex_unlock(&pool->lock);
  return CLGEN_OK;
}

void clgen_pinned_destroy(clgen_pinned *pinned) {
  if (!pinned)
    return;
  PinnedPool *pool = &pinned->device->pinned;
  pthread_mutex_lock(&pool->lock);
  clgen_pinned **link = &pool->allocations;
  while (*link != pinned)
    link = &(*link)->next;
  *link = pinned->next;
  pthread_mutex_unlock(&pool->lock);
  unmap(pinned->device, &pinned->mapping);
  clgen_device_destroy(pinned->device);
  free(pinned);
}

void *clgen_pinned_data(const clgen_pinned *pinned) {
  return pinned->mapping.data;
}

typedef struct {
  cl_command_queue queue;
  Transfer direction;
  cl_mem memory;
  size_t offset;
  char *data;
  size_t bytes;
} Move;

static Status enqueue(const Move *move, bool blocks, cl_event *done) {
  if (move->direction == TO_DEVICE)
    return OPENCL(clEnqueueWriteBuffer, move->queue, move->memory, blocks, move->offset,
                  move->bytes, move->data, 0, NULL, done);
  return OPENCL(clEnqueueReadBuffer, move->queue, move->memory, blocks, move->offset, move->bytes,
                move->data, 0, NULL, done);
}

/* One half of the relay, and the piece of the caller's memory that is passing through it. */
typedef struct {
  Move move;
  char *pageable;
  cl_event done;
} Piece;

static Status start_piece(const Move *whole, size_t start, char *half, Piece *piece) {
  *piece = (Piece){.move = *whole, .pageable = whole->data + start};
  piece->move.offset += start;
  piece->move.data = half;
  piece->move.bytes = (size_t)min64(HALF_BYTES, (int64_t)(whole->bytes - start));
  if (whole->direction == TO_DEVICE)
    memcpy(half, piece->pageable, piece->move.bytes);
  TRY(enqueue(&piece->move, false, &piece->done));
  return OPENCL(clFlush, whole->queue);
}

static Status finish_piece(Piece *piece) {
  if (!piece->done)
    return CLGEN_OK;
  TRY(OPENCL(clWaitForEvents, 1, &piece->done));
  clReleaseEvent(piece->done);
  piece->done = NULL;
  if (piece->move.direction == TO_HOST)
    memcpy(piece->pageable, piece->move.data, piece->move.bytes);
  return CLGEN_OK;
}

static Status relay_pieces(const Move *move, char *relay, Piece pieces[2]) {
  size_t half = 0;
  for (size_t start = 0; start < move->bytes; start += HALF_BYTES, half ^= 1) {
    TRY(finish_piece(&pieces[half]));
    TRY(start_piece(move, start, relay + half * HALF_BYTES, &pieces[half]));
  }
  TRY(finish_piece(&pieces[half]));
  return finish_piece(&pieces[half ^ 1]);
}

/* Only with the pool's lock. */
static Status relay(clgen_device *device, const Move *move) {
  Mapping *mapping = &device->pinned.relay;
  if (!mapping->memory)
    TRY(map(device, (size_t)2 * HALF_BYTES, mapping));
  Piece pieces[2] = {0};
  const Status status = relay_pieces(move, mapping->data, pieces);
  for (int half = 0; half < 2; half++)
    if (pieces[half].done) { /* after a failure, the next transfer must find the relay idle */
      clFinish(move->queue);
      clReleaseEvent(pieces[half].done);
    }
  return status;
}

static bool is_pinned(const PinnedPool *pool, const char *data) {
  for (const clgen_pinned *pinned = pool->allocations; pinned; pinned = pinned->next)
    if ((uintptr_t)data - (uintptr_t)pinned->mapping.data < pinned->mapping.bytes)
      return true;
  return false;
}

Status pinned_transfer(clgen_device *device, Transfer direction, bool blocks, cl_mem memory,
                       size_t offset, void *data, size_t bytes) {
  const Move move = {device->queue, direction, memory, offset, data, bytes};
  if (blocks && bytes > HALF_BYTES && !device->shares_host_memory) {
    pthread_mutex_lock(&device->pinned.lock);
    const bool is_pageable = !is_pinned(&device->pinned, data);
    const Status status = is_pageable ? relay(device, &move) : CLGEN_OK;
    pthread_mutex_unlock(&device->pinned.lock);
    if (is_pageable)
      return status;
  }
  /* A blocking write may return before the device has the data, which another queue then lacks. */
  TRY(enqueue(&move, blocks, NULL));
  return blocks && direction == TO_DEVICE ? clgen_device_wait(device) : CLGEN_OK;
}
