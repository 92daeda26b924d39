/* Convolution, pooling and interpolation. Data is channels-last inside, and weights are XOI.
 * Each gradient walks the same taps as its forward op, and adds up into another operand. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/reference.h"

static Array enter(const Call *call, Array data) {
  return array_move_axis(data, call_channel_axis(call, data), -1);
}

static Array leave(const Call *call, Array data) {
  return array_move_axis(data, -1, call_channel_axis(call, data));
}

static Array enter_zeros(const Call *call, const char *shape_attribute) {
  return enter(call, array_zeros(call->arena, call_list(call, shape_attribute)));
}

static Sizes spatial_sizes(Array data) {
  return sizes_of(data.sizes.rank - 2, data.sizes.dims + 1);
}

static int64_t channels_of(Array data) {
  return data.sizes.dims[data.sizes.rank - 1];
}

static Sizes data_sizes(int64_t batch, Sizes spatial, int64_t channels) {
  Sizes sizes = {spatial.rank + 2, {batch}};
  memcpy(sizes.dims + 1, spatial.dims, (size_t)spatial.rank * sizeof *sizes.dims);
  sizes.dims[spatial.rank + 1] = channels;
  return sizes;
}

/* ---- Windows ---- */

/* How a kernel steps over an image, to the places where it stops. */
typedef struct {
  Sizes image, places, kernel, strides, dilations, pads;
} Windows;

static int64_t automatic_padding(const Call *call, int64_t size, int64_t span, int64_t stride,
                                 bool sized_by_places) {
  if (call_says(call, "auto_pad", "VALID"))
    return 0;
  return max64(span - (sized_by_places || size % stride == 0 ? stride : size % stride), 0);
}

static Windows windows_of(const Call *call, Sizes sizes, Sizes kernel, bool sized_by_places) {
  Windows w = {sizes,
               sizes,
               kernel,
               call_list(call, "strides"),
               call_list(call, "dilations"),
               call_list(call, "pads_begin")};
  for (int axis = 0; axis < sizes.rank; axis++) {
    w.dilations.dims[axis] = max64(w.dilations.dims[axis], 1);
    const int64_t size = sizes.dims[axis];
    const int64_t stride = w.strides.dims[axis];
    const int64_t span = (kernel.dims[axis] - 1) * w.dilations.dims[axis] + 1;
    int64_t padding = w.pads.dims[axis] + call_list(call, "pads_end").dims[axis];
    if (strcmp(call_string(call, "auto_pad", "None"), "None") != 0) {
      padding = automatic_padding(call, size, span, stride, sized_by_places);
      w.pads.dims[axis] = (padding + call_says(call, "auto_pad", "SAME_LOWER")) / 2;
    }
    const int64_t overhang = call_says(call, "rounding_type", "ceil") ? stride - 1 : 0;
    if (sized_by_places)
      w.image.dims[axis] =
          (size - 1) * stride + span - padding + call_list(call, "output_padding").dims[axis];
    else
      w.places.dims[axis] = (size + padding - span + overhang) / stride + 1;
  }
  return w;
}

/* The pixel under a tap of the kernel, or -1 in the padding. Both `place` and the pixel are
 * numbered across the whole batch. */
static int64_t pixel_under(const Windows *w, int64_t place, int64_t tap) {
  int64_t pixel = 0;
  int64_t stride = 1;
  for (int axis = w->image.rank - 1; axis >= 0; axis--) {
    const int64_t at = place % w->places.dims[axis] * w->strides.dims[axis] +
                       tap % w->kernel.dims[axis] * w->dilations.dims[axis] - w->pads.dims[axis];
    if (at < 0 || at >= w->image.dims[axis])
      return -1;
    pixel += at * stride;
    stride *= w->image.dims[axis];
    place /= w->places.dims[axis];
    tap /= w->kernel.dims[axis];
  }
  return place * stride + pixel;
}

/* ---- Convolution ---- */

typedef enum { IMAGE, WEIGHTS, FEATURES, ROLES } Role;

/* features = convolution(image, weights). Computes the `wanted` one, or its gradient, from the
 * other two; only its sizes are read. */
static Array convolve(const Call *call, const Windows *w, const Array *operands, Role wanted) {
  const int64_t outputs = channels_of(operands[FEATURES]);
  const int64_t inputs = channels_of(operands[WEIGHTS]);
  const int64_t group_outputs = outputs / call_integer(call, "groups", 1);
  const int64_t taps = sizes_count(w->kernel);
  const Role first = (wanted + 1) % ROLES;
  const Role second = (wanted + 2) % ROLES;
  Sum *sums = NEW_ARRAY(call->arena, Sum, operands[wanted].count);
  for (int64_t step = 0; step < operands[FEATURES].count / outputs * taps; step++) {
    const int64_t pixel = pixel_under(w, step / taps, step % taps);
    for (int64_t output = 0; pixel >= 0 && output < outputs; output++) {
      int64_t at[] = {[IMAGE] =
                          pixel * channels_of(operands[IMAGE]) + output / group_outputs * inputs,
                      [WEIGHTS] = (step % taps * outputs + output) * inputs,
                      [FEATURES] = step / taps * outputs + output};
      for (int64_t input = 0; input < inputs; input++, at[IMAGE]++, at[WEIGHTS]++)
        sum_add(&sums[at[wanted]], operands[first].items[at[first]],
                operands[second].items[at[second]]);
    }
  }
  return array_of_sums(call->arena, operands[wanted].sizes, sums);
}

/* XIO and OIX for a convolution are XOI and IOX for its transpose, whose image is its result. */
static bool has_taps_first(const Call *call) {
  return call_string(call, "weights_format", "X")[0] == 'X';
}

static Array enter_weights(const Call *call, Array weights) {
  if (has_taps_first(call))
    return array_move_axis(weights, -2, -1);
  return array_move_axis(array_move_axis(weights, 0, -1), 0, -1);
}

static Array leave_weights(const Call *call, Array weights) {
  if (has_taps_first(call))
    return array_move_axis(weights, -2, -1);
  return array_move_axis(array_move_axis(weights, -1, 0), -1, 0);
}

static Sizes kernel_of(Array weights) {
  return sizes_of(weights.sizes.rank - 2, weights.sizes.dims);
}

static Array leave_with_bias(const Call *call, Array result) {
  return leave(call, call->input_count > 2 ? array_add(result, call->inputs[2]) : result);
}

static Array convolution(Call *call) {
  const Array image = enter(call, call_operand(call, 0));
  const Array weights = enter_weights(call, call_operand(call, 1));
  const Windows w = windows_of(call, spatial_sizes(image), kernel_of(weights), false);
  const Sizes sizes = data_sizes(image.sizes.dims[0], w.places, weights.sizes.dims[w.kernel.rank]);
  const Array operands[] = {image, weights, array_zeros(call->arena, sizes)};
  return leave_with_bias(call, convolve(call, &w, operands, FEATURES));
}

static Array transposed_convolution(Call *call) {
  const Array features = enter(call, call_operand(call, 0));
  const Array weights = enter_weights(call, call_operand(call, 1));
  const bool is_gradient = kind_has(call, "Backward");
  const Sizes known = spatial_sizes(is_gradient ? enter_zeros(call, "dst_shape") : features);
  const Windows w = windows_of(call, known, kernel_of(weights), !is_gradient);
  const int64_t channels = channels_of(weights) * call_integer(call, "groups", 1);
  const Sizes sizes = data_sizes(features.sizes.dims[0], w.image, channels);
  const Array operands[] = {array_zeros(call->arena, sizes), weights, features};
  return leave_with_bias(call, convolve(call, &w, operands, IMAGE));
}

static Array weights_gradient(Call *call) {
  const int image = kind_has(call, "Transpose");
  const Array operands[] = {
      enter(call, call_operand(call, image)),
      enter_weights(call, array_zeros(call->arena, call_list(call, "weights_shape"))),
      enter(call, call_operand(call, !image))};
  const Windows w =
      windows_of(call, spatial_sizes(operands[IMAGE]), kernel_of(operands[WEIGHTS]), false);
  return leave_weights(call, convolve(call, &w, operands, WEIGHTS));
}

/* ---- Pooling ---- */

/* Lists the elements of the image that make one element of a pooled result, and counts them. */
static int window_members(const Windows *w, int64_t channels, int64_t element, int64_t *members) {
  int count = 0;
  for (int64_t tap = 0; tap < sizes_count(w->kernel); tap++) {
    const int64_t pixel = pixel_under(w, element / channels, tap);
    if (pixel >= 0)
      members[count++] = pixel * channels + element % channels;
  }
  return count;
}

static Range average_weight(const Call *call, int members) {
  const bool excludes = call_integer(call, "exclude_pad", false);
  return exactly(1 / (double)(excludes ? members : sizes_count(call_list(call, "kernel"))));
}

static Array pool(Call *call) {
  const Array image = enter(call, call->inputs[0]);
  const Windows w = windows_of(call, spatial_sizes(image), call_list(call, "kernel"), false);
  const Array result =
      array_zeros(call->arena, data_sizes(image.sizes.dims[0], w.places, channels_of(image)));
  int64_t *members = NEW_ARRAY(call->arena, int64_t, sizes_count(w.kernel));
  for (int64_t i = 0; i < result.count; i++) {
    const int count = window_members(&w, channels_of(image), i, members);
    const Range weight = average_weight(call, count);
    Range maximum = exactly(-INFINITY);
    Sum sum = {0};
    for (int member = 0; member < count; member++) {
      maximum = range_maximum(maximum, image.items[members[member]]);
      sum_add(&sum, image.items[members[member]], weight);
    }
    result.items[i] = kind_has(call, "Max") ? maximum : sum_total(sum);
  }
  return leave(call, result);
}

/* The image has to be exact. */
static int64_t first_maximum(Array image, const int64_t *members, int count) {
  int64_t best = members[0];
  for (int member = 1; member < count; member++)
    if (image.items[members[member]].low > image.items[best].low)
      best = members[member];
  return best;
}

static Array pool_backward(Call *call) {
  const bool is_max = kind_has(call, "Max");
  const Array image = is_max ? enter(call, call->inputs[0]) : enter_zeros(call, "src_shape");
  const Array gradient = enter(call, call->inputs[is_max]);
  const Windows w = windows_of(call, spatial_sizes(image), call_list(call, "kernel"), false);
  int64_t *members = NEW_ARRAY(call->arena, int64_t, sizes_count(w.kernel));
  Sum *sums = NEW_ARRAY(call->arena, Sum, image.count);
  for (int64_t i = 0; i < gradient.count; i++) {
    const int count = window_members(&w, channels_of(image), i, members);
    if (is_max)
      sum_add(&sums[first_maximum(image, members, count)], gradient.items[i], exactly(1));
    for (int member = 0; !is_max && member < count; member++)
      sum_add(&sums[members[member]], gradient.items[i], average_weight(call, count));
  }
  return leave(call, array_of_sums(call->arena, image.sizes, sums));
}

/* ---- Interpolation ---- */

/* Element [to, from] is the weight of a source element in a resized one. */
static Array resampling_matrix(const Call *call, int64_t size, int64_t resized) {
  const bool corners = call_says(call, "coordinate_transformation_mode", "align_corners");
  const bool nearest = call_says(call, "mode", "nearest");
  const Array matrix = array_zeros(call->arena, (Sizes){2, {resized, size}});
  for (int64_t i = 0; i < matrix.count; i++) {
    const int64_t to = i / size;
    const double from = (double)(i % size);
    const double at = corners ? (double)(to * (size - 1)) / (double)max64(resized - 1, 1)
                              : (double)((2 * to + 1) * size - resized) / (double)(2 * resized);
    const double distance = fabs(from - fmin(fmax(at, 0), (double)size - 1));
    if (nearest)
      matrix.items[i] = exactly(from == floor(at + 0.5));
    else if (distance <= 1) /* the coordinate is rounded at its own size */
      matrix.items[i] = range_widen(exactly(1 - distance), 8 * ROUNDOFF * (from + 1));
  }
  return matrix;
}

static Array resample(Array data, int axis, Array matrix) {
  return array_move_axis(array_dot_rows(array_move_axis(data, axis, -1), matrix), -1, axis);
}

static Array interpolate(Call *call) {
  const clgen_attribute *scales = call_attribute(call, "scales");
  Array data = enter(call, call->inputs[0]);
  for (int axis = 1; axis < data.sizes.rank - 1; axis++) {
    const int64_t size = data.sizes.dims[axis];
    const int64_t resized = scales ? (int64_t)((float)size * scales->reals[axis - 1])
                                   : call_list(call, "sizes").dims[axis - 1];
    data = resample(data, axis, resampling_matrix(call, size, resized));
  }
  return leave(call, data);
}

static Array interpolate_backward(Call *call) {
  const Sizes sizes = enter(call, call->inputs[0]).sizes;
  Array data = enter(call, call->inputs[1]);
  for (int axis = 1; axis < sizes.rank - 1; axis++) {
    const Array matrix = resampling_matrix(call, sizes.dims[axis], data.sizes.dims[axis]);
    data = resample(data, axis, array_move_axis(matrix, 0, 1));
  }
  return leave(call, data);
}

const Definition SPATIAL_DEFINITIONS[] = {
    {"Convolution ConvTransposeBackwardData", convolution},
    {"ConvTranspose ConvolutionBackwardData", transposed_convolution},
    {"ConvolutionBackwardWeights ConvTransposeBackwardWeights", weights_gradient},
    {"AvgPool MaxPool", pool},
    {"AvgPoolBackward MaxPoolBackward", pool_backward},
    {"Interpolate", interpolate},
    {"InterpolateBackward", interpolate_backward},
    {NULL, NULL},
};
