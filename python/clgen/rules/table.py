"""The table from ATen ops to the rules that build them from clgen's ops.

A rule takes a description of the result (or a list of them), and then every argument in the order
of the op's schema, with tensors as values. It returns the result, or raises UnsupportedError.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

aten = torch.ops.aten
prims = torch.ops.prims
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    build: Callable[..., Any]
    symbolic: bool  # whether its arguments may be formulas of the run-time extents
    applies: Callable[..., bool] | None  # to these fake arguments; if not, the op is decomposed


RULES: dict[Any, Rule] = {}


def rule(
    *targets: Any, symbolic: bool = False, applies: Callable[..., bool] | None = None
) -> Callable[[Function], Function]:
    """A target is one overload, or an op with all its overloads."""

    def register(build: Function) -> Function:
        RULES.update(dict.fromkeys(targets, Rule(build, symbolic, applies)))
        return build

    return register


def find_rule(target: Any) -> Rule | None:
    if not isinstance(target, torch._ops.OpOverload) or target._schema.is_mutable:
        return None
    return RULES.get(target) or RULES.get(target.overloadpacket)
