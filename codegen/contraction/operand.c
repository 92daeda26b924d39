#include "codegen/contraction/operand.h"

#include "base/numbers.h"

enum { RUN_BYTES = 16 };

static int element_bytes(const Operand *operand) {
  return dtype_info(operand->type)->bits / 8;
}

static const Side *inner_side(const Operand *operand) {
  return operand->is_depth_inner ? operand->depth : operand->side;
}

static const Side *outer_side(const Operand *operand) {
  return operand->is_depth_inner ? operand->side : operand->depth;
}

static int panel_count(const Operand *operand) {
  return (int)ceil_div((int64_t)inner_side(operand)->tile * element_bytes(operand), PANEL_BYTES);
}

int operand_bytes(const Operand *operand) {
  return panel_count(operand) * outer_side(operand)->tile * PANEL_BYTES;
}

const Index *operand_plain_address(const Operand *operand, const Index *side, const Index *depth) {
  const int64_t width = PANEL_BYTES / element_bytes(operand), rows = outer_side(operand)->tile;
  const Layout panels = {
      .type = operand->type,
      .rank = 2,
      .dims = {rows, width * panel_count(operand)},
      .block_count = 3,
      .blocks = {{1, width, 1}, {0, rows, width}, {1, panel_count(operand), rows * width}}};
  const Index *coords[] = {operand->is_depth_inner ? side : depth,
                           operand->is_depth_inner ? depth : side};
  return index_times(layout_offset(&panels, side->pool, coords), element_bytes(operand));
}

/* The 16-byte runs of each row trade places by the row's number. */
const Index *swizzled(const Index *byte) {
  const Index *row = index_over(byte, PANEL_BYTES);
  const Index *run = index_xor(index_modulo(index_over(byte, RUN_BYTES), 8), index_modulo(row, 8));
  return index_mad(row, PANEL_BYTES, index_mad(run, RUN_BYTES, index_modulo(byte, RUN_BYTES)));
}

const Index *operand_address(const Operand *operand, const Index *side, const Index *depth) {
  return swizzled(operand_plain_address(operand, side, depth));
}

static int64_t last_step(const Index *offset, const Axes *axes) {
  const int64_t step = axes->count ? axis_step(offset, axes->variables[axes->count - 1]) : 0;
  return step ? step : INT64_MAX;
}

bool value_runs_along_depth(const Expr *value, const Axes *side, const Axes *depth) {
  const Expr *read = largest_read(value);
  if (!read)
    return true;
  const Index *offset = read_offset(read);
  const int64_t along_depth = last_step(offset, depth), along_side = last_step(offset, side);
  /* A window's taps tie with its positions, of which there are more. */
  return along_depth < along_side ||
         (along_depth == along_side && depth->count && side->count &&
          depth->extents[depth->count - 1]->max > side->extents[side->count - 1]->max);
}

typedef struct {
  Substitution axes;
  SidePoint side, depth;
} Point;

static Point point_of(const Operand *operand, const OperandTile *tile, const Index *side,
                      const Index *depth) {
  Point point = {0};
  side_locate(operand->batch, tile->batch, index_constant(side->pool, 0), &point.axes);
  point.side = side_locate(operand->side, tile->side, side, &point.axes);
  point.depth = side_locate(operand->depth, tile->depth, depth, &point.axes);
  return point;
}

const Expr *operand_value(const Operand *operand, const OperandTile *tile, const Index *side,
                          const Index *depth) {
  const Point point = point_of(operand, tile, side, depth);
  const Expr *value = expr_guard(expr_substitute(operand->value, &point.axes), point.side.mask);
  return expr_where(point.depth.mask, value, expr_integer(value->program, value->type, 0));
}

/* A run along the inner side as one read, and how many of its elements exist. */
typedef struct {
  const Expr *read;
  const Index *count;
} Run;

static Run run_at(const Operand *operand, const OperandTile *tile, const Index *outer,
                  const Index *inner, const Index *lane) {
  const bool is_depth_inner = operand->is_depth_inner;
  inner = index_add(inner, lane);
  const Point point =
      point_of(operand, tile, is_depth_inner ? outer : inner, is_depth_inner ? inner : outer);
  const Index *zero = index_constant(lane->pool, 0);
  const Index *mask = index_replace(index_and(point.side.mask, point.depth.mask), lane, zero);
  const int last = inner_side(operand)->digit_count - 1;
  const Index *first = (is_depth_inner ? &point.depth : &point.side)->digits[last];
  const Index *extent = inner_side(operand)->digits[last].extent;
  const int64_t length = RUN_BYTES / element_bytes(operand);
  Run run = {expr_guard(expr_substitute(operand->value, &point.axes), mask),
             index_constant(lane->pool, length)};
  if (index_divisor(extent) % length)
    run.count = index_min(run.count, index_sub(extent, index_replace(first, lane, zero)));
  return run;
}

/* Whether the largest read has aligned runs along the inner side, wherever in a tile they are. */
static bool has_aligned_runs(const Operand *operand) {
  Operand plain = *operand;
  plain.value = largest_read(operand->value);
  if (!plain.value)
    return false;
  IndexPool *pool = operand->side->pool;
  const int length = RUN_BYTES / element_bytes(operand);
  const OperandTile tile = {side_probe(pool, 0, side_tile_count(operand->batch)->max),
                            side_probe(pool, 1, side_tile_count(operand->side)->max),
                            side_probe(pool, 2, side_tile_count(operand->depth)->max)};
  const Index *lane = side_probe(pool, 3, length);
  const Index *inner =
      index_times(side_probe(pool, 4, ceil_div(inner_side(operand)->tile, length)), length);
  const Expr *read =
      run_at(&plain, &tile, side_probe(pool, 5, outer_side(operand)->tile), inner, lane).read;
  return read->kind == EXPR_READ && emit_is_vector(read_offset(read), read->mask, lane);
}

void operand_plan(Operand *operand, bool may_use_tma) {
  const Expr *value = operand->value;
  const bool is_copy = value->kind == EXPR_READ && value->node->type == operand->type;
  operand->runs_along_depth =
      value_runs_along_depth(value, &operand->side->axes, &operand->depth->axes);
  /* Matrix units can transpose 16-bit tiles only. */
  operand->is_depth_inner = operand->runs_along_depth || element_bytes(operand) != 2;
  const Side *const sides[] = {inner_side(operand), outer_side(operand), operand->batch};
  if (is_copy && may_use_tma && tensor_map_plan(value, sides, sides[1]->tile, &operand->map)) {
    operand->loader = LOAD_BY_TMA;
    return;
  }
  const bool is_aligned = has_aligned_runs(operand);
  operand->loader = is_copy && is_aligned ? LOAD_ASYNC : LOAD_THROUGH_REGISTERS;
  operand->is_depth_inner |= !is_aligned;
  /* In a window of few channels, a work-item does best to gather one whole row. */
  operand->runs_along_depth &= is_aligned || operand->depth->axes.count == 1;
}

const char *emit_address(Emitter *e, const char *base, const Index *offset) {
  if (index_is(offset, 0))
    return base;
  return formatted(e->program->arena,
                   offset->kind == INDEX_SUM || offset->kind == INDEX_VARIABLE ? "%s + %s"
                                                                               : "%s + (%s)",
                   base, emit_index(e, offset));
}

void emit_async_copy(Emitter *e, const Expr *read, const Index *count, const char *address) {
  Arena *arena = e->program->arena;
  if (read->kind != EXPR_READ) {
    emit_line(e, "store_local_16_bytes(%s, (uint[4]){0});", address);
    return;
  }
  const char *source = formatted(arena, "&%s[%s]", emit_parameter(e, read->node, false),
                                 emit_index(e, read_offset(read)));
  const char *bytes = emit_index(e, index_times(count, dtype_info(read->node->type)->bits / 8));
  if (!index_is(read->mask, 1))
    bytes = formatted(arena, "%s ? %s : 0", emit_index(e, read->mask), bytes);
  emit_line(e, "copy_async(%s, %s, %s);", address, source, bytes);
}

void emit_operand_copy(Emitter *e, const Operand *operand, const OperandTile *tile,
                       const Index *thread, int threads) {
  const int length = RUN_BYTES / element_bytes(operand), rows = outer_side(operand)->tile;
  const int runs = inner_side(operand)->tile / length;
  const int64_t total = (int64_t)rows * runs;
  emit_open(e, "/* %s */",
            largest_read(operand->value) ? largest_read(operand->value)->node->name : "indices");
  const Index *turn = emit_declared(e, emit_name(e, "turn"), ceil_div(total, threads));
  const Index *lane = emit_lane(e, length), *number = index_mad(turn, threads, thread);
  const Index *is_needed = index_below(number, total);
  /* Neighbouring work-items take neighbours in global memory. */
  const bool goes_down = operand->is_depth_inner != operand->runs_along_depth;
  number = index_modulo(number, total);
  const Index *outer = goes_down ? index_modulo(number, rows) : index_over(number, runs);
  const Index *inner =
      index_times(goes_down ? index_over(number, rows) : index_modulo(number, runs), length);
  const Index *side = operand->is_depth_inner ? outer : inner;
  const Index *depth = operand->is_depth_inner ? inner : outer;
  const Index *address = index_plus(operand_address(operand, side, depth), operand->offset);

  const Expr *value = NULL;
  if (operand->loader == LOAD_THROUGH_REGISTERS) {
    value = operand->is_depth_inner ? operand_value(operand, tile, side, index_add(depth, lane))
                                    : operand_value(operand, tile, index_add(side, lane), depth);
    emit_fetch(e, &value, 1, turn, lane);
  }
  emit_each(e, turn);
  emit_if(e, is_needed);
  if (value) {
    const char *words = emit_packed(e, value, operand->type, lane);
    emit_line(e, "store_local_16_bytes(%s, %s);", emit_address(e, operand->base, address), words);
  } else {
    const Run run = run_at(operand, tile, outer, inner, lane);
    emit_async_copy(e, expr_replace(run.read, lane, index_constant(lane->pool, 0)), run.count,
                    emit_address(e, operand->base, address));
  }
  emit_close(e);
  emit_close(e);
  emit_close(e);
}

void emit_operand_prefetch(Emitter *e, const Operand *operand, const OperandTile *tile,
                           const Index *thread, int threads) {
  Operand plain = *operand;
  plain.value = largest_read(operand->value);
  if (!plain.value || !operand->runs_along_depth)
    return;
  const int64_t per_line = PANEL_BYTES * 8 / dtype_info(plain.value->node->type)->bits;
  const int64_t lines = ceil_div(axes_max_volume(&operand->depth->axes), per_line);
  const int64_t total = lines * operand->side->tile;
  emit_open(e, "/* Ahead of the loads, which registers allow little time for */");
  const Index *turn =
      emit_loop(e, "turn", index_constant(thread->pool, ceil_div(total, threads)), LOOP_ROLLED);
  const Index *number = index_modulo(index_mad(turn, threads, thread), total);
  const Index *depth = index_times(index_over(number, operand->side->tile), per_line);
  const OperandTile at = {tile->batch, tile->side, index_over(depth, operand->depth->tile)};
  const Expr *read = operand_value(&plain, &at, index_modulo(number, operand->side->tile),
                                   index_modulo(depth, operand->depth->tile));
  if (read->kind == EXPR_READ) {
    const Index *element =
        index_over(read_offset(read), dtype_info(read->node->type)->bits < 8 ? 2 : 1);
    emit_if(e, read->mask);
    emit_line(e, "prefetch_shared_cache(&%s[%s]);", emit_parameter(e, read->node, false),
              emit_index(e, element));
    emit_close(e);
  }
  emit_close(e);
  emit_close(e);
}

void emit_operand_boxes(Emitter *e, const Operand *operand, const OperandTile *tile,
                        const char *barrier) {
  const Side *const sides[] = {inner_side(operand), outer_side(operand), operand->batch};
  const Index *const tiles[] = {operand->is_depth_inner ? tile->depth : tile->side,
                                operand->is_depth_inner ? tile->side : tile->depth, tile->batch};
  const Index *panel = emit_unrolled(e, "panel", panel_count(operand));
  const Index *zero = index_constant(panel->pool, 0);
  const Index *const offsets[] = {index_times(panel, PANEL_BYTES / element_bytes(operand)), zero,
                                  zero};
  const Index *address = index_times(panel, (int64_t)sides[1]->tile * PANEL_BYTES);
  emit_box_copy(e, &operand->map, sides, tiles, offsets,
                emit_address(e, operand->base, index_plus(address, operand->offset)), barrier);
  emit_close(e);
}
