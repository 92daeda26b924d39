"""Matrix products: plain, fused, gated and quantized."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from graphs import TORCH_TYPES, Graph
from torch import Tensor
from workload import ACTIVATIONS, Problem, Workload, activate, join


@dataclass(frozen=True)
class Product(Workload):
    """An m x k matrix times a k x n one."""

    SIZES = ("m", "n", "k")
    m: int
    n: int
    k: int
    dtype: str = "f16"

    @property
    def label(self) -> str:
        return f"{self.m}x{self.n}x{self.k}-{self.dtype}"

    @property
    def flops(self) -> float:
        return 2.0 * self.m * self.n * self.k


@dataclass(frozen=True)
class Matmul(Product):
    """Both operands are variable. `transposes` has an n or a t for each."""

    transposes: str = "nn"
    batch: int = 1

    @property
    def label(self) -> str:
        return join(super().label, self.transposes, self.batch > 1 and f"batch{self.batch}")

    def problem(self) -> Problem:
        turn_a, turn_b = (letter == "t" for letter in self.transposes)
        batch = [self.batch] if self.batch > 1 else []
        graph = Graph()
        a = graph.input(self.dtype, batch + ([self.k, self.m] if turn_a else [self.m, self.k]))
        b = graph.input(self.dtype, batch + ([self.n, self.k] if turn_b else [self.k, self.n]))
        graph.op(
            "MatMul",
            a,
            b,
            attributes={"transpose_a": turn_a, "transpose_b": turn_b},
            shape=[*batch, self.m, self.n],
        )

        def function(a: Tensor, b: Tensor) -> Tensor:
            return (a.mT if turn_a else a) @ (b.mT if turn_b else b)

        return Problem(graph, self.flops * self.batch, function)


@dataclass(frozen=True)
class Linear(Product):
    """Constant weights and a bias, then an activation or a residual."""

    activation: str = ""
    residual: bool = False

    @property
    def label(self) -> str:
        return join(super().label, "bias", self.activation, self.residual and "residual")

    def problem(self) -> Problem:
        graph = Graph()
        x = graph.input(self.dtype, [self.m, self.k])
        weights = graph.input(self.dtype, [self.n, self.k], constant=True, deviation=self.k**-0.5)
        bias = graph.input(self.dtype, [self.n], constant=True)
        y = graph.op(
            "MatMul", x, weights, bias, attributes={"transpose_b": True}, shape=[self.m, self.n]
        )
        y = activate(graph, y, self.activation)
        if self.residual:
            graph.op("Add", y, graph.input(self.dtype, y.shape))
        activation = ACTIVATIONS[self.activation]

        def function(x: Tensor, weights: Tensor, bias: Tensor, *residual: Tensor) -> Tensor:
            y = activation(F.linear(x, weights, bias))
            return y + residual[0] if residual else y

        return Problem(graph, self.flops, function)


@dataclass(frozen=True)
class GatedMlp(Product):
    """down(silu(gate(x)) * up(x)), with k features outside and n inside."""

    @property
    def label(self) -> str:
        return join(super().label, "gated")

    def problem(self) -> Problem:
        graph = Graph()
        x = graph.input(self.dtype, [self.m, self.k])
        gate, up, down = (
            graph.input(self.dtype, shape, constant=True, deviation=shape[1] ** -0.5)
            for shape in ([self.n, self.k], [self.n, self.k], [self.k, self.n])
        )
        gated, raised = (
            graph.op("MatMul", x, w, attributes={"transpose_b": True}, shape=[self.m, self.n])
            for w in (gate, up)
        )
        inner = graph.op("Multiply", activate(graph, gated, "silu"), raised)
        graph.op("MatMul", inner, down, attributes={"transpose_b": True}, shape=x.shape)

        def function(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
            return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)

        return Problem(graph, 3 * self.flops, function)


@dataclass(frozen=True)
class Quantized(Product):
    """s8 or f8 operands with a scale each, and a bf16 result."""

    def problem(self) -> Problem:
        graph = Graph("strict" if self.dtype == "s8" else "any")
        operands = []
        for rows, constant in ((self.m, False), (self.n, True)):
            codes = graph.input(self.dtype, [rows, self.k], constant=constant)
            scale = graph.input("f32", [1], constant=constant, mean=0.05, deviation=0.005)
            operands.append(
                graph.op(
                    "DynamicDequantize",
                    codes,
                    scale,
                    attributes={"qtype": "per_tensor"},
                    dtype="f32",
                )
            )
        y = graph.op("MatMul", *operands, attributes={"transpose_b": True}, shape=[self.m, self.n])
        graph.op("TypeCast", y, dtype="bf16")

        def integers(a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor) -> Tensor:
            return (torch._int_mm(a, b.mT) * (a_scale * b_scale)).bfloat16()

        def floats(a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor) -> Tensor:
            return torch._scaled_mm(
                a, b.mT, a_scale[0], b_scale[0], out_dtype=torch.bfloat16, use_fast_accum=True
            )

        def reference(a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor) -> Tensor:
            return F.linear(a * a_scale, b * b_scale)

        return Problem(graph, self.flops, integers if self.dtype == "s8" else floats, reference)


@dataclass(frozen=True)
class Int4(Product):
    """s4 weights with a scale for each group along k. PyTorch multiplies by their f16 values."""

    SIZES = ("n", "k", "group")
    group: int = 128

    @property
    def label(self) -> str:
        return join(super().label, f"group{self.group}")

    def problem(self) -> Problem:
        graph = Graph()
        x = graph.input(self.dtype, [self.m, self.k])
        codes = graph.input("s4", [self.n, self.k], constant=True)
        scales = graph.input(
            self.dtype, [self.n, self.k // self.group], constant=True, mean=0.01, deviation=0.002
        )
        weights = graph.op(
            "DynamicDequantize",
            codes,
            scales,
            attributes={"qtype": "per_group", "group_shape": [1, self.group]},
            dtype=self.dtype,
        )
        graph.op("MatMul", x, weights, attributes={"transpose_b": True}, shape=[self.m, self.n])

        def dequantized(x: Tensor, codes: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
            weights = codes * scales.repeat_interleave(self.group, 1)
            return x, weights.to(TORCH_TYPES[self.dtype]).to(x.dtype)

        return Problem(graph, self.flops, F.linear, peer_inputs=dequantized)
