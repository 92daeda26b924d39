#include "codegen/contraction/scalar_units.h"

#include "base/numbers.h"

enum { GRID_COLUMNS = 16, MOST_THREADS = 256, VECTOR = 4, CPU_VECTOR = 16, ROW_PADDING = 4 };

Blocking blocking_create(Product *product) {
  const TileFunction *function = product->function;
  Blocking blocking = {.product = product, .e = product->e};
  blocking.threads = function->is_task ? function->threads
                                       : (int)min64(MOST_THREADS, product->e->target->max_threads);
  blocking.grid[COLUMNS] = (int)min64(GRID_COLUMNS, blocking.threads);
  blocking.grid[ROWS] = blocking.threads / blocking.grid[COLUMNS];
  return blocking;
}

int blocking_tile_size(const Blocking *blocking, int side) {
  return blocking->grid[side] * blocking->block[side];
}

/* Padding spreads the transposing stores over the banks. */
Layout blocking_local_layout(const Blocking *blocking, int side, int depth) {
  const int size = blocking_tile_size(blocking, side);
  return layout_strided(CLGEN_F32, 2, (int64_t[]){depth, size}, (int64_t[]){size + ROW_PADDING, 1});
}

static bool is_resident(const Blocking *blocking, int operand) {
  return blocking->resident_rows && blocking->product->directions[operand] == ROWS;
}

/* In elements. Past the last operand, the size of one of the two stages. */
static int64_t local_start(const Blocking *blocking, int operand) {
  int64_t start = 0;
  for (int i = 0; i < operand; i++)
    if (!is_resident(blocking, i))
      start += (int64_t)blocking->depth *
               (blocking_tile_size(blocking, blocking->product->directions[i]) + ROW_PADDING);
  return start;
}

int64_t blocking_local_bytes(const Blocking *blocking) {
  return 2 * local_start(blocking, blocking->product->operand_count) * (int64_t)sizeof(float);
}

static const char *emit_local_element(const Blocking *blocking, int operand, const Index *step,
                                      const Index *side, const Index *depth) {
  const Product *product = blocking->product;
  const Index *start = index_constant(step->pool, 0);
  if (is_resident(blocking, operand))
    depth = index_mad(step, blocking->depth, depth);
  else
    start = index_plus(
        index_times(index_modulo(step, 2), local_start(blocking, product->operand_count)),
        local_start(blocking, operand));
  const Layout layout =
      blocking_local_layout(blocking, product->directions[operand], (int)depth->max + 1);
  const Index *offset = layout_offset(&layout, step->pool, (const Index *[]){depth, side});
  return formatted(step->pool->arena, "%s[%s]",
                   is_resident(blocking, operand) ? blocking->resident_rows : "tiles",
                   emit_index(blocking->e, index_add(start, offset)));
}

/* Instructions issued on the busiest compute unit. A lone group hides no latency. */
static double estimated_time(const Blocking *blocking) {
  const Product *product = blocking->product;
  const int rows = blocking->block[ROWS], columns = blocking->block[COLUMNS];
  const int64_t tiles =
      axes_max_volume(&product->axes.batch) *
      ceil_div(axes_max_volume(&product->axes.sides[ROWS]), blocking_tile_size(blocking, ROWS)) *
      ceil_div(axes_max_volume(&product->axes.sides[COLUMNS]),
               blocking_tile_size(blocking, COLUMNS));
  const double per_step = product->product_count * rows * columns + 2.0 * (rows + columns) + 2;
  return ((double)ceil_div(tiles, blocking->e->target->compute_units) + 0.25) * per_step;
}

static Blocking choose_blocking(Product *product) {
  const Target *target = product->e->target;
  Blocking best = blocking_create(product);
  if (product->kept_tile[ROWS]) {
    for (int side = 0; side < 2; side++)
      best.block[side] = product->kept_tile[side] / best.grid[side];
    best.depth = 2 * VECTOR;
    return best;
  }
  /* A CPU's registers are few and wide. */
  const int most[2] = {target->is_cpu ? 4 : 8, target->is_cpu ? 16 : 8};
  Blocking trial = best;
  for (trial.block[ROWS] = 1; trial.block[ROWS] <= most[ROWS]; trial.block[ROWS] *= 2)
    for (trial.block[COLUMNS] = 1; trial.block[COLUMNS] <= most[COLUMNS];
         trial.block[COLUMNS] *= 2) {
      const int sums = product->product_count * trial.block[ROWS] * trial.block[COLUMNS];
      trial.depth =
          (int)min64(sums >= 64 && !target->is_cpu ? 8 : 16,
                     max64(VECTOR, ceil_power_of_two(axes_max_volume(&product->axes.depth))));
      while (trial.depth > VECTOR && blocking_local_bytes(&trial) > target->local_bytes)
        trial.depth /= 2;
      if (sums <= 64 && (!best.depth || estimated_time(&trial) < estimated_time(&best)))
        best = trial;
    }
  return best;
}

/* The elements of one operand's tile that a work-item carries. */
typedef struct {
  const Expr *value;
  const Index *turn, *lane, *is_needed, *side, *depth;
} Share;

static Share emit_fetch_share(const Blocking *blocking, int number, const Index *step,
                              const Index *lane) {
  Emitter *e = blocking->e;
  const Operand *operand = &blocking->product->operands[number];
  const bool along_depth =
      value_runs_along_depth(operand->value, &operand->side->axes, &operand->depth->axes);
  const int width = (int)lane->max + 1;
  const int runs = (along_depth ? blocking->depth : operand->side->tile) / width;
  const int64_t total = (int64_t)operand->side->tile * blocking->depth / width;
  Share share = {.turn = emit_declared(e, emit_name(e, "turn"), ceil_div(total, blocking->threads)),
                 .lane = lane};
  const Index *place = index_mad(share.turn, blocking->threads, blocking->thread);
  share.is_needed = index_below(place, total);
  place = index_modulo(place, total);
  const Index *inner = index_mad(index_modulo(place, runs), width, lane);
  share.side = along_depth ? index_over(place, runs) : inner;
  share.depth = along_depth ? inner : index_over(place, runs);
  const OperandTile tile = operand_tile(blocking->product, number, &blocking->tile, step);
  share.value = operand_value(operand, &tile, share.side, share.depth);
  emit_fetch(e, &share.value, 1, share.turn, lane);
  return share;
}

static void emit_store_share(const Blocking *blocking, int number, const Share *share,
                             const Index *step) {
  Emitter *e = blocking->e;
  emit_each(e, share->turn);
  emit_if(e, share->is_needed);
  emit_prepare(e, share->value, share->lane);
  emit_each(e, share->lane);
  const char *value = emit_value(e, share->value);
  emit_line(e, "%s = %s;", emit_local_element(blocking, number, step, share->side, share->depth),
            value);
  emit_close(e);
  emit_close(e);
  emit_close(e);
}

/* A block is split into vectors that lie a whole grid apart, so that neighbouring work-items read
 * neighbouring vectors. */
int blocking_vector_width(const Blocking *blocking, int side) {
  return (int)min64(blocking->block[side], blocking->e->target->is_cpu ? CPU_VECTOR : VECTOR);
}

const Index *blocking_place(const Blocking *blocking, int side, const Index *element) {
  const int width = blocking_vector_width(blocking, side);
  const Index *own = side == ROWS ? index_over(blocking->thread, blocking->grid[COLUMNS])
                                  : index_modulo(blocking->thread, blocking->grid[COLUMNS]);
  return index_mad(index_mad(index_over(element, width), blocking->grid[side], own), width,
                   index_modulo(element, width));
}

static const char *alignment(const Blocking *blocking) {
  return blocking->e->target->is_cpu ? " __attribute__((aligned(64)))" : "";
}

/* A CPU gets whole rows as vectors, which its compiler would find only for the plainest epilogue.
 */
static void emit_block_update(const Blocking *blocking, const char *const *names) {
  Emitter *e = blocking->e;
  const Product *product = blocking->product;
  const int width = e->target->is_cpu ? (int)gcd64(blocking->block[COLUMNS], CPU_VECTOR) : 1;
  const char *vector = formatted(e->program->arena, "%s%d", product_sum_type(product), width);
  const char *i = emit_index(e, emit_unrolled(e, "i", blocking->block[ROWS]));
  const char *j = emit_index(e, emit_unrolled(e, "j", blocking->block[COLUMNS] / width));
  for (int p = 0; p < product->product_count; p++) {
    const char *sums = formatted(e->program->arena, "%s[%d][%s]", product->sums, p, i);
    const char *a = names[product->factors[p][ROWS]], *b = names[product->factors[p][COLUMNS]];
    if (width == 1)
      emit_line(e, "%s[%s] += %s[%s] * %s[%s];", sums, j, a, i, b, j);
    else
      emit_line(e, "((%s *)%s)[%s] += %s[%s] * ((%s *)%s)[%s];", vector, sums, j, a, i, vector, b,
                j);
  }
  emit_close(e);
  emit_close(e);
}

static void emit_outer_products(const Blocking *blocking, const Index *step) {
  Emitter *e = blocking->e;
  const Product *product = blocking->product;
  const Index *k = emit_unrolled(e, "k", blocking->depth);
  const char *names[MOST_OPERANDS];
  for (int i = 0; i < product->operand_count; i++) {
    const int side = product->directions[i],
              width = (int)min64(VECTOR, blocking_vector_width(blocking, side));
    names[i] = emit_name(e, side == ROWS ? "a" : "b");
    emit_line(e, "%s %s[%d]%s;", product_sum_type(product), names[i], blocking->block[side],
              alignment(blocking));
    const Index *first = index_times(emit_unrolled(e, "i", blocking->block[side] / width), width);
    const char *from =
        emit_local_element(blocking, i, step, blocking_place(blocking, side, first), k);
    if (width == 1)
      emit_line(e, "%s[0] = %s;", names[i], from);
    else
      emit_line(e, "vstore%d(*(local %s%d *)&%s, 0, &%s[%s]);", width, product_sum_type(product),
                width, from, names[i], emit_index(e, first));
    emit_close(e);
  }
  emit_block_update(blocking, names);
  emit_close(e);
}

/* Fetches step `next` of the depth for `stage`, and meanwhile multiplies `step`. Either may be
 * NULL. */
static void emit_step(const Blocking *blocking, const Index *step, const Index *next,
                      const Index *stage) {
  Emitter *e = blocking->e;
  const Index *lane = emit_lane(e, (int)min64(VECTOR, blocking->grid[ROWS]));
  Share shares[MOST_OPERANDS] = {0};
  for (int i = 0; next && i < blocking->product->operand_count; i++)
    if (!is_resident(blocking, i))
      shares[i] = emit_fetch_share(blocking, i, next, lane);
  if (step)
    emit_outer_products(blocking, step);
  for (int i = 0; i < MOST_OPERANDS; i++)
    if (shares[i].value)
      emit_store_share(blocking, i, &shares[i], stage);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
}

void emit_block_sums(const Blocking *blocking) {
  const Product *product = blocking->product;
  emit_line(blocking->e, "%s %s[%d][%d][%d]%s = {{{0}}};", product_sum_type(product), product->sums,
            product->product_count, blocking->block[ROWS], blocking->block[COLUMNS],
            alignment(blocking));
}

void emit_block_steps(const Blocking *blocking, const Index *first, const Index *count) {
  Emitter *e = blocking->e;
  const char *type = product_sum_type(blocking->product);
  emit_open(e, "/* Products into %s */", blocking->product->sums);
  emit_line(e, "local %s *const %s = (local %s *)scratch;", type, emit_name(e, "tiles"), type);
  emit_open(e, "/* The first step's tiles */");
  emit_step(blocking, NULL, first, index_constant(first->pool, 0));
  emit_close(e);
  const Index *step = emit_loop(e, "step", count, LOOP_ROLLED), *stage = index_plus(step, 1);
  /* The last step fetches its own tiles again, which costs less than a branch around the fetch. */
  const Index *next = emit_tile_number(e, "next", count, index_min(stage, index_plus(count, -1)));
  emit_step(blocking, step, count->max > 1 ? index_add(first, next) : NULL, stage);
  emit_close(e);
  emit_close(e);
}

TilePoint open_block_points(const Blocking *blocking, const Index **row_element) {
  Emitter *e = blocking->e;
  const Product *product = blocking->product;
  const int width = blocking_vector_width(blocking, COLUMNS);
  const Index *i = *row_element = emit_unrolled(e, "i", blocking->block[ROWS]);
  const Index *j = index_times(emit_unrolled(e, "j", blocking->block[COLUMNS] / width), width);
  const Index *lane = emit_lane(e, width);
  TilePoint point = tile_point(product, &blocking->tile, blocking_place(blocking, ROWS, i),
                               blocking_place(blocking, COLUMNS, j), lane);
  for (int p = 0; p < product->product_count; p++)
    point_hold(&point, product->contractions[p],
               product_sum_text(product, p, emit_index(e, i), emit_index(e, index_add(j, lane))));
  return point;
}

void schedule_on_scalar_units(Product *product) {
  Emitter *e = product->e;
  TileFunction *function = product->function;
  Blocking blocking = choose_blocking(product);
  product_cut(product, blocking_tile_size(&blocking, ROWS), blocking_tile_size(&blocking, COLUMNS),
              blocking.depth, false);
  function->threads = blocking.threads;
  function->tiles = product_tile_count(product);
  function->local_bytes = blocking_local_bytes(&blocking);
  function->summary = formatted(
      e->program->arena,
      "Scalar multiply-adds on %dx%d tiles, %d deep, with a %dx%d block for each work-item: of the "
      "tiles that fit, this one leaves the busiest of %d compute units the least work.",
      blocking_tile_size(&blocking, ROWS), blocking_tile_size(&blocking, COLUMNS), blocking.depth,
      blocking.block[ROWS], blocking.block[COLUMNS], e->target->compute_units);

  blocking.thread = emit_variable(e, "thread", blocking.threads, "work_item()");
  blocking.tile = emit_product_tile(product, emit_declared(e, "tile", function->tiles->max));
  emit_block_sums(&blocking);
  emit_block_steps(&blocking, index_constant(&e->program->indices, 0),
                   side_tile_count(&product->depth));
  const Index *row;
  const TilePoint point = open_block_points(&blocking, &row);
  emit_point_stores(&point, &product->stores, NULL);
  emit_close(e);
  emit_close(e);
}
