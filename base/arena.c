#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 16 };

struct ArenaChunk {
  struct ArenaChunk *previous;
  max_align_t data[];
};

/* Outside arena_guard's frame, where longjmp could not clobber it. */
static _Thread_local Status abandoned;

Status arena_guard(Arena *arena, Status (*work)(void *context), void *context) {
  jmp_buf escape;
  jmp_buf *const outer = arena->escape;
  arena->escape = &escape;
  if (setjmp(escape)) {
    arena->escape = outer;
    return abandoned;
  }
  const Status status = work(context);
  arena->escape = outer;
  return status;
}

void arena_abandon(Arena *arena, Status status) {
  abandoned = status;
  longjmp(*arena->escape, 1);
}

void arena_free(Arena *arena) {
  for (struct ArenaChunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
    previous = chunk->previous;
    free(chunk);
  }
  *arena = (Arena){0};
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
    arena_abandon(arena, OUT_OF_MEMORY());
  bytes = (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
  if (bytes > arena->room || !arena->next) {
    const size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
    struct ArenaChunk *chunk = calloc(1, sizeof *chunk + room);
    if (!chunk)
      arena_abandon(arena, OUT_OF_MEMORY());
    chunk->previous = arena->chunks;
    *arena = (Arena){chunk, (char *)chunk->data, room, arena->escape};
  }
  void *memory = arena->next;
  arena->next += bytes;
  arena->room -= bytes;
  return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
  void *copy = arena_alloc(arena, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity)
    return items;
  const int larger = count ? 2 * count : 4;
  void *grown = arena_alloc(arena, (size_t)larger, size);
  *capacity = larger;
  return count ? memcpy(grown, items, (size_t)count * size) : grown;
}
