#include "tests/layout/fixture.h"

enum { VARIABLES = 4, POINTS = 48, STEPS = 24 };

/* An index, and its values at some points as plain arithmetic gives them. */
typedef struct {
  const Index *index;
  int64_t values[POINTS];
} Sample;

static int64_t points[POINTS][INDEX_SLOTS];

static int64_t modulo(int64_t a, int64_t b) {
  return (a % b + b) % b;
}

static Sample random_variable(int slot) {
  const int64_t min = slot == 0 ? 1 : pick(4) ? 0 : -pick(9), count = pick_size() * pick_size();
  const char name[] = {(char)('a' + slot), 0};
  Sample sample = {.index = index_variable(&pool, slot, name, min, min + count - 1)};
  for (int i = 0; i < POINTS; i++)
    sample.values[i] = points[i][slot] = min + pick(count);
  return sample;
}

#define SAMPLE(expression, value)                                                                  \
  result.index = (expression);                                                                     \
  for (int i = 0; i < POINTS; i++) {                                                               \
    const int64_t x = a->values[i], y = b->values[i], n = positive->values[i];                     \
    result.values[i] = ((void)y, (void)n, (value));                                                \
  }                                                                                                \
  return result

static Sample random_step(const Sample *a, const Sample *b, const Sample *positive) {
  const Index *p = a->index, *q = b->index;
  const int64_t k = pick_size(), shift = pick(17) - 8;
  const Index *divisor = index_plus(index_times(positive->index, k), k % 2);
  Sample result;
  /* clang-format off */
  switch (pick(19)) {
  case 0: SAMPLE(index_plus(p, shift), x + shift);
  case 1: SAMPLE(index_sub(p, q), x - y);
  case 2: SAMPLE(index_mul(p, q), x * y);
  case 3: SAMPLE(index_min(p, q), min64(x, y));
  case 4: SAMPLE(index_max(p, q), max64(x, y));
  case 5: SAMPLE(index_xor(p, q), x ^ y);
  case 6: SAMPLE(index_less(p, q), x < y);
  case 7: SAMPLE(index_and(index_within(p, number(k)), index_below(q, shift)), x >= 0 && x < k && y < shift);
  case 8: SAMPLE(index_not(index_equal(p, q)), x != y);
  case 9: SAMPLE(index_div(p, divisor), (x - modulo(x, n * k + k % 2)) / (n * k + k % 2));
  case 10: SAMPLE(index_mod(p, divisor), modulo(x, n * k + k % 2));
  case 11: case 12: SAMPLE(index_over(p, k), (x - modulo(x, k)) / k);
  case 13: case 14: SAMPLE(index_modulo(p, k), modulo(x, k));
  case 15: SAMPLE(index_mad(index_over(p, k), k, index_modulo(q, k)), x - modulo(x, k) + modulo(y, k));
  default: SAMPLE(index_mad(p, k, q), x * k + y);
  }
  /* clang-format on */
}

static void check_sample(const Sample *sample) {
  const Index *index = sample->index;
  for (int i = 0; i < POINTS; i++) {
    const int64_t value = sample->values[i], divisor = index_divisor(index);
    expect(index_evaluate(index, points[i]) == value, "%s has a wrong value", text(index));
    expect(index->min <= value && value <= index->max, "%s leaves its range", text(index));
    expect(divisor ? value % divisor == 0 : !value, "%s lacks its divisor", text(index));
  }
}

START_TEST(random_expressions_keep_their_values) {
  random_state = (uint64_t)_i;
  for (int round = 0; round < 500; round++) {
    Sample samples[STEPS];
    Substitution first_point = {0};
    for (int i = 0; i < VARIABLES; i++) {
      samples[i] = random_variable(i);
      substitution_set(&first_point, samples[i].index, number(samples[i].values[0]));
    }
    for (int i = VARIABLES; i < STEPS; i++) {
      const Sample *a = &samples[i - 1 - pick(VARIABLES)], *b = &samples[pick(i)];
      samples[i] = random_step(a, b, &samples[0]);
      check_sample(&samples[i]);
      assert_same(index_substitute(samples[i].index, &first_point), number(samples[i].values[0]));
      if (samples[i].index->min < -100000 || samples[i].index->max > 100000)
        samples[i] = *b;
    }
  }
}
END_TEST

START_TEST(digits_rejoin) {
  for (int round = 0; round < 5000; round++) {
    const int rank = 2 + pick(4);
    int64_t dims[5];
    for (int i = 0; i < rank; i++)
      dims[i] = pick_size();
    Shape shape = fixed_shape(rank, dims);
    const Index *flat = counter(0, "a", 1 + pick(500)), *coords[5];
    for (int slot = 1 + pick(3); slot > 1; slot--) {
      const int64_t size = pick_size();
      flat = index_mad(flat, size, counter(slot, "b", size));
    }
    const Layout dense = layout_dense(CLGEN_F32, rank, dims, NULL);
    index_unflatten(flat, rank, shape.dims, coords);
    assert_same(index_flatten(&pool, rank, coords, shape.dims), flat);
    if (dims[0] > 1)
      assert_same(layout_offset(&dense, &pool, coords), flat);

    const int dim = pick(rank);
    shape.dims[dim] = index_mul(shape.dims[dim], index_variable(&pool, 9, "n", 1, 100));
    index_unflatten(flat, rank, shape.dims, coords);
    assert_same(index_flatten(&pool, rank, coords, shape.dims), flat);
  }
}
END_TEST

START_TEST(equal_values_are_one_object) {
  const Index *x = counter(0, "x", 1000), *lane = counter(1, "lane", 8);
  const Index *n = index_variable(&pool, 2, "n", 1, 100), *point = index_mad(x, 8, lane);
  assert_same(index_over(point, 64), index_over(x, 8));
  assert_same(index_modulo(point, 64), index_mad(index_modulo(x, 8), 8, lane));
  assert_same(index_over(index_over(x, 3), 5), index_over(x, 15));
  assert_same(index_over(index_modulo(x, 15), 3), index_modulo(index_over(x, 3), 5));
  assert_same(index_mad(index_modulo(index_over(x, 3), 5), 3, index_modulo(x, 3)),
              index_modulo(x, 15));
  assert_same(index_below(point, 640), index_below(x, 80));
  assert_same(index_less(point, index_times(n, 8)), index_less(x, n));
  assert_same(index_div(point, index_times(n, 8)), index_div(x, n));
  assert_same(index_not(index_not(index_less(x, n))), index_less(x, n));
  assert_same(index_and(index_below(x, 9), index_below(x, 5)), index_below(x, 5));
  assert_same(index_mul(index_plus(x, 1), n), index_add(index_mul(n, x), n));
  ck_assert(index_is(index_and(index_below(x, 5), index_not(index_below(x, 9))), 0));

  int64_t stride;
  ck_assert(index_stride(index_xor(point, index_times(counter(3, "s", 8), 8)), lane, &stride));
  ck_assert_int_eq(stride, 1);
  ck_assert(!index_stride(index_over(point, 3), lane, &stride));
}
END_TEST

START_TEST(text_is_plain_c) {
  const Index *x = counter(0, "x", 100), *y = counter(1, "y", 1 << 20);
  ck_assert_str_eq(text(index_plus(index_mad(y, 100, x), -3)), "y * 100 + x - 3");
  ck_assert_str_eq(text(index_sub(number(9), x)), "9 - x");
  ck_assert_str_eq(text(index_within(index_plus(x, -1), number(56))), "x >= 1 && x < 57");
  ck_assert_str_eq(text(index_modulo(index_over(y, 8), 4)), "(y >> 3) & 3");
  ck_assert_str_eq(text(index_over(x, 7)), "(int)(x / 7u)");
  ck_assert_str_eq(text(index_mad(y, 4096, x)), "y * 4096L + x");
  ck_assert_str_eq(text(index_div(index_plus(x, -5), index_plus(y, 1))),
                   "(x - 5) / (y + 1) - ((x - 5) % (y + 1) < 0)");
  ck_assert(index_fits_32_bits(index_times(y, 2048)));
  ck_assert(!index_fits_32_bits(index_over(index_mad(y, 4096, x), 7)));
}
END_TEST

START_TEST(shared_parts_are_substituted_once) {
  const Index *x = counter(0, "x", 1000), *y = counter(1, "y", 1000), *deep = x;
  for (int i = 0; i < 100; i++)
    deep = index_modulo(index_add(index_over(deep, 3), index_xor(deep, number(i))), 1001);
  assert_same(index_replace(index_replace(deep, x, y), y, x), deep);
}
END_TEST

static Status overflow(void *unused) {
  (void)unused;
  index_times(index_times(counter(0, "x", 9), INT64_C(1) << 40), INT64_C(1) << 40);
  return CLGEN_OK;
}

START_TEST(ranges_saturate_and_scales_fail) {
  const Index *any = index_variable(&pool, 0, "x", INT64_MIN, INT64_MAX);
  const Index *scaled = index_plus(index_times(any, -3), 7);
  ck_assert(scaled->min == INT64_MIN && scaled->max == INT64_MAX);
  ck_assert_int_eq(index_modulo(scaled, 5)->max, 4);
  ck_assert_int_eq(arena_guard(&arena, overflow, NULL), CLGEN_UNSUPPORTED);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, random_expressions_keep_their_values, 0, 10);
  tcase_add_test(tests, digits_rejoin);
  tcase_add_test(tests, equal_values_are_one_object);
  tcase_add_test(tests, text_is_plain_c);
  tcase_add_test(tests, shared_parts_are_substituted_once);
  tcase_add_test(tests, ranges_saturate_and_scales_fail);
}
