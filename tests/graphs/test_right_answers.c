/* Cases that other libraries have got wrong. */
#include "base/numbers.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define WITH_NAN ":values=1,-2,nan,0.5,-inf,inf,3"
#define LARGE "f32[10]:values=20,-20,90,-90,1e4,-1e4,1e13,-1e13,3e38,-3e38"

static const char *const GRAPHS[] = {
    "x = [5,8]" WITH_NAN "; ReLU x; Clamp x min=0.0 max=2.0; Maximum x [8]; Minimum [8] x",
    "x = [9,3]" WITH_NAN "; ReduceMax x axes=[1]; ReduceMin x axes=[1]",
    "MaxPool [1,6,6,2]:values=1,2,-3,4,0,-inf,5,1,2,3,nan kernel=[2,2] strides=[2,2]",
    "MatMul [16,16]:values=1,2,3,-4,5,1,-2,3,4,5,1,2,-3,4,5,1,2,3,nan [16,8]; ReLU _",
    "LayerNorm f32[2,4]:values=40000,40001,40002,40003 use_affine=false keep_stats=false >f32",
    "x = " LARGE "; GELU x >f32; GELU x mode=gelu_tanh >f32; SoftPlus x >f32; Mish x >f32",
    "SoftMax f32[2,3]:values=1000,1001,999,-1000,-1001,-inf",
    /* Ties go to even, and a value saturates only after the zero point is added. */
    "x = f32[12]:values=0.25,0.75,1.25,-0.25,-0.75,63.75,64.25,-64.25,-70,130,1e10,-1e10;"
    "Quantize x scales=[0.5] >s8; Quantize x scales=[0.5] zps=[141] >u8",
    "a = Dequantize s8[8,32]:range=100,127 scales=[1.0] >f32;"
    "Dequantize s8[32,8]:range=100,127 scales=[0.001] >f32; MatMul a _ >f32;"
    "Subtract _ f32[1]:values=400 >f32; Quantize _ scales=[1.0] >s8",
    "x = f32[8]:values=1.00390625,1.01171875,1.00048828125,1.00146484375,65520,1e-7,-3.4e38,nan;"
    "TypeCast x >bf16; TypeCast x >f16; Round f32[5]:values=0.5,1.5,2.5,-0.5,-3.5",
    /* Sigmoid would turn padding into 0.5. */
    "Convolution [1,3,5,5] [5,3,3,3] data_format=NCX weights_format=OIX;"
    "Sigmoid _ >:format=aBcd8b",
    "Add [5,16]:unaligned [16]:unaligned; MatMul _ [16,8]:unaligned; SoftMax _ >:unaligned",
    "Add [6,16]:repeat=0 [6,16]:repeat=1; MatMul _ [16,8]:repeat=0; ReduceSum [6,8]:repeat=1 "
    "axes=[1]",
    "Exp [6,16]:gap=4 >:gap=1; SoftMax _ >:gap=8:step=2",
};

START_TEST(hard_values_and_layouts) {
  assert_fused_and_unfused((Trial){.graph = GRAPHS[_i], .type = _i % 2 ? CLGEN_BF16 : CLGEN_F32});
}
END_TEST

START_TEST(elementwise_ops_run_in_place) {
  const Trial trial = {.graph = "Tanh [33,65]; Add _ [65]", .type = CLGEN_F32, .in_place = true};
  ck_assert_int_eq(assert_trial(trial).shared_buffers, 1);
}
END_TEST

/* Whatever sharing the library offers for these has to be safe. */
static const char *const SHARING[] = {
    "MatMul [72,40] [40,72]; Add _ [72,72]",
    "x = [136,136]; MatMul x [136,136]; Add _ x",
    "x = [70,70]; StaticTranspose x order=[1,0]; Add _ x",
    "x = [9,300]; SoftMax x; ReduceSum x axes=[0]",
    /* A row's result is stored before the rest of the row has read `m`. */
    ("x = [6,300]; m = [6,1]; top = ReduceMax x axes=[1] keep_dims=true; Add top m;"
     "Subtract x top; Multiply _ m"),
};

START_TEST(offered_sharing_is_safe) {
  assert_trial((Trial){.graph = SHARING[_i], .type = CLGEN_F16, .in_place = true});
}
END_TEST

START_TEST(op_names_stay_text) {
  assert_trial((Trial){.graph = "MatMul [4,8] [8,4]; ReLU _",
                       .type = CLGEN_F32,
                       .op_name = "a \"b\" */ %s%n\n#error \\\n/* ?\?/"});
}
END_TEST

/* Neighbours differ in one thing, so a program cached for one would be wrong for the next. */
START_TEST(near_twins_share_no_program) {
  const Trial twins[] = {
      {.graph = "Clamp [4,8] min=0.25 max=0.5"},
      {.graph = "Clamp [4,8] min=0.25000003 max=0.5"},
      {.graph = "Clamp [4,8]:gap=1 min=0.25000003 max=0.5"},
      {.graph = "MatMul [64,64] [64,64]", .fpmath_mode = CLGEN_FPMATH_BF16},
      {.graph = "MatMul [64,64] [64,64]", .fpmath_mode = CLGEN_FPMATH_STRICT},
  };
  for (int i = 0; i < COUNT_OF(twins); i++)
    assert_trial(twins[i]);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, hard_values_and_layouts, GRAPHS);
  tcase_add_test(tests, elementwise_ops_run_in_place);
  add_table_test(tests, offered_sharing_is_safe, SHARING);
  tcase_add_test(tests, op_names_stay_text);
  tcase_add_test(tests, near_twins_share_no_program);
}
