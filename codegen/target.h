/* What the generator knows of a device. */
#ifndef CODEGEN_TARGET_H
#define CODEGEN_TARGET_H

#include "base/error.h"

#define PATCH_MARKER "//@ "

typedef enum {
  MATRIX_NONE,
  MATRIX_WARP,      /* mma.sync, fed by ldmatrix and cp.async */
  MATRIX_WARP_GROUP /* wgmma, fed by TMA */
} MatrixUnits;

typedef struct {
  const char *name;
  /* Files of cl_templates/, ended by NULL. A name's first definition is the one used. */
  const char *const *templates;
  MatrixUnits matrix_units;
  int shuffle_width; /* work-items that can exchange registers; 0 if none can */
  int compute_units;
  int max_threads;     /* in a work-group; a power of two */
  int64_t local_bytes; /* the largest static local array */
  bool is_cpu;
  bool runs_tasks; /* whether work-groups that wait for each other have been tested here */
  /* If set, the built PTX has each PATCH_MARKER stripped and its .target changed to this. */
  const char *patched_architecture;
} Target;

/* A tier as it is on a typical device. The runtime then fills in the real device's limits. */
Status target_named(const char *name, Target *target);

#endif
