/* An entry is a file named after its key, which holds the binary and then a checksum. Files appear
 * by renaming, so processes need no lock. */
#include "src/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "src/file.h"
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

/* Seeded with the key, so that an entry under another's name counts as damaged. */
static XXH128_hash_t checksum(ProgramKey key, const Binary *binary) {
  return XXH3_128bits_withSeed(binary->bytes, binary->size, key.low64);
}

static bool take_checksum(ProgramKey key, Binary *binary) {
  XXH128_hash_t stored;
  if (binary->size <= sizeof stored)
    return false;
  binary->size -= sizeof stored;
  memcpy(&stored, binary->bytes + binary->size, sizeof stored);
  binary->bytes[binary->size] = 0;
  return XXH128_isEqual(stored, checksum(key, binary));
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
  Binary entry = {0};
  if (S_ISREG(about.st_mode) && is_own(&about) &&
      file_read(path, DISK_CACHE_MAX_BYTES, &entry.bytes, &entry.size) == CLGEN_OK &&
      take_checksum(key, &entry)) {
    utimensat(AT_FDCWD, path, NULL, 0);
    *binary = entry;
    return true;
  }
  library_log("dropping the damaged cache entry %s", path);
  free(entry.bytes);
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

typedef struct {
  const Binary *binary;
  XXH128_hash_t checksum;
} Contents;

static Status write_entry(FILE *stream, const void *context) {
  const Contents *contents = context;
  fwrite(contents->binary->bytes, 1, contents->binary->size, stream);
  fwrite(&contents->checksum, sizeof contents->checksum, 1, stream);
  return CLGEN_OK;
}

void disk_cache_store(ProgramKey key, const Binary *binary) {
  char folder[PATH_MAX], path[PATH_MAX];
  if (!open_folder(folder) || !name_entry(folder, key, path))
    return;
  const Contents contents = {binary, checksum(key, binary)};
  if (file_replace_with(path, S_IRUSR | S_IWUSR, write_entry, &contents) != CLGEN_OK)
    library_log("not caching: %s", clgen_last_error());
  trim(folder);
}
