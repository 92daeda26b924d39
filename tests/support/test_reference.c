/* The reference against known answers. It needs no device. */
#include "tests/support/formats.h"
#include "tests/support/model.h"
#include "tests/support/suite.h"

typedef struct {
  const char *graph;
  double answers[4];
} Known;

static const Known KNOWN[] = {
    {"MatMul [2,2]:values=1,2,3,4 [2,2]:values=5,6,7,8 transpose_a=true", {26, 30, 38, 44}},
    {"Convolution [1,4,1]:values=1,2,3,4 [2,1,1]:values=10,1 auto_pad=SAME_UPPER",
     {12, 23, 34, 40}},
    {"ConvTranspose [1,2,1]:values=1,2 [2,1,1]:values=3,4 strides=[2]", {3, 4, 6, 8}},
    {"LayerNorm [1,4]:values=0,1,2,3 epsilon=0.0", {-1.3416408, -0.4472136, 0.4472136, 1.3416408}},
    {"SoftMax [2,2]:values=0,0,-inf,5", {0.5, 0.5, 0, 1}},
    {"GELU [4]:values=-1,0,1,2", {-0.15865525, 0, 0.84134475, 1.95449974}},
    {"TanhBackward [4]:values=0,0.5 [4]:values=1,1,2,2", {1, 0.75, 2, 1.5}},
    {"Interpolate [1,2,1]:values=0,4 mode=linear sizes=[4]", {0, 1, 3, 4}},
    {"Quantize [4]:values=0.25,0.75,99,-99 scales=[0.5] >s8", {0, 2, 127, -128}},
};

static Status check_answers(void *context) {
  Model *model = context;
  const Known *known = &KNOWN[model->seed];
  model_add(model, known->graph);
  ck_assert_int_eq(model->latest->values.count, 4);
  for (int i = 0; i < 4; i++) {
    ck_assert(range_holds(model->latest->values.items[i], known->answers[i]));
    ck_assert_double_lt(radius(model->latest->values.items[i]), 1e-4);
  }
  return CLGEN_OK;
}

START_TEST(bounds_are_tight_around_known_answers) {
  Arena arena = {0};
  Model model = {.arena = &arena, .seed = (uint64_t)_i};
  assert_ok(arena_guard(&arena, check_answers, &model));
  arena_free(&arena);
}
END_TEST

static const struct {
  clgen_dtype type;
  uint32_t bits;
  double value;
} ENCODINGS[] = {
    {CLGEN_F32, 0xC0490000, -3.140625}, {CLGEN_F16, 0x7BFF, 65504}, {CLGEN_F16, 0x0001, 0x1p-24},
    {CLGEN_F16, 0xFC00, -INFINITY},     {CLGEN_BF16, 0x3FC0, 1.5},  {CLGEN_F8_E4M3, 0x7E, 448},
    {CLGEN_F8_E5M2, 0x3C, 1},           {CLGEN_S8, 0x80, -128},     {CLGEN_S4, 0x0D, -3},
};

START_TEST(numbers_have_their_standard_bits) {
  uint32_t bits = 0;
  number_store(ENCODINGS[_i].type, &bits, 0, ENCODINGS[_i].value);
  ck_assert_uint_eq(bits, ENCODINGS[_i].bits);
  ck_assert(number_load(ENCODINGS[_i].type, &bits, 0) == ENCODINGS[_i].value);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, bounds_are_tight_around_known_answers, KNOWN);
  add_table_test(tests, numbers_have_their_standard_bits, ENCODINGS);
}
