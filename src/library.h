/* What all of the runtime's objects share: lifetimes, settings and checks of arguments. */
#ifndef SRC_LIBRARY_H
#define SRC_LIBRARY_H

#include <stdatomic.h>

#include "base/error.h"

/* Counts an object's holders other than the first, so all zeros is a new object. */
typedef atomic_int References;

static inline void references_add(References *references) {
  atomic_fetch_add(references, 1);
}

/* True for the last holder, who then frees the object. */
static inline bool references_drop(References *references) {
  return atomic_fetch_sub(references, 1) == 0;
}

/* Refuses a NULL parameter of a public function. */
#define REQUIRE(parameter)                                                                         \
  do {                                                                                             \
    if (!(parameter))                                                                              \
      return INVALID("%s: `%s` is NULL", __func__, #parameter);                                    \
  } while (0)

/* An environment variable, or NULL if it is unset or empty. */
const char *library_setting(const char *name);
bool library_is_verbose(void);
/* A line on standard error, if CLGEN_VERBOSE asks for them. */
void library_log(const char *format, ...) PRINTF_LIKE(1);

#endif
