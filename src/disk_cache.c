/* An entry is a program file named after its key. Files appear by renaming, so processes need no
 * lock. */
#include "src/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "src/library.h"

#define ENTRY_SUFFIX ".clgen-program"

enum { ABANDONED_AFTER_SECONDS = 3600 };

static bool name_folder(char folder[PATH_MAX]) {
  const char *chosen = getenv("CLGEN_CACHE_DIR");
  const char *caches = library_setting("XDG_CACHE_HOME");
  const char *home = library_setting("HOME");
  int length = 0;
  if (chosen)
    length = snprintf(folder, PATH_MAX, "%s", chosen);
  else if (caches && caches[0] == '/')
    length = snprintf(folder, PATH_MAX, "%s/clgen", caches);
  else if (home)
    length = snprintf(folder, PATH_MAX, "%s/.cache/clgen", home);
  return length > 0 && length < PATH_MAX;
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
  mkdir(path, S_IRWXU);
}

/* Binaries are code, so they are taken only from where no stranger could have put them. */
static bool is_own(const struct stat *about) {
  return about->st_uid == geteuid() && !(about->st_mode & S_IWOTH);
}

static bool open_folder(char folder[PATH_MAX]) {
  struct stat about;
  if (!name_folder(folder))
    return false;
  if (access(folder, F_OK))
    make_folders(folder);
  if (!stat(folder, &about) && S_ISDIR(about.st_mode) && is_own(&about))
    return true;
  library_log("not caching in %s, which is not a private folder of this user", folder);
  return false;
}

static bool name_entry(const char *folder, ProgramKey key, char path[PATH_MAX]) {
  return snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, folder, key.high64,
                  key.low64) < PATH_MAX;
}

bool disk_cache_is_writable(void) {
  char folder[PATH_MAX];
  return open_folder(folder) && !access(folder, W_OK);
}

bool disk_cache_load(ProgramKey key, Binary *binary) {
  char folder[PATH_MAX], path[PATH_MAX];
  struct stat about;
  if (!open_folder(folder) || !name_entry(folder, key, path) || lstat(path, &about))
    return false;
  ProgramFile entry;
  if (S_ISREG(about.st_mode) && is_own(&about) && program_file_read(path, &entry) == CLGEN_OK) {
    if (XXH128_isEqual(entry.label.key, key)) {
      utimensat(AT_FDCWD, path, NULL, 0);
      *binary = entry.binary;
      return true;
    }
    free(entry.binary.bytes);
  }
  library_log("dropping the damaged cache entry %s", path);
  unlink(path);
  return false;
}

typedef struct {
  const char *name;
  time_t used;
  off_t bytes;
} Entry;

typedef struct {
  Arena arena;
  DIR *folder;
} Sweep;

static int latest_first(const void *left, const void *right) {
  const Entry *a = left, *b = right;
  return (a->used < b->used) - (a->used > b->used);
}

/* The folder may be one that the user shares with other files, which stay. */
static Status sweep_folder(void *context) {
  Sweep *sweep = context;
  const int folder = dirfd(sweep->folder);
  VECTOR(Entry) entries = {0};
  for (const struct dirent *file; (file = readdir(sweep->folder));) {
    struct stat about;
    if (fstatat(folder, file->d_name, &about, AT_SYMLINK_NOFOLLOW))
      continue;
    if (!fnmatch("*" ENTRY_SUFFIX, file->d_name, 0))
      PUSH(&sweep->arena, entries,
           (Entry){formatted(&sweep->arena, "%s", file->d_name), about.st_mtime, about.st_size});
    else if (!fnmatch(".clgen-*.tmp", file->d_name, 0) && /* from a writer that was killed */
             time(NULL) - about.st_mtime > ABANDONED_AFTER_SECONDS)
      unlinkat(folder, file->d_name, 0);
  }
  if (entries.count)
    qsort(entries.items, (size_t)entries.count, sizeof(Entry), latest_first);
  int64_t bytes = 0;
  for (int i = 0; i < entries.count; i++) {
    bytes += entries.items[i].bytes;
    if (bytes > DISK_CACHE_MAX_BYTES || i >= DISK_CACHE_MAX_ENTRIES)
      unlinkat(folder, entries.items[i].name, 0);
  }
  return CLGEN_OK;
}

static void trim(const char *folder) {
  Sweep sweep = {.folder = opendir(folder)};
  if (!sweep.folder)
    return;
  arena_guard(&sweep.arena, sweep_folder, &sweep);
  arena_free(&sweep.arena);
  closedir(sweep.folder);
}

void disk_cache_store(const ProgramFile *entry) {
  char folder[PATH_MAX], path[PATH_MAX];
  if (!open_folder(folder) || !name_entry(folder, entry->label.key, path))
    return;
  if (program_file_write(path, S_IRUSR | S_IWUSR, entry) != CLGEN_OK)
    library_log("not caching: %s", clgen_last_error());
  trim(folder);
}
