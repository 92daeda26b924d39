/* Runs a graph, written as in model.h, on the default device and holds it to the reference. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include <check.h>

#include "base/numbers.h"
#include "tests/support/model.h"

enum { MOST_ROUNDS = 6 };

/* One execution. Rounds with equal seeds share their prepared constants, and equal rounds have to
 * give equal bits. */
typedef struct {
  uint64_t seed;
  int64_t extent; /* 0 leaves the run-time extent alone */
} Round;

typedef struct {
  const char *graph;
  clgen_dtype type;
  clgen_fpmath_mode fpmath_mode;
  clgen_policy policy;
  clgen_launch_mode launch_mode;
  bool plain_boundaries;
  bool in_place;       /* share buffers wherever the library allows it */
  const char *op_name; /* for every op, in place of its statement */
  const char *save_as; /* where the graph is saved if the trial fails */
  /* All on one compilation and stream, each with new buffers. Seed 0 ends the list, and an empty
   * list means one round. */
  Round rounds[MOST_ROUNDS];
} Trial;

/* Totals over the partitions. */
typedef struct {
  int kernels, launches;
  int shared_buffers;
  size_t scratch_bytes, constant_bytes;
} Outcome;

Status trial_run(const Trial *trial, Outcome *outcome);
/* Fails the current test unless the trial passes. */
Outcome assert_trial(Trial trial);
void assert_fused_and_unfused(Trial trial);

/* Opened once for the whole program. */
clgen_device *test_device(void);
/* Whether CLGEN_TEST_THOROUGH asks for the larger and more numerous cases that suit a GPU. */
bool is_thorough(void);

/* A row of a table of graphs. */
typedef struct {
  const char *graph;
  int kernels;   /* the most that it may take, or 0 for any number */
  bool thorough; /* run only in a thorough test */
} GraphCase;

/* Runs a row in f32, f16 or bf16, by turns; or in all three if the test is thorough. */
void assert_case(const GraphCase *cases, int row);

/* Defines a test of each row of an array of GraphCase, to be added with add_graph_test. */
#define GRAPH_TEST(name, cases)                                                                    \
  START_TEST(name) {                                                                               \
    assert_case(cases, _i);                                                                        \
  }                                                                                                \
  END_TEST

void add_graph_cases(TCase *tests, const TTest *test, const GraphCase *cases, int count);
#define add_graph_test(tests, test, cases) add_graph_cases(tests, test, cases, COUNT_OF(cases))

#endif
