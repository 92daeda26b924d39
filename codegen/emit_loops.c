/* Work that is taken out of loops, and reductions that one work-item does by itself. */
#include "codegen/emit_state.h"

enum { MOST_UNROLLED_TERMS = 32 };

typedef struct {
  Emitter *emitter;
  const Index *lane;
  uint64_t later_slots; /* of the variables that have no value yet */
  bool keeps_lanes;     /* what uses the lane is worth an array, since a loop is to come */
  Table seen;
} Hoister;

static void hoist(Hoister *hoister, const Expr *part) {
  Emitter *e = hoister->emitter;
  if (table_get(&hoister->seen, part) || emit_recall(e, HELD_VALUE, part))
    return;
  table_set(&hoister->seen, e->state->arena, part, part);
  const Index *lane = hoister->lane;
  const bool is_ready = !(part->slots & (BOUND_SLOTS | hoister->later_slots));
  if (is_ready && !expr_uses(part, lane)) {
    emit_value(e, part);
  } else if (is_ready && expr_is_fold(part)) {
    emit_folds(e, &part, 1, lane);
  } else if (is_ready && hoister->keeps_lanes && part->kind != EXPR_READ) {
    emit_lanes(e, part, lane);
  } else {
    const ExprList operands = emit_operands(part);
    FOR_EACH (operand, operands)
      hoist(hoister, *operand);
    if (is_ready && part->kind == EXPR_READ)
      emit_fetch(e, &part, 1, index_constant(lane->pool, 0), lane);
  }
}

void emit_invariants(Emitter *e, const Expr *value, uint64_t slots, const Index *lane) {
  hoist(&(Hoister){.emitter = e, .lane = lane, .later_slots = slots, .keeps_lanes = true}, value);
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

void emit_fold_terms(Emitter *e, const Expr *const *folds, const char *const *accumulators,
                     const Expr *const *terms, int count, const Index *lane) {
  emit_fetch(e, terms, count, index_constant(lane->pool, 0), lane);
  for (int i = 0; i < count; i++)
    emit_prepare(e, terms[i], lane);
  emit_each(e, lane);
  const char **texts = emit_expressions(e, terms, count);
  for (int i = 0; i < count; i++)
    emit_accumulate(e, folds[i], accumulators[i], texts[i]);
  emit_close(e);
}

void emit_folds(Emitter *e, const Expr *const *folds, int count, const Index *lane) {
  const char **accumulators = NEW_ARRAY(e->state->arena, const char *, count);
  const Expr **terms = NEW_ARRAY(e->state->arena, const Expr *, count);
  for (int i = 0; i < count; i++) {
    accumulators[i] = emit_accumulator(e, folds[i], lane);
    terms[i] = expr_term(folds[i]);
  }
  const int axes = folds[0]->bound_count;
  for (int axis = 0; axis < axes; axis++) {
    for (int i = 0; i < count; i++)
      emit_invariants(e, terms[i], 0, lane);
    const Index *counter =
        emit_loop(e, "k", folds[0]->bound_extents[axis], fold_style(folds[0], axis));
    for (int i = 0; i < count; i++)
      terms[i] = expr_replace(terms[i], folds[i]->bound_axes[axis], counter);
  }
  emit_fold_terms(e, folds, accumulators, terms, count, lane);
  for (int axis = 0; axis < axes; axis++)
    emit_close(e);
  for (int i = 0; i < count; i++)
    emit_bind(e, folds[i], accumulators[i]);
}
