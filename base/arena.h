/* Memory that is freed all at once, and growable arrays in it. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <setjmp.h>

#include "base/error.h"

/* All zeros is an empty arena. */
typedef struct {
  struct ArenaChunk *chunks;
  char *next;
  size_t room;
  jmp_buf *escape;
} Arena;

/* Calls `work`. If the arena runs out of memory meanwhile, `work` is abandoned and the status says
 * so. Allocation therefore needs no checks, but `work` must hold nothing that the arena does not.
 */
Status arena_guard(Arena *arena, Status (*work)(void *context), void *context);
/* Abandons the guarded work with a status whose message is already set. For limits that are met
 * deep inside code that cannot otherwise fail. */
_Noreturn void arena_abandon(Arena *arena, Status status);
void arena_free(Arena *arena);

/* Zeroed memory, never NULL. Only inside arena_guard. */
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

#define NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))

#define VECTOR(Type)                                                                               \
  struct {                                                                                         \
    Type *items;                                                                                   \
    int count, capacity;                                                                           \
  }

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

/* The value must not itself push to the vector. */
#define PUSH(arena, vector, ...)                                                                   \
  ((vector).items = arena_grow(arena, (vector).items, (vector).count, &(vector).capacity,          \
                               sizeof *(vector).items),                                            \
   (vector).items[(vector).count] = (__VA_ARGS__), (void)(vector).count++)

/* Declares `item`, a pointer to each element in turn. */
#define FOR_EACH(item, vector)                                                                     \
  for (__typeof__(*(vector).items) *item = (vector).items;                                         \
       item && item < (vector).items + (vector).count; item++)

#endif
