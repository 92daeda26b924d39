/* Scalar values: constants, reads, arithmetic and casts. */
#include <math.h>
#include <string.h>

#include "codegen/emit_state.h"

enum { LONGEST_INLINED = 56 };

/* How tightly a piece of text holds together. */
typedef enum { BINDS_LOOSELY, BINDS_AS_TEST, BINDS_AS_SUM, BINDS_AS_PRODUCT, BINDS_FULLY } Binding;

typedef struct {
  const char *text;
  Binding binding;
} Phrase;

/* A part that the value uses once is written where it is used. Others get a variable. */
typedef struct {
  Emitter *emitter;
  Table seen, shared;
} Writer;

static const struct {
  const char *real, *integer;
} scalar_ops[] = {
#define X(name, arity, is_test, real, integer) {real, integer},
    SCALAR_OPS(X)
#undef X
};

static void collect_data(Arena *arena, const Index *index, ExprList *list) {
  if (!index || !index->has_data)
    return;
  if (index->kind == INDEX_DATA)
    PUSH(arena, *list, (const Expr *)index->source);
  for (int i = 0; i < index->term_count; i++)
    collect_data(arena, index->terms[i].factor, list);
  collect_data(arena, index->a, list);
  collect_data(arena, index->b, list);
}

ExprList emit_operands(const Expr *part) {
  Arena *arena = part->program->arena;
  ExprList list = {0};
  for (int i = 0; i < part->argument_count; i++)
    PUSH(arena, list, part->arguments[i]);
  collect_data(arena, part->index, &list);
  collect_data(arena, part->mask, &list);
  for (int i = 0; part->kind == EXPR_READ && i < part->node->shape.rank; i++)
    collect_data(arena, part->coords[i], &list);
  return list;
}

static const char *literal(Arena *arena, const Expr *constant) {
  const float real = constant->real;
  const int64_t integer = constant->integer;
  switch (constant->type) {
  case CLGEN_F32:
    if (isfinite(real))
      return formatted(arena, "%sf", float_text(arena, real));
    return isnan(real) ? "NAN" : real > 0 ? "INFINITY" : "-INFINITY";
  case CLGEN_BOOLEAN:
    return integer ? "true" : "false";
  case CLGEN_S64:
    return integer == INT64_MIN ? "LONG_MIN" : formatted(arena, "%" PRId64 "L", integer);
  default:
    return integer == INT32_MIN ? "INT_MIN" : formatted(arena, "%" PRId64, integer);
  }
}

const char *emit_load(Emitter *e, const Expr *read) {
  Arena *arena = e->state->arena;
  const char *text = emit_parameter(e, read->node, false);
  if (read->node->kind != NODE_HOST_SCALAR) {
    const char *offset = emit_index(e, read_offset(read));
    text = dtype_info(read->node->type)->bits < 8
               ? formatted(arena, "%sload_nibble(%s, %s)", emit_space_prefix(e, read->node), text,
                           offset)
               : formatted(arena, "%s[%s]", text, offset);
  }
  return index_is(read->mask, 1) ? text
                                 : formatted(arena, "%s ? %s : 0", emit_index(e, read->mask), text);
}

const char *emit_element(Emitter *e, const Expr *read) {
  const char *held = emit_recall(e, HELD_ELEMENT, read);
  return held ? held : emit_load(e, read);
}

static const char *decoded(Arena *arena, DType type, const char *element) {
  const DTypeInfo *info = dtype_info(type);
  return info->bits >= 32 ? element : formatted(arena, "from_%s(%s)", info->name, element);
}

/* A value of type `from`, rounded into the range of the integer or boolean type `to`. */
static const char *to_integer(Arena *arena, const char *text, DType from, DType to) {
  const DTypeInfo *info = dtype_info(to);
  if (from == to)
    return text;
  if (to == CLGEN_BOOLEAN)
    return formatted(arena, "(%s != 0)", text);
  if (from == CLGEN_F32)
    return formatted(arena, "nearest_%s(%s)", info->name, text);
  if (from == CLGEN_S64)
    text = formatted(arena, "convert_int_sat(%s)", text);
  else if (from == CLGEN_BOOLEAN || to == CLGEN_S64)
    return formatted(arena, "(%s)%s", emit_value_type(to), text);
  if (info->bits >= 32)
    return text;
  return formatted(arena, "clamp(%s, %d, %d)", text, (int)info->low, (int)info->high);
}

static const char *encoded(Arena *arena, const char *text, DType from, DType to) {
  if (!dtype_is_float(to))
    return to_integer(arena, text, from, to);
  if (to != CLGEN_F32)
    return formatted(arena, "to_%s(%s)", dtype_info(to)->name, text);
  return from == CLGEN_F32 ? text : formatted(arena, "(float)%s", text);
}

static const char *template_of(ScalarOp op, DType type) {
  return type == CLGEN_F32 ? scalar_ops[op].real : scalar_ops[op].integer;
}

static Binding binding_of(const char *template) {
  if (template[0] != '$')
    return BINDS_FULLY;
  if (strpbrk(template, "?&|"))
    return BINDS_LOOSELY;
  return strchr(template, '*')     ? BINDS_AS_PRODUCT
         : strpbrk(template, "+-") ? BINDS_AS_SUM
                                   : BINDS_AS_TEST;
}

static const char *filled(Arena *arena, const char *template, const char *const *operands) {
  Text text = {.arena = arena};
  for (const char *at = template; *at; at++) {
    if (*at == '$')
      text_add(&text, "%s", operands[*++at - '0']);
    else
      text_add(&text, "%c", *at);
  }
  return text_string(&text);
}

void emit_accumulate(Emitter *e, const Expr *reduction, const char *accumulator, const char *term) {
  const char *template = template_of(reduction->op, reduction->type);
  if (binding_of(template) != BINDS_FULLY)
    emit_line(e, "%s %c= %s;", accumulator, reduction->op == SCALAR_ADD ? '+' : '*', term);
  else
    emit_line(e, "%s = %s;", accumulator,
              filled(e->state->arena, template, (const char *[]){accumulator, term, NULL}));
}

static const char *stem_of(Arena *arena, const Expr *part) {
  static const char *const result_names[] = {
      [SCALAR_ADD] = "total", [SCALAR_SUB] = "difference", [SCALAR_MUL] = "scaled",
      [SCALAR_DIV] = "ratio", [SCALAR_MAX] = "larger",     [SCALAR_MIN] = "smaller",
      [SCALAR_EXP] = "power", [SCALAR_SELECT] = "chosen"};
  switch (part->kind) {
  case EXPR_READ:
    return formatted(arena, "%s_value", part->node->name);
  case EXPR_CALL:
    return snake_case(arena, part->function->name);
  case EXPR_CAST:
    return "rounded";
  case EXPR_SCALAR:
    return part->type == CLGEN_BOOLEAN ? "holds" : result_names[part->op];
  default:
    return part->type == CLGEN_BOOLEAN ? "is_inside" : "coordinate";
  }
}

static Phrase phrase_of(Writer *writer, const Expr *part);

static const char *named(Emitter *e, const Expr *part, const char *text) {
  const char *stem = stem_of(e->state->arena, part);
  return emit_remember(e, HELD_VALUE, part,
                       emit_constant(e, emit_value_type(part->type), stem, text));
}

static bool is_atom(const Emitter *e, const Expr *part) {
  return part->kind == EXPR_CONSTANT || emit_recall(e, HELD_VALUE, part);
}

/* A part's text where it has to bind at least as tightly as `needed`. */
static const char *operand(Writer *writer, const Expr *part, Binding needed) {
  Emitter *e = writer->emitter;
  const Phrase phrase = phrase_of(writer, part);
  const bool is_load = part->kind == EXPR_READ && !emit_recall(e, HELD_ELEMENT, part);
  if (!is_atom(e, part) &&
      (is_load || table_get(&writer->shared, part) || strlen(phrase.text) > LONGEST_INLINED))
    return named(e, part, phrase.text);
  return phrase.binding >= needed ? phrase.text : formatted(e->state->arena, "(%s)", phrase.text);
}

static Phrase scalar_phrase(Writer *writer, const Expr *part) {
  Emitter *e = writer->emitter;
  const DType type = part->arguments[part->argument_count - 1]->type;
  const char *template = template_of(part->op, type), *operands[EXPR_MAX_ARGUMENTS] = {0};
  const Binding binding = binding_of(template);
  const bool is_logic = binding == BINDS_LOOSELY && part->op != SCALAR_SELECT;
  for (int i = 0; i < part->argument_count; i++) {
    const bool may_chain = i == 0 && binding >= BINDS_AS_SUM;
    const Binding needed = is_logic                 ? BINDS_FULLY
                           : binding == BINDS_FULLY ? BINDS_LOOSELY
                                                    : binding + !may_chain;
    operands[i] = operand(writer, part->arguments[i], needed);
  }
  return (Phrase){filled(e->state->arena, template, operands), binding};
}

static const char *call_text(Writer *writer, const Expr *call) {
  Emitter *e = writer->emitter;
  Arena *arena = e->state->arena;
  bool is_known = false;
  FOR_EACH (function, e->functions)
    is_known |= *function == call->function;
  if (!is_known)
    PUSH(arena, e->functions, call->function);
  Text list = {.arena = arena};
  for (int i = 0; i < call->argument_count; i++)
    text_add(&list, "%s%s", i ? ", " : "", operand(writer, call->arguments[i], BINDS_LOOSELY));
  return formatted(arena, "%s(%s)", emit_function_name(arena, call->function), text_string(&list));
}

static const char *cast_text(Writer *writer, const Expr *cast) {
  Arena *arena = writer->emitter->state->arena;
  const Expr *source = cast->arguments[0];
  const char *text =
      encoded(arena, operand(writer, source, BINDS_FULLY), source->type, cast->stored);
  return dtype_is_float(cast->stored) ? decoded(arena, cast->stored, text) : text;
}

/* The cast keeps overloaded built-ins, and the arithmetic around it, in the right type. */
static const char *index_value_text(Emitter *e, const Expr *part) {
  const char *text = emit_index(e, part->index);
  return formatted(e->state->arena, strchr(text, ' ') ? "(%s)(%s)" : "(%s)%s",
                   emit_value_type(part->type), text);
}

static Phrase read_phrase(Emitter *e, const Expr *read) {
  const char *element = emit_element(e, read);
  const char *text = decoded(e->state->arena, read->node->type, element);
  return (Phrase){text, text == element && strchr(text, '?') ? BINDS_LOOSELY : BINDS_FULLY};
}

static Phrase check_phrase(Writer *writer, const Expr *check) {
  Emitter *e = writer->emitter;
  if (!e->reports_faults)
    e->first_fault = (int)check->integer + 1;
  e->reports_faults = true;
  emit_open(e, "if (!%s)", operand(writer, check->arguments[1], BINDS_FULLY));
  emit_line(e, "faults[0] = first_fault + %" PRId64 ";", check->integer + 1 - e->first_fault);
  emit_close(e);
  const char *text = operand(writer, check->arguments[0], BINDS_FULLY);
  return (Phrase){emit_remember(e, HELD_VALUE, check, text), BINDS_FULLY};
}

static Phrase phrase_of(Writer *writer, const Expr *part) {
  Emitter *e = writer->emitter;
  const char *held = emit_recall(e, HELD_VALUE, part);
  if (held)
    return (Phrase){held, BINDS_FULLY};
  switch (part->kind) {
  case EXPR_CONSTANT:
    return (Phrase){literal(e->state->arena, part), BINDS_FULLY};
  case EXPR_INDEX:
    return (Phrase){index_value_text(e, part), BINDS_FULLY};
  case EXPR_READ:
    return read_phrase(e, part);
  case EXPR_SCALAR:
    return scalar_phrase(writer, part);
  case EXPR_CALL:
    return (Phrase){call_text(writer, part), BINDS_FULLY};
  case EXPR_CAST:
    return (Phrase){cast_text(writer, part), BINDS_FULLY};
  case EXPR_CHECK:
    return check_phrase(writer, part);
  default:
    emit_folds(e, &part, 1, index_constant(&e->program->indices, 0));
    return (Phrase){emit_recall(e, HELD_VALUE, part), BINDS_FULLY};
  }
}

static void find_shared(Writer *writer, const Expr *part) {
  Emitter *e = writer->emitter;
  const bool is_seen = table_get(&writer->seen, part) != NULL;
  table_set(is_seen ? &writer->shared : &writer->seen, e->state->arena, part, part);
  if (is_seen || expr_is_fold(part) || is_atom(e, part))
    return;
  for (int i = 0; i < part->argument_count; i++)
    find_shared(writer, part->arguments[i]);
}

static Phrase whole_phrase(Emitter *e, const Expr *value) {
  Writer writer = {.emitter = e};
  find_shared(&writer, value);
  return phrase_of(&writer, value);
}

const char *emit_expression(Emitter *e, const Expr *value) {
  return whole_phrase(e, value).text;
}

const char **emit_expressions(Emitter *e, const Expr *const *values, int count) {
  const char **texts = NEW_ARRAY(e->state->arena, const char *, count);
  Writer writer = {.emitter = e};
  for (int i = 0; i < count; i++)
    find_shared(&writer, values[i]);
  for (int i = 0; i < count; i++)
    texts[i] = phrase_of(&writer, values[i]).text;
  return texts;
}

const char *emit_value(Emitter *e, const Expr *value) {
  const char *text = emit_expression(e, value);
  return is_atom(e, value) ? text : named(e, value, text);
}

void emit_bind(Emitter *e, const Expr *value, const char *text) {
  emit_remember(e, HELD_VALUE, value, text);
}

const char *emit_stored(Emitter *e, const Expr *value, DType type) {
  value = without_cast(value, type);
  if (is_plain_read(value, type) && (emit_recall(e, HELD_ELEMENT, value) || !is_atom(e, value)))
    return emit_element(e, value);
  const Phrase phrase = whole_phrase(e, value);
  const bool is_used_whole = phrase.binding == BINDS_FULLY || value->type == type ||
                             (value->type == CLGEN_F32 && type != CLGEN_BOOLEAN);
  return encoded(e->state->arena, is_used_whole ? phrase.text : named(e, value, phrase.text),
                 value->type, type);
}
