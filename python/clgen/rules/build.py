"""The steps that rules share."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch.utils._sympy.functions import FloorDiv

from ..values import Shape, Size, SymbolicError, Value, is_computed, op, require, simplest

Operand: TypeAlias = Value | float | sympy.Expr
BYTES = (torch.int8, torch.uint8)
WRAPS = "8-bit integers wrap in PyTorch and saturate in clgen"


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in columns)


def volume(shape: Iterable[Size]) -> Size:
    return simplest(math.prod(shape))


def reshape(x: Value, shape: Iterable[Size]) -> Value:
    x = x.source("StaticReshape")
    out = x.shaped(shape)
    if out.shape == x.shape:
        return x
    # The library works out one computed length. A 0 copies another from the same place in x.
    lengths = [
        0 if is_computed(size) and x.shape[dim : dim + 1] == (size,) else size
        for dim, size in enumerate(out.shape)
    ]
    return op("StaticReshape", out, x, shape=lengths, special_zero=0 in lengths)


def permute(x: Value, order: Sequence[int]) -> Value:
    order = [dim % x.rank for dim in order]
    if x.producer and x.producer.kind == "StaticTranspose":
        order = [x.producer.attributes["order"][dim] for dim in order]
        x = x.producer.inputs[0]
    if order == sorted(order):
        return x
    return op("StaticTranspose", x.shaped(x.shape[dim] for dim in order), x, order=order)


def ruler(length: Size) -> Value:
    """A vector of that length, which shows the library a formula. Nothing ever computes it."""
    out = Value(torch.float32, (simplest(length),))
    if not is_computed(out.shape[0]):
        return op("Full", out, shape=out.shape)
    assert isinstance(length, sympy.Expr)
    if isinstance(length, FloorDiv) and length.args[1].is_Integer:
        step = int(length.args[1])
        return op("Slice", out, ruler(length.args[0]), start=step - 1, step=step)
    if length.is_Add and (more := int(length.as_coeff_Add()[0])):
        return op("Pad", out, ruler(length - more), pads_begin=[0], pads_end=[more])
    if length.is_Add:
        return op("Concat", out, *map(ruler, length.args), axis=0)
    if length.is_Mul and length.as_coeff_Mul()[0] > 0:
        return reshape(made("Full", out.shaped(length.args)), out.shape)
    raise SymbolicError(length)


def made(kind: str, out: Value, *inputs: Value, **attributes: Any) -> Value:
    """An op that takes the shape of its result as an attribute."""
    rulers = [
        reshape(ruler(size), (size,) + (1,) * (out.rank - dim - 1))
        for dim, size in enumerate(out.shape)
        if is_computed(size)
    ]
    like = functools.reduce(functools.partial(binary, "Add"), rulers) if rulers else None
    return op(kind, out, *inputs, like, shape=out.shape, **attributes)


def expand(x: Value, shape: Shape) -> Value:
    if volume(shape) == volume(x.shape):
        return reshape(x, shape)
    return made("Expand", x.shaped(shape), x)


def number(given: Any, dtype: torch.dtype) -> float:
    """A Python scalar as an attribute, converted as PyTorch would."""
    require(not isinstance(given, complex), "clgen has no complex numbers")
    if dtype.is_floating_point:
        return float(torch.tensor(given, dtype=torch.float64, device="cpu").to(dtype))
    if dtype == torch.bool:
        return int(bool(given))
    limits = torch.iinfo(dtype)
    require(limits.min <= given <= limits.max, f"{given} does not fit {dtype}")
    return int(given)


def cast(x: Operand, dtype: torch.dtype) -> Value:
    """A tensor or a scalar as a value of that type."""
    if isinstance(x, sympy.Basic):
        x = Value(torch.int64 if x.is_integer else torch.float32, (), formula=x)
    if not isinstance(x, Value):
        return op("Full", Value(dtype, ()), shape=(), value=number(x, dtype))
    if x.dtype == dtype:
        return x
    if dtype == torch.bool:
        return op("NotEqual", x.typed(dtype), x, cast(0, x.dtype))
    require(dtype not in BYTES or x.is_float or x.dtype == torch.bool, WRAPS)
    if x.is_float and not dtype.is_floating_point:
        x = op("Trunc", x, x)
    if dtype in BYTES and x.is_float:
        x = wrapped(op("TypeCast", x.typed(torch.int32), x), dtype)
    elif (x.dtype, dtype) == (torch.int64, torch.int32):
        x = wrapped(x, dtype)
    return op("TypeCast", x.typed(dtype), x)


def wrapped(x: Value, dtype: torch.dtype) -> Value:
    """Brings integers into the range of a narrower type as PyTorch does. TypeCast saturates."""
    limits = torch.iinfo(dtype)
    low_bits = binary("BitwiseAnd", x, limits.max - limits.min)
    if not dtype.is_signed:
        return low_bits
    return binary("Add", binary("BitwiseXor", low_bits, -limits.min), limits.min)


def operand(x: Operand, dtype: torch.dtype) -> Value:
    """An operand of arithmetic in `dtype`. Floats stay as they are, since all compute in f32."""
    if not dtype.is_floating_point:
        return cast(x, dtype)
    if isinstance(x, Value):
        return x if x.is_float else cast(x, dtype)
    return cast(x, torch.float32)


def binary(kind: str, x: Value, y: Operand, dtype: torch.dtype | None = None) -> Value:
    """Computes in the type of x, and gives that or `dtype`."""
    y = operand(y, x.dtype)
    return op(kind, Value(dtype or x.dtype, broadcast(x.shape, y.shape)), x, y)


def scaled(x: Value, factor: Operand) -> Value:
    return x if factor == 1 else binary("Multiply", x, factor, wide(x).dtype)


def wide(x: Value) -> Value:
    """Describes a step on the way to x, which keeps the precision of f32."""
    return x.typed(torch.float32) if x.is_float else x


def select(condition: Value, x: Operand, y: Operand, dtype: torch.dtype) -> Value:
    x, y = cast(x, dtype), cast(y, dtype)
    return op("Select", Value(dtype, broadcast(condition.shape, x.shape, y.shape)), condition, x, y)


def iota(length: Size, start: Size = 0, step: int = 1) -> Value:
    out = Value(torch.int64, (length,))
    if isinstance(start, int):
        return made("Iota", out, start=start, step=step)
    return binary("Add", made("Iota", out, step=step), start)


def along_channels(x: Value, rank: int) -> Value:
    return reshape(x, x.shape + (1,) * (rank - 2))
