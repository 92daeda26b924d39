/* Attention, forward or backward: folds over the keys of terms that hold contractions of their own.
 *
 * A work-group takes a tile of rows and sweeps the keys a tile at a time. It computes the scores,
 * turns them into weights in registers, and adds their product with the values to its output. */
#ifndef CODEGEN_ATTENTION_ATTENTION_H
#define CODEGEN_ATTENTION_ATTENTION_H

#include "codegen/contraction/point.h"
#include "ir/passes/passes.h"

/* One pass over the keys. A fold that is linear in exp(logit - top) shares the maximum's sweep,
 * and is rescaled whenever that grows. Any other needs a sweep after it. */
typedef struct {
  bool finds_top, adds_total, adds_output;
} Sweep;

typedef struct {
  TileFunction *function;
  Emitter *e;
  int score_count;
  Product *scores[MOST_SCORES]; /* rows by keys */
  Product *output;              /* rows by columns, with the keys for depth */
  StoreList row_stores;
  const Expr *top, *total; /* a softmax's reductions; either may be NULL */
  const Expr *weight;      /* the exponential in which every fold is linear, or NULL */
  const Expr *mask;        /* a select in it that can hide whole tiles, or NULL */
  int sweep_count;
  Sweep sweeps[3];
} Attention;

/* How a work-item holds its scores: `rows` rows of `runs` runs of `width` keys. */
typedef struct {
  int rows, runs, width, output_runs, output_width;
  const Index *first_row, *first_key;
  int row_stride, run_stride;
  bool is_fragment; /* indexed [0][4 * run + 2 * row + lane], and otherwise [row][width * run +
                       lane] */
  /* Folds `array`, a value for each row, across the work-items that share those rows. */
  void (*combine)(const void *context, const Expr *reduction, const char *array);
  const void *context;
} Holding;

void attention_cut(Attention *attention, int rows, int keys, int columns, const int *depths,
                   int output_depth);
/* Tiles with the most keys to see come first. */
ProductTile emit_attention_tile(const Attention *attention, const Index *number, bool alternates);

/* The tiles of keys that the mask leaves to a tile of rows. */
typedef struct {
  const Index *first, *count;
} KeyRange;

KeyRange emit_key_range(const Attention *attention, const ProductTile *tile);
/* Declares "top" and "total", for each of the work-item's rows. */
void emit_statistics(const Attention *attention, const Holding *holding);
/* A step has two halves. The first finds the rows' new maxima, and leaves the output alone. The
 * second takes the scores at `tile` into the statistics, and for the output declares "weights". */
void emit_softmax_peaks(const Attention *attention, const Holding *holding, const Sweep *sweep,
                        const ProductTile *tile);
void emit_softmax_step(const Attention *attention, const Holding *holding, const Sweep *sweep,
                       const ProductTile *tile);
void emit_sweep_end(const Attention *attention, const Holding *holding, const Sweep *sweep);
/* Brings work-items that swept different keys to one maximum and one total. Their outputs can
 * then simply be added. */
void emit_sweep_merge(const Attention *attention, const Holding *holding);
void hold_statistics(const Attention *attention, TilePoint *point, const Index *row);
/* One work-item of those that share a row `is_owner`. */
void emit_row_stores(const Attention *attention, const Holding *holding, const ProductTile *tile,
                     const Index *is_owner);

void schedule_attention_on_scalar_units(Attention *attention);
/* False, with nothing emitted, if no tile fits. */
bool schedule_attention_on_matrix_units(Attention *attention);

#endif
