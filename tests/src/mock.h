/* Stands between the library and both OpenCL and the allocator: counts what passes, makes calls
 * fail, and dresses the real device up as another. For one thread at a time. */
#ifndef TESTS_SRC_MOCK_H
#define TESTS_SRC_MOCK_H

#include "clgen_opencl.h"

/* All zeros changes nothing. */
typedef struct {
  /* If positive, counts down at each allocation and each OpenCL call that can fail, and the one
   * that takes it to 0 fails. */
  int countdown;
  const char *failed; /* that function's name */

  bool has_no_platform;
  bool has_own_memory;
  int compute_capability;
  const char *driver;
  const char *source; /* built in place of any other */
  size_t kernel_threads;
  cl_ulong max_buffer_bytes;

  int allocations, handles; /* made, less those freed */
  int allocation_calls, argument_calls, launches, reads, source_builds, binary_builds;
} Mock;

extern Mock mock;

#endif
