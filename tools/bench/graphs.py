"""Builds graphs in oneDNN's JSON form, and random values for their inputs."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Attribute = bool | int | float | str | list[int]

TORCH_TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8_e4m3": torch.float8_e4m3fn,
    "s8": torch.int8,
    "s4": torch.int8,
}
ATTRIBUTE_TYPES = {bool: "bool", int: "s64", float: "f32", str: "string", list: "s64[]"}
CHANNELS_LAST = (0, 2, 3, 1)


@dataclass(frozen=True)
class Value:
    """A dense logical tensor."""

    id: int
    dtype: str
    shape: tuple[int, ...]
    order: tuple[int, ...] = ()  # the axes in memory, outermost first; empty for row-major
    constant: bool = False
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def strides(self) -> list[int]:
        strides = [0] * len(self.shape)
        stride = 1
        for axis in reversed(self.order or range(len(self.shape))):
            strides[axis] = stride
            stride *= self.shape[axis]
        return strides

    @property
    def bytes(self) -> int:
        elements = math.prod(self.shape)
        if self.dtype == "s4":
            return (elements + 1) // 2
        return elements * int(TORCH_TYPES[self.dtype].itemsize)

    def empty(self, device: str) -> Tensor:
        dtype = TORCH_TYPES[self.dtype]
        return torch.empty_strided(self.shape, self.strides, dtype=dtype, device=device)

    def draw(self, device: str) -> Tensor:
        if self.dtype in ("s8", "s4"):
            limit = 128 if self.dtype == "s8" else 8
            return self.empty(device).random_(-limit, limit)
        normal = torch.empty(self.shape, device=device).normal_(self.mean, self.deviation)
        return self.empty(device).copy_(normal)

    def describe(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "dtype": self.dtype,
            "shape": self.shape,
            "stride": self.strides,
            "layout_type": "strided",
            "property_type": "constant" if self.constant else "variable",
        }


class Graph:
    """Inputs and outputs are kept in the order in which they were made."""

    def __init__(self, fpmath_mode: str = "strict") -> None:
        self.fpmath_mode = fpmath_mode
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        self._ops: list[dict[str, Any]] = []

    def _next_id(self) -> int:
        return len(self.inputs) + len(self._ops)

    def input(self, dtype: str, shape: Sequence[int], **details: Any) -> Value:
        self.inputs.append(Value(self._next_id(), dtype, tuple(shape), **details))
        return self.inputs[-1]

    def op(
        self,
        kind: str,
        *inputs: Value,
        attributes: dict[str, Attribute] | None = None,
        shape: Sequence[int] | None = None,
        dtype: str | None = None,
    ) -> Value:
        """The result has the first input's layout, and by default its shape and type."""
        first = inputs[0]
        shape = first.shape if shape is None else tuple(shape)
        order = first.order if len(shape) == len(first.shape) else ()
        result = Value(self._next_id(), dtype or first.dtype, shape, order)
        self._ops.append(
            {
                "id": len(self._ops),
                "name": f"{kind.lower()}_{len(self._ops)}",
                "kind": kind,
                "attrs": {
                    name: {
                        "type": ATTRIBUTE_TYPES[type(value)],
                        "value": int(value) if isinstance(value, bool) else value,
                    }
                    for name, value in (attributes or {}).items()
                },
                "inputs": [value.describe() for value in inputs],
                "outputs": [result.describe()],
            }
        )
        self.outputs = [value for value in self.outputs if value not in inputs] + [result]
        return result

    @property
    def bytes(self) -> int:
        """The least that an execution has to move."""
        return sum(value.bytes for value in self.inputs + self.outputs)

    def to_json(self) -> str:
        document = {
            "version": "3.0.0",
            "engine_kind": "gpu",
            "fpmath_mode": self.fpmath_mode,
            "graph": self._ops,
        }
        return json.dumps(document, indent=1)
