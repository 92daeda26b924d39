"""Reductions, softmax and the norms."""

from functools import partial
from typing import Any

import sympy
import torch

from ..values import Value, op, op_with_outputs, require
from .build import BYTES, WRAPS, binary, cast, reshape, volume, wide
from .creation import filled
from .table import aten, prims, rule


def axes_of(x: Value, dims: int | list[int] | None) -> list[int]:
    """In PyTorch, no dimensions means all of them, and a scalar has a dimension 0."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(dim % x.rank for dim in listed) if x.rank else []


def reduce(kind: str, out: Value, x: Value, dims: Any = None, *_: Any) -> Value:
    if not (x.is_float and out.dtype == torch.float32):
        x = cast(x, out.dtype)
    require(kind in ("ReduceMax", "ReduceMin") or out.dtype not in BYTES, WRAPS)
    axes = axes_of(x, None if isinstance(dims, torch.dtype) else dims)
    return op(kind, out, x, axes=axes, keep_dims=out.rank == x.rank)


def logical(kind: str, out: Value, x: Value, dims: Any = None, *_: Any) -> Value:
    x = cast(x, torch.bool)
    return cast(x if dims == [] else reduce(kind, out.typed(torch.bool), x, dims), out.dtype)


def find(kind: str, out: Value, x: Value, axis: int | None, *_: Any) -> Value:
    if axis is None or not x.rank:
        x, axis = reshape(x, [volume(x.shape)]), 0
    found = op(kind, x.resized(axis, 1).typed(out.dtype), x, axis=axis, keep_dims=True)
    return reshape(found, out.shape)


def extreme(kind: str, outs: list[Value], x: Value, axis: int, _keep: bool) -> list[Value]:
    return [reduce(f"Reduce{kind}", outs[0], x, axis), find(f"Arg{kind}", outs[1], x, axis)]


rule(aten.sum)(partial(reduce, "ReduceSum"))
rule(aten.mean)(partial(reduce, "ReduceMean"))
rule(aten.prod)(partial(reduce, "ReduceProd"))
rule(aten.amax, aten.max.default)(partial(reduce, "ReduceMax"))
rule(aten.amin, aten.min.default)(partial(reduce, "ReduceMin"))
rule(aten.any)(partial(logical, "ReduceMax"))
rule(aten.all)(partial(logical, "ReduceMin"))
rule(aten.argmax)(partial(find, "ArgMax"))
rule(aten.argmin)(partial(find, "ArgMin"))
rule(aten.max.dim)(partial(extreme, "Max"))
rule(aten.min.dim)(partial(extreme, "Min"))


@rule(aten.cumsum)
def cumsum(out: Value, x: Value, axis: int, _dtype: Any) -> Value:
    require(out.dtype not in BYTES, WRAPS)
    x = cast(x, out.dtype)
    return op("CumSum", out, x, axis=axis) if x.rank else x


@rule(aten.var_mean.correction)
def variance_and_mean(
    outs: list[Value], x: Value, dims: Any, correction: float | None, *_: Any
) -> list[Value]:
    axes = axes_of(x, dims)
    kept = wide(x).shaped(1 if dim in axes else size for dim, size in enumerate(x.shape))
    mean = reduce("ReduceMean", kept, x, axes)
    total = reduce("ReduceSum", kept, binary("SquaredDifference", x, mean, kept.dtype), axes)
    count = volume(x.shape[dim] for dim in axes) - (1 if correction is None else correction)
    count = sympy.Max(count, 0) if isinstance(count, sympy.Expr) else max(count, 0)
    variance = binary("Divide", total, count)
    return [reshape(cast(each, outs[0].dtype), outs[0].shape) for each in (variance, mean)]


@rule(aten.var.correction, prims.var)
def variance(out: Value, x: Value, dims: Any, correction: float | None, *_: Any) -> Value:
    return variance_and_mean([out], x, dims, correction)[0]


def along_axis(kind: str, out: Value, *inputs: Value, axis: int, **attributes: Any) -> Value:
    shape = out.shape or (1,)
    inputs = tuple(reshape(x, shape) for x in inputs)
    return reshape(op(kind, out.shaped(shape), *inputs, axis=axis, **attributes), out.shape)


@rule(aten._softmax)
def softmax(out: Value, x: Value, axis: int, _to_float: bool) -> Value:
    return along_axis("SoftMax", out, x, axis=axis)


@rule(aten._safe_softmax)
def safe_softmax(out: Value, x: Value, axis: int, _dtype: Any) -> Value:
    return along_axis("SoftMax", out, cast(x, out.dtype), axis=axis, mode="inf_as_zero")


@rule(aten._log_softmax)
def log_softmax(out: Value, x: Value, axis: int, _to_float: bool) -> Value:
    return along_axis("LogSoftmax", out, x, axis=axis)


def softmax_backward(kind: str, out: Value, diff: Value, y: Value, axis: int, _dtype: Any) -> Value:
    return along_axis(kind, out, diff, y, axis=axis)


rule(aten._softmax_backward_data)(partial(softmax_backward, "SoftMaxBackward"))
rule(aten._log_softmax_backward_data)(partial(softmax_backward, "LogSoftmaxBackward"))


def normalize(
    kind: str, outs: list[Value], x: Value, affine: list[Value | None], stats: Value, **rest: Any
) -> list[Value]:
    """The result, the mean and the reciprocal of the deviation."""
    weight, bias = affine
    if bias and not weight:
        weight = filled(bias, 1)
    results = [outs[0], stats, stats]
    y, mean, variance = op_with_outputs(kind, results, x, weight, bias, **rest)
    factor = op("Rsqrt", stats, binary("Add", variance, rest["epsilon"]))
    pairs = zip((mean, factor), outs[1:], strict=True)
    return [y, *(reshape(cast(value, out.dtype), out.shape) for value, out in pairs)]


@rule(aten.native_layer_norm, symbolic=True)
def layer_norm(
    outs: list[Value], x: Value, shape: list[Any], weight: Any, bias: Any, epsilon: float
) -> list[Value]:
    axis = x.rank - len(shape)
    stats = wide(x).shaped(x.shape[:axis])
    return normalize(
        "LayerNorm", outs, x, [weight, bias], stats, begin_norm_axis=axis, epsilon=epsilon
    )


@rule(aten.native_group_norm, symbolic=True)
def group_norm(outs: list[Value], x: Value, weight: Any, bias: Any, *rest: Any) -> list[Value]:
    *_, groups, epsilon = rest
    attributes = {"groups": groups, "epsilon": epsilon, "data_format": "NCX"}
    return normalize("GroupNorm", outs, x, [weight, bias], wide(outs[1]), **attributes)


@rule(aten.rms_norm, symbolic=True)
def rms_norm(
    out: Value, x: Value, shape: list[Any], weight: Value | None, epsilon: float | None
) -> Value:
    epsilon = torch.finfo(torch.float32).eps if epsilon is None else epsilon
    return op("RMSNorm", out, x, weight, begin_norm_axis=x.rank - len(shape), epsilon=epsilon)


@rule(aten._native_batch_norm_legit_no_training)
def batch_norm(
    outs: list[Value],
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    _momentum: float,
    epsilon: float,
) -> list[Value]:
    inputs = (x, weight or filled(mean, 1), bias or filled(mean, 0), mean, variance)
    y = op("BatchNormInference", outs[0], *inputs, epsilon=epsilon, data_format="NCX")
    factor = op("Rsqrt", variance, binary("Add", variance, epsilon, torch.float32))
    pairs = zip((mean, factor), outs[1:], strict=True)
    # On the CPU, the saved statistics are empty.
    return [y, *(out if 0 in out.shape else cast(value, out.dtype) for value, out in pairs)]
