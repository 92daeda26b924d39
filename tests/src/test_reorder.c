/* Layouts and reorders through the public API. */
#include <stdlib.h>

#include "tests/src/fixture.h"

enum { CHANNELS = 20, PLANE = 15, COUNT = 2 * CHANNELS * PLANE, ROOM = 16384 };

static clgen_tensor image_as(clgen_dtype type, const char *tag) {
  clgen_tensor tensor = clgen_tensor_make(0, type, 4, (int64_t[]){2, CHANNELS, 3, 5});
  assert_ok(clgen_tensor_set_format(&tensor, tag));
  return tensor;
}

/* Compares whole buffers, so padding has to be zero and what follows untouched. */
static void check_reorder(const clgen_reorder_info *info, const void *values, const void *wanted) {
  unsigned char image[ROOM] = {0}, expected[ROOM];
  clgen_buffer *from, *to;
  clgen_reorder *reorder;
  assert_ok(clgen_tensor_pack(&info->source, values, image));
  assert_ok(clgen_buffer_create(fixture_device(), ROOM, &from));
  assert_ok(clgen_buffer_create(fixture_device(), ROOM, &to));
  assert_ok(clgen_buffer_write(from, 0, image, ROOM));
  assert_ok(clgen_buffer_fill(to, 0, 0x55, ROOM));
  assert_ok(clgen_reorder_create(fixture_device(), info, &reorder));
  assert_ok(clgen_reorder_execute(reorder, from, 0, to, 0));
  assert_ok(clgen_buffer_read(to, 0, image, ROOM));
  memset(expected, 0x55, ROOM);
  assert_ok(clgen_tensor_pack(&info->destination, wanted, expected));
  ck_assert_mem_eq(image, expected, ROOM);
  clgen_reorder_destroy(reorder);
  clgen_buffer_destroy(from);
  clgen_buffer_destroy(to);
}

static const char *const PAIRS[][2] = {
    {"nchw", "nhwc"}, {"nchw", "nChw16c"}, {"aBcd4b", "ABcd8b4a2b"}, {"aBcd3b", "aBcd4b"}};

START_TEST(values_move_and_padding_is_zero) {
  float values[COUNT];
  int32_t wanted[COUNT];
  for (int i = 0; i < COUNT; i++)
    values[i] = (float)(wanted[i] = i + 1);
  const clgen_reorder_info info = {.source = image_as(CLGEN_F32, PAIRS[_i][0]),
                                   .destination = image_as(CLGEN_S32, PAIRS[_i][1])};
  check_reorder(&info, values, wanted);
}
END_TEST

START_TEST(scales_and_zero_points_apply) {
  float scales[CHANNELS];
  uint8_t values[COUNT];
  int8_t wanted[COUNT];
  for (int c = 0; c < CHANNELS; c++)
    scales[c] = (float)(c % 3 + 1);
  for (int i = 0; i < COUNT; i++) {
    values[i] = (uint8_t)(i % 7);
    const int value = (values[i] - 2) * (int)scales[i / PLANE % CHANNELS] * 2 - 1;
    wanted[i] = (int8_t)(value < -8 ? -8 : value > 7 ? 7 : value);
  }
  int64_t zero_points[CHANNELS];
  for (int c = 0; c < CHANNELS; c++)
    zero_points[c] = 2;
  const clgen_reorder_info info = {image_as(CLGEN_U8, "nhwc"),
                                   image_as(CLGEN_S4, "nChw8c"),
                                   {CHANNELS, scales, zero_points, 1},
                                   {1, (float[]){0.5F}, (int64_t[]){-1}, 0}};
  check_reorder(&info, values, wanted);
}
END_TEST

START_TEST(blockings_round_trip) {
  clgen_tensor tensor = image_as(CLGEN_F32, "nChw16c");
  clgen_blocking blocking;
  assert_ok(clgen_tensor_blocking(&tensor, &blocking));
  ck_assert(blocking.padded_dims[1] == 32 && blocking.strides[1] == 240);
  ck_assert(blocking.inner_count == 1 && blocking.inner_sizes[0] == 16);
  assert_ok(clgen_tensor_set_blocking(&tensor, &blocking));
  ck_assert_str_eq(tensor.format, "aBcd16b");
  blocking.padded_dims[1] = 24;
  assert_refused(clgen_tensor_set_blocking(&tensor, &blocking), CLGEN_INVALID, "multiple of 16");
}
END_TEST

START_TEST(bad_requests_change_nothing) {
  clgen_reorder_info info = {.source = image_as(CLGEN_F32, "nchw"),
                             .destination = image_as(CLGEN_F32, "nhwc")};
  assert_refused(clgen_tensor_set_format(&info.source, "abc"), CLGEN_INVALID, "dimension 3");
  ck_assert_str_eq(info.source.format, "nchw");
  clgen_reorder *reorder = NULL;
  info.source_quantization.scales = (float[]){2};
  assert_refused(clgen_reorder_create(fixture_device(), &info, &reorder), CLGEN_INVALID, "count");
  info.source_quantization.count = 1;
  info.destination.dims[0] = 3;
  assert_refused(clgen_reorder_create(fixture_device(), &info, &reorder), CLGEN_INVALID, "shape");
  ck_assert_ptr_null(reorder);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, values_move_and_padding_is_zero, PAIRS);
  tcase_add_test(tests, scales_and_zero_points_apply);
  tcase_add_test(tests, blockings_round_trip);
  tcase_add_test(tests, bad_requests_change_nothing);
}
