#define _XOPEN_SOURCE 700 /* for realpath; NOLINT(bugprone-reserved-identifier,cert-dcl*) */
#include "src/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/library.h"

enum { FIRST_READ_BYTES = 1 << 16, PERMISSIONS = 0777 };

/* Reports errno. */
static Status failure(const char *action, const char *path) {
  char cause[128] = "unknown error";
  if (errno == ENOMEM)
    return OUT_OF_MEMORY();
  strerror_r(errno, cause, sizeof cause);
  return FAIL(CLGEN_IO_FAILURE, "cannot %s %s: %s", action, path, cause);
}

/* A pipe does not tell its size, so the buffer grows until the stream ends. */
static Status read_all(FILE *stream, const char *path, size_t limit, char **data, size_t *size) {
  struct stat about;
  if (fstat(fileno(stream), &about))
    return failure("read", path);
  size_t known = (size_t)about.st_size;
  while (known <= limit) {
    if (feof(stream))
      return CLGEN_OK;
    const size_t capacity = known + *size + FIRST_READ_BYTES;
    char *grown = realloc(*data, capacity + 1);
    if (!grown)
      return OUT_OF_MEMORY();
    *data = grown;
    *size += fread(grown + *size, 1, capacity - *size, stream);
    grown[*size] = 0;
    if (ferror(stream))
      return failure("read", path);
    known = *size;
  }
  return INVALID("%s is larger than the limit of %zu bytes", path, limit);
}

Status file_read(const char *path, size_t limit, char **data, size_t *size) {
  FILE *stream = fopen(path, "rbe");
  if (!stream)
    return failure("read", path);
  *data = NULL;
  *size = 0;
  const Status status = read_all(stream, path, limit, data, size);
  fclose(stream);
  if (status != CLGEN_OK) {
    free(*data);
    *data = NULL;
  }
  return status;
}

typedef struct {
  const char *path;
  Status (*write)(FILE *stream, const void *context);
  const void *context;
} Writer;

static Status write_and_close(const Writer *writer, int descriptor, bool sync) {
  FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
  if (!stream) {
    const Status status = failure("write", writer->path);
    if (descriptor >= 0)
      close(descriptor);
    return status;
  }
  Status status = writer->write(stream, writer->context);
  if (status == CLGEN_OK && (fflush(stream) || ferror(stream) || (sync && fsync(descriptor))))
    status = failure("write", writer->path);
  if (fclose(stream) && status == CLGEN_OK)
    status = failure("write", writer->path);
  return status;
}

/* Beside the target, so that renaming is atomic. mkstemp would ignore the mode. */
static int open_temporary(const char *target, mode_t mode, char temporary[PATH_MAX]) {
  static atomic_uint serial;
  const char *slash = strrchr(target, '/');
  const int folder_length = slash ? (int)(slash - target) + 1 : 0;
  int descriptor;
  do {
    if (snprintf(temporary, PATH_MAX, "%.*s.clgen-%ld-%u.tmp", folder_length, target,
                 (long)getpid(), atomic_fetch_add(&serial, 1)) >= PATH_MAX) {
      errno = ENAMETOOLONG;
      return -1;
    }
    descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor < 0 && errno == EEXIST);
  return descriptor;
}

Status file_replace_with(const char *path, mode_t mode,
                         Status (*write)(FILE *stream, const void *context), const void *context) {
  const Writer writer = {path, write, context};
  struct stat old;
  const bool exists = !stat(path, &old);
  if (exists && !S_ISREG(old.st_mode))
    return write_and_close(&writer, open(path, O_WRONLY | O_CLOEXEC), false);
  if (exists && access(path, W_OK)) /* renaming would not respect its protection */
    return failure("write", path);

  char resolved[PATH_MAX], temporary[PATH_MAX];
  const char *target = exists && realpath(path, resolved) ? resolved : path;
  const int descriptor = open_temporary(target, mode, temporary);
  if (descriptor < 0)
    return failure("write", path);
  if (exists)
    fchmod(descriptor, old.st_mode & PERMISSIONS);
  Status status = write_and_close(&writer, descriptor, true);
  if (status == CLGEN_OK && rename(temporary, target))
    status = failure("write", path);
  if (status != CLGEN_OK)
    unlink(temporary);
  return status;
}

typedef struct {
  const void *data;
  size_t size;
} Bytes;

static Status write_bytes(FILE *stream, const void *context) {
  const Bytes *bytes = context;
  fwrite(bytes->data, 1, bytes->size, stream);
  return CLGEN_OK;
}

Status file_replace(const char *path, mode_t mode, const void *data, size_t size) {
  return file_replace_with(path, mode, write_bytes, &(Bytes){data, size});
}

clgen_status clgen_file_save(const char *path, const void *data, size_t size) {
  REQUIRE(path);
  REQUIRE(data);
  return file_replace(path, FILE_MODE, data, size);
}
