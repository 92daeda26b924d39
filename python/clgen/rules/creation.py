"""Tensors made from nothing, and copies."""

from functools import partial
from typing import Any

import sympy
import torch

from ..values import Value, fix
from .build import Operand, cast, expand, iota, made, number
from .table import aten, prims, rule


@rule(aten.scalar_tensor, symbolic=True)
def filled(out: Value, value: Operand, *_: Any) -> Value:
    if isinstance(value, Value | sympy.Basic):
        return expand(cast(value, out.dtype), out.shape)
    return made("Full", out, value=number(value, out.dtype))


def filled_with(value: int, out: Value, *_: Any) -> Value:
    return filled(out, value)


for names, constant in (
    ("zeros zeros_like new_zeros zero", 0),
    ("empty empty_like empty_strided empty_permuted new_empty new_empty_strided", 0),
    ("ones ones_like new_ones", 1),
):
    rule(*(getattr(aten, name) for name in names.split()), symbolic=True)(
        partial(filled_with, constant)
    )


@rule(aten.full, aten.full_like, aten.fill, aten.copy, symbolic=True)
def full(out: Value, _shape: Any, value: Operand, *_: Any) -> Value:
    return filled(out, value)


@rule(aten.new_full, symbolic=True)
def new_full(out: Value, _like: Value, _shape: Any, value: Operand, *_: Any) -> Value:
    return filled(out, value)


@rule(aten.arange.start_step, symbolic=True)
def arange(out: Value, start: Any, _end: Any, step: Any, *_: Any) -> Value:
    fix(step)
    if not out.is_float:
        whole = start if isinstance(start, sympy.Basic) else int(start)
        return cast(iota(out.shape[0], whole, int(step)), out.dtype)
    fix(start)
    return cast(
        made("Iota", out.typed(torch.float32), start=float(start), step=float(step)), out.dtype
    )


@rule(aten.arange.start, symbolic=True)
def arange_from(out: Value, start: Any, end: Any, *_: Any) -> Value:
    return arange(out, start, end, 1)


@rule(aten.arange.default, symbolic=True)
def arange_to(out: Value, end: Any, *_: Any) -> Value:
    return arange(out, 0, end, 1)


@rule(aten.clone, aten.alias, aten.detach, aten.lift_fresh_copy)
@rule(aten._to_copy, prims.convert_element_type)
def copy(out: Value, x: Value, *_: Any) -> Value:
    return cast(x, out.dtype)
