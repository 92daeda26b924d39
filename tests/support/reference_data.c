/* Ops that move, select, quantize or drop data. */
#include <string.h>

#include "tests/support/formats.h"
#include "tests/support/reference.h"

static Array identity(Call *call) {
  return call->inputs[0];
}

static Array reshape(Call *call) {
  const Array source = call->inputs[0];
  Sizes sizes = call_list(call, "shape");
  for (int axis = 0; axis < sizes.rank; axis++)
    if (sizes.dims[axis] == 0 && call_integer(call, "special_zero", false))
      sizes.dims[axis] = source.sizes.dims[axis];
  for (int axis = 0; axis < sizes.rank; axis++)
    if (sizes.dims[axis] == -1)
      sizes.dims[axis] = source.count / -sizes_count(sizes);
  return array_reshape(source, sizes);
}

static Array transpose(Call *call) {
  return array_permute(call->inputs[0], call_list(call, "order").dims);
}

static Array concat(Call *call) {
  const int axis = array_axis(call->inputs[0], call_integer(call, "axis", 0));
  Sizes sizes = array_move_axis(call->inputs[0], axis, 0).sizes;
  for (int part = 1; part < call->input_count; part++)
    sizes.dims[0] += call->inputs[part].sizes.dims[axis];
  const Array joined = array_zeros(call->arena, sizes);
  Range *next = joined.items;
  for (int part = 0; part < call->input_count; part++) {
    const Array moved = array_move_axis(call->inputs[part], axis, 0);
    memcpy(next, moved.items, (size_t)moved.count * sizeof *next);
    next += moved.count;
  }
  return array_move_axis(joined, 0, axis);
}

static Array choose(Array condition, Array a, Array b) {
  const Sizes sizes = sizes_broadcast(condition.sizes, sizes_broadcast(a.sizes, b.sizes));
  const Array result = array_zeros(a.arena, sizes);
  const Range *truth = array_broadcast(condition, sizes).items;
  const Range *options[] = {array_broadcast(b, sizes).items, array_broadcast(a, sizes).items};
  for (int64_t i = 0; i < result.count; i++)
    result.items[i] = range_hull(options[truth[i].low != 0][i], options[truth[i].high != 0][i]);
  return result;
}

static Array selection(Call *call) {
  return choose(call->inputs[0], call->inputs[1], call->inputs[2]);
}

static Array generate_index(Call *call) {
  const Array like = call->inputs[0];
  const int axis = array_axis(like, call_integer(call, "axis", 0));
  const Array index = array_zeros(call->arena, sizes_of(1, &like.sizes.dims[axis]));
  for (int64_t i = 0; i < index.count; i++)
    index.items[i] = exactly((double)i);
  return array_broadcast(array_along(index, axis, like), like.sizes);
}

/* ---- Positions along one axis ---- */

/* Position i of the result is position from[i] of the source, or the call's value if that is -1. */
static Array pick(const Call *call, Array source, int axis, const int64_t *from, int64_t count) {
  const Array rows = array_move_axis(source, axis, 0);
  Sizes sizes = rows.sizes;
  sizes.dims[0] = count;
  const Array result = array_zeros(call->arena, sizes);
  const int64_t width = sizes_count(sizes_without(sizes, 1));
  for (int64_t i = 0; i < result.count; i++)
    result.items[i] = from[i / width] < 0 ? exactly(call_real(call, "value", 0))
                                          : rows.items[from[i / width] * width + i % width];
  return array_move_axis(result, 0, axis);
}

/* Takes `count` positions from `start` on, wrapping around the axis. */
static Array step_along(const Call *call, Array source, int axis, int64_t start, int64_t step,
                        int64_t count) {
  const int64_t size = source.sizes.dims[axis];
  int64_t *from = NEW_ARRAY(call->arena, int64_t, count);
  for (int64_t i = 0; i < count; i++)
    from[i] = ((start + i * step) % size + size) % size;
  return pick(call, source, axis, from, count);
}

static Array slice_or_roll(Call *call) {
  const Array source = call->inputs[0];
  const int axis = array_axis(source, call_integer(call, "axis", 0));
  const int64_t start = call_integer(call, "start", 0);
  const int64_t end = call_integer(call, "end", source.sizes.dims[axis]);
  const int64_t step = call_integer(call, "step", 1);
  return step_along(call, source, axis, start - call_integer(call, "shift", 0), step,
                    (end - start + step - 1) / step);
}

static Array flip(Call *call) {
  const Sizes axes = call_list(call, "axes");
  Array result = call->inputs[0];
  for (int i = 0; i < axes.rank; i++) {
    const int axis = array_axis(result, axes.dims[i]);
    result = step_along(call, result, axis, -1, -1, result.sizes.dims[axis]);
  }
  return result;
}

static int64_t padded_position(const Call *call, int64_t at, int64_t size) {
  if (at >= 0 && at < size)
    return at;
  if (call_says(call, "mode", "reflect"))
    return at < 0 ? -at : 2 * (size - 1) - at;
  if (call_says(call, "mode", "replicate"))
    return at < 0 ? 0 : size - 1;
  return call_says(call, "mode", "circular") ? (at + size) % size : -1;
}

static Array pad(Call *call) {
  Array result = call->inputs[0];
  for (int axis = 0; axis < result.sizes.rank; axis++) {
    const int64_t size = result.sizes.dims[axis];
    const int64_t before = call_list(call, "pads_begin").dims[axis];
    const int64_t count = before + size + call_list(call, "pads_end").dims[axis];
    int64_t *from = NEW_ARRAY(call->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
      from[i] = padded_position(call, i - before, size);
    result = pick(call, result, axis, from, count);
  }
  return result;
}

/* For a vector of indices. */
static Array gather(Call *call) {
  const Array indices = call->inputs[1];
  int64_t *from = NEW_ARRAY(call->arena, int64_t, indices.count);
  for (int64_t i = 0; i < indices.count; i++)
    from[i] = (int64_t)indices.items[i].low;
  const int axis = array_axis(call->inputs[0], call_integer(call, "axis", 0));
  return pick(call, call->inputs[0], axis, from, indices.count);
}

/* ---- Quantization ---- */

static Array attribute_values(const Call *call, const char *name) {
  const clgen_attribute *attribute = call_attribute(call, name);
  if (!attribute)
    return array_scalar(call->arena, 0);
  const Array values = array_zeros(call->arena, (Sizes){1, {(int64_t)attribute->count}});
  for (int64_t i = 0; i < values.count; i++)
    values.items[i] =
        exactly(attribute->type == CLGEN_ATTRIBUTE_FLOATS ? attribute->reals[i]
                                                          : (double)attribute->integers[i]);
  return values;
}

/* Scales or zero points, made to broadcast against the source. */
static Array parameter(const Call *call, int input, const char *name) {
  const Array source = call->inputs[0];
  const Array given =
      input < call->input_count ? call->inputs[input] : attribute_values(call, name);
  if (given.count == 1)
    return array_reshape(given, (Sizes){0});
  if (!call_says(call, "qtype", "per_group"))
    return array_along(given, (int)call_integer(call, "axis", 1), source);
  Sizes groups = {0};
  Sizes members = {0};
  for (int axis = 0; axis < source.sizes.rank; axis++) {
    groups.dims[groups.rank++] = members.dims[members.rank++] = given.sizes.dims[axis];
    groups.dims[groups.rank++] = 1;
    members.dims[members.rank++] = source.sizes.dims[axis] / given.sizes.dims[axis];
  }
  return array_reshape(array_broadcast(array_reshape(given, groups), members), source.sizes);
}

static Array quantize(Call *call) {
  const NumberFormat *format = number_format(call->type);
  const Array scaled = array_divide(call->inputs[0], parameter(call, 1, "scales"));
  const Array result = array_add(scaled, parameter(call, 2, "zps"));
  for (Range *item = result.items; item < result.items + result.count; item++) {
    *item = range_minimum(range_maximum(*item, exactly(format->lowest)), exactly(format->highest));
    if (format->fraction_bits) /* f8 may be reached by way of f16 */
      *item = range_hull(*item, number_round(CLGEN_F16, *item));
    *item = number_round(call->type, *item);
  }
  return result;
}

static Array dequantize(Call *call) {
  const Array scales = parameter(call, 1, "scales");
  const Array zero_points = parameter(call, 2, "zps");
  const Array result = array_multiply(array_subtract(call->inputs[0], zero_points), scales);
  /* source * scale - zero_point * scale is as good a formula. */
  const Array loose = array_loosen(result, 4 * ROUNDOFF, array_multiply(zero_points, scales));
  return call->type == CLGEN_F32 ? loose : call_rescaled(call, loose);
}

/* ---- Dropout ---- */

/* Philox-4x32-10 (Salmon et al., 2011). */
static uint32_t random_word(uint64_t seed, uint64_t offset, uint64_t element) {
  const uint64_t block = element - element % 4;
  uint32_t words[] = {(uint32_t)offset, offset >> 32, (uint32_t)block, block >> 32};
  for (uint32_t round = 0; round < 10; round++) {
    const uint64_t first = words[0] * 0xD2511F53ULL;
    const uint64_t second = words[2] * 0xCD9E8D57ULL;
    words[0] = (uint32_t)(second >> 32) ^ words[1] ^ ((uint32_t)seed + round * 0x9E3779B9U);
    words[2] = (uint32_t)(first >> 32) ^ words[3] ^ ((uint32_t)(seed >> 32) + round * 0xBB67AE85U);
    words[1] = (uint32_t)second;
    words[3] = (uint32_t)first;
  }
  return words[element % 4];
}

static Array dropout(Call *call) {
  const uint64_t seed = (uint64_t)call->inputs[1].items[0].low;
  const uint64_t offset = (uint64_t)call->inputs[2].items[0].low;
  const double rate = call->inputs[3].items[0].low;
  const Array kept = array_zeros(call->arena, call->inputs[0].sizes);
  for (int64_t i = 0; i < kept.count; i++)
    kept.items[i] = exactly(random_word(seed, offset, (uint64_t)i) > rate * UINT32_MAX);
  call->outputs[1] = kept;
  const Array share = array_subtract(array_scalar(call->arena, 1), array_scalar(call->arena, rate));
  return choose(kept, array_divide(call->inputs[0], share), array_scalar(call->arena, 0));
}

const Definition DATA_DEFINITIONS[] = {
    {"Reorder TypeCast End", identity},
    {"StaticReshape", reshape},
    {"StaticTranspose", transpose},
    {"Concat", concat},
    {"Slice Roll", slice_or_roll},
    {"Flip", flip},
    {"Pad", pad},
    {"Gather", gather},
    {"Select", selection},
    {"GenIndex", generate_index},
    {"Quantize DynamicQuantize", quantize},
    {"Dequantize DynamicDequantize", dequantize},
    {"Dropout", dropout},
    {NULL, NULL},
};
