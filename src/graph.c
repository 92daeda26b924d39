/* The public calls on graphs and partitions. */
#include "ir/graph.h"

#include <stdlib.h>

#include "ir/partition.h"
#include "src/library.h"

clgen_status clgen_graph_create(clgen_graph **graph) {
  REQUIRE(graph);
  *graph = calloc(1, sizeof **graph);
  return *graph ? CLGEN_OK : OUT_OF_MEMORY();
}

void clgen_graph_destroy(clgen_graph *graph) {
  if (!graph)
    return;
  arena_free(&graph->analysis.arena);
  arena_free(&graph->arena);
  free(graph);
}

clgen_status clgen_graph_set_fpmath_mode(clgen_graph *graph, clgen_fpmath_mode mode,
                                         bool apply_to_int) {
  REQUIRE(graph);
  if ((unsigned)mode > CLGEN_FPMATH_ANY)
    return INVALID("unknown fpmath mode %d", (int)mode);
  graph->fpmath_mode = mode;
  graph->fpmath_applies_to_int = apply_to_int;
  return CLGEN_OK;
}

clgen_status clgen_graph_add(clgen_graph *graph, const clgen_op *op) {
  REQUIRE(graph);
  REQUIRE(op);
  return graph_add(graph, op);
}

clgen_status clgen_graph_finalize(clgen_graph *graph) {
  REQUIRE(graph);
  return graph_finalize(graph);
}

clgen_status clgen_graph_inputs(clgen_graph *graph, const clgen_tensor **tensors, size_t *count) {
  REQUIRE(graph);
  REQUIRE(tensors);
  REQUIRE(count);
  TRY(graph_finalize(graph));
  *tensors = graph->analysis.inputs.items;
  *count = (size_t)graph->analysis.inputs.count;
  return CLGEN_OK;
}

clgen_status clgen_graph_outputs(clgen_graph *graph, const clgen_tensor **tensors, size_t *count) {
  REQUIRE(graph);
  REQUIRE(tensors);
  REQUIRE(count);
  TRY(graph_finalize(graph));
  *tensors = graph->analysis.outputs.items;
  *count = (size_t)graph->analysis.outputs.count;
  return CLGEN_OK;
}

typedef struct {
  clgen_graph *graph;
  clgen_policy policy;
} Request;

static Status split(void *context) {
  const Request *request = context;
  clgen_graph *graph = request->graph;
  partition_graph(graph, request->policy, &graph->partitions[request->policy].items,
                  &graph->partitions[request->policy].count);
  return CLGEN_OK;
}

clgen_status clgen_graph_partition(clgen_graph *graph, clgen_policy policy,
                                   const clgen_partition **partitions, size_t *count) {
  REQUIRE(graph);
  REQUIRE(partitions);
  REQUIRE(count);
  if ((unsigned)policy >= POLICY_COUNT)
    return INVALID("unknown partition policy %d", (int)policy);
  TRY(graph_finalize(graph));
  if (!graph->partitions[policy].items)
    TRY(arena_guard(&graph->arena, split, &(Request){graph, policy}));
  *partitions = graph->partitions[policy].items;
  *count = graph->partitions[policy].count;
  return CLGEN_OK;
}
