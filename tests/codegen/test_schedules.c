/* Shapes that steer the pointwise, reorder and reduction schedules down each of their paths. */
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static const GraphCase POINTWISE[] = {
    {"Add [7,11,13] [7,11,13]; Multiply _ [11,1]", .kernels = 1},
    {"Add [40,6] [40,6]:gap=2 >:step=2", .kernels = 1},
    {"Reorder s4[3,7,5] >s4:order=cab; Reorder f32[9,32]:range=-9,20 >u4", .kernels = 2},
    {"Add [700,1027] [1027]; Add [600,1024] [600,1] >f32", .thorough = true},
};
GRAPH_TEST(pointwise, POINTWISE)

/* Ties, subnormal numbers and the ends of each range, as vectors and one by one. */
#define EDGES                                                                                      \
  "x = f32[23]:values=0,-0.0009765625,0.0029296875,0.0146484375,2.5,-3.5,17,19,127.5,257,259,448,"
static const GraphCase CONVERSIONS[] = {
    {.graph = EDGES "nan; Reorder x >f8_e4m3; Reorder _ >f32"},
    {.graph = EDGES "nan,-inf,61439,61440,2.288818359375e-5; Reorder x >f8_e5m2; Reorder x >bf16"},
    {.graph = EDGES "-inf,3e9; Reorder x >s8; Reorder x >u4; Reorder x >s32"},
};
GRAPH_TEST(conversions, CONVERSIONS)

static const GraphCase REORDERS[] = {
    {"Reorder [200,136] >:order=ba", .kernels = 1},
    {"Reorder [3,131,211] >:order=acb", .kernels = 1},
    {"Reorder u8[3,5003] >u8:order=ba", .kernels = 1},
    {"Reorder [5,7,3,11,2,13]:order=fdbeac >:order=cfaebd", .kernels = 1},
    {"Reorder s4[67,93] >f8_e4m3:order=ba", .kernels = 1},
    {"Reorder f32[67,301]:range=-9,9 >s4:order=ba", .kernels = 1},
    {"Reorder [1301,41] >:order=ba; Reorder f32[999,35]:range=-9,9 >u4:order=ba", .kernels = 2},
    {"Reorder [37,101]:gap=3 >:gap=1", .kernels = 1},
    {"Reorder [2,37,9,11] >:format=aBcd16b", .kernels = 1},
    {"Reorder [37,21,9]:format=ABc8a4b >:format=cBa16b", .kernels = 1},
    {"Multiply [45,70]:order=ba [70]; y = Add _ [45,70]; End y; ReLU y >f32:order=ba",
     .kernels = 1},
};
GRAPH_TEST(reorders, REORDERS)

static const GraphCase PADDING[] = {
    {"Reorder [3,1,5] >:format=aBc8b", .kernels = 1},
    {"SoftMax [5,19] >:format=AB4a8b", .kernels = 3},
};
GRAPH_TEST(padding, PADDING)

static const GraphCase ROWS[] = {
    {"SoftMax [3,4099]; SoftMax [70,24] axis=0", .kernels = 2},
    {"ReduceSum [300,40] axes=[0]; ReduceMax [5,200,7] axes=[1]", .kernels = 2},
    {"GroupNorm [1,16400,130] f32[130] f32[130] groups=65 keep_stats=false", .kernels = 2},
    {"SoftMax [40000,6]; SoftMax [64,40000]; SoftMax [9,3000,64] axis=1", .thorough = true},
};
GRAPH_TEST(rows, ROWS)

/* Large enough for work-items to take several neighbouring windows. */
static const GraphCase WINDOWS[] = {
    {"MaxPool [2,61,75,16] kernel=[3,3] strides=[2,2] pads=[1,1]", .kernels = 1},
    {"Convolution [1,3,59,61] [3,1,3,3] groups=3 pads=[1,1] data_format=NCX weights_format=OIX",
     .kernels = 1},
    {"Convolution [2,40,43,16] [3,3,1,16]:constant:order=dcab groups=16 pads=[1,1]", .kernels = 1},
    {"AvgPool [16,57,57,96] kernel=[3,3] pads=[1,1] exclude_pad=true", .thorough = true},
};
GRAPH_TEST(windows, WINDOWS)

static const char *const WITH_EXTENTS[] = {
    "Add [90?,64] [64]",
    "Reorder [90?,75] >:order=ba",
    "SoftMax [6,90?]",
};

START_TEST(run_time_extents) {
  assert_trial(
      (Trial){.graph = WITH_EXTENTS[_i], .type = CLGEN_F16, .rounds = {{1, 90}, {2, 37}, {3, 1}}});
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, pointwise, POINTWISE);
  add_table_test(tests, conversions, CONVERSIONS);
  add_table_test(tests, reorders, REORDERS);
  add_table_test(tests, padding, PADDING);
  add_table_test(tests, rows, ROWS);
  add_table_test(tests, windows, WINDOWS);
  add_table_test(tests, run_time_extents, WITH_EXTENTS);
}
