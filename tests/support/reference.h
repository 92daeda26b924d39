/* What each op computes, in plain float64 loops that share nothing with the generator. */
#ifndef TESTS_SUPPORT_REFERENCE_H
#define TESTS_SUPPORT_REFERENCE_H

#include "tests/support/array.h"

enum { MOST_OPERANDS = 80 };

typedef struct {
  Arena *arena;
  const char *kind;
  VECTOR(clgen_attribute) attributes;
  Array inputs[MOST_OPERANDS];
  int input_count;
  Array outputs[MOST_OPERANDS]; /* an op may fill more than are asked for */
  int output_count;
  clgen_dtype type; /* of the first output */
  clgen_fpmath_mode fpmath_mode;
} Call;

/* Fills the outputs, as they are before any rounding to their types. */
void reference_evaluate(Call *call);

/* ---- For the files that define ops ---- */

typedef struct {
  const char *kinds;             /* separated by spaces; NULL ends a table */
  Array (*evaluate)(Call *call); /* returns the first output */
} Definition;

extern const Definition DATA_DEFINITIONS[], ELEMENTWISE_DEFINITIONS[], NORM_DEFINITIONS[],
    REDUCTION_DEFINITIONS[], SPATIAL_DEFINITIONS[];

/* Any one-operand elementwise op, or its gradient. */
Array reference_unary(const Call *call);

bool kind_has(const Call *call, const char *part);
/* Each gives `otherwise`, or NULL, where the call lacks the attribute. */
const clgen_attribute *call_attribute(const Call *call, const char *name);
int64_t call_integer(const Call *call, const char *name, int64_t otherwise);
double call_real(const Call *call, const char *name, double otherwise);
const char *call_string(const Call *call, const char *name, const char *otherwise);
/* Whether a string attribute is given, with this value. */
bool call_says(const Call *call, const char *name, const char *value);
/* Empty where the call lacks it. */
Sizes call_list(const Call *call, const char *name);
int call_channel_axis(const Call *call, Array data);
/* An input of a contraction, with the rounding that the math mode allows. */
Array call_operand(const Call *call, int input);
/* For results that an implementation may round to a narrow type at another scale. */
Array call_rescaled(const Call *call, Array result);

#endif
