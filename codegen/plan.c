#include "codegen/plan.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/tasks.h"
#include "codegen/templates.h"
#include "ir/passes/passes.h"

static const struct {
  const char *name;
  Pass *pass;
} stages[] = {
    {"canonicalize", pass_canonicalize}, {"constants", pass_mark_constants},
    {"narrow", pass_narrow_operands},    {"factors", pass_fold_factors},
    {"siblings", pass_merge_siblings},   {"chain", pass_chain_products},
    {"split", pass_split_folds},         {"moments", pass_share_moments},
    {"concat", pass_assemble_concats},   {"fuse", pass_fuse},
    {"layouts", pass_choose_layouts},    {"convert", pass_convert_operands},
    {"pack", pass_pack_operands},        {"windows", pass_fuse_windows},
    {"rows", pass_unfuse_rows},          {"padding", pass_zero_padding},
    {"memory", pass_plan_memory},
};

const char *plan_stage_name(int stage) {
  return stage < COUNT_OF(stages) ? stages[stage].name : stage == COUNT_OF(stages) ? "emit" : NULL;
}

static Status run_passes(Program *program, const Target *target, int count) {
  program->machine = (Machine){.compute_units = target->compute_units,
                               .has_matrix_units = target->matrix_units != MATRIX_NONE,
                               .has_warp_groups = target->matrix_units == MATRIX_WARP_GROUP};
  for (int i = 0; i < count; i++)
    stages[i].pass(program);
  return program_verify(program);
}

static void list_copies(Program *program, Plan *plan) {
  FOR_EACH (item, program->nodes) {
    const Node *node = *item;
    if (node->kind != NODE_COMPUTED && node->place.buffer == BUFFER_CONSTANTS)
      PUSH(program->arena, plan->copies,
           (ConstantCopy){node->elements, node->port, node->place.offset,
                          layout_bytes(node->layout)});
  }
}

/* Whether each element of `input` is read only for the value that is then stored over it. A kernel
 * may compute its other stores later, or in other work-items. */
static bool overwrites_safely(const Kernel *kernel, const Store *store, const Node *input) {
  bool is_safe = !kernel->halo && !input->is_constant && input->kind == NODE_INPUT &&
                 dtype_info(input->type)->bits == dtype_info(store->node->type)->bits &&
                 dtype_info(input->type)->bits >= 8 &&
                 layout_bytes(input->layout) == layout_bytes(store->node->layout);
  FOR_EACH (reader, kernel->stores) {
    const ExprList reads = is_safe ? expr_reads(reader->value) : (ExprList){0};
    FOR_EACH (read, reads)
      is_safe &=
          (*read)->node != input || (reader == store && read_offset(*read) == store_offset(store));
  }
  return is_safe;
}

static void list_in_place_pairs(Program *program, Plan *plan) {
  Table read_later = {0}, paired = {0};
  for (int k = program->kernels.count - 1; k >= 0; k--) {
    const Kernel *kernel = program->kernels.items[k];
    const ExprList reads = kernel_collect(kernel, EXPR_READ);
    FOR_EACH (store, kernel->stores)
      FOR_EACH (read, reads) {
        const Node *input = (*read)->node;
        if (!store->node->is_output || table_get(&read_later, input) || table_get(&paired, input) ||
            !overwrites_safely(kernel, store, input))
          continue;
        PUSH(program->arena, plan->in_place, (InPlacePair){input->port, store->node->port});
        table_set(&paired, program->arena, input, store);
      }
    FOR_EACH (read, reads)
      table_set(&read_later, program->arena, (*read)->node, kernel);
  }
}

/* How many kernels in a row should be tasks. A CPU's launches are no dearer than its waits. */
static int task_run(const Target *target, clgen_launch_mode mode, Kernel *const *kernels,
                    int count) {
  if (mode == CLGEN_LAUNCH_TASKS)
    return count;
  int run = 0;
  if (mode == CLGEN_LAUNCH_AUTO && target->runs_tasks && target->matrix_units != MATRIX_NONE)
    while (run < count && tasks_suit(kernels[run], target))
      run++;
  return run;
}

static void add_launches(Source *source, clgen_launch_mode mode) {
  Program *program = source->program;
  Plan *plan = source->plan;
  VECTOR(Kernel *) executed = {0};
  FOR_EACH (kernel, program->kernels)
    if ((*kernel)->is_constant)
      PUSH(program->arena, plan->preparation, source_add_kernel(source, *kernel));
    else
      PUSH(program->arena, executed, *kernel);
  plan->kernel_count = executed.count;
  for (int k = 0, run = 0, count; k < executed.count; k += count) {
    Kernel *const *next = executed.items + k;
    run = run > 0 ? run : task_run(source->target, mode, next, executed.count - k);
    count = (int)max64(tasks_fitting(source, next, run), 1);
    if (count > 1)
      count = tasks_add_launch(source, next, count);
    else
      PUSH(program->arena, plan->execution, source_add_kernel(source, *next));
    run -= count;
  }
}

Status plan_create(Program *program, const Target *target, clgen_launch_mode mode, Plan *plan) {
  if (mode == CLGEN_LAUNCH_TASKS && !target->runs_tasks)
    return UNSUPPORTED("launches of tasks are untested on this device, and could hang it");
  TRY(run_passes(program, target, COUNT_OF(stages)));
  *plan = (Plan){.program = program};
  list_copies(program, plan);
  list_in_place_pairs(program, plan);
  FOR_EACH (fault, program->faults)
    PUSH(program->arena, plan->faults, *fault);

  Source source = {.plan = plan,
                   .program = program,
                   .target = target,
                   .template_names = templates_defined(program->arena, target->templates),
                   .helpers.arena = program->arena,
                   .code.arena = program->arena};
  add_launches(&source, mode);
  plan->source = source_text(&source);
  plan->needs_patch = target->patched_architecture && strstr(plan->source, PATCH_MARKER);
  return CLGEN_OK;
}

Status plan_inspect(Program *program, const Target *target, clgen_launch_mode mode,
                    const char *stage, const char **text) {
  for (int i = 0; i < COUNT_OF(stages); i++)
    if (!strcmp(stage, stages[i].name)) {
      TRY(run_passes(program, target, i + 1));
      *text = program_text(program);
      return CLGEN_OK;
    }
  if (strcmp(stage, plan_stage_name(COUNT_OF(stages))) != 0)
    return INVALID("unknown stage \"%s\"", stage);
  Plan plan;
  TRY(plan_create(program, target, mode, &plan));
  *text = plan.source;
  return CLGEN_OK;
}
