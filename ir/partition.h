/* Splitting a graph into partitions, and turning one into a program. */
#ifndef IR_PARTITION_H
#define IR_PARTITION_H

#include "ir/program.h"

struct clgen_partition_body {
  const clgen_graph *graph;
  const struct GraphOp *const *ops; /* one for each of the partition's, in the same order */
};

/* Splits a finalized graph. Only inside arena_guard on the graph's arena. */
void partition_graph(clgen_graph *graph, clgen_policy policy, const clgen_partition **result,
                     size_t *result_count);

/* Decomposes the ops into a fresh program, whose ports are then the partition's inputs and outputs
 * in order. `options` may be NULL. The program holds no pointer into the graph, and the graph is
 * only read, so threads may do this at once. Guards the program's arena itself. */
Status partition_lower(const clgen_partition *partition, const clgen_compile_options *options,
                       Program *program);

/* The description that holds for a port: the options' if they have one, or else the partition's.
 * Ports are counted as in Program.ports. */
clgen_tensor partition_port(const clgen_partition *partition, const clgen_compile_options *options,
                            size_t port);

#endif
