/* Work that is taken out of loops, and reductions that one work-item does by itself. */
#include "codegen/emit_state.h"

enum { MOST_UNROLLED_TERMS = 32 };

typedef struct {
  Emitter *emitter;
  const Index *lane;
  bool is_before_fold; /* parts that use a bound axis are still to come */
  Table seen;
} Hoister;

static void hoist(Hoister *hoister, const Expr *part) {
  Emitter *e = hoister->emitter;
  if (table_get(&hoister->seen, part) || emit_recall(e, HELD_VALUE, part))
    return;
  table_set(&hoister->seen, e->state->arena, part, part);
  const Index *lane = hoister->lane;
  const bool is_ready = !(part->slots & BOUND_SLOTS);
  if (is_ready && !expr_uses(part, lane)) {
    emit_value(e, part);
  } else if (is_ready && expr_is_fold(part)) {
    emit_fold(e, part, lane);
  } else if (is_ready && hoister->is_before_fold && part->kind != EXPR_READ) {
    emit_lanes(e, part, lane);
  } else {
    const ExprList operands = emit_operands(part);
    FOR_EACH (operand, operands)
      hoist(hoister, *operand);
    if (is_ready && part->kind == EXPR_READ)
      emit_fetch(e, &part, 1, index_constant(lane->pool, 0), lane);
  }
}

void emit_prepare(Emitter *e, const Expr *value, const Index *lane) {
  if (index_is_constant(lane))
    return;
  /* Loads come first, so that they are all in flight while the rest is computed. */
  emit_fetch(e, &value, 1, index_constant(lane->pool, 0), lane);
  hoist(&(Hoister){.emitter = e, .lane = lane}, value);
}

/* The innermost loops are unrolled, as far as they stay short. */
static LoopStyle fold_style(const Expr *reduction, int axis) {
  int64_t terms = 1;
  for (int i = axis; i < reduction->bound_count; i++) {
    const Index *extent = reduction->bound_extents[i];
    if (!index_is_constant(extent) || extent->max > MOST_UNROLLED_TERMS / terms)
      return LOOP_PLAIN;
    terms *= extent->max;
  }
  return LOOP_UNROLLED;
}

const char *emit_accumulator(Emitter *e, const Expr *reduction, const Index *lane) {
  static const char *const stems[] = {[SCALAR_ADD] = "sum",
                                      [SCALAR_MUL] = "product",
                                      [SCALAR_MAX] = "largest",
                                      [SCALAR_MIN] = "smallest"};
  const char *type = emit_value_type(reduction->type);
  const char *name = emit_name(e, stems[reduction->op]);
  const char *identity = emit_value(e, expr_identity(reduction));
  if (index_is_constant(lane)) {
    emit_line(e, "%s %s = %s;", type, name, identity);
    return name;
  }
  emit_line(e, "%s %s[%" PRId64 "];", type, name, lane->max + 1);
  emit_each(e, lane);
  emit_line(e, "%s[lane] = %s;", name, identity);
  emit_close(e);
  return formatted(e->state->arena, "%s[lane]", name);
}

void emit_fold(Emitter *e, const Expr *reduction, const Index *lane) {
  const char *accumulator = emit_accumulator(e, reduction, lane);
  const Expr *term = expr_term(reduction);
  for (int axis = 0; axis < reduction->bound_count; axis++) {
    hoist(&(Hoister){.emitter = e, .lane = lane, .is_before_fold = true}, term);
    const Index *counter =
        emit_loop(e, "k", reduction->bound_extents[axis], fold_style(reduction, axis));
    term = expr_replace(term, reduction->bound_axes[axis], counter);
  }
  emit_prepare(e, term, lane);
  emit_each(e, lane);
  emit_accumulate(e, reduction, accumulator, emit_value(e, term));
  for (int scope = 0; scope <= reduction->bound_count; scope++)
    emit_close(e);
  emit_bind(e, reduction, accumulator);
}
