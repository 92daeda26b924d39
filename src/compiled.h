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

/* Generates the plan for `target`, and builds nothing. `device` may be NULL. */
Status compiled_create(clgen_device *device, const Target *target, const clgen_partition *partition,
                       const clgen_compile_options *options, clgen_compiled **compiled);
bool compiled_has_launches(const clgen_compiled *compiled);
/* What the built PTX is patched to, or NULL. */
const char *compiled_architecture(const clgen_compiled *compiled);
/* Undone by clgen_compiled_destroy. */
clgen_compiled *compiled_retain(clgen_compiled *compiled);
Status compiled_check_executable(const clgen_compiled *compiled);

#endif
