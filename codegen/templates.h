/* The files of cl_templates/, as a library from which a program takes only what it uses. */
#ifndef CODEGEN_TEMPLATES_H
#define CODEGEN_TEMPLATES_H

#include "base/table.h"

/* The definitions that `code` needs, directly or not, each before its first use. `files` ends with
 * NULL, and the first file that defines a name wins. A definition is a paragraph: a function, a
 * macro or a typedef with its comment, and no blank line inside. */
const char *templates_needed_by(Arena *arena, const char *const *files, const char *code);
/* A table that has each name which the files define as a key, without its terminator. */
Table templates_defined(Arena *arena, const char *const *files);

#endif
