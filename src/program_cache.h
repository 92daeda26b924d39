/* The programs that a device has built lately, kept in memory. */
#ifndef SRC_PROGRAM_CACHE_H
#define SRC_PROGRAM_CACHE_H

#include <pthread.h>
#include <xxhash.h>

#include "src/opencl.h"

enum { PROGRAM_CACHE_CAPACITY = 64 };

typedef XXH128_hash_t ProgramKey;

typedef struct {
  ProgramKey key;
  cl_program program;
} CachedProgram;

typedef struct {
  pthread_mutex_t lock;
  CachedProgram entries[PROGRAM_CACHE_CAPACITY]; /* the latest used first */
  int count;
} ProgramCache;

/* A program that the caller releases, or NULL. */
cl_program program_cache_find(ProgramCache *cache, ProgramKey key);
/* Retains the program. */
void program_cache_add(ProgramCache *cache, ProgramKey key, cl_program program);
void program_cache_free(ProgramCache *cache);

#endif
