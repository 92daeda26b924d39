/* Transfers between host and device, and the pinned host memory that makes them fast. */
#ifndef SRC_PINNED_H
#define SRC_PINNED_H

#include <pthread.h>

#include "src/opencl.h"

typedef struct {
  cl_mem memory;
  char *data;
  size_t bytes;
} Mapping;

typedef struct {
  pthread_mutex_t lock;
  clgen_pinned *allocations; /* the caller's, in a list */
  Mapping relay;             /* made by the first transfer that needs it */
} PinnedPool;

typedef enum { TO_DEVICE, TO_HOST } Transfer;

/* On the device's own queue. One that blocks takes pageable memory through the relay if that pays.
 */
Status pinned_transfer(clgen_device *device, Transfer direction, bool blocks, cl_mem memory,
                       size_t offset, void *data, size_t bytes);
void pinned_pool_free(clgen_device *device);

#endif
