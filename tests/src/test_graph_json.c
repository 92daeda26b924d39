/* Reading and writing graph files. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/file.h"
#include "tests/ir/literal_ops.h"

/* The tests write ' for ". */
static clgen_status parse(const char *text, clgen_graph **graph) {
  char *json = strdup(text);
  ck_assert_ptr_nonnull(json);
  for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
    *quote = '"';
  const clgen_status status = clgen_graph_parse(json, strlen(json), graph);
  free(json);
  return status;
}

#define DOCUMENT(top, op, tensor)                                                                  \
  "{" top "'graph': [{" op "'kind': 'ReLU', 'inputs': [{" tensor "'id': 1, 'dtype': 'f16'}],\r\n"  \
  "'outputs': [{'id': 2, 'dtype': 'f16', 'shape': [-9223372036854775808],"                         \
  "'stride': [-9223372036854775808], 'layout_type': 'undef', 'property_type': 'undef'}]}]}"
#define SHAPE "'shape': [2, 3], "

static const char *const ACCEPTED[] = {
    DOCUMENT("", "", SHAPE),
    "\xEF\xBB\xBF" DOCUMENT("", "'attrs': null, ", SHAPE),
    DOCUMENT("'new': [{}], 'clgen_format': 1, ", "'new': 1, ", SHAPE "'new': 'x', "),
};

START_TEST(harmless_differences_are_ignored) {
  clgen_graph *graph;
  const clgen_tensor *output;
  size_t count;
  assert_ok(parse(ACCEPTED[_i], &graph));
  assert_ok(clgen_graph_outputs(graph, &output, &count));
  ck_assert(count == 1 && output->type == CLGEN_F16 && output->rank == 2);
  ck_assert(output->dims[1] == 3 && output->strides[0] == 3 && output->strides[1] == 1);
  clgen_graph_destroy(graph);
}
END_TEST

static const char *const REFUSED[][2] = {
    {"", "not valid JSON at line 1"},
    {"[]", "no \"graph\" key"},
    {"{'graph': [3]}", "entry 0 of \"graph\" has no \"kind\""},
    {DOCUMENT("'clgen_format': 2, ", "", SHAPE), "clgen_format 2, but this clgen reads up to 1"},
    {DOCUMENT("'fpmath_mode': 'fast', ", "", SHAPE), "unknown fpmath_mode \"fast\""},
    {DOCUMENT("", "'id': -1, ", SHAPE), "\"id\" must be an integer that is not negative"},
    {DOCUMENT("", "'attrs': {'a': {'value': 1}}, ", SHAPE), "attribute a has no known \"type\""},
    {DOCUMENT("", "", "'shape': [1.5], "), "op 0 (ReLU): tensor 1: \"shape\" must hold integers"},
    {DOCUMENT("", "", "'shape': [2, -7], "), "dimension 1 is negative"},
    {DOCUMENT("", "", "'shape': [1,1,1,1,1,1,1,1,1,1,1,1,1], "), "the limit is 12"},
    {DOCUMENT("", "", SHAPE "'stride': [1], "), "\"stride\" and \"shape\" differ in length"},
    {DOCUMENT("", "", SHAPE SHAPE), "duplicate object key"},
};

START_TEST(bad_files_are_explained) {
  clgen_graph *graph = NULL;
  ck_assert_int_ne(parse(REFUSED[_i][0], &graph), CLGEN_OK);
  assert_contains(clgen_last_error(), REFUSED[_i][1]);
  ck_assert_ptr_null(graph);
}
END_TEST

static void make_temporary(char *path) {
  const int descriptor = mkstemp(path);
  ck_assert_int_ge(descriptor, 0);
  close(descriptor);
}

static bool file_has(const char *path, const char *part) {
  char *text;
  size_t size;
  assert_ok(file_read(path, SIZE_MAX / 2, &text, &size));
  const bool has = strstr(text, part);
  free(text);
  return has;
}

START_TEST(saving_loses_nothing) {
  const clgen_tensor input = {SHAPED(UINT64_MAX, BF16, 8, 3), .strides = {5, 1}, .extents = {2},
                              .property = CLGEN_CONSTANT};
  const clgen_op ops[2] = {{"Clamp", &input, 1, OUTPUTS(OPEN(1)), .name = "a \"b\"\n*/",
                            WITH(A_FLOAT("min", 0.1F), A_FLOAT("max", INFINITY))}};
  char path[] = "graph-XXXXXX";
  make_temporary(path);
  clgen_graph *graph;
  assert_ok(describe(ops, &graph));
  assert_ok(clgen_graph_set_fpmath_mode(graph, CLGEN_FPMATH_TF32, true));
  assert_ok(clgen_graph_save(graph, path));
  clgen_graph_destroy(graph);
  assert_ok(clgen_graph_load(path, &graph));
  assert_ok(clgen_graph_save(graph, path));
  ck_assert(file_has(path, "\"clgen_format\": 1") && file_has(path, "\"tf32\""));
  unlink(path);

  const clgen_partition *partition;
  size_t count;
  assert_ok(clgen_graph_partition(graph, CLGEN_POLICY_FUSION, &partition, &count));
  ck_assert_str_eq(partition->ops->name, ops->name);
  ck_assert(partition->ops->attributes[0].real == 0.1F &&
            isinf(partition->ops->attributes[1].real));
  const clgen_tensor *loaded = partition->inputs;
  ck_assert(loaded->id == input.id && loaded->type == input.type && loaded->strides[0] == 5);
  ck_assert(loaded->property == CLGEN_CONSTANT && loaded->extents[0] == 2);
  clgen_graph_destroy(graph);
}
END_TEST

#define POOL(rounding)                                                                             \
  {                                                                                                \
    "MaxPool", INPUTS(F32(0, 1, 4, 1)), OUTPUTS(OPEN(1)),                                          \
        WITH(SOME_INTS("kernel", 2), A_WORD("rounding_type", rounding))                            \
  }

static const struct {
  bool is_marked;
  clgen_op ops[2];
} VERSIONED[] = {{false, {POOL("ceil")}},
                 {true, {POOL("ceil_torch")}},
                 {true, {{"Sin", INPUTS(F32(0, 4)), OUTPUTS(OPEN(1))}}}};

START_TEST(only_extensions_need_a_format_version) {
  char path[] = "graph-XXXXXX";
  make_temporary(path);
  clgen_graph *graph;
  assert_ok(describe(VERSIONED[_i].ops, &graph));
  assert_ok(clgen_graph_save(graph, path));
  ck_assert(file_has(path, "clgen_format") == VERSIONED[_i].is_marked);
  unlink(path);
  clgen_graph_destroy(graph);
}
END_TEST

static Status fail_halfway(FILE *stream, const void *text) {
  fputs(text, stream);
  return INVALID("halfway");
}

START_TEST(files_are_replaced_whole_or_not_at_all) {
  char path[] = "file-XXXXXX";
  make_temporary(path);
  assert_ok(file_replace(path, 0666, "old", 3));
  ck_assert_int_eq(file_replace_with(path, 0666, fail_halfway, "new"), CLGEN_INVALID);
  ck_assert(file_has(path, "old"));
  struct stat about;
  ck_assert(!stat(path, &about) && (about.st_mode & 0777) == 0600);
  char *text;
  size_t size;
  ck_assert_int_eq(file_read(path, 2, &text, &size), CLGEN_INVALID);
  unlink(path);
  ck_assert_int_eq(file_read(path, 2, &text, &size), CLGEN_IO_FAILURE);
  assert_contains(clgen_last_error(), path);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, harmless_differences_are_ignored, ACCEPTED);
  add_table_test(tests, bad_files_are_explained, REFUSED);
  tcase_add_test(tests, saving_loses_nothing);
  add_table_test(tests, only_extensions_need_a_format_version, VERSIONED);
  tcase_add_test(tests, files_are_replaced_whole_or_not_at_all);
}
