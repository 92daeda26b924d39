/* Text that grows in an arena. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <inttypes.h>
#include <stdarg.h>

#include "base/arena.h"

/* Start with `Text text = {.arena = arena}`. */
typedef struct {
  Arena *arena;
  char *characters;
  size_t length, capacity;
} Text;

void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(Text *text, const char *format, va_list arguments);
const char *text_string(const Text *text);

const char *formatted(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* A user's text, cut short and with nothing left that could end a comment or a line. */
const char *comment_safe(Arena *arena, const char *text);
/* Lower-case letters, digits and underscores: "BiasAdd" gives "bias_add". */
const char *snake_case(Arena *arena, const char *text);
/* The shortest decimal that reads back as `value`, with a point or an exponent, in any locale. */
const char *float_text(Arena *arena, float value);

#endif
