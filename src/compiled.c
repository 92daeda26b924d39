#include "src/compiled.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "ir/partition.h"
#include "ir/tensor.h"
#include "src/build.h"

static const char *const early_stages[] = {"decompose"};

typedef struct {
  const clgen_partition *partition;
  clgen_compile_options options;
  clgen_compiled *compiled;
  const char *stage, *text; /* when inspecting */
} Job;

static Status job_start(Job *job, const clgen_partition *partition,
                        const clgen_compile_options *options, const Target *target) {
  *job = (Job){.partition = partition};
  if (options)
    job->options = *options;
  if (!partition)
    return INVALID("the partition is NULL");
  if ((unsigned)job->options.launch_mode > CLGEN_LAUNCH_TASKS)
    return INVALID("%d is not a launch mode", (int)job->options.launch_mode);
  job->compiled = calloc(1, sizeof *job->compiled);
  if (!job->compiled)
    return OUT_OF_MEMORY();
  job->compiled->target = *target;
  return CLGEN_OK;
}

static Status lower(const Job *job, Program **program) {
  *program = program_create(&job->compiled->arena);
  return partition_lower(job->partition, &job->options, *program);
}

static Status describe(const Job *job) {
  clgen_compiled *compiled = job->compiled;
  const Plan *plan = &compiled->plan;
  const Program *program = plan->program;
  clgen_tensor *ports = NEW_ARRAY(&compiled->arena, clgen_tensor, program->ports.count);
  for (int i = 0; i < program->ports.count; i++) {
    ports[i] = partition_port(job->partition, &job->options, (size_t)i);
    TRY(tensor_settle(&ports[i], program->ports.items[i].node, job->options.plain_boundaries));
  }
  uint64_t(*in_place)[2] =
      arena_alloc(&compiled->arena, (size_t)plan->in_place.count, sizeof *in_place);
  for (int i = 0; i < plan->in_place.count; i++) {
    in_place[i][0] = ports[plan->in_place.items[i].input].id;
    in_place[i][1] = ports[plan->in_place.items[i].output].id;
  }
  compiled->ports = ports;
  compiled->info = (clgen_compiled_info){.inputs = ports,
                                         .input_count = job->partition->input_count,
                                         .outputs = ports + job->partition->input_count,
                                         .output_count = job->partition->output_count,
                                         .in_place = (const uint64_t(*)[2])in_place,
                                         .in_place_count = (size_t)plan->in_place.count,
                                         .kernels = (size_t)plan->kernel_count,
                                         .launches = (size_t)plan->execution.count,
                                         .scratch_bytes = (size_t)program->scratch_bytes,
                                         .constant_bytes = (size_t)program->constant_bytes};
  return CLGEN_OK;
}

static Status check_size(const clgen_device *device, const char *what, int64_t bytes) {
  if ((uint64_t)bytes <= device->max_buffer_bytes)
    return CLGEN_OK;
  return UNSUPPORTED("%s needs %" PRId64 " bytes, past the device's limit of %" PRIu64
                     " for one buffer",
                     what, bytes, (uint64_t)device->max_buffer_bytes);
}

static Status check_sizes(clgen_compiled *compiled) {
  const Program *program = compiled->plan.program;
  FOR_EACH (port, program->ports) {
    if (port->node->layout)
      TRY(check_size(compiled->device, formatted(&compiled->arena, "tensor %" PRIu64, port->id),
                     layout_bytes(port->node->layout)));
  }
  TRY(check_size(compiled->device, "the store of prepared constants", program->constant_bytes));
  return check_size(compiled->device, "the scratch memory",
                    max64(program->scratch_bytes, program->preparation_scratch_bytes));
}

static Status generate(void *context) {
  const Job *job = context;
  clgen_compiled *compiled = job->compiled;
  Program *program;
  TRY(lower(job, &program));
  TRY(plan_create(program, &compiled->target, job->options.launch_mode, &compiled->plan));
  TRY(describe(job));
  return compiled->device ? check_sizes(compiled) : CLGEN_OK;
}

Status compiled_create(clgen_device *device, const Target *target, const clgen_partition *partition,
                       const clgen_compile_options *options, clgen_compiled **compiled) {
  Job job;
  TRY(job_start(&job, partition, options, target));
  job.compiled->device = device ? device_retain(device) : NULL;
  const Status status = arena_guard(&job.compiled->arena, generate, &job);
  if (status == CLGEN_OK)
    *compiled = job.compiled;
  else
    clgen_compiled_destroy(job.compiled);
  return status;
}

bool compiled_has_launches(const clgen_compiled *compiled) {
  return compiled->plan.preparation.count || compiled->plan.execution.count;
}

const char *compiled_architecture(const clgen_compiled *compiled) {
  return compiled->plan.needs_patch ? compiled->target.patched_architecture : NULL;
}

/* Lowers `*limit` to the work-group size that each kernel can have, where it asks for more. */
static Status limit_threads(const clgen_compiled *compiled, const LaunchList *launches,
                            size_t *limit) {
  FOR_EACH (launch, *launches) {
    cl_kernel kernel;
    size_t allowed;
    TRY(opencl_kernel_create(compiled->program, launch->kernel, &kernel));
    const Status status = OPENCL_INFO(clGetKernelWorkGroupInfo, &allowed, kernel,
                                      compiled->device->id, CL_KERNEL_WORK_GROUP_SIZE);
    clReleaseKernel(kernel);
    TRY(status);
    if (allowed < (size_t)launch->threads && allowed < *limit)
      *limit = allowed;
  }
  return CLGEN_OK;
}

/* `*limit` stays as it is if every kernel can run. */
static Status build(clgen_compiled *compiled, size_t *limit) {
  const Plan *plan = &compiled->plan;
  if (!compiled_has_launches(compiled))
    return CLGEN_OK;
  TRY(build_program(compiled->device, plan->source, compiled_architecture(compiled),
                    &compiled->program));
  /* NVIDIA's driver answers 256 for every kernel, though larger groups work. */
  if (compiled->device->compute_capability)
    return CLGEN_OK;
  TRY(limit_threads(compiled, &plan->preparation, limit));
  return limit_threads(compiled, &plan->execution, limit);
}

clgen_status clgen_compile(clgen_device *device, const clgen_partition *partition,
                           const clgen_compile_options *options, clgen_compiled **compiled) {
  REQUIRE(compiled);
  *compiled = NULL;
  REQUIRE(device);
  for (Target target = device->target;;) {
    clgen_compiled *made;
    size_t limit = SIZE_MAX;
    TRY(compiled_create(device, &target, partition, options, &made));
    const Status status = build(made, &limit);
    if (status == CLGEN_OK && limit == SIZE_MAX) {
      *compiled = made;
      return CLGEN_OK;
    }
    clgen_compiled_destroy(made);
    TRY(status);
    if (!limit || limit >= (size_t)target.max_threads)
      return UNSUPPORTED("a kernel needs a work-group larger than the device's %zu", limit);
    target.max_threads = (int)floor_power_of_two((int64_t)limit);
    library_log("compiling again for work-groups of at most %d", target.max_threads);
  }
}

clgen_status clgen_compile_for_target(const char *target, const clgen_partition *partition,
                                      const clgen_compile_options *options,
                                      clgen_compiled **compiled) {
  REQUIRE(compiled);
  *compiled = NULL;
  REQUIRE(target);
  Target typical;
  TRY(target_named(target, &typical));
  return compiled_create(NULL, &typical, partition, options, compiled);
}

clgen_compiled *compiled_retain(clgen_compiled *compiled) {
  references_add(&compiled->references);
  return compiled;
}

void clgen_compiled_destroy(clgen_compiled *compiled) {
  if (!compiled || !references_drop(&compiled->references))
    return;
  if (compiled->program)
    clReleaseProgram(compiled->program);
  clgen_device_destroy(compiled->device);
  arena_free(&compiled->arena);
  free(compiled);
}

Status compiled_check_executable(const clgen_compiled *compiled) {
  if (!compiled)
    return INVALID("the compiled partition is NULL");
  if (!compiled->device)
    return INVALID("a partition that was compiled without a device cannot be executed");
  return CLGEN_OK;
}

const clgen_compiled_info *clgen_compiled_describe(const clgen_compiled *compiled) {
  return &compiled->info;
}

const char *clgen_compiled_source(const clgen_compiled *compiled) {
  return compiled->plan.source;
}

const char *clgen_stage_name(size_t stage) {
  if (stage < COUNT_OF(early_stages))
    return early_stages[stage];
  for (int later = 0; plan_stage_name(later); later++)
    if (stage == (size_t)later + COUNT_OF(early_stages))
      return plan_stage_name(later);
  return NULL;
}

static Status check_stage(Arena *arena, const char *stage) {
  Text names = {.arena = arena};
  for (size_t i = 0; clgen_stage_name(i); i++) {
    if (!strcmp(clgen_stage_name(i), stage))
      return CLGEN_OK;
    text_add(&names, "%s%s", i ? ", " : "", clgen_stage_name(i));
  }
  return INVALID("there is no stage '%s'; the stages are %s", stage, text_string(&names));
}

static Status inspect(void *context) {
  Job *job = context;
  Program *program;
  TRY(check_stage(&job->compiled->arena, job->stage));
  TRY(lower(job, &program));
  if (strcmp(job->stage, "decompose") != 0)
    return plan_inspect(program, &job->compiled->target, job->options.launch_mode, job->stage,
                        &job->text);
  job->text = program_text(program);
  return CLGEN_OK;
}

clgen_status clgen_inspect(const char *target, const clgen_partition *partition,
                           const clgen_compile_options *options, const char *stage, char **text) {
  REQUIRE(text);
  *text = NULL;
  REQUIRE(target);
  REQUIRE(stage);
  Target typical;
  Job job;
  TRY(target_named(target, &typical));
  TRY(job_start(&job, partition, options, &typical));
  job.stage = stage;
  const Status status = arena_guard(&job.compiled->arena, inspect, &job);
  if (status == CLGEN_OK)
    *text = strdup(job.text);
  clgen_compiled_destroy(job.compiled);
  TRY(status);
  return *text ? CLGEN_OK : OUT_OF_MEMORY();
}
