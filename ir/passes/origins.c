/* Which ops a kernel does. Passes dissolve many nodes, so this goes by what each read at first. */
#include <stdlib.h>

#include "ir/passes/group.h"

static int by_position(const void *a, const void *b) {
  return (*(const Origin *const *)a)->position - (*(const Origin *const *)b)->position;
}

static void add_origin(Kernel *kernel, Table *seen, const Node *node) {
  if (!node->origin || table_get(seen, node->origin))
    return;
  table_set(seen, node->program->arena, node->origin, node);
  PUSH(node->program->arena, kernel->origins, node->origin);
}

void group_list_origins(const Grouping *grouping, const Group *group, Kernel *kernel) {
  Arena *arena = grouping->program->arena;
  Table seen = {0};
  NodeList pending = {0};
  FOR_EACH (member, group->kernel.stores) {
    PUSH(arena, pending, member->node);
    if (member->node->host)
      add_origin(kernel, &seen, member->node->host);
  }
  while (pending.count) {
    const Node *node = pending.items[--pending.count];
    const Group *owner = grouping->group_of[node->id];
    if (node->kind != NODE_COMPUTED || (owner && owner != group) || table_get(&seen, node))
      continue;
    table_set(&seen, arena, node, node);
    add_origin(kernel, &seen, node);
    FOR_EACH (source, node->sources)
      PUSH(arena, pending, *source);
  }
  if (kernel->origins.count)
    qsort(kernel->origins.items, (size_t)kernel->origins.count, sizeof(Origin *), by_position);
}
