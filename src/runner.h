/* Runs one of a plan's two lists of launches, with the memory and the checks that this takes. */
#ifndef SRC_RUNNER_H
#define SRC_RUNNER_H

#include "src/binding.h"

typedef enum { PHASE_PREPARATION, PHASE_EXECUTION } Phase;

/* It points into itself, so it stays where it was made. */
typedef struct {
  Arena arena;
  clgen_compiled *compiled;
  Phase phase;
  cl_command_queue queue;
  Launcher launcher;
  Bindings bindings;
  clgen_buffer *scratch, *state;
  int64_t values[INDEX_SLOTS]; /* the run-time extents, which start at their bounds */
} Runner;

/* A NULL `queue` means a new one. runner_free is due even if this fails. */
Status runner_init(Runner *runner, clgen_compiled *compiled, Phase phase, cl_command_queue queue);
void runner_free(Runner *runner);
Status runner_set_extent(Runner *runner, int extent, int64_t value);
/* Checks the arguments, and enqueues nothing. `constants` may be NULL. */
Status runner_bind(Runner *runner, const clgen_buffer *constants, const clgen_argument *arguments,
                   size_t count);
/* Runs on the latest arguments. `events` is as for launcher_enqueue. */
Status runner_enqueue(Runner *runner, cl_command_queue queue, cl_event *events);
/* Waits for the runner's queue, and reports and clears any fault that a kernel found. */
Status runner_wait(Runner *runner);

#endif
