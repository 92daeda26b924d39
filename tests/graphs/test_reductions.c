#include "tests/support/suite.h"
#include "tests/support/trial.h"

static const GraphCase REDUCTIONS[] = {
    {.graph = "x = [5,7,33]; ReduceSum x axes=[-1]; ReduceMax x axes=[2]; ReduceL1 x axes=[2]"},
    {.graph = "x = [9,4,16]; ReduceMean x axes=[0] keep_dims=true; ReduceMin x axes=[0]"},
    {"ReduceL2 [3,5,4,6]:order=dacb axes=[1,3]; Add _ [4]; Sqrt _", .kernels = 2},
    {"ReduceProd [6,9]:range=0.5,1.5 axes=[1]", .kernels = 1},
    {"ReduceSum [3,20011]:range=0,1 axes=[0,1]", .kernels = 2},
    {.graph = "BiasAddBackward [2,5,6,7]; BiasAddBackward [2,5,6,7] data_format=NCX"},
    {"ReduceSum [4100,72] axes=[0]; ReduceMax [3,300007] axes=[1]; ReduceMean [5000,3] axes=[1]",
     .thorough = true},
};
GRAPH_TEST(reductions, REDUCTIONS)

static const GraphCase SOFTMAX[] = {
    {"SoftMax [7,100]:range=-8,8", .kernels = 1},
    {"SoftMax [3,10,17]:gap=2 >:order=cab", .kernels = 1},
    {"Multiply [2,5,64] f32[]:scalar; Add _ [64]; SoftMax _ axis=-1 > >f32", .kernels = 1},
    {"LogSoftmax [4,1500]:range=-8,8", .kernels = 1},
    {.graph = "d = [5,40]; SoftMaxBackward d [5,40]:range=0,0.1; LogSoftmaxBackward d "
              "[5,40]:range=-6,-1"},
    {"SoftMax [3,50257]:range=-9,9 >f32; SoftMax [1000,1024]; SoftMax [700,40] axis=0",
     .thorough = true},
};
GRAPH_TEST(softmax, SOFTMAX)

static const GraphCase NORMS[] = {
    {"LayerNorm [3,5,70] f32[70] f32[70] > >f32 >f32", .kernels = 1},
    {"LayerNorm [4,3,9] begin_norm_axis=1 use_affine=false keep_stats=false epsilon=0.01",
     .kernels = 1},
    {"y = Add [6,128] [6,128]; End y; RMSNorm y f32[128]; Multiply _ [6,1]", .kernels = 1},
    {.graph = "GroupNorm [2,4,5,12] f32[12] f32[12] groups=3 > >f32 >f32"},
    {.graph = "y = GroupNorm [2,8,15] f32[8] f32[8] groups=2 data_format=NCX keep_stats=false; "
              "Sigmoid y;"
              "Multiply y _"},
    {"BatchNormInference [2,6,5] f32[6]:constant f32[6] f32[6] f32[6]:constant:range=0.5,2 "
     "epsilon=0.001 data_format=NCX",
     .kernels = 1},
    {.graph =
         "BatchNormForwardTraining [3,4,5,6] f32[6] f32[6]:range=0.5,2 f32[6] f32[6] epsilon=0.001 "
         "momentum=0.75 > >f32 >f32 >f32 >f32"},
    {.graph =
         "BatchNormTrainingBackward [3,6,7] [3,6,7] f32[6] f32[6]:range=0.5,2 f32[6] epsilon=0.001 "
         "data_format=NCX > >f32 >f32"},
    {.graph =
         "LayerNormBackward [9,40] [9,40] f32[9] f32[9]:range=0.5,2 f32[40] f32[40] > >f32 >f32"},
    {"LayerNorm [300,768] f32[768] f32[768] keep_stats=false; RMSNorm [3,16400] f32[16400];"
     "GroupNorm [2,32,32,64] f32[64] f32[64] groups=8 keep_stats=false",
     .thorough = true},
};
GRAPH_TEST(norms, NORMS)

void add_tests(TCase *tests) {
  add_graph_test(tests, reductions, REDUCTIONS);
  add_graph_test(tests, softmax, SOFTMAX);
  add_graph_test(tests, norms, NORMS);
}
