/* Each allocation and each OpenCL call of a scenario fails in turn. The library must give a status
 * and a message or do without, work when asked again, and leak nothing. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "tests/src/fixture.h"
#include "tests/src/mock.h"

/* Check's own assertions allocate, so scenarios only note what went wrong. */
static const char *problem;
static int reported_failures;
static Fixture fixture;
static char saved_path[PATH_MAX];

#define EXPECT(condition)                                                                          \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      problem = #condition;                                                                        \
      return;                                                                                      \
    }                                                                                              \
  } while (0)

#define STEP(call)                                                                                 \
  do {                                                                                             \
    error_set("%s", "");                                                                           \
    if ((call) != CLGEN_OK) {                                                                      \
      reported_failures++;                                                                         \
      EXPECT(mock.failed &&*clgen_last_error());                                                   \
      EXPECT((call) == CLGEN_OK);                                                                  \
    }                                                                                              \
  } while (0)

static void open_and_transfer(void) {
  enum { SIZE = 5 << 20 };
  static char data[SIZE];
  clgen_device *device;
  clgen_buffer *buffer, *wrapped;
  clgen_pinned *pinned;
  STEP(clgen_device_open(NULL, &device));
  STEP(clgen_buffer_create(device, SIZE, &buffer));
  STEP(clgen_buffer_from_opencl(device, clgen_buffer_opencl_memory(buffer), &wrapped));
  STEP(clgen_pinned_create(device, 100, &pinned));
  const char sent = ++data[SIZE - 1];
  STEP(clgen_buffer_write(buffer, 0, data, SIZE));
  data[SIZE - 1] = 0;
  STEP(clgen_buffer_read(wrapped, 0, data, SIZE));
  EXPECT(data[SIZE - 1] == sent);
  clgen_device_destroy(device);
  clgen_buffer_destroy(buffer);
  clgen_buffer_destroy(wrapped);
  clgen_pinned_destroy(pinned);
}

static void compile_and_save(void) {
  const int countdown = mock.countdown;
  clgen_device *device;
  clgen_compiled *compiled, *loaded;
  char *text;
  mock.countdown = 0;
  STEP(clgen_device_open(NULL, &device));
  mock.countdown = countdown;
  STEP(clgen_compile(device, fixture.partition, NULL, &compiled));
  STEP(clgen_compiled_save(compiled, saved_path));
  STEP(clgen_compiled_load(device, fixture.partition, NULL, saved_path, &loaded));
  STEP(clgen_inspect("portable", fixture.partition, NULL, "decompose", &text));
  clgen_free(text);
  clgen_compiled_destroy(compiled);
  clgen_compiled_destroy(loaded);
  clgen_device_destroy(device);
}

static void execute(void) {
  clgen_constants *constants;
  clgen_stream *stream;
  clgen_launch_time time;
  cl_event first, second;
  float y[ELEMENTS];
  const clgen_argument misaligned[] = {fixture.x, {Y, fixture.y.buffer, 4, NULL}};
  STEP(fixture_constants(&fixture, 3, &constants));
  STEP(clgen_stream_create(fixture.compiled, &stream));
  STEP(clgen_buffer_fill(fixture.y.buffer, 0, 0, BYTES));
  STEP(clgen_execute_opencl(stream, fixture.constants, misaligned, 2, NULL, 0, &first));
  STEP(clgen_execute_profiled(stream, fixture.constants, misaligned, 2, &time));
  STEP(clgen_execute_opencl(stream, constants, misaligned, 2, &first, 1, &second));
  STEP(clgen_stream_wait(stream));
  STEP(clgen_buffer_read(fixture.y.buffer, 4, y, BYTES));
  EXPECT(fixture_is_right(y, ROWS, COLUMNS, 3));
  clReleaseEvent(first);
  clReleaseEvent(second);
  clgen_stream_destroy(stream);
  clgen_constants_destroy(constants);
}

static void run_the_short_way(void) {
  float x[ELEMENTS], w[COLUMNS], y[ELEMENTS] = {0};
  fixture_x(x);
  fixture_w(5, w);
  const clgen_array arrays[] = {{X, x, sizeof x}, {W, w, sizeof w}, {Y, y, sizeof y}};
  STEP(clgen_run(fixture.device, fixture.graph, arrays, 3));
  EXPECT(fixture_is_right(y, ROWS, COLUMNS, 5));
}

static const struct {
  void (*run)(void);
  bool caches_on_disk;
} scenarios[] = {{open_and_transfer, true},
                 {compile_and_save, false},
                 {compile_and_save, true},
                 {execute, true},
                 {run_the_short_way, true}};

START_TEST(every_failure_is_survived) {
  const char *folder = scratch_folder();
  snprintf(saved_path, sizeof saved_path, "%s/saved", folder);
  setenv("CLGEN_CACHE_DIR", scenarios[_i].caches_on_disk ? folder : "", 1);
  fixture = fixture_create((Variant){0});
  problem = NULL;
  reported_failures = 0;
  scenarios[_i].run(); /* fills whatever lasts from one run to the next */
  Mock seen = {.failed = ""};
  for (int turn = 1; seen.failed; turn++) {
    mock = (Mock){.countdown = turn, .has_own_memory = true};
    scenarios[_i].run();
    seen = mock;
    mock.countdown = 0;
    ck_assert_msg(!problem, "after %s failed: not %s: %s", seen.failed, problem,
                  clgen_last_error());
    ck_assert_msg(!seen.allocations && !seen.handles,
                  "after %s failed in turn %d: %d allocations and %d handles leaked", seen.failed,
                  turn, seen.allocations, seen.handles);
  }
  ck_assert_int_gt(reported_failures, 10);
  fixture_destroy(&fixture);
  scratch_folder_remove(folder);
}
END_TEST

void add_tests(TCase *tests) {
  setenv("CLGEN_TARGET", "portable", 1); /* a failed probe would change the target midway */
  add_table_test(tests, every_failure_is_survived, scenarios);
}
