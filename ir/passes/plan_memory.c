/* Gives each node a place. Scratch is reused once its last reader has run. */
#include <string.h>

#include "base/numbers.h"
#include "ir/passes/passes.h"

enum { PLACE_SPACING = 256 }; /* no two nodes share a cache line */

typedef struct {
  int64_t start, end;
  int last_use;
} Interval;

typedef VECTOR(Interval) Intervals; /* in order of address */

static int64_t room_for(const Node *node) {
  return round_up(layout_bytes(node->layout), PLACE_SPACING);
}

static Node *owner_of(Node *node) {
  return node->host ? node->host : node;
}

/* The lowest gap among the intervals that are still in use at kernel `now`. */
static int64_t allocate(Arena *arena, Intervals *live, int now, int64_t bytes, int last_use) {
  int kept = 0;
  FOR_EACH (interval, *live)
    if (interval->last_use >= now)
      live->items[kept++] = *interval;
  live->count = kept;

  int64_t start = 0;
  int place = 0;
  for (; place < kept && live->items[place].start < start + bytes; place++)
    start = live->items[place].end;
  PUSH(arena, *live, (Interval){0});
  memmove(live->items + place + 1, live->items + place, (size_t)(kept - place) * sizeof(Interval));
  live->items[place] = (Interval){start, start + bytes, last_use};
  return start;
}

static int64_t plan_scratch(Program *program, bool is_preparation, const int *last_use) {
  Intervals live = {0};
  int64_t size = 0;
  for (int k = 0; k < program->kernels.count; k++) {
    const Kernel *kernel = program->kernels.items[k];
    if (kernel->is_constant != is_preparation)
      continue;
    FOR_EACH (store, kernel->stores) {
      Node *node = owner_of(store->node);
      if (node->place.buffer == BUFFER_NONE) {
        const int64_t start =
            allocate(program->arena, &live, k, room_for(node), (int)max64(k, last_use[node->id]));
        node->place = (Place){BUFFER_SCRATCH, 0, start};
        size = max64(size, start + room_for(node));
      }
    }
  }
  return size;
}

void pass_plan_memory(Program *program) {
  int *last_use = NEW_ARRAY(program->arena, int, program->node_ids);
  for (int k = 0; k < program->kernels.count; k++) {
    const Kernel *kernel = program->kernels.items[k];
    const ExprList reads = kernel_collect(kernel, EXPR_READ);
    FOR_EACH (read, reads) {
      Node *node = owner_of((*read)->node);
      last_use[node->id] = k;
      const bool is_kept =
          node->is_constant && (!kernel->is_constant || node->kind == NODE_LITERAL);
      if (is_kept && node->place.buffer != BUFFER_CONSTANTS) {
        node->place = (Place){BUFFER_CONSTANTS, 0, program->constant_bytes};
        program->constant_bytes += room_for(node);
      }
    }
  }
  program->preparation_scratch_bytes = plan_scratch(program, true, last_use);
  program->scratch_bytes = plan_scratch(program, false, last_use);
  FOR_EACH (node, program->nodes)
    (*node)->place = owner_of(*node)->place;
}
