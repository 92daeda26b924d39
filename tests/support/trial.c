#include "tests/support/trial.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "tests/support/placement.h"
#include "tests/support/suite.h"

/* Past this, the reference's bounds are too wide to tell right from wrong. */
#define MOST_LOOSENESS 0.25

clgen_device *test_device(void) {
  static clgen_device *device;
  if (!device) {
    /* Storing a program makes PoCL compile it twice, and would fill the user's cache. */
    ck_assert_int_eq(setenv("CLGEN_CACHE_DIR", "", 0), 0);
    assert_ok(clgen_device_open(NULL, &device));
  }
  return device;
}

bool is_thorough(void) {
  const char *value = getenv("CLGEN_TEST_THOROUGH");
  return value && *value && strcmp(value, "0") != 0;
}

/* One partition, compiled. */
typedef struct {
  clgen_compiled *compiled;
  const clgen_compiled_info *info;
  clgen_stream *stream;
  clgen_constants *constants[MOST_ROUNDS]; /* by the first round with each seed */
} Stage;

typedef struct {
  const Trial *trial;
  Outcome *outcome;
  Arena arena;
  clgen_graph *graph;
  VECTOR(Stage *) stages;
  VECTOR(Placement *) owners; /* of every buffer */
  /* Of the present round: */
  int round;
  Model model;
  Placement **placed; /* by id */
  uint64_t digests[MOST_ROUNDS];
} Run;

/* ---- Compiling ---- */

/* The layouts that earlier partitions chose for this one's inputs. */
static void inherit_layouts(Run *run, const clgen_partition *partition,
                            clgen_compile_options *options) {
  clgen_tensor *chosen = NEW_ARRAY(&run->arena, clgen_tensor, partition->input_count);
  options->tensors = chosen;
  for (size_t input = 0; input < partition->input_count; input++)
    FOR_EACH (stage, run->stages)
      for (size_t output = 0; output < (*stage)->info->output_count; output++)
        if ((*stage)->info->outputs[output].id == partition->inputs[input].id)
          chosen[options->tensor_count++] = (*stage)->info->outputs[output];
}

/* Inspecting a stage runs the IR verifier after it. */
static Status verify_stages(const clgen_partition *partition,
                            const clgen_compile_options *options) {
  for (size_t stage = 0; clgen_stage_name(stage + 1); stage++) {
    char *text;
    TRY(clgen_inspect("sm_90a", partition, options, clgen_stage_name(stage), &text));
    clgen_free(text);
  }
  return CLGEN_OK;
}

static Status compile_partition(Run *run, const clgen_partition *partition) {
  if (partition->unsupported)
    return UNSUPPORTED("%s", partition->unsupported);
  clgen_compile_options options = {.plain_boundaries = run->trial->plain_boundaries,
                                   .launch_mode = run->trial->launch_mode};
  inherit_layouts(run, partition, &options);
  TRY(verify_stages(partition, &options));
  Stage *stage = NEW(&run->arena, Stage);
  PUSH(&run->arena, run->stages, stage);
  TRY(clgen_compile(test_device(), partition, &options, &stage->compiled));
  stage->info = clgen_compiled_describe(stage->compiled);
  run->outcome->kernels += (int)stage->info->kernels;
  run->outcome->launches += (int)stage->info->launches;
  run->outcome->scratch_bytes += stage->info->scratch_bytes;
  run->outcome->constant_bytes += stage->info->constant_bytes;
  return clgen_stream_create(stage->compiled, &stage->stream);
}

static Status compile(Run *run) {
  if (run->trial->op_name)
    FOR_EACH (op, run->model.ops)
      op->name = run->trial->op_name;
  const clgen_partition *partitions;
  size_t count;
  TRY(model_partition(&run->model, run->trial->policy, &run->graph, &partitions, &count));
  for (size_t i = 0; i < count; i++)
    TRY(compile_partition(run, &partitions[i]));
  return CLGEN_OK;
}

/* ---- Executing ---- */

static Status place(Run *run, const clgen_tensor *layout) {
  Placement *placement = run->placed[layout->id] = NEW(&run->arena, Placement);
  PUSH(&run->arena, run->owners, placement);
  return placement_create(test_device(), run->model.tensors.items[layout->id], layout, placement);
}

/* Hands an input's buffer over to an output, if the library allows that. */
static bool place_over_input(Run *run, const Stage *stage, const clgen_tensor *output) {
  for (size_t pair = 0; run->trial->in_place && pair < stage->info->in_place_count; pair++) {
    Placement **input = &run->placed[stage->info->in_place[pair][0]];
    if (stage->info->in_place[pair][1] != output->id || !*input)
      continue;
    (*input)->tensor = run->model.tensors.items[output->id];
    (*input)->layout = *output;
    run->placed[output->id] = *input;
    *input = NULL;
    run->outcome->shared_buffers++;
    return true;
  }
  return false;
}

/* Lists an argument for each input, and then one for each output. */
static Status place_all(Run *run, const Stage *stage, clgen_argument *arguments) {
  const clgen_compiled_info *info = stage->info;
  for (const clgen_tensor *input = info->inputs; input < info->inputs + info->input_count;
       input++) {
    if (!run->model.tensors.items[input->id]->produced)
      TRY(place(run, input));
    *arguments++ = run->placed[input->id]->argument;
  }
  for (size_t i = 0; i < info->output_count; i++) {
    if (!place_over_input(run, stage, &info->outputs[i]))
      TRY(place(run, &info->outputs[i]));
    arguments[i] = run->placed[info->outputs[i].id]->argument;
    arguments[i].id = info->outputs[i].id;
  }
  return CLGEN_OK;
}

static bool is_constant(const Placement *placement) {
  return placement->tensor->description.property == CLGEN_CONSTANT;
}

static Status check_tensor(Run *run, const Stage *stage, Placement *placement) {
  const Sizes expected = placement->tensor->values.sizes;
  clgen_tensor present;
  TRY(clgen_stream_tensor(stage->stream, placement->layout.id, &present));
  if (present.rank != expected.rank ||
      memcmp(present.dims, expected.dims, (size_t)expected.rank * sizeof *expected.dims) != 0)
    return INVALID("its shape is not the reference's");
  if (run->trial->plain_boundaries && present.layout == CLGEN_LAYOUT_OPAQUE)
    return INVALID("its layout is opaque");
  if (model_looseness(placement->tensor) > MOST_LOOSENESS)
    return INVALID("the reference is too loose to check it");
  TRY(placement_check(placement));
  uint64_t *digest = &run->digests[run->round];
  *digest = XXH3_64bits_withSeed(placement->image, placement->bytes, *digest);
  return CLGEN_OK;
}

/* Inputs are checked too, since nothing may write to them. */
static Status check_all(Run *run, const Stage *stage, const clgen_argument *arguments,
                        size_t count) {
  for (size_t i = 0; i < count; i++) {
    Placement *placement = run->placed[arguments[i].id];
    if (!placement || !placement->argument.buffer || is_constant(placement))
      continue;
    const Status status = check_tensor(run, stage, placement);
    if (status != CLGEN_OK)
      return FAIL(status, "tensor %" PRIu64 " of '%.200s': %s", arguments[i].id,
                  placement->tensor->statement, clgen_last_error());
  }
  return CLGEN_OK;
}

static Status execute(Run *run, Stage *stage) {
  const Round *rounds = run->trial->rounds;
  const size_t count = stage->info->input_count + stage->info->output_count;
  clgen_argument *arguments = NEW_ARRAY(&run->arena, clgen_argument, count);
  TRY(place_all(run, stage, arguments));

  int first = 0;
  while (rounds[first].seed != rounds[run->round].seed)
    first++;
  if (first == run->round)
    TRY(clgen_constants_create(stage->compiled, arguments, count, &stage->constants[first]));
  /* Prepared constants owe nothing more to the buffers that they came from. */
  for (size_t i = 0; i < count; i++)
    if (run->placed[arguments[i].id] && is_constant(run->placed[arguments[i].id]))
      TRY(placement_poison(run->placed[arguments[i].id]));

  if (rounds[run->round].extent)
    TRY(clgen_stream_set_extent(stage->stream, 1, rounds[run->round].extent));
  TRY(clgen_execute(stage->stream, stage->constants[first], arguments, count));
  TRY(clgen_stream_wait(stage->stream));
  return check_all(run, stage, arguments, count);
}

static Status run_round(Run *run) {
  const Trial *trial = run->trial;
  const Round round = trial->rounds[run->round];
  run->model = (Model){.arena = &run->arena,
                       .type = trial->type,
                       .fpmath_mode = trial->fpmath_mode,
                       .seed = round.seed,
                       .extent = round.extent};
  model_add(&run->model, trial->graph);
  run->placed = NEW_ARRAY(&run->arena, Placement *, run->model.tensors.count);
  if (!run->graph)
    TRY(compile(run));
  FOR_EACH (stage, run->stages)
    TRY(execute(run, *stage));
  for (int earlier = 0; earlier < run->round; earlier++)
    if (trial->rounds[earlier].seed == round.seed &&
        trial->rounds[earlier].extent == round.extent &&
        run->digests[earlier] != run->digests[run->round])
      return INVALID("the bits differ from those of round %d", earlier);
  return CLGEN_OK;
}

static Status run_rounds(void *context) {
  Run *run = context;
  TRY(run_round(run));
  while (++run->round < MOST_ROUNDS && run->trial->rounds[run->round].seed)
    TRY(run_round(run));
  return CLGEN_OK;
}

static void release(Run *run) {
  FOR_EACH (placement, run->owners)
    clgen_buffer_destroy((*placement)->argument.buffer);
  FOR_EACH (stage, run->stages) {
    for (int round = 0; round < MOST_ROUNDS; round++)
      clgen_constants_destroy((*stage)->constants[round]);
    clgen_stream_destroy((*stage)->stream);
    clgen_compiled_destroy((*stage)->compiled);
  }
  clgen_graph_destroy(run->graph);
  arena_free(&run->arena);
}

Status trial_run(const Trial *trial, Outcome *outcome) {
  *outcome = (Outcome){0};
  Run run = {.trial = trial, .outcome = outcome};
  const Status status = arena_guard(&run.arena, run_rounds, &run);
  if (status != CLGEN_OK) {
    error_prefix("%s, %s, round %d", clgen_dtype_name(trial->type),
                 trial->policy == CLGEN_POLICY_DEBUG ? "unfused" : "fused", run.round);
    if (trial->save_as && run.graph && clgen_graph_save(run.graph, trial->save_as) == CLGEN_OK)
      error_prefix("%s", trial->save_as);
  }
  release(&run);
  return status;
}

Outcome assert_trial(Trial trial) {
  Outcome outcome;
  const Status status = trial_run(&trial, &outcome);
  ck_assert_msg(status == CLGEN_OK, "%s\n  in: %.1000s", clgen_last_error(), trial.graph);
  return outcome;
}

void assert_fused_and_unfused(Trial trial) {
  assert_trial(trial);
  trial.policy = CLGEN_POLICY_DEBUG;
  assert_trial(trial);
}

void assert_case(const GraphCase *cases, int row) {
  static const clgen_dtype TYPES[] = {CLGEN_BF16, CLGEN_F32, CLGEN_F16};
  const GraphCase *test = &cases[row];
  const int turns = is_thorough() ? COUNT_OF(TYPES) : 1;
  for (int turn = 0; turn < turns; turn++) {
    const clgen_dtype type = TYPES[(row + turn) % COUNT_OF(TYPES)];
    const Outcome outcome = assert_trial((Trial){.graph = test->graph, .type = type});
    ck_assert_msg(!test->kernels || outcome.kernels <= test->kernels, "%d kernels in %s for: %s",
                  outcome.kernels, clgen_dtype_name(type), test->graph);
  }
}

void add_graph_cases(TCase *tests, const TTest *test, const GraphCase *cases, int count) {
  for (int row = 0; row < count; row++)
    if (is_thorough() || !cases[row].thorough)
      tcase_add_loop_test(tests, test, row, row + 1);
}
