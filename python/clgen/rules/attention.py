"""Scaled dot-product attention, in the form that the library fuses into one kernel."""

import math
from typing import Any

import torch

from ..values import Value, fix, op, op_with_outputs, require
from .build import binary, cast, reshape, scaled, select, wide
from .products import product_of, transposed
from .table import aten, rule


def unrepeated(x: Value) -> Value:
    """Undoes the expand and reshape with which models share a head of keys between queries."""
    copies = x.source("StaticReshape")
    shared = copies.source("Expand")
    if x.rank == 4 and shared.rank == 5 and shared is not copies:
        batch, heads, _, rows, columns = copies.shape
        keeps_the_rest = (batch, rows, columns) == (x.shape[0], *x.shape[2:])
        if keeps_the_rest and shared.shape == (batch, heads, 1, rows, columns):
            return reshape(shared, (batch, heads, rows, columns))
    return x


class Attention:
    """Where queries share heads of keys, the heads become two axes and the keys broadcast."""

    def __init__(self, q: Value, k: Value, v: Value, scale: float | None, dropout: float) -> None:
        require(dropout == 0, "dropout has to draw PyTorch's random numbers")
        fix(q.shape[-1])
        self.scale = 1 / math.sqrt(q.shape[-1]) if scale is None else scale
        self.heads = 0
        if min(q.rank, k.rank, v.rank) > 2 and 1 != q.shape[-3] != k.shape[-3]:
            fix(q.shape[-3], k.shape[-3])
            require(k.shape[-3] == v.shape[-3], "keys and values differ in their heads")
            self.heads = k.shape[-3]
        self.q, self.k, self.v = map(self.grouped, (q, k, v))

    def grouped(self, x: Value) -> Value:
        if not self.heads or x.rank < 3:
            return x
        heads = min(self.heads, x.shape[-3])
        return reshape(x, (*x.shape[:-3], heads, x.shape[-3] // heads, *x.shape[-2:]))

    def scores(self, mask: Value | None, is_causal: bool) -> Value:
        scores = scaled(product_of(self.q, transposed(self.k), wide(self.q)), self.scale)
        if mask and mask.dtype == torch.bool:
            scores = select(self.grouped(mask), scores, -math.inf, scores.dtype)
        elif mask:
            scores = binary("Add", scores, self.grouped(mask))
        if is_causal:
            row, column = (
                op("GenIndex", scores.typed(torch.int32), scores, axis=a) for a in (-2, -1)
            )
            visible = binary("GreaterEqual", row, column, torch.bool)
            scores = select(visible, scores, -math.inf, scores.dtype)
        return scores

    def summed_over_group(self, x: Value, out: Value) -> Value:
        if self.heads:
            x = op("ReduceSum", x.resized(-3, 1), x, axes=[-3], keep_dims=True)
        return reshape(cast(x, out.dtype), out.shape)


@rule(aten._scaled_dot_product_flash_attention_for_cpu)
def attend(
    outs: list[Value],
    q: Value,
    k: Value,
    v: Value,
    dropout: float,
    is_causal: bool,
    mask: Value | None,
    scale: float | None,
) -> list[Value]:
    if unrepeated(k).shape[:-1] == unrepeated(v).shape[:-1]:
        k, v = unrepeated(k), unrepeated(v)
    attention = Attention(q, k, v, scale, dropout)
    scores = attention.scores(mask, is_causal)
    results = [scores.typed(q.dtype), scores.resized(-1, 1)]
    weights, sums = op_with_outputs("SoftMax", results, scores, axis=-1, mode="inf_as_zero")
    # PyTorch gives a row with no visible key 0, so that its gradients come out as 0.
    sums = select(binary("Equal", sums, -math.inf, torch.bool), 0, sums, sums.dtype)
    results = [product_of(weights, attention.v, q), sums]
    return [reshape(result, out.shape) for result, out in zip(results, outs, strict=False)]


@rule(aten.scaled_dot_product_attention)
def scaled_dot_product_attention(
    out: Value,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    *_: Any,
) -> Value:
    return attend([out], q, k, v, dropout, is_causal, mask, scale)[0]


@rule(aten._scaled_dot_product_flash_attention_for_cpu_backward)
def attend_backward(
    outs: list[Value],
    diff: Value,
    q: Value,
    k: Value,
    v: Value,
    result: Value,
    sums: Value,
    dropout: float,
    is_causal: bool,
    mask: Value | None,
    scale: float | None,
) -> list[Value]:
    attention = Attention(q, k, v, scale, dropout)
    diff, result, sums = map(attention.grouped, (diff, result, reshape(sums, (*sums.shape, 1))))
    scores = attention.scores(mask, is_causal)
    weights = op("Exp", scores, binary("Subtract", scores, sums))
    terms = binary("Multiply", diff, result, torch.float32)
    expected = op("ReduceSum", sums, terms, axes=[-1], keep_dims=True)
    excess = binary("Subtract", product_of(diff, transposed(attention.v), scores), expected)
    diff_scores = cast(scaled(binary("Multiply", weights, excess), attention.scale), q.dtype)
    diff_k = product_of(transposed(diff_scores), attention.q, scores)
    diff_v = product_of(transposed(cast(weights, q.dtype)), diff, scores)
    return [
        reshape(product_of(diff_scores, attention.k, q), q.shape),
        attention.summed_over_group(diff_k, outs[1]),
        attention.summed_over_group(diff_v, outs[2]),
    ]
