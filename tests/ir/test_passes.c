/* What the passes make of a graph on every target, and that the result is still right. */
#include <string.h>

#include "base/text.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static const char *const TARGETS[] = {"portable", "sm_80", "sm_90a"};

typedef struct {
  const char *graph;
  clgen_dtype type;
  int kernels;        /* on every target */
  const char *has[3]; /* in the source for sm_90a */
  const char *lacks;  /* likewise */
  bool is_too_large;  /* to run in a quick test */
} PassCase;

static void assert_source(const PassCase *row, const char *source) {
  for (int i = 0; i < COUNT_OF(row->has) && row->has[i]; i++)
    ck_assert_msg(strstr(source, row->has[i]), "no \"%s\" for %s", row->has[i], row->graph);
  ck_assert_msg(!row->lacks || !strstr(source, row->lacks), "\"%s\" for %s", row->lacks,
                row->graph);
}

static Status check_targets(void *context) {
  Model *model = ((void **)context)[0];
  const PassCase *row = ((void **)context)[1];
  model_add(model, row->graph);
  clgen_graph *graph;
  const clgen_partition *partitions;
  size_t count;
  assert_ok(model_partition(model, CLGEN_POLICY_FUSION, &graph, &partitions, &count));
  for (int t = 0; t < COUNT_OF(TARGETS); t++) {
    clgen_compiled *compiled;
    assert_ok(clgen_compile_for_target(TARGETS[t], partitions, NULL, &compiled));
    const size_t kernels = clgen_compiled_describe(compiled)->kernels;
    ck_assert_msg(kernels == (size_t)row->kernels, "%zu kernels on %s for %s", kernels, TARGETS[t],
                  row->graph);
    if (t + 1 == COUNT_OF(TARGETS))
      assert_source(row, clgen_compiled_source(compiled));
    clgen_compiled_destroy(compiled);
  }
  clgen_graph_destroy(graph);
  return CLGEN_OK;
}

static void assert_passes(const PassCase *row) {
  Arena arena = {0};
  Model model = {.arena = &arena, .type = row->type, .seed = 1};
  assert_ok(arena_guard(&arena, check_targets, (void *[]){&model, (void *)row}));
  arena_free(&arena);
  if (!row->is_too_large || is_thorough())
    assert_trial((Trial){.graph = row->graph, .type = row->type});
}

#define PASS_TEST(name, cases)                                                                     \
  START_TEST(name) {                                                                               \
    assert_passes(&(cases)[_i]);                                                                   \
  }                                                                                                \
  END_TEST

#define BATCH_NORM(gamma)                                                                          \
  "BatchNormInference _ [8]:constant" gamma " [8]:constant [8]:constant [8]:constant:range=0.5,2"

static const PassCase FACTORS[] = {
    {"Convolution [2,5,5,6] [3,3,3,8]:constant [8]:constant groups=2 pads=[1,1];" BATCH_NORM(""),
     CLGEN_F32,
     1,
     {"*shift"},
     .lacks = "*scale_2"},
    {"Convolution [1,6,6,8] [3,3,1,8]:constant groups=8;" BATCH_NORM("") "; ReLU _", CLGEN_F32, 1,
     .has = {"*shift"}},
    /* These weights would overflow f16 if they took the factor. */
    {"MatMul [5,16]:range=0,0.0001 [16,8]:constant:range=100,900 [8]:constant;" BATCH_NORM(
         ":range=300,900"),
     CLGEN_F16, 1, .has = {"*shift", "*scale"}},
};
PASS_TEST(factors, FACTORS)

#define HEADS(name, heads)                                                                         \
  "StaticReshape _ shape=[1,24," heads ",64] special_zero=false;" name                             \
  " = StaticTranspose _ order=[0,2,1,3];"
#define ATTEND "MatMul q k transpose_b=true; SoftMax _ axis=3; MatMul _ v"
#define PROJECT(width) "MatMul x [32," width "]:constant"
#define INT8_PROJECT(scale)                                                                        \
  "Dequantize s8[32,64]:constant scales=[" scale "]; MatMul x _ [64]:constant;"

static const PassCase SIBLINGS[] = {
    {"x = [1,24,32];" PROJECT("128") " [128]:constant; Multiply _ [1]:constant;" HEADS("q", "2")
         PROJECT("64") ";" HEADS("k", "1") PROJECT("64") " [64]:constant;" HEADS("v", "1") ATTEND,
     CLGEN_F16, 2, .has = {"over 24x256"}},
    {"x = Dequantize u8[1,24,32] scales=[0.01] zps=[120];" INT8_PROJECT("0.002") HEADS("q", "1")
         INT8_PROJECT("0.003") HEADS("k", "1") INT8_PROJECT("0.001") HEADS("v", "1") ATTEND,
     CLGEN_F32, 2, .has = {"over 24x192", "u8_s8"}},
    {"x = [24,32]; up = " PROJECT("64") ";" PROJECT("64") "; GELU _; Multiply _ up", CLGEN_F16, 1,
     .lacks = "24x128"},
};
PASS_TEST(siblings, SIBLINGS)

#define LAYER(name, source, channels)                                                              \
  "Convolution " source " [3,3," channels ",4] pads=[1,1];" name " = ReLU _;"

static const PassCase CONCATS[] = {
    {"x = [2,5,5,8];" LAYER("a", "x", "8") "b = MaxPool x kernel=[3,3] pads=[1,1];"
                                           "Concat a b a axis=3 >:gap=1",
     CLGEN_F16, .kernels = 2},
    {"x = [1,4,4,3];" LAYER("a", "x", "3") "c = Concat x a axis=3;" LAYER(
         "b", "c", "7") "d = Concat c b axis=3;" LAYER("e", "d", "11") "Concat d e axis=3",
     CLGEN_F32, .kernels = 4},
    {LAYER("a", "[1,4,4,3]", "3") LAYER("b", "a", "4") "Concat a b axis=3;" LAYER(
         "c", "_", "8") "Concat a b c axis=3; ReduceMax _ axes=[1]",
     CLGEN_BF16, .kernels = 4},
    {"Abs [6,8]; Concat _ [6,8] axis=1; Multiply _ [6,16]", CLGEN_F16, .kernels = 1},
};
PASS_TEST(concats, CONCATS)

#define BYTE_WEIGHTS(shape) "Dequantize s8" shape ":constant scales=[0.02];"

static const PassCase ZERO_POINTS[] = {
    {"x = Dequantize s8[9,32] scales=[0.1] zps=[3];"
     "Dequantize u8[32,16]:constant scales=[0.02] zps=[128]; MatMul x _",
     CLGEN_F32, 1, .has = {"s8_s8"}},
    {"x = DynamicDequantize u8[2,5,5,4] [1]:range=0.1,0.2 s32[1]:range=-300,300;" BYTE_WEIGHTS(
         "[3,3,4,8]") "Convolution x _ pads=[1,1]",
     CLGEN_F32, 1, .has = {"u8_s8"}},
    {"x = Dequantize u8[2,5,5,4] scales=[0.1,0.1,0.1,0.1] zps=[3,200,17,90] qtype=per_channel "
     "axis=3;" BYTE_WEIGHTS("[3,3,4,8]") "Convolution x _ pads=[1,1]",
     CLGEN_F32, 1, .has = {"u8_s8"}},
    {"x = DynamicDequantize s8[9,32] [9]:range=0.1,0.2 s8[9] qtype=per_channel "
     "axis=0;" BYTE_WEIGHTS("[32,16]") "MatMul x _",
     CLGEN_F32, 1, .has = {"s8_s8"}},
};
PASS_TEST(zero_points, ZERO_POINTS)

static const PassCase STATISTICS[] = {
    /* Quantized probabilities take a second sweep over the one tile of keys. */
    {"MatMul [8,16] [16,8]; SoftMax _ axis=1; Quantize _ scales=[0.004] >u8;"
     "Dequantize _ scales=[0.004]; MatMul _ [8,16]",
     CLGEN_F16, 1, .has = {"2 sweep"}},
    {"GroupNorm [1,2,131101]:range=0,2 [2] [2] groups=2 data_format=NCX keep_stats=false",
     CLGEN_F32, 3, .has = {"*squares"}},
    {"MatMul [2,40,16] [2,16,48]; p = SoftMax _ axis=2; MatMul [2,16,40] p", CLGEN_F16, 2,
     .lacks = "contraction kernel"},
};
PASS_TEST(statistics, STATISTICS)

static const PassCase HALOS[] = {
    {"Convolution [2,19,23,8] [1,1,8,70]:constant [70]:constant; ReLU _;"
     "Convolution _ [3,3,1,70]:constant [70]:constant groups=70 pads=[1,1]; ReLU _",
     CLGEN_F16, 1, .has = {"halo kernel", "in f16"}},
    {"Convolution [2,5,27,21] [12,5,1,1] data_format=NCX weights_format=OIX; Add _ [2,12,27,21];"
     "Convolution _ [12,1,3,3] groups=12 strides=[2,2] dilations=[1,2] pads=[1,1] data_format=NCX "
     "weights_format=OIX",
     CLGEN_F32, 1, .has = {"halo kernel"}},
    {"Convolution [1,9,9,3] [1,1,3,16]:constant; MaxPool _ kernel=[3,3] strides=[2,2] pads=[1,1]",
     CLGEN_BF16, 1, .has = {"halo kernel"}},
};
PASS_TEST(halos, HALOS)

/* All three normalize to 256x16, from ab to ba. */
static const PassCase REORDERS[] = {
    {"Reorder [16,16,16] >:order=cab; Reorder [256,16] >:order=ba; Reorder [16,4,64]:order=bca",
     CLGEN_F32, 3, .has = {"reorder_tile"}, .lacks = "reorder_tile_2"},
};
PASS_TEST(reorders_that_normalize_alike_share_a_kernel, REORDERS)

static const PassCase HEADERS[] = {
    {"MatMul [2,24,64] [2,24,64] transpose_b=true; Divide _ [1]; Add _ [2,1,24]; SoftMax _ axis=2;"
     "MatMul _ [2,24,64]; StaticTranspose _ order=[1,0,2]",
     CLGEN_F16,
     1,
     {"matmul_divide_add_softmax_matmul_kernel", "*mask", "StaticTranspose, op 5"},
     .is_too_large = true},
};
PASS_TEST(headers, HEADERS)

static const char *const WITH_EXTENTS[] = {
    "Convolution [3?,9,9,8] [1,1,8,12]:constant; Convolution _ [3,3,1,12]:constant groups=12",
    "x = [9?,16]; a = MatMul x [16,8]; b = MatMul x [16,5]; Concat a b axis=1; SoftMax _ axis=1",
    "x = [9?,16]; q = MatMul x [16,8]:constant; k = MatMul x [16,8]:constant;"
    "MatMul q k transpose_b=true",
};

START_TEST(run_time_extents_as_tasks) {
  assert_trial((Trial){.graph = WITH_EXTENTS[_i],
                       .type = CLGEN_F16,
                       .launch_mode = CLGEN_LAUNCH_TASKS,
                       .rounds = {{1, 3}, {1, 2}}});
}
END_TEST

enum { MOST_POINTERS = 1024 / 16 };

static Status check_many_parts(void *arena) {
  Text graph = {.arena = arena};
  for (int i = 0; i < MOST_OPERANDS; i++)
    text_add(&graph, "p%d = Add [2,3] [2,3];", i);
  text_add(&graph, "Concat");
  for (int i = 0; i < MOST_OPERANDS; i++)
    text_add(&graph, " p%d", i);
  text_add(&graph, " axis=1");
  Model model = {.arena = arena, .type = CLGEN_F32};
  model_add(&model, text_string(&graph));
  clgen_graph *owner;
  const clgen_partition *partitions;
  size_t count;
  clgen_compiled *compiled;
  assert_ok(model_partition(&model, CLGEN_POLICY_FUSION, &owner, &partitions, &count));
  assert_ok(clgen_compile_for_target("portable", partitions, NULL, &compiled));
  const char *entry = strstr(clgen_compiled_source(compiled), "_kernel");
  ck_assert_ptr_nonnull(entry);
  for (; entry; entry = strstr(entry + 1, "_kernel")) {
    int pointers = 0;
    for (const char *c = entry; *c != ')'; c++)
      pointers += *c == '*';
    ck_assert_int_le(pointers, MOST_POINTERS);
  }
  clgen_compiled_destroy(compiled);
  clgen_graph_destroy(owner);
  assert_trial((Trial){.graph = text_string(&graph), .type = CLGEN_F32});
  return CLGEN_OK;
}

START_TEST(many_parts_fit_the_arguments) {
  Arena arena = {0};
  assert_ok(arena_guard(&arena, check_many_parts, &arena));
  arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, factors, FACTORS);
  add_table_test(tests, siblings, SIBLINGS);
  add_table_test(tests, concats, CONCATS);
  add_table_test(tests, zero_points, ZERO_POINTS);
  add_table_test(tests, statistics, STATISTICS);
  add_table_test(tests, halos, HALOS);
  add_table_test(tests, reorders_that_normalize_alike_share_a_kernel, REORDERS);
  add_table_test(tests, headers, HEADERS);
  add_table_test(tests, run_time_extents_as_tasks, WITH_EXTENTS);
  tcase_add_test(tests, many_parts_fit_the_arguments);
}
