/* Reading and replacing whole files. */
#ifndef SRC_FILE_H
#define SRC_FILE_H

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

enum { FILE_MODE = 0666 }; /* of the files that users ask for */

/* The caller frees `*data`, which has a zero byte after its `*size` bytes. A file of more than
 * `limit` bytes is refused. */
Status file_read(const char *path, size_t limit, char **data, size_t *size);

/* Replaces the file with what `write` puts in the stream, whole or not at all. `write` need not
 * check the stream for errors. A new file gets `mode`, less the umask, and an old one keeps its
 * own. Symbolic links are followed, and a device or a pipe is simply written to. */
Status file_replace_with(const char *path, mode_t mode,
                         Status (*write)(FILE *stream, const void *context), const void *context);
/* The same for bytes in memory. */
Status file_replace(const char *path, mode_t mode, const void *data, size_t size);

#endif
