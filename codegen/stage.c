/* The geometry of a stage. */
#include "codegen/stage.h"

#include "base/numbers.h"

enum { VECTOR_BITS = 8 * PLACE_ALIGNMENT };

static bool is_axis(const Index *index) {
  return index->kind == INDEX_VARIABLE && index->slot < SLOT_BOUND;
}

static bool add_digit(Stage *stage, const Index *factor, int64_t stride) {
  Digit digit = {.unit = 1, .stride = stride, .is_top = true};
  if (factor->kind == INDEX_MOD && index_is_constant(factor->b)) {
    digit.size = factor->b->max;
    digit.is_top = false;
    factor = factor->a;
  }
  if (factor->kind == INDEX_DIV && index_is_constant(factor->b)) {
    digit.unit = factor->b->max;
    factor = factor->a;
  }
  if (!is_axis(factor) || stride < 0 || stage->digit_count == LAYOUT_MAX_BLOCKS)
    return false;
  digit.axis = factor->slot - SLOT_AXES;
  int at = stage->digit_count++;
  for (; at > 0 && stage->digits[at - 1].stride > stride; at--)
    stage->digits[at] = stage->digits[at - 1];
  stage->digits[at] = digit;
  return true;
}

/* Whether the digits of the axis, if it has any, spell its coordinate exactly once. */
static bool digits_are_complete(const Stage *stage, int axis) {
  int count = 0, chained = 0;
  for (int i = 0; i < stage->digit_count; i++)
    count += stage->digits[i].axis == axis;
  int64_t unit = 1;
  for (int turn = 0; turn < count; turn++)
    for (int i = 0; i < stage->digit_count; i++)
      if (stage->digits[i].axis == axis && stage->digits[i].unit == unit) {
        unit *= stage->digits[i].is_top ? 0 : stage->digits[i].size;
        chained++;
      }
  return chained == count && (!count || !unit);
}

static bool add_limits(Stage *stage, const Index *mask) {
  if (mask->kind == INDEX_AND)
    return add_limits(stage, mask->a) && add_limits(stage, mask->b);
  if (mask->kind != INDEX_LESS || !is_axis(mask->a) || !index_is_constant(mask->b))
    return index_is(mask, 1);
  const Index **limit = &stage->limits[mask->a->slot - SLOT_AXES];
  *limit = index_min(*limit, mask->b);
  return true;
}

bool stage_create(const Access *access, const Shape *domain, Stage *stage) {
  const Index *offset = read_offset(access->element);
  const DType type = access->element->node->type;
  const bool is_widened = access->is_store && access_bits(access) < 8;
  *stage = (Stage){.access = access, .local_type = is_widened ? CLGEN_S8 : type};
  stage->lanes = VECTOR_BITS / dtype_info(stage->local_type)->bits;
  stage->origin = offset->constant;
  bool is_plain = offset->kind == INDEX_SUM || add_digit(stage, offset, 1);
  for (int i = 0; i < offset->term_count; i++)
    is_plain = is_plain && add_digit(stage, offset->terms[i].factor, offset->terms[i].scale);
  for (int d = 0; d < domain->rank; d++) {
    stage->limits[d] = domain->dims[d];
    is_plain = is_plain && digits_are_complete(stage, d);
  }
  /* A read may run on into the rest of a block. A store must not. */
  for (int i = 0; access->is_store && i < stage->digit_count; i++)
    is_plain =
        is_plain && index_divisor(domain->dims[stage->digits[i].axis]) % stage->digits[i].unit == 0;
  return is_plain && stage->digit_count && stage->origin >= 0 &&
         add_limits(stage, access->element->mask);
}

static bool covers_axis(const Stage *stage, const Digit *digit) {
  const Index *limit = stage->limits[digit->axis];
  return !digit->is_top || (index_is_constant(limit) && digit->size * digit->unit >= limit->max);
}

/* A read takes gaps of less than a vector along. */
static void find_run(Stage *stage) {
  const int64_t widest_gap = stage->access->is_store ? 0 : stage->lanes - 1;
  stage->run_length = 1;
  for (stage->run_digits = 0; stage->run_digits < stage->digit_count;) {
    Digit *digit = &stage->digits[stage->run_digits];
    const int64_t gap = digit->stride - stage->run_length;
    if (gap < 0 || gap > widest_gap)
      return;
    digit->local_stride = digit->stride;
    stage->run_length += (digit->size - 1) * digit->stride;
    stage->run_digits++;
    if (!covers_axis(stage, digit))
      return;
  }
}

int64_t stage_alignment(const Stage *stage, const int64_t *pitches, int64_t unit) {
  unit = gcd64(stage->origin, unit);
  for (int i = 0; i < stage->digit_count; i++) {
    const Digit *digit = &stage->digits[i];
    if (i >= stage->run_digits)
      unit = gcd64(unit, digit->stride);
    else if (digit->is_top && pitches[digit->axis] < stage->limits[digit->axis]->max)
      unit = gcd64(unit, pitches[digit->axis] / digit->unit * digit->stride);
  }
  return unit;
}

void stage_fit(Stage *stage, const int64_t *sizes, const int64_t *pitches, int skew) {
  const int64_t lanes = stage->lanes;
  for (int i = 0; i < stage->digit_count; i++) {
    Digit *digit = &stage->digits[i];
    if (digit->is_top)
      digit->size =
          ceil_div(min64(sizes[digit->axis], stage->limits[digit->axis]->max), digit->unit);
  }
  find_run(stage);
  stage->alignment = stage_alignment(stage, pitches, lanes);
  /* Loads fill whole vectors, so two rows must not share one. */
  int64_t extent = stage->run_length + (stage->access->is_store ? 0 : lanes - stage->alignment);
  for (int i = stage->run_digits; i < stage->digit_count; i++) {
    Digit *digit = &stage->digits[i];
    digit->local_stride = 0;
    if (digit->size == 1)
      continue;
    digit->local_stride =
        extent + ((digit->stride - extent) % lanes + lanes) % lanes + skew * lanes;
    extent += (digit->size - 1) * digit->local_stride;
    skew = 0;
  }
  stage->local_bytes = (ceil_div(extent, lanes) + 1) * PLACE_ALIGNMENT;
}

const Index *stage_local_offset(const Stage *stage, IndexPool *pool, const Index *const *coords) {
  const Index *offset = index_constant(pool, 0);
  for (int i = 0; i < stage->digit_count; i++) {
    const Digit *digit = &stage->digits[i];
    const Index *value = index_over(coords[digit->axis], digit->unit);
    offset = index_mad(digit->is_top ? value : index_modulo(value, digit->size),
                       digit->local_stride, offset);
  }
  return offset;
}
