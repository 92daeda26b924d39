#include "src/launcher.h"

/* Each launch has a kernel object to itself, so that its arguments stay set. */
typedef struct ReadyLaunch {
  cl_kernel kernel;
  size_t threads, work_items;
  uint64_t version; /* the launcher's, when the kernel last had all its arguments */
  struct HeldArgument *held;
} ReadyLaunch;

/* What the kernel object has for one argument. */
typedef struct HeldArgument {
  const Operand *source;
  Operand value;
  bool is_set;
} HeldArgument;

static const Operand *source_of(const Launcher *launcher, const Argument *argument) {
  if (argument->kind == ARGUMENT_EXTENT)
    return &launcher->extents[argument->number - 1];
  if (argument->kind == ARGUMENT_HOST_SCALAR)
    return &launcher->ports[argument->number];
  switch (argument->place.buffer) {
  case BUFFER_PORT:
    return &launcher->ports[argument->place.port];
  case BUFFER_CONSTANTS:
    return &launcher->constants;
  case BUFFER_STATE:
    return &launcher->state;
  default:
    return &launcher->scratch;
  }
}

Status launcher_init(Launcher *launcher, Arena *arena, const clgen_compiled *compiled,
                     const LaunchList *launches) {
  launcher->launches = launches;
  launcher->version = 1;
  launcher->ports = NEW_ARRAY(arena, Operand, compiled->plan.program->ports.count);
  launcher->ready = NEW_ARRAY(arena, ReadyLaunch, launches->count);
  for (int i = 0; i < launches->count; i++) {
    const Launch *launch = &launches->items[i];
    ReadyLaunch *ready = &launcher->ready[i];
    ready->threads = (size_t)launch->threads;
    ready->held = NEW_ARRAY(arena, HeldArgument, launch->arguments.count);
    for (int a = 0; a < launch->arguments.count; a++)
      ready->held[a].source = source_of(launcher, &launch->arguments.items[a]);
    TRY(opencl_kernel_create(compiled->program, launch->kernel, &ready->kernel));
  }
  return CLGEN_OK;
}

void launcher_free(Launcher *launcher) {
  for (int i = 0; launcher->ready && i < launcher->launches->count; i++)
    if (launcher->ready[i].kernel)
      clReleaseKernel(launcher->ready[i].kernel);
}

void launcher_set(Launcher *launcher, Operand *operand, const clgen_buffer *buffer,
                  uint64_t number) {
  const Operand value = {buffer ? buffer->memory : NULL, buffer ? buffer->serial : 0, number};
  launcher->version += value.serial != operand->serial || value.number != operand->number;
  *operand = value;
}

void launcher_resize(Launcher *launcher, const int64_t values[INDEX_SLOTS]) {
  for (int i = 0; i < CLGEN_MAX_EXTENTS; i++)
    launcher_set(launcher, &launcher->extents[i], NULL, (uint64_t)values[SLOT_EXTENTS + i]);
  for (int i = 0; i < launcher->launches->count; i++) {
    const int64_t groups = index_evaluate(launcher->launches->items[i].groups, values);
    launcher->ready[i].work_items = groups > 0 ? (size_t)groups * launcher->ready[i].threads : 0;
  }
}

/* `position` is that of the argument's first part among the kernel's parameters. */
static Status set_argument(cl_kernel kernel, cl_uint position, const Argument *argument,
                           HeldArgument *held) {
  const Operand *value = held->source;
  const bool is_pointer = argument->kind == ARGUMENT_POINTER;
  if (is_pointer && (!held->is_set || held->value.serial != value->serial)) {
    TRY(OPENCL(clSetKernelArg, kernel, position, sizeof(cl_mem), &value->memory));
    held->value.serial = value->serial;
  }
  if (!held->is_set || held->value.number != value->number) {
    const cl_ulong wide = value->number + (is_pointer ? (cl_ulong)argument->place.offset : 0);
    const cl_int narrow = (cl_int)value->number;
    TRY(argument->kind == ARGUMENT_EXTENT
            ? OPENCL(clSetKernelArg, kernel, position, sizeof narrow, &narrow)
            : OPENCL(clSetKernelArg, kernel, position + is_pointer, sizeof wide, &wide));
    held->value.number = value->number;
  }
  held->is_set = true;
  return CLGEN_OK;
}

static Status set_arguments(const Launch *launch, ReadyLaunch *ready, uint64_t version) {
  cl_uint position = 0;
  for (int i = 0; i < launch->arguments.count; i++) {
    const Argument *argument = &launch->arguments.items[i];
    TRY(set_argument(ready->kernel, position, argument, &ready->held[i]));
    position += argument->kind == ARGUMENT_POINTER ? 2 : 1;
  }
  ready->version = version;
  return CLGEN_OK;
}

static Status enqueue(const Launcher *launcher, int i, cl_command_queue queue, cl_event *event) {
  ReadyLaunch *ready = &launcher->ready[i];
  if (!ready->work_items)
    return CLGEN_OK;
  if (ready->version != launcher->version)
    TRY(set_arguments(&launcher->launches->items[i], ready, launcher->version));
  return OPENCL(clEnqueueNDRangeKernel, queue, ready->kernel, 1, NULL, &ready->work_items,
                &ready->threads, 0, NULL, event);
}

Status launcher_enqueue(Launcher *launcher, cl_command_queue queue, cl_event *events) {
  for (int i = 0; i < launcher->launches->count; i++) {
    const Status status = enqueue(launcher, i, queue, events ? &events[i] : NULL);
    if (status != CLGEN_OK) {
      error_prefix("kernel %s", launcher->launches->items[i].kernel);
      return status;
    }
  }
  return CLGEN_OK;
}
