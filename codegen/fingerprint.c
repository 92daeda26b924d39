#include "codegen/fingerprint.h"

#include <string.h>

#include "ir/halo.h"

/* Indices and constants are interned, so their addresses stand for them. A gather's indices
 * hide nodes, so its kernel matches no other. */
typedef struct {
  Arena *arena;
  Fingerprint print;
  Table places; /* of the words of each part and node so far */
} Printer;

static void add(Printer *printer, uint64_t word) {
  PUSH(printer->arena, printer->print.words, word);
}

static void add_indices(Printer *printer, const Index *const *indices, int count) {
  add(printer, (uint64_t)count);
  for (int i = 0; i < count; i++)
    add(printer, (uintptr_t)indices[i]);
}

/* Adds where the object first appeared, or 0 if that is now. */
static bool add_if_known(Printer *printer, const void *object) {
  const int *place = table_get(&printer->places, object);
  add(printer, place ? (uint64_t)*place : 0);
  if (!place)
    table_set(&printer->places, printer->arena, object,
              arena_copy(printer->arena, &printer->print.words.count, 1, sizeof(int)));
  return place != NULL;
}

static void add_node(Printer *printer, Node *node) {
  if (add_if_known(printer, node))
    return;
  PUSH(printer->arena, printer->print.nodes, node);
  const Layout *layout = node->layout;
  add(printer, node->type | (node->kind == NODE_HOST_SCALAR) << 8 | node->is_constant << 9 |
                   (uint64_t)layout->block_count << 16);
  add_indices(printer, node->shape.dims, node->shape.rank);
  add(printer, (uint64_t)layout->offset);
  for (int i = 0; i < layout->block_count; i++) {
    add(printer, (uint64_t)layout->blocks[i].dim);
    add(printer, (uint64_t)layout->blocks[i].size);
    add(printer, (uint64_t)layout->blocks[i].stride);
  }
  const size_t length = strlen(node->name);
  for (size_t i = 0; i <= length; i += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, node->name + i, strnlen(node->name + i, sizeof word));
    add(printer, word);
  }
}

static void add_part(Printer *printer, const Expr *part) {
  if (add_if_known(printer, part))
    return;
  add(printer, part->kind | part->type << 4 | part->op << 8 | part->stored << 16 |
                   part->operand_types[0] << 20 | part->operand_types[1] << 24);
  if (part->node) {
    add_node(printer, part->node);
    add_indices(printer, part->coords, part->node->shape.rank);
    add(printer, (uintptr_t)part->mask);
    return;
  }
  add(printer, part->argument_count ? (uintptr_t)part->function : (uintptr_t)part);
  add(printer, (uint64_t)part->integer);
  add_indices(printer, part->bound_axes, part->bound_count);
  add_indices(printer, part->bound_extents, part->bound_count);
  for (int i = 0; i < part->argument_count; i++)
    add_part(printer, part->arguments[i]);
}

static void add_kernel(Printer *printer, const Kernel *kernel) {
  add(printer, kernel->kind | kernel->is_constant << 4 | kernel->row_rank << 8 |
                   (uint64_t)kernel->stores.count << 16);
  add_indices(printer, kernel->domain.dims, kernel->domain.rank);
  FOR_EACH (store, kernel->stores) {
    if (store->value->reads_through_index)
      add(printer, (uintptr_t)store->value);
    add_node(printer, store->node);
    add_indices(printer, store->coords, store->node->shape.rank);
    add_part(printer, store->value);
  }
}

Fingerprint kernel_fingerprint(const Kernel *kernel, int task_threads) {
  Printer printer = {.arena = kernel->stores.items[0].node->program->arena};
  add(&printer, (uint64_t)task_threads);
  add_kernel(&printer, kernel);
  if (kernel->halo)
    add_kernel(&printer, kernel->halo->product);
  return printer.print;
}
