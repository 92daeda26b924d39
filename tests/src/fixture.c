#include "tests/src/fixture.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

clgen_device *fixture_device(void) {
  static clgen_device *device;
  if (!device)
    assert_ok(clgen_device_open(NULL, &device));
  return device;
}

static void add_op(clgen_graph *graph, const char *kind, clgen_tensor a, clgen_tensor b,
                   clgen_tensor result) {
  const clgen_op op = {.kind = kind,
                       .inputs = (clgen_tensor[]){a, b},
                       .input_count = 2,
                       .outputs = &result,
                       .output_count = 1,
                       .id = result.id};
  assert_ok(clgen_graph_add(graph, &op));
}

Fixture fixture_graph(Variant variant) {
  const int64_t dims[] = {ROWS, COLUMNS};
  clgen_tensor x = clgen_tensor_make(X, CLGEN_F32, 2, dims);
  clgen_tensor w = clgen_tensor_make(W, CLGEN_F32, 1, &dims[1]);
  clgen_tensor y = clgen_tensor_make(Y, CLGEN_F32, 2, dims);
  const clgen_tensor squares = clgen_tensor_make(SQUARES, CLGEN_F32, 1, &dims[1]);
  w.property = CLGEN_CONSTANT;
  x.extents[0] = y.extents[0] = variant.has_extent;
  y.strides[0] = variant.output_stride ? variant.output_stride : COLUMNS;
  y.strides[1] = 1;

  Fixture fixture = {.x.id = X, .y.id = Y};
  size_t count;
  assert_ok(clgen_graph_create(&fixture.graph));
  add_op(fixture.graph, "Multiply", w, w, squares);
  add_op(fixture.graph, "Add", x, squares, y);
  assert_ok(clgen_graph_partition(fixture.graph, CLGEN_POLICY_FUSION, &fixture.partition, &count));
  ck_assert_uint_eq(count, 1);
  return fixture;
}

static clgen_status upload(clgen_device *device, const float *values, size_t bytes,
                           clgen_buffer **buffer) {
  const clgen_status status = clgen_buffer_create(device, bytes, buffer);
  return status ? status : clgen_buffer_write(*buffer, 0, values, bytes);
}

clgen_status fixture_constants(const Fixture *fixture, int seed, clgen_constants **constants) {
  float values[COLUMNS];
  fixture_w(seed, values);
  clgen_argument w = {.id = W};
  clgen_status status = upload(fixture->device, values, sizeof values, &w.buffer);
  if (!status)
    status = clgen_constants_create(fixture->compiled, &w, 1, constants);
  clgen_buffer_destroy(w.buffer);
  return status;
}

clgen_status fixture_prepare(Fixture *fixture, clgen_device *device, clgen_compiled *compiled) {
  float x[ELEMENTS];
  fixture_x(x);
  fixture->device = device;
  fixture->compiled = compiled;
  clgen_status status = CLGEN_OK;
  if (!compiled)
    status = clgen_compile(device, fixture->partition, NULL, &fixture->compiled);
  if (!status)
    status = fixture_constants(fixture, 0, &fixture->constants);
  if (!status)
    status = clgen_stream_from_opencl(fixture->compiled, NULL, &fixture->stream);
  if (!status)
    status = upload(device, x, BYTES, &fixture->x.buffer);
  return status ? status : clgen_buffer_create(device, (size_t)2 * BYTES, &fixture->y.buffer);
}

Fixture fixture_create(Variant variant) {
  Fixture fixture = fixture_graph(variant);
  assert_ok(fixture_prepare(&fixture, fixture_device(), NULL));
  return fixture;
}

/* In the order of making, which is the one that a caller would fear. */
void fixture_destroy(Fixture *fixture) {
  clgen_graph_destroy(fixture->graph);
  clgen_compiled_destroy(fixture->compiled);
  clgen_constants_destroy(fixture->constants);
  clgen_stream_destroy(fixture->stream);
  clgen_buffer_destroy(fixture->x.buffer);
  clgen_buffer_destroy(fixture->y.buffer);
}

void fixture_x(float x[ELEMENTS]) {
  for (int i = 0; i < ELEMENTS; i++)
    x[i] = (float)(i - 100);
}

void fixture_w(int seed, float w[COLUMNS]) {
  for (int i = 0; i < COLUMNS; i++)
    w[i] = (float)(i + 1 + seed);
}

bool fixture_is_right(const float *y, int rows, int stride, int seed) {
  float x[ELEMENTS], w[COLUMNS];
  fixture_x(x);
  fixture_w(seed, w);
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < COLUMNS; column++)
      if (y[row * stride + column] != x[row * COLUMNS + column] + w[column] * w[column])
        return false;
  return true;
}

bool fixture_runs(const Fixture *fixture, const clgen_constants *constants, int seed) {
  float y[ELEMENTS];
  const clgen_argument arguments[] = {fixture->x, fixture->y};
  return !clgen_execute(fixture->stream, constants, arguments, 2) &&
         !clgen_stream_wait(fixture->stream) &&
         !clgen_buffer_read(fixture->y.buffer, fixture->y.offset, y, BYTES) &&
         fixture_is_right(y, ROWS, COLUMNS, seed);
}

const char *scratch_folder(void) {
  static char folder[PATH_MAX];
  const char *parent = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/clgen-test-XXXXXX", parent ? parent : "/tmp");
  ck_assert_ptr_nonnull(mkdtemp(folder));
  return folder;
}

void scratch_folder_remove(const char *folder) {
  DIR *files = opendir(folder);
  if (!files)
    return;
  for (const struct dirent *file; (file = readdir(files));)
    unlinkat(dirfd(files), file->d_name, 0);
  closedir(files);
  rmdir(folder);
}
