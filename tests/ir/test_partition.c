/* Partitioning, and lowering a partition. */
#include "ir/partition.h"

#include "tests/ir/literal_ops.h"

#define V(number) F32(number, 4)
#define STEP(kind, from, to)                                                                       \
  { kind, INPUTS(V(from)), OUTPUTS(V(to)) }
#define SUM(a, b, to)                                                                              \
  { "Add", INPUTS(V(a), V(b)), OUTPUTS(V(to)) }

/* Each partition is "(inputs)op ids(outputs)", with a "!" if it is the caller's. */
static const struct {
  const char *expected;
  clgen_policy policy;
  clgen_op ops[6];
} SPLITS[] = {
    {"(0)01(2) ", CLGEN_POLICY_FUSION, {STEP("Exp", 0, 1), SUM(0, 1, 2)}},
    {"(0)0(1) (01)1(2) ", CLGEN_POLICY_DEBUG, {STEP("Exp", 0, 1), SUM(0, 1, 2)}},
    {"(0)02(12) ",
     CLGEN_POLICY_FUSION,
     {STEP("Exp", 0, 1), {"End", INPUTS(V(1))}, STEP("Exp", 1, 2)}},
    /* One partition around the Wildcard would be a cycle. */
    {"(0)0(1) !(1)1(2) (12)2(3) ",
     CLGEN_POLICY_FUSION,
     {STEP("Exp", 0, 1), STEP("Wildcard", 1, 2), SUM(1, 2, 3)}},
    /* One that hangs off the side splits nothing. */
    {"(0)02(13) !(1)1(2) ",
     CLGEN_POLICY_FUSION,
     {STEP("Exp", 0, 1), STEP("Wildcard", 1, 2), STEP("Exp", 1, 3)}},
    /* An op that prepares an input waits for the op that uses it. */
    {"!(2)1(3) (03)02(4) ",
     CLGEN_POLICY_FUSION,
     {STEP("Exp", 0, 1), STEP("Custom", 2, 3), SUM(1, 3, 4)}},
    {"", CLGEN_POLICY_FUSION, {{0}}},
};

static void add_ids(Text *text, const clgen_tensor *tensors, size_t count) {
  text_add(text, "(");
  for (size_t i = 0; i < count; i++)
    text_add(text, "%" PRIu64, tensors[i].id);
  text_add(text, ")");
}

static const clgen_partition *split(const clgen_op *ops, clgen_policy policy, clgen_graph **graph,
                                    size_t *count) {
  const clgen_partition *partitions;
  assert_ok(describe(ops, graph));
  assert_ok(clgen_graph_partition(*graph, policy, &partitions, count));
  return partitions;
}

START_TEST(partitions_are_large_and_in_order) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  clgen_graph *graph;
  size_t count;
  const clgen_partition *partition = split(SPLITS[_i].ops, SPLITS[_i].policy, &graph, &count);
  for (; count--; partition++) {
    text_add(&text, "%s", partition->unsupported ? "!" : "");
    add_ids(&text, partition->inputs, partition->input_count);
    for (size_t i = 0; i < partition->op_count; i++)
      text_add(&text, "%" PRIu64, partition->ops[i].id);
    add_ids(&text, partition->outputs, partition->output_count);
    text_add(&text, " ");
  }
  ck_assert_str_eq(text_string(&text), SPLITS[_i].expected);
  clgen_graph_destroy(graph);
  arena_free(&arena);
}
END_TEST

/* The last partition stays with the caller. */
static const struct {
  const char *reason;
  clgen_op ops[3];
} REFUSALS[] = {
    {"op 0 (Custom): clgen has no such op", {STEP("Custom", 0, 1)}},
    {"the shape of tensor 1 is unknown",
     {{"Wildcard", INPUTS(V(0)), OUTPUTS(OPEN(1))}, {"Exp", INPUTS(OPEN(1)), OUTPUTS(OPEN(2))}}},
    {"does not settle the axes",
     {{"ReduceSum", INPUTS(F32(0, 4, 4), TENSOR(1, S32, 1)), OUTPUTS(V(2))}}},
    {"a kernel's length cannot be a run-time extent",
     {{"Convolution", INPUTS(F32(0, 1, 9, 2), BATCHED(1, 3, 2, 2)), OUTPUTS(OPEN(2))}}},
};

START_TEST(unsupported_partitions_say_why) {
  clgen_graph *graph;
  size_t count;
  const clgen_partition *partitions = split(REFUSALS[_i].ops, CLGEN_POLICY_FUSION, &graph, &count);
  ck_assert_ptr_nonnull(partitions[count - 1].unsupported);
  assert_contains(partitions[count - 1].unsupported, REFUSALS[_i].reason);
  clgen_graph_destroy(graph);
}
END_TEST

static const struct {
  clgen_tensor tensor;
  const char *message; /* NULL if it is accepted */
} OVERRIDES[] = {
    {{SHAPED(0, F32, 4), .strides = {3}, .property = CLGEN_CONSTANT}, NULL},
    {F32(7, 4), "tensor 7, which is no input or output"},
    {F32(0, 5), "tensor 0 is f32 5 in the options, but f32 4 in the graph"},
    {{SHAPED(1, F32, 4), .strides = {0}}, "its elements overlap"},
};

START_TEST(options_replace_layouts_and_properties) {
  const clgen_op ops[2] = {STEP("Exp", 0, 1)};
  const clgen_compile_options options = {&OVERRIDES[_i].tensor, .tensor_count = 1};
  Arena arena = {0};
  Program *program = program_create(&arena);
  clgen_graph *graph;
  size_t count;
  const Status status =
      partition_lower(split(ops, CLGEN_POLICY_FUSION, &graph, &count), &options, program);
  clgen_graph_destroy(graph);
  if (OVERRIDES[_i].message) {
    ck_assert_int_eq(status, CLGEN_INVALID);
    assert_contains(clgen_last_error(), OVERRIDES[_i].message);
  } else {
    assert_ok(status);
    ck_assert(program->ports.items[0].node->is_constant);
    ck_assert_int_eq(layout_bytes(program->ports.items[0].node->layout), 10 * sizeof(float));
    ck_assert_str_eq(program->ports.items[1].node->origin->kind, "Exp");
  }
  arena_free(&arena);
}
END_TEST

START_TEST(a_computed_extent_crosses_between_partitions) {
  const clgen_op ops[3] = {
      {"StaticReshape", INPUTS(BATCHED(0, 8, 3)), OUTPUTS(OPEN(1)), WITH(SOME_INTS("shape", -1))},
      {"Exp", INPUTS(OPEN(1)), OUTPUTS(OPEN(2))}};
  Arena arena = {0};
  Program *program = program_create(&arena);
  clgen_graph *graph;
  size_t count;
  assert_ok(partition_lower(split(ops, CLGEN_POLICY_DEBUG, &graph, &count) + 1, NULL, program));
  clgen_graph_destroy(graph);
  ck_assert_ptr_eq(program->ports.items[1].node->shape.dims[0],
                   index_times(program->extents[0], 3));
  arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, partitions_are_large_and_in_order, SPLITS);
  add_table_test(tests, unsupported_partitions_say_why, REFUSALS);
  add_table_test(tests, options_replace_layouts_and_properties, OVERRIDES);
  tcase_add_test(tests, a_computed_extent_crosses_between_partitions);
}
