#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define SCORES(queries, keys)                                                                      \
  "MatMul [" queries "] [" keys "] transpose_b=true >f32; s = Multiply _ f32[]:scalar:values=0.4 " \
  ">f32;"
#define CAUSAL                                                                                     \
  "row = GenIndex s axis=-2 >s32; GenIndex s axis=-1 >s32; GreaterEqual row _ >boolean;"           \
  "Select _ s f32[1]:values=-inf >f32;"
#define WEIGH(values) "SoftMax _ axis=-1 mode=inf_as_zero; MatMul _ [" values "]"

static const GraphCase FORWARD[] = {
    {SCORES("2,2,24,16", "2,2,40,16") WEIGH("2,2,40,16"), .kernels = 1},
    {SCORES("1,2,37,32", "1,2,37,32") CAUSAL WEIGH("1,2,37,32"), .kernels = 1},
    {SCORES("1,2,3,9,16", "1,2,1,70,16") "Add _ [1,1,1,9,70] >f32;" WEIGH("1,2,1,70,24"),
     .kernels = 1},
    {"MatMul [2,2,17,8] [2,2,8,19]; Divide _ [1]:values=3; Select boolean[2,1,1,19] [1]:values=-99 "
     "_;"
     "SoftMax _ axis=3 > >f32; MatMul _ [2,2,19,8]; StaticTranspose _ order=[0,2,1,3];"
     "StaticReshape _ shape=[2,17,16] special_zero=false",
     .kernels = 1},
    /* Past the last key, the divisor reads as 0. */
    {"s = MatMul [24,16] [16,37] >f32; ReduceMax s axes=[1] keep_dims=true >f32; Subtract s _ >f32;"
     "Exp _ >f32; Divide _ f32[37]:range=1,2; MatMul _ [37,16]",
     .kernels = 1},
    /* The softmax's maximum depends on other sums over the keys. */
    {.graph =
         "MatMul [8,65] [24,65] transpose_b=true; LayerNorm keep_stats=false _ f32[24] f32[24];"
         "Abs _; SoftMax _ axis=-1; MatMul _ [24,8]"},
    {SCORES("2,3,256,64", "2,3,256,64") WEIGH("2,3,256,64"), .kernels = 1, .thorough = true},
    {SCORES("1,2,333,128", "1,2,333,128") CAUSAL WEIGH("1,2,333,128"), .kernels = 1,
     .thorough = true},
    {SCORES("2,2,130,80", "2,1,203,80") "Add _ [2,1,130,203] >f32;" WEIGH("2,1,203,80"),
     .kernels = 1, .thorough = true},
    {SCORES("1,2,4,1,128", "1,2,1,1001,128") WEIGH("1,2,1,1001,128"), .kernels = 2,
     .thorough = true},
    {"MatMul [2,4,200,64]:order=acbd [2,4,200,64]:order=acbd transpose_b=true >f32;"
     "SoftMax _ axis=-1; MatMul _ [2,4,200,64]:order=acbd >:order=acbd",
     .kernels = 1, .thorough = true},
};
GRAPH_TEST(forward, FORWARD)

/* A mask that hides the keys before `first` and from `end` on. */
#define WINDOW(first, end)                                                                         \
  "key = GenIndex s axis=-1 >s32; GreaterEqual key s32[1]:values=" first " >boolean;"              \
  "s = Select _ s f32[1]:values=-inf >f32; GreaterEqual key s32[1]:values=" end " >boolean;"       \
  "Select _ f32[1]:values=-inf s >f32;"
#define MASKED(mask) SCORES("1,2,20,64", "1,2,300,64") mask WEIGH("1,2,300,64")

static const char *const MASKS[] = {
    MASKED("Add _ f32[20,1]:values=0,-inf,0 >f32;"),
    MASKED(WINDOW("260", "300")),
    MASKED(WINDOW("0", "131")),
    /* Without inf_as_zero, a row with no key is NaN and its neighbours are not. */
    SCORES("1,1,20,16", "1,1,24,16") "Add _ f32[20,1]:values=0,-inf,0 >f32; SoftMax _ axis=-1;"
                                     "MatMul _ [1,1,24,16]",
};

START_TEST(masked_rows_tiles_and_tails) {
  assert_trial((Trial){.graph = MASKS[_i], .type = CLGEN_BF16});
  if (is_thorough())
    assert_fused_and_unfused((Trial){.graph = MASKS[_i], .type = CLGEN_F16});
}
END_TEST

START_TEST(backward) {
  assert_trial(
      (Trial){.graph = "q = [1,2,24,16]; k = [1,2,40,16]; v = [1,2,40,16]; d = [1,2,24,16];"
                       "MatMul q k transpose_b=true >f32; Subtract _ f32[1,2,24,1]:range=3,5 >f32; "
                       "p = Exp _ >f32;"
                       "TypeCast p; MatMul _ d transpose_a=true; MatMul d v transpose_b=true >f32;"
                       "SoftMaxBackward _ p axis=-1 >f32; e = TypeCast _; MatMul e k; MatMul e q "
                       "transpose_a=true",
              .type = CLGEN_F16});
}
END_TEST

void add_tests(TCase *tests) {
  add_graph_test(tests, forward, FORWARD);
  add_table_test(tests, masked_rows_tiles_and_tails, MASKS);
  tcase_add_test(tests, backward);
}
