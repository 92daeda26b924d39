#include "codegen/contraction/side.h"

#include "base/numbers.h"

static Digit digit_of(const Side *side, int first, int count) {
  Digit digit = {first, count, index_constant(side->pool, 1), 1};
  for (int i = first; i < first + count; i++)
    digit.extent = index_mul(digit.extent, side->axes.extents[i]);
  return digit;
}

Side side_flat(IndexPool *pool, const Axes *axes, int tile) {
  Side side = {.pool = pool, .axes = *axes, .tile = tile, .digit_count = 1};
  side.digits[0] = digit_of(&side, 0, axes->count);
  side.digits[0].tile = tile;
  return side;
}

uint64_t digit_slots(const Side *side, const Digit *digit) {
  uint64_t slots = 0;
  for (int i = 0; i < digit->axis_count; i++)
    slots |= side->axes.variables[digit->first_axis + i]->slots;
  return slots;
}

bool digit_stride(const Side *side, const Digit *digit, const Index *offset, int64_t *stride) {
  int64_t expected = *stride = 0;
  for (int i = digit->axis_count - 1; i >= 0; i--) {
    const int axis = digit->first_axis + i;
    int64_t step;
    if (!index_stride(offset, side->axes.variables[axis], &step))
      return false;
    if (i == digit->axis_count - 1)
      *stride = step;
    else if (step != expected || !index_is_constant(side->axes.extents[axis + 1]))
      return false;
    expected = step * side->axes.extents[axis]->max;
  }
  return true;
}

static bool is_even_for_all(const Side *side, const Digit *digit, const ExprList *reads) {
  int64_t stride;
  FOR_EACH (read, *reads)
    if ((*read)->mask->slots & digit_slots(side, digit) ||
        !digit_stride(side, digit, read_offset(*read), &stride))
      return false;
  return true;
}

double side_padded_volume(const Side *side) {
  double volume = 1;
  for (int d = 0; d < side->digit_count; d++)
    volume *= (double)round_up(side->digits[d].extent->max, side->digits[d].tile);
  return volume;
}

/* Doubles whichever digit's tile adds the least padding, the innermost on a tie. */
static void grow_box(Side *side, int least_inner) {
  Digit *inner = &side->digits[side->digit_count - 1];
  inner->tile = side->digit_count == 1 ? side->tile : (int)min64(least_inner, side->tile);
  for (int size = inner->tile; size < side->tile; size *= 2) {
    Digit *best = NULL;
    double least_waste = 0;
    for (Digit *digit = inner; digit >= side->digits; digit--) {
      const int64_t extent = digit->extent->max;
      const double waste = (double)round_up(extent, 2 * (int64_t)digit->tile) /
                           (double)round_up(extent, digit->tile);
      if (!best || waste < least_waste) {
        best = digit;
        least_waste = waste;
      }
    }
    best->tile *= 2;
  }
}

Side side_boxed(IndexPool *pool, const Axes *axes, int tile, int least_inner,
                const ExprList *reads) {
  Side side = side_flat(pool, axes, tile);
  if (axes->count <= 1)
    return side;
  side.digit_count = 0;
  for (int first = 0; first < axes->count;) {
    Digit digit = digit_of(&side, first, 1);
    while (first + digit.axis_count < axes->count) {
      const Digit longer = digit_of(&side, first, digit.axis_count + 1);
      if (!is_even_for_all(&side, &longer, reads))
        break;
      digit = longer;
    }
    side.digits[side.digit_count++] = digit;
    first += digit.axis_count;
  }
  grow_box(&side, least_inner);
  return side;
}

/* The digits as a shape, and the tile that cuts it. */
static Shape digit_shape(const Side *side, int64_t *tile) {
  Shape shape = {.rank = side->digit_count};
  for (int d = 0; d < side->digit_count; d++) {
    shape.dims[d] = side->digits[d].extent;
    tile[d] = side->digits[d].tile;
  }
  return shape;
}

const Index *side_tile_count(const Side *side) {
  int64_t tile[LAYOUT_MAX_RANK];
  const Shape shape = digit_shape(side, tile);
  return grid_count(side->pool, &shape, tile);
}

SidePoint side_locate(const Side *side, const Index *tile, const Index *offset,
                      Substitution *substitution) {
  int64_t box[LAYOUT_MAX_RANK];
  const Shape shape = digit_shape(side, box);
  const Index *starts[LAYOUT_MAX_RANK], *sizes[LAYOUT_MAX_RANK], *offsets[LAYOUT_MAX_RANK];
  grid_start(tile, &shape, box, starts);
  for (int d = 0; d < side->digit_count; d++)
    sizes[d] = index_constant(side->pool, box[d]);
  index_unflatten(offset, side->digit_count, sizes, offsets);

  SidePoint point = {.mask = index_constant(side->pool, 1)};
  for (int d = 0; d < side->digit_count; d++) {
    const Digit *digit = &side->digits[d];
    point.digits[d] = index_add(starts[d], offsets[d]);
    point.mask = index_and(point.mask, index_less(point.digits[d], digit->extent));
    const Index *coords[LAYOUT_MAX_RANK];
    if (digit->axis_count)
      index_unflatten(point.digits[d], digit->axis_count, side->axes.extents + digit->first_axis,
                      coords);
    for (int i = 0; i < digit->axis_count; i++)
      substitution_set(substitution, side->axes.variables[digit->first_axis + i], coords[i]);
  }
  return point;
}

const Index *side_probe(IndexPool *pool, int number, int64_t count) {
  return index_variable(pool, SLOT_SCHEDULE + number, "probe", 0, count - 1);
}
