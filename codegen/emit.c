/* Statements, scopes, loops and indices. */
#include "base/numbers.h"
#include "codegen/emit_state.h"

static void enter_scope(Emitter *e, bool has_braces) {
  EmitterState *state = e->state;
  Scope *scope = NEW(state->arena, Scope);
  scope->outer = state->scope;
  scope->has_braces = has_braces;
  scope->next_slot = scope->outer ? scope->outer->next_slot : SLOT_SCHEDULE;
  state->scope = scope;
  state->depth += has_braces;
}

/* Says whether the scope had braces. */
static bool leave_scope(Emitter *e) {
  const Scope *scope = e->state->scope;
  e->state->scope = scope->outer;
  e->state->depth -= scope->has_braces;
  return scope->has_braces;
}

Emitter *emitter_create(Program *program, const Target *target, const Table *template_names) {
  Arena *arena = program->arena;
  Emitter *e = NEW(arena, Emitter);
  *e = (Emitter){.program = program, .target = target, .body = {.arena = arena}};
  e->state = NEW(arena, EmitterState);
  e->state->arena = arena;
  e->state->template_names = template_names;
  enter_scope(e, true);
  return e;
}

const char *emit_recall(const Emitter *e, HeldForm form, const void *object) {
  const char *text = NULL;
  for (const Scope *scope = e->state->scope; scope && !text; scope = scope->outer)
    text = table_get(&scope->held[form], object);
  return text;
}

const char *emit_remember(Emitter *e, HeldForm form, const void *object, const char *text) {
  table_set(&e->state->scope->held[form], e->state->arena, object, text);
  return text;
}

static void add_line(Emitter *e, const char *format, va_list arguments, const char *end) {
  text_add(&e->body, "%*s", 2 * e->state->depth, "");
  text_add_list(&e->body, format, arguments);
  text_add(&e->body, "%s\n", end);
}

void emit_line(Emitter *e, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_line(e, format, arguments, "");
  va_end(arguments);
}

void emit_blank_line(Emitter *e) {
  text_add(&e->body, "\n");
}

void emit_open(Emitter *e, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_line(e, format, arguments, " {");
  va_end(arguments);
  enter_scope(e, true);
}

void emit_close(Emitter *e) {
  if (leave_scope(e))
    emit_line(e, "}");
}

void emit_else(Emitter *e) {
  if (leave_scope(e))
    emit_open(e, "} else");
  else
    emit_open(e, "if (false)");
}

void emit_if(Emitter *e, const Index *mask) {
  if (index_is(mask, 1))
    enter_scope(e, false);
  else
    emit_open(e, "if (%s)", emit_index(e, mask));
}

const char *emit_constant(Emitter *e, const char *type, const char *stem, const char *text) {
  const char *name = emit_name(e, stem);
  emit_line(e, "const %s %s = %s;", type, name, text);
  return name;
}

static const char *type_for_range(int64_t min, int64_t max) {
  return min >= INT32_MIN && max <= INT32_MAX ? "int" : "long";
}

const Index *emit_declared(Emitter *e, const char *name, int64_t count) {
  Scope *scope = e->state->scope;
  if (count <= 1)
    return index_constant(&e->program->indices, 0);
  if (scope->next_slot == SLOT_EXTENTS)
    arena_abandon(e->state->arena, UNSUPPORTED("a kernel needs more than %d nested counters",
                                               SLOT_EXTENTS - SLOT_SCHEDULE));
  emit_claim_name(e, name);
  return index_variable(&e->program->indices, scope->next_slot++, name, 0, count - 1);
}

const Index *emit_variable(Emitter *e, const char *stem, int64_t count, const char *value) {
  return emit_declared(
      e, count > 1 ? emit_constant(e, type_for_range(0, count - 1), stem, value) : stem, count);
}

/* The counter is declared inside the loop's scope, after the header's own text is ready. */
static void add_loop_header(Emitter *e, const char *name, int64_t bound, const char *count,
                            LoopStyle style) {
  e->state->depth--;
  if (style != LOOP_PLAIN)
    emit_line(e, "#pragma unroll%s", style == LOOP_ROLLED ? " 1" : "");
  emit_line(e, "for (%s %s = 0; %s < %s; %s++) {", type_for_range(0, bound), name, name, count,
            name);
  e->state->depth++;
}

const Index *emit_loop(Emitter *e, const char *stem, const Index *count, LoopStyle style) {
  if (index_is(count, 1)) {
    enter_scope(e, false);
    return emit_declared(e, stem, 1);
  }
  const char *limit = emit_index(e, count);
  enter_scope(e, true);
  const char *name = emit_name(e, stem);
  add_loop_header(e, name, count->max, limit, style);
  return emit_declared(e, name, count->max);
}

const Index *emit_unrolled(Emitter *e, const char *stem, int64_t count) {
  return emit_loop(e, stem, index_constant(&e->program->indices, count), LOOP_UNROLLED);
}

void emit_each(Emitter *e, const Index *variable) {
  enter_scope(e, !index_is_constant(variable));
  if (!index_is_constant(variable))
    add_loop_header(e, variable->name, variable->max + 1,
                    formatted(e->state->arena, "%" PRId64, variable->max + 1), LOOP_UNROLLED);
}

typedef struct {
  Emitter *emitter;
  const Index *whole; /* is being named, so it has to be spelled out */
} Spelling;

static bool is_costly_division(const Index *part) {
  return (part->kind == INDEX_DIV || part->kind == INDEX_MOD) &&
         !(index_is_constant(part->b) && part->b->max == ceil_power_of_two(part->b->max));
}

/* NULL for a part that is spelled out where it is used. */
static const char *stem_of(const Emitter *e, const Index *part) {
  const char *stem = emit_recall(e, HELD_STEM, part);
  if (!stem && part->kind == INDEX_DATA)
    return "position";
  if (!stem && is_costly_division(part))
    return part->kind == INDEX_DIV ? "quotient" : "rest";
  return stem;
}

static const char *name_of_part(void *context, const Index *part) {
  const Spelling *spelling = context;
  const char *stem = stem_of(spelling->emitter, part);
  if (stem && part != spelling->whole)
    emit_named(spelling->emitter, stem, part);
  return emit_recall(spelling->emitter, HELD_INDEX, part);
}

static const char *spell(Emitter *e, const Index *index, const Index *whole) {
  e->extent_slots |= index->slots >> SLOT_EXTENTS << SLOT_EXTENTS;
  return index_text(index, &(IndexNames){name_of_part, &(Spelling){e, whole}});
}

const char *emit_index(Emitter *e, const Index *index) {
  return spell(e, index, NULL);
}

const Index *emit_named(Emitter *e, const char *stem, const Index *index) {
  if (index_is_constant(index) || index->kind == INDEX_VARIABLE ||
      emit_recall(e, HELD_INDEX, index))
    return index;
  const char *text =
      index->kind == INDEX_DATA ? emit_expression(e, index->source) : spell(e, index, index);
  emit_remember(e, HELD_INDEX, index,
                emit_constant(e, type_for_range(index->min, index->max), stem, text));
  return index;
}

void emit_index_parts(Emitter *e, const Index *index, uint64_t varying) {
  if (!index || index->has_data || emit_recall(e, HELD_INDEX, index))
    return;
  const char *stem = index->slots & varying ? NULL : stem_of(e, index);
  if (stem) {
    emit_named(e, stem, index);
    return;
  }
  for (int i = 0; i < index->term_count; i++)
    emit_index_parts(e, index->terms[i].factor, varying);
  emit_index_parts(e, index->a, varying);
  emit_index_parts(e, index->b, varying);
}

const Index *emit_called(Emitter *e, const char *stem, const Index *index) {
  emit_remember(e, HELD_STEM, index, stem);
  return index;
}
