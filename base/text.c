#include "base/text.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 80 };

void text_add_list(Text *text, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  char *end = text->characters ? text->characters + text->length : NULL;
  const size_t added = (size_t)vsnprintf(end, text->capacity - text->length, format, again);
  va_end(again);
  if (text->length + added >= text->capacity) {
    const size_t capacity = 2 * text->length + added + 1;
    char *grown = arena_alloc(text->arena, capacity, 1);
    memcpy(grown, text_string(text), text->length);
    vsnprintf(grown + text->length, added + 1, format, arguments);
    text->characters = grown;
    text->capacity = capacity;
  }
  text->length += added;
}

void text_add(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_add_list(text, format, arguments);
  va_end(arguments);
}

const char *text_string(const Text *text) {
  return text->characters ? text->characters : "";
}

const char *formatted(Arena *arena, const char *format, ...) {
  Text text = {.arena = arena};
  va_list arguments;
  va_start(arguments, format);
  text_add_list(&text, format, arguments);
  va_end(arguments);
  return text_string(&text);
}

const char *comment_safe(Arena *arena, const char *text) {
  const size_t length = strnlen(text, LONGEST_NAME);
  char *safe = arena_alloc(arena, length + 1, 1);
  /* '?' starts trigraphs, '\\' joins lines, and '@' marks instructions for the PTX patcher. */
  for (size_t i = 0; i < length; i++)
    safe[i] = (char)(text[i] < ' ' || text[i] > '~' || strchr("*?\\@", text[i]) ? '_' : text[i]);
  return safe;
}

static bool is_upper(char c) {
  return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c) {
  return c >= 'a' && c <= 'z';
}

const char *snake_case(Arena *arena, const char *text) {
  const size_t length = strnlen(text, LONGEST_NAME);
  char *name = arena_alloc(arena, 2 * length + 1, 1), *next = name;
  for (size_t i = 0; i < length; i++) {
    const char c = text[i];
    if (is_upper(c) && i && is_lower(text[i - 1]) && is_lower(text[i + 1]))
      *next++ = '_';
    *next++ = (char)(is_upper(c) ? c - 'A' + 'a' : is_lower(c) || (c >= '0' && c <= '9') ? c : '_');
  }
  return name;
}

const char *float_text(Arena *arena, float value) {
  const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain)
    arena_abandon(arena, OUT_OF_MEMORY());
  const locale_t host = uselocale(plain);
  char digits[32];
  for (int precision = FLT_DIG; precision <= FLT_DECIMAL_DIG; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, (double)value);
    if (strtof(digits, NULL) == value)
      break;
  }
  uselocale(host);
  freelocale(plain);
  return formatted(arena, "%s%s", digits, isfinite(value) && !strpbrk(digits, ".e") ? ".0" : "");
}
