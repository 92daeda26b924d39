/* Every test program defines add_tests() and takes its main() from suite.c. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <check.h>

#include "clgen.h"

void add_tests(TCase *tests);

/* Runs `test` once for each row of an array; Check passes the row's number as `_i`. */
#define add_table_test(tests, test, rows)                                                          \
  tcase_add_loop_test(tests, test, 0, (int)(sizeof(rows) / sizeof *(rows)))

/* Fails the test, with the library's message, unless the call returns CLGEN_OK. */
#define assert_ok(call) ck_assert_msg((call) == CLGEN_OK, "%s: %s", #call, clgen_last_error())

#endif
