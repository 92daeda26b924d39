/* Matches the caller's arguments to a partition's ports, and checks them before any launch. */
#ifndef SRC_BINDING_H
#define SRC_BINDING_H

#include "src/launcher.h"

typedef struct {
  const clgen_compiled *compiled;
  Launcher *launcher; /* gets the operands */
  struct Binding *items;
  int count;
  bool has_staged;
} Bindings;

/* Takes in the ports that the launcher's launches use, and if `copies` is set those that the plan
 * copies. Only inside arena_guard. */
void bindings_init(Bindings *bindings, Arena *arena, const clgen_compiled *compiled,
                   Launcher *launcher, bool copies);
void bindings_free(Bindings *bindings);
/* Works out what each tensor needs at the run-time extents in these index slots. */
void bindings_resize(Bindings *bindings, const int64_t values[INDEX_SLOTS]);
Status bindings_set(Bindings *bindings, const clgen_argument *arguments, size_t count);

/* Kernels need aligned tensors, so any other goes through a copy: in before them, and out after. */
Status bindings_stage_in(const Bindings *bindings, cl_command_queue queue);
Status bindings_stage_out(const Bindings *bindings, cl_command_queue queue);

#endif
