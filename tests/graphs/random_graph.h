#ifndef TESTS_GRAPHS_RANDOM_GRAPH_H
#define TESTS_GRAPHS_RANDOM_GRAPH_H

#include "tests/support/trial.h"

/* A valid graph whose results are finite and tightly bounded, with the settings to run it under.
 * The seed alone decides it. Only inside arena_guard. */
Trial random_trial(Arena *arena, uint64_t seed);

#endif
