/* Partitioning. Every op gets a stage: even for clgen's and odd for the caller's, and never before
 * the stages of its producers. All the ops of an even stage can then be one partition. */
#include "ir/partition.h"

#include <limits.h>
#include <stdlib.h>

#include "ir/graph.h"

typedef struct {
  const GraphOp *op;
  int stage;
  int latest; /* the last stage that delays nothing else */
} Placement;

static int parity(const GraphOp *op) {
  return op->unsupported != NULL;
}

/* -1 for an op that has no producers. */
static int earliest_stage(const Placement *placements, const GraphOp *op) {
  int stage = -1;
  for (size_t i = 0; i < op->op.input_count; i++)
    if (op->inputs[i]->producer)
      stage = (int)max64(stage, placements[op->inputs[i]->producer->position].stage);
  return stage < 0 ? stage : stage + (stage % 2 != parity(op));
}

/* Placing every op as early as it can go gives the fewest stages. Ops that start from the graph's
 * inputs then wait as long as they can, so that the preparation of some weights, say, fuses with
 * the op that uses them. */
static void assign_stages(Placement *placements, int count) {
  for (int i = 0; i < count; i++) {
    const GraphOp *op = placements[i].op;
    placements[i].stage = (int)max64(earliest_stage(placements, op), parity(op));
    placements[i].latest = INT_MAX;
  }
  for (int i = count - 1; i >= 0; i--) {
    Placement *placement = &placements[i];
    if (placement->latest == INT_MAX)
      placement->latest = placement->stage;
    placement->latest -= placement->latest % 2 != parity(placement->op);
    for (size_t j = 0; j < placement->op->op.input_count; j++) {
      const GraphOp *producer = placement->op->inputs[j]->producer;
      if (producer && placements[producer->position].latest > placement->latest)
        placements[producer->position].latest = placement->latest;
    }
  }
  for (int i = 0; i < count; i++) {
    const int earliest = earliest_stage(placements, placements[i].op);
    placements[i].stage = earliest < 0 ? placements[i].latest : earliest;
  }
}

static int by_stage(const void *left, const void *right) {
  const Placement *a = left, *b = right;
  return a->stage != b->stage ? a->stage - b->stage : a->op->position - b->op->position;
}

typedef struct {
  clgen_graph *graph;
  /* By the number of a value: the last partition that made or took it, and whether one took it. */
  const clgen_partition **held_by;
  bool *crosses;
} Splitter;

static void take_ops(Splitter *splitter, clgen_partition *partition, const Placement *placements,
                     int count) {
  Arena *arena = &splitter->graph->arena;
  const GraphOp **members = NEW_ARRAY(arena, const GraphOp *, count);
  clgen_op *ops = NEW_ARRAY(arena, clgen_op, count);
  VECTOR(clgen_tensor) inputs = {0};
  for (int i = 0; i < count; i++) {
    const GraphOp *op = members[i] = placements[i].op;
    ops[i] = op->op;
    for (size_t j = 0; j < op->op.input_count; j++) {
      const int number = op->inputs[j]->number;
      if (splitter->held_by[number] != partition) {
        splitter->held_by[number] = partition;
        splitter->crosses[number] = true;
        PUSH(arena, inputs, op->inputs[j]->tensor);
      }
    }
    for (size_t j = 0; j < op->op.output_count; j++)
      splitter->held_by[op->outputs[j]->number] = partition;
  }
  struct clgen_partition_body *body = NEW(arena, struct clgen_partition_body);
  *body = (struct clgen_partition_body){splitter->graph, members};
  *partition = (clgen_partition){members[0]->unsupported, ops,         (size_t)count, inputs.items,
                                 (size_t)inputs.count,    .body = body};
}

static void find_outputs(const Splitter *splitter, clgen_partition *partition) {
  VECTOR(clgen_tensor) outputs = {0};
  for (size_t i = 0; i < partition->op_count; i++)
    for (size_t j = 0; j < partition->ops[i].output_count; j++) {
      const Value *value = partition->body->ops[i]->outputs[j];
      if (splitter->crosses[value->number] || value_is_graph_output(value))
        PUSH(&splitter->graph->arena, outputs, value->tensor);
    }
  partition->outputs = outputs.items;
  partition->output_count = (size_t)outputs.count;
}

void partition_graph(clgen_graph *graph, clgen_policy policy, const clgen_partition **result,
                     size_t *result_count) {
  Arena *arena = &graph->arena;
  const int count = graph->analysis.order.count, values = graph->analysis.values.count;
  Placement *placements = NEW_ARRAY(arena, Placement, count);
  for (int i = 0; i < count; i++)
    placements[i].op = graph->analysis.order.items[i];
  if (policy == CLGEN_POLICY_FUSION) {
    assign_stages(placements, count);
    qsort(placements, (size_t)count, sizeof *placements, by_stage);
  }

  Splitter splitter = {graph, NEW_ARRAY(arena, const clgen_partition *, values),
                       NEW_ARRAY(arena, bool, values)};
  clgen_partition *partitions = NEW_ARRAY(arena, clgen_partition, count);
  size_t found = 0;
  for (int first = 0, end = 0; first < count; first = end) {
    const bool is_alone = policy == CLGEN_POLICY_DEBUG || placements[first].op->unsupported;
    end++;
    while (!is_alone && end < count && placements[end].stage == placements[first].stage)
      end++;
    take_ops(&splitter, &partitions[found++], placements + first, end - first);
  }
  for (size_t i = 0; i < found; i++)
    find_outputs(&splitter, &partitions[i]);
  *result = partitions;
  *result_count = found;
}
