#include "src/program_cache.h"

#include <string.h>

#include "base/numbers.h"

/* Overwrites the entry at `place`. */
static void put_first(ProgramCache *cache, int place, CachedProgram entry) {
  memmove(cache->entries + 1, cache->entries, (size_t)place * sizeof entry);
  cache->entries[0] = entry;
}

/* The cache's count if the key is not there. */
static int place_of(const ProgramCache *cache, ProgramKey key) {
  int place = 0;
  while (place < cache->count && !XXH128_isEqual(cache->entries[place].key, key))
    place++;
  return place;
}

cl_program program_cache_find(ProgramCache *cache, ProgramKey key) {
  cl_program found = NULL;
  pthread_mutex_lock(&cache->lock);
  const int place = place_of(cache, key);
  if (place < cache->count && clRetainProgram(cache->entries[place].program) == CL_SUCCESS) {
    found = cache->entries[place].program;
    put_first(cache, place, cache->entries[place]);
  }
  pthread_mutex_unlock(&cache->lock);
  return found;
}

/* Replaces what another thread has built meanwhile, or in a full cache the oldest entry. */
void program_cache_add(ProgramCache *cache, ProgramKey key, cl_program program) {
  if (clRetainProgram(program) != CL_SUCCESS)
    return;
  pthread_mutex_lock(&cache->lock);
  const int place = (int)min64(place_of(cache, key), PROGRAM_CACHE_CAPACITY - 1);
  if (place < cache->count)
    clReleaseProgram(cache->entries[place].program);
  else
    cache->count++;
  put_first(cache, place, (CachedProgram){key, program});
  pthread_mutex_unlock(&cache->lock);
}

void program_cache_free(ProgramCache *cache) {
  for (int i = 0; i < cache->count; i++)
    clReleaseProgram(cache->entries[i].program);
  pthread_mutex_destroy(&cache->lock);
}
