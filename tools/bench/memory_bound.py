"""Norms, softmax, reductions, pooling and elementwise chains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch.nn.functional as F
from graphs import CHANNELS_LAST, Attribute, Graph, Value
from torch import Tensor
from workload import Function, Problem, Workload, activate, join, shrink

EPSILON = 1e-5
GROUPS = 32

# Each of these adds its ops to the graph, and returns the same computation for PyTorch.
Builder = Callable[[Graph, Value, int], Function]


def affine(graph: Graph, features: int) -> Value:
    return graph.input("f32", [features], constant=True)


def layer_norm(graph: Graph, x: Value, _axis: int) -> Function:
    gain, shift = affine(graph, x.shape[-1]), affine(graph, x.shape[-1])
    graph.op("LayerNorm", x, gain, shift, attributes={"keep_stats": False, "epsilon": EPSILON})
    return lambda x, gain, shift: F.layer_norm(x, x.shape[-1:], gain, shift, EPSILON)


def rms_norm(graph: Graph, x: Value, _axis: int) -> Function:
    graph.op("RMSNorm", x, affine(graph, x.shape[-1]), attributes={"epsilon": EPSILON})
    return lambda x, gain: F.rms_norm(x, x.shape[-1:], gain, EPSILON)


def group_norm_silu(graph: Graph, x: Value, _axis: int) -> Function:
    gain, shift = affine(graph, x.shape[1]), affine(graph, x.shape[1])
    attributes: dict[str, Attribute] = {
        "groups": GROUPS,
        "keep_stats": False,
        "epsilon": EPSILON,
        "data_format": "NCX",
    }
    activate(graph, graph.op("GroupNorm", x, gain, shift, attributes=attributes), "silu")
    return lambda x, gain, shift: F.silu(F.group_norm(x, GROUPS, gain, shift, EPSILON))


def softmax(graph: Graph, x: Value, axis: int) -> Function:
    graph.op("SoftMax", x, attributes={"axis": axis})
    return lambda x: F.softmax(x, axis)


def mean(graph: Graph, x: Value, axis: int) -> Function:
    shape = list(x.shape)
    shape[axis] = 1
    graph.op("ReduceMean", x, attributes={"axes": [axis], "keep_dims": True}, shape=shape)
    return lambda x: x.mean(axis, keepdim=True)


def max_pool(graph: Graph, x: Value, _axis: int) -> Function:
    attributes: dict[str, Attribute] = {
        "kernel": [3, 3],
        "strides": [2, 2],
        "pads_begin": [1, 1],
        "pads_end": [1, 1],
        "data_format": "NCX",
    }
    shape = [*x.shape[:2], *((size + 1) // 2 for size in x.shape[2:])]
    graph.op("MaxPool", x, attributes=attributes, shape=shape)
    return lambda x: F.max_pool2d(x, 3, 2, 1)


def swiglu(graph: Graph, x: Value, _axis: int) -> Function:
    graph.op("Multiply", activate(graph, x, "silu"), graph.input(x.dtype, x.shape))
    return lambda x, up: F.silu(x) * up


def bias_gelu_residual(graph: Graph, x: Value, axis: int) -> Function:
    shape = [1] * len(x.shape)
    shape[axis] = x.shape[axis]
    y = activate(graph, graph.op("Add", x, graph.input(x.dtype, shape, constant=True)), "gelu")
    graph.op("Add", y, graph.input(x.dtype, x.shape))
    return lambda x, bias, residual: F.gelu(x + bias) + residual


@dataclass(frozen=True)
class MemoryBound(Workload):
    SIZES = ()
    build: Builder
    shape: tuple[int, ...]
    dtype: str = "f16"
    axis: int = -1
    channels_last: bool = False

    @property
    def label(self) -> str:
        return join(
            self.build.__name__,
            "x".join(map(str, self.shape)),
            self.axis != -1 and f"axis{self.axis}",
            self.channels_last and "nhwc",
            self.dtype,
        )

    def shrunk(self) -> Self:
        shape = tuple(map(shrink, self.shape))
        return replace(self, shape=(2, *shape[1:]) if len(shape) > 2 else shape)

    def problem(self) -> Problem:
        graph = Graph()
        x = graph.input(self.dtype, self.shape, order=CHANNELS_LAST if self.channels_last else ())
        function = self.build(graph, x, self.axis)

        def in_one_type(x: Tensor, *rest: Tensor) -> list[Tensor]:
            return [x, *(other.to(x.dtype) for other in rest)]

        return Problem(graph, 0, function, peer_inputs=in_one_type)
