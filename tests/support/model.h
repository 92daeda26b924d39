/* A graph written as a line of text, with seeded inputs and the reference's results.
 *
 *   x = [2,8,8,16]; Convolution x [3,3,16,16]:constant pads=[1,1]; ReLU _; Add _ x >f32:gap=3
 *
 * Statements end at ';' and words at spaces. `name =` names a statement's first result, and `_` is
 * that of the statement before. A statement is one tensor, or an op's kind followed by:
 *
 *   name, _       an earlier tensor
 *   s8[2,3]       a new input. With no type it has the model's. In [64?,3] the first dimension is
 *                 run-time extent 1, with bound 64.
 *   key=value     an attribute: true, 3, 0.5, NCX, [1,2] or [0.5,2.0]. Windows have unit strides
 *                 and dilations and no pads unless told otherwise; pads=[..] sets both ends.
 *   >f16          an output. There is one of the model's type unless any are listed. Its shape is
 *                 left for the library to infer, unless it is given strides or a format.
 *
 * Inputs and outputs take modifiers, each after a ':'.
 *
 *   constant, scalar     the property
 *   any, format=aBcd8b   the layout, or else strides from these four:
 *   order=acdb           the axes, from outermost to innermost
 *   step=2               the innermost stride
 *   gap=3                elements between innermost rows
 *   repeat=1             this axis has stride 0
 *   unaligned            the tensor starts one element past an aligned address
 *   range=-8,8           of the random values; by default -1 to 1, or all of a narrow integer type
 *   values=1,nan,-inf    the values themselves, repeated as often as needed
 */
#ifndef TESTS_SUPPORT_MODEL_H
#define TESTS_SUPPORT_MODEL_H

#include "tests/support/reference.h"

typedef struct {
  const char *name;
  const char *statement; /* that made it */
  clgen_tensor description;
  Array values;
  bool produced, unaligned;
} ModelTensor;

typedef struct {
  Arena *arena;
  clgen_dtype type;
  clgen_fpmath_mode fpmath_mode;
  uint64_t seed;
  int64_t extent;                /* the value of the run-time extent; 0 for its bound */
  bool hides_extent;             /* from the library, which sees the bound as a fixed size */
  VECTOR(ModelTensor *) tensors; /* by id */
  VECTOR(clgen_op) ops;
  ModelTensor *latest;
} Model;

/* Parses and evaluates more statements. */
void model_add(Model *model, const char *text);
/* Creates a graph of the ops, each named after its statement. The caller destroys it, even after
 * a failure. */
Status model_partition(const Model *model, clgen_policy policy, clgen_graph **graph,
                       const clgen_partition **partitions, size_t *count);
/* The tensor's error bounds as a share of its values. Near 1, a wrong result could pass. */
double model_looseness(const ModelTensor *tensor);

/* SplitMix64, as a number from 0 up to 1. */
double random_fraction(uint64_t *state);

#endif
