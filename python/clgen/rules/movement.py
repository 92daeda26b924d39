"""Views, and other ops that rearrange elements."""

from functools import partial
from typing import Any

import sympy

from ..values import Size, Value, fix, op, simplest
from .build import cast, expand, iota, number, permute, reshape, volume
from .table import aten, rule

END = 2**63 - 1


@rule(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze, symbolic=True)
def view(out: Value, x: Value, *_: Any) -> Value:
    return reshape(x, out.shape)


@rule(aten.expand, symbolic=True)
def broadcast_to(out: Value, x: Value, *_: Any) -> Value:
    return expand(x, out.shape)


@rule(aten.permute)
def reorder(_out: Value, x: Value, order: list[int]) -> Value:
    return permute(x, order)


@rule(aten.transpose.int, aten.t)
def transpose(_out: Value, x: Value, first: int = 0, second: int = -1) -> Value:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return permute(x, order)


def position(at: Size | None, length: Size) -> Size:
    """Counts a negative position from the end. One before the beginning is 0."""
    if at is None:
        return 0
    if isinstance(at, int) and isinstance(length, int):
        return min(max(at + length if at < 0 else at, 0), length)
    if isinstance(at, int) and at >= 0:
        return at
    # The sign of an integer argument is known only at run time.
    return simplest(sympy.Piecewise((at, at >= 0), (at + length, at + length >= 0), (0, True)))


@rule(aten.slice.Tensor, symbolic=True)
def cut(out: Value, x: Value, axis: int, start: Size | None, end: Size | None, step: int) -> Value:
    length = out.shape[axis]
    if length == x.shape[axis]:
        return x
    first = position(start, x.shape[axis])
    if isinstance(first, int) and isinstance(x.shape[axis], int) and isinstance(length, int):
        end = first + (length - 1) * step + 1
        return op("Slice", out, x, axis=axis, start=first, end=end, step=step)
    if isinstance(first, int) and (end is None or (isinstance(end, int) and not 0 <= end < END)):
        return op("Slice", out, x, axis=axis, start=first, end=end or END, step=step)
    fix(step)
    return op("Gather", out, x, iota(length, first, step), axis=axis)


@rule(aten.select.int, symbolic=True)
def pick(out: Value, x: Value, axis: int, index: Size) -> Value:
    return reshape(cut(x.resized(axis, 1), x, axis, index, 0, 1), out.shape)


@rule(aten.split.Tensor, aten.unsafe_split.Tensor, aten.split_with_sizes, symbolic=True)
def split(outs: list[Value], x: Value, _sizes: Any, axis: int) -> list[Value]:
    parts, start = [], 0
    for out in outs:
        parts.append(cut(out, x, axis, start, 0, 1))
        start = simplest(start + out.shape[axis])
    return parts


@rule(aten.unbind.int)
def unbind(outs: list[Value], x: Value, axis: int) -> list[Value]:
    return [pick(out, x, axis, index) for index, out in enumerate(outs)]


@rule(aten.cat.default)
def concatenate(out: Value, parts: list[Value], axis: int) -> Value:
    parts = [cast(part, out.dtype) for part in parts if 0 not in part.shape]
    return op("Concat", out, *parts, axis=axis) if len(parts) > 1 else parts[0]


@rule(aten.repeat, symbolic=True)
def repeat(out: Value, x: Value, counts: list[Size]) -> Value:
    shape = (1,) * (out.rank - x.rank) + x.shape
    pairs = list(zip(counts, shape, strict=True))
    spread = reshape(x, (n for count, size in pairs for n in (1, size)[count == 1 :]))
    copies = tuple(n for pair in pairs for n in pair[pair[0] == 1 :])
    return reshape(expand(spread, copies), out.shape)


@rule(aten.flip)
def flip(out: Value, x: Value, axes: list[int]) -> Value:
    return op("Flip", out, x, axes=axes) if x.rank else x


@rule(aten.roll)
def roll(out: Value, x: Value, shifts: list[int], axes: list[int]) -> Value:
    if not axes:
        x, axes = reshape(x, [volume(x.shape)]), [0]
    for shift, axis in zip(shifts, axes, strict=True):
        x = op("Roll", x, x, axis=axis, shift=shift)
    return reshape(x, out.shape)


@rule(aten.unfold)
def unfold(out: Value, x: Value, axis: int, size: int, step: int) -> Value:
    return op("Unfold", out, x, axis=axis, size=size, step=step)


def pad(mode: str, out: Value, x: Value, pads: list[int], value: float = 0) -> Value:
    pads = [*pads, *[0] * (2 * x.rank - len(pads))]
    ends = {"pads_begin": pads[-2::-2], "pads_end": pads[::-2]}
    return op("Pad", out, x, mode=mode, value=number(value, out.dtype), **ends)


rule(aten.constant_pad_nd)(partial(pad, "constant"))
rule(aten.reflection_pad1d, aten.reflection_pad2d, aten.reflection_pad3d)(partial(pad, "reflect"))
rule(aten.replication_pad1d, aten.replication_pad2d, aten.replication_pad3d)(
    partial(pad, "replicate")
)


@rule(aten.slice_scatter, symbolic=True)
def update_slice(
    out: Value, x: Value, update: Value, axis: int, start: Size | None, _end: Any, step: int
) -> Value:
    update = cast(update, out.dtype)
    if update.shape == x.shape:
        return update
    first = position(start, x.shape[axis])
    if isinstance(first, int) and isinstance(x.shape[axis], int):
        return op("SliceUpdate", out, x, update, axis=axis, start=first, step=step)
    return op("SliceUpdate", out, x, update, iota(1, first), axis=axis, step=step)


@rule(aten.select_scatter, symbolic=True)
def update_one(out: Value, x: Value, update: Value, axis: int, index: Size) -> Value:
    return update_slice(out, x, reshape(update, x.resized(axis, 1).shape), axis, index, None, 1)
