#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/file.h"
#include "tests/support/suite.h"

static char path[] = "/tmp/clgen-safetensors-XXXXXX";

static void create_file(void) {
  ck_assert_int_eq(close(mkstemp(path)), 0);
}

static void remove_file(void) {
  unlink(path);
}

START_TEST(tensors_come_back_aligned) {
  int8_t nibbles[] = {-8, 0, 7};
  int64_t scalar = INT64_MIN;
  const clgen_tensor tensors[] = {clgen_tensor_make(UINT64_MAX, CLGEN_S4, 1, (int64_t[]){3}),
                                  clgen_tensor_make(1, CLGEN_F16, 2, (int64_t[]){0, 5}),
                                  clgen_tensor_make(2, CLGEN_S64, 0, NULL)};
  const clgen_array arrays[] = {{UINT64_MAX, nibbles, 3}, {1, NULL, 0}, {2, &scalar, 8}};
  assert_ok(clgen_safetensors_save(path, tensors, arrays, 3));

  clgen_safetensors *file = NULL;
  clgen_array found[3];
  assert_ok(clgen_safetensors_open(path, &file));
  for (int i = 0; i < 3; i++) {
    assert_ok(clgen_safetensors_read(file, &tensors[i], &found[i]));
    ck_assert_uint_eq(found[i].bytes, arrays[i].bytes);
  }
  ck_assert_mem_eq(found[0].values, nibbles, 3);
  ck_assert_mem_eq(found[2].values, &scalar, 8);
  ck_assert_uint_eq((uintptr_t)found[2].values % 8, 0);
  clgen_safetensors_destroy(file);
}
END_TEST

START_TEST(a_refused_save_keeps_the_old_file) {
  float value = 1;
  const clgen_tensor scalar = clgen_tensor_make(1, CLGEN_F32, 0, NULL);
  const clgen_tensor tensors[] = {scalar, scalar};
  const clgen_array arrays[] = {{1, &value, 4}, {1, &value, 4}, {1, &value, 2}};
  assert_ok(file_replace(path, 0600, "old", 3));
  ck_assert_int_eq(clgen_safetensors_save(path, tensors, arrays, 2), CLGEN_INVALID);
  ck_assert_int_eq(clgen_safetensors_save(path, tensors, arrays + 2, 1), CLGEN_INVALID);
  char *text = NULL;
  size_t size = 0;
  assert_ok(file_read(path, 100, &text, &size));
  ck_assert_str_eq(text, "old");
  free(text);
}
END_TEST

#define ENTRY(type, shape, offsets)                                                                \
  "\"7\": {\"dtype\": \"" type "\", \"shape\": [" shape "], \"data_offsets\": [" offsets "]}"
#define GOOD ENTRY("F32", "2", "0, 8")

/* Each header is followed by 8 bytes of data, and asked for tensor 7 as two f32. */
static const struct {
  const char *header;
  uint64_t extra_length;
  const char *message; /* NULL if the file is sound */
} files[] = {
    {"{\"__metadata__\": {\"format\": \"pt\"}, " GOOD "}   ", 0, NULL},
    {"{" GOOD "}", 9, "longer than the file"},
    {"{" GOOD "}", UINT64_C(1) << 63, "longer than the file"},
    {"{" GOOD, 0, "cannot read the safetensors header"},
    {"{" GOOD "," GOOD "}", 0, "duplicate"},
    {"[]", 0, "not a JSON object"},
    {"{}", 0, "tensor 7: it is not in the file"},
    {"{\"7\": 1}", 0, "lacks a valid"},
    {"{" ENTRY("F32", "2", "-8, 0") "}", 0, "lacks a valid"},
    {"{" ENTRY("F32", "2", "8, 0") "}", 0, "lacks a valid"},
    {"{" ENTRY("F32", "2", "1, 9") "}", 0, "past the end"},
    {"{" ENTRY("F32", "2", "0, 4") "}", 0, "has 4 bytes"},
    {"{" ENTRY("I32", "2", "0, 8") "}", 0, "type is I32, but must be F32"},
    {"{" ENTRY("F32", "1, 2", "0, 8") "}", 0, "rank is 2, but must be 1"},
    {"{" ENTRY("F32", "1", "0, 4") "}", 0, "dimension 0 is 1, but must be 2"},
};

START_TEST(headers_are_checked) {
  unsigned char bytes[256] = {0};
  const size_t length = strlen(files[_i].header);
  for (int i = 0; i < 8; i++)
    bytes[i] = (unsigned char)((length + files[_i].extra_length) >> (8 * i));
  memcpy(bytes + 8, files[_i].header, length + 1);
  assert_ok(file_replace(path, 0600, bytes, 8 + length + 8));

  const clgen_tensor tensor = clgen_tensor_make(7, CLGEN_F32, 1, (int64_t[]){2});
  clgen_safetensors *file = NULL;
  clgen_array array;
  clgen_status status = clgen_safetensors_open(path, &file);
  if (status == CLGEN_OK)
    status = clgen_safetensors_read(file, &tensor, &array);
  clgen_safetensors_destroy(file);
  ck_assert_int_eq(status, files[_i].message ? CLGEN_INVALID : CLGEN_OK);
  if (files[_i].message)
    ck_assert_msg(strstr(clgen_last_error(), files[_i].message), "%s", clgen_last_error());
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_unchecked_fixture(tests, create_file, remove_file);
  tcase_add_test(tests, tensors_come_back_aligned);
  tcase_add_test(tests, a_refused_save_keeps_the_old_file);
  add_table_test(tests, headers_are_checked, files);
}
