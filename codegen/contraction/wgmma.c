#include "codegen/contraction/wgmma.h"

#include <string.h>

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

const char *wgmma_function(TileFunction *function, const char *types, const Operand *rows,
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
           width, 256 / dtype_info(columns->type)->bits, is_float ? "f32" : "s32", spelled);
  for (int i = 0; i < count; i++)
    text_add(&text, "%s%s%%%d", i ? "," : "", i % 16 ? "" : "\"\n    \"", i);
  text_add(&text, "}, \"\n    \"%s", rows ? "" : "{");
  for (int i = 0; i < inputs; i++)
    text_add(&text, "%s%%%d", i ? "," : "", count + i);
  text_add(&text, "%s, %%%d, p%s;}\"\n    :", rows ? "" : "}", count + inputs,
           trailing_operands(arena, rows, columns));
  for (int i = 0; i < count; i += 4)
    text_add(&text, "%s FOUR(\"+%c\", d, %d)",
             !i       ? ""
             : i % 16 ? ","
                      : ",\n     ",
             is_float ? 'f' : 'r', i);
  text_add(&text, "\n    : %s, \"l\"(b), \"r\"(accumulates));\n}\n",
           rows ? "\"l\"(a)" : "FOUR(\"r\", a, 0)");
  PUSH(arena, function->definitions, text_string(&text));
  return name;
}

const char *emit_descriptor(Emitter *e, const Operand *operand, const char *base, int offset,
                            const Index *side, const Index *k) {
  const Index *depth = index_times(k, 256 / dtype_info(operand->type)->bits);
  const Index *start = index_plus(operand_plain_address(operand, side, depth), offset);
  /* Only a tile that runs along its side steps from panel to panel within one instruction. */
  return formatted(e->program->arena, "tile_descriptor(%s, %s, %d)", base, emit_index(e, start),
                   operand->is_depth_inner ? 16 : operand->depth->tile * PANEL_BYTES);
}
