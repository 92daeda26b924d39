/* What clgen's own ops compute, on the device. The whole-graph tests cover oneDNN's. */
#include <math.h>

#include "tests/ir/literal_ops.h"

enum { MOST_TENSORS = 5, MOST_VALUES = 96 };

/* Tensors are f32 or s64, and numbered from 0: inputs, then outputs. */
typedef struct {
  clgen_op ops[2];
  double values[MOST_TENSORS][MOST_VALUES];
} Example;

typedef union {
  float reals[MOST_VALUES];
  int64_t integers[MOST_VALUES];
} Values;

static size_t bytes_of(const clgen_tensor *tensor) {
  size_t bytes;
  assert_ok(clgen_tensor_bytes(tensor, &bytes));
  return bytes;
}

static void assert_close(const clgen_tensor *tensor, const Values *got, const double *expected) {
  const bool is_real = tensor->type == CLGEN_F32;
  for (size_t i = 0; i < bytes_of(tensor) * 8 / (size_t)clgen_dtype_bits(tensor->type); i++) {
    const double value = is_real ? got->reals[i] : (double)got->integers[i];
    const double slack = is_real && isfinite(expected[i]) ? 2e-6 * fmax(fabs(expected[i]), 1) : 0;
    ck_assert_msg(value == expected[i] || fabs(value - expected[i]) <= slack ||
                      (isnan(value) && isnan(expected[i])),
                  "element %zu of tensor %d is %g, not %g", i, (int)tensor->id, value, expected[i]);
  }
}

/* `values` is indexed by tensor id, and holds inputs and expected outputs. */
static clgen_status run_and_compare(const clgen_op *ops, double (*values)[MOST_VALUES]) {
  static Values buffers[MOST_VALUES];
  clgen_array arrays[MOST_VALUES];
  clgen_graph *graph;
  const clgen_tensor *inputs, *outputs;
  size_t input_count, output_count;
  assert_ok(describe(ops, &graph));
  assert_ok(clgen_graph_inputs(graph, &inputs, &input_count));
  assert_ok(clgen_graph_outputs(graph, &outputs, &output_count));
  for (size_t i = 0; i < input_count + output_count; i++) {
    const clgen_tensor *tensor = i < input_count ? &inputs[i] : &outputs[i - input_count];
    arrays[i] = (clgen_array){tensor->id, &buffers[i], bytes_of(tensor)};
    for (int j = 0; i < input_count && j < MOST_VALUES; j++)
      if (tensor->type == CLGEN_F32)
        buffers[i].reals[j] = (float)values[tensor->id][j];
      else
        buffers[i].integers[j] = (int64_t)values[tensor->id][j];
  }
  const clgen_status status = clgen_run(NULL, graph, arrays, input_count + output_count);
  for (size_t i = 0; status == CLGEN_OK && i < output_count; i++)
    assert_close(&outputs[i], &buffers[input_count + i], values[outputs[i].id]);
  clgen_graph_destroy(graph);
  return status;
}

#define S64(number, ...) TENSOR(number, S64, __VA_ARGS__)
#define ROW(length) F32(0, 1, length, 1) /* one spatial dimension */
#define PAD(mode)                                                                                  \
  {                                                                                                \
    {                                                                                              \
      "Pad", INPUTS(F32(0, 3)), OUTPUTS(F32(1, 6)),                                                \
          WITH(SOME_INTS("pads_begin", 2), SOME_INTS("pads_end", 1), A_WORD("mode", mode),         \
               A_FLOAT("value", 9))                                                                \
    }                                                                                              \
  }

static Example EXAMPLES[] = {
    {{{"Slice", INPUTS(F32(0, 6)), OUTPUTS(F32(1, 2)),
       WITH(AN_INT("start", -5), AN_INT("end", -1), AN_INT("step", 2))}},
     {{0, 1, 2, 3, 4, 5}, {1, 3}}},
    {{{"SoftMax", INPUTS(F32(0, 3, 0)), OUTPUTS(OPEN(1), F32(2, 3, 1))}},
     {{0}, {0}, {-INFINITY, -INFINITY, -INFINITY}}},
    {{{"Flip", INPUTS(F32(0, 2, 2)), OUTPUTS(OPEN(1)), WITH(SOME_INTS("axes", 0))}},
     {{1, 2, 3, 4}, {3, 4, 1, 2}}},
    {{{"Expand", INPUTS(F32(0, 2, 1)), OUTPUTS(F32(1, 2, 2)), WITH(SOME_INTS("shape", -1, 2))}},
     {{1, 2}, {1, 1, 2, 2}}},
    {{{"Roll", INPUTS(F32(0, 3)), OUTPUTS(OPEN(1)), WITH(AN_INT("shift", -4))}},
     {{1, 2, 3}, {2, 3, 1}}},
    {{{"Unfold", INPUTS(F32(0, 6)), OUTPUTS(F32(1, 2, 3)),
       WITH(AN_INT("size", 3), AN_INT("step", 2))}},
     {{1, 2, 3, 4, 5, 6}, {1, 2, 3, 3, 4, 5}}},
    {PAD("constant"), {{1, 2, 3}, {9, 9, 1, 2, 3, 9}}},
    {PAD("reflect"), {{1, 2, 3}, {3, 2, 1, 2, 3, 2}}},
    {PAD("circular"), {{1, 2, 3}, {2, 3, 1, 2, 3, 1}}},
    {{{"Iota", OUTPUTS(S64(0, 3)),
       WITH(SOME_INTS("shape", 3), AN_INT("start", 10000000001), AN_INT("step", -2))}},
     {{10000000001, 9999999999, 9999999997}}},
    {{{"Full", OUTPUTS(F32(0, 2)), WITH(SOME_INTS("shape", 2), A_FLOAT("value", -INFINITY))}},
     {{-INFINITY, -INFINITY}}},
    {{{"Gather", INPUTS(F32(0, 3, 2), S64(1, 1, 2)), OUTPUTS(F32(2, 1, 2, 2)),
       WITH(A_FLAG("wrap_negative", true))}},
     {{1, 2, 3, 4, 5, 6}, {-1, 0}, {5, 6, 1, 2}}},
    {{{"GatherElements", INPUTS(F32(0, 2, 3), S64(1, 2, 1)), OUTPUTS(F32(2, 2, 1)),
       WITH(AN_INT("axis", 1))}},
     {{1, 2, 3, 4, 5, 6}, {2, 0}, {3, 4}}},
    {{{"Scatter", INPUTS(F32(0, 3, 2), S64(1, 2), F32(2, 2, 2)), OUTPUTS(OPEN(3)),
       WITH(A_WORD("reduction", "add"))}},
     {{1, 2, 3, 4, 5, 6}, {1, 1}, {10, 20, 30, 40}, {1, 2, 43, 64, 5, 6}}},
    {{{"ScatterElements", INPUTS(F32(0, 2, 3), S64(1, 1, 3), F32(2, 1, 3)), OUTPUTS(OPEN(3)),
       WITH(AN_INT("axis", 1))}},
     {{1, 2, 3, 4, 5, 6}, {2, 0, 2}, {7, 8, 9}, {8, 2, 9, 4, 5, 6}}},
    {{{"SliceUpdate", INPUTS(F32(0, 5), F32(1, 2), S64(2, 1)), OUTPUTS(OPEN(3)),
       WITH(AN_INT("step", 2))}},
     {{1, 2, 3, 4, 5}, {8, 9}, {2}, {1, 2, 8, 4, 9}}},
    {{{"ArgMax", INPUTS(F32(0, 2, 4)), OUTPUTS(S64(1, 2))}},
     {{1, 7, 7, 2, 9, 1, NAN, NAN}, {1, 2}}},
    {{{"AdaptiveAvgPool", INPUTS(ROW(5)), OUTPUTS(OPEN(1)), WITH(SOME_INTS("sizes", 3))}},
     {{1, 2, 4, 6, 10}, {1.5, 4, 8}}},
    {{{"AdaptiveAvgPoolBackward", INPUTS(ROW(3)), OUTPUTS(F32(1, 1, 5, 1))}},
     {{2, 6, 8}, {1, 3, 2, 6, 4}}},
    {{{"AdaptiveMaxPool", INPUTS(ROW(5)), OUTPUTS(OPEN(1), OPEN_AS(2, S64)),
       WITH(SOME_INTS("sizes", 2))}},
     {{1, 5, 4, 3, 4}, {5, 4}, {1, 2}}},
    /* The last window has one element, one pad, and one place past the pad. */
    {{{"AvgPool", INPUTS(ROW(4)), OUTPUTS(OPEN(1)),
       WITH(SOME_INTS("kernel", 3), SOME_INTS("strides", 2), SOME_INTS("pads_begin", 1),
            SOME_INTS("pads_end", 1), A_WORD("rounding_type", "ceil_torch"),
            A_FLAG("exclude_pad", false))}},
     {{3, 6, 9, 12}, {3, 9, 6}}},
    {{{"Interpolate", INPUTS(ROW(2)), OUTPUTS(F32(1, 1, 3, 1)),
       WITH(A_WORD("mode", "nearest"), A_WORD("coordinate_transformation_mode", "asymmetric"))}},
     {{1, 2}, {1, 1, 2}}},
};

START_TEST(examples_hold) {
  assert_ok(run_and_compare(EXAMPLES[_i].ops, EXAMPLES[_i].values));
}
END_TEST

START_TEST(running_sums_carry_between_blocks) {
  Example example = {
      .ops = {{"CumSum", INPUTS(S64(0, MOST_VALUES - 1)), OUTPUTS(OPEN_AS(1, S64))}}};
  for (int i = 0; i < MOST_VALUES; i++) {
    example.values[0][i] = i;
    example.values[1][i] = i * (i + 1) / 2.0;
  }
  assert_ok(run_and_compare(example.ops, example.values));
}
END_TEST

static Example STRAYS[] = {
    {{{"Gather", INPUTS(F32(0, 3), S64(1, 2)), OUTPUTS(OPEN(2))}}, {{1, 2, 3}, {0, 3}}},
    {{{"SliceUpdate", INPUTS(F32(0, 3), F32(2, 2), S64(1, 1)), OUTPUTS(OPEN(3))}}, {{0}, {2}}},
};

START_TEST(indices_out_of_range_are_errors) {
  ck_assert_int_ne(run_and_compare(STRAYS[_i].ops, STRAYS[_i].values), CLGEN_OK);
  assert_contains(clgen_last_error(), "(tensor 1) is out of range");
}
END_TEST

/* ---- Elementwise ops, many to a graph ---- */

enum { SAMPLES = 4 };

typedef struct {
  const char *kind;
  size_t arity;
  double expected[SAMPLES];
} Formula;

static const double REAL_OPERANDS[2][SAMPLES] = {{-0.75, 0, 0.5, 1}, {0.5, 2, 0.5, -3}};
static const Formula REAL_FORMULAS[] = {
    {"Acos", 1, {2.4188584, 1.5707963, 1.0471976, 0}},
    {"Asin", 1, {-0.8480621, 0, 0.5235988, 1.5707963}},
    {"Atan", 1, {-0.6435011, 0, 0.4636476, 0.7853982}},
    {"Ceil", 1, {0, 0, 1, 1}},
    {"Cos", 1, {0.7316889, 1, 0.8775826, 0.5403023}},
    {"Cosh", 1, {1.2946833, 1, 1.1276260, 1.5430806}},
    {"Erf", 1, {-0.7111556, 0, 0.5204999, 0.8427008}},
    {"Expm1", 1, {-0.5276334, 0, 0.6487213, 1.7182818}},
    {"Floor", 1, {-1, 0, 0, 1}},
    {"Log1p", 1, {-1.3862944, 0, 0.4054651, 0.6931472}},
    {"LogicalNot", 1, {0, 1, 0, 0}},
    {"Neg", 1, {0.75, 0, -0.5, -1}},
    {"Rsqrt", 1, {NAN, INFINITY, 1.4142136, 1}},
    {"Sign", 1, {-1, 0, 1, 1}},
    {"SiLU", 1, {-0.2406160, 0, 0.3112297, 0.7310586}},
    {"Sin", 1, {-0.6816388, 0, 0.4794255, 0.8414710}},
    {"Sinh", 1, {-0.8223167, 0, 0.5210953, 1.1752012}},
    {"Tan", 1, {-0.9315965, 0, 0.5463025, 1.5574077}},
    {"Trunc", 1, {0, 0, 0, 1}},
    {"SiLUBackward", 2, {0.0787001, 1, 0.3699806, -2.7830115}},
    {"Greater", 2, {0, 0, 0, 1}},
    {"Less", 2, {1, 1, 0, 0}},
    {"LessEqual", 2, {1, 1, 1, 0}},
    {"Equal", 2, {0, 0, 1, 0}},
    {"NotEqual", 2, {1, 1, 0, 1}},
    {"LogicalAnd", 2, {1, 0, 1, 1}},
    {"LogicalOr", 2, {1, 1, 1, 1}},
    {"LogicalXor", 2, {0, 1, 0, 0}},
    {"TruncDivide", 2, {-1, 0, 1, 0}},
    {"FloorDivide", 2, {-2, 0, 1, -1}},
    {"Fmod", 2, {-0.25, 0, 0, 1}},
    {"Remainder", 2, {0.25, 0, 0, -2}},
    {"Power", 2, {NAN, 0, 0.7071068, 1}},
    {"Atan2", 2, {-0.9827937, 0, 0.7853982, 2.8198421}},
    {0},
};

static const double SPECIAL_OPERANDS[2][SAMPLES] = {{NAN, INFINITY, -INFINITY, 1}};
static const Formula SPECIAL_FORMULAS[] = {
    {"IsNaN", 1, {1, 0, 0, 0}}, {"IsInf", 1, {0, 1, 1, 0}}, {0}};

/* f32 could not hold the first. */
static const double INTEGER_OPERANDS[2][SAMPLES] = {{-100000001, 7, 6, 5}, {2, -2, 3, 0}};
static const Formula INTEGER_FORMULAS[] = {
    {"Abs", 1, {100000001, 7, 6, 5}},          {"Neg", 1, {100000001, -7, -6, -5}},
    {"Clamp", 1, {-100000001, 7, 6, 5}},       {"BitwiseNot", 1, {100000000, -8, -7, -6}},
    {"BitwiseAnd", 2, {2, 6, 2, 0}},           {"BitwiseOr", 2, {-100000001, -1, 7, 5}},
    {"BitwiseXor", 2, {-100000003, -7, 5, 5}}, {"TruncDivide", 2, {-50000000, -3, 2, 0}},
    {"FloorDivide", 2, {-50000001, -4, 2, 0}}, {"Fmod", 2, {-1, 1, 0, 0}},
    {"Remainder", 2, {1, -1, 0, 0}},           {0},
};

static const struct {
  clgen_dtype type;
  const double (*operands)[SAMPLES];
  const Formula *formulas;
} BATCHES[] = {{CLGEN_F32, REAL_OPERANDS, REAL_FORMULAS},
               {CLGEN_F32, SPECIAL_OPERANDS, SPECIAL_FORMULAS},
               {CLGEN_S64, INTEGER_OPERANDS, INTEGER_FORMULAS}};

START_TEST(formulas_hold) {
  static double values[MOST_VALUES][MOST_VALUES];
  static clgen_tensor tensors[MOST_VALUES];
  clgen_op ops[MOST_VALUES] = {0};
  for (uint64_t id = 0; id < MOST_VALUES; id++)
    tensors[id] = clgen_tensor_make(id, BATCHES[_i].type, 1, &(int64_t){SAMPLES});
  for (int i = 0; i < 2; i++)
    memcpy(values[i], BATCHES[_i].operands[i], sizeof BATCHES[_i].operands[i]);
  for (int i = 0; BATCHES[_i].formulas[i].kind; i++) {
    const Formula *formula = &BATCHES[_i].formulas[i];
    ops[i] = (clgen_op){formula->kind, tensors, formula->arity, &tensors[2 + i], .output_count = 1};
    memcpy(values[2 + i], formula->expected, sizeof formula->expected);
  }
  assert_ok(run_and_compare(ops, values));
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, examples_hold, EXAMPLES);
  tcase_add_test(tests, running_sums_carry_between_blocks);
  add_table_test(tests, indices_out_of_range_are_errors, STRAYS);
  add_table_test(tests, formulas_hold, BATCHES);
}
