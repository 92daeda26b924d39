/* Indices as OpenCL C. */
#include <stdlib.h>

#include "layout/index_parts.h"

/* Loosest first. Bitwise operators come below their place in C, where compilers warn of them. */
typedef enum { BITWISE, CONJUNCTION, COMPARISON, ADDITION, PRODUCT, PRIMARY } Binding;

typedef struct {
  const char *text;
  Binding binding;
  bool is_long;
} Code;

typedef struct {
  Arena *arena;
  const IndexNames *names;
} Printer;

static Code code_of(const Printer *p, const Index *a);

static const char *operand(const Printer *p, Code code, Binding least) {
  return code.binding >= least ? code.text : formatted(p->arena, "(%s)", code.text);
}

static Code literal(const Printer *p, int64_t value) {
  const bool is_long = !range_fits_32_bits((Range){value, value});
  if (value == INT32_MIN || value == INT64_MIN)
    return (Code){is_long ? "LONG_MIN" : "INT_MIN", PRIMARY, is_long};
  return (Code){formatted(p->arena, "%" PRId64 "%s", value, is_long ? "L" : ""), PRIMARY, is_long};
}

static bool is_literal(Code code) {
  return code.binding == PRIMARY && code.text[0] >= '0' && code.text[0] <= '9';
}

static Code cast(const Printer *p, Code code, const char *type, bool is_long) {
  return (Code){formatted(p->arena, "(%s)%s", type, operand(p, code, PRIMARY)), PRIMARY, is_long};
}

static Code converted(const Printer *p, Code code, bool is_long) {
  if (code.is_long == is_long)
    return code;
  if (is_long && is_literal(code))
    return (Code){formatted(p->arena, "%sL", code.text), PRIMARY, true};
  return cast(p, code, is_long ? "long" : "int", is_long);
}

static Code infix(const Printer *p, Code a, const char *symbol, Code b, Binding binding) {
  const Binding right = binding == BITWISE ? PRIMARY : binding + 1;
  const Binding left = binding == BITWISE || binding == COMPARISON ? right : binding;
  const char *text =
      formatted(p->arena, "%s %s %s", operand(p, a, left), symbol, operand(p, b, right));
  const bool is_mask = binding == CONJUNCTION || binding == COMPARISON;
  return (Code){text, binding, !is_mask && (a.is_long || b.is_long)};
}

/* An operation in `long` if its result needs that. */
static Code arithmetic(const Printer *p, Code a, const char *symbol, Code b, Range result) {
  if (!range_fits_32_bits(result) && !a.is_long)
    b = converted(p, b, true);
  return infix(p, a, symbol, b, *symbol == '*' ? PRODUCT : ADDITION);
}

/* ---- Sums ---- */

/* Added terms come before subtracted ones, and large scales before small ones. */
static int compare_terms(const void *first, const void *second) {
  const IndexTerm *a = first, *b = second;
  if ((a->scale < 0) != (b->scale < 0))
    return a->scale < 0 ? 1 : -1;
  if (a->scale != b->scale)
    return llabs(a->scale) < llabs(b->scale) ? 1 : -1;
  return a->factor->serial - b->factor->serial;
}

static Code scaled_code(const Printer *p, const Index *factor, int64_t scale) {
  const Code code = code_of(p, factor);
  if (scale == 1)
    return code;
  const Range range = range_times(index_range(factor), scale);
  if (scale != -1)
    return arithmetic(p, code, "*", literal(p, scale), range);
  const Code wide = range_fits_32_bits(range) ? code : converted(p, code, true);
  return (Code){formatted(p->arena, "-%s", operand(p, wide, PRIMARY)), PRIMARY, wide.is_long};
}

static Code sum_code(const Printer *p, const Index *a) {
  IndexTerm *terms = arena_copy(p->arena, a->terms, (size_t)a->term_count, sizeof *terms);
  qsort(terms, (size_t)a->term_count, sizeof *terms, compare_terms);
  const bool constant_leads = terms[0].scale < 0 && a->constant > 0;
  Code code =
      constant_leads ? literal(p, a->constant) : scaled_code(p, terms[0].factor, terms[0].scale);
  Range range = constant_leads ? (Range){a->constant, a->constant}
                               : range_times(index_range(terms[0].factor), terms[0].scale);
  for (int i = !constant_leads; i < a->term_count; i++) {
    const Code term = scaled_code(p, terms[i].factor, llabs(terms[i].scale));
    range = range_add(range, range_times(index_range(terms[i].factor), terms[i].scale));
    code = arithmetic(p, code, terms[i].scale < 0 ? "-" : "+", term, range);
  }
  if (constant_leads || !a->constant)
    return code;
  return arithmetic(p, code, a->constant < 0 ? "-" : "+", literal(p, llabs(a->constant)),
                    index_range(a));
}

/* ---- Divisions ---- */

static Code as_unsigned(const Printer *p, const Index *a, Code code, bool is_long) {
  if (!index_is_constant(a))
    return cast(p, code, is_long ? "ulong" : "uint", is_long);
  return (Code){formatted(p->arena, "%" PRId64 "%s", a->min, is_long ? "UL" : "u"), PRIMARY,
                is_long};
}

static Code division_code(const Printer *p, const Index *a) {
  const bool is_quotient = a->kind == INDEX_DIV;
  const Code numerator = code_of(p, a->a), divisor = code_of(p, a->b);
  const int64_t unit = a->b->min;
  if (index_is_constant(a->b) && !(unit & (unit - 1))) {
    const Code wide = converted(p, numerator, numerator.is_long || divisor.is_long);
    return is_quotient ? infix(p, wide, ">>", literal(p, __builtin_ctzll((uint64_t)unit)), BITWISE)
                       : infix(p, wide, "&", literal(p, unit - 1), BITWISE);
  }
  if (a->a->min >= 0) {
    const Code by = as_unsigned(p, a->b, divisor, numerator.is_long || divisor.is_long);
    const Code result = infix(p, numerator, is_quotient ? "/" : "%", by, PRODUCT);
    const bool is_long = !range_fits_32_bits(index_range(a));
    return cast(p, result, is_long ? "long" : "int", is_long);
  }
  /* C rounds towards zero. */
  const Code remainder = infix(p, numerator, "%", divisor, PRODUCT);
  const Code borrow = infix(p, remainder, "<", literal(p, 0), COMPARISON);
  return is_quotient ? infix(p, infix(p, numerator, "/", divisor, PRODUCT), "-", borrow, ADDITION)
                     : infix(p, remainder, "+", infix(p, borrow, "*", divisor, PRODUCT), ADDITION);
}

/* ---- The rest ---- */

static Code comparison_code(const Printer *p, const Index *a) {
  if (a->a->kind == INDEX_AND && index_is(a->b, 1))
    return (Code){formatted(p->arena, "!%s", operand(p, code_of(p, a->a), PRIMARY)), COMPARISON,
                  false};
  if (index_is_constant(a->a))
    return infix(p, code_of(p, a->b), ">=", literal(p, a->a->min + 1), COMPARISON);
  const Code left = code_of(p, a->a);
  if (!index_is_constant(a->b) && a->b->constant == 1)
    return infix(p, left, "<=", code_of(p, index_plus(a->b, -1)), COMPARISON);
  return infix(p, left, "<", code_of(p, a->b), COMPARISON);
}

static Code extreme_code(const Printer *p, const Index *a) {
  const bool constant_leads = index_is_constant(a->a);
  const Code left = code_of(p, constant_leads ? a->b : a->a);
  const Code right = code_of(p, constant_leads ? a->a : a->b);
  const bool is_long = left.is_long || right.is_long;
  const char *text = formatted(p->arena, "%s(%s, %s)", a->kind == INDEX_MIN ? "min" : "max",
                               converted(p, left, is_long).text, converted(p, right, is_long).text);
  return (Code){text, PRIMARY, is_long};
}

static Code spelled_out(const Printer *p, const Index *a) {
  switch (a->kind) {
  case INDEX_SUM:
    return sum_code(p, a);
  case INDEX_DIV:
  case INDEX_MOD:
    return division_code(p, a);
  case INDEX_MIN:
  case INDEX_MAX:
    return extreme_code(p, a);
  case INDEX_LESS:
    return comparison_code(p, a);
  default:
    break;
  }
  const Code left = code_of(p, a->a), right = code_of(p, a->b);
  if (a->kind == INDEX_MUL)
    return arithmetic(p, left, "*", right, index_range(a));
  return a->kind == INDEX_XOR ? infix(p, left, "^", right, BITWISE)
                              : infix(p, left, "&&", right, CONJUNCTION);
}

/* Its type is `int` just where the range fits one. */
static Code code_of(const Printer *p, const Index *a) {
  if (index_is_constant(a))
    return literal(p, a->min);
  const bool is_long = !range_fits_32_bits(index_range(a));
  const char *name = p->names && p->names->name ? p->names->name(p->names->context, a) : NULL;
  if (!name && a->kind == INDEX_VARIABLE)
    name = a->name;
  if (!name && a->kind == INDEX_DATA)
    name = formatted(p->arena, "data%d", a->serial);
  return name ? (Code){name, PRIMARY, is_long} : converted(p, spelled_out(p, a), is_long);
}

const char *index_text(const Index *a, const IndexNames *names) {
  const Printer printer = {a->pool->arena, names};
  return code_of(&printer, a).text;
}
