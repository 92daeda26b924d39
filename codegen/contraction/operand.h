/* An operand's tile on its way from global memory to the matrix units.
 *
 * In local memory it is a row of panels, 128 bytes wide and swizzled as wgmma and TMA expect,
 * which also spares ldmatrix any bank conflict. */
#ifndef CODEGEN_CONTRACTION_OPERAND_H
#define CODEGEN_CONTRACTION_OPERAND_H

#include "codegen/contraction/tensor_map.h"

typedef enum {
  LOAD_THROUGH_REGISTERS, /* any expression */
  LOAD_ASYNC,             /* cp.async: a read of aligned 16-byte runs */
  LOAD_BY_TMA
} Loader;

typedef struct {
  const Expr *value;
  DType type; /* in local memory */
  const Side *batch, *side, *depth;

  /* Set by operand_plan. */
  bool runs_along_depth; /* for neighbouring work-items, in global memory */
  bool is_depth_inner;   /* in local memory */
  Loader loader;
  TensorMap map;

  /* Set by the schedule: where the matrix units find it. */
  const char *base; /* a local address */
  int offset;
  const char *registers; /* if set, an array of fragments instead, for the rows only */
} Operand;

/* Tile numbers. */
typedef struct {
  const Index *batch, *side, *depth;
} OperandTile;

/* Whether neighbours in global memory lie along the last axis of `depth` rather than of `side`. */
bool value_runs_along_depth(const Expr *value, const Axes *side, const Axes *depth);
void operand_plan(Operand *operand, bool may_use_tma);
int operand_bytes(const Operand *operand);
/* The byte of the local tile that holds an element, swizzled or as descriptors count it. */
const Index *operand_address(const Operand *operand, const Index *side, const Index *depth);
const Index *operand_plain_address(const Operand *operand, const Index *side, const Index *depth);
const Index *swizzled(const Index *byte);

/* The operand's value at a point of a tile: safe everywhere, and 0 past the end of the depth. */
const Expr *operand_value(const Operand *operand, const OperandTile *tile, const Index *side,
                          const Index *depth);
/* All `threads` work-items share the copy. */
void emit_operand_copy(Emitter *e, const Operand *operand, const OperandTile *tile,
                       const Index *thread, int threads);
/* Asks the cache for the whole depth of the tile's rows, if they run along it. */
void emit_operand_prefetch(Emitter *e, const Operand *operand, const OperandTile *tile,
                           const Index *thread, int threads);
/* One work-item asks for the tile. */
void emit_operand_boxes(Emitter *e, const Operand *operand, const OperandTile *tile,
                        const char *barrier);
/* "base + offset" */
const char *emit_address(Emitter *e, const char *base, const Index *offset);
/* Starts an asynchronous copy of 16 bytes of a read: the first `count` elements, then zeros. */
void emit_async_copy(Emitter *e, const Expr *read, const Index *count, const char *address);

#endif
