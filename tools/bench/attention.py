"""Scaled dot-product attention, written as oneDNN Graph's users write it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F
from graphs import Graph, Value
from torch import Tensor
from workload import Problem, Workload, join


@dataclass(frozen=True)
class Attention(Workload):
    """`mask` is "causal", "added" or empty. `group` query heads share each head of keys."""

    SIZES = ("queries", "keys", "size")
    batch: int
    heads: int
    queries: int
    keys: int
    size: int
    mask: str = ""
    group: int = 1
    dtype: str = "f16"

    @property
    def label(self) -> str:
        shape = f"{self.batch}x{self.heads}-q{self.queries}k{self.keys}d{self.size}"
        return join(shape, self.mask, self.group > 1 and f"gqa{self.group}", self.dtype)

    def shrunk(self) -> Self:
        return replace(super().shrunk(), batch=1, heads=2 * self.group)

    @property
    def flops(self) -> float:
        pairs = self.batch * self.heads * self.queries * self.keys
        return (2.0 if self.mask == "causal" else 4.0) * pairs * self.size

    def shape(self, rows: int, columns: int, shared: bool = False) -> list[int]:
        """With grouped queries, the heads are two axes and the keys broadcast along the second."""
        if self.group == 1:
            return [self.batch, self.heads, rows, columns]
        return [self.batch, self.heads // self.group, 1 if shared else self.group, rows, columns]

    def operands(self, graph: Graph) -> tuple[Value, Value, Value, Value]:
        """Queries, keys, values and the scale."""
        return (
            graph.input(self.dtype, self.shape(self.queries, self.size)),
            graph.input(self.dtype, self.shape(self.keys, self.size, shared=True)),
            graph.input(self.dtype, self.shape(self.keys, self.size, shared=True)),
            graph.input("f32", [1], constant=True, mean=self.size**-0.5, deviation=0),
        )

    def pairwise(self, graph: Graph, by_query: Value, by_key: Value) -> Value:
        shape = self.shape(self.queries, self.keys)
        return graph.op(
            "MatMul", by_query, by_key, attributes={"transpose_b": True}, shape=shape, dtype="f32"
        )

    def scores(self, graph: Graph, q: Value, k: Value, scale: Value) -> Value:
        """A mask adds one input to the graph."""
        scores = graph.op("Multiply", self.pairwise(graph, q, k), scale)
        rank = len(scores.shape)
        if self.mask == "added":
            shape = [self.batch, *[1] * (rank - 3), self.queries, self.keys]
            return graph.op("Add", scores, graph.input(self.dtype, shape))
        if self.mask == "causal":
            row, column = (
                graph.op("GenIndex", scores, attributes={"axis": axis}, dtype="s32")
                for axis in (rank - 2, rank - 1)
            )
            visible = graph.op("GreaterEqual", row, column, dtype="boolean")
            hidden = graph.input("f32", [1], constant=True, mean=-math.inf, deviation=0)
            return graph.op("Select", visible, scores, hidden, dtype="f32")
        return scores

    def attend(self, q: Tensor, k: Tensor, v: Tensor, _scale: Tensor, *mask: Tensor) -> Tensor:
        added = mask[0].flatten(1, -3) if self.mask == "added" else None
        return F.scaled_dot_product_attention(
            q.flatten(1, -3),
            k.flatten(1, -3),
            v.flatten(1, -3),
            attn_mask=added,
            is_causal=self.mask == "causal",
            enable_gqa=self.group > 1,
        ).reshape(q.shape)

    def problem(self) -> Problem:
        graph = Graph()
        q, k, v, scale = self.operands(graph)
        scores = self.scores(graph, q, k, scale)
        weights = graph.op("SoftMax", scores, attributes={"axis": -1}, dtype=self.dtype)
        graph.op("MatMul", weights, v, shape=q.shape)

        def reference(q: Tensor, k: Tensor, v: Tensor, *rest: Tensor) -> Tensor:
            # In f32, grouped queries would make PyTorch store every score.
            k, v = (x.expand(*q.shape[:-2], -1, -1) for x in (k, v))
            return replace(self, group=1).attend(q, k, v, *rest)

        return Problem(graph, self.flops, self.attend, reference)


@dataclass(frozen=True)
class AttentionBackward(Attention):
    """From the forward pass's output and statistics. Heads are not grouped, no mask is added."""

    def _log_sum_exp(self, q: Tensor, k: Tensor) -> Tensor:
        rows = []
        for queries, keys in zip(q, k, strict=True):
            scores = queries.float() @ keys.float().mT * self.size**-0.5
            if self.mask == "causal":
                scores += torch.full_like(scores[0], -math.inf).triu(1)
            rows.append(scores.logsumexp(-1, keepdim=True))
        return torch.stack(rows)

    def _graph(self) -> Graph:
        graph = Graph()
        q, k, v, scale = self.operands(graph)
        output, gradient = (graph.input(self.dtype, q.shape) for _ in range(2))
        statistics = graph.input("f32", self.shape(self.queries, 1))
        weights = graph.op("Exp", graph.op("Subtract", self.scores(graph, q, k, scale), statistics))
        correction = graph.op(
            "ReduceSum",
            graph.op("Multiply", output, gradient, dtype="f32"),
            attributes={"axes": [3], "keep_dims": True},
            shape=statistics.shape,
        )
        slopes = graph.op("Subtract", self.pairwise(graph, gradient, v), correction)
        slopes = graph.op("Multiply", graph.op("Multiply", weights, slopes), scale)
        slopes, weights = (graph.op("TypeCast", x, dtype=self.dtype) for x in (slopes, weights))
        graph.op("MatMul", slopes, k, shape=q.shape)
        graph.op("MatMul", slopes, q, attributes={"transpose_a": True}, shape=k.shape)
        graph.op("MatMul", weights, gradient, attributes={"transpose_a": True}, shape=v.shape)
        return graph

    def problem(self) -> Problem:
        def complete(*inputs: Tensor) -> list[Tensor]:
            q, k, v, scale, _, gradient, _, *mask = inputs
            output = self.attend(q, k, v, scale).contiguous()
            return [q, k, v, scale, output, gradient, self._log_sum_exp(q, k), *mask]

        def after_forward(*inputs: Tensor) -> list[Tensor]:
            q, k, v = (x.detach().requires_grad_() for x in inputs[:3])
            return [self.attend(q, k, v, inputs[3]), inputs[5], q, k, v]

        def function(output: Tensor, gradient: Tensor, *operands: Tensor) -> tuple[Tensor, ...]:
            return tuple(torch.autograd.grad(output, operands, gradient, retain_graph=True))

        # torch.compile would call the same single kernel.
        return Problem(
            self._graph(),
            2.5 * self.flops,
            function,
            complete_inputs=complete,
            peer_inputs=after_forward,
            compilable=False,
        )
