/* Batch, layer, group and RMS normalization. */
#include "tests/support/reference.h"

typedef struct {
  Array mean, variance;
} Moments;

/* The axes that one mean spans. */
static AxisSet normalized_axes(const Call *call) {
  const Array source = call->inputs[0];
  if (kind_has(call, "Batch"))
    return ~(1U << call_channel_axis(call, source));
  return ~0U << array_axis(source, call_integer(call, "begin_norm_axis", -1));
}

static Array mean_square(Array values, AxisSet axes) {
  return array_mean(array_map(range_square, values), axes);
}

static Moments moments_of(Array source, AxisSet axes) {
  const Array mean = array_mean(source, axes);
  return (Moments){mean, mean_square(array_subtract(source, mean), axes)};
}

static Array per_deviation(const Call *call, Array values, Array variance) {
  const Array epsilon = array_scalar(call->arena, call_real(call, "epsilon", 1e-5F));
  const Array padded = array_add(array_map(range_absolute, variance), epsilon);
  return array_divide(values, array_map(range_root, padded));
}

static Array standardize(const Call *call, Array source, Moments moments) {
  /* Folding the mean into a shift rounds at the size of the mean. */
  const Array centred = array_subtract(source, moments.mean);
  return per_deviation(call, array_loosen(centred, 8 * ROUNDOFF, moments.mean), moments.variance);
}

/* An input with one value for each feature, shaped to broadcast against the source. */
static Array per_feature(const Call *call, int input) {
  const Array source = call->inputs[0];
  const Array values = call->inputs[input];
  if (kind_has(call, "Batch") || kind_has(call, "Group"))
    return array_along(values, call_channel_axis(call, source), source);
  const Sizes features = sizes_without(source.sizes, ~normalized_axes(call));
  return values.count == sizes_count(features) ? array_reshape(values, features) : values;
}

/* Applies gamma, which is this input, and beta, which is the next, if the call has them. */
static Array affine(const Call *call, Array values, int gamma) {
  if (gamma >= call->input_count)
    return values;
  values = array_multiply(values, per_feature(call, gamma));
  if (gamma + 1 >= call->input_count)
    return values;
  const Array beta = per_feature(call, gamma + 1);
  return array_loosen(array_add(values, beta), 2 * ROUNDOFF, beta);
}

static void report(Call *call, int output, Moments moments, Sizes sizes) {
  call->outputs[output] = array_reshape(moments.mean, sizes);
  call->outputs[output + 1] = array_reshape(moments.variance, sizes);
}

static Array batch_norm_inference(Call *call) {
  const Moments given = {per_feature(call, 3), per_feature(call, 4)};
  return affine(call, standardize(call, call->inputs[0], given), 1);
}

static Array batch_norm_training(Call *call) {
  const Moments moments = moments_of(call->inputs[0], normalized_axes(call));
  const double momentum = call_real(call, "momentum", 0.5);
  report(call, 3, moments, call->inputs[1].sizes);
  for (int running = 1; running <= 2; running++)
    call->outputs[running] = array_add(array_scale(call->inputs[running], momentum),
                                       array_scale(call->outputs[running + 2], 1 - momentum));
  return affine(call, standardize(call, call->inputs[0], moments), 3);
}

static Array layer_norm(Call *call) {
  const Array source = call->inputs[0];
  const Moments moments = moments_of(source, normalized_axes(call));
  report(call, 1, moments, sizes_without(source.sizes, normalized_axes(call)));
  return affine(call, standardize(call, source, moments), 1);
}

static Array rms_norm(Call *call) {
  const Array source = call->inputs[0];
  return affine(call, per_deviation(call, source, mean_square(source, normalized_axes(call))), 1);
}

static Array group_norm(Call *call) {
  const int channels = call_channel_axis(call, call->inputs[0]);
  const Array source = array_move_axis(call->inputs[0], channels, 1);
  const Sizes groups = {2, {source.sizes.dims[0], call_integer(call, "groups", 1)}};
  const Sizes members = {3, {groups.dims[0], groups.dims[1], source.count / sizes_count(groups)}};
  const Array grouped = array_reshape(source, members);
  const Moments moments = moments_of(grouped, 1U << 2);
  report(call, 1, moments, groups);
  const Array result = array_reshape(standardize(call, grouped, moments), source.sizes);
  return affine(call, array_move_axis(result, 1, channels), 1);
}

/* The statistics are the caller's, and need not be those of the source. */
static Array norm_backward(Call *call) {
  const AxisSet axes = normalized_axes(call);
  const Array gradient = call->inputs[1];
  const Sizes kept = array_sum(gradient, axes).sizes;
  const Moments given = {array_reshape(call->inputs[2], kept),
                         array_reshape(call->inputs[3], kept)};
  const Array standard = standardize(call, call->inputs[0], given);
  Array scaled = gradient;
  if (call->input_count > 4) {
    const AxisSet shared = kind_has(call, "Batch") ? axes : ~axes;
    const Sizes sizes = call->inputs[4].sizes;
    call->outputs[1] = array_reshape(array_sum(array_multiply(gradient, standard), shared), sizes);
    call->outputs[2] = array_reshape(array_sum(gradient, shared), sizes);
    scaled = array_multiply(gradient, per_feature(call, 4));
  }
  const Array aligned = array_mean(array_multiply(scaled, standard), axes);
  const Array centred = array_subtract(scaled, array_mean(scaled, axes));
  return per_deviation(call, array_subtract(centred, array_multiply(standard, aligned)),
                       given.variance);
}

const Definition NORM_DEFINITIONS[] = {
    {"BatchNormInference", batch_norm_inference},
    {"BatchNormForwardTraining", batch_norm_training},
    {"LayerNorm", layer_norm},
    {"RMSNorm", rms_norm},
    {"GroupNorm", group_norm},
    {"BatchNormTrainingBackward LayerNormBackward", norm_backward},
    {NULL, NULL},
};
