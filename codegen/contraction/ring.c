#include "codegen/contraction/ring.h"

void emit_stages(Emitter *e, bool is_for_wgmma) {
  reserve_names(e, (const char *[]){"stages", "stage", "full", "empty", "slot", "phase", "place",
                                    "draft", "staged", NULL});
  emit_line(e, "const uint stages = %s(scratch);",
            is_for_wgmma ? "swizzle_aligned" : "local_address");
}

void emit_ring_setup(TileFunction *function, TensorMap *const *maps, int count, const Index *thread,
                     const Ring *ring) {
  Emitter *e = function->emitter;
  emit_line(e, "const uint full = stages + %" PRId64 ", empty = full + %d;", ring->barriers_offset,
            ring->stages * BARRIER_BYTES);
  if (count)
    function->state_bytes = function->resident_groups * tensor_map_state_bytes();
  emit_tensor_maps(e, maps, count, thread, "stages");
  emit_open(e, "if (thread == %d)", function->threads - 1);
  emit_line(e, "barriers_init(full, %d, %d);", ring->stages, ring->fillers);
  emit_line(e, "barriers_init(empty, %d, %d);", ring->stages, ring->emptiers);
  emit_close(e);
  emit_line(e, "fence_async_proxy();");
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
}

void emit_first_turn(Emitter *e) {
  emit_open(e, "if (team == 1)");
  emit_line(e, "pass_turn(0);");
  emit_close(e);
}

const Index *open_resident_tiles(const TileFunction *function, bool takes_turns) {
  Emitter *e = function->emitter;
  const char *name = emit_name(e, "number");
  emit_open(e, "for (int %s = tile%s; %s < %s; %s += %sget_num_groups(0))", name,
            takes_turns ? " + team * get_num_groups(0)" : "", name, emit_index(e, function->tiles),
            name, takes_turns ? "2 * " : "");
  return emit_declared(e, name, function->tiles->max);
}
