/* Program binaries kept between processes. Nothing here can fail: trouble only costs a rebuild. */
#ifndef SRC_DISK_CACHE_H
#define SRC_DISK_CACHE_H

#include "src/program_file.h"

/* Past either limit, the entries that were used longest ago go. */
enum { DISK_CACHE_MAX_BYTES = 512 << 20, DISK_CACHE_MAX_ENTRIES = 4096 };

/* Whether a binary could be stored, which spares asking a driver for one in vain. */
bool disk_cache_is_writable(void);
/* If there is an entry, the caller frees its binary. */
bool disk_cache_load(ProgramKey key, Binary *binary);
void disk_cache_store(const ProgramFile *entry);

#endif
