/* Enqueues a list of launches again and again, telling OpenCL only what has changed. */
#ifndef SRC_LAUNCHER_H
#define SRC_LAUNCHER_H

#include "src/buffer.h"
#include "src/compiled.h"

/* What kernels get for a place, a host scalar or an extent. */
typedef struct {
  cl_mem memory;
  uint64_t serial; /* the buffer's, or 0 */
  uint64_t number; /* an offset in bytes, a scalar's bits or an extent */
} Operand;

typedef struct {
  const LaunchList *launches;
  struct ReadyLaunch *ready; /* one for each launch */
  Operand *ports;
  Operand constants, scratch, state;
  Operand extents[CLGEN_MAX_EXTENTS];
  uint64_t version; /* counts the changes to the operands above */
} Launcher;

/* Only inside arena_guard. launcher_free is due even if this fails. */
Status launcher_init(Launcher *launcher, Arena *arena, const clgen_compiled *compiled,
                     const LaunchList *launches);
void launcher_free(Launcher *launcher);

/* Sets one of the launcher's own operands. `buffer` may be NULL. */
void launcher_set(Launcher *launcher, Operand *operand, const clgen_buffer *buffer,
                  uint64_t number);
/* Takes the run-time extents from their index slots. */
void launcher_resize(Launcher *launcher, const int64_t values[INDEX_SLOTS]);
/* Unless `events` is NULL, each launch that has any work puts its event there. */
Status launcher_enqueue(Launcher *launcher, cl_command_queue queue, cl_event *events);

#endif
