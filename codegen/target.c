#include "codegen/target.h"

#include <string.h>

#include "base/numbers.h"

/* Each tier takes the list from its own file on. */
static const char *const templates[] = {"sm_90a.cl", "nvidia_f8.cl", "sm_80.cl",
                                        "nvidia.cl", "math.cl",      "portable.cl",
                                        "memory.cl", "tasks.cl",     NULL};

static const Target targets[] = {
    {.name = "portable",
     .templates = &templates[4],
     .compute_units = 64,
     .max_threads = 256,
     .local_bytes = 32 << 10,
     .runs_tasks = true},
    {.name = "sm_80",
     .templates = &templates[2],
     .matrix_units = MATRIX_WARP,
     .shuffle_width = 32,
     .compute_units = 108,
     .max_threads = 1024,
     .local_bytes = 163 << 10,
     .runs_tasks = true},
    {.name = "sm_90a",
     .templates = &templates[0],
     .matrix_units = MATRIX_WARP_GROUP,
     .shuffle_width = 32,
     .compute_units = 132,
     .max_threads = 1024,
     .local_bytes = 227 << 10,
     .runs_tasks = true,
     .patched_architecture = "sm_90a"},
};

Status target_named(const char *name, Target *target) {
  for (int i = 0; i < COUNT_OF(targets); i++)
    if (!strcmp(name, targets[i].name)) {
      *target = targets[i];
      return CLGEN_OK;
    }
  return INVALID("unknown target \"%s\": the targets are portable, sm_80 and sm_90a", name);
}
