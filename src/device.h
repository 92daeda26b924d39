/* An open device: its OpenCL handles, its limits and its target. */
#ifndef SRC_DEVICE_H
#define SRC_DEVICE_H

#include "codegen/target.h"
#include "src/library.h"
#include "src/pinned.h"
#include "src/program_cache.h"

struct clgen_device {
  References references;
  cl_context context;
  cl_device_id id;
  cl_command_queue queue;
  clgen_device_info info;
  Target target;
  int compute_capability; /* NVIDIA's, such as 90; 0 for other devices */
  cl_ulong max_buffer_bytes;
  cl_bool shares_host_memory;
  bool rounds_division;
  /* These two change after opening, each under a lock of its own. */
  ProgramCache programs;
  PinnedPool pinned;
};

/* Undone by clgen_device_destroy. */
clgen_device *device_retain(clgen_device *device);

#endif
