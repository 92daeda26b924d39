#include "src/program_cache.h"

#include <string.h>

/* Overwrites the entry at `place`. */
static void put_first(ProgramCache *cache, int place, CachedProgram entry) {
  memmove(cache->entries + 1, cache->entries, (size_t)place * sizeof entry);
  cache->entries[0] = entry;
}

cl_program program_cache_find(ProgramCache *cache, ProgramKey key) {
  cl_program found = NULL;
  pthread_mutex_lock(&cache->lock);
  for (int i = 0; i < cache->count && !found; i++) {
    const CachedProgram entry = cache->entries[i];
    if (XXH128_isEqual(entry.key, key) && clRetainProgram(entry.program) == CL_SUCCESS) {
      put_first(cache, i, entry);
      found = entry.program;
    }
  }
  pthread_mutex_unlock(&cache->lock);
  return found;
}

void program_cache_add(ProgramCache *cache, ProgramKey key, cl_program program) {
  if (clRetainProgram(program) != CL_SUCCESS)
    return;
  pthread_mutex_lock(&cache->lock);
  if (cache->count == PROGRAM_CACHE_CAPACITY)
    clReleaseProgram(cache->entries[--cache->count].program);
  put_first(cache, cache->count++, (CachedProgram){key, program});
  pthread_mutex_unlock(&cache->lock);
}

void program_cache_free(ProgramCache *cache) {
  for (int i = 0; i < cache->count; i++)
    clReleaseProgram(cache->entries[i].program);
  pthread_mutex_destroy(&cache->lock);
}
