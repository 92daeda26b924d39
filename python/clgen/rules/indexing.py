"""Ops whose coordinates come from a tensor. An index out of range fails the call."""

from typing import Any

import torch

from ..values import Size, Value, op, require
from .build import (
    Operand,
    binary,
    broadcast,
    cast,
    expand,
    iota,
    permute,
    reshape,
    scaled,
    select,
    volume,
)
from .creation import filled
from .movement import cut
from .table import aten, rule

REDUCTIONS = {"sum": "add", "prod": "mul", "multiply": "mul", "amax": "max", "amin": "min"}
MASKS = (torch.bool, torch.uint8)


@rule(aten.embedding)
def embedding(out: Value, table: Value, indices: Value, *_: Any) -> Value:
    return op("Gather", out, table, indices)


@rule(aten.embedding_dense_backward)
def embedding_backward(
    out: Value, diff: Value, indices: Value, _rows: int, padding: int, by_frequency: bool
) -> Value:
    require(not by_frequency, "clgen does not scale gradients by frequency")
    if padding >= 0:
        is_padding = binary("Equal", reshape(indices, (*indices.shape, 1)), padding, torch.bool)
        diff = select(is_padding, 0, diff, diff.dtype)
    return op("Scatter", out, filled(out, 0), indices, diff, reduction="add")


@rule(aten.index_select)
def index_select(out: Value, x: Value, axis: int, indices: Value) -> Value:
    return op("Gather", out, x, reshape(indices, [volume(indices.shape)]), axis=axis)


@rule(aten.gather)
def gather(out: Value, x: Value, axis: int, indices: Value, _sparse: bool) -> Value:
    return op("GatherElements", out, x, indices, axis=axis)


def checked(indices: Value, length: Size) -> Value:
    """Counts negative indices from the end, and fails the call if any is out of range."""
    return op("Gather", indices.typed(torch.int64), iota(length), indices, wrap_negative=True)


class Indexing:
    """NumPy's indexing by tensors, as one index into one axis of a view of x."""

    def __init__(self, x: Value, indices: list[Value | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index}
        require(
            all(index.dtype not in MASKS for index in given.values()),
            "the number of elements that a mask picks is not known in advance",
        )
        axes = list(given)
        rest = [axis for axis in range(x.rank) if axis not in given]
        self.axis = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        self.order = rest[: self.axis] + axes + rest[self.axis :]
        self.permuted = permute(x, self.order)
        before, after = (
            self.permuted.shape[: self.axis],
            self.permuted.shape[self.axis + len(axes) :],
        )
        self.view = reshape(self.permuted, (*before, volume(x.shape[a] for a in axes), *after))
        self.index = given[axes[0]]
        if len(axes) > 1:
            self.index = checked(self.index, x.shape[axes[0]])
        for axis in axes[1:]:
            rows = scaled(self.index, x.shape[axis])
            self.index = binary("Add", rows, checked(given[axis], x.shape[axis]))
        self.picked = (*before, *self.index.shape, *after)

    def restore(self, view: Value) -> Value:
        inverse = sorted(range(len(self.order)), key=self.order.__getitem__)
        return permute(reshape(view, self.permuted.shape), inverse)


@rule(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(out: Value, x: Value, indices: list[Value | None]) -> Value:
    at = Indexing(x, indices)
    return op("Gather", out, at.view, at.index, axis=at.axis, wrap_negative=True)


@rule(aten.index_put, aten._unsafe_index_put)
def index_put(
    out: Value, x: Value, indices: list[Value | None], updates: Value, accumulate: bool
) -> Value:
    mask = indices[0]
    if mask and mask.dtype == torch.bool and len(indices) == 1 and volume(updates.shape) == 1:
        mask = reshape(mask, mask.shape + (1,) * (x.rank - mask.rank))
        updates = reshape(updates, ())
        return select(mask, binary("Add", x, updates) if accumulate else updates, x, out.dtype)
    at = Indexing(x, indices)
    updates = expand(cast(updates, out.dtype), broadcast(at.picked, updates.shape))
    positions = checked(at.index, at.view.shape[at.axis])
    return at.restore(put(at.view, at.axis, positions, updates, "add" if accumulate else "none"))


def put(x: Value, axis: int, indices: Value, updates: Value, reduction: str) -> Value:
    require(x.rank, "a scalar has no axis")
    indices = reshape(indices, [volume(indices.shape)])
    updates = reshape(updates, x.resized(axis, indices.shape[0]).shape)
    if indices.shape == (1,) and reduction == "none":  # a step of a KV cache
        return op("SliceUpdate", x, x, updates, indices, axis=axis)
    return op("Scatter", x, x, indices, updates, axis=axis, reduction=reduction)


@rule(aten.index_copy.default)
def index_copy(_out: Value, x: Value, axis: int, indices: Value, updates: Value) -> Value:
    return put(x, axis, indices, updates, "none")


@rule(aten.index_add.default)
def index_add(
    _out: Value, x: Value, axis: int, indices: Value, updates: Value, alpha: float
) -> Value:
    return put(x, axis, indices, scaled(updates, alpha), "add")


@rule(aten.scatter)
def scatter(
    out: Value, x: Value, axis: int, indices: Value, updates: Operand, reduction: str = "none"
) -> Value:
    updates = cast(updates, out.dtype)
    for dim, size in enumerate(indices.shape[: updates.rank]):
        updates = cut(updates.resized(dim, size), updates, dim, 0, size, 1)
    reduction = REDUCTIONS.get(reduction, reduction)
    return op("ScatterElements", out, x, indices, updates, axis=axis, reduction=reduction)


@rule(aten.scatter_add)
def scatter_add(out: Value, x: Value, axis: int, indices: Value, updates: Value) -> Value:
    return scatter(out, x, axis, indices, updates, "add")


@rule(aten.scatter_reduce)
def scatter_reduce(
    out: Value, x: Value, axis: int, indices: Value, updates: Value, kind: str, include_self: bool
) -> Value:
    require(include_self and kind in REDUCTIONS, "clgen scatters no mean, and always includes self")
    return scatter(out, x, axis, indices, updates, kind)
