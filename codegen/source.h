/* Collects tile functions and kernels into one source text, each distinct one once. */
#ifndef CODEGEN_SOURCE_H
#define CODEGEN_SOURCE_H

#include "codegen/plan.h"
#include "codegen/schedule.h"

typedef struct {
  Plan *plan;
  Program *program;
  const Target *target;
  Text helpers, code;
  Table written; /* from a definition's text to its name */
  Table name_counts, template_names;
  Table scheduled;          /* by fingerprint */
  int64_t task_table_bytes; /* in constant memory */
} Source;

/* A tile function that is in the source. */
typedef struct {
  TileFunction tile;
  const char *name;
  int64_t state_offset;
} Callee;

/* Schedules the kernel, with `task_threads` work-items if that is not 0. */
Callee source_add_function(Source *source, const Kernel *kernel, int task_threads);
/* How a caller spells what it passes. */
typedef struct {
  const char *const *parameters; /* for each, a `global uchar *`, or a host scalar's bits */
  const char *state;             /* the start of BUFFER_STATE */
  const char *own_state;
  const char *first_fault;
  const char *tile;
} CallSite;
const char *source_call(const Source *source, const Callee *callee, const CallSite *site,
                        int indent);

/* A kernel's signature and launch, as they grow. */
typedef struct {
  Launch launch;
  VECTOR(const char *) declarations;
} Entry;

/* These give the argument as OpenCL C. */
const char *entry_add_pointer(const Source *source, Entry *entry, const char *name, Place place);
const char *entry_add_scalar(const Source *source, Entry *entry, const char *name, int port);
void entry_add_extents(const Source *source, Entry *entry, uint64_t slots);
/* `body` follows the declaration of `scratch`. Sets the launch's kernel. */
void source_add_entry(Source *source, Entry *entry, const char *stem, int64_t local_bytes,
                      const char *body);

/* A launch of its own for one kernel. */
Launch source_add_kernel(Source *source, const Kernel *kernel);
/* `stem`, or `stem` and a number. */
const char *source_new_name(Source *source, const char *stem);
/* Sets aside bytes of BUFFER_STATE. */
int64_t source_reserve_state(Source *source, int64_t bytes);
const char *source_text(const Source *source);

#endif
