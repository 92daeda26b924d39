"""The back end of torch.compile."""

import functools
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from .expansion import example
from .partitioning import Options, Partitioning
from .plan import Plan
from .trace import SYMBOLIC, Evaluator, Sizes, Trace

CACHED_SIZES = 1024
Boxed = Callable[[list[Any]], Any]


def size_readers(inputs: Sequence[Node]) -> dict[sympy.Symbol, Callable[[list[Any]], Any]]:
    """For each symbol in the inputs' sizes, how to read it from a call's arguments."""

    def read(position: int, method: str, dim: int, arguments: list[Any]) -> Any:
        return getattr(arguments[position], method)(dim) if method else arguments[position]

    found: list[tuple[Any, int, str, int]] = []
    for position, given in enumerate(map(example, inputs)):
        if isinstance(given, torch.Tensor) and given.layout == torch.strided:
            for method in ("size", "stride"):
                sizes = getattr(given, method)()
                found += [(size, position, method, dim) for dim, size in enumerate(sizes)]
        else:
            found.insert(0, (given, position, "", 0))
    return {
        size.node.expr: functools.partial(read, *place)
        for size, *place in reversed(found)
        if isinstance(size, SYMBOLIC) and size.node.expr.is_Symbol
    }


class CompiledGraph:
    """Compiles when it is first called, and again for sizes that no plan so far can take."""

    def __init__(self, trace: Trace, options: Options, saved: int, kept: slice) -> None:
        """The outputs from `saved` on are for the backward pass. `kept` ones stay on the device."""
        self.trace, self._options = trace, options
        self._saved = self._only_among(slice(saved, None))
        self._kept = self._only_among(kept)
        self._readers = size_readers(trace.inputs)
        self._plans: list[Plan] = []
        self._lock = threading.Lock()
        self._find = functools.lru_cache(CACHED_SIZES)(self._plan_for)

    def _only_among(self, positions: slice) -> Collection[Node]:
        others = list(self.trace.outputs)
        del others[positions]
        return {node for node in self.trace.outputs if isinstance(node, Node)} - set(others)

    def sizes(self, arguments: list[Any]) -> Sizes:
        return {symbol: read(arguments) for symbol, read in self._readers.items()}

    def partition(self, sizes: Sizes) -> Partitioning:
        return Partitioning(self.trace, sizes, self._options, lambda t: t.results(self._saved))

    def _plan_for(self, *values: Any) -> tuple[Plan, Evaluator]:
        sizes = dict(zip(self._readers, values, strict=True))
        with self._lock:
            plan = next((plan for plan in self._plans if plan.fits(sizes)), None)
            if not plan:
                plan = Plan(self.partition(sizes), self._kept)
                self._plans.append(plan)
        return plan, Evaluator(sizes)

    def run(self, arguments: list[Any]) -> list[Any]:
        plan, sizes = self._find(*[read(arguments) for read in self._readers.values()])
        return plan.run(arguments, sizes)


def check_devices(inputs: Sequence[Any]) -> None:
    devices = sorted({str(each.device) for each in inputs if isinstance(each, torch.Tensor)})
    if len(devices) > 1:
        raise ValueError(
            f"the inputs are on mixed devices ({', '.join(devices)}); clgen takes CPU tensors"
        )
    if devices not in ([], ["cpu"]):
        raise ValueError(f"the inputs are on {devices[0]}; clgen takes CPU tensors")


def compile_with(
    runner: Callable[[CompiledGraph, list[Any]], Any],
    module: GraphModule,
    inputs: Sequence[Any],
    options: Options,
) -> Callable[..., Any]:
    """Has PyTorch lower a graph to ATen ops and derive its gradients. `runner` runs those."""
    check_devices(inputs)
    weights: set[str] = set()  # the backward graph knows them by the same names

    def boxed(graph: CompiledGraph) -> Boxed:
        def call(arguments: list[Any]) -> Any:
            return runner(graph, arguments)

        call._boxed_call = True  # type: ignore[attr-defined]
        return call

    def forward(aten: GraphModule, _inputs: Any, is_inference: bool = False) -> Boxed:
        metadata = TracingContext.get().fw_metadata
        assert metadata
        nodes = aten.graph.find_nodes(op="placeholder")
        weights.update(nodes[position].name for position in metadata.static_input_indices)
        trace = Trace(aten, weights, weights_are_constant=is_inference)
        saved = len(trace.outputs) if is_inference else metadata.num_forward
        first_kept = (
            metadata.num_mutated_inp_runtime_indices
            if is_inference and options.keep_outputs
            else saved
        )
        return boxed(CompiledGraph(trace, options, saved, slice(first_kept, None)))

    def backward(aten: GraphModule, _inputs: Any) -> Boxed:
        trace = Trace(aten, weights, weights_are_constant=False)
        return boxed(CompiledGraph(trace, options, len(trace.outputs), slice(0)))

    lower = aot_autograd(
        fw_compiler=forward,
        bw_compiler=backward,
        inference_compiler=functools.partial(forward, is_inference=True),
        keep_inference_input_mutations=True,
    )
    return lower(module, inputs)


def backend(
    module: GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """What torch.compile(model, backend="clgen") calls."""
    return compile_with(CompiledGraph.run, module, inputs, Options(**options or {}))
