/* Which instructions a large product gets, and how many kernels it takes with its copies. */
#include <string.h>

#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define SPLIT "three products"
#define SCALAR "Scalar multiply-adds"

/* A side x depth matrix times a depth x side one. */
static const struct {
  const char *target;
  int64_t side, depth;
  clgen_dtype type;
  clgen_fpmath_mode mode;
  const char *phrase; /* of the source */
  size_t kernels;
} CHOICES[] = {
    {"sm_90a", 2048, 512, CLGEN_F32, CLGEN_FPMATH_STRICT, SPLIT, 3},
    {"sm_90a", 2048, 256, CLGEN_F32, CLGEN_FPMATH_STRICT, SCALAR, 1}, /* FMA is more accurate */
    {"sm_90a", 512, 512, CLGEN_F32, CLGEN_FPMATH_STRICT, SCALAR, 1},  /* copies would not pay */
    {"sm_80", 2048, 512, CLGEN_F32, CLGEN_FPMATH_STRICT, SCALAR, 1},
    {"sm_90a", 2048, 512, CLGEN_F32, CLGEN_FPMATH_BF16, "wgmma in bf16", 3},
    {"sm_90a", 2048, 512, CLGEN_F32, CLGEN_FPMATH_TF32, "wgmma in tf32 on", 2},
    {"sm_90a", 2048, 512, CLGEN_F8_E5M2, CLGEN_FPMATH_ANY, "wgmma in e5m2_e5m2", 2},
    {"sm_90a", 2048, 512, CLGEN_F8_E4M3, CLGEN_FPMATH_STRICT, "wgmma in f16", 3},
    {"sm_80", 2048, 512, CLGEN_F8_E4M3, CLGEN_FPMATH_ANY, "mma.sync in f16", 3},
    {"sm_90a", 256, 256, CLGEN_F8_E4M3, CLGEN_FPMATH_STRICT, " in f16", 1},
    {"sm_90a", 2048, 512, CLGEN_F16, CLGEN_FPMATH_STRICT, "wgmma in f16", 1},
};

START_TEST(products_get_the_instructions_that_their_mode_allows) {
  const int64_t side = CHOICES[_i].side, depth = CHOICES[_i].depth;
  const clgen_tensor inputs[] = {
      clgen_tensor_make(0, CHOICES[_i].type, 2, (int64_t[]){side, depth}),
      clgen_tensor_make(1, CHOICES[_i].type, 2, (int64_t[]){depth, side})};
  const clgen_tensor result = clgen_tensor_make(2, CLGEN_F32, 2, (int64_t[]){side, side});
  const clgen_op op = {
      .kind = "MatMul", .inputs = inputs, .input_count = 2, .outputs = &result, .output_count = 1};
  clgen_graph *graph;
  const clgen_partition *partition;
  size_t count;
  clgen_compiled *compiled;
  assert_ok(clgen_graph_create(&graph));
  assert_ok(clgen_graph_set_fpmath_mode(graph, CHOICES[_i].mode, false));
  assert_ok(clgen_graph_add(graph, &op));
  assert_ok(clgen_graph_partition(graph, CLGEN_POLICY_FUSION, &partition, &count));
  assert_ok(clgen_compile_for_target(CHOICES[_i].target, partition, NULL, &compiled));
  ck_assert_uint_eq(clgen_compiled_describe(compiled)->kernels, CHOICES[_i].kernels);
  ck_assert_ptr_nonnull(strstr(clgen_compiled_source(compiled), CHOICES[_i].phrase));
  clgen_compiled_destroy(compiled);
  clgen_graph_destroy(graph);
}
END_TEST

/* Tiles are numbered by bands and strips, of which the last of each is short here. */
START_TEST(every_tile_gets_a_number) {
  assert_trial((Trial){.graph = "MatMul [2200,2] [2,1290]", .type = CLGEN_F32});
}
END_TEST

START_TEST(f8_in_a_relaxed_mode) {
  assert_trial((Trial){.graph = "a = Dequantize f8_e4m3[136,272] scales=[0.5];"
                                "Dequantize f8_e5m2[72,272] scales=[2.0];"
                                "MatMul a _ transpose_b=true",
                       .type = CLGEN_F32,
                       .fpmath_mode = CLGEN_FPMATH_BF16});
}
END_TEST

/* Just large enough to be split, on a device that does that. */
static const char *const LARGE_F32[] = {
    "MatMul [1001,1000] [1000,1003] [1003]; ReLU _",
    "Convolution [2,64,30,30] [1000,64,3,3] pads=[1,1] data_format=NCX weights_format=OIX",
};

START_TEST(large_f32) {
  assert_trial((Trial){.graph = LARGE_F32[_i], .type = CLGEN_F32});
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, products_get_the_instructions_that_their_mode_allows, CHOICES);
  tcase_add_test(tests, every_tile_gets_a_number);
  tcase_add_test(tests, f8_in_a_relaxed_mode);
  if (is_thorough())
    add_table_test(tests, large_f32, LARGE_F32);
}
