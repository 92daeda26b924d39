"""Hands ops to the library, which checks and partitions them."""

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from . import api
from .values import Op, Size, Value, is_computed, ops_behind


@dataclass
class Boundary:
    """What is settled about the values that enter and leave a graph."""

    bounds: Mapping[sympy.Expr, int]  # of the run-time extents, in order
    outputs: Sequence[Value]
    strides: dict[Value, list[int]] = field(default_factory=dict)  # the others are `any`
    constants: set[Value] = field(default_factory=set)
    fpmath_mode: str = "strict"

    def largest(self, size: Size) -> int:
        return size if isinstance(size, int) else int(size.xreplace(self.bounds))


class Graph:
    """The first `op_count` of the ops that the outputs need, or all of them.

    Ids count from 0 through the values in `numbered`, and then the rest.
    """

    def __init__(
        self, boundary: Boundary, numbered: Sequence[Value] = (), op_count: int | None = None
    ) -> None:
        self.boundary = boundary
        self.ops = ops_behind(boundary.outputs)
        self._used = {value for each in self.ops for value in each.inputs} | set(boundary.outputs)
        self.values = list(
            dict.fromkeys([*numbered, *(v for o in self.ops for v in o.inputs + self._results(o))])
        )
        self.tensors = {value: self._describe(i, value) for i, value in enumerate(self.values)}
        self.handle = api.Handle("graph")
        mode = api.FPMATH_MODES.index(boundary.fpmath_mode)
        api.library().clgen_graph_set_fpmath_mode(self.handle, mode, False)
        ends = [Op("End", [value], [], {}) for value in boundary.outputs]
        for number, each in enumerate((self.ops + ends)[:op_count]):
            self._add(number, each)

    def _results(self, op: Op) -> list[Value]:
        return op.outputs if self._used.intersection(op.outputs[1:]) else op.outputs[:1]

    def _describe(self, number: int, value: Value) -> api.Tensor:
        tensor = api.Tensor(number, api.DTYPES[value.dtype], rank=value.rank, layout=api.LAYOUT_ANY)
        for dim, size in enumerate(value.shape):
            if is_computed(size):
                tensor.dims[dim] = tensor.extents[dim] = api.UNKNOWN
            else:
                tensor.dims[dim] = self.boundary.largest(size)
                if not isinstance(size, int):
                    tensor.extents[dim] = list(self.boundary.bounds).index(size) + 1
        if value in self.boundary.strides or value.formula is not None:
            tensor.layout = api.LAYOUT_STRIDED
            tensor.strides[: value.rank] = self.boundary.strides.get(value, [])
        if value.formula is not None:
            tensor.property = api.HOST_SCALAR
        elif value in self.boundary.constants:
            tensor.property = api.CONSTANT
        return tensor

    def _attribute(self, name: str, given: Any) -> api.Attribute:
        key = name.encode()
        if isinstance(given, int):
            kind = api.BOOL if isinstance(given, bool) else api.INT
            return api.Attribute(key, kind, integer=given)
        if isinstance(given, float):
            return api.Attribute(key, api.FLOAT, real=given)
        if isinstance(given, str):
            return api.Attribute(key, api.STRING, string=given.encode())
        sizes = [-1 if is_computed(size) else self.boundary.largest(size) for size in given]
        return api.Attribute(
            key, api.INTS, integers=api.array(ctypes.c_int64, sizes), count=len(sizes)
        )

    def _add(self, number: int, op: Op) -> None:
        fields: list[Any] = [op.kind.encode()]
        for values in (op.inputs, self._results(op)):
            fields += [api.array(api.Tensor, [self.tensors[v] for v in values]), len(values)]
        attributes = [self._attribute(*item) for item in op.attributes.items()]
        fields += [api.array(api.Attribute, attributes), len(attributes)]
        described = api.Op(*fields, op.node.name.encode() if op.node else None, number)
        api.library().clgen_graph_add(self.handle, ctypes.byref(described))

    def partitions(self) -> list[api.Partition]:
        """In an order in which they can run. They last as long as the graph."""
        first, count = ctypes.POINTER(api.Partition)(), ctypes.c_size_t()
        api.library().clgen_graph_partition(
            self.handle, api.POLICY_FUSION, ctypes.byref(first), ctypes.byref(count)
        )
        return [first[i] for i in range(count.value)]

    def ops_of(self, partition: api.Partition) -> list[Op]:
        return [self.ops[each.id] for each in partition.ops[: partition.op_count]]

    def ports_of(self, partition: api.Partition) -> tuple[list[Value], list[Value]]:
        return (
            [self.values[tensor.id] for tensor in partition.inputs[: partition.input_count]],
            [self.values[tensor.id] for tensor in partition.outputs[: partition.output_count]],
        )


def dense_strides(sizes: Sequence[int], order: Sequence[int]) -> list[int]:
    """`order` lists the dimensions from the outermost in."""
    strides, step = [0] * len(sizes), 1
    for dim in reversed(order):
        strides[dim] = step
        step *= max(sizes[dim], 1)
    return strides
