#include "src/constants.h"

#include <stdlib.h>

#include "src/runner.h"

static Status copy_in(const Runner *runner, const ConstantCopy *copy, clgen_buffer *buffer) {
  if (copy->elements)
    return clgen_buffer_write(buffer, (size_t)copy->offset, copy->elements, (size_t)copy->bytes);
  const Operand *source = &runner->launcher.ports[copy->port];
  return buffer_copy(runner->queue, buffer->memory, (size_t)copy->offset, source->memory,
                     source->number, (size_t)copy->bytes);
}

static Status prepare(Runner *runner, clgen_constants *constants, const clgen_argument *arguments,
                      size_t count) {
  clgen_compiled *compiled = constants->compiled;
  clgen_device *device = compiled->device;
  TRY(runner_init(runner, compiled, PHASE_PREPARATION, device->queue));
  TRY(buffer_create_zeroed(device, device->queue, compiled->info.constant_bytes,
                           &constants->buffer));
  TRY(runner_bind(runner, constants->buffer, arguments, count));
  TRY(bindings_stage_in(&runner->bindings, runner->queue));
  FOR_EACH (copy, compiled->plan.copies) {
    TRY(copy_in(runner, copy, constants->buffer));
  }
  TRY(launcher_enqueue(&runner->launcher, runner->queue, NULL));
  return runner_wait(runner); /* streams on other queues may use the result at once */
}

clgen_status clgen_constants_create(clgen_compiled *compiled, const clgen_argument *arguments,
                                    size_t count, clgen_constants **constants) {
  REQUIRE(constants);
  *constants = NULL;
  TRY(compiled_check_executable(compiled));
  clgen_constants *made = calloc(1, sizeof *made);
  if (!made)
    return OUT_OF_MEMORY();
  made->compiled = compiled_retain(compiled);
  Runner runner;
  const Status status = prepare(&runner, made, arguments, count);
  runner_free(&runner);
  if (status == CLGEN_OK)
    *constants = made;
  else
    clgen_constants_destroy(made);
  return status;
}

void clgen_constants_destroy(clgen_constants *constants) {
  if (!constants)
    return;
  clgen_buffer_destroy(constants->buffer);
  clgen_compiled_destroy(constants->compiled);
  free(constants);
}
