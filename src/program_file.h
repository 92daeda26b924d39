/* A driver's binary in a file, as both the disk cache and saved partitions keep it. */
#ifndef SRC_PROGRAM_FILE_H
#define SRC_PROGRAM_FILE_H

#include <sys/types.h>

#include "src/program_cache.h"

/* `bytes` is from malloc, and has a zero byte after its end. */
typedef struct {
  char *bytes;
  size_t size;
} Binary;

/* Written as it is, so it has no padding. */
typedef struct {
  ProgramKey key;
  char built_for[504]; /* the device, driver and target, in words */
  int64_t max_threads; /* the target's when the source was generated; 0 in the cache */
} ProgramLabel;

typedef struct {
  ProgramLabel label;
  Binary binary;
} ProgramFile;

/* Refuses a file that is damaged or of another version. If it succeeds, the caller frees the
 * binary. */
Status program_file_read(const char *path, ProgramFile *file);
Status program_file_write(const char *path, mode_t mode, const ProgramFile *file);

#endif
