#include "codegen/contraction/fragments.h"

#include "base/numbers.h"

enum { WARP_PANEL_BYTES = FRAGMENT_ROWS * PANEL_BYTES, RUN_BYTES = 16 };

static int staged_bytes(const Fragments *fragments) {
  return dtype_info(fragments->staged->node->type)->bits / 8;
}

static int chunk_count(const Fragments *fragments) {
  return fragments->columns / fragments->chunk;
}

/* A read at a run of columns of a tile, guarded by the tile's tails. */
static const Expr *read_in_tile(const Product *product, const Expr *read, const ProductTile *tile,
                                const Index *row, const Index *column) {
  const TilePoint point = tile_point(product, tile, row, column, index_constant(row->pool, 0));
  return expr_guard(expr_substitute(read, &point.axes),
                    index_and(point.masks[ROWS], point.masks[COLUMNS]));
}

/* The most columns, up to 16 bytes of them, that a read takes in one aligned access. */
static int run_length(const Product *product, const Expr *read) {
  IndexPool *pool = &product->e->program->indices;
  const ProductTile tile = {side_probe(pool, 0, side_tile_count(&product->batch)->max),
                            {side_probe(pool, 1, side_tile_count(&product->sides[ROWS])->max),
                             side_probe(pool, 2, side_tile_count(&product->sides[COLUMNS])->max)}};
  int length = RUN_BYTES * 8 / dtype_info(read->node->type)->bits;
  for (; length > 1; length /= 2) {
    const Index *lane = side_probe(pool, 3, length);
    const Index *run = side_probe(pool, 4, ceil_div(product->sides[COLUMNS].tile, length));
    const Expr *at =
        read_in_tile(product, read, &tile, side_probe(pool, 5, product->sides[ROWS].tile),
                     index_mad(run, length, lane));
    if (emit_is_vector(read_offset(at), at->mask, lane))
      break;
  }
  return length;
}

static const Expr *find_residual(const Fragments *fragments) {
  const Product *product = fragments->product;
  const ExprList reads = expr_reads(fragments->staged->value);
  FOR_EACH (item, reads) {
    const Expr *read = *item;
    if (!(read->slots >> SLOT_BOUND & 0xFFFF) && index_is(read->mask, 1) &&
        read->slots & axes_slots(&product->sides[ROWS].axes) && staged_bytes(fragments) == 2 &&
        dtype_info(read->node->type)->bits == 16 && run_length(product, read) == RUN_BYTES / 2)
      return read;
  }
  return NULL;
}

void fragments_plan(Fragments *fragments, bool may_use_tma) {
  const Product *product = fragments->product;

  const Side *columns = &product->sides[COLUMNS];
  *fragments = (Fragments){.product = product,
                           .blocks = fragments->blocks,
                           .columns = fragments->columns,
                           .chunk = fragments->columns};
  for (int i = product->stores.count - 1; i >= 0 && columns->axes.count; i--) {
    const Store *store = &product->stores.items[i];
    const int bits = dtype_info(store->node->type)->bits;
    if ((bits == 8 || bits == 16) && fragments->columns * bits >= RUN_BYTES * 8 &&
        axis_step(store_offset(store), columns->axes.variables[columns->axes.count - 1]) == 1)
      fragments->staged = store;
  }
  if (!fragments->staged)
    return;
  const Store *store = fragments->staged;
  const int width = PANEL_BYTES / staged_bytes(fragments);
  for (fragments->chunk = width; fragments->columns % fragments->chunk;)
    fragments->chunk /= 2;
  fragments->residual = find_residual(fragments);
  const Side *const sides[] = {columns, &product->sides[ROWS], &product->batch};
  const int64_t row_bytes =
      index_divisor(columns->digits[columns->digit_count - 1].extent) * staged_bytes(fragments);
  fragments->stores_by_tma =
      may_use_tma && fragments->chunk == width && row_bytes % RUN_BYTES == 0 &&
      tensor_map_plan(expr_read(store->node, store->coords), sides, FRAGMENT_ROWS, &fragments->map);
  for (int d = 0; fragments->stores_by_tma && d < fragments->map.rank; d++)
    fragments->stores_by_tma =
        !fragments->map.dimensions[d].window || fragments->map.dimensions[d].box == 1;
  const int all = fragments->blocks * chunk_count(fragments);
  fragments->panels = fragments->residual ? all : (int)min64(all, 1 + fragments->stores_by_tma);
}

int fragments_bytes_per_warp(const Fragments *fragments) {
  return fragments->panels * WARP_PANEL_BYTES;
}

void emit_staging(Fragments *fragments, const Index *warp, int64_t offset) {
  const Product *product = fragments->product;
  if (!fragments->staged)
    return;
  const Index *own = index_plus(index_times(warp, fragments_bytes_per_warp(fragments)), offset);
  fragments->staging = emit_name(product->e, "staging");
  emit_line(product->e, "const uint %s = %s;", fragments->staging,
            emit_address(product->e, "stages", own));
}

void emit_sums(const Fragments *fragments, bool is_zeroed) {
  const Product *product = fragments->product;
  emit_line(product->e, "%s %s[%d][%d][%d]%s;", product_sum_type(product), product->sums,
            product->product_count, fragments->blocks, fragments->columns / 2,
            is_zeroed ? " = {{{0}}}" : "");
}

/* One panel's worth of a warp's results. */
typedef struct {
  const Index *block, *number;
  const Index *row, *column; /* its corner in the tile */
  const Index *panel;        /* in bytes from the warp's first */
} Chunk;

static Chunk open_chunks(const Fragments *fragments) {
  Emitter *e = fragments->product->e;
  Chunk chunk = {.block = emit_unrolled(e, "block", fragments->blocks)};
  chunk.number = emit_unrolled(e, "chunk", chunk_count(fragments));
  chunk.row = index_mad(chunk.block, fragments->block_stride, fragments->first_row);
  chunk.column = index_mad(chunk.number, fragments->chunk, fragments->first_column);
  const Index *serial = index_mad(chunk.block, chunk_count(fragments), chunk.number);
  chunk.panel = index_times(index_modulo(serial, max64(fragments->panels, 1)), WARP_PANEL_BYTES);
  return chunk;
}

static void close_chunks(const Fragments *fragments) {
  emit_close(fragments->product->e);
  emit_close(fragments->product->e);
}

static const char *emit_panel_address(const Fragments *fragments, const Chunk *chunk,
                                      const Index *row, const Index *column) {
  const Index *byte = index_mad(row, PANEL_BYTES, index_times(column, staged_bytes(fragments)));
  return emit_address(fragments->product->e, fragments->staging,
                      index_add(chunk->panel, swizzled(byte)));
}

/* Moves a chunk between its panel and global memory, with the lanes along its rows. */
static void emit_chunk_copy(const Fragments *fragments, const Chunk *chunk, const Expr *read,
                            bool is_store) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  const int length = (int)min64(run_length(product, read), fragments->chunk / 2);
  const int runs = fragments->chunk / length;
  const Index *turn = emit_unrolled(e, "turn", FRAGMENT_ROWS * runs / WARP);
  const Index *number = index_mad(turn, WARP, fragments->lane_id), *row = index_over(number, runs);
  const Index *column = index_times(index_modulo(number, runs), length);
  const Expr *at = read_in_tile(product, read, &fragments->tile, index_add(chunk->row, row),
                                index_add(chunk->column, column));
  const char *address = emit_panel_address(fragments, chunk, row, column);
  if (!is_store) {
    emit_async_copy(e, at, index_constant(row->pool, length), address);
  } else if (at->kind == EXPR_READ) {
    emit_if(e, at->mask);
    emit_line(e, "copy_out_%d_bytes(&%s[%s], %s);", length * staged_bytes(fragments),
              emit_parameter(e, at->node, true), emit_index(e, read_offset(at)), address);
    emit_close(e);
  }
  emit_close(e);
}

/* Waits until at most `pending` of the warp's stores still read their panels. */
static void emit_panel_wait(const Fragments *fragments, int pending) {
  if (fragments->stores_by_tma)
    emit_line(fragments->product->e, "WAIT_FOR_BOX_READS(%d);", pending);
  emit_line(fragments->product->e, "sync_warp();");
}

void emit_residual_fetch(const Fragments *fragments) {
  if (!fragments->residual)
    return;
  emit_panel_wait(fragments, 0);
  const Chunk chunk = open_chunks(fragments);
  emit_chunk_copy(fragments, &chunk, fragments->residual, false);
  close_chunks(fragments);
  emit_line(fragments->product->e, "commit_copies();");
}

void emit_column_prefetch(const Fragments *fragments, const char *spare) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  const uint64_t elsewhere = BOUND_SLOTS | axes_slots(&product->sides[ROWS].axes);
  const Index *column = index_over(index_times(fragments->lane_id, fragments->columns), WARP);
  ExprList reads = {0};
  FOR_EACH (store, product->stores)
    expr_collect(store->value, EXPR_READ, &reads);
  FOR_EACH (read, reads) {
    const Node *node = (*read)->node;
    if ((*read)->slots & elsewhere || node->kind == NODE_HOST_SCALAR ||
        dtype_info(node->type)->bits < 8 || read_offset(*read)->has_data || (*read)->mask->has_data)
      continue;
    const Expr *at = read_in_tile(product, *read, &fragments->tile, fragments->first_row,
                                  index_add(fragments->first_column, column));
    if (at->kind != EXPR_READ)
      continue;
    emit_if(e, at->mask);
    emit_line(e, "prefetch_nearby(&%s[%s], %s);", emit_parameter(e, at->node, false),
              emit_index(e, read_offset(at)), spare);
    emit_close(e);
  }
}

static void emit_pair(const Fragments *fragments, const Chunk *chunk, const Index *group,
                      const Index *half) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  Arena *arena = e->program->arena;
  const Index *lane = emit_lane(e, 2);
  const Index *row = index_mad(half, 8, index_over(fragments->lane_id, 4));
  const Index *column =
      index_mad(group, FRAGMENT_COLUMNS, index_times(index_modulo(fragments->lane_id, 4), 2));
  const Index *sum = index_mad(index_mad(chunk->number, fragments->chunk / FRAGMENT_COLUMNS, group),
                               4, index_mad(half, 2, lane));
  TilePoint point = tile_point(product, &fragments->tile, index_add(chunk->row, row),
                               index_add(chunk->column, column), lane);
  for (int p = 0; p < product->product_count; p++)
    point_hold(&point, product->contractions[p],
               product_sum_text(product, p, emit_index(e, chunk->block), emit_index(e, sum)));
  for (int i = 0; i < COUNT_OF(fragments->row_values); i++)
    if (fragments->row_values[i])
      point_hold(&point, fragments->row_values[i],
                 formatted(arena, "%s[%s]", fragments->row_arrays[i], emit_index(e, half)));
  const Store *staged = fragments->staged;
  if (staged)
    emit_line(e, "const uint staged = %s;", emit_panel_address(fragments, chunk, row, column));
  if (fragments->residual) {
    const char *pair = emit_name(e, "residual");
    emit_line(e, "const uint %s = load_local_4_bytes(staged);", pair);
    point_hold(&point, fragments->residual,
               formatted(arena, "from_%s(field(&%s, 16, lane))",
                         clgen_dtype_name(fragments->residual->node->type), pair));
  }
  if (staged) {
    const char *words =
        emit_packed(e, point_value(&point, staged->value), staged->node->type, lane);
    emit_line(e, "store_local_%d_bytes(staged, %s);", 2 * staged_bytes(fragments), words);
  }
  emit_point_stores(&point, &product->stores, staged);
}

static void emit_chunk_store(const Fragments *fragments, const Chunk *chunk) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  const Store *store = fragments->staged;
  if (!fragments->stores_by_tma) {
    emit_line(e, "sync_warp();");
    emit_chunk_copy(fragments, chunk, expr_read(store->node, store->coords), true);
    return;
  }
  emit_line(e, "fence_async_proxy();");
  emit_line(e, "sync_warp();");
  emit_if(e, index_below(fragments->lane_id, 1));
  const ProductTile *tile = &fragments->tile;
  emit_box_copy(e, &fragments->map,
                (const Side *[]){&product->sides[COLUMNS], &product->sides[ROWS], &product->batch},
                (const Index *[]){tile->sides[COLUMNS], tile->sides[ROWS], tile->batch},
                (const Index *[]){chunk->column, chunk->row, index_constant(chunk->row->pool, 0)},
                emit_address(e, fragments->staging, chunk->panel), NULL);
  emit_close(e);
}

void emit_fragment_stores(const Fragments *fragments) {
  Emitter *e = fragments->product->e;
  if (fragments->residual) {
    emit_line(e, "WAIT_FOR_COPIES(0);");
    emit_line(e, "sync_warp();");
  }
  const Chunk chunk = open_chunks(fragments);
  if (fragments->staged && !fragments->residual) {
    /* With an odd count, the next tile starts in the panel that this one ends in. */
    const bool alternates =
        fragments->panels > 1 && fragments->blocks * chunk_count(fragments) % 2 == 0;
    emit_panel_wait(fragments, alternates);
  }
  const Index *group = emit_unrolled(e, "group", fragments->chunk / FRAGMENT_COLUMNS);
  emit_pair(fragments, &chunk, group, emit_unrolled(e, "lower", 2));
  emit_close(e);
  emit_close(e);
  if (fragments->staged)
    emit_chunk_store(fragments, &chunk);
  close_chunks(fragments);
}
