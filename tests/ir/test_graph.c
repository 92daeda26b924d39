/* Validation and shape inference. */
#include "ir/graph.h"

#include "tests/ir/literal_ops.h"

#define HUGE_LENGTH (INT64_C(1) << 40)
#define NCX A_WORD("data_format", "NCX")

static const struct {
  const char *message;
  clgen_op ops[4];
} INVALID_GRAPHS[] = {
    {"op 0 (ReLU \"first\"): its inputs are (src), but it has 2",
     {{"ReLU", INPUTS(F32(0, 2), F32(1, 2)), OUTPUTS(OPEN(2)), .name = "first"}}},
    {"attribute alpha is missing", {{"Elu", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1))}}},
    {"unknown attribute \"axes\"",
     {{"SoftMax", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1)), WITH(AN_INT("axes", 0))}}},
    {"axis must be of type s64, not f32",
     {{"SoftMax", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1)), WITH(A_FLOAT("axis", 0))}}},
    {"must be one of: gelu_erf gelu_tanh",
     {{"GELU", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1)), WITH(A_WORD("mode", "gelu"))}}},
    {"axis 1 is out of range for rank 1", {{"SoftMax", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1))}}},
    {"op 1 (Exp): tensor 1 is already produced by op 0 (ReLU)",
     {{"ReLU", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1))}, {"Exp", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1))}}},
    {"cycle through tensor 1",
     {{"ReLU", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1))}, {"Exp", INPUTS(OPEN(1)), OUTPUTS(OPEN(0))}}},
    {"cycle through tensor 0", {{"ReLU", INPUTS(F32(0, 2)), OUTPUTS(F32(0, 2))}}},
    {"tensor 0 is f32 3 here, but f32 2 elsewhere",
     {{"Add", INPUTS(F32(0, 2), F32(0, 3)), OUTPUTS(OPEN(1))}}},
    {"tensor 0 is given two different layouts",
     {{"Add", INPUTS({SHAPED(0, F32, 2), .strides = {1}}, {SHAPED(0, F32, 2), .strides = {2}}),
       OUTPUTS(OPEN(1))}}},
    {"the shape of tensor 0 is unknown", {{"ReLU", INPUTS(OPEN(0)), OUTPUTS(OPEN(1))}}},
    {"tensor 1 is declared as 3, but comes out as 2",
     {{"ReLU", INPUTS(F32(0, 2)), OUTPUTS(F32(1, 3))}}},
    {"do not broadcast", {{"Add", INPUTS(F32(0, 2), F32(1, 3)), OUTPUTS(OPEN(2))}}},
    {"inner dimensions of 2x3 and 4x5",
     {{"MatMul", INPUTS(F32(0, 2, 3), F32(1, 4, 5)), OUTPUTS(OPEN(2))}}},
    {"4 channels in each group, but the weights are for 3",
     {{"Convolution", INPUTS(F32(0, 1, 8, 4), F32(1, 3, 3, 2)), OUTPUTS(OPEN(2))}}},
    {"strides holds 0",
     {{"MaxPool", INPUTS(F32(0, 1, 8, 4)), OUTPUTS(OPEN(1)),
       WITH(SOME_INTS("kernel", 2), SOME_INTS("strides", 0))}}},
    {"a window 9 long does not fit 8",
     {{"MaxPool", INPUTS(F32(0, 1, 8, 4)), OUTPUTS(OPEN(1)), WITH(SOME_INTS("kernel", 9))}}},
    {"2x3 cannot be reshaped to 4",
     {{"StaticReshape", INPUTS(F32(0, 2, 3)), OUTPUTS(OPEN(1)), WITH(SOME_INTS("shape", 4))}}},
    {"scales has shape 2, where 3 is needed",
     {{"Quantize", INPUTS(F32(0, 2, 3)), OUTPUTS(OPEN_AS(1, S8)),
       WITH(SOME_FLOATS("scales", 1, 1))}}},
    {"update reaches past the end",
     {{"SliceUpdate", INPUTS(F32(0, 4), F32(1, 2)), OUTPUTS(OPEN(2)), WITH(AN_INT("start", 3))}}},
    {"indices must hold integers", {{"Gather", INPUTS(F32(0, 4), F32(1, 2)), OUTPUTS(OPEN(2))}}},
    {"tensor 0: it has more than 2^48 elements",
     {{"ReLU", INPUTS(F32(0, HUGE_LENGTH, HUGE_LENGTH)), OUTPUTS(OPEN(1))}}},
    {"needs a bound from 1 to 2^31 - 1",
     {{"ReLU", INPUTS({SHAPED(0, F32, INT64_C(1) << 31), .extents = {1}}), OUTPUTS(OPEN(1))}}},
    {"is too large",
     {{"Add", INPUTS(F32(0, HUGE_LENGTH, 1), F32(1, HUGE_LENGTH)), OUTPUTS(OPEN(2))}}},
    {"its strides reach past",
     {{"ReLU", INPUTS({SHAPED(0, F32, 4), .strides = {INT64_MAX}}), OUTPUTS(OPEN(1))}}},
    {"bounds run-time extent 1 by 3, and another by 2",
     {{"Add", INPUTS(BATCHED(0, 2), BATCHED(1, 3)), OUTPUTS(OPEN(2))}}},
};

START_TEST(invalid_graphs_are_explained) {
  clgen_graph *graph;
  ck_assert_int_eq(describe(INVALID_GRAPHS[_i].ops, &graph), CLGEN_INVALID);
  assert_contains(clgen_last_error(), INVALID_GRAPHS[_i].message);
  clgen_graph_destroy(graph);
}
END_TEST

/* The last op's output has this shape and these extents. */
static const struct {
  clgen_tensor expected;
  clgen_op ops[4];
} SHAPES[] = {
    {F32(2, 5, 4, 2, 6),
     {{"MatMul", INPUTS(F32(0, 5, 1, 2, 3), F32(1, 4, 3, 6)), OUTPUTS(OPEN(2))}}},
    {{.id = 2}, {{"MatMul", INPUTS(F32(0, 3), F32(1, 3)), OUTPUTS(OPEN(2))}}},
    {F32(2, 0, 4), {{"MatMul", INPUTS(F32(0, 0, 3), F32(1, 3, 4)), OUTPUTS(OPEN(2))}}},
    {F32(2, 1, 5, 6),
     {{"Convolution", INPUTS(F32(0, 1, 9, 4), F32(1, 3, 2, 6)), OUTPUTS(OPEN(2)),
       WITH(AN_INT("groups", 2), SOME_INTS("strides", 2), A_WORD("auto_pad", "SAME_UPPER"))}}},
    {F32(1, 1, 1, 4),
     {{"MaxPool", INPUTS(F32(0, 1, 1, 5)), OUTPUTS(OPEN(1)),
       WITH(NCX, SOME_INTS("kernel", 2), SOME_INTS("strides", 2), SOME_INTS("pads_begin", 1),
            SOME_INTS("pads_end", 1), A_WORD("rounding_type", "ceil"))}}},
    {F32(1, 1, 1, 3),
     {{"MaxPool", INPUTS(F32(0, 1, 1, 5)), OUTPUTS(OPEN(1)),
       WITH(NCX, SOME_INTS("kernel", 2), SOME_INTS("strides", 2), SOME_INTS("pads_begin", 1),
            SOME_INTS("pads_end", 1), A_WORD("rounding_type", "ceil_torch"))}}},
    /* Ops come in any order. */
    {F32(2, 3, 2),
     {{"ReLU", INPUTS(OPEN(1)), OUTPUTS(OPEN(2))},
      {"StaticTranspose", INPUTS(F32(0, 2, 3)), OUTPUTS(OPEN(1)),
       WITH(SOME_INTS("order", -1, 0))}}},
    /* A run-time extent merges into a computed one, and comes out of it again. */
    {{SHAPED(1, F32, 24, 4), .extents = {CLGEN_UNKNOWN}},
     {{"StaticReshape", INPUTS(BATCHED(0, 8, 3, 4)), OUTPUTS(OPEN(1)),
       WITH(SOME_INTS("shape", -1, 4))}}},
    {BATCHED(2, 8, 12),
     {{"StaticReshape", INPUTS(BATCHED(0, 8, 3, 4)), OUTPUTS(OPEN(1)),
       WITH(SOME_INTS("shape", -1, 4))},
      {"StaticReshape", INPUTS(OPEN(1)), OUTPUTS(OPEN(2)), WITH(SOME_INTS("shape", -1, 12))}}},
    {BATCHED(1, 8, 2), {{"Slice", INPUTS(F32(0, 8, 2)), OUTPUTS(BATCHED(1, 8, 2))}}},
    {F32(1, 1, 2),
     {{"Slice", INPUTS(BATCHED(0, 8, 2)), OUTPUTS(OPEN(1)), WITH(AN_INT("start", -1))}}},
    {BATCHED(2, 8, 5),
     {{"Expand", INPUTS(F32(0, 1), BATCHED(1, 8, 2)), OUTPUTS(OPEN(2)),
       WITH(SOME_INTS("shape", -1, 5))}}},
};

START_TEST(shapes_are_inferred) {
  clgen_graph *graph;
  const clgen_tensor *outputs, *expected = &SHAPES[_i].expected;
  size_t count;
  assert_ok(describe(SHAPES[_i].ops, &graph));
  assert_ok(clgen_graph_outputs(graph, &outputs, &count));
  ck_assert_uint_eq(count, 1);
  ck_assert_uint_eq(outputs->id, expected->id);
  ck_assert_int_eq(outputs->rank, expected->rank);
  for (int d = 0; d < expected->rank; d++) {
    ck_assert_int_eq(outputs->dims[d], expected->dims[d]);
    ck_assert_int_eq(outputs->extents[d], expected->extents[d]);
  }
  clgen_graph_destroy(graph);
}
END_TEST

START_TEST(a_graph_can_be_mended_after_finalizing_fails) {
  clgen_graph *graph;
  const clgen_op ops[2] = {{"ReLU", INPUTS(OPEN(1)), OUTPUTS(OPEN(2))}};
  const clgen_op producer = {"Exp", INPUTS(F32(0, 2)), OUTPUTS(OPEN(1))};
  ck_assert_int_eq(describe(ops, &graph), CLGEN_INVALID);
  assert_ok(clgen_graph_add(graph, &producer));
  assert_ok(clgen_graph_finalize(graph));
  ck_assert_int_eq(clgen_graph_add(graph, &producer), CLGEN_INVALID);
  assert_contains(clgen_last_error(), "already finalized");
  clgen_graph_destroy(graph);
}
END_TEST

START_TEST(a_long_chain_needs_no_deep_stack) {
  enum { OPS = 50000 };
  clgen_graph *graph;
  assert_ok(clgen_graph_create(&graph));
  clgen_status status = CLGEN_OK;
  for (uint64_t i = OPS; i > 0 && status == CLGEN_OK; i--)
    status = clgen_graph_add(graph, &(clgen_op){"ReLU", INPUTS(F32(i - 1, 4)), OUTPUTS(OPEN(i))});
  assert_ok(status);
  const clgen_partition *partitions;
  size_t count;
  assert_ok(clgen_graph_partition(graph, CLGEN_POLICY_FUSION, &partitions, &count));
  ck_assert_uint_eq(count, 1);
  ck_assert_uint_eq(partitions->ops[0].inputs->id, 0);
  ck_assert_uint_eq(partitions->outputs->id, OPS);
  clgen_graph_destroy(graph);
}
END_TEST

START_TEST(each_kind_has_one_row) {
  int from_onednn = 0;
  for (const OpFamily *const *family = op_families; *family; family++)
    for (const OpRow *row = (*family)->rows; row < (*family)->rows + (*family)->count; row++) {
      ck_assert_ptr_eq(op_find(row->kind), row);
      from_onednn += !row->is_extension;
    }
  ck_assert_int_eq(from_onednn + 2, 88); /* End and Wildcard compute nothing */
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, invalid_graphs_are_explained, INVALID_GRAPHS);
  add_table_test(tests, shapes_are_inferred, SHAPES);
  tcase_add_test(tests, a_graph_can_be_mended_after_finalizing_fails);
  tcase_add_test(tests, a_long_chain_needs_no_deep_stack);
  tcase_add_test(tests, each_kind_has_one_row);
}
