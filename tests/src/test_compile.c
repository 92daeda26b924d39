/* Compiling, saving and loading, and the short way. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/compiled.h"
#include "src/file.h"
#include "src/program_file.h"
#include "tests/src/fixture.h"
#include "tests/src/mock.h"

static void reset(void) {
  mock = (Mock){0};
}

START_TEST(a_tensor_past_the_limit_is_refused_by_name) {
  Fixture f = fixture_graph((Variant){.output_stride = (int64_t)100 * COLUMNS});
  mock.max_buffer_bytes = (cl_ulong)2 * BYTES;
  assert_ok(clgen_device_open(NULL, &f.device));
  assert_refused(clgen_compile(f.device, f.partition, NULL, &f.compiled), CLGEN_UNSUPPORTED,
                 "tensor 13 needs");
  clgen_device_destroy(f.device);
  fixture_destroy(&f);
}
END_TEST

START_TEST(kernels_shrink_to_the_groups_that_they_can_have) {
  Fixture f = fixture_graph((Variant){0});
  clgen_device *device;
  assert_ok(clgen_device_open(NULL, &device));
  device->compute_capability = 0; /* NVIDIA's answer is not asked for */
  assert_ok(target_named("portable", &device->target));
  mock.kernel_threads = 3;
  assert_ok(fixture_prepare(&f, device, NULL));
  ck_assert_int_eq(f.compiled->target.max_threads, 2);
  ck_assert(fixture_runs(&f, f.constants, 0));
  clgen_device_destroy(device);
  fixture_destroy(&f);
}
END_TEST

START_TEST(a_target_needs_no_device) {
  Fixture f = fixture_graph((Variant){0});
  char *text;
  mock.has_no_platform = true;
  for (size_t stage = 0; clgen_stage_name(stage); stage++) {
    assert_ok(clgen_inspect("portable", f.partition, NULL, clgen_stage_name(stage), &text));
    ck_assert_uint_gt(strlen(text), 0);
    clgen_free(text);
  }
  assert_refused(clgen_inspect("portable", f.partition, NULL, "abacus", &text), CLGEN_INVALID,
                 "the stages are");
  assert_ok(clgen_compile_for_target("sm_80", f.partition, NULL, &f.compiled));
  ck_assert_ptr_nonnull(strstr(clgen_compiled_source(f.compiled), "kernel"));
  assert_refused(clgen_stream_create(f.compiled, &f.stream), CLGEN_INVALID, "without a device");
  fixture_destroy(&f);
}
END_TEST

static const char *save(const Fixture *fixture, const char *folder) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/saved", folder);
  assert_ok(clgen_compiled_save(fixture->compiled, path));
  return path;
}

START_TEST(a_saved_partition_loads_only_where_it_fits) {
  Fixture f = fixture_create((Variant){0}), g = fixture_graph((Variant){0});
  Fixture strided = fixture_graph((Variant){.output_stride = COLUMNS + 1});
  const char *folder = scratch_folder(), *path = save(&f, folder);
  clgen_device *device;
  clgen_compiled *loaded;
  assert_ok(clgen_device_open(NULL, &device));
  mock.source_builds = 0;
  assert_ok(clgen_compiled_load(device, g.partition, NULL, path, &loaded));
  ck_assert_int_eq(mock.source_builds, 0);
  assert_ok(fixture_prepare(&g, device, loaded));
  ck_assert(fixture_runs(&g, g.constants, 0));
  assert_refused(clgen_compiled_load(device, strided.partition, NULL, path, &loaded),
                 CLGEN_UNSUPPORTED, "another partition");
  clgen_device_destroy(device);

  mock.driver = "0.1-abacus";
  assert_ok(clgen_device_open(NULL, &device));
  assert_refused(clgen_compiled_load(device, g.partition, NULL, path, &loaded), CLGEN_UNSUPPORTED,
                 "0.1-abacus");
  clgen_device_destroy(device);
  scratch_folder_remove(folder);
  fixture_destroy(&f);
  fixture_destroy(&g);
  fixture_destroy(&strided);
}
END_TEST

START_TEST(a_damaged_file_never_reaches_the_driver) {
  Fixture f = fixture_create((Variant){0});
  const char *folder = scratch_folder(), *path = save(&f, folder);
  clgen_compiled *loaded;
  char *bytes;
  size_t size;
  assert_ok(file_read(path, SIZE_MAX / 4, &bytes, &size));
  mock.binary_builds = 0;
  for (size_t place = 0; place < size; place += 1 + place / 4) {
    assert_ok(file_replace(path, 0600, bytes, place));
    assert_refused(clgen_compiled_load(f.device, f.partition, NULL, path, &loaded), CLGEN_INVALID,
                   path);
    bytes[place] ^= 0x10;
    assert_ok(file_replace(path, 0600, bytes, size));
    ck_assert(clgen_compiled_load(f.device, f.partition, NULL, path, &loaded) && !loaded);
    bytes[place] ^= 0x10;
  }
  ck_assert_int_eq(mock.binary_builds, 0);
  free(bytes);
  scratch_folder_remove(folder);
  fixture_destroy(&f);
}
END_TEST

START_TEST(the_short_way_checks_its_arrays) {
  Fixture f = fixture_graph((Variant){.output_stride = COLUMNS + 4});
  float x[ELEMENTS], w[COLUMNS], y[ELEMENTS];
  fixture_x(x);
  fixture_w(2, w);
  clgen_array arrays[] = {{Y, y, sizeof y}, {X, x, sizeof x}, {W, w, sizeof w}};
  assert_ok(clgen_run(NULL, f.graph, arrays, 3));
  ck_assert(fixture_is_right(y, ROWS, COLUMNS, 2));
  assert_refused(clgen_run(NULL, f.graph, arrays, 2), CLGEN_INVALID, "tensor 11 has no array");
  arrays[0].bytes--;
  assert_refused(clgen_run(NULL, f.graph, arrays, 3), CLGEN_INVALID, "tensor 13 has 2048 bytes");
  fixture_destroy(&f);
}
END_TEST

/* A graph of one op whose output is tensor Y, with the shape of its first input. */
static clgen_graph *graph_of(clgen_op op) {
  clgen_graph *graph;
  const clgen_tensor y = clgen_tensor_make(Y, CLGEN_F32, op.inputs->rank, op.inputs->dims);
  op.outputs = &y;
  op.output_count = 1;
  assert_ok(clgen_graph_create(&graph));
  assert_ok(clgen_graph_add(graph, &op));
  return graph;
}

static Fixture stream_of(clgen_op op) {
  Fixture f = {.graph = graph_of(op), .device = fixture_device()};
  size_t count;
  assert_ok(clgen_graph_partition(f.graph, CLGEN_POLICY_FUSION, &f.partition, &count));
  assert_ok(clgen_compile(f.device, f.partition, NULL, &f.compiled));
  assert_ok(clgen_stream_create(f.compiled, &f.stream));
  return f;
}

START_TEST(empty_tensors_need_no_buffer) {
  const clgen_tensor x = clgen_tensor_make(X, CLGEN_F32, 2, (int64_t[]){0, 3});
  Fixture f = stream_of((clgen_op){.kind = "ReLU", .inputs = &x, .input_count = 1});
  assert_ok(clgen_execute(f.stream, NULL, NULL, 0));
  assert_ok(clgen_stream_wait(f.stream));
  assert_ok(clgen_run(f.device, f.graph, NULL, 0));
  fixture_destroy(&f);
}
END_TEST

START_TEST(a_host_scalar_is_read_at_each_execution) {
  clgen_tensor inputs[] = {clgen_tensor_make(X, CLGEN_F32, 1, (int64_t[]){1}),
                           clgen_tensor_make(W, CLGEN_F32, 0, NULL)};
  inputs[1].property = CLGEN_HOST_SCALAR;
  Fixture f = stream_of((clgen_op){.kind = "Multiply", .inputs = inputs, .input_count = 2});
  float scale, y;
  assert_ok(clgen_buffer_create(f.device, 32, &f.x.buffer));
  assert_ok(clgen_buffer_write(f.x.buffer, 0, &(float){3}, sizeof y));
  clgen_argument arguments[] = {
      {X, f.x.buffer, 0, NULL}, {Y, f.x.buffer, 16, NULL}, {W, NULL, 0, &scale}};
  for (int round = 0; round < 3; round++) {
    scale = (float)round;
    assert_ok(clgen_execute(f.stream, NULL, arguments, 3));
    assert_ok(clgen_buffer_read(f.x.buffer, 16, &y, sizeof y));
    ck_assert_float_eq(y, 3 * scale);
  }
  arguments[2].scalar = NULL;
  assert_refused(clgen_execute(f.stream, NULL, arguments, 3), CLGEN_INVALID, "host scalar");
  fixture_destroy(&f);
}
END_TEST

/* Only the outermost dimension can shrink without changing what a tag means. */
static const struct {
  const char *format;
  clgen_layout_kind shrunk;
} tags[] = {{"ab", CLGEN_LAYOUT_FORMAT}, {"ba", CLGEN_LAYOUT_STRIDED}, {"Ba4b", CLGEN_LAYOUT_ANY}};

START_TEST(a_shorter_extent_moves_no_element) {
  clgen_tensor x = clgen_tensor_make(X, CLGEN_F32, 2, (int64_t[]){ROWS, COLUMNS}), present;
  x.extents[0] = 1;
  x.layout = CLGEN_LAYOUT_FORMAT;
  snprintf(x.format, sizeof x.format, "%s", tags[_i].format);
  Fixture f = stream_of((clgen_op){.kind = "ReLU", .inputs = &x, .input_count = 1});
  assert_ok(clgen_stream_set_extent(f.stream, 1, 3));
  assert_ok(clgen_stream_tensor(f.stream, X, &present));
  ck_assert(present.dims[0] == 3 && present.layout == tags[_i].shrunk);
  ck_assert(present.layout != CLGEN_LAYOUT_STRIDED || present.strides[1] == ROWS);
  fixture_destroy(&f);
}
END_TEST

static float leaky_relu_of_minus_one(float alpha) {
  const clgen_tensor x = clgen_tensor_make(X, CLGEN_F32, 1, (int64_t[]){1});
  const clgen_attribute slope = {.name = "alpha", .type = CLGEN_ATTRIBUTE_FLOAT, .real = alpha};
  clgen_graph *graph = graph_of((clgen_op){.kind = "LeakyReLU",
                                           .inputs = &x,
                                           .input_count = 1,
                                           .attributes = &slope,
                                           .attribute_count = 1});
  float y = 0;
  const clgen_array arrays[] = {{X, &(float){-1}, sizeof y}, {Y, &y, sizeof y}};
  assert_ok(clgen_run(fixture_device(), graph, arrays, 2));
  clgen_graph_destroy(graph);
  return y;
}

START_TEST(graphs_that_differ_in_an_attribute_share_no_program) {
  ck_assert_float_eq(leaky_relu_of_minus_one(0.25F), -0.25F);
  ck_assert_float_eq(leaky_relu_of_minus_one(0.25000003F), -0.25000003F);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, reset, NULL);
  tcase_add_test(tests, a_tensor_past_the_limit_is_refused_by_name);
  tcase_add_test(tests, kernels_shrink_to_the_groups_that_they_can_have);
  tcase_add_test(tests, a_target_needs_no_device);
  tcase_add_test(tests, a_saved_partition_loads_only_where_it_fits);
  tcase_add_test(tests, a_damaged_file_never_reaches_the_driver);
  tcase_add_test(tests, the_short_way_checks_its_arrays);
  tcase_add_test(tests, empty_tensors_need_no_buffer);
  tcase_add_test(tests, a_host_scalar_is_read_at_each_execution);
  add_table_test(tests, a_shorter_extent_moves_no_element, tags);
  tcase_add_test(tests, graphs_that_differ_in_an_attribute_share_no_program);
}
