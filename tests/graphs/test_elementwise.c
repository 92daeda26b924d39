#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define WIDE "[3,37]:range=-6,6"
#define POSITIVE "[3,37]:range=0.1,9"

static const GraphCase UNARY[] = {
    {.graph = "x = " WIDE "; Abs x; Clamp x min=-1.5 max=2.25; Elu x alpha=0.75; Exp x; GELU x;"
              "GELU x mode=gelu_tanh; HardSigmoid x alpha=0.25 beta=0.375; HardSwish x"},
    {.graph =
         "x = " WIDE "; LeakyReLU x alpha=0.125; Mish x; ReLU x; Round x; Sigmoid x; SoftPlus x;"
         "SoftPlus x beta=-2.5; Square x; Tanh x"},
    {.graph =
         "x = " POSITIVE "; Log x; Reciprocal x; Sqrt x; Pow x beta=-1.5; Pow " WIDE " beta=3.0"},
    {"Exp [5,1031]; Multiply _ [1031]; Tanh _; Subtract [5,1] _; Abs _; Sqrt _", .kernels = 1},
    {"GELU [517,1024]:range=-4,4", .kernels = 1, .thorough = true},
};
GRAPH_TEST(unary, UNARY)

static const GraphCase BINARY[] = {
    {.graph = "a = [4,5,6]; b = [4,5,6]:range=0.25,2; Add a b auto_broadcast=none; Subtract a b;"
              "Multiply a b; Divide a b; Maximum a b; Minimum a b; SquaredDifference a b;"
              "GreaterEqual a b >boolean"},
    {"Add [4,1,6] [5,1]; Subtract [6] _; Multiply _ [1]; Maximum [2,1,1,1] _", .kernels = 1},
    {"Add [7,16] f32[16] >f32; Multiply _ f16[7,1] >bf16", .kernels = 1},
    {"Multiply [9,8] f32[]:scalar; Add _ []:scalar; Divide _ s32[]:scalar:range=2,9", .kernels = 1},
    {"BiasAdd [2,3,4,5] [5]; BiasAdd _ [3] data_format=NCX", .kernels = 1},
    {"GreaterEqual [6,7] [7] >boolean; Select _ [6,1] [3,6,7]", .kernels = 1},
    {"Select boolean[5,8] [5,8] []:scalar", .kernels = 1},
    {.graph = "x = [2,3,4,5]; PReLU x [5]; PReLU x [3] data_format=NCX; PReLU x [3,1,5];"
              "PReLU x [5] data_format=NCX per_channel_broadcast=false"},
    {.graph = "a = s32[5,9]; b = s32[9]; Add a b >s32; Subtract a b >s32; Maximum a b >s32"},
};
GRAPH_TEST(binary, BINARY)

static const GraphCase GRADIENTS[] = {
    {.graph =
         "x = " WIDE
         "; d = [3,37]; AbsBackward x d; GELUBackward x d; GELUBackward x d mode=gelu_tanh;"
         "HardSigmoidBackward x d alpha=0.25 beta=0.375; HardSwishBackward x d; MishBackward x d;"
         "SoftPlusBackward x d beta=1.5"},
    {.graph = "x = " WIDE "; d = [3,37]; ClampBackward x d min=-1.5 max=2.25 use_dst=false;"
              "EluBackward x d alpha=0.75 use_dst=false; ReLUBackward x d use_dst=false;"
              "SigmoidBackward x d use_dst=false; TanhBackward x d use_dst=false;"
              "SqrtBackward " POSITIVE " d use_dst=false"},
    {.graph = "y = [3,37]:range=-0.7,0.9; p = [3,37]:range=0.1,0.9; d = [3,37]; ReLUBackward y d;"
              "ClampBackward y d min=-0.3 max=0.6; EluBackward y d alpha=0.75; TanhBackward y d;"
              "SigmoidBackward p d; SqrtBackward p d"},
    {.graph = "PReLUBackward [2,3,4,5] [5] [2,3,4,5] > >"},
    {"PReLUBackward [2,3,4,5] [1,3,1,5] [2,3,4,5] data_format=NCX > >", .thorough = true},
};
GRAPH_TEST(gradients, GRADIENTS)

#define KEYS "s64[]:scalar:range=1,9999 s64[]:scalar:range=1,9999 f32[]:scalar:values=0.25"

static const GraphCase MOVES[] = {
    {"StaticTranspose [3,4,5,6] order=[2,0,-1,1]", .kernels = 1},
    {"StaticTranspose [67,130] order=[1,0]", .kernels = 1},
    {"StaticReshape [4,6,5]:order=cab shape=[0,-1,2] special_zero=true", .kernels = 1},
    {"StaticReshape [2,12,5] shape=[2,3,4,5] special_zero=false; StaticTranspose _ order=[0,2,1,3];"
     "StaticReshape _ shape=[2,12,5] special_zero=false",
     .kernels = 1},
    {"Reorder [2,35,5,9] >:order=acdb", .kernels = 1},
    {"Reorder [2,19,3,5] >:format=aBcd16b", .kernels = 1},
    {"Reorder [18,10,3]:format=ABc4b16a2b >:order=cba:gap=1", .kernels = 1},
    {.graph =
         "x = f32[7,33]:range=-300,300; TypeCast x >f16; TypeCast x >bf16; TypeCast f16[9] >f32;"
         "TypeCast bf16[9] >f32"},
    {"Concat [2,3,5] [2,1,5]:order=cab [2,6,5] axis=1", .kernels = 1},
    {.graph = "a = ReLU [4,8]; b = MatMul [4,16] [16,24]; Concat a b a axis=-1; Tanh _"},
    {"x = [2,3,5]; rows = GenIndex x axis=1 >s32; GenIndex x axis=-1 >s32;"
     "GreaterEqual rows _ >boolean; Select _ x [1]",
     .kernels = 1},
    {"Slice [9,20] axis=1 start=3 end=18 step=2; Roll _ shift=4; Flip _ axes=[1];"
     "Pad _ pads_begin=[1,0] pads_end=[2,3] value=0.5; Exp _",
     .kernels = 1},
    {.graph = "Gather [50,16] s64[12]:range=0,49; MatMul _ [16,8]; CumSum _ axis=0"},
    {.graph = "Dropout [7,33] " KEYS " > >u8"},
    {.graph = "a = Exp [5,7]; End a; Add a [7]"},
    {"Reorder [8,96,31,33] >:order=acdb; StaticTranspose [1000,1032] order=[1,0]",
     .thorough = true},
};
GRAPH_TEST(moves, MOVES)

static const GraphCase DEGENERATE[] = {
    {"Add [] []; Exp _; Multiply _ [3]", .kernels = 1},
    {"StaticReshape [1,1] shape=[] special_zero=false; ReLU _", .kernels = 1},
    {.graph = "Add [0,5] [5]; SoftMax _; StaticTranspose _ order=[1,0]; MatMul [0,4] [4,3];"
              "Convolution [0,5,5,2] [3,3,2,4]; LayerNorm [0,6] [6] [6] keep_stats=false"},
    {.graph = "MatMul [3,0] [0,5] [5]; ReduceSum [4,0] axes=[1]; Concat [2,0] [2,3] axis=1"},
};
GRAPH_TEST(empty_and_scalar_tensors, DEGENERATE)

void add_tests(TCase *tests) {
  add_graph_test(tests, unary, UNARY);
  add_graph_test(tests, binary, BINARY);
  add_graph_test(tests, gradients, GRADIENTS);
  add_graph_test(tests, moves, MOVES);
  add_graph_test(tests, empty_and_scalar_tensors, DEGENERATE);
}
