#include "tests/support/suite.h"

#include <stdlib.h>

/* PoCL's compiler leaks a little. The runtime's own tests count OpenCL handles instead. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): LeakSanitizer's name
const char *__lsan_default_suppressions(void) {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\n";
}

int main(int argc, char **argv) {
  Suite *suite = suite_create(argc > 0 ? argv[0] : "clgen");
  TCase *tests = tcase_create("all");
  add_tests(tests);
  suite_add_tcase(suite, tests);

  SRunner *runner = srunner_create(suite);
  /* OpenCL drivers do not survive a fork. */
  srunner_set_fork_status(runner, CK_NOFORK);
  srunner_run_all(runner, CK_ENV);
  int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
