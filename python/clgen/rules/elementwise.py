"""Ops that work element by element."""

from functools import partial
from typing import Any

import sympy
import torch

from ..values import Value, op, require
from .build import BYTES, WRAPS, Operand, binary, cast, number, operand, scaled, select, wide
from .table import aten, rule

UNARY = {
    aten.abs: "Abs",
    aten.acos: "Acos",
    aten.asin: "Asin",
    aten.atan: "Atan",
    aten.ceil: "Ceil",
    aten.cos: "Cos",
    aten.cosh: "Cosh",
    aten.erf: "Erf",
    aten.exp: "Exp",
    aten.expm1: "Expm1",
    aten.floor: "Floor",
    aten.hardswish: "HardSwish",
    aten.isinf: "IsInf",
    aten.isnan: "IsNaN",
    aten.log: "Log",
    aten.log1p: "Log1p",
    aten.logical_not: "LogicalNot",
    aten.mish: "Mish",
    aten.neg: "Neg",
    aten.reciprocal: "Reciprocal",
    aten.relu: "ReLU",
    aten.round.default: "Round",
    aten.rsqrt: "Rsqrt",
    aten.sigmoid: "Sigmoid",
    aten.sign: "Sign",
    aten.sgn: "Sign",
    aten.silu: "SiLU",
    aten.sin: "Sin",
    aten.sinh: "Sinh",
    aten.sqrt: "Sqrt",
    aten.tan: "Tan",
    aten.tanh: "Tanh",
    aten.trunc: "Trunc",
}
BINARY = {
    aten.atan2: "Atan2",
    aten.bitwise_and: "BitwiseAnd",
    aten.bitwise_or: "BitwiseOr",
    aten.bitwise_xor: "BitwiseXor",
    aten.div.Scalar: "Divide",
    aten.div.Tensor: "Divide",
    aten.floor_divide: "FloorDivide",
    aten.fmod: "Fmod",
    aten.logical_and: "LogicalAnd",
    aten.logical_or: "LogicalOr",
    aten.logical_xor: "LogicalXor",
    aten.maximum: "Maximum",
    aten.minimum: "Minimum",
    aten.mul: "Multiply",
    aten.remainder: "Remainder",
}
ON_BOOLEANS = {
    "Add": "LogicalOr",
    "BitwiseAnd": "LogicalAnd",
    "BitwiseOr": "LogicalOr",
    "BitwiseXor": "LogicalXor",
    "Maximum": "LogicalOr",
    "Minimum": "LogicalAnd",
    "Multiply": "LogicalAnd",
}
COMPARISONS = {
    aten.eq: "Equal",
    aten.ge: "GreaterEqual",
    aten.gt: "Greater",
    aten.le: "LessEqual",
    aten.lt: "Less",
    aten.ne: "NotEqual",
}
GRADIENTS = {
    aten.mish_backward: "MishBackward",
    aten.sigmoid_backward: "SigmoidBackward",
    aten.silu_backward: "SiLUBackward",
    aten.tanh_backward: "TanhBackward",
}


def unary(kind: str, out: Value, x: Value) -> Value:
    require(out.dtype not in BYTES, WRAPS)
    return op(kind, out, x)


def arithmetic(kind: str, out: Value, x: Operand, y: Operand) -> Value:
    require(out.dtype not in BYTES, WRAPS)
    if out.dtype == torch.bool:
        kind = ON_BOOLEANS.get(kind, kind)
    return op(kind, out, operand(x, out.dtype), operand(y, out.dtype))


def stand_in(x: Operand) -> Any:
    """Something that PyTorch promotes as it does x."""
    if isinstance(x, Value):
        return torch.empty([1] * x.rank, dtype=x.dtype, device="meta")
    return (1 if x.is_integer else 1.0) if isinstance(x, sympy.Basic) else x


def compare(kind: str, out: Value, x: Operand, y: Operand) -> Value:
    dtype = torch.result_type(stand_in(x), stand_in(y))
    return op(kind, out, cast(x, dtype), cast(y, dtype))


def gradient(kind: str, out: Value, diff: Value, x: Value) -> Value:
    return op(kind, out, x, diff)


for family, build in (
    (UNARY, unary),
    (BINARY, arithmetic),
    (COMPARISONS, compare),
    (GRADIENTS, gradient),
):
    for target, name in family.items():
        rule(target, symbolic=True)(partial(build, name))


@rule(aten.add, symbolic=True)
def add(out: Value, x: Operand, y: Operand, alpha: Operand) -> Value:
    return arithmetic("Add", out, x, scaled(operand(y, out.dtype), alpha))


@rule(aten.sub, symbolic=True)
def subtract(out: Value, x: Operand, y: Operand, alpha: Operand) -> Value:
    return arithmetic("Subtract", out, x, scaled(operand(y, out.dtype), alpha))


@rule(aten.rsub, symbolic=True)
def subtract_from(out: Value, x: Operand, y: Operand, alpha: Operand) -> Value:
    return subtract(out, y, x, alpha)


@rule(aten.div.Tensor_mode, aten.div.Scalar_mode, symbolic=True)
def divide(out: Value, x: Operand, y: Operand, rounding: str | None) -> Value:
    kinds = {None: "Divide", "floor": "FloorDivide", "trunc": "TruncDivide"}
    return arithmetic(kinds[rounding], out, x, y)


@rule(aten.pow)
def power(out: Value, x: Operand, y: Operand) -> Value:
    # As in PyTorch, these differ from pow() at -inf and -0.
    special: dict[Any, str] = {2: "Square", 0.5: "Sqrt", -0.5: "Rsqrt", -1: "Reciprocal"}
    if isinstance(x, Value) and y in special:
        return unary(special[y], out, x)
    require(out.is_float, "clgen has no powers of integers")
    if isinstance(x, Value) and not isinstance(y, Value):
        return op("Pow", out, x, beta=number(y, torch.float32))
    return arithmetic("Power", out, x, y)


@rule(aten.bitwise_not)
def invert(out: Value, x: Value) -> Value:
    return unary("LogicalNot" if out.dtype == torch.bool else "BitwiseNot", out, x)


@rule(aten.where.self, symbolic=True)
def where(out: Value, condition: Value, x: Operand, y: Operand) -> Value:
    return select(condition, x, y, out.dtype)


@rule(aten.masked_fill, symbolic=True)
def masked_fill(out: Value, x: Value, mask: Value, value: Operand) -> Value:
    return select(mask, value, x, out.dtype)


@rule(aten.clamp, aten.hardtanh, aten.clamp_min, symbolic=True)
def clamp(out: Value, x: Value, low: Operand | None, high: Operand | None = None) -> Value:
    x = cast(x, out.dtype)
    if isinstance(low, int | float) and isinstance(high, int | float):
        return op("Clamp", out, x, min=number(low, out.dtype), max=number(high, out.dtype))
    for kind, bound in (("Maximum", low), ("Minimum", high)):
        if bound is not None:
            x = binary(kind, x, bound)
    return x


@rule(aten.clamp_max, symbolic=True)
def clamp_max(out: Value, x: Value, high: Operand) -> Value:
    return clamp(out, x, None, high)


@rule(aten.gelu)
def gelu(out: Value, x: Value, approximate: str) -> Value:
    return op("GELU", out, x, mode="gelu_tanh" if approximate == "tanh" else "gelu_erf")


@rule(aten.gelu_backward)
def gelu_backward(out: Value, diff: Value, x: Value, approximate: str) -> Value:
    mode = "gelu_tanh" if approximate == "tanh" else "gelu_erf"
    return op("GELUBackward", out, x, diff, mode=mode)


@rule(aten.leaky_relu)
def leaky_relu(out: Value, x: Value, slope: float) -> Value:
    return op("LeakyReLU", out, x, alpha=float(slope))


@rule(aten.elu)
def elu(out: Value, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    if scale == input_scale == 1:
        return op("Elu", out, x, alpha=float(alpha))
    below = scaled(op("Expm1", wide(out), scaled(x, input_scale)), alpha * scale)
    return select(binary("Greater", x, 0, torch.bool), scaled(x, scale), below, out.dtype)


@rule(aten.hardsigmoid)
def hardsigmoid(out: Value, x: Value) -> Value:
    return op("HardSigmoid", out, x, alpha=1 / 6, beta=0.5)
