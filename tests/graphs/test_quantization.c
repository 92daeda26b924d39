#include "tests/support/suite.h"
#include "tests/support/trial.h"

static const GraphCase CONVERSIONS[] = {
    {.graph = "x = f32[5,3,17]:range=-9,9; Quantize x scales=[0.05] zps=[3] >s8;"
              "Quantize x qtype=per_channel scales=[0.1,0.2,0.05] zps=[100,0,200] >u8"},
    {.graph = "Dequantize u8[4,9,2] qtype=per_channel axis=-1 scales=[0.1,0.3] zps=[128,7] >f32;"
              "Dequantize s8[33] scales=[0.25] >f32"},
    {.graph = "x = f32[7,33]:range=-600,600; Quantize x scales=[0.7] >f8_e4m3;"
              "Quantize x scales=[0.01] >f8_e5m2"},
    {.graph = "Dequantize f8_e4m3[99]:range=-9,9 scales=[0.5] >f32;"
              "Dequantize f8_e5m2[99] scales=[3.0] >f32"},
    {.graph = "DynamicQuantize f32[6,10] f32[10]:range=0.01,0.03 s32[10]:range=-9,9 "
              "qtype=per_channel >s8"},
    {.graph =
         "DynamicDequantize s4[6,10] f32[1]:range=0.01,0.03 ; DynamicDequantize u4[8,6]:order=ba "
         "f32[2,6]:range=0.01,0.03 u4[2,6] qtype=per_group group_shape=[4,1]"},
    {.graph = "x = f32[6,10]:range=-9,9; Quantize x scales=[0.9] >s4; Quantize x scales=[0.9] "
              "zps=[8] >u4"},
};
GRAPH_TEST(conversions, CONVERSIONS)

#define FROM_U8(dims) "Dequantize u8[" dims "] scales=[0.01] zps=[120] >f32;"
#define FROM_S8(dims) "Dequantize s8[" dims "]:constant scales=[0.005] >f32;"
#define TO_U8 "Quantize _ scales=[0.05] zps=[20] >u8"

static const GraphCase CONTRACTIONS[] = {
    {"a = " FROM_U8("33,64") FROM_S8("64,40") "MatMul a _ f32[40] >f32; ReLU _ >f32;" TO_U8,
     .kernels = 1},
    {"x = " FROM_U8("2,7,7,16") "Dequantize s8[3,3,16,3]:constant qtype=per_channel axis=3 "
                                "scales=[0.004,0.002,0.003] zps=[0,0,0] >f32;"
                                "y = Convolution x _ pads=[1,1] >f32;" FROM_U8(
                                    "2,7,7,3") "Add y _ >f32;" TO_U8,
     .kernels = 1},
    {"a = " FROM_U8(
         "9,40") "DynamicDequantize u8[24,40] f32[24]:range=0.01,0.03 s32[24]:range=100,150 "
                 "qtype=per_channel axis=0 >f32; MatMul a _ transpose_b=true",
     .kernels = 1},
    {"DynamicDequantize u4[64,24]:constant [2,24]:constant u4[2,24]:constant qtype=per_group "
     "group_shape=[32,1]; MatMul [5,64] _",
     .kernels = 1},
    {"a = Dequantize f8_e4m3[24,64] scales=[0.5] >f32; Dequantize f8_e5m2[64,16] scales=[2.0] >f32;"
     "MatMul a _ >f32; Quantize _ scales=[0.25] >f8_e4m3",
     .kernels = 1},
    {FROM_U8("1,6,6,8") "MaxPool _ kernel=[2,2] strides=[2,2] >f32;" TO_U8, .kernels = 1},
    {"a = " FROM_U8("200,272") FROM_S8("272,136") "MatMul a _ f32[136] >f32;" TO_U8, .kernels = 1,
     .thorough = true},
    {"x = " FROM_U8("2,14,14,64") FROM_S8("3,3,64,72") "Convolution x _ pads=[1,1] >f32;" TO_U8,
     .kernels = 1, .thorough = true},
    {"DynamicDequantize s4[264,512]:constant [264,4]:constant qtype=per_group group_shape=[1,128];"
     "MatMul [136,512]:range=0,1 _ transpose_b=true",
     .thorough = true},
};
GRAPH_TEST(contractions, CONTRACTIONS)

void add_tests(TCase *tests) {
  add_graph_test(tests, conversions, CONVERSIONS);
  add_graph_test(tests, contractions, CONTRACTIONS);
}
