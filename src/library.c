#include "src/library.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *clgen_version(void) {
  return PACKAGE_VERSION;
}

void clgen_free(void *text) {
  free(text);
}

const char *library_setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

bool library_is_verbose(void) {
  const char *value = library_setting("CLGEN_VERBOSE");
  return value && strcmp(value, "0") != 0;
}

void library_log(const char *format, ...) {
  if (!library_is_verbose())
    return;
  va_list arguments;
  va_start(arguments, format);
  flockfile(stderr);
  fputs("clgen: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  funlockfile(stderr);
  va_end(arguments);
}
