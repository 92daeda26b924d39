/* Ops as C literals, which may be as wrong as a test likes. */
#ifndef TESTS_IR_LITERAL_OPS_H
#define TESTS_IR_LITERAL_OPS_H

#include <string.h>

#include "base/numbers.h"
#include "tests/support/suite.h"

// clang-format off
#define LIST(Type, ...) (const Type[]){__VA_ARGS__}
#define LENGTH(Type, ...) (sizeof(LIST(Type, __VA_ARGS__)) / sizeof(Type))

#define SHAPED(number, dtype, ...) \
  .id = (number), .type = CLGEN_##dtype, .rank = LENGTH(int64_t, __VA_ARGS__), .dims = {__VA_ARGS__}
#define TENSOR(number, dtype, ...) {SHAPED(number, dtype, __VA_ARGS__), .strides = {CLGEN_UNKNOWN}}
#define F32(number, ...) TENSOR(number, F32, __VA_ARGS__)
/* The first dimension is run-time extent 1. */
#define BATCHED(number, ...) \
  {SHAPED(number, F32, __VA_ARGS__), .strides = {CLGEN_UNKNOWN}, .extents = {1}}
/* The shape is left to the library. */
#define OPEN_AS(number, dtype) {.id = (number), .type = CLGEN_##dtype, .rank = CLGEN_UNKNOWN}
#define OPEN(number) OPEN_AS(number, F32)

#define INPUTS(...) \
  .inputs = LIST(clgen_tensor, __VA_ARGS__), .input_count = LENGTH(clgen_tensor, __VA_ARGS__)
#define OUTPUTS(...) \
  .outputs = LIST(clgen_tensor, __VA_ARGS__), .output_count = LENGTH(clgen_tensor, __VA_ARGS__)
#define WITH(...) .attributes = LIST(clgen_attribute, __VA_ARGS__), \
                  .attribute_count = LENGTH(clgen_attribute, __VA_ARGS__)

#define AN_INT(key, value) {key, CLGEN_ATTRIBUTE_INT, .integer = (value)}
#define A_FLAG(key, value) {key, CLGEN_ATTRIBUTE_BOOL, .integer = (value)}
#define A_FLOAT(key, value) {key, CLGEN_ATTRIBUTE_FLOAT, .real = (value)}
#define A_WORD(key, value) {key, CLGEN_ATTRIBUTE_STRING, .string = (value)}
#define SOME_INTS(key, ...) {key, CLGEN_ATTRIBUTE_INTS, .integers = LIST(int64_t, __VA_ARGS__), \
                             .count = LENGTH(int64_t, __VA_ARGS__)}
#define SOME_FLOATS(key, ...) {key, CLGEN_ATTRIBUTE_FLOATS, .reals = LIST(float, __VA_ARGS__), \
                               .count = LENGTH(float, __VA_ARGS__)}
// clang-format on

/* Adds ops up to the first that has no kind, numbering them from 0, and finalizes the graph. */
static inline clgen_status describe(const clgen_op *ops, clgen_graph **graph) {
  clgen_status status = clgen_graph_create(graph);
  for (uint64_t i = 0; status == CLGEN_OK && ops[i].kind; i++) {
    clgen_op op = ops[i];
    op.id = i;
    status = clgen_graph_add(*graph, &op);
  }
  return status == CLGEN_OK ? clgen_graph_finalize(*graph) : status;
}

#define assert_contains(text, part)                                                                \
  ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

#endif
