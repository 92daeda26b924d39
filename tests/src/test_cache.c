/* Whatever happens to the program cache costs at most a rebuild. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/build.h"
#include "src/disk_cache.h"
#include "src/file.h"
#include "tests/src/fixture.h"
#include "tests/src/mock.h"

static const char source[] = "kernel void k(global int *x) { *x = 42; }";
static const char *folder;

static void set_up(void) {
  mock = (Mock){0};
  folder = scratch_folder();
  setenv("CLGEN_CACHE_DIR", folder, 1);
  setenv("CLGEN_TARGET", "portable", 1); /* a probe would be one more entry */
}

static void tear_down(void) {
  chmod(folder, S_IRWXU);
  scratch_folder_remove(folder);
}

static const char *in_folder(const char *name) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

/* Counts the files that match, and gives the path of the first. */
static size_t find(const char *pattern, char first[PATH_MAX]) {
  glob_t found;
  if (glob(in_folder(pattern), 0, NULL, &found))
    return 0;
  const size_t count = found.gl_pathc;
  if (first)
    snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
  globfree(&found);
  return count;
}

/* As a new process would: whether it has to build from source. Asking twice never does. */
static bool has_to_build(const char *text) {
  clgen_device *device;
  cl_program program, again;
  cl_kernel kernel;
  mock.source_builds = 0;
  assert_ok(clgen_device_open(NULL, &device));
  assert_ok(build_program(device, text, NULL, &program));
  assert_ok(build_program(device, text, NULL, &again));
  ck_assert_ptr_eq(program, again);
  assert_ok(opencl_kernel_create(program, "k", &kernel));
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseProgram(again);
  clgen_device_destroy(device);
  return mock.source_builds > 0;
}

START_TEST(entries_are_private_and_keyed_on_source_and_driver) {
  char path[PATH_MAX];
  struct stat about;
  ck_assert(has_to_build(source));
  ck_assert(!has_to_build(source));
  ck_assert_uint_eq(find("*", path), 1);
  ck_assert(!stat(path, &about));
  ck_assert_int_eq(about.st_mode & (S_IRWXG | S_IRWXO), 0);
  ck_assert(has_to_build("kernel void k(global int *x) { *x = 43; }"));
  mock.driver = "another driver";
  ck_assert(has_to_build(source));
  ck_assert_uint_eq(find("*", NULL), 3);
}
END_TEST

START_TEST(memory_keeps_the_programs_used_last) {
  ProgramCache cache = {.lock = PTHREAD_MUTEX_INITIALIZER};
  cl_program program;
  assert_ok(build_program(fixture_device(), source, NULL, &program));
  mock.handles = 0;
  for (uint64_t number = 0; number <= PROGRAM_CACHE_CAPACITY; number++) {
    program_cache_add(&cache, (ProgramKey){number, 0}, program);
    ck_assert_ptr_eq(program_cache_find(&cache, (ProgramKey){0, 0}), program);
    clReleaseProgram(program);
  }
  ck_assert_ptr_null(program_cache_find(&cache, (ProgramKey){1, 0}));
  program_cache_free(&cache);
  ck_assert_int_eq(mock.handles, 0);
  clReleaseProgram(program);
}
END_TEST

enum { EMPTIED, TRUNCATED, FLIPPED, MISNAMED, SHARED, PIPE, DAMAGES };

static void damage(const char *path, int kind) {
  char *bytes;
  size_t size;
  ProgramFile entry;
  assert_ok(file_read(path, SIZE_MAX / 4, &bytes, &size));
  bytes[size / 2] ^= 1;
  if (kind == EMPTIED || kind == TRUNCATED)
    ck_assert(!truncate(path, kind == EMPTIED ? 0 : (off_t)size - 1));
  if (kind == FLIPPED)
    assert_ok(file_replace(path, S_IRUSR | S_IWUSR, bytes, size));
  if (kind == MISNAMED) {
    assert_ok(program_file_read(path, &entry));
    entry.label.key.high64++;
    assert_ok(program_file_write(path, S_IRUSR | S_IWUSR, &entry));
    free(entry.binary.bytes);
  }
  if (kind == SHARED)
    ck_assert(!chmod(path, 0666));
  if (kind == PIPE)
    ck_assert(!unlink(path) && !mkfifo(path, S_IRUSR | S_IWUSR));
  free(bytes);
}

START_TEST(a_damaged_entry_is_replaced) {
  char path[PATH_MAX];
  ck_assert(has_to_build(source));
  ck_assert_uint_eq(find("*", path), 1);
  damage(path, _i);
  ck_assert(has_to_build(source));
  ck_assert(!has_to_build(source));
}
END_TEST

START_TEST(an_unusable_folder_is_left_alone) {
  setenv("CLGEN_CACHE_DIR", "", 1);
  ck_assert(has_to_build(source) && has_to_build(source));
  setenv("CLGEN_CACHE_DIR", "/dev/null/cache", 1);
  ck_assert(has_to_build(source));
  setenv("CLGEN_CACHE_DIR", folder, 1);
  ck_assert(!chmod(folder, 0777));
  ck_assert(has_to_build(source));
  ck_assert_uint_eq(find("*", NULL), 0);
  ck_assert(!chmod(folder, S_IRUSR | S_IXUSR));
  ck_assert(has_to_build(source));
}
END_TEST

/* The cache never looks inside a binary, so these tests need no driver, and can fork. */
static char filler[1 << 16] = "a binary";
static const ProgramFile plain_entry = {.label.key.low64 = 1, .binary = {filler, sizeof filler}};

static bool loads_whole(void) {
  Binary binary;
  if (!disk_cache_load(plain_entry.label.key, &binary))
    return false;
  const bool is_whole = binary.size == sizeof filler && !memcmp(binary.bytes, filler, binary.size);
  free(binary.bytes);
  return is_whole;
}

static int exit_status(pid_t child) {
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  return status;
}

START_TEST(eight_processes_write_at_once) {
  pid_t children[8];
  for (int i = 0; i < 8; i++) {
    children[i] = fork();
    for (int round = 0; !children[i]; round++) {
      disk_cache_store(&plain_entry);
      const bool is_whole = loads_whole();
      if (!is_whole || round == 10)
        _exit(!is_whole);
    }
  }
  for (int i = 0; i < 8; i++)
    ck_assert_int_eq(exit_status(children[i]), 0);
  ck_assert_uint_eq(find("*", NULL) + find(".clgen*", NULL), 1);
}
END_TEST

/* A limit on file size stops a write halfway: with an error as on a full disk, or with death. */
START_TEST(a_write_that_stops_halfway_leaves_no_entry) {
  const bool is_killed = _i;
  const pid_t child = fork();
  if (!child) {
    signal(SIGXFSZ, is_killed ? SIG_DFL : SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof filler / 2, sizeof filler / 2});
    disk_cache_store(&plain_entry);
    _exit(0);
  }
  ck_assert_int_eq(exit_status(child) != 0, is_killed);
  char leftover[PATH_MAX];
  ck_assert_uint_eq(find("*", NULL), 0);
  ck_assert_uint_eq(find(".clgen*", leftover), is_killed);
  if (is_killed)
    ck_assert(!utimensat(AT_FDCWD, leftover, (struct timespec[2]){0}, 0));
  disk_cache_store(&plain_entry);
  ck_assert(loads_whole());
  ck_assert_uint_eq(find(".clgen*", NULL), 0);
}
END_TEST

/* Sparse, so it takes no room. */
static void make_file(const char *name, off_t bytes, time_t used) {
  assert_ok(file_replace(in_folder(name), S_IRUSR | S_IWUSR, "", 0));
  ck_assert(!truncate(in_folder(name), bytes));
  ck_assert(!utimensat(AT_FDCWD, in_folder(name), (struct timespec[]){{used, 0}, {used, 0}}, 0));
}

START_TEST(the_oldest_entries_make_room) {
  make_file("notes.txt", DISK_CACHE_MAX_BYTES, 1);
  make_file("older.clgen-program", DISK_CACHE_MAX_BYTES / 2, 2);
  make_file("newer.clgen-program", DISK_CACHE_MAX_BYTES / 2, 3);
  disk_cache_store(&plain_entry);
  ck_assert(loads_whole());
  ck_assert(find("notes*", NULL) && find("newer*", NULL) && !find("older*", NULL));
}
END_TEST

START_TEST(the_default_folder_is_made_private) {
  struct stat about;
  const pid_t child = fork();
  if (!child) {
    unsetenv("CLGEN_CACHE_DIR");
    setenv("XDG_CACHE_HOME", folder, 1);
    disk_cache_store(&plain_entry);
    _exit(0);
  }
  ck_assert_int_eq(exit_status(child), 0);
  ck_assert_uint_eq(find("clgen/*", NULL), 1);
  ck_assert(!stat(in_folder("clgen"), &about));
  ck_assert_int_eq(about.st_mode & (S_IRWXG | S_IRWXO), 0);
  scratch_folder_remove(in_folder("clgen"));
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up, tear_down);
  /* These fork, so they come before any driver has started. */
  tcase_add_test(tests, eight_processes_write_at_once);
  tcase_add_loop_test(tests, a_write_that_stops_halfway_leaves_no_entry, 0, 2);
  tcase_add_test(tests, the_default_folder_is_made_private);

  tcase_add_test(tests, the_oldest_entries_make_room);
  tcase_add_test(tests, entries_are_private_and_keyed_on_source_and_driver);
  tcase_add_test(tests, memory_keeps_the_programs_used_last);
  tcase_add_loop_test(tests, a_damaged_entry_is_replaced, 0, DAMAGES);
  tcase_add_test(tests, an_unusable_folder_is_left_alone);
}
