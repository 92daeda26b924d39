/* The sm_90a tier. A producer fills a ring of local stages, by TMA where it can, and runs ahead
 * from tile to tile. Consumer warp groups multiply with wgmma: together on one tile, or taking
 * turns on alternate tiles, so that one's epilogue overlaps the other's products. */
#include "codegen/contraction/group_tiling.h"

static bool is_all_tma(const Product *product) {
  return loader_count(product, LOAD_BY_TMA) == product->operand_count;
}

/* Only a whole warp group can give up registers. */
static int producer_threads(const Product *product, const GroupTiling *tiling) {
  return is_all_tma(product) && !tiling->borrows_registers ? WARP : WARP_GROUP;
}

/* Names the stage that `beat`, the count of steps so far, falls on. */
static void emit_stage(const Product *product, const GroupTiling *tiling) {
  emit_line(product->e, "const uint slot = beat %% %d, phase = beat / %d & 1;", tiling->stages,
            tiling->stages);
  emit_line(product->e, "const uint stage = stages + slot * %d;", product_stage_bytes(product));
}

static void emit_loads(const Product *product, const ProductTile *tile, const Index *step,
                       const Index *thread, Loader loader) {
  Emitter *e = product->e;
  for (int i = 0; i < product->operand_count; i++) {
    const Operand *operand = &product->operands[i];
    if (operand->loader != loader)
      continue;
    const OperandTile at = operand_tile(product, i, tile, step);

    if (loader == LOAD_BY_TMA)
      emit_operand_boxes(e, operand, &at, "full + 8 * slot");
    else
      emit_operand_copy(e, operand, &at, thread, WARP_GROUP);
  }
}

static void emit_producer(const Product *product, const GroupTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  const bool is_alone = is_all_tma(product);
  const Index *is_first = index_below(thread, 1), *always = index_constant(thread->pool, 1);
  if (tiling->borrows_registers)
    emit_line(e, "lend_registers();");
  emit_if(e, is_alone ? is_first : always);
  emit_line(e, "uint beat = 0;");
  const ProductTile tile =
      emit_product_tile(product, open_resident_tiles(product->function, false));
  const Index *step = emit_loop(e, "step", side_tile_count(&product->depth), LOOP_ROLLED);
  emit_stage(product, tiling);
  emit_line(e, "barrier_wait(empty + 8 * slot, phase ^ 1);");
  if (loader_count(product, LOAD_BY_TMA)) {
    int bytes = 0;
    for (int i = 0; i < product->operand_count; i++)
      bytes += product->operands[i].loader == LOAD_BY_TMA
                   ? operand_loaded_bytes(&product->operands[i])
                   : 0;
    emit_if(e, is_alone ? always : is_first);
    emit_line(e, "barrier_expect(full + 8 * slot, %d);", bytes);
    emit_loads(product, &tile, step, thread, LOAD_BY_TMA);
    emit_close(e);
  }
  if (loader_count(product, LOAD_ASYNC)) {
    emit_loads(product, &tile, step, thread, LOAD_ASYNC);
    emit_line(e, "barrier_arrive_after_copies(full + 8 * slot);");
  }
  if (loader_count(product, LOAD_THROUGH_REGISTERS)) {
    emit_loads(product, &tile, step, thread, LOAD_THROUGH_REGISTERS);
    emit_line(e, "fence_async_proxy();");
    emit_line(e, "barrier_arrive(full + 8 * slot);");
  }
  emit_line(e, "beat++;");
  emit_close(e);
  emit_close(e);
  if (loader_count(product, LOAD_ASYNC))
    emit_line(e, "wait_for_all_copies();");
  emit_close(e);
}

static void emit_release(const Product *product, const GroupTiling *tiling, const Index *when) {
  emit_if(product->e, when);
  emit_line(product->e, "barrier_arrive(empty + 8 * ((beat - 1) %% %d));", tiling->stages);
  emit_close(product->e);
}

/* A stage is released one step late, when its instructions are known to have finished. */
static void emit_products(const Product *product, const GroupTiling *tiling, const Index *first_row,
                          const Index *is_leader) {
  Emitter *e = product->e;
  const Fragments *fragments = &tiling->fragments;
  if (tiling->takes_turns)
    emit_line(e, "wait_for_turn(team);");
  const Index *step = emit_loop(e, "step", side_tile_count(&product->depth), LOOP_ROLLED);
  const Index *is_later = index_not(index_below(step, 1));
  emit_stage(product, tiling);
  emit_line(e, "barrier_wait(full + 8 * slot, phase);");
  if (loader_count(product, LOAD_ASYNC))
    emit_line(e, "fence_async_proxy();");
  if (product->partial_sums) {
    emit_partial_step(fragments, first_row);
  } else {
    emit_wgmma_step(fragments, first_row, is_later);
    emit_line(e, "WGMMA_WAIT(1);");
  }
  emit_release(product, tiling, index_and(is_leader, is_later));
  emit_line(e, "beat++;");
  emit_close(e);
  if (tiling->takes_turns)
    emit_line(e, "pass_turn(1 - team);");
  emit_line(e, "WGMMA_WAIT(0);");
  emit_release(product, tiling, is_leader);
  if (product->partial_sums)
    emit_totals_end(fragments);
  else
    emit_wgmma_settle(fragments);
}

static void emit_consumer(const Product *product, GroupTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  Fragments *fragments = &tiling->fragments;
  if (tiling->borrows_registers)
    emit_line(e, "borrow_registers();");
  const Index *steps = side_tile_count(&product->depth);
  const Index *warp =
      emit_variable(e, "warp", CONSUMERS * WARP_GROUP / WARP, "warp_uniform(thread / 32)");
  const Index *team = emit_named(e, "team", index_over(warp, WARP_GROUP / WARP));
  const Index *first_row = index_times(tiling->takes_turns ? index_constant(team->pool, 0) : team,
                                       (int64_t)fragments->blocks * WGMMA_ROWS);
  fragments->lane_id = index_modulo(thread, WARP);
  fragments->block_stride = WGMMA_ROWS;
  fragments->first_row = index_mad(index_modulo(warp, WARP_GROUP / WARP), FRAGMENT_ROWS, first_row);
  fragments->first_column = index_constant(team->pool, 0);
  emit_staging(fragments, warp, group_staging_offset(tiling));
  if (!product->partial_sums)
    emit_sums(fragments, false);
  emit_line(e, "uint beat = %s;",
            tiling->takes_turns ? emit_index(e, index_mul(team, steps)) : "0");
  if (tiling->takes_turns)
    emit_first_turn(e);

  fragments->tile =
      emit_product_tile(product, open_resident_tiles(product->function, tiling->takes_turns));
  emit_residual_fetch(fragments);
  emit_column_prefetch(fragments,
                       formatted(e->program->arena, "empty + %d", tiling->stages * BARRIER_BYTES));
  if (product->partial_sums)
    emit_totals(fragments);
  emit_products(product, tiling, first_row, index_below(index_modulo(thread, WARP_GROUP), 1));
  if (tiling->takes_turns)
    emit_line(e, "beat += %s;", emit_index(e, steps));
  emit_fragment_stores(fragments);
  emit_close(e);
  if (fragments->stores_by_tma)
    emit_line(e, "WAIT_FOR_BOX_READS(0);");
}

static void emit_setup(Product *product, GroupTiling *tiling, const Index *thread) {
  Emitter *e = product->e;
  TileFunction *function = product->function;
  emit_stages(e, true);
  emit_name(e, "beat");
  TensorMap *maps[MOST_TENSOR_MAPS];
  int count = 0;
  for (int i = 0; i < product->operand_count; i++)
    if (product->operands[i].loader == LOAD_BY_TMA)
      maps[count++] = &product->operands[i].map;
  const int arrivals =
      (count > 0) + WARP_GROUP * ((loader_count(product, LOAD_ASYNC) > 0) +
                                  (loader_count(product, LOAD_THROUGH_REGISTERS) > 0));
  if (tiling->fragments.stores_by_tma)
    maps[count++] = &tiling->fragments.map;
  emit_ring_setup(
      function, maps, count, thread,
      &(Ring){group_barriers_offset(tiling), tiling->stages, arrivals, groups_per_tile(tiling)});
}

void schedule_on_warp_groups(Product *product) {
  static const char *const loaders[] = {"work-items", "cp.async", "TMA"};
  Emitter *e = product->e;
  TileFunction *function = product->function;
  GroupTiling tiling = choose_group_tiling(product);
  const int consumer_threads = CONSUMERS * WARP_GROUP;
  function->threads = consumer_threads + producer_threads(product, &tiling);
  function->tiles = product_tile_count(product);
  function->local_bytes = group_local_bytes(&tiling);
  function->resident_groups = e->target->compute_units;
  function->summary = formatted(
      e->program->arena,
      "wgmma in %s on %dx%d tiles, with two warp groups %s and %d stages. Rows come by %s and "
      "columns by %s. Of the tiles that fit, this one leaves the busiest of %d compute units the "
      "least work.",
      product->cross_sums ? "tf32, three products for each of f32," : product->instruction_types,
      tiling.tile[ROWS], tiling.tile[COLUMNS], tiling.takes_turns ? "taking turns" : "sharing each",
      tiling.stages, loaders[product->operands[product->factors[0][ROWS]].loader],
      loaders[product->operands[product->factors[0][COLUMNS]].loader], e->target->compute_units);

  const Index *thread = emit_variable(e, "thread", function->threads, "work_item()");
  emit_setup(product, &tiling, thread);
  emit_open(e, "if (thread >= %d)", consumer_threads);
  emit_producer(product, &tiling,
                emit_variable(e, "loader", producer_threads(product, &tiling),
                              emit_index(e, index_plus(thread, -consumer_threads))));
  emit_else(e);
  emit_consumer(product, &tiling, thread);
  emit_close(e);
}
