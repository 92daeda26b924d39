"""Decides what clgen runs, and which sizes stay open until run time.

Each attempt translates the trace and has the library partition it. One that meets an obstacle
fixes some sizes or leaves some ops to PyTorch, and the next starts afresh.
"""

import bisect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import sympy
from torch.fx import Node

from . import api
from .expansion import example
from .graph import Boundary, Graph, dense_strides
from .trace import Sizes, Trace, evaluate, viewed
from .translation import Translation
from .values import Op, Size, SymbolicError, Value, extents_of, fix, ops_behind, symbols_of

# A bound grows past the size at hand, up to this, while no tensor then has more elements than that.
ROOMY_BOUND = 256
ROOMY_ELEMENTS = 1 << 23
# What a round trip to the device costs, in elements that the CPU could have read or written.
ROUND_TRIP = 4096
VIEWS = {"Expand", "Full", "Reorder", "Slice", "StaticReshape", "StaticTranspose"}


@dataclass(frozen=True)
class Options:
    """The `options` of torch.compile. docs/pytorch.md describes them."""

    fpmath_mode: str = "strict"
    keep_outputs: bool = False
    offload_all: bool = False

    def __post_init__(self) -> None:
        if self.fpmath_mode not in api.FPMATH_MODES:
            raise ValueError(f"fpmath_mode is {self.fpmath_mode!r}, not one of {api.FPMATH_MODES}")


def outside(bounds: Mapping[sympy.Expr, int], sizes: Sizes) -> list[sympy.Expr]:
    return [each for each, bound in bounds.items() if not 1 <= evaluate(each, sizes) <= bound]


class Partitioning:
    """`results` picks the values to compute from a translation."""

    def __init__(
        self,
        trace: Trace,
        sizes: Sizes,
        options: Options,
        results: Callable[[Translation], list[Value]],
    ) -> None:
        self.trace, self.sizes, self.options = trace, sizes, options
        self.fixed: dict[sympy.Symbol, Size] = {
            symbol: size for symbol, size in sizes.items() if isinstance(size, float)
        }
        self._refusals: dict[Node, str] = {}
        while True:
            try:
                self.translation = Translation(trace, sizes, self.fixed, self._refusals)
                self.boundary = self._settle_boundary(results(self.translation))
                if self._attempt():
                    return
            except SymbolicError as error:
                more = self._equal_symbols() or {symbol: sizes[symbol] for symbol in error.symbols}
                self.fixed = {s: evaluate(size, more) for s, size in self.fixed.items()} | more

    def _equal_symbols(self) -> dict[sympy.Symbol, Size]:
        """PyTorch gives each tensor of a KV cache a length of its own, though all are equal."""
        first: dict[int, sympy.Symbol] = {}
        free = {symbol: size for symbol, size in self.sizes.items() if symbol not in self.fixed}
        chosen = {symbol: first.setdefault(size, symbol) for symbol, size in free.items()}
        return {symbol: other for symbol, other in chosen.items() if other != symbol}

    def _settle_boundary(self, results: list[Value]) -> Boundary:
        values = {value for op in ops_behind(results) for value in op.inputs + op.outputs}
        boundary = Boundary(self._bounds(values), results, fpmath_mode=self.options.fpmath_mode)
        for value, node in self.translation.ports.items():
            if value in values:
                boundary.strides[value] = self._strides(boundary, value, node)
                if (
                    node in self.trace.constants
                    and not value.producer
                    and not symbols_of(value.shape)
                ):
                    boundary.constants.add(value)
        return boundary

    def _bounds(self, values: set[Value]) -> dict[sympy.Expr, int]:
        extents = sorted(extents_of(values), key=lambda each: (not each.is_Symbol, str(each)))
        volumes = {math.prod(value.shape) for value in values if symbols_of(value.shape)}
        bounds = {
            symbol: 1 << (self.sizes[symbol] - 1).bit_length()
            for symbol in extents
            if symbol.is_Symbol
        }
        while bounds and bounds[smallest := min(bounds, key=bounds.__getitem__)] < ROOMY_BOUND:
            roomier = bounds | {smallest: 2 * bounds[smallest]}
            if any(evaluate(volume, roomier) > ROOMY_ELEMENTS for volume in volumes):
                break
            bounds = roomier
        bounds = {s: int(min(bound, self.trace.upper_limit(s))) for s, bound in bounds.items()}
        bounds = {extent: evaluate(extent, bounds) for extent in extents}
        fix(*extents[api.MAX_EXTENTS :], *outside(bounds, self.sizes))
        return bounds

    def fits(self, sizes: Sizes) -> bool:
        is_same = all(sizes[symbol] == evaluate(size, sizes) for symbol, size in self.fixed.items())
        return is_same and not outside(self.boundary.bounds, sizes)

    def _strides(self, boundary: Boundary, value: Value, node: Node) -> list[int]:
        """In PyTorch's order, but with run-time extents outside, where they leave no gaps."""
        strides = [evaluate(stride, self.sizes) for stride in example(node).stride()]
        order = sorted(range(value.rank), key=lambda dim: -(strides[dim] or math.inf))
        outer = sorted(order[:-1], key=lambda dim: isinstance(value.shape[dim], int))
        return dense_strides([boundary.largest(size) for size in value.shape], outer + order[-1:])

    def _refuse(self, op: Op, reason: str) -> None:
        fix(*(size for value in op.inputs + op.outputs for size in value.shape))
        if not op.node or op.node in self._refusals or op.kind == "Wildcard":
            raise api.Error(reason)
        self._refusals[op.node] = reason

    def _error(self, op_count: int | None) -> api.Error | None:
        try:
            self.graph = Graph(self.boundary, op_count=op_count)
            self.partitions = self.graph.partitions()
        except api.Error as error:
            if error.status not in (api.INVALID, api.UNSUPPORTED):
                raise
            return error
        return None

    def _attempt(self) -> bool:
        before = len(self._refusals)
        if error := self._error(None):
            ops = ops_behind(self.boundary.outputs)
            counts = range(1, len(ops))
            culprit = bisect.bisect(counts, False, key=lambda count: bool(self._error(count)))
            self._refuse(ops[culprit], str(self._error(culprit + 1) or error))
            return False
        for partition in self.partitions:
            first = self.graph.ops_of(partition)[0]
            if partition.unsupported and first.kind != "Wildcard":
                self._refuse(first, partition.unsupported.decode(errors="replace"))
                return False
        for partition in self.partitions:
            if not (partition.unsupported or self.options.offload_all or self._repays(partition)):
                self._leave_to_pytorch(self.graph.ops_of(partition))
        return len(self._refusals) == before

    def _elements(self, values: Iterable[Value]) -> int:
        return sum(evaluate(math.prod(value.shape), self.sizes) for value in values)

    def _work(self, op: Op) -> int:
        """The elements that PyTorch would read and write, or for a product its operations."""
        if op.kind == "MatMul":
            a = op.inputs[0]
            depth = a.shape[-2 if op.attributes["transpose_a"] else -1]
            return 2 * self._elements(op.outputs) * int(evaluate(depth, self.sizes))
        if op.kind.startswith("Conv"):
            weight = op.outputs[0] if op.kind.endswith("Weights") else op.inputs[1]
            positions = math.prod(op.inputs[0].resized(1, 1).shape)
            return 2 * self._elements([weight]) * int(evaluate(positions, self.sizes))
        return 0 if op.kind in VIEWS else self._elements(op.inputs + op.outputs[:1])

    def _repays(self, partition: api.Partition) -> bool:
        inputs, outputs = self.graph.ports_of(partition)
        moved = [v for v in inputs + outputs if v in self.boundary.strides]
        cost = ROUND_TRIP + self._elements(set(moved) - self.boundary.constants)
        return sum(map(self._work, self.graph.ops_of(partition))) > cost

    def _leave_to_pytorch(self, ops: list[Op]) -> None:
        """Views need no say: whichever side uses one makes it."""
        elsewhere = {op.node for op in set(self.graph.ops) - set(ops) if op.kind not in VIEWS}
        for node in {op.node for op in ops} - elsewhere:
            if node and node not in self.trace.expansions:
                node = node.all_input_nodes[0]  # one of several results
            if node and not viewed(node):
                self._refusals[node] = "its partition is too small to repay the transfers"

    def fallbacks(self) -> dict[Node, str]:
        nodes = [op.node for op in self.graph.ops if op.kind == "Wildcard" and op.node]
        return {node: self.translation.refusals[node] for node in nodes}
