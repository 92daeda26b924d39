"""Small whole models: inference, training and generation."""

import copy
from collections.abc import Callable
from typing import Any

import clgen
import pytest
import torch
import torch.nn.functional as F
from support import Counting, SmallTransformer, assert_same, compiled, small_cnn
from torch import Tensor, nn


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@torch.no_grad()
def test_cnn_is_one_partition_for_every_batch_size(layout: torch.memory_format) -> None:
    model = small_cnn().eval()
    fast, counts = torch.compile(model, backend="clgen"), Counting()
    for batch in (4, 2, 7, 13):
        x = torch.randn(batch, 3, 12, 12).contiguous(memory_format=layout)
        assert_same(fast(x), model(x))
    assert (counts.compilations, counts.executions) == (2, 4)  # the first call's size is fixed


@torch.no_grad()
def test_half_precision_is_as_accurate_as_eager() -> None:
    model, x = small_cnn().eval(), torch.randn(16, 3, 12, 12)
    exact = model(x)
    ours, theirs = (each(x.half()) for each in (compiled(model.half()), model))
    assert ours.dtype == torch.float16
    assert (ours - exact).norm() <= 2 * (theirs - exact).norm()


@torch.no_grad()
def test_batch_and_length_are_both_open() -> None:
    model = SmallTransformer().eval()
    fast, counts = compiled(model, dynamic=True), Counting()
    for shape in ((3, 7), (2, 19), (5, 100)):
        tokens = torch.randint(50, shape)
        assert_same(fast(tokens), model(tokens))
    assert (counts.compilations, counts.executions) == (1, 3)


def generate(model: Callable[..., Any], count: int) -> list[int]:
    tokens, cache, made = torch.tensor([[1, 2, 3]]), None, []
    for _ in range(count):
        logits, cache = model(tokens, cache)
        tokens = logits[:, -1:].argsort()[..., -2]  # the likeliest would only repeat itself
        made.append(int(tokens))
    return made


@torch.no_grad()
def test_generation_keeps_a_growing_cache_on_the_device() -> None:
    model, counts = SmallTransformer().eval(), Counting()
    assert generate(compiled(model, keep_outputs=True), 64) == generate(model, 64)
    assert (counts.compilations, counts.executions) == (3, 64)
    assert counts.downloaded_bytes < 100 * 50 * 4  # the logits, and the first two small caches


def losses(model: nn.Module, run: Callable[..., Any], x: Tensor, labels: Tensor) -> Tensor:
    optimizer, history = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5), []
    for _ in range(20):
        optimizer.zero_grad()
        loss = run(model, x, labels)
        loss.backward()
        optimizer.step()
        history.append(loss.detach())
    return torch.stack(history)


def cross_entropy(model: nn.Module, x: Tensor, labels: Tensor) -> Tensor:
    logits = model(x) if x.is_floating_point() else model(x)[0]
    return F.cross_entropy(logits.flatten(0, -2), labels.flatten())


@pytest.mark.parametrize("kind", ["cnn", "transformer"])
def test_training_has_eagers_losses(kind: str) -> None:
    if kind == "cnn":
        model, x, labels = small_cnn(), torch.randn(8, 3, 12, 12), torch.randint(5, (8,))
    else:
        model, x, labels = SmallTransformer(), torch.randint(50, (4, 9)), torch.randint(50, (4, 9))
    assert not clgen.explain(cross_entropy, copy.deepcopy(model), x, labels).fallbacks
    twin, counts = copy.deepcopy(model), Counting()
    ours = losses(twin, torch.compile(cross_entropy, backend="clgen"), x, labels)
    assert (counts.compilations, counts.executions) == (2, 40)
    assert ours[-1] < ours[0]
    assert_same(ours, losses(model, cross_entropy, x, labels))
    assert_same(twin.state_dict(), model.state_dict(), atol=1e-4)


def test_gradients_of_any_length_come_from_one_compile() -> None:
    model = SmallTransformer()
    fast, counts = compiled(cross_entropy, dynamic=True), Counting()
    for shape in ((4, 9), (3, 5)):
        x, labels = torch.randint(50, shape), torch.randint(50, shape)
        ours, theirs = (
            torch.autograd.grad(loss(model, x, labels), list(model.parameters()))
            for loss in (fast, cross_entropy)
        )
        assert_same(ours, theirs)
    assert (counts.compilations, counts.executions) == (2, 4)
