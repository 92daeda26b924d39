#include "codegen/tasks.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum {
  MOST_PORTS = 48,
  MOST_TABLE_BYTES = 56 << 10, /* a whole program has 64 KiB of constant memory */
  STEP_BYTES = 16,
  WAIT_BYTES = 8,
  MOST_FUNCTIONS = 36, /* the assembler's time grows much faster than a kernel's size */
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
  Table arguments; /* from a buffer or a host scalar's port to its text */
  Table functions; /* from a case's text to the first step that has it */
  Text rows, waits, operands, cases;
  int wait_count, operand_count;
  int64_t task_count;
} Tasks;

/* A task has one small group on each compute unit, and no wgmma. Rates are those of an H100's
 * compute units, in a microsecond. */
bool tasks_suit(const Kernel *kernel, const Target *target) {
  static const struct {
    double constant_bytes, other_bytes, matrix_products, scalar_products;
  } alone = {21e3, 25e3, 2.3e6, 150e3}, as_task = {20e3, 11e3, 0.8e6, 110e3};
  const double launch = 4;
  double loss = 0;
  const ExprList reads = kernel_collect(kernel, EXPR_READ);
  Table counted = {0};
  FOR_EACH (read, reads) {
    const Node *node = (*read)->node;
    /* A gather touches little of its table. */
    if (read_offset(*read)->has_data || table_get(&counted, node))
      continue;
    table_set(&counted, node->program->arena, node, node);
    const double bytes = (double)node_bytes(node);
    loss += node->is_constant ? bytes / as_task.constant_bytes - bytes / alone.constant_bytes
                              : bytes / as_task.other_bytes - bytes / alone.other_bytes;
  }
  const double points = (double)shape_max_volume(&kernel->domain);
  FOR_EACH (store, kernel->stores) {
    const double bytes = fmin((double)node_bytes(store->node), points * sizeof(float));
    loss += bytes / as_task.other_bytes - bytes / alone.other_bytes;
  }
  const ExprList contractions = kernel_collect(kernel, EXPR_CONTRACT);
  FOR_EACH (contraction, contractions) {
    const Shape depth = expr_bound_shape(contractions.items[contractions.count - 1]);
    const double products = points * (double)shape_max_volume(&depth);
    loss += (*contraction)->operand_types[0] == CLGEN_F32
                ? products / as_task.scalar_products - products / alone.scalar_products
                : products / as_task.matrix_products - products / alone.matrix_products;
  }
  return loss / target->compute_units < launch;
}

static void note_port(Table *ports, const Node *node) {
  if (node->place.buffer == BUFFER_PORT)
    table_set(ports, node->program->arena, node->host ? node->host : node, node);
}

static bool has_table_room(const Source *source) {
  return source->task_table_bytes < MOST_TABLE_BYTES;
}

int tasks_fitting(const Source *source, Kernel *const *kernels, int count) {
  if (!has_table_room(source))
    return 0;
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

/* Callers may pass one buffer for both ports of an in-place pair. */
static bool may_be_one_buffer(const Plan *plan, int a, int b) {
  FOR_EACH (pair, plan->in_place)
    if ((pair->input == a && pair->output == b) || (pair->input == b && pair->output == a))
      return true;
  return a == b;
}

static bool may_overlap(const Plan *plan, const Node *a, const Node *b) {
  if (a->place.buffer != b->place.buffer)
    return false;
  if (a->place.buffer == BUFFER_PORT)
    return may_be_one_buffer(plan, a->place.port, b->place.port);
  return a->place.offset < b->place.offset + layout_bytes(b->layout) &&
         b->place.offset < a->place.offset + layout_bytes(a->layout);
}

static bool conflict(const Plan *plan, const Step *a, const Step *b) {
  FOR_EACH (ours, a->callee.tile.emitter->parameters)
    FOR_EACH (theirs, b->callee.tile.emitter->parameters)
      if ((ours->is_written || theirs->is_written) && may_overlap(plan, ours->node, theirs->node))
        return true;
  return false;
}

/* Lists the earlier steps that this one has to wait for itself. */
static int add_waits(Tasks *tasks, int number, Text *waits) {
  Step *step = &tasks->steps[number];
  int count = 0;
  for (int earlier = number - 1; earlier >= 0; earlier--) {
    const Step *other = &tasks->steps[earlier];
    if (step->follows[earlier / 64] >> earlier % 64 & 1 ||
        !conflict(tasks->source->plan, step, other))
      continue;
    text_add(waits, " {%d, %" PRId64 "},", earlier, other->callee.tile.tiles->max);
    tasks->source->task_table_bytes += WAIT_BYTES;
    count++;
    step->follows[earlier / 64] |= UINT64_C(1) << earlier % 64;
    for (int word = 0; word < COUNT_OF(step->follows); word++)
      step->follows[word] |= other->follows[word];
  }
  return count;
}

/* The kernel's argument for a whole buffer, or for a host scalar. */
static const char *argument(Tasks *tasks, Place place, bool is_scalar) {
  static const char *const names[] = {NULL, "tensor", "constants", "intermediates", "state"};
  const Program *program = tasks->source->program;
  const int key[] = {(int)place.buffer, place.port};
  const char **text = (const char **)table_at(&tasks->arguments, program->arena, key, sizeof key);
  if (*text)
    return *text;
  const char *name = names[place.buffer];
  if (place.buffer == BUFFER_PORT)
    name = formatted(program->arena, "%s%" PRIu64, name, program->ports.items[place.port].id);
  place.offset = 0;
  return *text = is_scalar ? entry_add_scalar(tasks->source, &tasks->entry, name, place.port)
                           : entry_add_pointer(tasks->source, &tasks->entry, name, place);
}

/* Offsets come from a table, so that layers with one function share one call of it. */
static const char *tabled(Tasks *tasks, int64_t value, int first_operand) {
  text_add(&tasks->operands, " %" PRId64 ",", value);
  tasks->source->task_table_bytes += sizeof value;
  return formatted(tasks->operands.arena, "offsets[%d]", tasks->operand_count++ - first_operand);
}

static const char *located(Tasks *tasks, Place place, int first_operand) {
  return formatted(tasks->operands.arena, "%s + %s", argument(tasks, place, false),
                   tabled(tasks, place.offset, first_operand));
}

static const char *call_text(Tasks *tasks, const Callee *callee) {
  Arena *arena = tasks->cases.arena;
  const TileFunction *tile = &callee->tile;
  const int count = tile->emitter->parameters.count, first_operand = tasks->operand_count;
  const char **parameters = NEW_ARRAY(arena, const char *, count);
  text_add(&tasks->operands, "\n   ");
  for (int i = 0; i < count; i++) {
    const Node *node = tile->emitter->parameters.items[i].node;
    parameters[i] = node->kind == NODE_HOST_SCALAR ? argument(tasks, node->place, true)
                                                   : located(tasks, node->place, first_operand);
  }
  CallSite site = {.parameters = parameters,
                   .state = argument(tasks, (Place){.buffer = BUFFER_STATE}, false),
                   .tile = "tile"};
  if (tile->emitter->reports_faults)
    site.first_fault = tabled(tasks, tile->emitter->first_fault, first_operand);
  if (tile->state_bytes)
    site.own_state = located(tasks, (Place){BUFFER_STATE, 0, callee->state_offset}, first_operand);

  /* Tiles are numbered at the bounds, and those past the run-time extents only wait. */
  const char *wait = "await_inputs(&task);";
  const bool may_skip = !index_is_constant(tile->tiles);
  Text text = {.arena = arena};
  if (!tile->awaits_inputs)
    text_add(&text, "      %s\n", wait);
  if (may_skip)
    text_add(&text, "      if (tile < (%s))\n  ", index_text(tile->tiles, NULL));
  text_add(&text, "      %s;\n", source_call(tasks->source, callee, &site, may_skip ? 8 : 6));
  if (may_skip && tile->awaits_inputs)
    text_add(&text, "      else\n        %s\n", wait);
  return text_string(&text);
}

static void add_step(Tasks *tasks, int number) {
  Step *step = &tasks->steps[number];
  const int first_operand = tasks->operand_count;
  const char *call = call_text(tasks, &step->callee);
  void **first = table_at(&tasks->functions, tasks->cases.arena, call, strlen(call));
  if (!*first) {
    *first = step;
    text_add(&tasks->cases, "    case %d:\n%s      break;\n", number, call);
  }
  text_add(&tasks->rows, "    {%" PRId64 ", %d, %d, %d}, /* %s */\n", tasks->task_count,
           (int)((const Step *)*first - tasks->steps), first_operand, tasks->wait_count,
           step->callee.name);
  tasks->source->task_table_bytes += STEP_BYTES;
  tasks->wait_count += add_waits(tasks, number, &tasks->waits);
  tasks->task_count += step->callee.tile.tiles->max;
}

static const char *loop_text(Tasks *tasks, const char *name) {
  const int64_t counters =
      source_reserve_state(tasks->source, (int64_t)(tasks->step_count + 2) * COUNTER_BYTES);
  return formatted(tasks->cases.arena,
                   "  local int drawn;\n"
                   "  Task task = {(global uint *)(%s + %" PRId64 ")};\n"
                   "  draw_first_task(&task, &drawn);\n"
                   "  for (constant Step *step = %s_steps; drawn < %" PRId64 ";) {\n"
                   "    const int number = drawn;\n"
                   "    while (number >= step[1].first_task)\n"
                   "      step++;\n"
                   "    const int tile = number - step->first_task;\n"
                   "    constant ulong *const offsets = %s_offsets + step->first_operand;\n"
                   "    task.waits = %s_waits + step->first_wait;\n"
                   "    task.wait_count = step[1].first_wait - step->first_wait;\n"
                   "    switch (step->function) {\n%s    }\n"
                   "    finish_task(&task, step - %s_steps, &drawn);\n"
                   "  }\n"
                   "  leave_tasks(&task, %d);\n",
                   argument(tasks, (Place){.buffer = BUFFER_STATE}, false), counters, name,
                   tasks->task_count, name, name, text_string(&tasks->cases), name,
                   tasks->step_count);
}

int tasks_add_launch(Source *source, Kernel *const *kernels, int count) {
  Arena *arena = source->program->arena;
  Tasks tasks = {.source = source, .steps = NEW_ARRAY(arena, Step, count)};
  tasks.rows = tasks.waits = tasks.operands = tasks.cases = (Text){.arena = arena};
  Launch *launch = &tasks.entry.launch;
  launch->threads = (int)min64(TASK_THREADS, source->target->max_threads);
  int64_t local_bytes = 0;
  uint64_t extent_slots = 0;
  for (int i = 0; i < count && tasks.functions.count < MOST_FUNCTIONS && has_table_room(source);
       i++) {
    tasks.step_count++;
    tasks.steps[i].callee = source_add_function(source, kernels[i], launch->threads);
    add_step(&tasks, i);
    const TileFunction *tile = &tasks.steps[i].callee.tile;
    local_bytes = max64(local_bytes, tile->local_bytes);
    extent_slots |= tile->emitter->extent_slots | tile->tiles->slots;
  }
  if (tasks.task_count > INT32_MAX / 2)
    arena_abandon(arena, UNSUPPORTED("one launch cannot hold %" PRId64 " tasks", tasks.task_count));
  entry_add_extents(source, &tasks.entry, extent_slots);

  const char *name = source_new_name(source, "tasks");
  /* The spare wait is not zeros: those make the acquiring load dead, and in removing it ptxas 13.0
   * leaves the kernel's descriptor for global memory unset. */
  text_add(&source->code,
           "constant Step %s_steps[] = {\n%s    {%" PRId64 ", 0, 0, %d}};\n"
           "constant Wait %s_waits[] = {%s {0, 1}};\n"
           "constant ulong %s_offsets[] = {%s};\n\n",
           name, text_string(&tasks.rows), tasks.task_count, tasks.wait_count, name,
           text_string(&tasks.waits), name, text_string(&tasks.operands));
  source->task_table_bytes += STEP_BYTES + WAIT_BYTES; /* the rows that end the tables */
  source_add_entry(source, &tasks.entry, name, local_bytes, loop_text(&tasks, name));
  launch->groups = index_constant(&source->program->indices,
                                  min64(tasks.task_count, source->target->compute_units));
  PUSH(arena, source->plan->execution, *launch);
  return tasks.step_count;
}
