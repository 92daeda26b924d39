"""The steps of a call: compiled partitions, and ops that PyTorch runs between them."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .device import COUNTS
from .expansion import example
from .partitioning import Partitioning
from .resident import DeviceTensor, on_host
from .stage import Stage, Surroundings
from .trace import Evaluator, is_formula

Step = Callable[[list[Any], Evaluator], None]


class Plan:
    """A call holds each node's result in a slot, beginning with the graph's inputs."""

    def __init__(self, partitioning: Partitioning, kept: Collection[Node]) -> None:
        trace, graph = partitioning.trace, partitioning.graph
        self.fits, self._translation = partitioning.fits, partitioning.translation
        known = [*trace.inputs, *trace.attributes, *self._translation.exits]
        self._slots = {node: slot for slot, node in enumerate(dict.fromkeys(known))}
        self._steps: list[Step] = []
        self._lock = threading.Lock()  # for the streams and the pinned memory

        stored = {node for store in trace.stores for node in store.all_input_nodes[1:]}
        around = Surroundings(partitioning, self._slot, {*kept, *stored - {*trace.outputs}}, {})
        for partition in partitioning.partitions:
            if partition.unsupported:
                self._slot(graph.ops_of(partition)[0].node)
                COUNTS.fallbacks += 1
            else:
                self._steps.append(Stage(around, partition))
        for store in trace.stores:
            self._slot(store)
        self._outputs = [self._slot(output) for output in trace.outputs]
        self._rest = [*trace.attributes.values()]
        self._rest += [None] * (len(self._slots) - len(trace.inputs) - len(self._rest))

    def _slot(self, node: Any) -> int:
        """Adds the steps that give the host this node's result, or this constant."""
        key: Any = node if isinstance(node, Node) else object()
        if key not in self._slots:
            step = self._step(node)
            self._slots[key] = len(self._slots)
            self._steps.append(partial(step, self._slots[key]))
        return self._slots[key]

    def _step(self, node: Any) -> Callable[[int, list[Any], Evaluator], None]:
        if not isinstance(node, Node) or is_formula(node):
            return partial(set_scalar, example(node) if isinstance(node, Node) else node)
        if self._translation.is_empty(node):
            return partial(set_empty, example(node))
        sources = {source: self._slot(source) for source in node.all_input_nodes}
        is_store = node.target is torch.ops.aten.copy_.default
        return partial(store if is_store else run_in_pytorch, node, sources)

    def run(self, inputs: Sequence[Any], sizes: Evaluator) -> list[Any]:
        slots = [*inputs, *self._rest]
        with self._lock:
            for step in self._steps:
                step(slots, sizes)
        return [slots[slot] for slot in self._outputs]


def set_scalar(formula: Any, slot: int, slots: list[Any], sizes: Evaluator) -> None:
    slots[slot] = sizes(formula)


def set_empty(like: torch.Tensor, slot: int, slots: list[Any], sizes: Evaluator) -> None:
    shape, strides = list(map(sizes, like.shape)), list(map(sizes, like.stride()))
    slots[slot] = torch.empty_strided(shape, strides, dtype=like.dtype, device="cpu")


def run_in_pytorch(
    node: Any, sources: dict[Node, int], slot: int, slots: list[Any], _sizes: Evaluator
) -> None:
    args, kwargs = map_arg((node.args, node.kwargs), lambda each: on_host(slots[sources[each]]))
    slots[slot] = node.target(*args, **kwargs)


def store(
    node: Any, sources: dict[Node, int], slot: int, slots: list[Any], _sizes: Evaluator
) -> None:
    target, source = (slots[sources[each]] for each in node.args[:2])
    if isinstance(target, DeviceTensor):
        target.residence.assign(source)
    else:
        target.copy_(on_host(source))
    slots[slot] = target
