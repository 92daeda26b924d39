#include "tools/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MAX_OPTIONS = 32, HELP_COLUMN = 22, MESSAGE_BYTES = 2048 };

static const Command *running;

static void report(const char *format, va_list arguments) {
  char message[MESSAGE_BYTES];
  vsnprintf(message, sizeof message, format, arguments);
  for (char *c = message; *c; c++)
    if ((unsigned char)*c < ' ')
      *c = ' ';
  fprintf(stderr, "%s: %s", running->name, message);
}

/* Skips the exit handlers: the device may be at work, and what the callers hold is still live. */
void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  fflush(NULL);
  _Exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments);
  va_end(arguments);
  fprintf(stderr, "; try %s --help\n", running->name);
  exit(EXIT_USAGE);
}

void require(clgen_status status) {
  if (status != CLGEN_OK)
    fail("%s", clgen_last_error());
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size ? size : 1);
  if (!memory)
    fail("out of host memory");
  return memory;
}

void print_json(json_t *value) {
  char *text = json_dumps(value, JSON_REAL_PRECISION(6));
  if (!text)
    fail("cannot write the result as JSON: out of memory, or a name is not UTF-8");
  puts(text);
  free(text);
  json_decref(value);
}

void note_if_cpu(const clgen_device *device) {
  const clgen_device_info *info = clgen_device_describe(device);
  if (!info->is_gpu)
    fprintf(stderr, "%s: note: the device is a CPU, not a GPU: %s\n", running->name, info->name);
}

int command_finish(void) {
  if (fflush(stdout) || ferror(stdout))
    fail("cannot write to standard output");
  return EXIT_SUCCESS;
}

/* ---- Values of options ---- */

bool parse_flag(const char *value, void *destination) {
  (void)value;
  *(bool *)destination = true;
  return true;
}

bool parse_text(const char *value, void *destination) {
  *(const char **)destination = value;
  return *value != '\0';
}

bool parse_natural(const char *value, void *destination) {
  char *end = NULL;
  errno = 0;
  const int64_t number = strtoll(value, &end, 10);
  *(int64_t *)destination = number;
  return end != value && !*end && !errno && number >= 0;
}

bool parse_seconds(const char *value, void *destination) {
  const double day = 24 * 60 * 60;
  char *end = NULL;
  const double seconds = strtod(value, &end);
  *(double *)destination = seconds;
  return !*end && seconds > 0 && seconds <= day;
}

bool parse_policy(const char *value, void *destination) {
  const bool debug = strcmp(value, "debug") == 0;
  *(clgen_policy *)destination = debug ? CLGEN_POLICY_DEBUG : CLGEN_POLICY_FUSION;
  return debug || strcmp(value, "fusion") == 0;
}

bool parse_launch(const char *value, void *destination) {
  static const char *const names[] = {[CLGEN_LAUNCH_AUTO] = "auto",
                                      [CLGEN_LAUNCH_SEPARATE] = "separate",
                                      [CLGEN_LAUNCH_TASKS] = "tasks"};
  for (size_t mode = 0; mode < sizeof names / sizeof *names; mode++)
    if (strcmp(value, names[mode]) == 0) {
      *(clgen_launch_mode *)destination = (clgen_launch_mode)mode;
      return true;
    }
  return false;
}

bool parse_extent(const char *value, void *destination) {
  char *end = NULL;
  const long extent = strtol(value, &end, 10);
  if (*end != '=' || extent < 1 || extent > CLGEN_MAX_EXTENTS)
    return false;
  int64_t *length = (int64_t *)destination + (extent - 1);
  return parse_natural(end + 1, length) && *length > 0;
}

/* ---- Options that every tool has ---- */

static bool show_help(const char *value, void *destination);

static bool show_version(const char *value, void *destination) {
  (void)value, (void)destination;
  printf("%s (clgen) %s\n", running->name, clgen_version());
  exit(command_finish());
}

static bool show_devices(const char *value, void *destination) {
  (void)value, (void)destination;
  size_t capacity = 0;
  require(clgen_device_list(NULL, 0, &capacity));
  clgen_device_info *devices = allocate(capacity, sizeof *devices);
  size_t count = 0;
  require(clgen_device_list(devices, capacity, &count));
  for (size_t i = 0; i < count && i < capacity; i++) {
    const clgen_device_info *device = &devices[i];
    printf("%zu: %s (%s, %d compute units, %" PRIu64 " MiB, %s, driver %s)\n", i, device->name,
           device->is_gpu ? "GPU" : "CPU", device->compute_units, device->memory_bytes >> 20,
           device->platform, device->driver);
  }
  free(devices);
  exit(command_finish());
}

static const Option common_options[] = {
    {"list-devices", NULL, show_devices, NULL, "list the OpenCL devices, best first, and exit"},
    {"help", NULL, show_help, NULL, "print this help and exit"},
    {"version", NULL, show_version, NULL, "print the version and exit"},
    {0}};

/* The tool's own options and then the common ones, with NULL after the last. */
static const Option *option_at(int index) {
  int own = 0;
  while (running->options[own].name)
    own++;
  const Option *option = index < own ? &running->options[index] : &common_options[index - own];
  return option->name ? option : NULL;
}

static bool show_help(const char *value, void *destination) {
  (void)value, (void)destination;
  printf("Usage: %s [OPTION]... %s\n%s", running->name, running->operands, running->description);
  puts("\nThe exit status is 0 for success, 1 for failure and 2 for wrong usage.\n\nOptions:");
  for (int i = 0; option_at(i); i++) {
    const Option *option = option_at(i);
    const int width =
        printf("  --%s %s", option->name, option->value_name ? option->value_name : "");
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
  }
  printf("\nEnvironment:\n"
         "  CLGEN_DEVICE        a number from --list-devices, or a part of a name\n"
         "  CLGEN_TARGET        force portable, sm_80 or sm_90a\n"
         "  CLGEN_CACHE_DIR     where built programs are kept\n"
         "  CLGEN_VERBOSE       set to 1 to see what the library does\n"
         "\nExamples:\n%s",
         running->examples);
  exit(command_finish());
}

Operands command_parse(const Command *command, int argc, char **argv) {
  enum { FIRST_CODE = 256 }; /* past every short option */
  running = command;
  struct option table[MAX_OPTIONS + 1] = {0};
  for (int i = 0; i < MAX_OPTIONS && option_at(i); i++)
    table[i] =
        (struct option){.name = option_at(i)->name,
                        .has_arg = option_at(i)->value_name ? required_argument : no_argument,
                        .val = FIRST_CODE + i};
  for (int code; (code = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
    if (code == 'h')
      show_help(NULL, NULL);
    if (code == ':')
      fail_usage("%s needs a value", argv[optind - 1]);
    if (code == '?' && optopt >= FIRST_CODE)
      fail_usage("--%s takes no value", table[optopt - FIRST_CODE].name);
    if (code == '?' && optopt)
      fail_usage("unknown option -%c", optopt);
    if (code == '?')
      fail_usage("unknown option %s", argv[optind - 1]);
    const Option *option = option_at(code - FIRST_CODE);
    if (!option->parse(optarg, option->destination))
      fail_usage("\"%s\" is not a value for --%s (%s)", optarg, option->name, option->help);
  }
  return (Operands){argv + optind, argc - optind};
}
