"""Weights and tensors that stay on the device."""

import copy
import gc
import pickle
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import clgen
import numpy as np
import pytest
import torch
from support import Counting, assert_same, compiled
from torch import Tensor, nn

EDITS: dict[str, Callable[[nn.Linear], Any]] = {
    "in place": lambda model: model.weight.detach().mul_(2),
    "one element through .data": lambda model: model.weight.data[3, 5].add_(1),
    "through NumPy": lambda model: model.weight.detach().numpy().put(7, 9),
    "new data": lambda model: setattr(model.weight, "data", torch.randn(32, 32)),
    "new parameter": lambda model: setattr(model, "bias", nn.Parameter(torch.randn(32))),
    "state dict": lambda model: model.load_state_dict(nn.Linear(32, 32).state_dict()),
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_weights_go_once_and_again_when_they_change(mode: Callable[[], Any]) -> None:
    model, x = nn.Linear(32, 32), torch.randn(4, 32)
    fast = compiled(model)
    for name, edit in EDITS.items():
        edit(model)
        with mode():
            assert_same(fast(x), model(x))
            counts = Counting()
            fast(x)
        assert (counts.uploaded_bytes, counts.preparations) == (x.nbytes, 0), name


@torch.no_grad()
def test_a_change_to_memory_that_pytorch_does_not_own_is_noticed() -> None:
    values, model, x = np.ones((32, 32), np.float32), nn.Linear(32, 32), torch.randn(4, 32)
    model.weight = nn.Parameter(torch.from_numpy(values))
    fast = compiled(model)
    fast(x)
    values.fill(2)
    assert_same(fast(x), model(x))
    model.weight[3, 5] += 1
    assert_same(fast(x), model(x))


@torch.no_grad()
def test_a_change_through_a_dlpack_alias_is_noticed() -> None:
    model, x = nn.Linear(32, 32), torch.randn(4, 32)
    alias, fast = torch.from_dlpack(model.weight.detach()), compiled(model)
    fast(x)
    alias.mul_(2)
    assert_same(fast(x), model(x))


@torch.no_grad()
def test_two_graphs_both_notice_a_change() -> None:
    model, x = nn.Linear(32, 32), torch.randn(4, 32)
    first, second = compiled(lambda x: model(x)), compiled(lambda x: model(x).relu())
    for _ in range(2):
        assert_same((first(x), second(x)), (model(x), model(x).relu()))
        model.bias.data.add_(1)


@torch.no_grad()
def test_models_of_one_class_keep_their_own_weights() -> None:
    models, x = [nn.Linear(32, 32), nn.Linear(32, 32)], torch.randn(4, 32)
    fast, counts = compiled(lambda model, x: model(x)), Counting()
    for index in (0, 1, 0, 1):
        assert_same(fast(models[index], x), models[index](x))
    assert (counts.compilations, counts.preparations) == (1, 2)
    memory = weakref.ref(models.pop().weight.untyped_storage())
    gc.collect()
    assert memory() is None


@torch.no_grad()
def test_weights_that_share_a_storage_are_told_apart() -> None:
    fast, x = compiled(lambda model, x: model(x)), torch.randn(4, 32)
    for part in torch.randn(2, 32, 32):
        model = nn.Linear(32, 32, bias=False)
        model.weight = nn.Parameter(part)
        assert_same(fast(model, x), model(x))


def test_threads_share_a_compiled_model() -> None:
    model, inputs = nn.Linear(32, 32).requires_grad_(False), [torch.randn(4, 32) for _ in range(64)]
    fast = compiled(model)
    fast(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(fast, inputs)), list(map(model, inputs)))


def step(cache: Tensor, position: Tensor, row: Tensor) -> Tensor:
    cache.index_copy_(0, position, row)
    return cache.sum(0)


def test_a_cache_is_updated_on_the_device() -> None:
    expected = torch.zeros(100, 8)
    cache, fast, counts = clgen.to_device(expected), compiled(step), Counting()
    for position in torch.arange(5).view(5, 1):
        row = torch.randn(1, 8)
        assert_same(fast(cache, position, row), step(expected, position, row))
    assert counts.uploaded_bytes == expected.nbytes + 5 * (8 + row.nbytes)
    assert counts.downloaded_bytes == 5 * row.nbytes
    assert cache.shape == (100, 8)
    assert counts.downloaded_bytes < expected.nbytes

    cache[50], expected[50] = 1, 1  # an eager update sees the values, and is seen
    assert_same(fast(cache, position, row), step(expected, position, row))
    assert cache.tolist() == expected.tolist()


def test_a_view_of_a_cache_stays_true() -> None:
    expected = torch.zeros(4, 8)
    cache, fast = clgen.to_device(expected), compiled(step)
    view = cache[0]
    for position in torch.arange(3).view(3, 1):
        row = torch.randn(1, 8)
        assert_same(fast(cache, position, row), step(expected, position, row))
        assert_same(view, expected[0])
        view += 1
        expected[0] += 1
    assert cache.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "use", [Tensor.clone, Tensor.numpy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_kept_output_comes_to_the_host_when_it_is_used(use: Callable[[Tensor], Any]) -> None:
    fast = compiled(lambda x: x + 1, keep_outputs=True)
    fast(fast(torch.zeros(3)))  # compiling looks at the values
    counts = Counting()
    first = fast(torch.zeros(3))
    last = fast(fast(first))
    assert isinstance(last, clgen.DeviceTensor)
    assert (counts.uploaded_bytes, counts.downloaded_bytes) == (12, 0)
    assert (use(first).tolist(), use(last).tolist()) == ([1] * 3, [3] * 3)


def test_a_kept_output_survives_a_graph_break() -> None:
    def function(x: Tensor) -> Tensor:
        y = x + 1
        return y * sum(y.tolist()) if y[0] > 0 else y.nonzero()

    fast = compiled(function, keep_outputs=True)
    for x in torch.tensor([[1.0, 2], [3, 4], [-2, -1], [-1, 5], [5, 6]]):
        assert fast(x).tolist() == function(x).tolist()


@pytest.mark.parametrize(
    "change",
    [
        Tensor.t_,
        lambda x: x.unsqueeze_(0),
        lambda x: x.as_strided_((2, 2), (3, 1), 1),
        lambda x: setattr(x, "data", torch.ones(3, 3)),
    ],
)
def test_a_tensor_may_get_another_layout_or_other_memory(change: Callable[[Tensor], Any]) -> None:
    def function(x: Tensor) -> Tensor:
        return x.mul_(2) + 1

    expected = torch.arange(9.0).view(3, 3)
    kept, fast = clgen.to_device(expected), compiled(function, dynamic=False)
    assert_same(fast(kept), function(expected))
    change(kept)
    change(expected)
    assert_same(fast(kept), function(expected))
    assert kept.tolist() == expected.tolist()
