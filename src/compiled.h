/* A partition as a plan and a built program. */
#ifndef SRC_COMPILED_H
#define SRC_COMPILED_H

#include "codegen/plan.h"
#include "src/device.h"

struct clgen_compiled {
  References references;
  Arena arena;
  clgen_device *device; /* NULL if it was compiled only for a target */
  Target target;
  Plan plan;
  cl_program program; /* NULL without a device, or without any launch */
  clgen_compiled_info info;
  const clgen_tensor *ports; /* the inputs, then the outputs */
};

/* Undone by clgen_compiled_destroy. */
clgen_compiled *compiled_retain(clgen_compiled *compiled);
Status compiled_check_executable(const clgen_compiled *compiled);

#endif
