/* Choosing devices and tiers, and moving memory. */
#include <stdlib.h>

#include "codegen/templates.h"
#include "src/build.h"
#include "tests/src/fixture.h"
#include "tests/src/mock.h"

#define PROBE_THAT_WRITES(word)                                                                    \
  "kernel void probe_sm_80(global uint *words) { words[get_local_id(0)] = " word "; }"

static void reset(void) {
  mock = (Mock){0};
  unsetenv("CLGEN_TARGET");
  unsetenv("CLGEN_DEVICE");
  setenv("CLGEN_CACHE_DIR", "", 1); /* the mock's programs must not outlive it */
}

START_TEST(no_platform_says_what_to_install) {
  clgen_device *device;
  size_t count;
  mock.has_no_platform = true;
  assert_refused(clgen_device_open(NULL, &device), CLGEN_DEVICE_FAILURE, "pocl-opencl-icd");
  assert_refused(clgen_device_list(NULL, 0, &count), CLGEN_DEVICE_FAILURE, "install");
  ck_assert_ptr_null(device);
}
END_TEST

START_TEST(selectors_name_a_place_or_a_part) {
  clgen_device_info best;
  clgen_device *device;
  size_t count;
  assert_ok(clgen_device_list(&best, 1, &count));
  const char *selectors[] = {NULL, "0", best.name + 1};
  for (int i = 0; i < 3; i++) {
    assert_ok(clgen_device_open(selectors[i], &device));
    ck_assert_str_eq(clgen_device_describe(device)->name, best.name);
    clgen_device_destroy(device);
  }
  assert_refused(clgen_device_open("99", &device), CLGEN_INVALID, best.name);
  setenv("CLGEN_DEVICE", "an abacus", 1);
  assert_refused(clgen_device_open(NULL, &device), CLGEN_INVALID, "an abacus");
}
END_TEST

static const struct {
  int compute_capability, local_kib;
  const char *probe, *target;
} probes[] = {{90, 227, PROBE_THAT_WRITES("1"), "sm_80"}, /* there is no probe_sm_90a */
              {80, 163, PROBE_THAT_WRITES("1"), "sm_80"},
              {89, 99, PROBE_THAT_WRITES("1"), "sm_80"},
              {75, 0, PROBE_THAT_WRITES("1"), "portable"},
              {90, 0, PROBE_THAT_WRITES("get_local_id(0) < 127"), "portable"}};

START_TEST(a_failed_probe_drops_a_tier) {
  clgen_device *device;
  mock.compute_capability = probes[_i].compute_capability;
  mock.source = probes[_i].probe;
  assert_ok(clgen_device_open(NULL, &device));
  ck_assert_str_eq(clgen_device_target(device), probes[_i].target);
  if (probes[_i].local_kib)
    ck_assert_int_eq(device->target.local_bytes >> 10, probes[_i].local_kib);
  clgen_device_destroy(device);
  ck_assert_int_eq(mock.handles, 0);
}
END_TEST

START_TEST(each_nvidia_tier_has_its_probe) {
  static const char *const files[] = {"probes.cl", NULL};
  static const char *const kernels[] = {"probe_sm_80", "probe_sm_90a"};
  Arena arena = {0};
  const char *source = templates_needed_by(&arena, files, kernels[_i]);
  ck_assert(strstr(source, kernels[_i]) && strstr(source, "mma.sync"));
  ck_assert_int_eq(strstr(source, "//@ wgmma") != NULL, _i);
  arena_free(&arena);
}
END_TEST

START_TEST(a_forced_target_never_falls_back) {
  clgen_device *device;
  mock.compute_capability = 80;
  mock.source = PROBE_THAT_WRITES("0");
  setenv("CLGEN_TARGET", "sm_90a", 1);
  assert_refused(clgen_device_open(NULL, &device), CLGEN_UNSUPPORTED, "CLGEN_TARGET=sm_90a");
  setenv("CLGEN_TARGET", "sm_80", 1);
  assert_refused(clgen_device_open(NULL, &device), CLGEN_UNSUPPORTED, "wrong result");
  setenv("CLGEN_TARGET", "abacus", 1);
  assert_refused(clgen_device_open(NULL, &device), CLGEN_INVALID, "abacus");
  mock.source = PROBE_THAT_WRITES("1");
  setenv("CLGEN_TARGET", "portable", 1);
  assert_ok(clgen_device_open(NULL, &device));
  ck_assert_str_eq(clgen_device_target(device), "portable");
  clgen_device_destroy(device);
}
END_TEST

START_TEST(patching_changes_only_markers_and_the_target) {
  static const char before[] = "// @ a\n.target sm_90, texmode_independent\n//@ wgmma;\n\t//@ b;";
  static const char after[] = "// @ a\n.target sm_90a, texmode_independent\nwgmma;\n\tb;";
  Binary ptx = {strdup(before), sizeof before};
  assert_ok(build_patch_ptx(&ptx, "sm_90a"));
  ck_assert_str_eq(ptx.bytes, after);
  ck_assert_uint_eq(ptx.size, sizeof after);
  ptx.bytes[0] = 0;
  assert_refused(build_patch_ptx(&ptx, "sm_90a"), CLGEN_UNSUPPORTED, "not PTX");
  free(ptx.bytes);
}
END_TEST

START_TEST(patching_moves_a_marked_line_to_its_own_header) {
  static const char before[] = "\n.target a\nf()\n{\n}\ng()\n{\n\t{\n\t//@^ .up 1\n//@ b;}\n}";
  Binary ptx = {strdup(before), sizeof before};
  assert_ok(build_patch_ptx(&ptx, "a"));
  ck_assert_str_eq(ptx.bytes, "\n.target a\nf()\n{\n}\ng()\n.up 1\n{\n\t{\n\t\nb;}\n}");
  free(ptx.bytes);
}
END_TEST

START_TEST(a_failed_build_quotes_the_compiler) {
  cl_program program;
  assert_refused(build_program(fixture_device(), "kernel void k() { abacus++; }", NULL, &program),
                 CLGEN_DEVICE_FAILURE, "abacus");
}
END_TEST

START_TEST(buffers_fill_and_copy_within_their_bounds) {
  clgen_buffer *buffer, *empty;
  char text[9] = "";
  assert_ok(clgen_buffer_create(fixture_device(), 8, &buffer));
  assert_ok(clgen_buffer_fill(buffer, 0, '.', 8));
  assert_ok(clgen_buffer_write_async(buffer, 1, "ab", 2));
  assert_ok(clgen_buffer_copy(buffer, 5, buffer, 1, 2));
  assert_ok(clgen_buffer_read_async(buffer, 0, text, 8));
  assert_ok(clgen_device_wait(fixture_device()));
  ck_assert_str_eq(text, ".ab..ab.");
  assert_refused(clgen_buffer_copy(buffer, 1, buffer, 0, 2), CLGEN_INVALID, "overlap");
  assert_refused(clgen_buffer_read(buffer, 1, text, 8), CLGEN_INVALID, "do not fit");
  assert_refused(clgen_buffer_fill(buffer, SIZE_MAX, 0, 2), CLGEN_INVALID, "do not fit");
  assert_refused(clgen_buffer_create(fixture_device(), SIZE_MAX, &empty), CLGEN_UNSUPPORTED,
                 "limit");
  assert_ok(clgen_buffer_create(fixture_device(), 0, &empty));
  assert_ok(clgen_buffer_write(empty, 0, NULL, 0));
  clgen_buffer_destroy(empty);
  clgen_buffer_destroy(buffer);
}
END_TEST

START_TEST(only_pageable_memory_goes_through_the_relay) {
  enum { SIZE = (7 << 20) + 13, OFFSET = 5 };
  static uint8_t sent[SIZE], received[SIZE];
  for (uint32_t i = 0; i < SIZE; i++)
    sent[i] = (uint8_t)(i * 2654435761U >> 24);
  clgen_device *device;
  clgen_buffer *buffer;
  clgen_pinned *pinned;
  mock.has_own_memory = true;
  assert_ok(clgen_device_open(NULL, &device));
  assert_ok(clgen_buffer_create(device, OFFSET + SIZE, &buffer));
  assert_ok(clgen_pinned_create(device, SIZE, &pinned));
  clgen_device_destroy(device);

  assert_ok(clgen_buffer_write(buffer, OFFSET, sent, SIZE));
  mock.reads = 0;
  assert_ok(clgen_buffer_read(buffer, OFFSET, clgen_pinned_data(pinned), SIZE));
  ck_assert_int_eq(mock.reads, 1);
  ck_assert(!memcmp(clgen_pinned_data(pinned), sent, SIZE));
  assert_ok(clgen_buffer_read(buffer, OFFSET, received, SIZE));
  ck_assert_int_gt(mock.reads, 2);
  ck_assert(!memcmp(received, sent, SIZE));
  clgen_buffer_destroy(buffer);
  clgen_pinned_destroy(pinned);
  ck_assert_int_eq(mock.handles, 0);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, reset, NULL);
  tcase_add_test(tests, no_platform_says_what_to_install);
  tcase_add_test(tests, selectors_name_a_place_or_a_part);
  add_table_test(tests, a_failed_probe_drops_a_tier, probes);
  tcase_add_loop_test(tests, each_nvidia_tier_has_its_probe, 0, 2);
  tcase_add_test(tests, a_forced_target_never_falls_back);
  tcase_add_test(tests, patching_changes_only_markers_and_the_target);
  tcase_add_test(tests, patching_moves_a_marked_line_to_its_own_header);
  tcase_add_test(tests, a_failed_build_quotes_the_compiler);
  tcase_add_test(tests, buffers_fill_and_copy_within_their_bounds);
  tcase_add_test(tests, only_pageable_memory_goes_through_the_relay);
}
