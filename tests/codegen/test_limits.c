/* Kernels keep to a small device's limits, and programs to OpenCL's constant memory. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "src/device.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

enum { SMALL_LOCAL_BYTES = 16 << 10, CONSTANT_BYTES = 64 << 10, LONG_CHAIN = 1500 };

static Status add_graph(void *context) {
  model_add(((void **)context)[0], ((void **)context)[1]);
  return CLGEN_OK;
}

/* For a named target, or else for the test device. */
static clgen_compiled *compile(const char *text, const char *target) {
  Arena arena = {0};
  Model model = {.arena = &arena, .type = CLGEN_F32, .seed = 1};
  assert_ok(arena_guard(&arena, add_graph, (void *[]){&model, (void *)text}));
  clgen_graph *graph;
  const clgen_partition *partition;
  size_t count;
  clgen_compiled *compiled;
  assert_ok(model_partition(&model, CLGEN_POLICY_FUSION, &graph, &partition, &count));
  assert_ok(target ? clgen_compile_for_target(target, partition, NULL, &compiled)
                   : clgen_compile(test_device(), partition, NULL, &compiled));
  clgen_graph_destroy(graph);
  arena_free(&arena);
  return compiled;
}

static const char *const HUNGRY[] = {
    "MatMul [70,16] [70,16] transpose_b=true; SoftMax _ axis=-1; MatMul _ [70,72]",
    "Convolution [2,19,23,8] [1,1,8,70]:constant; ReLU _;"
    "Convolution _ [3,3,1,70]:constant groups=70 pads=[1,1]",
};

START_TEST(tiles_fit_a_small_local_memory) {
  Target *target = &test_device()->target, own = *target;
  assert_ok(target_named("portable", target));
  target->local_bytes = SMALL_LOCAL_BYTES;
  target->max_threads = (int)min64(target->max_threads, own.max_threads);
  clgen_compiled *compiled = compile(HUNGRY[_i], NULL);
  const char *size = strstr(clgen_compiled_source(compiled), "uint4 scratch[");
  ck_assert_int_le(16 * strtol(strchr(size, '[') + 1, NULL, 10), SMALL_LOCAL_BYTES);
  clgen_compiled_destroy(compiled);
  ck_assert_int_eq(assert_trial((Trial){.graph = HUNGRY[_i], .type = CLGEN_F32}).kernels, 1);
  *target = own;
}
END_TEST

/* Of the program's arrays that are declared like this, at `bytes` for each number. */
static int64_t table_bytes(const char *source, const char *declaration, int bytes) {
  int64_t total = 0;
  for (const char *next = source; (next = strstr(next, declaration));) {
    const bool is_table = next[-1] == '\n';
    for (const char *end = strchr(next, ';'); next < end; next++)
      total += is_table && (*next == ',' || next + 1 == end) ? bytes : 0;
  }
  return total;
}

START_TEST(tables_of_tasks_fit_constant_memory) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  text_add(&text, "w = [2,2]:values=1,0,0,1; [2,2]");
  for (int i = 0; i < LONG_CHAIN; i++)
    text_add(&text, "; MatMul _ w");
  clgen_compiled *compiled = compile(text_string(&text), "sm_80");
  const char *source = clgen_compiled_source(compiled);
  const int64_t bytes = table_bytes(source, "constant Step ", 4) +
                        table_bytes(source, "constant Wait ", 4) +
                        table_bytes(source, "constant ulong ", 8);
  ck_assert_int_gt(bytes, CONSTANT_BYTES / 2);
  ck_assert_int_le(bytes, CONSTANT_BYTES);
  clgen_compiled_destroy(compiled);
  arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, tiles_fit_a_small_local_memory, HUNGRY);
  tcase_add_test(tests, tables_of_tasks_fit_constant_memory);
}
