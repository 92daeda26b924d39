#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define TRANSPOSES(m, n, k)                                                                        \
  "MatMul [" m "," k "] [" k "," n "]; MatMul [" k "," m "] [" k "," n "] transpose_a=true;"       \
  "MatMul [" m "," k "] [" n "," k "] transpose_b=true;"                                           \
  "MatMul [" k "," m "] [" n "," k "] transpose_a=true transpose_b=true"

/* Matrix instructions want whole tiles and 16-byte rows, so sizes come with neither and both. */
static const GraphCase SHAPES[] = {
    {TRANSPOSES("136", "72", "88"), .kernels = 4},
    {TRANSPOSES("67", "131", "45"), .kernels = 4},
    {"MatMul [1,200] [200,72]; MatMul [70,33] [33,1]; MatMul [9,1] [1,11]", .kernels = 3},
    {"MatMul [40] [3,40,24]; MatMul [3,24,40] [40]; MatMul [40] [40]", .kernels = 3},
    {"MatMul [3,40,24] [3,24,56]; MatMul [2,3,17,32] [32,48]", .kernels = 2},
    {"MatMul [2,1,33,16] [3,24,16] transpose_b=true; MatMul [40,16] [2,40,8] transpose_a=true",
     .kernels = 2},
    {.graph = "MatMul [5,3000] [3000,9]"},
    /* The indices outnumber the table, whose rows are not aligned. */
    {.graph = "Gather [4,7] s32[32]:range=0,3 axis=0; MatMul _ [7,128]"},
    {TRANSPOSES("256", "256", "128"), .kernels = 4, .thorough = true},
    {TRANSPOSES("264", "280", "328"), .kernels = 4, .thorough = true},
    {TRANSPOSES("257", "263", "129"), .kernels = 4, .thorough = true},
    {TRANSPOSES("130", "136", "8"), .kernels = 4, .thorough = true},
    {TRANSPOSES("8", "520", "1032"), .thorough = true},
    {TRANSPOSES("520", "16", "200"), .thorough = true},
    {"MatMul [129,136] [136,131]; MatMul [136,67] [67,136]", .kernels = 2, .thorough = true},
    {"MatMul [3,136,200] [3,200,72]; MatMul [2,1,72,136] [3,200,136] transpose_b=true",
     .kernels = 2, .thorough = true},
    {"MatMul [1,1024] [1024,1000]; MatMul [1,1024] [1000,1024] transpose_b=true", .thorough = true},
    {"MatMul [64,8200] [8200,72]", .thorough = true},
    /* More tiles than a GPU has compute units. */
    {"MatMul [2184,72] [72,2056]", .kernels = 1, .thorough = true},
    {"MatMul [300,64,64] [300,64,64] transpose_b=true", .kernels = 1, .thorough = true},
};
GRAPH_TEST(shapes, SHAPES)

static const GraphCase LAYOUTS[] = {
    {"MatMul [72,40]:gap=8 [40,80]:order=ba:gap=16 >:gap=24", .kernels = 1},
    {"MatMul [33,40]:gap=3 [40,24]:step=2 >:order=ba:gap=1", .kernels = 1},
    {"MatMul [3,24,32]:order=bac [3,32,16]:repeat=0 >:order=bac", .kernels = 1},
    {"MatMul [72,96] [96,40]:constant [40]:constant", .kernels = 1},
    {"MatMul [35,50] [27,50]:constant:any transpose_b=true >:any", .kernels = 1},
    {"StaticTranspose [2,24,3,16] order=[0,2,1,3]; MatMul _ [2,3,16,40];"
     "StaticTranspose _ order=[0,2,1,3]; StaticReshape _ shape=[2,24,120] special_zero=false",
     .kernels = 1},
    {"MatMul [200,136]:gap=8 [136,264]:gap=56 >:order=ba", .kernels = 1, .thorough = true},
    {"MatMul [200,136]:unaligned [136,264]:unaligned >:unaligned", .thorough = true},
    {"MatMul [200,203] [203,261]:constant; MatMul [3,72,136] [3,264,136]:constant transpose_b=true",
     .kernels = 2, .thorough = true},
    {"MatMul [4,136,64]:order=bac [4,64,136]:order=cab >:order=bac", .thorough = true},
};
GRAPH_TEST(layouts, LAYOUTS)

static const GraphCase FUSIONS[] = {
    {"MatMul [72,64] [64,80]:constant; BiasAdd _ [80]:constant; GELU _", .kernels = 1},
    {"MatMul [2,33,24] [24,41] [2,1,41]; Multiply _ f32[]:scalar; Add _ [33,1]; Tanh _ >f32",
     .kernels = 1},
    {"y = MatMul [40,32] [32,48]; End y; Sigmoid y; Multiply y _", .kernels = 1},
    {.graph = "Multiply [40,32] [32]; MatMul _ [32,48]"},
    {"MatMul bf16[40,48] bf16[48,24] >f32; MatMul f16[40,48] f16[48,24] >f32", .kernels = 2},
    {"x = [24,32]; up = MatMul x [32,64]:constant; gate = MatMul x [32,64]:constant; Sigmoid gate;"
     "Multiply gate _; Multiply _ up; MatMul _ [64,32]:constant",
     .kernels = 3},
    {"Exp [32,24]:constant; w = StaticTranspose _ order=[1,0]; MatMul [16,24] w", .kernels = 1},
    {"MatMul [264,136] [136,520]:constant [520]; GELU _; Add _ [264,520]", .kernels = 1,
     .thorough = true},
    {"MatMul [259,136] [136,131] [131]; ReLU _; Add _ f32[259,131]:order=ba >f32", .kernels = 1,
     .thorough = true},
};
GRAPH_TEST(fusions, FUSIONS)

static const clgen_fpmath_mode RELAXED[] = {CLGEN_FPMATH_TF32, CLGEN_FPMATH_F16, CLGEN_FPMATH_BF16};

START_TEST(relaxed_math_stays_within_its_type) {
  assert_trial(
      (Trial){.graph = "MatMul [136,72] [72,80]", .type = CLGEN_F32, .fpmath_mode = RELAXED[_i]});
}
END_TEST

void add_tests(TCase *tests) {
  add_graph_test(tests, shapes, SHAPES);
  add_graph_test(tests, layouts, LAYOUTS);
  add_graph_test(tests, fusions, FUSIONS);
  add_table_test(tests, relaxed_math_stays_within_its_type, RELAXED);
}
