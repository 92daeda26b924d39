/* The safetensors format: a little-endian 64-bit length, a JSON header of that length, and then
 * the data. The header maps each name to its "dtype", "shape" and "data_offsets". */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dtype.h"
#include "src/file.h"

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100 * 1000 * 1000, NAME_BYTES = 24 };

struct clgen_safetensors {
  char *path;
  unsigned char *mapping;
  size_t size, data_start;
  json_t *header;
};

static const char *const stored_types[DTYPE_COUNT] = {
    [CLGEN_F32] = "F32",         [CLGEN_F16] = "F16",         [CLGEN_BF16] = "BF16",
    [CLGEN_F8_E4M3] = "F8_E4M3", [CLGEN_F8_E5M2] = "F8_E5M2", [CLGEN_S64] = "I64",
    [CLGEN_S32] = "I32",         [CLGEN_S8] = "I8",           [CLGEN_U8] = "U8",
    [CLGEN_S4] = "I8",           [CLGEN_U4] = "U8",           [CLGEN_BOOLEAN] = "BOOL"};

static size_t element_bytes(const clgen_tensor *tensor) {
  return (size_t)dtype_bytes(tensor->type, 1);
}

static Status stored_bytes(const clgen_tensor *tensor, size_t *bytes) {
  if (!clgen_dtype_name(tensor->type) || tensor->rank < 0 || tensor->rank > CLGEN_MAX_RANK)
    return INVALID("tensor %" PRIu64 " has no valid type or rank", tensor->id);
  *bytes = element_bytes(tensor);
  for (int i = 0; i < tensor->rank; i++)
    if (tensor->dims[i] < 0 || __builtin_mul_overflow(*bytes, tensor->dims[i], bytes))
      return INVALID("tensor %" PRIu64 " has an unknown or overflowing size", tensor->id);
  return CLGEN_OK;
}

/* ---- Reading ---- */

static Status map_descriptor(clgen_safetensors *file, int descriptor) {
  struct stat about;
  if (fstat(descriptor, &about))
    return FAIL(CLGEN_IO_FAILURE, "%s", strerror(errno));
  if (!S_ISREG(about.st_mode))
    return FAIL(CLGEN_IO_FAILURE, "not a regular file");
  if (about.st_size < LENGTH_BYTES)
    return INVALID("too short for a safetensors file");
  void *mapping = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapping == MAP_FAILED)
    return FAIL(CLGEN_IO_FAILURE, "cannot be mapped: %s", strerror(errno));
  file->mapping = mapping;
  file->size = (size_t)about.st_size;
  return CLGEN_OK;
}

static Status map_file(clgen_safetensors *file) {
  /* Without O_NONBLOCK, a named pipe would hang here before it could be refused. */
  const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return FAIL(CLGEN_IO_FAILURE, "%s", strerror(errno));
  const Status status = map_descriptor(file, descriptor);
  close(descriptor);
  return status;
}

/* -1 if it is missing or not an integer. */
static int64_t integer_at(const json_t *entry, const char *key, size_t index) {
  const json_t *item = json_array_get(json_object_get(entry, key), index);
  return json_is_integer(item) ? json_integer_value(item) : -1;
}

static Status check_entry(const clgen_safetensors *file, const char *name, const json_t *entry) {
  const int64_t begin = integer_at(entry, "data_offsets", 0);
  const int64_t end = integer_at(entry, "data_offsets", 1);
  if (!json_is_string(json_object_get(entry, "dtype")) ||
      !json_is_array(json_object_get(entry, "shape")) || begin < 0 || end < begin)
    return INVALID("tensor %s lacks a valid dtype, shape or data_offsets", name);
  if ((uint64_t)end > file->size - file->data_start)
    return INVALID("tensor %s reaches past the end of the file", name);
  return CLGEN_OK;
}

static Status read_header(clgen_safetensors *file) {
  uint64_t length = 0;
  for (int i = 0; i < LENGTH_BYTES; i++)
    length |= (uint64_t)file->mapping[i] << (8 * i);
  if (length > file->size - LENGTH_BYTES)
    return INVALID("not a safetensors file, or cut short: its header is longer than the file");
  if (length > MAX_HEADER_BYTES)
    return INVALID("the header is over the limit of %d bytes", MAX_HEADER_BYTES);
  file->data_start = LENGTH_BYTES + length;
  json_error_t error;
  file->header = json_loadb((const char *)file->mapping + LENGTH_BYTES, length,
                            JSON_REJECT_DUPLICATES, &error);
  if (!file->header)
    return INVALID("cannot read the safetensors header: %s", error.text);
  if (!json_is_object(file->header))
    return INVALID("the safetensors header is not a JSON object");
  for (void *at = json_object_iter(file->header); at; at = json_object_iter_next(file->header, at))
    if (strcmp(json_object_iter_key(at), "__metadata__") != 0)
      TRY(check_entry(file, json_object_iter_key(at), json_object_iter_value(at)));
  return CLGEN_OK;
}

static Status load(clgen_safetensors *file, const char *path) {
  file->path = strdup(path);
  if (!file->path)
    return OUT_OF_MEMORY();
  TRY(map_file(file));
  return read_header(file);
}

clgen_status clgen_safetensors_open(const char *path, clgen_safetensors **file) {
  if (!path || !file)
    return INVALID("clgen_safetensors_open was given NULL");
  clgen_safetensors *opened = calloc(1, sizeof *opened);
  if (!opened)
    return OUT_OF_MEMORY();
  const Status status = load(opened, path);
  if (status != CLGEN_OK) {
    error_prefix("%s", path);
    clgen_safetensors_destroy(opened);
    return status;
  }
  *file = opened;
  return CLGEN_OK;
}

void clgen_safetensors_destroy(clgen_safetensors *file) {
  if (!file)
    return;
  if (file->mapping)
    munmap(file->mapping, file->size);
  json_decref(file->header);
  free(file->path);
  free(file);
}

static Status match_entry(const json_t *entry, const clgen_tensor *tensor, size_t bytes) {
  if (!entry)
    return INVALID("it is not in the file");
  const char *type = json_string_value(json_object_get(entry, "dtype"));
  if (strcmp(type, stored_types[tensor->type]) != 0)
    return INVALID("its type is %s, but must be %s", type, stored_types[tensor->type]);
  const size_t rank = json_array_size(json_object_get(entry, "shape"));
  if (rank != (size_t)tensor->rank)
    return INVALID("its rank is %zu, but must be %d", rank, tensor->rank);
  for (size_t i = 0; i < rank; i++)
    if (integer_at(entry, "shape", i) != tensor->dims[i])
      return INVALID("dimension %zu is %" PRId64 ", but must be %" PRId64, i,
                     integer_at(entry, "shape", i), tensor->dims[i]);
  const int64_t held = integer_at(entry, "data_offsets", 1) - integer_at(entry, "data_offsets", 0);
  if ((uint64_t)held != bytes)
    return INVALID("it has %" PRId64 " bytes, but its shape takes %zu", held, bytes);
  return CLGEN_OK;
}

clgen_status clgen_safetensors_read(const clgen_safetensors *file, const clgen_tensor *tensor,
                                    clgen_array *array) {
  if (!file || !tensor || !array)
    return INVALID("clgen_safetensors_read was given NULL");
  size_t bytes = 0;
  TRY(stored_bytes(tensor, &bytes));
  char name[NAME_BYTES];
  snprintf(name, sizeof name, "%" PRIu64, tensor->id);
  const json_t *entry = json_object_get(file->header, name);
  const Status status = match_entry(entry, tensor, bytes);
  if (status != CLGEN_OK) {
    error_prefix("%s: tensor %s", file->path, name);
    return status;
  }
  unsigned char *values = file->mapping + file->data_start + integer_at(entry, "data_offsets", 0);
  *array = (clgen_array){tensor->id, values, bytes};
  return CLGEN_OK;
}

/* ---- Writing ---- */

typedef struct {
  const clgen_tensor *tensors;
  const clgen_array *arrays;
  size_t count;
  size_t *order; /* widest elements first, so that every tensor is aligned with no padding */
} Contents;

static Status check_contents(const Contents *contents) {
  for (size_t i = 0; i < contents->count; i++) {
    const clgen_array *array = &contents->arrays[i];
    size_t bytes = 0;
    TRY(stored_bytes(&contents->tensors[i], &bytes));
    if (array->id != contents->tensors[i].id || array->bytes != bytes || (bytes && !array->values))
      return INVALID("tensor %" PRIu64 " needs an array with its id and %zu bytes",
                     contents->tensors[i].id, bytes);
  }
  return CLGEN_OK;
}

static void choose_order(Contents *contents) {
  size_t placed = 0;
  for (size_t width = sizeof(int64_t); width; width /= 2)
    for (size_t i = 0; i < contents->count; i++)
      if (element_bytes(&contents->tensors[i]) == width)
        contents->order[placed++] = i;
}

static Status add_entry(json_t *header, const clgen_tensor *tensor, size_t begin, size_t end) {
  char name[NAME_BYTES];
  snprintf(name, sizeof name, "%" PRIu64, tensor->id);
  if (json_object_get(header, name))
    return INVALID("tensor %s is given twice", name);
  json_t *entry = json_pack("{ss s[] s[II]}", "dtype", stored_types[tensor->type], "shape",
                            "data_offsets", (json_int_t)begin, (json_int_t)end);
  if (json_object_set_new(header, name, entry))
    return OUT_OF_MEMORY();
  for (int i = 0; i < tensor->rank; i++)
    if (json_array_append_new(json_object_get(entry, "shape"), json_integer(tensor->dims[i])))
      return OUT_OF_MEMORY();
  return CLGEN_OK;
}

static Status write_header(FILE *stream, const Contents *contents, json_t *header) {
  size_t offset = 0;
  for (size_t i = 0; i < contents->count; i++) {
    const size_t bytes = contents->arrays[contents->order[i]].bytes;
    TRY(add_entry(header, &contents->tensors[contents->order[i]], offset, offset + bytes));
    offset += bytes;
  }
  char *text = json_dumps(header, JSON_COMPACT);
  if (!text)
    return OUT_OF_MEMORY();
  const size_t padding = -strlen(text) % sizeof(int64_t);
  const uint64_t length = strlen(text) + padding;
  for (int i = 0; i < LENGTH_BYTES; i++)
    fputc((unsigned char)(length >> (8 * i)), stream);
  fprintf(stream, "%s%*s", text, (int)padding, "");
  free(text);
  return CLGEN_OK;
}

static Status write_contents(FILE *stream, const void *context) {
  const Contents *contents = context;
  json_t *header = json_object();
  const Status status = header ? write_header(stream, contents, header) : OUT_OF_MEMORY();
  json_decref(header);
  for (size_t i = 0; status == CLGEN_OK && i < contents->count; i++) {
    const clgen_array *array = &contents->arrays[contents->order[i]];
    if (array->bytes)
      fwrite(array->values, 1, array->bytes, stream);
  }
  return status;
}

clgen_status clgen_safetensors_save(const char *path, const clgen_tensor *tensors,
                                    const clgen_array *arrays, size_t count) {
  if (!path || (count && (!tensors || !arrays)))
    return INVALID("clgen_safetensors_save was given NULL");
  Contents contents = {tensors, arrays, count, NULL};
  TRY(check_contents(&contents));
  contents.order = calloc(count + 1, sizeof *contents.order);
  if (!contents.order)
    return OUT_OF_MEMORY();
  choose_order(&contents);
  const Status status = file_replace_with(path, FILE_MODE, write_contents, &contents);
  free(contents.order);
  return status;
}
