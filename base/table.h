/* Hash tables in an arena. All zeros is an empty table. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/arena.h"

typedef struct {
  struct TableSlot *slots;
  size_t count, capacity;
} Table;

/* Where the value for a key is kept: NULL at first, and valid until the next new key. The key is
 * `size` bytes with no unset padding, and is copied. */
void **table_at(Table *table, Arena *arena, const void *key, size_t size);
/* The value, or NULL. */
void *table_find(const Table *table, const void *key, size_t size);

/* The same, keyed on the identity of an object. */
void *table_get(const Table *table, const void *object);
void table_set(Table *table, Arena *arena, const void *object, const void *value);

#endif
