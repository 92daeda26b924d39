"""Spells each op of an FX graph as calls of ops in the table, through PyTorch's decompositions.

The graph itself is left alone. So an op that cannot be spelled falls back whole and under its own
name, and results keep the strides that the original op gives them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg
from torch.utils._python_dispatch import TorchDispatchMode

from .rules import find_rule
from .values import UnsupportedError, require

aten = torch.ops.aten


@dataclass(frozen=True)
class Call:
    """Tensors here are fake ones, told apart by their identity."""

    target: Any
    arguments: list[Any]  # all of them, in the order of the schema
    result: Any


@dataclass(frozen=True)
class Expansion:
    calls: list[Call]
    result: Any


def all_arguments(target: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    yield from args
    for parameter in target._schema.arguments[len(args) :]:
        yield kwargs.get(parameter.name, parameter.default_value)


def table_call(target: Any, args: Any, kwargs: Any) -> list[Any] | None:
    """All the arguments, if the table has a rule for this call."""
    rule = find_rule(target)
    arguments = list(all_arguments(target, args, kwargs))
    return arguments if rule and (not rule.applies or rule.applies(*arguments)) else None


def as_strided(x: Any, shape: Any, strides: Any, offset: Any = None) -> Any:
    """Pooling uses it only to choose the strides of dimensions of length 1."""
    same = [len(shape) == x.dim(), offset is None or offset == x.storage_offset()]
    for size, stride, old_size, old_stride in zip(
        shape, strides, x.shape, x.stride(), strict=False
    ):
        same += [size == old_size, statically_known_true(size == 1) or stride == old_stride]
    require(all(map(statically_known_true, same)), "it depends on where elements lie in memory")
    return aten.alias(x)


def native_batch_norm(x: Any, *rest: Any) -> Any:
    *parameters, training, momentum, epsilon = rest
    if training:
        return decomposition_table[aten.native_batch_norm.default](x, *rest)
    return aten._native_batch_norm_legit_no_training(x, *parameters, momentum, epsilon)


OWN_DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.as_strided.default: as_strided,
    aten.native_batch_norm.default: native_batch_norm,
}


def decomposition_of(target: Any) -> Callable[..., Any] | None:
    own = OWN_DECOMPOSITIONS.get(target)
    composite = target.decompose if target._can_decompose() else None
    return own or composite or decomposition_table.get(target) or getattr(target, "impl_aten", None)


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Call] = []
        self._open: list[Any] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace == "prim":  # a question about a tensor, such as its device
            return func(*args, **kwargs)
        if arguments := table_call(func, args, kwargs):
            result = func(*args, **kwargs)
            self.calls.append(Call(func, arguments, result))
            return result
        # A composite op, such as an LSTM, may be random only in parts that it does not use.
        is_random = torch.Tag.nondeterministic_seeded in func.tags and not func._can_decompose()
        require(not is_random, "it has to draw PyTorch's random numbers")
        decompose = (
            None if func._schema.is_mutable or func in self._open else decomposition_of(func)
        )
        result = NotImplemented
        if decompose:
            self._open.append(func)
            with self:
                result = decompose(*args, **kwargs)
            self._open.pop()
        require(result is not NotImplemented, f"clgen has no {func if self._open else 'such op'}")
        return result


def example(node: Node) -> Any:
    return node.meta.get("val")


def expand(node: Node) -> Expansion:
    """Decompositions may add guards on sizes, so this has to run while PyTorch compiles."""
    target = node.target
    require(isinstance(target, torch._ops.OpOverload), "it is not an ATen op")
    args, kwargs = map_arg((node.args, node.kwargs), example)
    if arguments := table_call(target, args, kwargs):
        call = Call(target, arguments, example(node))
        return Expansion([call], call.result)
    recorder = Recorder()
    fake_mode = detect_fake_mode([args, kwargs, example(node)])
    require(fake_mode, "it involves no tensor")
    assert fake_mode
    try:
        with torch.no_grad(), torch._C._DisableAutocast(), fake_mode, enable_python_dispatcher():
            result = recorder.__torch_dispatch__(target, (), args, kwargs)
    except (RuntimeError, AssertionError, TypeError, ValueError, IndexError) as error:
        raise UnsupportedError(f"its decomposition failed: {error}".splitlines()[0]) from error
    return Expansion(recorder.calls, result)
