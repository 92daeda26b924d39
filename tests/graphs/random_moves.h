/* The state and the vocabulary of the generator of random graphs.
 *
 * C leaves the order of a call's arguments open, so no call has two that draw random numbers. */
#ifndef TESTS_GRAPHS_RANDOM_MOVES_H
#define TESTS_GRAPHS_RANDOM_MOVES_H

#include "base/numbers.h"
#include "base/text.h"
#include "tests/support/model.h"

typedef struct {
  Arena *arena;
  uint64_t state;
  int64_t most_elements;
  Model model;
  VECTOR(const ModelTensor *) pool; /* what a move may start from */
  /* Of the present move: */
  Text text;
  const char *x, *type;
  Sizes sizes;
} Generator;

#define ONE_OF(g, ...)                                                                             \
  ((const char *[]){__VA_ARGS__})[below(g, COUNT_OF(((const char *[]){__VA_ARGS__})))]

#define SAY(g, ...) text_add(&(g)->text, __VA_ARGS__)

int below(Generator *g, int64_t limit);
bool one_in(Generator *g, int count);
int64_t random_size(Generator *g, int64_t most);
Sizes random_order(Generator *g, int rank);
/* Sizes that broadcast to these. */
Sizes narrowed(Generator *g, Sizes sizes);
void say_list(Generator *g, const char *before, Sizes list);
void say_random_list(Generator *g, const char *before, int count, int least, int most);
void say_layout(Generator *g, int rank);
void say_input(Generator *g, const char *type, Sizes sizes);
void say_vector(Generator *g, const char *type, int64_t size);
/* A new input, or an earlier tensor with these sizes. */
void say_operand(Generator *g, Sizes sizes);
void say_output(Generator *g, int rank);
/* The name of a contraction's weights, which are quantized at times. */
const char *define_weights(Generator *g, Sizes sizes);
/* Says the data format, and returns the channel axis. */
int say_data_format(Generator *g, bool channels_first);

/* Says a few statements that start from x. */
void say_random_move(Generator *g);

#endif
