#include <string.h>

#include "base/numbers.h"
#include "tests/support/reference.h"

/* ---- One operand ---- */

typedef struct {
  double alpha, beta, low, high;
  bool approximate;
} Parameters;

/* Written with comparisons, which let NaN through. */
static double clamped(double x, double low, double high) {
  return x < low ? low : (x > high ? high : x);
}

static double soft_plus(double x) {
  return clamped(x, 0, INFINITY) + log1p(exp(-fabs(x)));
}

/* Written so that neither form cancels for negative x. */
static double gelu(double x, bool approximate) {
  const double root_two_over_pi = sqrt(2 / acos(-1));
  const double inner = root_two_over_pi * (x + 0.044715 * x * x * x);
  return approximate ? x / (1 + exp(-2 * inner)) : x / 2 * erfc(-x / sqrt(2));
}

/* EXACT results have no error. That of a RELATIVE one goes with its size. The usual formulas for
 * an ABSOLUTE one subtract terms of size max(1, |x|). */
typedef enum { EXACT, RELATIVE, ABSOLUTE } Accuracy;

/* The kind, its accuracy, where it turns from falling to rising, and its formula. */
#define CURVES(CURVE)                                                                              \
  CURVE(Abs, EXACT, 0, fabs(x))                                                                    \
  CURVE(Clamp, EXACT, 0, clamped(x, p->low, p->high))                                              \
  CURVE(Elu, ABSOLUTE, 0, x > 0 ? x : p->alpha * expm1(x))                                         \
  CURVE(Exp, RELATIVE, 0, exp(x))                                                                  \
  CURVE(GELU, ABSOLUTE, -0.752, gelu(x, p->approximate))                                           \
  CURVE(HardSigmoid, ABSOLUTE, 0, clamped(p->beta + p->alpha * x, 0, 1))                           \
  CURVE(HardSwish, ABSOLUTE, -1.5, clamped(x + 3, 0, 6) * x / 6)                                   \
  CURVE(LeakyReLU, RELATIVE, 0, x > 0 ? x : p->alpha * x)                                          \
  CURVE(Log, ABSOLUTE, 0, log(x))                                                                  \
  CURVE(Mish, ABSOLUTE, -1.1924, tanh(soft_plus(x)) * x)                                           \
  CURVE(Pow, RELATIVE, 0, pow(x, p->beta))                                                         \
  CURVE(ReLU, EXACT, 0, clamped(x, 0, INFINITY))                                                   \
  CURVE(Reciprocal, RELATIVE, 0, 1 / x)                                                            \
  CURVE(Round, EXACT, 0, nearbyint(x))                                                             \
  CURVE(Sigmoid, ABSOLUTE, 0, 1 / (1 + exp(-x)))                                                   \
  CURVE(SoftPlus, ABSOLUTE, 0, soft_plus(p->beta *x) / p->beta)                                    \
  CURVE(Sqrt, RELATIVE, 0, sqrt(x))                                                                \
  CURVE(Square, RELATIVE, 0, pow(x, 2))                                                            \
  CURVE(Tanh, ABSOLUTE, 0, tanh(x))

#define DEFINE_FORMULA(kind, accuracy, turn, formula)                                              \
  static double formula_##kind(double x, const Parameters *p) {                                    \
    (void)p;                                                                                       \
    return formula;                                                                                \
  }
CURVES(DEFINE_FORMULA)

typedef struct {
  const char *kind;
  Accuracy accuracy;
  double turn;
  double (*formula)(double x, const Parameters *p);
} Curve;

static const Curve *find_curve(const Call *call) {
#define CURVE_ROW(kind, accuracy, turn, formula) {#kind, accuracy, turn, formula_##kind},
  static const Curve ROWS[] = {CURVES(CURVE_ROW)};
  const size_t length = strlen(call->kind) - (kind_has(call, "Backward") ? strlen("Backward") : 0);
  for (const Curve *curve = ROWS; curve < ROWS + COUNT_OF(ROWS); curve++)
    if (strlen(curve->kind) == length && !strncmp(curve->kind, call->kind, length))
      return curve;
  GIVE_UP(call->arena, "the reference has no op %s", call->kind);
}

static Range with_error(Range y, Range x, Accuracy accuracy) {
  const double size = magnitude(y);
  if (accuracy == EXACT || size == 0)
    return y;
  /* Powers go by way of a logarithm, whose rounding they magnify. */
  const double scale =
      accuracy == RELATIVE ? size * (1 + fabs(log(size)) / 4) : size + fmax(1, magnitude(x));
  return range_widen(y, 16 * ROUNDOFF * scale);
}

static Range value_of(const Curve *curve, const Parameters *p, Range x) {
  Range y = exactly(curve->formula(x.low, p));
  if (x.low < x.high)
    y = range_hull(y, exactly(curve->formula(x.high, p)));
  if (x.low < curve->turn && curve->turn < x.high) {
    const double turn = curve->formula(curve->turn, p);
    y = isinf(turn) ? ANYTHING : range_hull(y, exactly(turn));
  }
  return with_error(y, x, curve->accuracy);
}

/* A finite difference on either side, so that a kink allows both slopes. */
static Range slope_at(const Curve *curve, const Parameters *p, double x) {
  const double step = 1e-7;
  const double y = curve->formula(x, p);
  return range_hull(exactly((y - curve->formula(x - step, p)) / step),
                    exactly((curve->formula(x + step, p) - y) / step));
}

/* The source that gives `y`. For ReLU and Clamp, `y` itself will do. */
static double source_of(const Call *call, const Parameters *p, double y) {
  if (!call_integer(call, "use_dst", true) || kind_has(call, "Hard"))
    return y;
  if (kind_has(call, "Elu"))
    return y > 0 ? y : log1p(y / p->alpha);
  if (kind_has(call, "Sigmoid"))
    return log(y / (1 - y));
  if (kind_has(call, "Sqrt"))
    return y * y;
  return kind_has(call, "Tanh") ? atanh(y) : y;
}

Array reference_unary(const Call *call) {
  const Curve *curve = find_curve(call);
  const Parameters p = {call_real(call, "alpha", 0), call_real(call, "beta", 1),
                        call_real(call, "min", 0), call_real(call, "max", 0),
                        call_says(call, "mode", "gelu_tanh")};
  const bool backward = kind_has(call, "Backward");
  const Array result = array_zeros(call->arena, call->inputs[0].sizes);
  for (int64_t i = 0; i < result.count; i++) {
    const Range x = call->inputs[0].items[i];
    if (is_anything(x) || (backward && radius(x) > 0))
      result.items[i] = ANYTHING;
    else if (backward)
      result.items[i] = with_error(slope_at(curve, &p, source_of(call, &p, x.low)), x, ABSOLUTE);
    else
      result.items[i] = value_of(curve, &p, x);
  }
  return backward ? array_multiply(result, call->inputs[1]) : result;
}

/* ---- Two operands ---- */

static Range greater_equal(Range a, Range b) {
  return (Range){a.low >= b.high, a.high >= b.low};
}

static Range squared_difference(Range a, Range b) {
  return range_square(range_subtract(a, b));
}

static Array binary(Call *call) {
  static const struct {
    const char *kind;
    Range (*function)(Range, Range);
  } ROWS[] = {{"Add", range_add},
              {"Divide", range_divide},
              {"GreaterEqual", greater_equal},
              {"Maximum", range_maximum},
              {"Minimum", range_minimum},
              {"Multiply", range_multiply},
              {"SquaredDifference", squared_difference},
              {"Subtract", range_subtract}};
  int row = 0;
  while (!kind_has(call, ROWS[row].kind))
    row++;
  return array_zip(ROWS[row].function, call->inputs[0], call->inputs[1]);
}

static Array along_channels(const Call *call, Array vector) {
  return array_along(vector, call_channel_axis(call, call->inputs[0]), call->inputs[0]);
}

static Array bias_add(Call *call) {
  return array_add(call->inputs[0], along_channels(call, call->inputs[1]));
}

static Array prelu_slope(const Call *call) {
  const Array slope = call->inputs[1];
  const bool per_channel = slope.sizes.rank == 1 && call->inputs[0].sizes.rank > 1 &&
                           call_integer(call, "per_channel_broadcast", true);
  return per_channel ? along_channels(call, slope) : slope;
}

static Range leaky(Range x, Range slope) {
  return range_add(range_maximum(x, exactly(0)),
                   range_multiply(range_minimum(x, exactly(0)), slope));
}

static Array prelu(Call *call) {
  return array_zip(leaky, call->inputs[0], prelu_slope(call));
}

static Range leaky_slope(Range x, Range slope) {
  if (x.low > 0)
    return exactly(1);
  return x.high > 0 ? range_hull(slope, exactly(1)) : slope;
}

static Array prelu_backward(Call *call) {
  const Array source = call->inputs[0];
  const Array slope = prelu_slope(call);
  AxisSet shared = 0;
  for (int axis = 0, at = slope.sizes.rank - source.sizes.rank; axis < source.sizes.rank;
       axis++, at++)
    shared |= (AxisSet)(at < 0 || slope.sizes.dims[at] == 1) << axis;
  const Array negative = array_zip(range_minimum, source, array_scalar(call->arena, 0));
  const Array totals = array_sum(array_multiply(negative, call->inputs[2]), shared);
  call->outputs[1] = array_reshape(totals, call->inputs[1].sizes);
  return array_multiply(array_zip(leaky_slope, source, slope), call->inputs[2]);
}

const Definition ELEMENTWISE_DEFINITIONS[] = {
    {"Add Divide GreaterEqual Maximum Minimum Multiply SquaredDifference Subtract", binary},
    {"BiasAdd", bias_add},
    {"PReLU", prelu},
    {"PReLUBackward", prelu_backward},
    {NULL, NULL},
};
