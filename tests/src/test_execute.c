/* Arguments, constants, extents and events. */
#include <stdalign.h>

#include "src/runner.h"
#include "tests/src/fixture.h"
#include "tests/src/mock.h"

#define EXECUTE(f, ...)                                                                            \
  clgen_execute((f).stream, (f).constants, (clgen_argument[]){__VA_ARGS__},                        \
                sizeof((clgen_argument[]){__VA_ARGS__}) / sizeof(clgen_argument))

static clgen_argument at(uint64_t id, clgen_buffer *buffer, size_t offset) {
  return (clgen_argument){.id = id, .buffer = buffer, .offset = offset};
}

START_TEST(two_sets_of_constants_share_a_stream) {
  Fixture f = fixture_create((Variant){0});
  clgen_constants *other;
  assert_ok(fixture_constants(&f, 7, &other));
  ck_assert(fixture_runs(&f, f.constants, 0));
  ck_assert(fixture_runs(&f, other, 7));
  ck_assert(fixture_runs(&f, f.constants, 0));
  clgen_constants_destroy(other);
  fixture_destroy(&f);
}
END_TEST

START_TEST(repeating_makes_only_the_launches) {
  Fixture f = fixture_create((Variant){0});
  ck_assert(fixture_runs(&f, f.constants, 0));
  mock = (Mock){0};
  const bool works = !EXECUTE(f, f.x, f.y) && !EXECUTE(f, f.y, f.x) && !clgen_stream_wait(f.stream);
  const Mock seen = mock;
  ck_assert(works);
  ck_assert_int_eq(seen.launches, 2);
  ck_assert_int_eq(seen.argument_calls + seen.allocation_calls + seen.handles + seen.reads, 0);
  f.y.offset = PLACE_ALIGNMENT;
  ck_assert(fixture_runs(&f, f.constants, 0));
  ck_assert_int_eq(mock.argument_calls, 1);
  fixture_destroy(&f);
}
END_TEST

/* A new buffer tends to get the address and the handle of the one just freed. */
START_TEST(a_new_buffer_is_never_taken_for_a_freed_one) {
  Fixture f = fixture_create((Variant){0});
  ck_assert(fixture_runs(&f, f.constants, 0));
  for (int round = 0; round < 4; round++) {
    clgen_buffer_destroy(f.y.buffer);
    assert_ok(clgen_buffer_create(f.device, BYTES, &f.y.buffer));
    mock.argument_calls = 0;
    ck_assert(fixture_runs(&f, f.constants, 0));
    ck_assert_int_eq(mock.argument_calls, 1);
  }
  fixture_destroy(&f);
}
END_TEST

START_TEST(bad_arguments_are_refused_before_any_launch) {
  Fixture f = fixture_create((Variant){0}), other = fixture_create((Variant){0});
  clgen_buffer *large = f.y.buffer;
  clgen_constants *constants;
  ck_assert(fixture_runs(&f, f.constants, 0));
  mock.launches = 0;
  assert_refused(EXECUTE(f, f.x), CLGEN_INVALID, "output tensor 13 is missing");
  assert_refused(EXECUTE(f, f.y, f.x, f.x), CLGEN_INVALID, "input tensor 10 is given twice");
  assert_refused(EXECUTE(f, at(X, NULL, 0), f.y), CLGEN_INVALID, "tensor 10 has no buffer");
  assert_refused(EXECUTE(f, at(X, f.x.buffer, 4), f.y), CLGEN_INVALID, "tensor 10 needs 2048");
  assert_refused(EXECUTE(f, f.x, at(Y, large, SIZE_MAX)), CLGEN_INVALID, "tensor 13 needs 2048");
  for (int again = 0; again < 2; again++)
    assert_refused(EXECUTE(f, at(X, large, BYTES - 4), f.y), CLGEN_INVALID,
                   "output tensor 13 overlaps input tensor 10");
  const clgen_argument good[] = {f.x, f.y};
  assert_refused(clgen_execute(f.stream, NULL, good, 2), CLGEN_INVALID, "tensor 11 is constant");
  assert_refused(clgen_execute(f.stream, other.constants, good, 2), CLGEN_INVALID, "another");
  assert_refused(clgen_constants_create(f.compiled, good, 2, &constants), CLGEN_INVALID,
                 "tensor 11 is missing");
  ck_assert_int_eq(mock.launches, 0);
  ck_assert(fixture_runs(&f, f.constants, 0));
  fixture_destroy(&f);
  fixture_destroy(&other);
}
END_TEST

static const size_t offsets[] = {0, 16, 4, 3};

START_TEST(a_listed_pair_runs_in_place) {
  Fixture f = fixture_create((Variant){0});
  const clgen_compiled_info *info = clgen_compiled_describe(f.compiled);
  ck_assert(info->in_place_count == 1 && info->in_place[0][0] == X && info->in_place[0][1] == Y);
  assert_ok(clgen_buffer_copy(f.y.buffer, offsets[_i], f.x.buffer, 0, BYTES));
  assert_ok(clgen_device_wait(f.device));
  Fixture shared = f;
  shared.x = at(X, f.y.buffer, offsets[_i]);
  shared.y = at(Y, f.y.buffer, offsets[_i]);
  ck_assert(fixture_runs(&shared, f.constants, 0));
  fixture_destroy(&f);
}
END_TEST

START_TEST(any_offset_leaves_gaps_and_neighbours_alone) {
  enum { STRIDE = COLUMNS + 4, POISON = 0x5a };
  Fixture f = fixture_create((Variant){.output_stride = STRIDE});
  uint8_t image[2 * BYTES];
  float y[ROWS * STRIDE];
  assert_ok(clgen_buffer_fill(f.y.buffer, 0, POISON, sizeof image));
  assert_ok(clgen_device_wait(f.device));
  assert_ok(EXECUTE(f, f.x, at(Y, f.y.buffer, offsets[_i])));
  assert_ok(clgen_stream_wait(f.stream));
  assert_ok(clgen_buffer_read(f.y.buffer, 0, image, sizeof image));
  memcpy(y, image + offsets[_i], sizeof y);
  ck_assert(fixture_is_right(y, ROWS, STRIDE, 0));
  for (size_t row = 0; row < ROWS; row++)
    memset(image + offsets[_i] + row * STRIDE * sizeof *y, POISON, COLUMNS * sizeof *y);
  ck_assert(image[0] == POISON && !memcmp(image, image + 1, sizeof image - 1));
  fixture_destroy(&f);
}
END_TEST

START_TEST(buffers_need_only_hold_the_present_extent) {
  enum { PRESENT = 3, PRESENT_BYTES = BYTES / ROWS * PRESENT };
  Fixture f = fixture_create((Variant){.has_extent = true});
  const clgen_argument tail = at(Y, f.y.buffer, 2 * BYTES - PRESENT_BYTES);
  clgen_tensor tensor;
  float y[ELEMENTS];
  assert_ok(clgen_stream_set_extent(f.stream, 1, PRESENT));
  assert_ok(clgen_stream_tensor(f.stream, Y, &tensor));
  ck_assert(tensor.dims[0] == PRESENT && tensor.dims[1] == COLUMNS && tensor.strides[0] == COLUMNS);
  assert_ok(EXECUTE(f, f.x, tail));
  assert_ok(clgen_stream_wait(f.stream));
  assert_ok(clgen_buffer_read(tail.buffer, tail.offset, y, PRESENT_BYTES));
  ck_assert(fixture_is_right(y, PRESENT, COLUMNS, 0));

  assert_ok(clgen_stream_set_extent(f.stream, 1, ROWS));
  assert_refused(EXECUTE(f, f.x, tail), CLGEN_INVALID, "tensor 13 needs");
  assert_refused(clgen_stream_set_extent(f.stream, 1, ROWS + 1), CLGEN_INVALID, "from 1 to 8");
  assert_refused(clgen_stream_set_extent(f.stream, 2, 1), CLGEN_INVALID, "no run-time extent 2");
  assert_refused(clgen_stream_tensor(f.stream, SQUARES, &tensor), CLGEN_INVALID, "tensor 12");
  ck_assert(fixture_runs(&f, f.constants, 0));
  fixture_destroy(&f);
}
END_TEST

START_TEST(a_fault_is_reported_once) {
  Fixture f = fixture_create((Variant){0});
  static const char *faults[] = {"the first fault", "the second fault"};
  f.compiled->plan.faults.items = faults;
  f.compiled->plan.faults.count = 2;
  Runner runner;
  assert_ok(runner_init(&runner, f.compiled, PHASE_EXECUTION, f.device->queue));
  assert_ok(runner_wait(&runner));
  assert_ok(clgen_buffer_write(runner.state, 0, &(cl_uint){2}, sizeof(cl_uint)));
  assert_refused(runner_wait(&runner), CLGEN_INVALID, "the second fault");
  assert_ok(runner_wait(&runner));
  runner_free(&runner);
  fixture_destroy(&f);
}
END_TEST

START_TEST(profiling_names_each_launch) {
  Fixture f = fixture_create((Variant){0});
  clgen_launch_time time = {.microseconds = -1};
  float y[ELEMENTS];
  ck_assert_uint_eq(clgen_compiled_describe(f.compiled)->launches, 1);
  assert_ok(clgen_execute_profiled(f.stream, f.constants, (clgen_argument[]){f.x, f.y}, 2, &time));
  ck_assert(strstr(clgen_compiled_source(f.compiled), time.kernel) && time.microseconds >= 0);
  assert_ok(clgen_buffer_read(f.y.buffer, 0, y, BYTES));
  ck_assert(fixture_is_right(y, ROWS, COLUMNS, 0));
  fixture_destroy(&f);
}
END_TEST

START_TEST(the_callers_queue_and_events_order_an_execution) {
  cl_context context = clgen_device_opencl_context(fixture_device());
  cl_device_id id = clgen_device_opencl_id(fixture_device());
  cl_int code;
  cl_command_queue queue = clCreateCommandQueue(context, id, 0, &code);
  clgen_device *device;
  clgen_stream *stream;
  Fixture f = fixture_graph((Variant){0});
  assert_ok(clgen_device_from_opencl(context, id, NULL, &device));
  assert_ok(fixture_prepare(&f, device, NULL));
  assert_ok(clgen_stream_from_opencl(f.compiled, queue, &stream));
  ck_assert_ptr_eq(clgen_stream_opencl_queue(stream), queue);
  clReleaseCommandQueue(queue);

  /* x gets its values only after the execution has been enqueued. */
  float values[ELEMENTS];
  cl_event gate = clCreateUserEvent(context, &code), done;
  assert_ok(clgen_buffer_fill(f.x.buffer, 0, 0, BYTES));
  assert_ok(
      clgen_execute_opencl(stream, f.constants, (clgen_argument[]){f.x, f.y}, 2, &gate, 1, &done));
  fixture_x(values);
  assert_ok(clgen_buffer_write(f.x.buffer, 0, values, BYTES));
  clSetUserEventStatus(gate, CL_COMPLETE);
  ck_assert(!clEnqueueReadBuffer(clgen_device_opencl_queue(device),
                                 clgen_buffer_opencl_memory(f.y.buffer), CL_TRUE, 0, BYTES, values,
                                 1, &done, NULL));
  ck_assert(fixture_is_right(values, ROWS, COLUMNS, 0));
  clReleaseEvent(gate);
  clReleaseEvent(done);
  clgen_stream_destroy(stream);

  queue = clCreateCommandQueue(context, id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &code);
  if (queue) {
    assert_refused(clgen_stream_from_opencl(f.compiled, queue, &stream), CLGEN_UNSUPPORTED,
                   "out of order");
    clReleaseCommandQueue(queue);
  }
  clgen_device_destroy(device);
  fixture_destroy(&f);
}
END_TEST

static clgen_buffer *wrap(cl_mem memory) {
  clgen_buffer *buffer;
  assert_ok(clgen_buffer_from_opencl(fixture_device(), memory, &buffer));
  clReleaseMemObject(memory);
  return buffer;
}

START_TEST(the_callers_memory_is_checked_like_ours) {
  Fixture f = fixture_create((Variant){0});
  static alignas(PLACE_ALIGNMENT) float host[1 + ELEMENTS];
  fixture_x(host + 1);
  cl_int code;
  clgen_buffer *misaligned = wrap(clCreateBuffer(
      f.device->context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, BYTES, host + 1, &code));
  clgen_buffer *upper_half =
      wrap(clCreateSubBuffer(f.y.buffer->memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
                             &(cl_buffer_region){BYTES, BYTES}, &code));
  assert_refused(EXECUTE(f, f.x, at(Y, misaligned, 0)), CLGEN_INVALID, "read-only");
  assert_refused(EXECUTE(f, at(X, f.y.buffer, 16), at(Y, upper_half, 0)), CLGEN_INVALID,
                 "overlaps");
  Fixture wrapped = f;
  wrapped.x.buffer = misaligned;
  wrapped.y.buffer = upper_half;
  ck_assert(fixture_runs(&wrapped, f.constants, 0));
  clgen_buffer_destroy(misaligned);
  clgen_buffer_destroy(upper_half);
  fixture_destroy(&f);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, two_sets_of_constants_share_a_stream);
  tcase_add_test(tests, repeating_makes_only_the_launches);
  tcase_add_test(tests, a_new_buffer_is_never_taken_for_a_freed_one);
  tcase_add_test(tests, bad_arguments_are_refused_before_any_launch);
  add_table_test(tests, a_listed_pair_runs_in_place, offsets);
  add_table_test(tests, any_offset_leaves_gaps_and_neighbours_alone, offsets);
  tcase_add_test(tests, buffers_need_only_hold_the_present_extent);
  tcase_add_test(tests, a_fault_is_reported_once);
  tcase_add_test(tests, profiling_names_each_launch);
  tcase_add_test(tests, the_callers_queue_and_events_order_an_execution);
  tcase_add_test(tests, the_callers_memory_is_checked_like_ours);
}
