/* What happens to a tile of scores in registers, on any tier. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/attention/attention.h"

static const Product *scores_of(const Attention *attention) {
  return attention->scores[0];
}

static uint64_t tile_slots(const Attention *attention) {
  const Product *scores = scores_of(attention);
  return axes_slots(&scores->sides[ROWS].axes) | axes_slots(&scores->sides[COLUMNS].axes);
}

/* ---- Masks that cut the plane of rows and keys along a straight line ---- */

static bool is_straight_index(const Attention *attention, const Index *index) {
  int64_t stride;
  for (int direction = 0; direction < 2; direction++) {
    const Axes *axes = &scores_of(attention)->sides[direction].axes;
    if (index->slots & axes_slots(axes) &&
        (axes->count > 1 || !index_stride(index, axes->variables[0], &stride)))
      return false;
  }
  return true;
}

static bool is_straight(const Attention *attention, const Expr *a) {
  if (!(a->slots & tile_slots(attention)))
    return !expr_is_fold(a);
  if (a->kind == EXPR_INDEX && a->index->kind == INDEX_LESS)
    return is_straight_index(attention, index_sub(a->index->a, a->index->b));
  if (a->kind == EXPR_INDEX)
    return is_straight_index(attention, a->index);
  return a->kind == EXPR_SCALAR && a->arguments[0]->type != CLGEN_BOOLEAN &&
         (a->op == SCALAR_ADD || a->op == SCALAR_SUB || a->op == SCALAR_LESS ||
          a->op == SCALAR_LESS_EQUAL) &&
         is_straight(attention, a->arguments[0]) && is_straight(attention, a->arguments[1]);
}

/* Which argument of the mask's select is the filler, or 0 if the mask is of no such kind. */
static int filler_argument(const Attention *attention) {
  const Expr *mask = attention->mask;
  if (!mask || !is_straight(attention, mask->arguments[0]))
    return 0;
  return !(mask->arguments[2]->slots & tile_slots(attention))   ? 2
         : !(mask->arguments[1]->slots & tile_slots(attention)) ? 1
                                                                : 0;
}

/* Whether the mask's condition is `wanted` at the tile's four corners, and so all over it. */
static const Expr *holds_all_over(const Attention *attention, const ProductTile *tile,
                                  bool wanted) {
  const Product *scores = scores_of(attention);
  Program *program = attention->e->program;
  const Expr *all = expr_integer(program, CLGEN_BOOLEAN, 1);
  for (int corner = 0; corner < 4; corner++) {
    const Index *row =
        index_constant(&program->indices, corner & 1 ? scores->sides[ROWS].tile - 1 : 0);
    const Index *key =
        index_constant(&program->indices, corner & 2 ? scores->sides[COLUMNS].tile - 1 : 0);
    const TilePoint point = tile_point(scores, tile, row, key, index_constant(row->pool, 0));
    const Expr *holds = point_value(&point, attention->mask->arguments[0]);
    if (!wanted)
      holds = expr_binary(SCALAR_EQUAL, holds, expr_integer(program, CLGEN_BOOLEAN, 0));
    all = expr_binary(SCALAR_AND, all, holds);
  }
  return all;
}

KeyRange emit_key_range(const Attention *attention, const ProductTile *tile) {
  Emitter *e = attention->e;
  const Product *scores = scores_of(attention);
  const Index *count = side_tile_count(&scores->sides[COLUMNS]),
              *zero = index_constant(count->pool, 0);
  const int filler = filler_argument(attention);
  if (!filler || count->max == 1)
    return (KeyRange){zero, count};

  const char *first = emit_name(e, "first_seen"), *last = emit_name(e, "last_seen");
  emit_line(e, "int %s = INT_MAX, %s = 0;", first, last);
  const Index *candidate = emit_loop(e, "candidate", count, LOOP_ROLLED);
  const ProductTile at = {tile->batch, {tile->sides[ROWS], candidate}};
  const TilePoint point = tile_point(scores, &at, zero, zero, zero);
  const Expr *is_nothing =
      expr_binary(SCALAR_EQUAL, point_value(&point, attention->mask->arguments[filler]),
                  expr_real(e->program, -INFINITY));
  emit_open(e, "if (!%s)",
            emit_value(e, expr_binary(SCALAR_AND, is_nothing,
                                      holds_all_over(attention, &at, filler == 1))));
  emit_line(e, "%s = min(%s, %s);", first, first, candidate->name);
  emit_line(e, "%s = %s;", last, candidate->name);
  emit_close(e);
  emit_close(e);
  Arena *arena = e->program->arena;
  const Index *start =
      emit_variable(e, "first_key_tile", count->max, formatted(arena, "min(%s, %s)", first, last));
  const Index *others = emit_variable(e, "later_key_tiles", count->max,
                                      formatted(arena, "%s - %s", last, start->name));
  return (KeyRange){start, index_plus(others, 1)};
}

/* ---- A step ---- */

typedef struct {
  const Attention *attention;
  const Holding *holding;
  const Sweep *sweep;
  const ProductTile *tile;
  bool is_inside; /* no key of the tile is masked or past the end */
} Step;

/* One run of one row. */
typedef struct {
  const Index *row;
  const char *subscripts[2];
  TilePoint point;
} Run;

static void set_subscripts(Emitter *e, const Holding *holding, const Index *row, const Index *run,
                           const Index *lane, const char **subscripts) {
  const Index *place = holding->is_fragment ? index_mad(run, 4, index_mad(row, 2, lane))
                                            : index_mad(run, lane->max + 1, lane);
  subscripts[0] = holding->is_fragment ? "0" : emit_index(e, row);
  subscripts[1] = emit_index(e, place);
}

static const char *element(Emitter *e, const char *array, const Run *run) {
  return formatted(e->program->arena, "%s[%s][%s]", array, run->subscripts[0], run->subscripts[1]);
}

static void declare_tile(Emitter *e, const Holding *holding, const char *type, const char *name) {
  const int rows = holding->is_fragment ? 1 : holding->rows;
  emit_line(e, "%s %s[%d][%d];", type, name, rows,
            holding->rows * holding->runs * holding->width / rows);
}

void hold_statistics(const Attention *attention, TilePoint *point, const Index *row) {
  Emitter *e = attention->e;
  if (attention->top)
    point_hold(point, attention->top, formatted(e->program->arena, "top[%s]", emit_index(e, row)));
  if (attention->total)
    point_hold(point, attention->total,
               formatted(e->program->arena, "total[%s]", emit_index(e, row)));
}

static Run open_runs(const Step *step) {
  const Attention *attention = step->attention;
  const Holding *holding = step->holding;
  Emitter *e = attention->e;
  const Index *number = emit_unrolled(e, "run", holding->runs);
  Run run = {.row = emit_unrolled(e, "row", holding->rows)};
  const Index *lane = emit_lane(e, holding->width);
  set_subscripts(e, holding, run.row, number, lane, run.subscripts);
  run.point = tile_point(scores_of(attention), step->tile,
                         index_mad(run.row, holding->row_stride, holding->first_row),
                         index_mad(number, holding->run_stride, holding->first_key), lane);
  for (int i = 0; i < attention->score_count; i++)
    point_hold(&run.point, attention->scores[i]->contractions[0],
               product_sum_text(attention->scores[i], 0, run.subscripts[0], run.subscripts[1]));
  hold_statistics(attention, &run.point, run.row);
  const int filler = filler_argument(attention);
  if (step->is_inside)
    run.point.masks[COLUMNS] = index_constant(lane->pool, 1);
  if (step->is_inside && filler)
    table_set(&run.point.placeholders, e->program->arena, attention->mask->arguments[0],
              expr_integer(e->program, CLGEN_BOOLEAN, filler == 2));
  return run;
}

/* Opens the loop over the lanes, and gives the text of a term; `beyond` where there is no key. */
static const char *open_lanes(Emitter *e, const Run *run, const Expr *term, const Expr *beyond) {
  const Expr *value = point_value(&run->point, term);
  if (beyond)
    value = expr_select(expr_of_index(e->program, CLGEN_BOOLEAN, run->point.masks[COLUMNS]), value,
                        beyond);
  emit_prepare(e, value, run->point.lane);
  emit_each(e, run->point.lane);
  return emit_value(e, value);
}

static void close_loops(Emitter *e, int count) {
  while (count--)
    emit_close(e);
}

static void emit_logits(const Step *step) {
  Emitter *e = step->attention->e;
  const Expr *top = step->attention->top;
  const Run run = open_runs(step);
  const char *logit = open_lanes(e, &run, top->arguments[0], expr_identity(top));
  emit_line(e, "%s = %s;", element(e, "logits", &run), logit);
  const char *row = emit_index(e, run.row);
  emit_line(e, "peak[%s] = maximum(peak[%s], %s);", row, row, logit);
  close_loops(e, 3);
}

/* A missing key's logit is -inf, so its weight needs no mask. A factor of it may be infinite. */
static const Expr *past_the_keys(const Step *step, const Expr *term) {
  return step->sweep->finds_top && term == step->attention->weight
             ? NULL
             : expr_integer(term->program, term->type, 0);
}

static void emit_weights(const Step *step) {
  const Attention *attention = step->attention;
  Emitter *e = attention->e;
  Run run = open_runs(step);
  const char *row = emit_index(e, run.row);
  if (step->sweep->finds_top) {
    const char *name = emit_name(e, "weight");
    emit_line(e, "float %s[%d];", name, step->holding->width);
    emit_each(e, run.point.lane);
    name = formatted(e->program->arena, "%s[%s]", name, emit_index(e, run.point.lane));
    emit_line(e, "%s = exponential(%s - shift[%s]);", name, element(e, "logits", &run), row);
    emit_close(e);
    point_hold(&run.point, attention->weight, name);
  }
  if (step->sweep->adds_total) {
    const Expr *term = attention->total->arguments[0];
    const char *text = open_lanes(e, &run, term, past_the_keys(step, term));
    emit_line(e, "total[%s] += %s;", row, text);
    emit_close(e);
  }
  if (step->sweep->adds_output) {
    const Expr *term = attention->output->operands[ROWS].value;
    const char *text = open_lanes(e, &run, term, past_the_keys(step, term));
    emit_line(e, "%s = %s;", element(e, "weights", &run), text);
    emit_close(e);
  }
  close_loops(e, 2);
}

/* Most tiles lie wholly inside the mask and the keys, and get code that tests neither. */
static void emit_inside_or_not(Step step, void (*emit)(const Step *step)) {
  const Attention *attention = step.attention;
  Emitter *e = attention->e;
  const Side *keys = &scores_of(attention)->sides[COLUMNS];
  const Index *last = index_constant(keys->pool, keys->tile - 1);
  const Index *is_whole =
      side_locate(keys, step.tile->sides[COLUMNS], last, &(Substitution){0}).mask;
  const Expr *is_inside = expr_of_index(e->program, CLGEN_BOOLEAN, is_whole);
  const int filler = filler_argument(attention);
  if (filler)
    is_inside =
        expr_binary(SCALAR_AND, is_inside, holds_all_over(attention, step.tile, filler == 2));
  if (is_inside->kind == EXPR_CONSTANT || side_tile_count(keys)->max == 1) {
    emit(&step);
    return;
  }
  emit_open(e, "if (%s)", emit_value(e, is_inside));
  step.is_inside = true;
  emit(&step);
  emit_else(e);
  step.is_inside = false;
  emit(&step);
  emit_close(e);
}

/* Brings what has been summed so far to the new maximum. */
static void emit_rescaling(const Step *step) {
  const Attention *attention = step->attention;
  const Holding *holding = step->holding;
  Emitter *e = attention->e;
  emit_line(e, "float shift[%d];", holding->rows);
  const Index *number = emit_unrolled(e, "row", holding->rows);
  const char *row = emit_index(e, number);
  emit_line(e, "shift[%s] = peak[%s] == -INFINITY ? 0 : peak[%s];", row, row, row);
  if (step->sweep->adds_total || step->sweep->adds_output)
    emit_line(e, "const float decay = exponential(top[%s] - shift[%s]);", row, row);
  emit_line(e, "top[%s] = peak[%s];", row, row);
  if (step->sweep->adds_total)
    emit_line(e, "total[%s] *= decay;", row);
  if (step->sweep->adds_output) {
    const Index *run = emit_unrolled(e, "run", holding->output_runs);
    const char *subscripts[2];
    set_subscripts(e, holding, number, run, emit_unrolled(e, "column", holding->output_width),
                   subscripts);
    emit_line(e, "%s[0][%s][%s] *= decay;", attention->output->sums, subscripts[0], subscripts[1]);
    close_loops(e, 2);
  }
  emit_close(e);
}

static void declare_row_array(Emitter *e, const Holding *holding, const char *name,
                              const char *start) {
  emit_line(e, "float %s[%d];", name, holding->rows);
  const char *row = emit_index(e, emit_unrolled(e, "row", holding->rows));
  emit_line(e, "%s[%s] = %s%s;", name, row, start ? start : "top",
            start ? "" : formatted(e->program->arena, "[%s]", row));
  emit_close(e);
}

void emit_statistics(const Attention *attention, const Holding *holding) {
  if (attention->top)
    declare_row_array(attention->e, holding, "top", "-INFINITY");
  if (attention->total)
    declare_row_array(attention->e, holding, "total", "0");
}

void emit_softmax_peaks(const Attention *attention, const Holding *holding, const Sweep *sweep,
                        const ProductTile *tile) {
  if (!sweep->finds_top)
    return;
  declare_tile(attention->e, holding, "float", "logits");
  declare_row_array(attention->e, holding, "peak", NULL);
  emit_inside_or_not((Step){attention, holding, sweep, tile, false}, emit_logits);
  holding->combine(holding->context, attention->top, "peak");
}

void emit_softmax_step(const Attention *attention, const Holding *holding, const Sweep *sweep,
                       const ProductTile *tile) {
  const Step step = {attention, holding, sweep, tile, false};
  if (sweep->adds_output)
    declare_tile(attention->e, holding, product_sum_type(attention->output), "weights");
  if (!sweep->finds_top) {
    emit_inside_or_not(step, emit_weights);
    return;
  }
  emit_rescaling(&step);
  if (sweep->adds_total || sweep->adds_output)
    emit_weights(&step);
}

void emit_sweep_end(const Attention *attention, const Holding *holding, const Sweep *sweep) {
  if (attention->total && sweep->adds_total)
    holding->combine(holding->context, attention->total, "total");
}

void emit_sweep_merge(const Attention *attention, const Holding *holding) {
  if (!attention->top)
    return;
  declare_row_array(attention->e, holding, "peak", NULL);
  holding->combine(holding->context, attention->top, "peak");
  emit_rescaling(&(Step){.attention = attention, .holding = holding, .sweep = attention->sweeps});
  emit_sweep_end(attention, holding, attention->sweeps);
}

void emit_row_stores(const Attention *attention, const Holding *holding, const ProductTile *tile,
                     const Index *is_owner) {
  Emitter *e = attention->e;
  if (!attention->row_stores.count)
    return;
  const Index *zero = index_constant(is_owner->pool, 0);
  emit_if(e, index_and(is_owner, index_below(tile->sides[COLUMNS], 1)));
  const Index *row = emit_unrolled(e, "row", holding->rows);
  TilePoint point = tile_point(attention->output, tile,
                               index_mad(row, holding->row_stride, holding->first_row), zero, zero);
  hold_statistics(attention, &point, row);
  emit_point_stores(&point, &attention->row_stores, NULL);
  close_loops(e, 2);
}
