#include "src/probe.h"

#include "base/text.h"
#include "codegen/templates.h"
#include "src/buffer.h"
#include "src/build.h"

/* A word for each work-item's verdict, and after them room for a TMA descriptor. */
enum { THREADS = 128, WORDS = THREADS + 32 };

typedef struct {
  Arena arena;
  clgen_device *device;
  cl_program program;
  cl_kernel kernel;
  clgen_buffer *words;
} Probe;

static Status run_probe(void *context) {
  static const char *const files[] = {"probes.cl", NULL};
  Probe *probe = context;
  clgen_device *device = probe->device;
  const char *name = formatted(&probe->arena, "probe_%s", device->target.name);
  const char *source = templates_needed_by(&probe->arena, files, name);
  TRY(build_program(device, source, device->target.patched_architecture, &probe->program));
  TRY(opencl_kernel_create(probe->program, name, &probe->kernel));

  cl_uint words[WORDS] = {0};
  const size_t threads = THREADS;
  TRY(clgen_buffer_create(device, sizeof words, &probe->words));
  TRY(clgen_buffer_write(probe->words, 0, words, sizeof words));
  TRY(OPENCL(clSetKernelArg, probe->kernel, 0, sizeof(cl_mem), &probe->words->memory));
  TRY(OPENCL(clEnqueueNDRangeKernel, device->queue, probe->kernel, 1, NULL, &threads, &threads, 0,
             NULL, NULL));
  TRY(clgen_buffer_read(probe->words, 0, words, sizeof words));
  for (int thread = 0; thread < THREADS; thread++)
    if (words[thread] != 1)
      return UNSUPPORTED("the kernel %s gave a wrong result", name);
  return CLGEN_OK;
}

Status probe_target(clgen_device *device) {
  Probe probe = {.device = device};
  const Status status = arena_guard(&probe.arena, run_probe, &probe);
  clgen_buffer_destroy(probe.words);
  if (probe.kernel)
    clReleaseKernel(probe.kernel);
  if (probe.program)
    clReleaseProgram(probe.program);
  arena_free(&probe.arena);
  return status;
}
