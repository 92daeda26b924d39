#include "codegen/templates.h"

#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

static const struct {
  const char *name;
  const char *const *lines;
} embedded[] = {
#include "cl_templates/embedded.inc"
};

typedef struct {
  const char *const *lines;
  int line_count;
  bool is_taken;
} Definition;

typedef struct {
  const char *start;
  size_t length;
} Word;

static bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static const char *after(const char *text, const char *end_mark) {
  const char *end = strstr(text, end_mark);
  return end ? end + strlen(end_mark) : text + strlen(text);
}

/* Moves to the next word outside comments and strings. False at the end of the text. */
static bool next_word(Word *word) {
  const char *at = word->start + word->length;
  while (*at && !is_word_character(*at)) {
    if (at[0] == '/' && (at[1] == '*' || at[1] == '/'))
      at = after(at + 2, at[1] == '*' ? "*/" : "\n");
    else
      at = *at == '"' ? after(at + 1, "\"") : at + 1;
  }
  *word = (Word){at, 0};
  while (is_word_character(at[word->length]))
    word->length++;
  return word->length > 0;
}

static bool word_is(Word word, const char *text) {
  return word.length == strlen(text) && !memcmp(word.start, text, word.length);
}

static const char *definition_text(Arena *arena, const Definition *definition) {
  Text text = {.arena = arena};
  for (int i = 0; i < definition->line_count; i++)
    text_add(&text, "%s\n", definition->lines[i]);
  return text_string(&text);
}

/* Empty for a paragraph that is only a comment. */
static Word defined_name(const char *paragraph) {
  Word word = {paragraph, 0};
  next_word(&word);
  if (word_is(word, "define")) {
    next_word(&word);
  } else if (word_is(word, "typedef")) {
    for (Word later = word; next_word(&later);)
      if (later.start[later.length] == ';')
        word = later;
  } else {
    while (word.length && (word.start[word.length] != '(' || word.start[0] == '_'))
      next_word(&word);
  }
  return word;
}

static void add_definitions(Table *definitions, Arena *arena, const char *const *lines) {
  while (*lines) {
    Definition *definition = NEW(arena, Definition);
    for (definition->lines = lines; *lines && **lines; lines++)
      definition->line_count++;
    const Word name = defined_name(definition_text(arena, definition));
    if (name.length && !table_find(definitions, name.start, name.length))
      *table_at(definitions, arena, name.start, name.length) = definition;
    while (*lines && !**lines)
      lines++;
  }
}

Table templates_defined(Arena *arena, const char *const *files) {
  Table definitions = {0};
  for (; *files; files++)
    for (int i = 0; i < COUNT_OF(embedded); i++)
      if (!strcmp(embedded[i].name, *files))
        add_definitions(&definitions, arena, embedded[i].lines);
  return definitions;
}

static void take_needed(const Table *definitions, const char *code, Text *taken) {
  for (Word word = {code, 0}; next_word(&word);) {
    Definition *definition = table_find(definitions, word.start, word.length);
    if (!definition || definition->is_taken)
      continue;
    definition->is_taken = true;
    const char *text = definition_text(taken->arena, definition);
    take_needed(definitions, text, taken);
    text_add(taken, "%s\n", text);
  }
}

const char *templates_needed_by(Arena *arena, const char *const *files, const char *code) {
  const Table definitions = templates_defined(arena, files);
  Text taken = {.arena = arena};
  take_needed(&definitions, code, &taken);
  return text_string(&taken);
}
