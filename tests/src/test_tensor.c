/* Copying between row-major values and images of buffers. */
#include "tests/ir/literal_ops.h"

enum { GAP = 0xEE, MOST_BYTES = 16 };

/* The values are the bytes 1, 2, 3 and so on. */
static const struct {
  clgen_tensor tensor;
  size_t value_bytes, image_bytes;
  unsigned char image[MOST_BYTES];
} IMAGES[] = {
    {TENSOR(0, U8, 2, 3), 6, 6, {1, 2, 3, 4, 5, 6}},
    {{SHAPED(0, U8, 2, 3), .strides = {1, 2}}, 6, 6, {1, 4, 2, 5, 3, 6}},
    {{SHAPED(0, U8, 2, 1, 2), .strides = {3, 9, 1}}, 4, 5, {1, 2, GAP, 3, 4}},
    {{SHAPED(0, F16, 2, 2), .strides = {1, 3}}, 8, 10, {1, 2, 5, 6, GAP, GAP, 3, 4, 7, 8}},
    {{SHAPED(0, F32, 2), .strides = {2}}, 8, 12, {1, 2, 3, 4, GAP, GAP, GAP, GAP, 5, 6, 7, 8}},
    {{SHAPED(0, U8, 3, 2), .layout = CLGEN_LAYOUT_FORMAT, .format = "Ab2a"},
     6,
     8,
     {1, 3, 2, 4, 5, 0, 6, 0}},
    {{.type = CLGEN_S64}, 8, 8, {1, 2, 3, 4, 5, 6, 7, 8}},
    {TENSOR(0, F32, 3, 0), 0, 0, {0}},
    {{SHAPED(0, U4, 2, 2), .strides = {3, 1}}, 4, 3, {0x21, 0x3E, 0xE4}},
};

START_TEST(values_go_where_the_layout_says) {
  const clgen_tensor *tensor = &IMAGES[_i].tensor;
  unsigned char values[MOST_BYTES] = {0}, image[MOST_BYTES + 1], back[MOST_BYTES] = {0};
  for (size_t i = 0; i < IMAGES[_i].value_bytes; i++)
    values[i] = (unsigned char)(i + 1);
  memset(image, GAP, sizeof image);
  size_t bytes;
  assert_ok(clgen_tensor_bytes(tensor, &bytes));
  ck_assert_uint_eq(bytes, IMAGES[_i].image_bytes);
  assert_ok(clgen_tensor_pack(tensor, values, image));
  ck_assert_mem_eq(image, IMAGES[_i].image, bytes);
  ck_assert_uint_eq(image[bytes], GAP);
  assert_ok(clgen_tensor_unpack(tensor, image, back));
  ck_assert_mem_eq(back, values, sizeof back);
}
END_TEST

START_TEST(signed_nibbles_keep_their_sign) {
  const clgen_tensor tensor = TENSOR(0, S4, 4);
  int8_t values[4];
  assert_ok(clgen_tensor_unpack(&tensor, "\x87\x0F", values));
  ck_assert(values[0] == 7 && values[1] == -8 && values[2] == -1 && values[3] == 0);
}
END_TEST

START_TEST(unsettled_tensors_have_no_size) {
  size_t bytes;
  clgen_tensor tensor = clgen_tensor_make(3, CLGEN_F32, CLGEN_UNKNOWN, NULL);
  ck_assert_int_eq(clgen_tensor_bytes(&tensor, &bytes), CLGEN_INVALID);
  assert_contains(clgen_last_error(), "the shape of tensor 3 is unknown");
  tensor = clgen_tensor_make(3, CLGEN_F32, 0, NULL);
  tensor.layout = CLGEN_LAYOUT_ANY;
  ck_assert_int_eq(clgen_tensor_bytes(&tensor, &bytes), CLGEN_INVALID);
  assert_contains(clgen_last_error(), "not chosen yet");
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, values_go_where_the_layout_says, IMAGES);
  tcase_add_test(tests, signed_nibbles_keep_their_sign);
  tcase_add_test(tests, unsettled_tensors_have_no_size);
}
