/* A schedule turns a kernel into a tile function, which one work-group runs for one tile. The same
 * function is then wrapped as a kernel of its own or as a task of a larger launch.
 *
 * Its body sees its parameters, `const int tile`, and `local uchar *scratch`. All work-items reach
 * its end, with no early return, and the wrapper puts a barrier between two tiles. */
#ifndef CODEGEN_SCHEDULE_H
#define CODEGEN_SCHEDULE_H

#include "codegen/emit.h"

typedef struct {
  /* Given to the schedule. */
  const Kernel *kernel;
  Emitter *emitter;
  bool is_task; /* `threads` is then given too */

  /* Set by the schedule. */
  int threads;
  const Index *tiles;
  int64_t local_bytes; /* of scratch, which is aligned to 128 bytes */
  const char *summary; /* for the header: the schedule, its tile, and why */
  /* If set, the launch has at most this many groups, and the body itself goes on from `tile` in
   * steps of get_num_groups(0). Never for a task. */
  int resident_groups;
  /* If set, the body also sees `global uchar *state`: this many bytes of BUFFER_STATE. */
  int64_t state_bytes;
  VECTOR(const char *) definitions; /* helper functions that the schedule wrote itself */
  bool awaits_inputs;               /* see emit_await_inputs */
} TileFunction;

/* Ends the body's prefetch phase, in which a task may read only constants. A task whose schedule
 * never calls this waits for its inputs before it starts. */
void emit_await_inputs(TileFunction *function);

void schedule_pointwise(TileFunction *function);
void schedule_reduction(TileFunction *function);
void schedule_contraction(TileFunction *function);
void schedule_halo(TileFunction *function);
void schedule_attention(TileFunction *function);

#endif
