#include "codegen/tasks.h"

#include "base/numbers.h"

enum {
  MOST_STEPS = 512,
  MOST_PORTS = 48,
  TASK_THREADS = 256,
  COUNTER_BYTES = 128 /* as in tasks.cl */
};

/* One kernel of the launch. */
typedef struct {
  Callee callee;
  uint64_t follows[MOST_STEPS / 64]; /* the steps that are sure to be over when it starts */
} Step;

typedef struct {
  Source *source;
  Entry entry;
  Step *steps;
  int step_count;
  VECTOR(Place) buffers;
  VECTOR(const char *) buffer_texts;
  VECTOR(const char *) scalar_texts;
  VECTOR(int) scalar_ports;
} Tasks;

static void note_port(Table *ports, const Node *node) {
  if (node->place.buffer == BUFFER_PORT)
    table_set(ports, node->program->arena, node->host ? node->host : node, node);
}

int tasks_fitting(Kernel *const *kernels, int count) {
  Table ports = {0};
  for (int k = 0; k < count; k++) {
    const ExprList reads = kernel_collect(kernels[k], EXPR_READ);
    FOR_EACH (read, reads)
      note_port(&ports, (*read)->node);
    FOR_EACH (store, kernels[k]->stores)
      note_port(&ports, store->node);
    if (k == MOST_STEPS || (k && ports.count > MOST_PORTS))
      return k;
  }
  return count;
}

/* Callers may pass one buffer for an input and an output, so writing any port counts. */
static bool may_overlap(const Node *a, const Node *b) {
  if (a->place.buffer != b->place.buffer)
    return false;
  return a->place.buffer == BUFFER_PORT ||
         (a->place.offset < b->place.offset + layout_bytes(b->layout) &&
          b->place.offset < a->place.offset + layout_bytes(a->layout));
}

static bool conflict(const Step *a, const Step *b) {
  FOR_EACH (ours, a->callee.tile.emitter->parameters)
    FOR_EACH (theirs, b->callee.tile.emitter->parameters)
      if ((ours->is_written || theirs->is_written) && may_overlap(ours->node, theirs->node))
        return true;
  return false;
}

/* Lists the earlier steps that this one has to wait for itself. */
static int add_waits(Tasks *tasks, int number, Text *waits) {
  Step *step = &tasks->steps[number];
  int count = 0;
  for (int earlier = number - 1; earlier >= 0; earlier--) {
    const Step *other = &tasks->steps[earlier];
    if (step->follows[earlier / 64] >> earlier % 64 & 1 || !conflict(step, other))
      continue;
    text_add(waits, " %d,", earlier);
    count++;
    step->follows[earlier / 64] |= UINT64_C(1) << earlier % 64;
    for (int word = 0; word < COUNT_OF(step->follows); word++)
      step->follows[word] |= other->follows[word];
  }
  return count;
}

static int buffer_number(Tasks *tasks, Place place) {
  static const char *const names[] = {NULL, "tensor", "constants", "intermediates", "state"};
  Arena *arena = tasks->source->program->arena;
  place.offset = 0;
  for (int i = 0; i < tasks->buffers.count; i++)
    if (tasks->buffers.items[i].buffer == place.buffer &&
        tasks->buffers.items[i].port == place.port)
      return i;
  const char *name = names[place.buffer];
  if (place.buffer == BUFFER_PORT)
    name = formatted(arena, "%s%" PRIu64, name, tasks->source->program->ports.items[place.port].id);
  PUSH(arena, tasks->buffer_texts, entry_add_pointer(tasks->source, &tasks->entry, name, place));
  PUSH(arena, tasks->buffers, place);
  return tasks->buffers.count - 1;
}

static int scalar_number(Tasks *tasks, int port) {
  Arena *arena = tasks->source->program->arena;
  for (int i = 0; i < tasks->scalar_ports.count; i++)
    if (tasks->scalar_ports.items[i] == port)
      return i;
  const char *name = formatted(arena, "scalar%d", tasks->scalar_ports.count);
  PUSH(arena, tasks->scalar_texts, entry_add_scalar(tasks->source, &tasks->entry, name, port));
  PUSH(arena, tasks->scalar_ports, port);
  return tasks->scalar_ports.count - 1;
}

static void add_place(Tasks *tasks, Text *operands, Place place) {
  text_add(operands, " PLACE(%d, %" PRId64 "),", buffer_number(tasks, place), place.offset);
}

/* Writes the step's row of the operand table, and gives its length. */
static int add_operands(Tasks *tasks, const Callee *callee, Text *operands) {
  const Emitter *emitter = callee->tile.emitter;
  text_add(operands, "   ");
  FOR_EACH (parameter, emitter->parameters)
    if (parameter->node->kind == NODE_HOST_SCALAR)
      text_add(operands, " %d,", scalar_number(tasks, parameter->node->port));
    else
      add_place(tasks, operands, parameter->node->place);
  add_place(tasks, operands, (Place){BUFFER_STATE, 0, callee->state_offset});
  text_add(operands, "\n");
  return emitter->parameters.count + 1;
}

static void add_case(const Tasks *tasks, const Callee *callee, int number, Text *cases) {
  Arena *arena = cases->arena;
  const Emitter *emitter = callee->tile.emitter;
  const int count = emitter->parameters.count;
  const char **parameters = NEW_ARRAY(arena, const char *, count);
  for (int i = 0; i < count; i++)
    parameters[i] = emitter->parameters.items[i].node->kind == NODE_HOST_SCALAR
                        ? formatted(arena, "scalars[operands[%d]]", i)
                        : formatted(arena, "located(buffers, operands[%d])", i);
  const CallSite site = {parameters, "buffers[0]",
                         formatted(arena, "located(buffers, operands[%d])", count), "tile"};
  text_add(cases, "    case %d:\n", number);
  const bool may_skip = !index_is_constant(callee->tile.tiles);
  if (may_skip)
    text_add(cases, "      if (tile < %s)\n  ", index_text(callee->tile.tiles, NULL));
  text_add(cases, "      %s;\n      break;\n",
           source_call(tasks->source, callee, &site, may_skip ? 8 : 6));
}

static const char *joined(Arena *arena, const char *const *items, int count) {
  Text text = {.arena = arena};
  for (int i = 0; i < count; i++)
    text_add(&text, "%s\n      %s", i ? "," : "", items[i]);
  return text_string(&text);
}

static const char *loop_text(const Tasks *tasks, const char *name, int64_t task_count,
                             const char *cases) {
  Arena *arena = tasks->source->program->arena;
  const int64_t counters =
      source_reserve_state(tasks->source, (int64_t)(tasks->step_count + 2) * COUNTER_BYTES);
  Text body = {.arena = arena};
  text_add(&body, "  local int drawn[2];\n  global uchar *const buffers[] = {%s};\n",
           joined(arena, tasks->buffer_texts.items, tasks->buffer_texts.count));
  if (tasks->scalar_texts.count)
    text_add(&body, "  const ulong scalars[] = {%s};\n",
             joined(arena, tasks->scalar_texts.items, tasks->scalar_texts.count));
  text_add(&body,
           "  global uint *const counters = (global uint *)(buffers[0] + %" PRId64 ");\n"
           "  for (;;) {\n"
           "    draw_task(counters, %s_steps, %s_waits, %" PRId64 ", drawn);\n"
           "    const int step = drawn[0], tile = drawn[1];\n"
           "    if (step < 0)\n"
           "      break;\n"
           "    constant ulong *const operands = %s_operands + %s_steps[step].first_operand;\n"
           "    switch (%s_steps[step].function) {\n%s    }\n"
           "    finish_task(counters, step);\n"
           "  }\n"
           "  leave_tasks(counters, %d);\n",
           counters, name, name, task_count, name, name, name, cases, tasks->step_count);
  return text_string(&body);
}

Launch tasks_add_launch(Source *source, Kernel *const *kernels, int count) {
  Arena *arena = source->program->arena;
  Tasks tasks = {.source = source, .steps = NEW_ARRAY(arena, Step, count), .step_count = count};
  Launch *launch = &tasks.entry.launch;
  launch->threads = (int)min64(TASK_THREADS, source->target->max_threads);
  buffer_number(&tasks, (Place){.buffer = BUFFER_STATE});

  Text rows = {.arena = arena}, waits = rows, operands = rows, cases = rows;
  Table first_use = {0};
  int64_t task_count = 0, local_bytes = 0;
  int wait_count = 0, operand_count = 0;
  uint64_t extent_slots = 0;
  for (int i = 0; i < count; i++) {
    Step *step = &tasks.steps[i];
    step->callee = source_add_function(source, kernels[i], launch->threads);
    const TileFunction *tile = &step->callee.tile;
    const void *key[] = {step->callee.name, index_is_constant(tile->tiles) ? NULL : tile->tiles};
    void **twin = table_at(&first_use, arena, key, sizeof key);
    if (!*twin) {
      *twin = step;
      add_case(&tasks, &step->callee, i, &cases);
    }
    text_add(&rows, "    {%" PRId64 ", %d, %d, %d}, /* %s */\n", task_count,
             (int)((const Step *)*twin - tasks.steps), operand_count, wait_count,
             step->callee.name);
    wait_count += add_waits(&tasks, i, &waits);
    operand_count += add_operands(&tasks, &step->callee, &operands);
    task_count += tile->tiles->max;
    local_bytes = max64(local_bytes, tile->local_bytes);
    extent_slots |= tile->emitter->extent_slots | tile->tiles->slots;
  }
  if (task_count > INT32_MAX / 2)
    arena_abandon(arena, UNSUPPORTED("one launch cannot hold %" PRId64 " tasks", task_count));
  entry_add_extents(source, &tasks.entry, extent_slots);

  const char *name = source_new_name(source, "tasks");
  text_add(&source->code,
           "constant Step %s_steps[] = {\n%s    {%" PRId64 ", 0, 0, %d}};\n"
           "constant ushort %s_waits[] = {%s 0};\n"
           "constant ulong %s_operands[] = {\n%s};\n\n",
           name, text_string(&rows), task_count, wait_count, name, text_string(&waits), name,
           text_string(&operands));
  source_add_entry(source, &tasks.entry, name, local_bytes,
                   loop_text(&tasks, name, task_count, text_string(&cases)));
  const int64_t per_unit = max64(1, min64(2, source->target->local_bytes / (local_bytes + 2048)));
  launch->groups = index_constant(&source->program->indices,
                                  min64(task_count, per_unit * source->target->compute_units));
  return *launch;
}
