/* Many threads, and two devices. Check is not thread-safe, so threads only return their verdict. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/src/fixture.h"

enum { THREADS = 16, ROUNDS = 20 };

typedef struct {
  const Fixture *shared;
  int seed;
  char failure[256];
} Worker;

/* On its own queue, with the shared constants and its own in turn. */
static bool executes(Fixture *own, const Worker *worker) {
  clgen_constants *constants = NULL;
  bool works = !fixture_constants(own, worker->seed, &constants);
  for (int round = 0; works && round < ROUNDS; round++)
    works = fixture_runs(own, constants, worker->seed) &&
            fixture_runs(own, worker->shared->constants, 0);
  clgen_constants_destroy(constants);
  return works;
}

static void *work(void *context) {
  Worker *worker = context;
  const Fixture *shared = worker->shared;
  Fixture compiler = {.partition = shared->partition, .x.id = X, .y.id = Y};
  Fixture executor = compiler;
  if (fixture_prepare(&compiler, shared->device, NULL) ||
      !fixture_runs(&compiler, compiler.constants, 0) ||
      fixture_prepare(&executor, shared->device, shared->compiled) || !executes(&executor, worker))
    snprintf(worker->failure, sizeof worker->failure, "failed: %s", clgen_last_error());
  executor.compiled = NULL;
  fixture_destroy(&executor);
  fixture_destroy(&compiler);
  return NULL;
}

static void run_workers(const Fixture *fixtures, int fixture_count) {
  pthread_t threads[THREADS];
  Worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (Worker){.shared = &fixtures[i % fixture_count], .seed = i + 1};
    ck_assert(!pthread_create(&threads[i], NULL, work, &workers[i]));
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++)
    ck_assert_str_eq(workers[i].failure, "");
}

START_TEST(threads_compile_and_execute_at_once) {
  Fixture shared = fixture_create((Variant){0});
  run_workers(&shared, 1);
  fixture_destroy(&shared);
}
END_TEST

START_TEST(two_devices_work_side_by_side) {
  Fixture both[] = {fixture_create((Variant){0}), fixture_graph((Variant){0})};
  clgen_device *second;
  size_t count;
  assert_ok(clgen_device_list(NULL, 0, &count));
  assert_ok(clgen_device_open(count > 1 ? "1" : "0", &second));
  assert_ok(fixture_prepare(&both[1], second, NULL));
  run_workers(both, 2);

  const clgen_argument mixed[] = {both[0].x, both[1].y};
  clgen_stream *stream;
  assert_refused(clgen_execute(both[0].stream, both[0].constants, mixed, 2), CLGEN_INVALID,
                 "tensor 13 is in a buffer of another device");
  assert_refused(clgen_buffer_copy(mixed[1].buffer, 0, mixed[0].buffer, 0, 4), CLGEN_INVALID,
                 "different devices");
  assert_refused(
      clgen_stream_from_opencl(both[0].compiled, clgen_device_opencl_queue(second), &stream),
      CLGEN_INVALID, "another");
  clgen_device_destroy(second);
  fixture_destroy(&both[0]);
  fixture_destroy(&both[1]);
}
END_TEST

void add_tests(TCase *tests) {
  setenv("POCL_DEVICES", "pthread pthread", 0);
  tcase_add_test(tests, threads_compile_and_execute_at_once);
  tcase_add_test(tests, two_devices_work_side_by_side);
}
