#include "src/runner.h"

#include "base/numbers.h"

static void resize(Runner *runner) {
  launcher_resize(&runner->launcher, runner->values);
  bindings_resize(&runner->bindings, runner->values);
}

static Status set_up(void *context) {
  Runner *runner = context;
  const clgen_compiled *compiled = runner->compiled;
  const Plan *plan = &compiled->plan;
  const Program *program = plan->program;
  const bool prepares = runner->phase == PHASE_PREPARATION;
  Launcher *launcher = &runner->launcher;
  TRY(launcher_init(launcher, &runner->arena, compiled,
                    prepares ? &plan->preparation : &plan->execution));
  bindings_init(&runner->bindings, &runner->arena, compiled, launcher, prepares);

  const int64_t scratch_bytes =
      prepares ? program->preparation_scratch_bytes : program->scratch_bytes;
  const int64_t state_bytes = max64(plan->state_bytes, plan->faults.count ? sizeof(cl_uint) : 0);
  TRY(clgen_buffer_create(compiled->device, (size_t)scratch_bytes, &runner->scratch));
  TRY(buffer_create_zeroed(compiled->device, runner->queue, (size_t)state_bytes, &runner->state));
  launcher_set(launcher, &launcher->scratch, runner->scratch, 0);
  launcher_set(launcher, &launcher->state, runner->state, 0);

  for (int i = 0; i < CLGEN_MAX_EXTENTS; i++)
    if (program->extents[i])
      runner->values[SLOT_EXTENTS + i] = program->extents[i]->max;
  resize(runner);
  return CLGEN_OK;
}

Status runner_init(Runner *runner, clgen_compiled *compiled, Phase phase, cl_command_queue queue) {
  *runner = (Runner){.compiled = compiled_retain(compiled), .phase = phase};
  TRY(opencl_queue_adopt(compiled->device->context, compiled->device->id, queue, &runner->queue));
  return arena_guard(&runner->arena, set_up, runner);
}

void runner_free(Runner *runner) {
  launcher_free(&runner->launcher);
  bindings_free(&runner->bindings);
  clgen_buffer_destroy(runner->scratch);
  clgen_buffer_destroy(runner->state);
  if (runner->queue)
    clReleaseCommandQueue(runner->queue);
  clgen_compiled_destroy(runner->compiled);
  arena_free(&runner->arena);
}

Status runner_set_extent(Runner *runner, int extent, int64_t value) {
  const Index *const *extents = runner->compiled->plan.program->extents;
  if (extent < 1 || extent > CLGEN_MAX_EXTENTS || !extents[extent - 1])
    return INVALID("the partition has no run-time extent %d", extent);
  const int64_t bound = extents[extent - 1]->max;
  if (value < 1 || value > bound)
    return INVALID("run-time extent %d cannot be %" PRId64 "; it goes from 1 to %" PRId64, extent,
                   value, bound);
  int64_t *present = &runner->values[SLOT_EXTENTS + extent - 1];
  if (*present != value) {
    *present = value;
    resize(runner);
  }
  return CLGEN_OK;
}

Status runner_bind(Runner *runner, const clgen_buffer *constants, const clgen_argument *arguments,
                   size_t count) {
  launcher_set(&runner->launcher, &runner->launcher.constants, constants, 0);
  return bindings_set(&runner->bindings, arguments, count);
}

Status runner_enqueue(Runner *runner, cl_command_queue queue, cl_event *events) {
  TRY(bindings_stage_in(&runner->bindings, queue));
  TRY(launcher_enqueue(&runner->launcher, queue, events));
  return bindings_stage_out(&runner->bindings, queue);
}

Status runner_wait(Runner *runner) {
  const Plan *plan = &runner->compiled->plan;
  if (!plan->faults.count)
    return OPENCL(clFinish, runner->queue);
  cl_mem state = runner->state->memory;
  cl_uint fault = 0;
  TRY(OPENCL(clEnqueueReadBuffer, runner->queue, state, CL_TRUE, 0, sizeof fault, &fault, 0, NULL,
             NULL));
  if (!fault)
    return CLGEN_OK;
  TRY(buffer_fill(runner->queue, state, 0, 0, sizeof fault));
  if (fault > (cl_uint)plan->faults.count)
    return FAIL(CLGEN_DEVICE_FAILURE, "the stream's state was overwritten on the device");
  return INVALID("%s", plan->faults.items[fault - 1]);
}
