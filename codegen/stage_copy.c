/* The loops that fill and drain a stage. */
#include "base/numbers.h"
#include "codegen/stage.h"

enum { MOST_UNROLLED_TURNS = 8 };

const Index *emit_shared_loop(Emitter *e, const char *stem, int64_t count, const Index *thread) {
  const int64_t threads = thread->max + 1, turns = ceil_div(count, threads);
  const Index *turn = emit_loop(e, "turn", index_constant(thread->pool, turns),
                                turns <= MOST_UNROLLED_TURNS ? LOOP_UNROLLED : LOOP_PLAIN);
  const Index *number = index_mad(turn, threads, thread);
  emit_if(e, index_below(number, count));
  return number == thread && count == threads
             ? thread
             : emit_variable(e, stem, count, emit_index(e, number));
}

StagedTile stage_place(Emitter *e, const Stage *stage, const Index *const *starts,
                       int64_t scratch_offset) {
  Arena *arena = e->program->arena;
  Node *node = stage->access->element->node;
  const char *name = emit_parameter(e, node, stage->access->is_store);
  const Index *base = index_constant(&e->program->indices, stage->origin);
  for (int i = 0; i < stage->digit_count; i++) {
    const Digit *digit = &stage->digits[i];
    if (digit->is_top)
      base = index_mad(index_over(starts[digit->axis], digit->unit), digit->stride, base);
  }
  /* As a variable, the base stays out of the sums that each vector works out. */
  const int64_t unit = gcd64(index_divisor(base), stage->lanes);
  const Index *units = index_over(base, unit);
  if (!index_is_constant(base))
    base = index_times(
        emit_variable(e, formatted(arena, "%s_base", name), units->max + 1, emit_index(e, units)),
        unit);
  const int64_t elements = stage->local_bytes / PLACE_ALIGNMENT * stage->lanes;
  return (StagedTile){.stage = stage,
                      .copy = emit_local(e, formatted(arena, "%s_tile", name), stage->local_type,
                                         elements, scratch_offset),
                      .starts = starts,
                      .base = base,
                      .shift = index_modulo(base, stage->lanes)};
}

/* How many of a digit's values are inside the tensor at this tile; less than 1 if none are. */
static const Index *values_inside(const StagedTile *tile, const Digit *digit) {
  const Index *start = tile->starts[digit->axis], *size = index_constant(start->pool, digit->size);
  if (!digit->is_top)
    return size;
  return index_min(
      size, index_ceil_over(index_sub(tile->stage->limits[digit->axis], start), digit->unit));
}

static const Index *row_length(Emitter *e, const StagedTile *tile) {
  const Stage *stage = tile->stage;
  const Index *length = index_constant(tile->base->pool, stage->run_length);
  if (!stage->run_digits)
    return length;
  const Digit *last = stage_last_digit(stage);
  const Index *inside = index_max(values_inside(tile, last), index_constant(length->pool, 0));
  emit_named(e, "inside", inside);
  return index_mad(index_plus(inside, -last->size), last->stride, length);
}

static int64_t row_count(const Stage *stage) {
  int64_t rows = 1;
  for (int i = stage->run_digits; i < stage->digit_count; i++)
    rows *= stage->digits[i].size;
  return rows;
}

typedef struct {
  const Index *global, *local; /* the vector that holds the row's first element */
  const Index *lead;           /* the elements of that vector before the row */
  const Index *mask;
} Row;

static Row row_at(Emitter *e, const StagedTile *tile, const Index *number) {
  const Stage *stage = tile->stage;
  const Index *global = tile->base, *local = tile->shift;
  Row row = {.mask = index_constant(number->pool, 1)};
  for (int i = stage->run_digits; i < stage->digit_count; i++) {
    const Digit *digit = &stage->digits[i];
    const Index *value = index_modulo(number, digit->size);
    number = index_over(number, digit->size);
    global = index_mad(value, digit->stride, global);
    local = index_mad(value, digit->local_stride, local);
    row.mask = index_and(row.mask, index_less(value, values_inside(tile, digit)));
  }
  row.global = index_over(global, stage->lanes);
  row.local = index_over(local, stage->lanes);
  row.lead = emit_called(e, "lead", index_modulo(local, stage->lanes));
  return row;
}

static const Index *is_first_along_rows(const StagedTile *tile) {
  return index_below(tile->starts[stage_last_digit(tile->stage)->axis], 1);
}

/* Whether this tile, and not one that overlaps it, stores a vector of the row. */
static const Index *owns_vector(Emitter *e, const StagedTile *tile, const Row *row,
                                const Index *vector) {
  const Stage *stage = tile->stage;
  if (!stage->own_length)
    return index_constant(vector->pool, 1);
  const Index *before =
      emit_named(e, "in_sector",
                 index_modulo(index_add(row->global, vector), stage_sector(stage) / stage->lanes));
  const Index *sector = index_sub(index_times(index_sub(vector, before), stage->lanes), row->lead);
  const Index *lowest = index_times(is_first_along_rows(tile), -stage_sector(stage));
  return index_and(index_less(index_plus(lowest, -1), sector),
                   index_below(sector, stage->own_length));
}

/* One vector of one row, for each work-item. */
typedef struct {
  const Index *global, *local; /* in elements */
  const Index *position;       /* in the row; negative for a first vector that starts before it */
  const Index *mask;
} Piece;

static Piece open_pieces(Emitter *e, const StagedTile *tile, const Index *thread) {
  const Stage *stage = tile->stage;
  const int64_t reach = stage->run_length + stage->lanes - stage->alignment;
  const int64_t across =
      max64(stage->access->is_store ? reach / stage->lanes : ceil_div(reach, stage->lanes), 1);
  const Index *piece = emit_shared_loop(e, "piece", row_count(stage) * across, thread);
  const Row row = row_at(e, tile, emit_called(e, "row", index_over(piece, across)));
  const Index *vector = emit_called(e, "vector", index_modulo(piece, across));
  return (Piece){.global = index_times(index_add(row.global, vector), stage->lanes),
                 .local = index_times(index_add(row.local, vector), stage->lanes),
                 .position = index_sub(index_times(vector, stage->lanes), row.lead),
                 .mask = index_and(row.mask, owns_vector(e, tile, &row, vector))};
}

static void close_scopes(Emitter *e, int count) {
  for (int i = 0; i < count; i++)
    emit_close(e);
}

static const char *address(Emitter *e, Node *node, const Index *offset) {
  const Index *units = index_over(offset, dtype_info(node->type)->bits < 8 ? 2 : 1);
  return formatted(e->program->arena, "&%s[%s]", emit_parameter(e, node, false),
                   emit_index(e, units));
}

void stage_emit_load(Emitter *e, const StagedTile *tile, const Index *thread) {
  const Stage *stage = tile->stage;
  Node *node = stage->access->element->node;
  const Index *length = row_length(e, tile);
  const Piece piece = open_pieces(e, tile, thread);
  /* Only the tensor's very last vector can be short. */
  const int64_t bytes = layout_bytes(node->layout), vectors = ceil_div(bytes, PLACE_ALIGNMENT);
  const Index *vector = index_over(piece.global, stage->lanes);
  const Index *mask = index_and(piece.mask, index_less(piece.position, length));
  emit_if(e, index_and(mask, index_below(vector, vectors)));
  const char *from = address(e, node, piece.global), *size = "16";
  if (bytes % PLACE_ALIGNMENT)
    size =
        formatted(e->program->arena, "%s ? 16 : %d",
                  emit_index(e, index_below(vector, vectors - 1)), (int)(bytes % PLACE_ALIGNMENT));
  emit_line(e, "stage_vector(%s, %s, %s);", address(e, tile->copy, piece.local), from, size);
  close_scopes(e, 3);
}

static void store_whole_vectors(Emitter *e, const StagedTile *tile, const Index *thread,
                                const Index *length) {
  const Stage *stage = tile->stage;
  Node *node = stage->access->element->node;
  const Piece piece = open_pieces(e, tile, thread);
  emit_if(
      e, index_and(piece.mask, index_within(piece.position, index_plus(length, 1 - stage->lanes))));
  const Index *lane = emit_lane(e, stage->lanes), *from = index_add(piece.local, lane);
  const char *words = emit_packed(e, expr_read(tile->copy, &from), stage->local_type, lane);
  if (stage->local_type != node->type)
    emit_line(e, "squeeze_nibbles(%s);", words);
  emit_line(e, "store_%d_bytes(%s, %s);", (int)dtype_bytes(node->type, stage->lanes),
            address(e, node, piece.global), words);
  close_scopes(e, 3);
}

/* The vectors at a row's two ends, where they also hold elements of other tiles. A work-item takes
 * one element, or for 4-bit types, which cannot be stored alone, a whole end. */
static void store_ends(Emitter *e, const StagedTile *tile, const Index *thread,
                       const Index *length) {
  const Stage *stage = tile->stage;
  Node *node = stage->access->element->node;
  const bool is_nibble = stage->local_type != node->type;
  const int64_t lanes = stage->lanes, hands = is_nibble ? 1 : lanes;
  emit_line(e, "/* The ends of the rows. */");
  const Index *number = emit_shared_loop(e, "number", row_count(stage) * 2 * hands, thread);
  const Row row = row_at(e, tile, emit_called(e, "row", index_over(number, 2 * hands)));
  const Index *is_tail = emit_called(e, "is_tail", index_modulo(index_over(number, hands), 2));
  const Index *end = index_add(row.lead, length), *last = index_over(end, lanes);
  const Index *vector =
      emit_variable(e, "vector", last->max + 1, emit_index(e, index_mul(is_tail, last)));
  const Index *place = index_mad(vector, lanes, index_modulo(number, hands));
  const Index *from = index_mad(row.local, lanes, place), *to = index_mad(row.global, lanes, place);
  const Index *is_partial =
      index_less(index_constant(thread->pool, 0), index_add(is_tail, row.lead));
  const Index *mask =
      index_and(index_and(row.mask, is_partial), owns_vector(e, tile, &row, vector));
  const Index *first = index_sub(row.lead, place), *limit = index_sub(end, place);
  if (is_nibble) {
    emit_if(e, mask);
    const char *target = address(e, node, to), *source = address(e, tile->copy, from);
    const char *first_text = emit_index(e, first);
    emit_line(e, "store_some_nibbles(%s, %s, %s, %s);", target, source, first_text,
              emit_index(e, limit));
  } else {
    emit_if(e, index_and(mask, index_within(index_sub(place, row.lead), length)));
    emit_store_at(e, node, to, expr_read(tile->copy, &from));
  }
  close_scopes(e, 3);
}

/* With overlapping tiles, only those at the tensor's edges have ends to store. */
static const Index *has_ends(const StagedTile *tile) {
  const Stage *stage = tile->stage;
  if (!stage->own_length)
    return index_constant(tile->base->pool, 1);
  const Digit *last = stage_last_digit(stage);
  const Index *end = index_plus(tile->starts[last->axis], last->size * last->unit);
  return index_not(
      index_and(index_not(is_first_along_rows(tile)), index_less(end, stage->limits[last->axis])));
}

void stage_emit_store(Emitter *e, const StagedTile *tile, const Index *thread) {
  const Stage *stage = tile->stage;
  const Index *length = row_length(e, tile);
  store_whole_vectors(e, tile, thread, length);
  if (stage->alignment == stage->lanes && index_divisor(length) % stage->lanes == 0)
    return;
  emit_if(e, has_ends(tile));
  store_ends(e, tile, thread, length);
  emit_close(e);
}
