/* What the tools share as commands: options, help, messages and exit statuses. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <clgen.h>
#include <jansson.h>

typedef struct {
  const char *name;
  const char *value_name; /* NULL for an option that takes no value */
  bool (*parse)(const char *value, void *destination);
  void *destination;
  const char *help;
} Option;

/* The man pages are made from this text too. */
typedef struct {
  const char *name;
  const char *operands;
  const char *description;
  const Option *options; /* ends with an entry that has no name */
  const char *examples;
} Command;

typedef struct {
  char **items;
  int count;
} Operands;

/* Applies the options. Answers --help, --version and --list-devices itself, and then exits. */
Operands command_parse(const Command *command, int argc, char **argv);
/* The exit status of a command that has done its work, if its output could be written. */
int command_finish(void);

/* Parsers, by the type of their destination. */
bool parse_flag(const char *value, void *destination);    /* bool */
bool parse_text(const char *value, void *destination);    /* const char * */
bool parse_natural(const char *value, void *destination); /* int64_t */
bool parse_seconds(const char *value, void *destination); /* double */
bool parse_policy(const char *value, void *destination);  /* clgen_policy */
bool parse_launch(const char *value, void *destination);  /* clgen_launch_mode */
bool parse_extent(const char *value, void *destination);  /* int64_t[CLGEN_MAX_EXTENTS] */

/* These print one line, and exit with status 1 and 2. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Fails with the library's message unless the status is CLGEN_OK. */
void require(clgen_status status);
/* Zeroed memory. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Prints the value on a line of its own, and releases it. */
void print_json(json_t *value);
/* Tools call this once they have a result, so that a failure stays one line. */
void note_if_cpu(const clgen_device *device);

#endif
