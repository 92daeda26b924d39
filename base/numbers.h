/* Small integer arithmetic. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t min64(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
  return a / b + (a % b > 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

/* Never negative; gcd64(0, b) is |b|. */
static inline int64_t gcd64(int64_t a, int64_t b) {
  while (b) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

static inline int64_t ceil_power_of_two(int64_t a) {
  int64_t power = 1;
  while (power < a)
    power *= 2;
  return power;
}

static inline int64_t floor_power_of_two(int64_t positive) {
  return ceil_power_of_two(positive + 1) / 2;
}

#endif
