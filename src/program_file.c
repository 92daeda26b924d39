#include "src/program_file.h"

#include <stdlib.h>
#include <string.h>

#include "src/file.h"

#define MAGIC "clgen's program"

enum { FORMAT_VERSION = 1, MAX_FILE_BYTES = 1 << 30 };

/* The binary follows. Numbers are in the host's byte order. */
typedef struct {
  char magic[sizeof MAGIC];
  uint64_t version;
  XXH128_hash_t checksum;
  ProgramLabel label;
} Header;

static XXH128_hash_t checksum(const ProgramFile *file) {
  return XXH3_128bits_withSeed(file->binary.bytes, file->binary.size,
                               XXH3_64bits(&file->label, sizeof file->label));
}

/* `file->binary` starts as the whole file. */
static Status take_header(const char *path, ProgramFile *file) {
  Binary *binary = &file->binary;
  Header header;
  if (binary->size < sizeof header || memcmp(binary->bytes, MAGIC, sizeof MAGIC) != 0)
    return INVALID("%s is not a saved partition", path);
  memcpy(&header, binary->bytes, sizeof header);
  if (header.version != FORMAT_VERSION)
    return UNSUPPORTED("%s is in a format other than version %d", path, FORMAT_VERSION);
  binary->size -= sizeof header;
  memmove(binary->bytes, binary->bytes + sizeof header, binary->size + 1);
  file->label = header.label;
  if (!XXH128_isEqual(header.checksum, checksum(file)))
    return INVALID("%s is damaged", path);
  file->label.built_for[sizeof file->label.built_for - 1] = 0;
  return CLGEN_OK;
}

Status program_file_read(const char *path, ProgramFile *file) {
  TRY(file_read(path, MAX_FILE_BYTES, &file->binary.bytes, &file->binary.size));
  const Status status = take_header(path, file);
  if (status != CLGEN_OK)
    free(file->binary.bytes);
  return status;
}

static Status write_contents(FILE *stream, const void *context) {
  const ProgramFile *file = context;
  const Header header = {MAGIC, FORMAT_VERSION, checksum(file), file->label};
  fwrite(&header, sizeof header, 1, stream);
  if (file->binary.size)
    fwrite(file->binary.bytes, 1, file->binary.size, stream);
  return CLGEN_OK;
}

Status program_file_write(const char *path, mode_t mode, const ProgramFile *file) {
  return file_replace_with(path, mode, write_contents, file);
}
