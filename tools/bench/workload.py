"""What every benchmark case provides, and the parts that several kinds share."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import torch.nn.functional as F
from graphs import Graph, Value
from torch import Tensor

Outputs: TypeAlias = Tensor | Sequence[Tensor]
Function = Callable[..., Outputs]
Rewrite = Callable[..., Sequence[Tensor]]


def unchanged(*inputs: Tensor) -> Sequence[Tensor]:
    return inputs


@dataclass(frozen=True)
class Problem:
    """One computation, for clgen and for PyTorch."""

    graph: Graph
    flops: float
    function: Function  # what PyTorch runs and is timed on
    reference: Function | None = None  # for widened inputs, where `function` will not do
    complete_inputs: Rewrite = unchanged  # replaces drawn inputs that must agree with the others
    peer_inputs: Rewrite = unchanged  # from the graph's inputs to those of `function`
    compilable: bool = True


@dataclass(frozen=True)
class Workload(ABC):
    """The parameters of a case."""

    SIZES: ClassVar[tuple[str, ...]]  # the fields that a rehearsal shrinks

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def problem(self) -> Problem: ...

    def shrunk(self) -> Self:
        sizes: dict[str, Any] = {name: shrink(getattr(self, name)) for name in self.SIZES}
        return replace(self, **sizes)


def shrink(size: int) -> int:
    """A small size that is a multiple of 16 if this one is."""
    return size if size <= 32 else 32 + size % 16


def log_uniform(source: random.Random, low: int, high: int) -> int:
    return round(math.exp(source.uniform(math.log(low), math.log(high))))


def multiple(size: int, step: int) -> int:
    return max(step, size - size % step)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "silu": F.silu,
    "": lambda x: x,
}


def activate(graph: Graph, x: Value, activation: str) -> Value:
    if activation == "silu":
        return graph.op("Multiply", x, graph.op("Sigmoid", x))
    if activation:
        return graph.op({"relu": "ReLU", "gelu": "GELU"}[activation], x)
    return x


def join(*words: str | bool | int) -> str:
    """A label made of the words that are not empty or false."""
    return "-".join(str(word) for word in words if word)
