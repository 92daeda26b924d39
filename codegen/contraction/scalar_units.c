/* The portable tier, and f32 on every tier: each work-item keeps a block of the result in
 * registers and updates it with outer products from local memory. The next step's operands travel
 * through registers meanwhile. */
#include "base/numbers.h"
#include "codegen/contraction/product.h"

enum { GRID_COLUMNS = 16, MOST_THREADS = 256, VECTOR = 4, ROW_PADDING = 4 };

typedef struct {
  Product *product;
  Emitter *e;
  int threads;
  int grid[2];  /* work-items along the rows and the columns */
  int block[2]; /* elements for each of them */
  int depth;
  const char *type;
  const Index *thread;
  ProductTile tile;
} Blocking;

static int tile_size(const Blocking *blocking, int side) {
  return blocking->grid[side] * blocking->block[side];
}

/* A local tile is depth by side. Padding spreads the transposing stores over the banks. */
static Layout local_layout(const Blocking *blocking, int operand) {
  const int side = tile_size(blocking, blocking->product->directions[operand]);
  return layout_strided(CLGEN_F32, 2, (int64_t[]){blocking->depth, side},
                        (int64_t[]){side + ROW_PADDING, 1});
}

/* In elements. Past the last operand, the size of one of the two stages. */
static int64_t local_start(const Blocking *blocking, int operand) {
  int64_t start = 0;
  for (int i = 0; i < operand; i++)
    start += (int64_t)blocking->depth *
             (tile_size(blocking, blocking->product->directions[i]) + ROW_PADDING);
  return start;
}

static int64_t local_bytes(const Blocking *blocking) {
  return 2 * local_start(blocking, blocking->product->operand_count) * (int64_t)sizeof(float);
}

static const Index *local_offset(const Blocking *blocking, int operand, const Index *step,
                                 const Index *side, const Index *depth) {
  const Layout layout = local_layout(blocking, operand);
  const Index *within = layout_offset(&layout, step->pool, (const Index *[]){depth, side});
  return index_mad(index_modulo(step, 2), local_start(blocking, blocking->product->operand_count),
                   index_plus(within, local_start(blocking, operand)));
}

/* Instructions issued on the busiest compute unit. A lone group hides no latency. */
static double estimated_time(const Blocking *blocking) {
  const Product *product = blocking->product;
  const int rows = blocking->block[ROWS], columns = blocking->block[COLUMNS];
  const int64_t tiles =
      axes_max_volume(&product->axes.batch) *
      ceil_div(axes_max_volume(&product->axes.sides[ROWS]), tile_size(blocking, ROWS)) *
      ceil_div(axes_max_volume(&product->axes.sides[COLUMNS]), tile_size(blocking, COLUMNS));
  const double per_step = product->product_count * rows * columns + 2.0 * (rows + columns) + 2;
  return ((double)ceil_div(tiles, blocking->e->target->compute_units) + 0.25) * per_step;
}

static Blocking choose_blocking(Product *product) {
  const Target *target = product->e->target;
  const TileFunction *function = product->function;
  Blocking best = {.product = product, .e = product->e};
  best.threads =
      function->is_task ? function->threads : (int)min64(MOST_THREADS, target->max_threads);
  best.grid[COLUMNS] = (int)min64(GRID_COLUMNS, best.threads);
  best.grid[ROWS] = best.threads / best.grid[COLUMNS];
  best.type = emit_value_type(product->contractions[0]->type);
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
      while (trial.depth > VECTOR && local_bytes(&trial) > target->local_bytes)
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
  emit_line(e, "tiles[%s] = %s;",
            emit_index(e, local_offset(blocking, number, step, share->side, share->depth)), value);
  emit_close(e);
  emit_close(e);
  emit_close(e);
}

/* A block is split into vectors that lie a whole grid apart, so that neighbouring work-items read
 * neighbouring vectors. */
static int vector_width(const Blocking *blocking, int side) {
  return (int)min64(blocking->block[side], blocking->e->target->is_cpu ? 16 : VECTOR);
}

static const Index *place_in_tile(const Blocking *blocking, int side, const Index *element) {
  const int width = vector_width(blocking, side);
  const Index *own = side == ROWS ? index_over(blocking->thread, blocking->grid[COLUMNS])
                                  : index_modulo(blocking->thread, blocking->grid[COLUMNS]);
  return index_mad(index_mad(index_over(element, width), blocking->grid[side], own), width,
                   index_modulo(element, width));
}

static void emit_outer_products(const Blocking *blocking, const Index *step) {
  Emitter *e = blocking->e;
  const Product *product = blocking->product;
  const Index *k = emit_unrolled(e, "k", blocking->depth);
  const char *names[MOST_OPERANDS];
  for (int i = 0; i < product->operand_count; i++) {
    const int side = product->directions[i],
              width = (int)min64(VECTOR, vector_width(blocking, side));
    names[i] = emit_name(e, side == ROWS ? "a" : "b");
    emit_line(e, "%s %s[%d];", blocking->type, names[i], blocking->block[side]);
    const Index *first = index_times(emit_unrolled(e, "i", blocking->block[side] / width), width);
    const char *from =
        emit_index(e, local_offset(blocking, i, step, place_in_tile(blocking, side, first), k));
    if (width == 1)
      emit_line(e, "%s[0] = tiles[%s];", names[i], from);
    else
      emit_line(e, "vstore%d(*(local %s%d *)&tiles[%s], 0, &%s[%s]);", width, blocking->type, width,
                from, names[i], emit_index(e, first));
    emit_close(e);
  }
  const char *i = emit_index(e, emit_unrolled(e, "i", blocking->block[ROWS]));
  const char *j = emit_index(e, emit_unrolled(e, "j", blocking->block[COLUMNS]));
  for (int p = 0; p < product->product_count; p++)
    emit_line(e, "sums[%d][%s][%s] += %s[%s] * %s[%s];", p, i, j, names[product->factors[p][ROWS]],
              i, names[product->factors[p][COLUMNS]], j);
  emit_close(e);
  emit_close(e);
  emit_close(e);
}

/* Loads the tiles of step `next`, and multiplies those of `step`, if any, while they arrive. */
static void emit_step(const Blocking *blocking, const Index *step, const Index *next,
                      const Index *stage) {
  Emitter *e = blocking->e;
  const Index *lane = emit_lane(e, (int)min64(VECTOR, blocking->grid[ROWS]));
  Share shares[MOST_OPERANDS] = {0};
  const int count = next ? blocking->product->operand_count : 0;
  for (int i = 0; i < count; i++)
    shares[i] = emit_fetch_share(blocking, i, next, lane);
  if (step)
    emit_outer_products(blocking, step);
  for (int i = 0; i < count; i++)
    emit_store_share(blocking, i, &shares[i], stage);
  if (next)
    emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
}

static void emit_results(const Blocking *blocking) {
  Emitter *e = blocking->e;
  const Product *product = blocking->product;
  const int width = vector_width(blocking, COLUMNS);
  const Index *i = emit_unrolled(e, "i", blocking->block[ROWS]);
  const Index *j = index_times(emit_unrolled(e, "j", blocking->block[COLUMNS] / width), width);
  const Index *lane = emit_lane(e, width);
  Held held[MOST_PRODUCTS];
  for (int p = 0; p < product->product_count; p++)
    held[p] = (Held){product->contractions[p],
                     formatted(e->program->arena, "sums[%d][%s][%s]", p, emit_index(e, i),
                               emit_index(e, index_add(j, lane)))};
  const Epilogue epilogue =
      product_epilogue(product, &blocking->tile, place_in_tile(blocking, ROWS, i),
                       place_in_tile(blocking, COLUMNS, j), lane, held, product->product_count);
  emit_stores(e, epilogue.stores, product->function->kernel->stores.count, lane, epilogue.mask);
  emit_close(e);
  emit_close(e);
}

void schedule_on_scalar_units(Product *product) {
  Emitter *e = product->e;
  TileFunction *function = product->function;
  Blocking blocking = choose_blocking(product);
  product_cut(product, tile_size(&blocking, ROWS), tile_size(&blocking, COLUMNS), blocking.depth,
              false);
  function->threads = blocking.threads;
  function->tiles = product_tile_count(product);
  function->local_bytes = local_bytes(&blocking);
  function->summary = formatted(
      e->program->arena,
      "Scalar multiply-adds on %dx%d tiles, %d deep, with a %dx%d block for each work-item: of the "
      "tiles that fit, this one leaves the busiest of %d compute units the least work.",
      tile_size(&blocking, ROWS), tile_size(&blocking, COLUMNS), blocking.depth,
      blocking.block[ROWS], blocking.block[COLUMNS], e->target->compute_units);

  blocking.thread = emit_variable(e, "thread", blocking.threads, "get_local_id(0)");
  blocking.tile = emit_product_tile(product, emit_declared(e, "tile", function->tiles->max));
  emit_line(e, "local %s *const %s = (local %s *)scratch;", blocking.type, emit_name(e, "tiles"),
            blocking.type);
  emit_line(e, "%s %s[%d][%d][%d] = {{{0}}};", blocking.type, emit_name(e, "sums"),
            product->product_count, blocking.block[ROWS], blocking.block[COLUMNS]);
  const Index *steps = side_tile_count(&product->depth), *last = index_plus(steps, -1);
  const Index *zero = index_constant(steps->pool, 0);
  emit_open(e, "/* The first step's tiles */");
  emit_step(&blocking, NULL, zero, zero);
  emit_close(e);
  const Index *step = emit_loop(e, "step", steps, LOOP_ROLLED), *next = index_plus(step, 1);
  /* The last step fetches its own tiles again, which costs less than a branch around a barrier. */
  emit_step(&blocking, step,
            steps->max > 1
                ? emit_variable(e, "next", steps->max, emit_index(e, index_min(next, last)))
                : NULL,
            next);
  emit_close(e);
  emit_results(&blocking);
}
