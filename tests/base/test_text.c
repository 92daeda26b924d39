#include <string.h>

#include "base/text.h"
#include "tests/support/suite.h"

static Status check_text(void *arena) {
  ck_assert_str_eq(snake_case(arena, "BiasAdd"), "bias_add");
  ck_assert_str_eq(float_text(arena, 0.1F), "0.1");
  const char *comment = comment_safe(arena, "a */ b\nc");
  ck_assert_ptr_null(strstr(comment, "*/"));
  ck_assert_ptr_null(strchr(comment, '\n'));
  return CLGEN_OK;
}

START_TEST(text_is_fit_for_kernel_source) {
  Arena arena = {0};
  assert_ok(arena_guard(&arena, check_text, &arena));
  arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, text_is_fit_for_kernel_source);
}
