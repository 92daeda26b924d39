/* Random graphs give the reference's results, fused and unfused.
 *
 * CLGEN_TEST_SEEDS=FIRST-LAST picks the graphs. One that fails is printed, and saved as
 * seed-N.json in the working directory. CLGEN_TEST_GRAPH runs a graph's text instead, which is
 * the way to cut a failure down. */
#include <stdlib.h>

#include "base/numbers.h"
#include "base/text.h"
#include "tests/graphs/random_graph.h"
#include "tests/support/suite.h"

enum { QUICK_COMPILES = 150, QUICK_RUNS = 4 };

typedef struct {
  Arena arena;
  int seed;
  Trial trial;
  clgen_graph *graph;
} Sample;

static bool device_refuses_tasks(void) {
  Outcome outcome;
  const Trial trial = {.graph = "ReLU [1]", .launch_mode = CLGEN_LAUNCH_TASKS};
  return trial_run(&trial, &outcome) == CLGEN_UNSUPPORTED;
}

static Status run_both_ways(void *context) {
  Sample *sample = context;
  Trial *trial = &sample->trial;
  *trial = random_trial(&sample->arena, (uint64_t)sample->seed);
  if (trial->launch_mode == CLGEN_LAUNCH_TASKS && device_refuses_tasks())
    trial->launch_mode = CLGEN_LAUNCH_AUTO;
  trial->save_as = formatted(&sample->arena, "seed-%d.json", sample->seed);
  Outcome outcome;
  TRY(trial_run(trial, &outcome));
  trial->policy = CLGEN_POLICY_DEBUG;
  return trial_run(trial, &outcome);
}

static Status generate_for_targets(void *context) {
  static const char *const TARGETS[] = {"portable", "sm_80", "sm_90a"};
  Sample *sample = context;
  sample->trial = random_trial(&sample->arena, (uint64_t)sample->seed);
  Model model = {.arena = &sample->arena};
  model_add(&model, sample->trial.graph);
  const clgen_partition *partitions;
  size_t count;
  TRY(model_partition(&model, CLGEN_POLICY_FUSION, &sample->graph, &partitions, &count));
  const clgen_compile_options options = {.launch_mode = sample->trial.launch_mode};
  for (size_t i = 0; i < count * COUNT_OF(TARGETS); i++) {
    clgen_compiled *compiled;
    TRY(clgen_compile_for_target(TARGETS[i / count], &partitions[i % count], &options, &compiled));
    clgen_compiled_destroy(compiled);
  }
  return CLGEN_OK;
}

static void assert_sample(int seed, Status (*check)(void *sample)) {
  Sample sample = {.seed = seed, .trial = {.graph = ""}};
  const Status status = arena_guard(&sample.arena, check, &sample);
  clgen_graph_destroy(sample.graph);
  ck_assert_msg(status == CLGEN_OK, "seed %d%s: %s\n%.2500s", seed,
                sample.trial.launch_mode ? ", as tasks" : "", clgen_last_error(),
                sample.trial.graph);
  arena_free(&sample.arena);
}

START_TEST(results_match_the_reference) {
  assert_sample(_i, run_both_ways);
}
END_TEST

START_TEST(every_target_generates_code) {
  assert_sample(_i, generate_for_targets);
}
END_TEST

START_TEST(given_graph_matches_the_reference) {
  assert_fused_and_unfused((Trial){.graph = getenv("CLGEN_TEST_GRAPH")});
}
END_TEST

void add_tests(TCase *tests) {
  if (getenv("CLGEN_TEST_GRAPH")) {
    tcase_add_test(tests, given_graph_matches_the_reference);
    return;
  }
  char *seeds = getenv("CLGEN_TEST_SEEDS");
  const int first = seeds ? (int)strtol(seeds, &seeds, 10) : 0;
  const int last = seeds && *seeds ? (int)strtol(seeds + 1, NULL, 10) : first;
  tcase_add_loop_test(tests, every_target_generates_code, first, seeds ? last + 1 : QUICK_COMPILES);
  tcase_add_loop_test(tests, results_match_the_reference, first, seeds ? last + 1 : QUICK_RUNS);
}
