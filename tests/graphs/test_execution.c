/* One compilation, executed many times. */
#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define CHAIN(rows, width, hidden)                                                                 \
  "MatMul [" rows "," width "] [" width "," hidden "]:constant; ReLU _;"                           \
  "MatMul _ [" hidden "," width "]:constant"

static const Trial CHAINS[] = {
    {.graph = CHAIN("136", "64", "200"), .type = CLGEN_BF16},
    {.graph = CHAIN("33", "21", "70"), .type = CLGEN_F32},
    {.graph = CHAIN("24", "32", "64") "; SoftMax _; Add _ [32]", .type = CLGEN_F16},
};

static void assert_one_launch(Trial trial) {
  trial.launch_mode = CLGEN_LAUNCH_TASKS;
  trial.rounds[0] = trial.rounds[1] = trial.rounds[3] = (Round){.seed = 1};
  trial.rounds[2] = (Round){.seed = 2};
  const Outcome outcome = assert_trial(trial);
  ck_assert_int_ge(outcome.kernels, 2);
  ck_assert_int_eq(outcome.launches, 1);
}

START_TEST(chained_matmuls_are_tasks_of_one_launch) {
  assert_one_launch(CHAINS[_i]);
}
END_TEST

START_TEST(tasks_may_have_nothing_to_wait_for) {
  assert_one_launch(
      (Trial){.graph = "ReLU [64,96]; StaticTranspose [96,80] order=[1,0]", .type = CLGEN_F16});
}
END_TEST

START_TEST(tasks_outnumber_compute_units) {
  assert_one_launch((Trial){.graph = CHAIN("9000", "16", "264"), .type = CLGEN_BF16});
}
END_TEST

START_TEST(separate_launches_on_request) {
  Trial trial = CHAINS[0];
  trial.launch_mode = CLGEN_LAUNCH_SEPARATE;
  ck_assert_int_eq(assert_trial(trial).launches, 2);
}
END_TEST

/* Rows past the extent hold poison, in inputs and outputs alike, and have to keep it. */
static const Trial ROW_COUNTS[] = {
    {.graph = "MatMul [300?,64] [64,72]:constant [72]; GELU _", .type = CLGEN_BF16},
    {.graph = "MatMul [300?,19] [19,21]", .type = CLGEN_F32},
    {.graph = CHAIN("300?", "32", "48"), .type = CLGEN_F16, .launch_mode = CLGEN_LAUNCH_TASKS},
    {.graph = "MatMul [24,300?] [300?,16]", .type = CLGEN_BF16},
    {.graph = "Add [300?,40] [40]; SoftMax _", .type = CLGEN_F32},
    {.graph = "SoftMax [3,300?]; ReduceMean [300?,8] axes=[0]", .type = CLGEN_F32},
    {.graph = "Convolution [300?,3,3,8] [3,3,8,8]:constant pads=[1,1]", .type = CLGEN_F16},
    {.graph = "MatMul [2,8,32] [2,300?,32] transpose_b=true >f32; SoftMax _ axis=-1; MatMul _ "
              "[2,300?,32]",
     .type = CLGEN_F16},
};

START_TEST(one_compilation_serves_every_extent) {
  static const int64_t EXTENTS[MOST_ROUNDS] = {129, 300, 1, 128, 37, 129};
  Trial trial = ROW_COUNTS[_i];
  for (int round = 0; round < MOST_ROUNDS; round++)
    trial.rounds[round] = (Round){.seed = 1, .extent = EXTENTS[round]};
  assert_trial(trial);
}
END_TEST

START_TEST(constants_and_host_scalars_change_with_no_rebuild) {
  const Outcome outcome = assert_trial(
      (Trial){.graph = "MatMul [24,40] [40,32]:constant [32]:constant; Multiply _ f32[]:scalar",
              .type = CLGEN_BF16,
              .rounds = {{.seed = 1}, {.seed = 2}, {.seed = 1}, {.seed = 2}}});
  ck_assert_uint_ge(outcome.constant_bytes, (size_t)40 * 32 * 2);
}
END_TEST

#define CHOSEN_LAYOUTS                                                                             \
  "Convolution [2,8,6,6]:any [12,8,3,3]:constant:any data_format=NCX weights_format=OIX >:any;"    \
  "ReLU _ >:any; Convolution _ [5,12,1,1]:any data_format=NCX weights_format=OIX >:any"

START_TEST(chosen_layouts_pass_between_partitions) {
  assert_fused_and_unfused((Trial){.graph = CHOSEN_LAYOUTS, .type = CLGEN_F16});
}
END_TEST

START_TEST(boundaries_can_be_kept_plain) {
  assert_trial((Trial){.graph = CHOSEN_LAYOUTS, .type = CLGEN_F16, .plain_boundaries = true});
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, chained_matmuls_are_tasks_of_one_launch, CHAINS);
  tcase_add_test(tests, tasks_may_have_nothing_to_wait_for);
  if (is_thorough())
    tcase_add_test(tests, tasks_outnumber_compute_units);
  tcase_add_test(tests, separate_launches_on_request);
  add_table_test(tests, one_compilation_serves_every_extent, ROW_COUNTS);
  tcase_add_test(tests, constants_and_host_scalars_change_with_no_rebuild);
  tcase_add_test(tests, chosen_layouts_pass_between_partitions);
  tcase_add_test(tests, boundaries_can_be_kept_plain);
}
