"""clgen's ops as the rules build them: each value points at the op that makes it.

Only what the results depend on reaches the library, so a rule may build more than is used.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import sympy
import torch
from torch.fx import Node

Size: TypeAlias = int | sympy.Expr
Shape: TypeAlias = tuple[Size, ...]


class UnsupportedError(Exception):
    """PyTorch has to run this op. The text says why."""


class SymbolicError(Exception):
    """These sizes cannot be run-time extents, and have to be compiled in."""

    def __init__(self, *sizes: Any) -> None:
        self.symbols = symbols_of(sizes)


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def symbols_of(sizes: Iterable[Any]) -> set[sympy.Symbol]:
    return {symbol for size in sizes for symbol in getattr(size, "free_symbols", ())}


def fix(*sizes: Any) -> None:
    """Demands that the sizes be known when compiling."""
    if symbols_of(sizes):
        raise SymbolicError(*sizes)


class Measured(sympy.Function):
    """A formula as a run-time extent of its own. The library takes no formulas in its inputs."""

    @classmethod
    def eval(cls, formula: sympy.Expr) -> sympy.Expr | None:
        return formula if formula.is_Integer else None


def is_computed(size: Size) -> bool:
    return not isinstance(size, int | sympy.Symbol | Measured)


def extents_of(values: Iterable["Value"]) -> set[sympy.Expr]:
    sizes = {size for value in values for size in value.shape}
    return symbols_of(sizes) | {size for size in sizes if isinstance(size, Measured)}


def simplest(size: Any) -> Size:
    return int(size) if isinstance(size, sympy.Integer) else size


@dataclass(eq=False)
class Value:
    """A tensor. One with no producer is an input, or only describes a type and a shape."""

    dtype: torch.dtype
    shape: Shape
    producer: "Op | None" = field(default=None, repr=False)
    formula: sympy.Expr | None = None  # of a host scalar, in terms of the run-time extents

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    def typed(self, dtype: torch.dtype) -> "Value":
        return Value(dtype, self.shape)

    def shaped(self, shape: Iterable[Size]) -> "Value":
        return Value(self.dtype, tuple(map(simplest, shape)))

    def resized(self, axis: int, size: Size) -> "Value":
        shape = list(self.shape)
        shape[axis] = size
        return self.shaped(shape)

    def source(self, kind: str) -> "Value":
        """The first input of the op that makes this value, if it is of that kind, or else self."""
        return self.producer.inputs[0] if self.producer and self.producer.kind == kind else self


@dataclass(eq=False)
class Op:
    kind: str
    inputs: list[Value]
    outputs: list[Value]
    attributes: dict[str, Any]
    node: Node | None = None  # the ATen op that it is a part of
    serial: int = field(default_factory=itertools.count().__next__)


def op_with_outputs(
    kind: str, results: Sequence[Value], *inputs: Value | None, **attributes: Any
) -> list[Value]:
    """The outputs after the first are optional: they are left out if none of them is used."""
    for name, given in attributes.items():
        if name != "shape":
            fix(*(given if isinstance(given, list | tuple) else [given]))
    made = Op(kind, [value for value in inputs if value], [], attributes)
    made.outputs = [Value(result.dtype, result.shape, made) for result in results]
    return made.outputs


def op(kind: str, result: Value, *inputs: Value | None, **attributes: Any) -> Value:
    """A new op, whose output has the type and shape of `result`. See docs/ops.md."""
    return op_with_outputs(kind, [result], *inputs, **attributes)[0]


def ops_behind(values: Iterable[Value], *, only_new: bool = False) -> list[Op]:
    """The ops that the values depend on, in order. New ones belong to no ATen op yet."""
    found: set[Op] = set()
    pending = list(values)
    while pending:
        producer = pending.pop().producer
        if producer and producer not in found and not (only_new and producer.node):
            found.add(producer)
            pending += producer.inputs
    return sorted(found, key=lambda each: each.serial)
