/* A host program whose locale writes 0,5. `make check` builds that locale in tests/locales. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/support/model.h"
#include "tests/support/suite.h"

/* The kernels of the graph, after it has been saved and loaded. */
static Status source_by_way_of_file(const Model *model, const char **source) {
  static const char PATH[] = "test_locale.json";
  clgen_graph *graph;
  const clgen_partition *partition;
  size_t count;
  TRY(model_partition(model, CLGEN_POLICY_FUSION, &graph, &partition, &count));
  TRY(clgen_graph_save(graph, PATH));
  clgen_graph_destroy(graph);
  TRY(clgen_graph_load(PATH, &graph));
  ck_assert_int_eq(remove(PATH), 0);
  TRY(clgen_graph_partition(graph, CLGEN_POLICY_FUSION, &partition, &count));
  clgen_compiled *compiled;
  TRY(clgen_compile_for_target("portable", partition, NULL, &compiled));
  *source = formatted(model->arena, "%s", clgen_compiled_source(compiled));
  clgen_compiled_destroy(compiled);
  clgen_graph_destroy(graph);
  return CLGEN_OK;
}

static Status compare_sources(void *arena) {
  Model model = {.arena = arena};
  model_add(&model, "Clamp [1200,8] min=0.375 max=1234.5; GELU _; Quantize _ scales=[0.1] >s8");
  const char *plain;
  const char *localized;
  TRY(source_by_way_of_file(&model, &plain));
  ck_assert_int_eq(setenv("LOCPATH", "tests/locales", 1), 0);
  ck_assert_msg(setlocale(LC_NUMERIC, "de_DE"), "the locale de_DE is missing");
  ck_assert_str_eq(localeconv()->decimal_point, ",");
  TRY(source_by_way_of_file(&model, &localized));
  ck_assert_ptr_nonnull(strstr(localized, "0.375"));
  ck_assert(!strcmp(plain, localized));
  return CLGEN_OK;
}

START_TEST(decimal_commas_change_nothing) {
  Arena arena = {0};
  assert_ok(arena_guard(&arena, compare_sources, &arena));
  arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, decimal_commas_change_nothing);
}
