/* Matrix products, reductions and softmax. */
#include "tests/support/reference.h"

/* An operand with the summed axis last. A vector becomes one row. */
static Array as_rows(Array operand, bool transpose) {
  if (operand.sizes.rank == 1)
    return array_reshape(operand, (Sizes){2, {1, operand.count}});
  return transpose ? array_move_axis(operand, -2, -1) : operand;
}

static Array matmul(Call *call) {
  const Array a = call_operand(call, 0);
  const Array b = call_operand(call, 1);
  Array product = array_dot_rows(as_rows(a, call_integer(call, "transpose_a", false)),
                                 as_rows(b, !call_integer(call, "transpose_b", false)));
  const AxisSet added = (AxisSet)(a.sizes.rank == 1) | (AxisSet)(b.sizes.rank == 1) << 1;
  product = array_reshape(product, sizes_without(product.sizes, added << (product.sizes.rank - 2)));
  return call->input_count > 2 ? array_add(product, call->inputs[2]) : product;
}

static Array reduce_over(const Call *call, Array source, AxisSet axes) {
  if (kind_has(call, "Max"))
    return array_fold(range_maximum, -INFINITY, source, axes);
  if (kind_has(call, "Min"))
    return array_fold(range_minimum, INFINITY, source, axes);
  if (kind_has(call, "Prod")) {
    /* Another order rounds where this one happens to be exact. */
    return array_fold(range_multiply, 1, array_loosen(source, ROUNDOFF, source), axes);
  }
  if (kind_has(call, "L1"))
    return array_sum(array_map(range_absolute, source), axes);
  if (kind_has(call, "L2")) {
    const Array squares = array_sum(array_map(range_square, source), axes);
    return array_map(range_root, array_map(range_absolute, squares));
  }
  return kind_has(call, "Mean") ? array_mean(source, axes) : array_sum(source, axes);
}

static Array reduce(Call *call) {
  const Array source = call->inputs[0];
  const Sizes listed = call_list(call, "axes");
  AxisSet axes = 0;
  for (int i = 0; i < listed.rank; i++)
    axes |= 1U << array_axis(source, listed.dims[i]);
  if (!axes)
    return source;
  const Array result = reduce_over(call, source, axes);
  return call_integer(call, "keep_dims", false)
             ? result
             : array_reshape(result, sizes_without(result.sizes, axes));
}

static Array running_sum(Call *call) {
  const int axis = (int)call_integer(call, "axis", -1);
  const Array rows = array_move_axis(call->inputs[0], axis, -1);
  const Array result = array_zeros(call->arena, rows.sizes);
  Sum sum = {0};
  for (int64_t i = 0; i < rows.count; i++) {
    if (i % rows.sizes.dims[rows.sizes.rank - 1] == 0)
      sum = (Sum){0};
    sum_add(&sum, rows.items[i], exactly(1));
    result.items[i] = sum_total(sum);
  }
  return array_move_axis(result, -1, axis);
}

static Array bias_add_backward(Call *call) {
  const Array gradient = call->inputs[0];
  return array_flatten(array_sum(gradient, ~(1U << call_channel_axis(call, gradient))));
}

static AxisSet softmax_axis(const Call *call) {
  const int64_t axis = call_integer(call, "axis", kind_has(call, "Log") ? -1 : 1);
  return 1U << array_axis(call->inputs[0], axis);
}

/* Softmax is the same under any shift, so this one carries no error. */
static Range shift_for(Range maximum) {
  return exactly(maximum.high == -INFINITY ? 0 : maximum.high);
}

static Range one_for_zero(Range total) {
  return total.high == 0 ? exactly(1) : total;
}

static Array softmax(Call *call) {
  const AxisSet axis = softmax_axis(call);
  const Array source = call->inputs[0];
  const Array shift = array_map(shift_for, array_fold(range_maximum, -INFINITY, source, axis));
  /* Scaling by log2(e) before subtracting rounds at the size of the operands. */
  const Array shifted = array_loosen(array_subtract(source, shift), 4 * ROUNDOFF, shift);
  const Array weights = array_map(range_exp, shifted);
  const Array total = array_sum(weights, axis);
  if (kind_has(call, "Log"))
    return array_subtract(shifted, array_map(range_log, total));
  call->outputs[1] = array_add(array_map(range_log, total), shift);
  const bool keeps_zeros = call_says(call, "mode", "inf_as_zero");
  /* Attention rounds the weights before it knows their total. */
  return call_rescaled(call,
                       array_divide(weights, keeps_zeros ? array_map(one_for_zero, total) : total));
}

static Array softmax_backward(Call *call) {
  const Array gradient = call->inputs[0];
  const Array result = call->inputs[1];
  const bool is_log = kind_has(call, "Log");
  const Array direct = is_log ? gradient : array_multiply(gradient, result);
  const Array shares = is_log ? array_map(range_exp, result) : result;
  return array_subtract(direct, array_multiply(shares, array_sum(direct, softmax_axis(call))));
}

const Definition REDUCTION_DEFINITIONS[] = {
    {"MatMul", matmul},
    {"ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", reduce},
    {"CumSum", running_sum},
    {"BiasAddBackward", bias_add_backward},
    {"SoftMax LogSoftmax", softmax},
    {"SoftMaxBackward LogSoftmaxBackward", softmax_backward},
    {NULL, NULL},
};
