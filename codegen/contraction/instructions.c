#include "codegen/contraction/instructions.h"

#include <string.h>

#include "base/numbers.h"

enum { INSTRUCTION_BITS = 256 }; /* of depth */

static int instruction_depth(const Product *product) {
  return INSTRUCTION_BITS / dtype_info(product->operands[0].type)->bits;
}

static const Index *open_instructions(const Fragments *fragments) {
  const Product *product = fragments->product;
  const Side *depth = &product->depth;
  const int64_t used =
      depth->digit_count == 1 ? min64(depth->tile, axes_max_volume(&depth->axes)) : depth->tile;
  return emit_unrolled(
      product->e, "k",
      ceil_div(fragments->depth ? fragments->depth : used, instruction_depth(product)));
}

/* ---- mma.sync ---- */

/* ldmatrix takes four 8x8 matrices, and each lane gives the address of one of their lines. */
static const char *emit_fragment_loads(const Fragments *fragments, int number, const Index *k) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  const Operand *operand = &product->operands[number];
  if (operand->registers)
    return formatted(e->program->arena, "(%s + %s)", operand->registers, emit_index(e, k));
  const bool is_rows = product->directions[number] == ROWS;
  const int count = is_rows ? fragments->blocks : fragments->columns / FRAGMENT_ROWS;
  const Index *lane = fragments->lane_id, *line = index_modulo(lane, 8);
  const Index *halves[] = {index_modulo(index_over(lane, 8), 2), index_over(lane, 16)};
  const char *name = emit_name(e, is_rows ? "a" : "b");
  emit_line(e, "uint %s[%d][4];", name, count);
  const Index *i = emit_unrolled(e, "i", count);
  const Index *side = index_mad(index_mad(i, 2, halves[!is_rows]), 8,
                                is_rows ? fragments->first_row : fragments->first_column);
  const Index *depth =
      index_times(index_mad(k, 2, halves[is_rows]), instruction_depth(product) / 2);
  if (fragments->depth)
    depth = index_add(depth, fragments->first_depth);
  const Index *address = operand->is_depth_inner
                             ? operand_address(operand, index_add(side, line), depth)
                             : operand_address(operand, side, index_add(depth, line));
  emit_line(e, "load_matrices%s(%s[%s], %s);", operand->is_depth_inner ? "" : "_transposed", name,
            emit_index(e, i), emit_address(e, operand->base, index_plus(address, operand->offset)));
  emit_close(e);
  return name;
}

void emit_mma_step(const Fragments *fragments) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  const Index *k = open_instructions(fragments);
  const char *names[MOST_OPERANDS];
  for (int i = 0; i < product->operand_count; i++)
    names[i] = emit_fragment_loads(fragments, i, k);
  const char *i = emit_index(e, emit_unrolled(e, "i", fragments->blocks));
  const char *j = emit_index(e, emit_unrolled(e, "j", fragments->columns / FRAGMENT_COLUMNS));
  for (int p = 0; p < product->product_count; p++)
    emit_line(e, "mma_%s(&%s[%d][%s][4 * %s], %s[%s], &%s[%s / 2][%s %% 2 * 2]);",
              product->instruction_types, product->sums, p, i, j, names[product->factors[p][ROWS]],
              i, names[product->factors[p][COLUMNS]], j, j);
  emit_close(e);
  emit_close(e);
  emit_close(e);
}

/* ---- wgmma ---- */

/* What follows the accumulate flag: scales of 1, and for 16-bit types the transpositions. */
static const char *trailing_operands(Arena *arena, const Operand *rows, const Operand *columns) {
  if (!dtype_is_float(columns->type))
    return "";
  if (dtype_info(columns->type)->bits != 16)
    return ", 1, 1";
  if (!rows)
    return formatted(arena, ", 1, 1, %d", !columns->is_depth_inner);
  return formatted(arena, ", 1, 1, %d, %d", !rows->is_depth_inner, !columns->is_depth_inner);
}

static void add_result_numbers(Text *text, int count) {
  for (int i = 0; i < count; i++)
    text_add(text, "%s%s%%%d", i ? "," : "", i % 16 ? "" : "\"\n    \"", i);
}

static void add_result_constraints(Text *text, int count, char constraint) {
  for (int i = 0; i < count; i += 4) {
    const char *separator = i % 16 ? "," : ",\n     ";
    text_add(text, "%s FOUR(\"+%c\", d, %d)", i ? separator : "", constraint, i);
  }
}

/* wgmma names each of its registers, so its wrapper is written to size. With no `rows`, those come
 * from registers. */
static const char *wgmma_function(TileFunction *function, const char *types, const Operand *rows,
                                  const Operand *columns) {
  Arena *arena = function->emitter->program->arena;
  const int width = columns->side->tile, count = width / 2, inputs = rows ? 1 : 4;
  const bool is_float = dtype_is_float(columns->type);
  const char *name = formatted(arena, "wgmma_%s_n%d_%c%c", types, width,
                               !rows                  ? 'r'
                               : rows->is_depth_inner ? 'k'
                                                      : 'm',
                               columns->is_depth_inner ? 'k' : 'n');
  const char *second = strchr(types, '_');
  const char *spelled = second
                            ? formatted(arena, "%.*s.%s", (int)(second - types), types, second + 1)
                            : formatted(arena, "%s.%s", types, types);
  Text text = {.arena = arena};
  text_add(&text,
           "static inline void %s(%s *d, %sa, ulong b, int accumulates) {\n"
           "  asm volatile(\"//@ {.reg .pred p; setp.ne.b32 p, %%%d, 0; \"\n"
           "    \"wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s {",
           name, is_float ? "float" : "int", rows ? "ulong " : "const uint *", count + inputs + 1,
           width, INSTRUCTION_BITS / dtype_info(columns->type)->bits, is_float ? "f32" : "s32",
           spelled);
  add_result_numbers(&text, count);
  text_add(&text, "}, \"\n    \"%s", rows ? "" : "{");
  for (int i = 0; i < inputs; i++)
    text_add(&text, "%s%%%d", i ? "," : "", count + i);
  text_add(&text, "%s, %%%d, p%s;}\"\n    :", rows ? "" : "}", count + inputs,
           trailing_operands(arena, rows, columns));
  add_result_constraints(&text, count, is_float ? 'f' : 'r');
  text_add(&text, "\n    : %s, \"l\"(b), \"r\"(accumulates));\n}\n",
           rows ? "\"l\"(a)" : "FOUR(\"r\", a, 0)");
  PUSH(arena, function->definitions, text_string(&text));
  return name;
}

static const char *emit_descriptor(Emitter *e, const Operand *operand, const Index *side,
                                   const Index *depth) {
  const Index *start = index_plus(operand_plain_address(operand, side, depth), operand->offset);
  /* Only a tile that runs along its side steps from panel to panel within one instruction. */
  return formatted(e->program->arena, "tile_descriptor(%s, %s, %d)", operand->base,
                   emit_index(e, start),
                   operand->is_depth_inner ? 16 : operand->depth->tile * PANEL_BYTES);
}

void emit_wgmma_step(const Fragments *fragments, const Index *first_row, const Index *has_sums) {
  const Product *product = fragments->product;
  Emitter *e = product->e;
  emit_line(e, "wgmma_fence();");
  const Index *k = open_instructions(fragments),
              *depth = index_times(k, instruction_depth(product));
  if (fragments->depth)
    depth = index_add(depth, fragments->first_depth);
  const Index *block = emit_unrolled(e, "block", fragments->blocks);
  for (int p = 0; p < product->product_count; p++) {
    const Operand *rows = &product->operands[product->factors[p][ROWS]];
    const Operand *columns = &product->operands[product->factors[p][COLUMNS]];
    emit_line(e, "%s(%s[%d][%s],",
              wgmma_function(product->function, product->instruction_types,
                             rows->registers ? NULL : rows, columns),
              product->sums, p, emit_index(e, block));
    if (rows->registers)
      emit_line(e, "    %s[%s],", rows->registers, emit_index(e, k));
    else
      emit_line(e, "    %s,",
                emit_descriptor(e, rows, index_mad(block, WGMMA_ROWS, first_row), depth));
    emit_line(e, "    %s,", emit_descriptor(e, columns, index_constant(k->pool, 0), depth));
    const char *is_later = emit_index(e, index_not(index_below(k, 1)));
    if (index_is_constant(has_sums))
      emit_line(e, "    %s);", has_sums->max ? "1" : is_later);
    else
      emit_line(e, "    %s || %s);", is_later, emit_index(e, has_sums));
  }
  emit_close(e);
  emit_close(e);
  emit_line(e, "wgmma_commit();");
}

void emit_wgmma_settle(const Fragments *fragments) {
  const Product *product = fragments->product;
  emit_line(product->e, "settle_%s(&%s[0][0][0], %d);", product_sum_type(product), product->sums,
            product->product_count * fragments->blocks * fragments->columns / 2);
}
