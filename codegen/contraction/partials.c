#include "codegen/contraction/partials.h"

#include "base/numbers.h"

enum { ROW_PADDING = 8, WIDEST_VECTOR = 8 };

static Layout partials_layout(const Product *product, int slices) {
  const int64_t dims[] = {product->product_count, slices, product->sides[ROWS].tile,
                          product->sides[COLUMNS].tile + ROW_PADDING};
  return layout_dense(CLGEN_F32, COUNT_OF(dims), dims, NULL);
}

int64_t partials_bytes(const Product *product, int slices) {
  const Layout layout = partials_layout(product, slices);
  return layout_bytes(&layout);
}

static const char *emit_partial(const Partials *partials, int number, const Index *slice,
                                const Index *row, const Index *column) {
  const Product *product = partials->fragments->product;
  const Layout layout = partials_layout(product, partials->slices);
  const Index *coords[] = {index_constant(row->pool, number), slice, row, column};
  return emit_index(product->e, layout_offset(&layout, row->pool, coords));
}

void emit_partials_start(Partials *partials) {
  const Product *product = partials->fragments->product;
  Emitter *e = product->e;
  Arena *arena = e->program->arena;
  const int threads = product->function->threads, columns = product->sides[COLUMNS].tile;
  const int area = product->sides[ROWS].tile * columns;
  const int width = (int)gcd64(area / threads, WIDEST_VECTOR);
  partials->turn = emit_declared(e, emit_name(e, "part"), area / threads / width);
  const Index *number = index_mad(partials->turn, threads, partials->thread);
  partials->row = index_over(number, columns / width);
  partials->column = index_times(index_modulo(number, columns / width), width);
  const Index *lane = emit_lane(e, width);
  partials->point =
      tile_point(product, &partials->fragments->tile, partials->row, partials->column, lane);
  emit_name(e, "whole");
  emit_name(e, "partial_sums");
  for (int p = 0; p < product->product_count; p++)
    point_hold(
        &partials->point, product->contractions[p],
        formatted(arena, "%swhole[%d][%s]", product_sum_cast(product, p), p, emit_index(e, lane)));
}

void emit_partials_fetch(const Partials *partials, bool constants) {
  const Product *product = partials->fragments->product;
  ExprList reads = {0}, wanted = {0};
  FOR_EACH (store, product->stores)
    expr_collect(point_value(&partials->point, store->value), EXPR_READ, &reads);
  FOR_EACH (read, reads)
    if (reads_only_constants(*read) == constants)
      PUSH(product->e->program->arena, wanted, *read);
  emit_fetch(product->e, wanted.items, wanted.count, partials->turn, partials->point.lane);
}

void emit_partials_share(const Partials *partials) {
  const Fragments *fragments = partials->fragments;
  const Product *product = fragments->product;
  Emitter *e = product->e;
  const char *type = product_sum_type(product);
  emit_line(e, "local %s *const partial_sums = (local %s *)scratch;", type, type);
  const Index *block = emit_unrolled(e, "block", fragments->blocks);
  const Index *pair = emit_unrolled(e, "pair", fragments->columns / 4);
  const Index *row =
      index_add(index_mad(block, fragments->block_stride, fragments->first_row),
                index_mad(index_modulo(pair, 2), 8, index_over(fragments->lane_id, 4)));
  const Index *column =
      index_add(index_mad(index_over(pair, 2), FRAGMENT_COLUMNS, fragments->first_column),
                index_times(index_modulo(fragments->lane_id, 4), 2));
  for (int p = 0; p < product->product_count; p++)
    emit_line(e, "*(local %s2 *)&partial_sums[%s] = vload2(%s, %s[%d][%s]);", type,
              emit_partial(partials, p, partials->slice, row, column), emit_index(e, pair),
              product->sums, p, emit_index(e, block));
  emit_close(e);
  emit_close(e);
}

void open_partials_sums(const Partials *partials) {
  const Product *product = partials->fragments->product;
  Emitter *e = product->e;
  const Index *lane = partials->point.lane;
  emit_each(e, partials->turn);
  emit_line(e, "%s whole[%d][%" PRId64 "] = {{0}};", product_sum_type(product),
            product->product_count, lane->max + 1);
  const Index *slice = emit_unrolled(e, "slice", partials->slices);
  emit_each(e, lane);
  for (int p = 0; p < product->product_count; p++)
    emit_line(e, "whole[%d][%s] += partial_sums[%s];", p, emit_index(e, lane),
              emit_partial(partials, p, slice, partials->row, index_add(partials->column, lane)));
  emit_close(e);
  emit_close(e);
}
