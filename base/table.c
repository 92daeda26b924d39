#include "base/table.h"

#include <string.h>
#include <xxhash.h>

struct TableSlot {
  uint64_t hash;
  const void *key;
  size_t size;
  void *value;
};

/* The key's slot, or the free one where it belongs. */
static struct TableSlot *probe(const Table *table, uint64_t hash, const void *key, size_t size) {
  for (size_t i = hash;; i++) {
    struct TableSlot *slot = &table->slots[i & (table->capacity - 1)];
    if (!slot->key || (slot->hash == hash && slot->size == size && !memcmp(slot->key, key, size)))
      return slot;
  }
}

static void grow(Table *table, Arena *arena) {
  Table grown = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 8};
  grown.slots = NEW_ARRAY(arena, struct TableSlot, grown.capacity);
  for (size_t i = 0; i < table->capacity; i++) {
    const struct TableSlot *slot = &table->slots[i];
    if (slot->key)
      *probe(&grown, slot->hash, slot->key, slot->size) = *slot;
  }
  *table = grown;
}

void **table_at(Table *table, Arena *arena, const void *key, size_t size) {
  if (4 * table->count >= 3 * table->capacity)
    grow(table, arena);
  const uint64_t hash = XXH3_64bits(key, size);
  struct TableSlot *slot = probe(table, hash, key, size);
  if (!slot->key) {
    *slot = (struct TableSlot){hash, arena_copy(arena, key, size, 1), size, NULL};
    table->count++;
  }
  return &slot->value;
}

void *table_find(const Table *table, const void *key, size_t size) {
  return table->count ? probe(table, XXH3_64bits(key, size), key, size)->value : NULL;
}

void *table_get(const Table *table, const void *object) {
  return table_find(table, &object, sizeof object);
}

void table_set(Table *table, Arena *arena, const void *object, const void *value) {
  *table_at(table, arena, &object, sizeof object) = (void *)value;
}
