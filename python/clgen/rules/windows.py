"""Convolutions, pooling and upsampling. Each size of image is compiled on its own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..values import Value, fix, op, op_with_outputs, require
from .build import reshape
from .reductions import reduce
from .table import aten, rule


def window(x: Value, spatial: int, padding: Sequence[int], **lists: Any) -> dict[str, Any]:
    """The attributes of a window, in which one number stands for every dimension."""
    fix(*x.shape[-spatial - 1 :])
    lists |= {"pads_begin": padding, "pads_end": padding}
    spread = {name: list(given) * (spatial // len(given)) for name, given in lists.items()}
    return spread | {"data_format": "NCX"}


def convolving(x: Value, weight: Value, geometry: Sequence[Any]) -> tuple[str, dict[str, Any]]:
    stride, padding, dilation, is_transposed, _output_padding, groups = geometry
    require(x.is_float, "PyTorch's products of integers wrap")
    attributes = window(x, weight.rank - 2, padding, strides=stride, dilations=dilation)
    kind, order = ("ConvTranspose", "IOX") if is_transposed else ("Convolution", "OIX")
    return kind, attributes | {"groups": groups, "weights_format": order}


@rule(aten.convolution)
def convolution(out: Value, x: Value, weight: Value, bias: Value | None, *geometry: Any) -> Value:
    kind, attributes = convolving(x, weight, geometry)
    if kind == "ConvTranspose":
        attributes["output_padding"] = list(geometry[4]) * ((x.rank - 2) // len(geometry[4]))
    return op(kind, out, x, weight, bias, **attributes)


@rule(aten.convolution_backward)
def convolution_backward(
    _outs: Any, diff: Value, x: Value, weight: Value, _bias_shape: Any, *rest: Any
) -> list[Value]:
    kind, attributes = convolving(x, weight, rest[:-1])
    return [
        op(f"{kind}BackwardData", x, diff, weight, **attributes),
        op(f"{kind}BackwardWeights", weight, x, diff, **attributes),
        op("BiasAddBackward", diff.shaped([diff.shape[1]]), diff, data_format="NCX"),
    ]


def pool(spatial: int, kind: str, out: Any, *inputs: Value, **attributes: Any) -> Any:
    """PyTorch lets an image go without a batch. `out` and the result are a value or a list."""
    outs = out if isinstance(out, list) else [out]
    batch = (1,) * (spatial + 2 - outs[0].rank)
    results = [each.shaped(batch + each.shape) for each in outs]
    inputs = tuple(reshape(x, batch + x.shape) for x in inputs)
    results = op_with_outputs(kind, results, *inputs, **attributes)
    results = [reshape(result, result.shape[len(batch) :]) for result in results]
    return results if isinstance(out, list) else results[0]


def pooling(
    x: Value, spatial: int, kernel: Any, stride: Any, padding: Any, ceil: bool, **lists: Any
) -> dict[str, Any]:
    attributes = window(x, spatial, padding, kernel=kernel, strides=stride or kernel, **lists)
    return attributes | {"rounding_type": "ceil_torch" if ceil else "floor"}


def max_pooling(x: Value, spatial: int, geometry: Sequence[Any]) -> dict[str, Any]:
    kernel, stride, padding, dilation, ceil = geometry
    return pooling(x, spatial, kernel, stride, padding, ceil, dilations=dilation)


def average_pooling(x: Value, spatial: int, geometry: Sequence[Any]) -> dict[str, Any]:
    kernel, stride, padding, ceil, counts_padding, divisor = geometry
    require(x.is_float, "PyTorch truncates averages of integers")
    attributes = pooling(x, spatial, kernel, stride, padding, ceil)
    return attributes | {"exclude_pad": not counts_padding, "divisor": divisor or 0}


def max_pool(spatial: int, outs: Any, x: Value, *geometry: Any) -> Any:
    return pool(spatial, "MaxPool", outs, x, **max_pooling(x, spatial, geometry))


def max_pool_backward(spatial: int, out: Value, diff: Value, x: Value, *rest: Any) -> Any:
    return pool(spatial, "MaxPoolBackward", out, x, diff, **max_pooling(x, spatial, rest[:-1]))


def average_pool(spatial: int, out: Value, x: Value, *geometry: Any) -> Any:
    return pool(spatial, "AvgPool", out, x, **average_pooling(x, spatial, geometry))


def average_pool_backward(spatial: int, out: Value, diff: Value, x: Value, *geometry: Any) -> Any:
    return pool(spatial, "AvgPoolBackward", out, diff, **average_pooling(x, spatial, geometry))


def adaptive_max_pool(spatial: int, outs: list[Value], x: Value, sizes: list[int]) -> Any:
    return pool(spatial, "AdaptiveMaxPool", outs, x, sizes=sizes, data_format="NCX")


def adaptive_max_pool_backward(spatial: int, out: Value, diff: Value, x: Value, _at: Value) -> Any:
    return pool(spatial, "AdaptiveMaxPoolBackward", out, x, diff, data_format="NCX")


def adaptive_average_pool(spatial: int, out: Value, x: Value, _sizes: list[int]) -> Any:
    sizes = out.shape[-spatial:]
    if set(sizes) == {1}:
        return reduce("ReduceMean", out, x, list(range(-spatial, 0)))
    return pool(spatial, "AdaptiveAvgPool", out, x, sizes=sizes, data_format="NCX")


def adaptive_average_pool_backward(spatial: int, out: Value, diff: Value, _x: Value) -> Any:
    return pool(spatial, "AdaptiveAvgPoolBackward", out, diff, data_format="NCX")


POOLS: dict[str, Callable[..., Any]] = {
    "max_pool{}d": max_pool,
    "max_pool{}d_with_indices": max_pool,
    "max_pool{}d_with_indices_backward": max_pool_backward,
    "avg_pool{}d": average_pool,
    "avg_pool{}d_backward": average_pool_backward,
    "adaptive_max_pool{}d": adaptive_max_pool,
    "adaptive_max_pool{}d_backward": adaptive_max_pool_backward,
    "adaptive_avg_pool{}d": adaptive_average_pool,
    "_adaptive_avg_pool{}d": adaptive_average_pool,
    "_adaptive_avg_pool{}d_backward": adaptive_average_pool_backward,
}
for pattern, build in POOLS.items():
    for dimensions in (2, 3):
        rule(getattr(aten, pattern.format(dimensions)))(partial(build, dimensions))


def has_whole_factors(x: Any, sizes: Any, *rest: Any) -> bool:
    """With other factors, positions depend on how PyTorch rounds them."""
    if sizes is None:
        return all(isinstance(factor, float) and factor.is_integer() for factor in rest[-1])
    pairs = zip(sizes, x.shape[2:], strict=True)
    return all(statically_known_true(new % old == 0) for new, old in pairs)


def interpolate(mode: str, mapping: str, out: Value, x: Value) -> Value:
    require(x.is_float, "PyTorch interpolates integers in fixed point")
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping, "data_format": "NCX"}
    return op("Interpolate", out, x, sizes=out.shape[2:], **attributes)


@rule(aten.upsample_nearest2d.vec, applies=has_whole_factors)
def upsample_nearest(out: Value, x: Value, *_: Any) -> Value:
    return interpolate("nearest", "asymmetric", out, x)


@rule(aten.upsample_bilinear2d.vec, applies=has_whole_factors)
def upsample_bilinear(
    out: Value, x: Value, _sizes: Any, align_corners: bool, _scales: Any
) -> Value:
    return interpolate("bilinear", "align_corners" if align_corners else "half_pixel", out, x)
