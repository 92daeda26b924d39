/* The tools as users run them: from a shell, in a scratch folder. They are found through PATH, and
 * $examples names the folder of example graphs. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/file.h"
#include "tests/support/suite.h"

/* relu(x + y): x has gaps between its rows, y has a zero stride, and the result is column-major. */
static const char strided_graph[] =
    "{\"graph\": ["
    "{\"kind\": \"Add\", \"name\": \"a \\\"quoted\\\" */ name\\n\", \"inputs\": ["
    "{\"id\": 0, \"dtype\": \"f32\", \"shape\": [2, 3], \"stride\": [5, 1]},"
    "{\"id\": 1, \"dtype\": \"f32\", \"shape\": [2, 3], \"stride\": [0, 1]}],"
    "\"outputs\": [{\"id\": 2, \"dtype\": \"f32\", \"layout_type\": \"any\"}]},"
    "{\"kind\": \"ReLU\", \"inputs\": [{\"id\": 2, \"dtype\": \"f32\", \"layout_type\": \"any\"}],"
    "\"outputs\": [{\"id\": 3, \"dtype\": \"f32\", \"shape\": [2, 3], \"stride\": [1, 4]}]}]}";

static const char wildcard_graph[] =
    "{\"graph\": [{\"kind\": \"Wildcard\","
    "\"inputs\": [{\"id\": 0, \"dtype\": \"f32\", \"shape\": [4]}],"
    "\"outputs\": [{\"id\": 1, \"dtype\": \"f32\", \"shape\": [4]}]}]}";

static char folder[] = "/tmp/clgen-tools-XXXXXX";
static char *output, *errors;

static clgen_tensor matrix(uint64_t id) {
  return clgen_tensor_make(id, CLGEN_F32, 2, (int64_t[]){2, 3});
}

/* The exit status. What the command printed is left in `output` and `errors`. */
static int shell(const char *command) {
  char line[1024];
  snprintf(line, sizeof line, "(%s) >.output 2>.errors", command);
  const int status = system(line); /* NOLINT(cert-env33-c): a shell is the point */
  size_t size = 0;
  free(output);
  free(errors);
  assert_ok(file_read(".output", 1 << 24, &output, &size));
  assert_ok(file_read(".errors", 1 << 24, &errors, &size));
  ck_assert_msg(WIFEXITED(status), "%s did not exit", command);
  return WEXITSTATUS(status);
}

static void enter_folder(void) {
  ck_assert(mkdtemp(folder) && chdir(folder) == 0);
  assert_ok(file_replace("strided.json", 0600, strided_graph, strlen(strided_graph)));
  assert_ok(file_replace("wildcard.json", 0600, wildcard_graph, strlen(wildcard_graph)));
  float x[] = {1, -2, 3, -4, 5, -60};
  float y[] = {10, 1, 20, 10, 1, 20};
  const clgen_tensor tensors[] = {matrix(0), matrix(1)};
  const clgen_array arrays[] = {{0, x, sizeof x}, {1, y, sizeof y}};
  assert_ok(clgen_safetensors_save("in.safetensors", tensors, arrays, 2));
  assert_ok(clgen_safetensors_save("half.safetensors", tensors, arrays, 1));
}

static void leave_folder(void) {
  ck_assert_int_eq(shell("rm -f ./*"), 0);
  ck_assert(unlink(".output") == 0 && unlink(".errors") == 0 && rmdir(folder) == 0);
  free(output);
  free(errors);
}

static const char *const runs[] = {
    "clgen-run strided.json --inputs in.safetensors --outputs out.safetensors",
    "clgen-run strided.json --inputs in.safetensors --outputs out.safetensors --policy debug"};

START_TEST(run_honours_strides) {
  unlink("out.safetensors");
  ck_assert_msg(shell(runs[_i]) == 0, "%s", errors);
  const float expected[] = {11, 0, 23, 6, 6, 0};
  const clgen_tensor result = matrix(3);
  clgen_safetensors *file = NULL;
  clgen_array array;
  assert_ok(clgen_safetensors_open("out.safetensors", &file));
  assert_ok(clgen_safetensors_read(file, &result, &array));
  for (int i = 0; i < 6; i++)
    ck_assert_float_eq(((const float *)array.values)[i], expected[i]);
  clgen_safetensors_destroy(file);
}
END_TEST

static const struct {
  const char *command, *printed;
} successes[] = {
    {"linear_relu", "7.5 0\n16.5 0\n"},
    {"clgen-run --help", "Examples:"},
    {"clgen-dump --version", "clgen-dump (clgen) " PACKAGE_VERSION},
    {"clgen-bench --list-devices", "0: "},
    {"clgen-run strided.json", "output 3: f32 2x3\n"},
    {"clgen-run \"$examples/matmul_any_rows.json\" --extent 1=3", "output 2: f16 3x512\n"},
    {"for s in 1 2; do clgen-run strided.json --seed $s --outputs $s; done && ! cmp -s 1 2 &&"
     "clgen-run strided.json --seed 1 --outputs 3 && cmp 1 3 && echo seeded",
     "seeded"},
    {"CLGEN_DEVICE=absent clgen-dump strided.json", "kernel"},
    {"clgen-dump strided.json --json --policy debug", "\"partitions\": 2,"},
    {"CLGEN_TARGET=sm_80 clgen-dump strided.json --json", "\"target\": \"sm_80\""},
    {"clgen-dump --reorder 16x16x16 16a16b16c 16c16a16b", "to   f32 256x16 ba"},
    {"clgen-dump --reorder 4x6x5 abc cab | sed 1,6d >a && clgen-dump --reorder 24x5 ab ba |"
     "sed 1,6d | cmp - a && echo shared",
     "shared"},
    {"clgen-dump --reorder 2x3 ab aB4b --svg map.svg && cat map.svg", "(8 of 8 places)"},
    {"clgen-bench --reorder 2x20x3 abc aBc16b --to-type bf16 --seconds 0.001 --json", "median_us"},
    {"clgen-dump wildcard.json --json", "\"unsupported_ops\": 1,"},
    {"clgen-dump wildcard.json", "Partition 0 is unsupported"},
    {"clgen-dump strided.json --dot", "label=\"Add\\na \\\"quoted\\\" */ name \""},
    {"for s in $(clgen-dump --list-stages); do clgen-dump strided.json --stage $s >stage &&"
     "test -s stage || exit; echo shown; done",
     "shown\nshown\n"},
    {"clgen-dump \"$examples/conv_bias_relu_add.json\" --json", "\"kernels\": 1,"},
    {"clgen-dump \"$examples/matmul_bias_gelu.json\" --json --target sm_90a", "\"kernels\": 1,"},
    {"clgen-dump \"$examples/matmul_bf16_4096.json\" --target sm_90a", "wgmma"},
    {"clgen-dump \"$examples/two_matmuls.json\" --json --target sm_90a --launch tasks",
     "\"launches\": 1,"},
    {"clgen-bench strided.json --seconds 0.001 --profile", "\n  kernel "},
    {"clgen-bench strided.json strided.json --seconds 0.001 --json | grep -c median_us", "2\n"},
    {"clgen-bench strided.json --seconds 0.001 --json --rotate", "\"copies\": 48829"},
    {"stray_write --stride 5 --byte 20 && echo an element", "an element"},
};

START_TEST(succeeds) {
  ck_assert_msg(shell(successes[_i].command) == 0, "%s: %s", successes[_i].command, errors);
  ck_assert_msg(strstr(output, successes[_i].printed), "%s: %.1000s", successes[_i].command,
                output);
}
END_TEST

static const struct {
  int status;
  const char *command, *message;
} failures[] = {
    {2, "clgen-run", "expected one graph file"},
    {2, "clgen-run strided.json --quick", "unknown option --quick"},
    {2, "clgen-run strided.json --outputs", "--outputs needs a value"},
    {2, "clgen-run strided.json --policy none", "\"none\" is not a value for --policy"},
    {2, "clgen-run strided.json --extent 9=1", "--extent"},
    {2, "clgen-run strided.json --seed 1x", "--seed"},
    {2, "clgen-dump strided.json --json=yes", "--json takes no value"},
    {2, "clgen-dump strided.json --json --dot", "choose one"},
    {2, "clgen-dump strided.json --stage none", "--list-stages"},
    {2, "clgen-dump strided.json --target sm_1", "sm_90a"},
    {2, "clgen-bench strided.json --seconds nan", "--seconds"},
    {2, "clgen-dump --reorder 2x ab ba", "expected a shape"},
    {2, "clgen-bench --reorder 2x3 ab", "two format tags"},
    {1, "clgen-dump --reorder 2x3 ab abc --svg kept", "no dimension 'c'"},
    {1, "trap '' XFSZ; ulimit -f 4; clgen-dump --reorder 20x30 ab ba --svg kept", "cannot write"},
    {1, "clgen-dump absent.json", "absent.json"},
    {1, "clgen-dump 'two\nlines'", "two lines"},
    {1, "head -c 99 strided.json >cut.json; clgen-dump cut.json", "not valid JSON"},
    {1, "clgen-dump strided.json >/dev/full", "cannot write"},
    {1, "clgen-bench strided.json absent.json", "absent.json"},
    {1, "clgen-run wildcard.json --outputs kept", "unsupported"},
    {1, "clgen-run strided.json --inputs half.safetensors --outputs kept", "tensor 1"},
    {1, "clgen-run strided.json --inputs strided.json --outputs kept", "not a safetensors file"},
    {1, "clgen-run strided.json --outputs absent/out", "absent/out"},
    {1, "clgen-run strided.json --extent 1=2", "no run-time extent 1"},
    {1, "clgen-run \"$examples/matmul_any_rows.json\" --extent 1=1025", "1024"},
    {1, "CLGEN_DEVICE=absent clgen-run strided.json --outputs kept", "absent"},
    {1, "stray_write --stride 5 --byte 12", "tensor 5: byte 12"},
    {1, "stray_write --stride 3 --byte 24", "tensor 5: byte 24"},
};

START_TEST(fails_with_one_line_and_no_output) {
  const char *command = failures[_i].command;
  assert_ok(file_replace("kept", 0600, "old", 3));
  ck_assert_msg(shell(command) == failures[_i].status, "%s: %s", command, errors);
  ck_assert_msg(strstr(errors, failures[_i].message), "%s: %s", command, errors);
  ck_assert_str_eq(strchr(errors, '\n'), "\n");
  ck_assert_str_eq(output, "");
  shell("cat kept");
  ck_assert_str_eq(output, "old");
}
END_TEST

START_TEST(a_cpu_is_called_one) {
  ck_assert_int_eq(shell("clgen-bench strided.json --seconds 0.001 --json"), 0);
  ck_assert((strstr(output, "\"is_gpu\": false") != NULL) == (strstr(errors, "is a CPU") != NULL));
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_unchecked_fixture(tests, enter_folder, leave_folder);
  add_table_test(tests, run_honours_strides, runs);
  add_table_test(tests, succeeds, successes);
  add_table_test(tests, fails_with_one_line_and_no_output, failures);
  tcase_add_test(tests, a_cpu_is_called_one);
}
