"""Says how a model would be split between clgen and PyTorch."""

import contextvars
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import GraphModule

from .compiling import CompiledGraph, compile_with
from .partitioning import Options
from .resident import on_host


@dataclass(frozen=True)
class Fallback:
    name: str  # of the node in the traced graph
    op: str
    reason: str


@dataclass
class Explanation:
    partitions: list[list[str]] = field(default_factory=list)  # the ATen ops of each
    fallbacks: list[Fallback] = field(default_factory=list)
    graphs: int = 0  # more than one if torch.compile had to break the model up

    def __str__(self) -> str:
        lines = [
            f"graphs: {self.graphs}, partitions: {len(self.partitions)}, "
            f"fallbacks: {len(self.fallbacks)}"
        ]
        for number, ops in enumerate(self.partitions):
            counts = ", ".join(f"{count} {op}" for op, count in Counter(ops).most_common())
            lines.append(f"partition {number}: {counts}")
        lines += [f"fallback {each.name} ({each.op}): {each.reason}" for each in self.fallbacks]
        return "\n".join(lines)


# PyTorch caches what a back end has compiled, so the report is made when the graphs run.
CURRENT: contextvars.ContextVar[Explanation] = contextvars.ContextVar("explanation")


def record(graph: CompiledGraph, arguments: list[Any]) -> Any:
    if explanation := CURRENT.get(None):
        partitioning = graph.partition(graph.sizes(arguments))
        explanation.graphs += 1
        for partition in partitioning.partitions:
            nodes = dict.fromkeys(op.node for op in partitioning.graph.ops_of(partition))
            if not partition.unsupported:
                ops = [
                    str(node.target) for node in nodes if node in graph.trace.expansions and node
                ]
                explanation.partitions.append(ops)
        for node, reason in partitioning.fallbacks().items():
            explanation.fallbacks.append(Fallback(node.name, str(node.target), reason))
    return graph.trace.module(*map(on_host, arguments))


def recording_backend(
    module: GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    return compile_with(record, module, inputs, Options(**options or {}))


def explain(
    model: Callable[..., Any], *args: Any, options: dict[str, Any] | None = None, **kwargs: Any
) -> Explanation:
    """Runs `model(*args, **kwargs)` once in PyTorch, and lists the partitions that clgen would
    compile and the ops that would fall back. A lone tuple is taken as the arguments, as in export.
    """
    if len(args) == 1 and type(args[0]) is tuple:
        args = args[0]
    explanation = Explanation()
    token = CURRENT.set(explanation)
    try:
        torch.compile(model, backend=recording_backend, options=options)(*args, **kwargs)
    finally:
        CURRENT.reset(token)
    return explanation
