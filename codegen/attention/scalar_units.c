/* Attention on the portable tier, and in f32: the weights reach the second product through local
 * memory. */
#include "codegen/contraction/scalar_units.h"

#include "base/numbers.h"
#include "codegen/attention/attention.h"

enum { ROW_BLOCK = 4, KEY_BLOCK = 4, COLUMN_BLOCK = 8 };
enum { SCORE_DEPTH = 16, LEAST_DEPTH = 4, OUTPUT_DEPTH = 8 };

typedef struct {
  Attention *attention;
  Blocking scores[MOST_SCORES], output;
  int keys;
} ScalarAttention;

static int block_for(const Blocking *blocking, int side, int most) {
  const int64_t extent = axes_max_volume(&blocking->product->axes.sides[side]);
  return (int)min64(most, ceil_power_of_two(ceil_div(extent, blocking->grid[side])));
}

/* The products' stages, and the rows' partial results, take turns at the start of scratch. */
static int64_t weights_offset(const ScalarAttention *schedule) {
  const Blocking *output = &schedule->output;
  int64_t bytes = max64(blocking_local_bytes(output),
                        (int64_t)output->threads * output->block[ROWS] * (int64_t)sizeof(float));
  for (int i = 0; i < schedule->attention->score_count; i++)
    bytes = max64(bytes, blocking_local_bytes(&schedule->scores[i]));
  return bytes;
}

static int64_t local_bytes(const ScalarAttention *schedule) {
  const Layout weights = blocking_local_layout(&schedule->output, ROWS, schedule->keys);
  return weights_offset(schedule) + layout_bytes(&weights);
}

static ScalarAttention choose_blocks(Attention *attention) {
  ScalarAttention schedule = {.attention = attention, .output = blocking_create(attention->output)};
  Blocking *output = &schedule.output;
  output->block[ROWS] = block_for(output, ROWS, ROW_BLOCK);
  output->block[COLUMNS] = block_for(output, COLUMNS, COLUMN_BLOCK);
  output->resident_rows = "shared_weights";
  int depths[MOST_SCORES];
  /* Where local memory is short, the steps shrink first, and then the tile of keys. */
  for (int share = SCORE_DEPTH * KEY_BLOCK; share >= LEAST_DEPTH; share /= 2) {
    const int depth = (int)max64(share / KEY_BLOCK, LEAST_DEPTH);
    for (int i = 0; i < attention->score_count; i++) {
      Blocking *scores = &schedule.scores[i];
      *scores = blocking_create(attention->scores[i]);
      scores->block[ROWS] = output->block[ROWS];
      scores->block[COLUMNS] = block_for(scores, COLUMNS, share / depth);
      scores->depth = depths[i] = depth;
    }
    schedule.keys = blocking_tile_size(&schedule.scores[0], COLUMNS);
    output->depth = (int)min64(OUTPUT_DEPTH, schedule.keys);
    if (local_bytes(&schedule) <= attention->e->target->local_bytes)
      break;
  }
  attention_cut(attention, blocking_tile_size(output, ROWS), schedule.keys,
                blocking_tile_size(output, COLUMNS), depths, output->depth);
  return schedule;
}

static void combine_rows(const void *context, const Expr *reduction, const char *array) {
  const Blocking *blocking = context;
  Emitter *e = blocking->e;
  Arena *arena = e->program->arena;
  const int peers = blocking->grid[COLUMNS];
  emit_open(e, "/* %s, across each row */", array);
  emit_line(e, "local float *const partials = (local float *)scratch;");
  const Index *row = emit_declared(e, emit_name(e, "row"), blocking->block[ROWS]);
  const Index *own = index_mad(row, blocking->threads, blocking->thread);
  const char *value = formatted(arena, "%s[%s]", array, emit_index(e, row));
  emit_each(e, row);
  emit_line(e, "partials[%s] = %s;", emit_index(e, own), value);
  emit_close(e);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  emit_each(e, row);
  const Index *first = index_times(index_over(own, peers), peers);
  emit_line(e, "%s = partials[%s];", value, emit_index(e, first));
  const Index *peer = index_plus(emit_unrolled(e, "peer", peers - 1), 1);
  const char *other = formatted(arena, "partials[%s]", emit_index(e, index_add(first, peer)));
  if (peers > 1)
    emit_accumulate(e, reduction, value, other);
  emit_close(e);
  emit_close(e);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  emit_close(e);
}

static void emit_share_weights(const ScalarAttention *schedule) {
  const Blocking *scores = &schedule->scores[0];
  Emitter *e = scores->e;
  const Layout layout = blocking_local_layout(&schedule->output, ROWS, schedule->keys);
  const Index *key = emit_unrolled(e, "key", scores->block[COLUMNS]);
  const Index *row = emit_unrolled(e, "row", scores->block[ROWS]);
  const Index *coords[] = {blocking_place(scores, COLUMNS, key), blocking_place(scores, ROWS, row)};
  emit_line(e, "shared_weights[%s] = weights[%s][%s];",
            emit_index(e, layout_offset(&layout, key->pool, coords)), emit_index(e, row),
            emit_index(e, key));
  emit_close(e);
  emit_close(e);
}

static void emit_sweep(ScalarAttention *schedule, const Holding *holding, const Sweep *sweep,
                       const KeyRange *range) {
  const Attention *attention = schedule->attention;
  Emitter *e = attention->e;
  const Blocking *output = &schedule->output;
  emit_open(e, "/* Sweep %d */", (int)(sweep - attention->sweeps) + 1);
  const Index *step = emit_loop(e, "key_step", range->count, LOOP_ROLLED);
  const Index *key_tile =
      emit_tile_number(e, "key_tile", side_tile_count(&attention->scores[0]->sides[COLUMNS]),
                       index_add(range->first, step));
  const ProductTile tile = {output->tile.batch, {output->tile.sides[ROWS], key_tile}};
  for (int i = 0; i < attention->score_count; i++) {
    Blocking *scores = &schedule->scores[i];
    scores->tile = tile;
    emit_block_sums(scores);
    emit_block_steps(scores, index_constant(step->pool, 0),
                     side_tile_count(&scores->product->depth));
  }
  emit_softmax_peaks(attention, holding, sweep, &tile);
  emit_softmax_step(attention, holding, sweep, &tile);
  if (sweep->adds_output) {
    const int steps = schedule->keys / output->depth;
    emit_share_weights(schedule);
    emit_block_steps(output, index_times(key_tile, steps), index_constant(step->pool, steps));
  } else {
    emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  }
  emit_close(e);
  emit_sweep_end(attention, holding, sweep);
  emit_close(e);
}

void schedule_attention_on_scalar_units(Attention *attention) {
  Emitter *e = attention->e;
  TileFunction *function = attention->function;
  ScalarAttention schedule = choose_blocks(attention);
  Blocking *output = &schedule.output;
  function->threads = output->threads;
  function->tiles = product_tile_count(attention->output);
  function->local_bytes = local_bytes(&schedule);
  function->summary =
      formatted(e->program->arena,
                "Scalar multiply-adds on %d rows and %d columns, in %d sweep(s) of %d keys at a "
                "time, so that "
                "the scores never reach global memory.",
                blocking_tile_size(output, ROWS), blocking_tile_size(output, COLUMNS),
                attention->sweep_count, schedule.keys);

  const Index *thread = output->thread = emit_variable(e, "thread", output->threads, "work_item()");
  for (int i = 0; i < attention->score_count; i++)
    schedule.scores[i].thread = thread;
  output->tile =
      emit_attention_tile(attention, emit_declared(e, "tile", function->tiles->max), false);
  const char *type = product_sum_type(attention->output);
  emit_line(e, "local %s *const %s = (local %s *)(scratch + %" PRId64 ");", type,
            emit_name(e, output->resident_rows), type, weights_offset(&schedule));
  const Blocking *scores = &schedule.scores[0];
  const Index *zero = index_constant(thread->pool, 0);
  const Holding holding = {.rows = output->block[ROWS],
                           .runs = 1,
                           .width = scores->block[COLUMNS],
                           .output_runs = 1,
                           .output_width = output->block[COLUMNS],
                           .first_row = blocking_place(output, ROWS, zero),
                           .first_key = blocking_place(scores, COLUMNS, zero),
                           .row_stride = 1,
                           .combine = combine_rows,
                           .context = output};
  emit_block_sums(output);
  emit_statistics(attention, &holding);
  const KeyRange range = emit_key_range(attention, &output->tile);
  for (int i = 0; i < attention->sweep_count; i++) {
    emit_open(e, "/* Sweep %d of the keys */", i + 1);
    emit_sweep(&schedule, &holding, &attention->sweeps[i], &range);
    emit_close(e);
  }

  emit_row_stores(attention, &holding, &output->tile,
                  index_below(index_modulo(thread, output->grid[COLUMNS]), 1));
  const Index *row;
  TilePoint point = open_block_points(output, &row);
  hold_statistics(attention, &point, row);
  emit_point_stores(&point, &attention->output->stores, NULL);
  emit_close(e);
  emit_close(e);
}
