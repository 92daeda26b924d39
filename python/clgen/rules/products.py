"""Matrix products."""

from ..values import Value, op, require
from .build import binary, broadcast, cast, permute, reshape, scaled, wide
from .table import aten, rule


def swapped(rank: int) -> list[int]:
    return [*range(rank - 2), rank - 1, rank - 2]


def untransposed(x: Value) -> tuple[Value, bool]:
    """Takes off a transpose of the last two dimensions, which MatMul does itself."""
    if x.producer and x.producer.attributes.get("order") == swapped(x.rank):
        return x.producer.inputs[0], True
    return x, False


@rule(aten.matmul, aten.mv, aten.dot)
def matmul(out: Value, a: Value, b: Value, bias: Value | None = None) -> Value:
    require(out.is_float, "PyTorch's products of integers wrap")
    (a, transpose_a), (b, transpose_b) = untransposed(a), untransposed(b)
    return op("MatMul", out, a, b, bias, transpose_a=transpose_a, transpose_b=transpose_b)


@rule(aten.linear)
def linear(out: Value, x: Value, weight: Value, bias: Value | None) -> Value:
    return matmul(out, x, permute(weight, range(weight.rank)[::-1]), bias)


@rule(aten.mm.default, aten.bmm.default)
def flattened_matmul(out: Value, a: Value, b: Value, bias: Value | None = None) -> Value:
    """PyTorch flattens the batch of a matmul. Undoing that spares the kernel its divisions."""
    whole_a, whole_b = a.source("StaticReshape"), b.source("StaticReshape")
    if bias is None or bias.rank <= 1:
        if out.rank == 2 and whole_a.rank > 2 and whole_a.shape[-1] == a.shape[-1]:
            whole = out.shaped((*whole_a.shape[:-1], out.shape[-1]))
            return reshape(matmul(whole, whole_a, b, bias), out.shape)
        keeps_matrices = (whole_a.shape[-2:], whole_b.shape[-2:]) == (a.shape[1:], b.shape[1:])
        if out.rank == 3 and keeps_matrices and whole_a.shape[:-2] == whole_b.shape[:-2]:
            whole = out.shaped(whole_a.shape[:-2] + out.shape[1:])
            return reshape(matmul(whole, whole_a, whole_b, bias), out.shape)
    return matmul(out, a, b, bias)


@rule(aten.addmm.default, aten.baddbmm.default)
def addmm(out: Value, bias: Value, a: Value, b: Value, beta: float, alpha: float) -> Value:
    if alpha == 1:
        return flattened_matmul(out, a, b, scaled(bias, beta) if beta else None)
    product = scaled(flattened_matmul(wide(out), a, b), alpha)
    return cast(binary("Add", product, scaled(bias, beta)) if beta else product, out.dtype)


def product_of(a: Value, b: Value, like: Value) -> Value:
    """a @ b for matrices with batches that broadcast, in the type of `like`."""
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    return matmul(like.shaped((*batch, a.shape[-2], b.shape[-1])), a, b)


def transposed(x: Value) -> Value:
    return permute(x, swapped(x.rank))
