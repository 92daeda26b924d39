/* One small graph, y = x + w * w with a constant row w, for tests of the runtime. */
#ifndef TESTS_SRC_FIXTURE_H
#define TESTS_SRC_FIXTURE_H

#include <string.h>

#include "clgen_opencl.h"
#include "tests/support/suite.h"

enum { X = 10, W = 11, SQUARES = 12, Y = 13 };
enum { ROWS = 8, COLUMNS = 64, ELEMENTS = ROWS * COLUMNS, BYTES = ELEMENTS * sizeof(float) };

/* Fails the test unless the call returns `status` with `words` in its message. */
#define assert_refused(call, status, words)                                                        \
  ck_assert_msg((call) == (status) && strstr(clgen_last_error(), words), "%s: %s", #call,          \
                clgen_last_error())

typedef struct {
  int64_t output_stride; /* between the rows of y; 0 for no gaps */
  bool has_extent;       /* the number of rows is run-time extent 1 */
} Variant;

typedef struct {
  clgen_graph *graph;
  const clgen_partition *partition;
  clgen_device *device;
  clgen_compiled *compiled;
  clgen_constants *constants; /* of seed 0 */
  clgen_stream *stream;
  clgen_argument x, y; /* x holds its values, and y's buffer is twice as large as y */
} Fixture;

/* Opened once and kept, since that saves building the same kernels for each test. */
clgen_device *fixture_device(void);
/* Sets only the graph and the partition. */
Fixture fixture_graph(Variant variant);
/* These two return the status, so that any thread can call them. */
clgen_status fixture_prepare(Fixture *fixture, clgen_device *device, clgen_compiled *compiled);
clgen_status fixture_constants(const Fixture *fixture, int seed, clgen_constants **constants);
/* All of it, on the shared device. */
Fixture fixture_create(Variant variant);
/* Leaves the device. */
void fixture_destroy(Fixture *fixture);

/* Small integers, so that every result is exact. */
void fixture_x(float x[ELEMENTS]);
void fixture_w(int seed, float w[COLUMNS]);
bool fixture_is_right(const float *y, int rows, int stride, int seed);
/* Executes on x and y as they stand, waits, and checks every row of a y without gaps. */
bool fixture_runs(const Fixture *fixture, const clgen_constants *constants, int seed);

/* A new folder, and the removal of one that holds only files. */
const char *scratch_folder(void);
void scratch_folder_remove(const char *folder);

#endif
