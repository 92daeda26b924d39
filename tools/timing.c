#include "tools/timing.h"

#include <stdlib.h>
#include <time.h>

enum { MOST_BATCHES = 15, FEWEST_BATCHES = 3, LARGEST_BATCH = 1 << 16, PROFILED_RUNS = 9 };

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int compare_doubles(const void *left, const void *right) {
  const double a = *(const double *)left;
  const double b = *(const double *)right;
  return (a > b) - (a < b);
}

/* Sorts the samples. */
static double median(double *samples, size_t count) {
  qsort(samples, count, sizeof *samples, compare_doubles);
  return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static double time_batch(Session *session, size_t size) {
  const double start = seconds_now();
  for (size_t i = 0; i < size; i++)
    session_execute(session);
  session_wait(session);
  return seconds_now() - start;
}

/* Doubles a batch until it is long enough to hide its wait, which also warms the device up. */
static size_t choose_batch_size(Session *session, double batch_seconds) {
  time_batch(session, 1); /* drivers allocate and finish building at the first launch */
  size_t size = 1;
  while (size < LARGEST_BATCH && time_batch(session, size) < batch_seconds)
    size *= 2;
  return size;
}

Timing time_executions(Session *session, double seconds) {
  Timing timing = {.batch_size = choose_batch_size(session, seconds / MOST_BATCHES)};
  double samples[MOST_BATCHES];
  const double end = seconds_now() + seconds;
  while (timing.batches < FEWEST_BATCHES || (timing.batches < MOST_BATCHES && seconds_now() < end))
    samples[timing.batches++] =
        time_batch(session, timing.batch_size) * 1e6 / (double)timing.batch_size;
  timing.median_us = median(samples, timing.batches);
  timing.min_us = samples[0];
  timing.max_us = samples[timing.batches - 1];
  return timing;
}

clgen_launch_time *time_launches(Session *session) {
  const size_t count = session->model->launches;
  clgen_launch_time *times = allocate(count, sizeof *times);
  double(*samples)[PROFILED_RUNS] = allocate(count, sizeof *samples);
  for (int run = 0; run < PROFILED_RUNS; run++) {
    session_profile(session, times);
    for (size_t i = 0; i < count; i++)
      samples[i][run] = times[i].microseconds;
  }
  for (size_t i = 0; i < count; i++)
    times[i].microseconds = median(samples[i], PROFILED_RUNS);
  free(samples);
  return times;
}
