#include "src/build.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "src/disk_cache.h"

#define SOURCE_OPTIONS "-cl-std=CL1.2 -w"

static const char *source_options(const clgen_device *device, const char *source) {
  /* Once LLVM has optimized the loop that draws tasks, PoCL 3.1 splits it wrongly at its barriers,
   * and work-items write out of bounds. */
  if (device->target.is_cpu && strstr(source, "draw_first_task("))
    return SOURCE_OPTIONS " -cl-opt-disable";
  return device->rounds_division ? SOURCE_OPTIONS " -cl-fp32-correctly-rounded-divide-sqrt"
                                 : SOURCE_OPTIONS;
}

ProgramLabel build_label(const clgen_device *device, const char *source, const char *architecture) {
  const char *const parts[] = {source,
                               architecture ? architecture : "",
                               source_options(device, source),
                               device->info.name,
                               device->info.platform,
                               device->info.driver};
  XXH128_hash_t hashes[COUNT_OF(parts)];
  for (int i = 0; i < COUNT_OF(parts); i++)
    hashes[i] = XXH3_128bits(parts[i], strlen(parts[i]));
  ProgramLabel label = {.key = XXH3_128bits(hashes, sizeof hashes)};
  snprintf(label.built_for, sizeof label.built_for, "%s, driver %s, target %s", device->info.name,
           device->info.driver, device->target.name);
  return label;
}

/* Logs the compiler's words, and after a failure adds its first error to the message. */
static void report_log(const clgen_device *device, cl_program program, bool has_failed) {
  size_t size = 0;
  clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (!log)
    return;
  clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  if (log[strspn(log, " \n")]) {
    library_log("build log:\n%s", log);
    const char *line = strstr(log, "error");
    while (line && line > log && line[-1] != '\n')
      line--;
    if (has_failed)
      error_set("%s: %.600s", clgen_last_error(), line ? line : log);
  }
  free(log);
}

/* Hands `made` over to `*program` if it builds, and otherwise releases it. */
static Status finish(const clgen_device *device, cl_program made, const char *options,
                     cl_program *program) {
  const bool is_verbose = library_is_verbose();
  char all_options[128];
  snprintf(all_options, sizeof all_options, "%s%s", options,
           is_verbose && device->compute_capability ? " -cl-nv-verbose" : "");
  const Status status = OPENCL(clBuildProgram, made, 1, &device->id, all_options, NULL, NULL);
  if (is_verbose || status != CLGEN_OK)
    report_log(device, made, status != CLGEN_OK);
  if (status == CLGEN_OK)
    *program = made;
  else
    clReleaseProgram(made);
  return status;
}

static Status from_source(const clgen_device *device, const char *source, cl_program *program) {
  cl_int code;
  cl_program made = clCreateProgramWithSource(device->context, 1, &source, NULL, &code);
  TRY(opencl_status(code, "clCreateProgramWithSource"));
  return finish(device, made, source_options(device, source), program);
}

Status build_from_binary(const clgen_device *device, const Binary *binary, cl_program *program) {
  cl_int code;
  const unsigned char *bytes = (const unsigned char *)binary->bytes;
  cl_program made = clCreateProgramWithBinary(device->context, 1, &device->id, &binary->size,
                                              &bytes, NULL, &code);
  TRY(opencl_status(code, "clCreateProgramWithBinary"));
  return finish(device, made, "", program);
}

/* A program has a binary for each device of its context. Only ours was built, so only it has a
 * size. */
Status build_read_binary(cl_program program, Binary *binary) {
  enum { MAX_DEVICES = 256 };
  size_t sizes[MAX_DEVICES] = {0}, sizes_bytes = 0, ours = 0;
  char *places[MAX_DEVICES] = {0};
  TRY(OPENCL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes,
             &sizes_bytes));
  while (ours < MAX_DEVICES && !sizes[ours])
    ours++;
  if (ours == MAX_DEVICES)
    return UNSUPPORTED("the driver gives no program binaries");
  binary->size = sizes[ours];
  binary->bytes = places[ours] = calloc(binary->size + 1, 1);
  if (!binary->bytes)
    return OUT_OF_MEMORY();
  return OPENCL(clGetProgramInfo, program, CL_PROGRAM_BINARIES,
                sizes_bytes / sizeof *sizes * sizeof *places, places, NULL);
}

/* Inserts a line before the brace that opens the last function from `start` to `end`, and gives the
 * new end. */
static char *add_to_header(const char *start, char *end, const char *line, size_t length) {
  static const char opening[] = "\n{\n";
  char *place = end;
  while (place > start && strncmp(place, opening, strlen(opening)) != 0)
    place--;
  memmove(place + 1 + length, place, (size_t)(end - place));
  *place = '\n';
  memcpy(place + 1, line, length);
  return end + 1 + length;
}

Status build_patch_ptx(Binary *ptx, const char *architecture) {
  static const char marker[] = PATCH_MARKER, header_marker[] = "//@^ ", directive[] = "\n.target ";
  const char *old_name = strstr(ptx->bytes, directive);
  if (!old_name)
    return UNSUPPORTED("the driver's program binary is not PTX text");
  old_name += strlen(directive);
  char *patched = calloc(ptx->size + strlen(architecture) + 1, 1);
  if (!patched)
    return OUT_OF_MEMORY();
  char *to = patched;
  for (const char *from = ptx->bytes; from < ptx->bytes + ptx->size;) {
    if (from == old_name) {
      to = stpcpy(to, architecture);
      from += strcspn(from, ", \r\n");
      old_name = NULL;
    } else if (*from == marker[0] && !strncmp(from, marker, strlen(marker))) {
      from += strlen(marker);
    } else if (*from == header_marker[0] && !strncmp(from, header_marker, strlen(header_marker))) {
      from += strlen(header_marker);
      const size_t length = strcspn(from, "\n");
      to = add_to_header(patched, to, from, length);
      from += length;
    } else {
      *to++ = *from++;
    }
  }
  free(ptx->bytes);
  *ptx = (Binary){patched, (size_t)(to - patched)};
  return CLGEN_OK;
}

/* No build option selects sm_90a, so the source is built for the PTX alone. */
static Status from_patched_source(const clgen_device *device, const char *source,
                                  const char *architecture, Binary *ptx, cl_program *program) {
  cl_program unpatched;
  TRY(from_source(device, source, &unpatched));
  const Status status = build_read_binary(unpatched, ptx);
  clReleaseProgram(unpatched);
  TRY(status);
  TRY(build_patch_ptx(ptx, architecture));
  return build_from_binary(device, ptx, program);
}

static Status build_and_store(const clgen_device *device, const ProgramLabel *label,
                              const char *source, const char *architecture, cl_program *program) {
  ProgramFile entry = {.label = *label};
  const Status status =
      architecture ? from_patched_source(device, source, architecture, &entry.binary, program)
                   : from_source(device, source, program);
  if (status == CLGEN_OK && disk_cache_is_writable() &&
      (architecture || build_read_binary(*program, &entry.binary) == CLGEN_OK))
    disk_cache_store(&entry);
  free(entry.binary.bytes);
  return status;
}

static bool load_from_disk(const clgen_device *device, ProgramKey key, cl_program *program) {
  Binary binary;
  if (!disk_cache_load(key, &binary))
    return false;
  const Status status = build_from_binary(device, &binary, program);
  free(binary.bytes);
  return status == CLGEN_OK;
}

Status build_program(clgen_device *device, const char *source, const char *architecture,
                     cl_program *program) {
  const ProgramLabel label = build_label(device, source, architecture);
  const ProgramKey key = label.key;
  *program = program_cache_find(&device->programs, key);
  if (*program)
    return CLGEN_OK;
  const bool is_cached = load_from_disk(device, key, program);
  if (!is_cached)
    TRY(build_and_store(device, &label, source, architecture, program));
  library_log("%s a program of %zu bytes of source", is_cached ? "loaded" : "built",
              strlen(source));
  program_cache_add(&device->programs, key, *program);
  return CLGEN_OK;
}
