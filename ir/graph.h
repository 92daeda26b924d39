/* The caller's ops, joined by their tensors. */
#ifndef IR_GRAPH_H
#define IR_GRAPH_H

#include "ir/ops/op.h"

enum { GRAPH_MAX_OPS = 200000, GRAPH_MAX_OPERANDS = 10000, POLICY_COUNT = CLGEN_POLICY_DEBUG + 1 };

typedef struct GraphOp GraphOp;

/* What all the descriptions of one id amount to. */
typedef struct {
  clgen_tensor tensor;
  int number;        /* counted from 0 */
  GraphOp *producer; /* NULL for an input of the graph */
  bool is_consumed, is_ended;
  bool has_shape;
  Shape shape; /* in the graph's own pool; it keeps the formulas of computed extents */
} Value;

struct GraphOp {
  clgen_op op;      /* its tensors are completed by finalizing */
  const OpRow *row; /* NULL for End, Wildcard and unknown kinds */

  /* The rest is set by finalizing. */
  Value **inputs, **outputs;
  const char *unsupported;
  int position; /* in Analysis.order */
};

/* What finalizing finds. It has an arena of its own, so that a failure leaves nothing behind. */
typedef struct {
  Arena arena;
  Program *shapes;
  VECTOR(Value *) values;
  VECTOR(GraphOp *) order; /* producers first, and without the End ops */
  VECTOR(clgen_tensor) inputs, outputs;
} Analysis;

struct clgen_graph {
  Arena arena;
  clgen_fpmath_mode fpmath_mode;
  bool fpmath_applies_to_int;
  VECTOR(GraphOp *) ops; /* as they were added */
  bool is_final;
  Analysis analysis;
  struct {
    const clgen_partition *items; /* NULL until they are asked for */
    size_t count;
  } partitions[POLICY_COUNT];
};

/* Checks the op as far as it can be by itself, and copies it. */
Status graph_add(clgen_graph *graph, const clgen_op *op);
Status graph_finalize(clgen_graph *graph);

static inline bool value_is_graph_output(const Value *value) {
  return value->producer && (value->is_ended || !value->is_consumed);
}

/* For finalizing: gives the values their shapes, in order, and finds the unsupported ops. */
Status graph_infer_shapes(Analysis *analysis);
/* The same shape in another program. Only reads the one that it is from. */
Shape shape_import(Program *program, const Shape *shape);

#endif
