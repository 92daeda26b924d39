/* All that the runtime needs to run a partition: one source text, and its launches. */
#ifndef CODEGEN_PLAN_H
#define CODEGEN_PLAN_H

#include "codegen/target.h"
#include "ir/program.h"

typedef enum {
  ARGUMENT_POINTER,     /* two kernel arguments: the place's cl_mem, and a ulong offset in bytes */
  ARGUMENT_HOST_SCALAR, /* a ulong whose low bytes are the element of port `number` */
  ARGUMENT_EXTENT       /* an int: run-time extent `number`, counted from 1 */
} ArgumentKind;

typedef struct {
  ArgumentKind kind;
  Place place;
  int number;
} Argument;

typedef struct {
  const char *kernel; /* several launches may share one */
  VECTOR(Argument) arguments;
  int threads;
  const Index *groups; /* in terms of the run-time extents; the launch is one-dimensional */
} Launch;

typedef VECTOR(Launch) LaunchList;

/* Bytes that go into the prepared constants as they are, before any preparing launch. */
typedef struct {
  const void *elements; /* from the host, or if NULL from the start of `port` */
  int port;
  int64_t offset, bytes;
} ConstantCopy;

typedef struct {
  int input, output; /* ports */
} InPlacePair;

/* Ports, their final layouts and the sizes of the buffers are in the program. While preparing,
 * BUFFER_SCRATCH is a temporary of Program.preparation_scratch_bytes. */
typedef struct {
  const Program *program;
  const char *source; /* empty if there is no launch */
  bool needs_patch;   /* see Target.patched_architecture */
  VECTOR(ConstantCopy) copies;
  LaunchList preparation, execution;
  int kernel_count;
  VECTOR(InPlacePair) in_place;
  int64_t state_bytes;
  /* A kernel that meets fault n writes n + 1 to the first uint of BUFFER_STATE. */
  VECTOR(const char *) faults;
} Plan;

/* The stages after decomposing, in order, and NULL after the last. */
const char *plan_stage_name(int stage);
/* Takes a freshly decomposed program through every stage. Only inside arena_guard. */
Status plan_create(Program *program, const Target *target, clgen_launch_mode mode, Plan *plan);
/* Stops after `stage` instead, and prints what there is. */
Status plan_inspect(Program *program, const Target *target, clgen_launch_mode mode,
                    const char *stage, const char **text);

#endif
