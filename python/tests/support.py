"""What the tests share."""

import dataclasses
from collections.abc import Callable
from typing import Any

import clgen
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

OFFLOAD_ALL: dict[str, Any] = {"offload_all": True}


def compiled(model: Callable[..., Any], dynamic: bool | None = None, **options: Any) -> Any:
    """Runs on the device however small the model is."""
    return torch.compile(model, backend="clgen", dynamic=dynamic, options=OFFLOAD_ALL | options)


def assert_same(actual: Any, expected: Any, atol: float = 1e-5) -> None:
    """In values, shapes, types, and the strides that matter."""
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=atol)
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if isinstance(ours, Tensor) and ours.numel():
            longer = [dim for dim, size in enumerate(ours.shape) if size > 1]
            assert [ours.stride(dim) for dim in longer] == [theirs.stride(dim) for dim in longer]


class Counting:
    """Its attributes are clgen's statistics since it was made."""

    def __init__(self) -> None:
        self._before = dataclasses.asdict(clgen.statistics())

    def __getattr__(self, name: str) -> int:
        return int(getattr(clgen.statistics(), name) - self._before[name])


def small_cnn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 8, 3, stride=2, groups=2),
        nn.Hardswish(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 5),
    )


class SmallTransformer(nn.Module):
    """One causal layer. Given a cache of keys and values, it continues from there."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(50, 16), nn.Embedding(100, 16)
        self.norm, self.project = nn.LayerNorm(16), nn.Linear(16, 48)
        self.feed = nn.Sequential(nn.RMSNorm(16), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))

    def forward(self, tokens: Tensor, cache: Tensor | None = None) -> tuple[Tensor, Tensor]:
        batch, length = tokens.shape
        is_first, past = (True, 0) if cache is None else (False, cache.shape[-2])
        x = self.tokens(tokens) + self.positions(torch.arange(past, past + length))
        heads = self.project(self.norm(x)).view(batch, length, 3, 2, 8).permute(2, 0, 3, 1, 4)
        cache = heads[1:].contiguous() if cache is None else torch.cat([cache, heads[1:]], -2)
        attended = F.scaled_dot_product_attention(heads[0], cache[0], cache[1], is_causal=is_first)
        x = x + attended.transpose(1, 2).flatten(2)
        return F.linear(x + self.feed(x), self.tokens.weight), cache
