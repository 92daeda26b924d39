#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define NCX " data_format=NCX weights_format=OIX "

static const GraphCase FORWARD[] = {
    {"Convolution [2,9,11,16] [3,3,16,24] pads=[1,1]", .kernels = 1},
    {"Convolution [2,5,9,11] [7,5,3,2] [7]" NCX "strides=[2,3] pads_begin=[0,2] pads_end=[1,0]",
     .kernels = 1},
    {.graph = "Convolution [1,23,23,3] [7,7,3,16]:constant strides=[2,2] pads=[3,3]"},
    {"Convolution [2,7,7,32] [1,1,32,40] strides=[2,2]", .kernels = 1},
    {"Convolution [1,12,10,8] [16,8,3,3] weights_format=OIX dilations=[2,3] pads=[2,1]",
     .kernels = 1},
    {"Convolution [2,24,6,6] [3,3,8,12] data_format=NCX groups=3", .kernels = 1},
    {"Convolution [2,9,9,20] [3,3,1,20]:constant [20] groups=20 pads=[1,1]", .kernels = 1},
    {"Convolution [1,6,8,8] [12,1,3,3]" NCX "groups=6 strides=[2,2] auto_pad=SAME_UPPER",
     .kernels = 1},
    {"Convolution [3,20,5] [4,5,6] strides=[3] auto_pad=SAME_LOWER", .kernels = 1},
    {"Convolution [1,5,6,7,4] [2,3,2,4,8] strides=[1,2,1] pads=[1,1,1] auto_pad=VALID",
     .kernels = 1},
    {"Convolution [3,17,19,64] [3,3,64,136] pads=[1,1];"
     "Convolution [3,17,19,72] [3,3,72,64]:constant pads=[1,1] strides=[2,2]",
     .thorough = true},
    {"Convolution [2,64,16,16] [128,64,3,3]" NCX "pads=[1,1];"
     "Convolution [2,40,15,13] [72,40,3,3]:constant" NCX "pads=[2,2] dilations=[2,2]",
     .thorough = true},
    {"Convolution [4,14,14,256] [1,1,256,136]:constant; Convolution [4,128,14,14] [72,128,1,1]" NCX,
     .thorough = true},
    {"Convolution [2,64,64,3] [7,7,3,64]:constant strides=[2,2] pads=[3,3];"
     "Convolution [2,3,61,67] [64,3,7,7]" NCX "strides=[2,2] pads=[3,3]",
     .thorough = true},
    {"Convolution [2,14,14,128] [3,3,64,144] groups=2 pads=[1,1];"
     "Convolution [2,14,14,128] [3,3,4,128]:constant groups=32 pads=[1,1]",
     .thorough = true},
    {"Convolution [2,28,28,96] [5,5,1,96] groups=96 pads=[2,2] strides=[2,2];"
     "Convolution [2,96,27,29] [96,1,3,3]" NCX "groups=96 pads=[1,1]",
     .thorough = true},
    {"Convolution [2,13,13,37] [3,3,37,67] pads=[1,1]; Convolution [1,7,7,512] [3,3,512,64]",
     .thorough = true},
    {"Convolution [2,300,64] [5,64,72] dilations=[3] pads=[6];"
     "Convolution [1,6,9,10,32] [3,3,3,32,40] pads=[1,1,1]",
     .thorough = true},
    {"Convolution [8,56,56,8] [3,3,8,16] pads=[1,1]", .thorough = true},
};
GRAPH_TEST(forward, FORWARD)

static const GraphCase FUSIONS[] = {
    {"x = [2,8,8,16]; Convolution x [3,3,16,16]:constant pads=[1,1]; BiasAdd _ [16]:constant;"
     "ReLU _; Add _ x",
     .kernels = 1},
    {"Convolution [2,8,7,7]:order=acdb [16,8,3,3]:constant:any [16]" NCX "; HardSwish _ >:any",
     .kernels = 1},
    {"Convolution [1,6,6,8]:gap=8 [3,3,8,8] pads=[1,1]; ReLU _; Convolution _ [1,1,8,24] >:gap=3",
     .kernels = 2},
    {"Convolution f32[2,6,6,8] f32[3,3,8,12]:constant >f32; BatchNormInference _ f32[12]:constant "
     "f32[12]:constant f32[12]:constant f32[12]:constant:range=0.5,2 epsilon=0.001 >f32; ReLU _",
     .kernels = 1},
    {"Convolution [1,8,8,8] [1,1,8,16]; ReLU _; Convolution _ [3,3,1,16] groups=16 pads=[1,1]",
     .kernels = 2},
    {"x = [3,14,14,64]; Convolution x [3,3,64,64]:constant [64] pads=[1,1]; ReLU _; Add _ x",
     .kernels = 1, .thorough = true},
    {"x = [2,32,14,14]; Convolution x [64,32,1,1]:constant" NCX "; ReLU _;"
     "Convolution _ [32,64,3,3]:constant" NCX "pads=[1,1]; Add _ x",
     .thorough = true},
};
GRAPH_TEST(fusions, FUSIONS)

static const GraphCase TRANSPOSED_AND_BACKWARD[] = {
    {.graph =
         "ConvTranspose [2,4,5,8] [3,3,6,8] [6] strides=[2,2] pads=[1,0] output_padding=[1,0]"},
    {.graph =
         "ConvTranspose [1,6,7] [6,4,3] data_format=NCX weights_format=IOX groups=2 strides=[3] "
         "dilations=[2] auto_pad=SAME_UPPER"},
    {.graph = "ConvolutionBackwardData [2,4,4,8] [3,3,5,8] strides=[2,2] pads=[1,1] "
              "dst_shape=[2,8,7,5]"},
    {.graph = "ConvolutionBackwardWeights [2,6,8,7] [2,4,4,4]" NCX
              "groups=2 strides=[2,2] pads=[1,1] weights_shape=[4,3,3,3]"},
    {.graph = "ConvTransposeBackwardData [2,9,6] [3,6,8] strides=[2]"},
    {.graph = "ConvTransposeBackwardWeights [2,4,8] [2,9,6] strides=[2] weights_shape=[3,6,8]"},
    {"x = [2,14,14,64]; d = [2,14,14,72];"
     "ConvolutionBackwardData d [3,3,64,72] pads=[1,1] dst_shape=[2,14,14,64];"
     "ConvolutionBackwardWeights x d pads=[1,1] weights_shape=[3,3,64,72]",
     .thorough = true},
    {"ConvTranspose [2,9,9,64] [4,4,40,64]:constant strides=[2,2] pads=[1,1];"
     "ConvTranspose [1,3,4,5,8] [2,3,2,8,8] strides=[2,1,2]",
     .thorough = true},
};
GRAPH_TEST(transposed_and_backward, TRANSPOSED_AND_BACKWARD)

static const GraphCase POOLING[] = {
    {"MaxPool [2,9,10,8] kernel=[3,3] strides=[2,2] pads=[1,1]; ReLU _", .kernels = 1},
    {.graph = "MaxPool [1,3,11,8] kernel=[2,3] strides=[2,2] dilations=[2,1] rounding_type=ceil "
              "data_format=NCX"},
    {.graph = "AvgPool [2,7,7,5] kernel=[3,2] strides=[2,1] pads=[1,1] exclude_pad=true"},
    {.graph = "AvgPool [2,4,9] kernel=[4] strides=[2] auto_pad=SAME_LOWER exclude_pad=false "
              "data_format=NCX"},
    {.graph = "MaxPoolBackward [2,7,7,4]:values=1,3,3,2,0,3,1 [2,4,4,4] kernel=[3,3] strides=[2,2] "
              "pads=[1,1]"},
    {.graph = "AvgPoolBackward [2,4,4,4] kernel=[3,3] strides=[2,2] pads=[1,1] exclude_pad=true "
              "src_shape=[2,7,7,4]"},
    {"MaxPool [2,56,56,64] kernel=[3,3] strides=[2,2] pads=[1,1];"
     "AvgPool [4,7,7,520] kernel=[7,7] exclude_pad=false; MaxPool [1,5,6,7,8] kernel=[2,2,3]",
     .thorough = true},
};
GRAPH_TEST(pooling, POOLING)

static const GraphCase INTERPOLATION[] = {
    {"Interpolate [2,4,6,3] mode=nearest sizes=[7,4]; Add _ [3]", .kernels = 1},
    {.graph = "Interpolate [1,3,5,4] mode=bilinear scales=[2.0,1.5] data_format=NCX"},
    {.graph =
         "Interpolate [2,5,4] mode=linear sizes=[12] coordinate_transformation_mode=align_corners"},
    {.graph = "InterpolateBackward [1,4,5,3] [1,7,3,3] mode=bilinear sizes=[7,3]"},
    {"InterpolateBackward [1,2,3,4,5] [1,2,6,3,8] mode=nearest sizes=[6,3,8] data_format=NCX;"
     "Interpolate [1,3,4,5,8] mode=trilinear sizes=[5,3,9]",
     .thorough = true},
};
GRAPH_TEST(interpolation, INTERPOLATION)

void add_tests(TCase *tests) {
  add_graph_test(tests, forward, FORWARD);
  add_graph_test(tests, fusions, FUSIONS);
  add_graph_test(tests, transposed_and_backward, TRANSPOSED_AND_BACKWARD);
  add_graph_test(tests, pooling, POOLING);
  add_graph_test(tests, interpolation, INTERPOLATION);
}
