#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 1024 };
static _Thread_local char message[MESSAGE_BYTES];

const char *clgen_last_error(void) {
  return message;
}

void error_set(const char *format, ...) {
  char text[MESSAGE_BYTES]; /* an argument may be the old message */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  /* Names and paths come from users, and the message has to stay one line. */
  for (char *c = text; *c; c++)
    if ((unsigned char)*c < ' ')
      *c = ' ';
  memcpy(message, text, strlen(text) + 1);
}

void error_prefix(const char *format, ...) {
  char context[MESSAGE_BYTES / 2];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  error_set("%s: %s", context, message);
}
