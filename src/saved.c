/* Saved partitions. Building is what takes time, so only the binary is kept. Loading generates the
 * source again, and the key of that source proves that the binary is the right one. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "src/build.h"
#include "src/compiled.h"

static ProgramLabel label_of(const clgen_compiled *compiled) {
  ProgramLabel label =
      build_label(compiled->device, compiled->plan.source, compiled_architecture(compiled));
  label.max_threads = compiled->target.max_threads;
  return label;
}

clgen_status clgen_compiled_save(const clgen_compiled *compiled, const char *path) {
  REQUIRE(compiled);
  REQUIRE(path);
  if (!compiled->device)
    return INVALID("a partition that was compiled without a device has no built kernels to save");
  ProgramFile file = {.label = label_of(compiled)};
  Status status = compiled->program ? build_read_binary(compiled->program, &file.binary) : CLGEN_OK;
  if (status == CLGEN_OK)
    status = program_file_write(path, 0666, &file);
  free(file.binary.bytes);
  return status;
}

static Status take_binary(clgen_compiled *compiled, const char *path, const ProgramFile *file) {
  const ProgramLabel wanted = label_of(compiled);
  if (strcmp(wanted.built_for, file->label.built_for) != 0)
    return UNSUPPORTED("%s was saved for %s, not for %s", path, file->label.built_for,
                       wanted.built_for);
  if (!XXH128_isEqual(wanted.key, file->label.key))
    return UNSUPPORTED("%s was saved for another partition, other options or another clgen", path);
  if (!compiled_has_launches(compiled))
    return CLGEN_OK;
  return build_from_binary(compiled->device, &file->binary, &compiled->program);
}

clgen_status clgen_compiled_load(clgen_device *device, const clgen_partition *partition,
                                 const clgen_compile_options *options, const char *path,
                                 clgen_compiled **compiled) {
  REQUIRE(compiled);
  *compiled = NULL;
  REQUIRE(device);
  REQUIRE(path);
  ProgramFile file;
  TRY(program_file_read(path, &file));
  Target target = device->target;
  target.max_threads =
      (int)floor_power_of_two(max64(1, min64(file.label.max_threads, target.max_threads)));
  Status status = compiled_create(device, &target, partition, options, compiled);
  if (status == CLGEN_OK)
    status = take_binary(*compiled, path, &file);
  free(file.binary.bytes);
  if (status != CLGEN_OK) {
    clgen_compiled_destroy(*compiled);
    *compiled = NULL;
  }
  return status;
}
