/* Statuses, and the message that goes with the latest one. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "clgen.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef clgen_status Status;

void error_set(const char *format, ...) PRINTF_LIKE(1);
/* Puts "context: " before the message. */
void error_prefix(const char *format, ...) PRINTF_LIKE(1);

/* Macros, so that the static analyser sees which status comes back. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define INVALID(...) FAIL(CLGEN_INVALID, __VA_ARGS__)
#define UNSUPPORTED(...) FAIL(CLGEN_UNSUPPORTED, __VA_ARGS__)
#define OUT_OF_MEMORY() FAIL(CLGEN_OUT_OF_MEMORY, "out of host memory")

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const Status try_status = (call);                                                              \
    if (try_status != CLGEN_OK)                                                                    \
      return try_status;                                                                           \
  } while (0)

#endif
