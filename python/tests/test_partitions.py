"""What runs where, and what the caller sees of it."""

from collections.abc import Callable
from typing import Any

import clgen
import pytest
import torch
import torch.nn.functional as F
from support import OFFLOAD_ALL, Counting, assert_same, compiled
from torch import Tensor


def test_a_tensor_between_partitions_stays_on_the_device() -> None:
    def function(x: Tensor, w: Tensor) -> Tensor:
        y = x @ w
        return y * y.sum(-1, keepdim=True).sort(0).values

    x, w = torch.randn(32, 16), torch.randn(16, 64)
    explanation = clgen.explain(function, x, w, options=OFFLOAD_ALL)
    assert explanation.partitions == [
        ["aten.mm.default", "aten.sum.dim_IntList"],
        ["aten.mul.Tensor"],
    ]
    assert "fallback sort (aten.sort.default): clgen has no such op" in str(explanation)
    counts = Counting()
    assert_same(compiled(function)(x, w), function(x, w), atol=1e-4)
    assert counts.executions == 2
    assert counts.downloaded_bytes == (32 + 32 * 64) * 4  # the sums and the result, but not y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: (x + 1).double().exp().float() * 2, "float64"),
        (lambda x: x.to(torch.uint8) * 77, "wrap"),
        (lambda x: (x + 1).as_strided((2, 2), (3, 1), 1) * 2, "in memory"),
        (lambda x: F.dropout(x + 1) + torch.rand(4) * torch.randn(4, 1), "random"),
        (lambda x: (x * 2).sum().gather(0, x[0, 0].long() * 0), "GatherElements"),
    ],
)
def test_pytorch_runs_the_rest(function: Callable[[Tensor], Tensor], reason: str) -> None:
    x = torch.rand(4, 4) * 9
    assert reason in str(clgen.explain(function, x, options=OFFLOAD_ALL))
    torch.manual_seed(1)
    expected = function(x)
    torch.manual_seed(1)
    assert_same(compiled(function)(x), expected)


def test_a_small_partition_stays_with_pytorch() -> None:
    def function(x: Tensor) -> Tensor:
        return (x.t() + 1).sort().values @ x

    x, counts = torch.randn(64, 64), Counting()
    explanation = clgen.explain(function, x)
    assert explanation.partitions == [["aten.mm.default"]]
    assert [each.name for each in explanation.fallbacks if "too small" in each.reason] == ["add"]
    assert_same(torch.compile(function, backend="clgen")(x), function(x), atol=1e-4)
    assert counts.executions == 1


def test_results_keep_their_strides_and_aliasing() -> None:
    def function(x: Tensor) -> tuple[Any, ...]:
        y = x.t() * 2
        return y, y[1:], y, x[:, 1], (x + 1)[:, ::2], x.sum(0).expand(2, -1), x.clone(), x[:0] + 1

    x = torch.randn(6, 10)[:, 1:9]
    results = compiled(function)(x)
    assert_same(results, function(x))
    y, part, again, column, *_, copy, _ = results
    assert (again is y, part.data_ptr(), column.data_ptr()) == (
        True,
        y[1].data_ptr(),
        x[:, 1].data_ptr(),
    )
    assert copy.data_ptr() != x.data_ptr()


def test_inputs_are_updated_in_place_even_if_they_overlap() -> None:
    def function(a: Tensor, b: Tensor) -> Tensor:
        a.mul_(2)
        return a + b

    ours, theirs = torch.arange(9.0), torch.arange(9.0)
    assert_same(compiled(function)(ours[:6], ours[3:]), function(theirs[:6], theirs[3:]))
    assert_same(ours, theirs)


def test_an_index_out_of_range_is_an_error_and_nothing_more() -> None:
    table, fast = torch.randn(5, 4), compiled(lambda at, table: F.embedding(at, table))
    for index in (5, -1, 2**40):
        with pytest.raises(IndexError, match=r"embedding.*out of range"):
            fast(torch.tensor([0, index]), table)
    assert_same(fast(torch.tensor([4, 0]), table), table[[4, 0]])


def test_each_index_is_checked_against_its_own_dimension() -> None:
    fast = compiled(lambda x, rows, columns: x[rows, columns])
    with pytest.raises(IndexError, match="out of range"):
        fast(torch.randn(5, 4), torch.tensor([0, 0]), torch.tensor([1, 4]))


def test_mixed_devices_are_an_error() -> None:
    with pytest.raises(Exception, match=r"mixed devices \(cpu, meta\)"):
        compiled(lambda a, b: (a + 1, b + 1))(torch.ones(2), torch.ones(2, device="meta"))


def test_a_result_on_another_device_comes_from_pytorch() -> None:
    assert compiled(lambda x: torch.ones_like(x, device="meta") + 1)(torch.ones(2)).is_meta


def test_a_new_image_size_compiles_once() -> None:
    fast, counts = compiled(lambda x: F.avg_pool2d(x, 2), dynamic=True), Counting()
    for batch, size in ((2, 8), (4, 10), (5, 8), (6, 10)):
        x = torch.randn(batch, 3, size, size)
        assert_same(fast(x), F.avg_pool2d(x, 2))
    assert counts.compilations == 2


def test_a_size_past_the_bound_gets_a_larger_one() -> None:
    def function(x: Tensor) -> Tensor:
        rows = x.shape[0]
        return torch.cat([x[1:], x[-1:] * rows, torch.ones(rows + 2, 3)]).softmax(0)

    fast, counts = compiled(function), Counting()
    for rows, compilations in ((5, 1), (256, 1), (257, 2), (512, 2), (9, 2)):
        x = torch.randn(rows, 3)
        torch._dynamo.mark_dynamic(x, 0)
        assert_same(fast(x), function(x))
        assert counts.compilations == compilations


def test_lengths_that_are_equal_share_an_extent() -> None:
    def function(parts: list[Tensor]) -> Tensor:
        return torch.cat(parts).sum()

    fast, counts = compiled(function), Counting()
    for lengths, compilations in (([3] * 9, 1), ([5] * 9, 1), ([5] * 8 + [6], 2)):
        parts = [torch.randn(length) for length in lengths]
        for part in parts:
            torch._dynamo.mark_dynamic(part, 0)
        assert_same(fast(parts), function(parts))
        assert counts.compilations == compilations


def test_a_position_given_at_run_time_may_count_from_the_end() -> None:
    def function(x: Tensor, count: int) -> Tensor:
        return x[-count:] + x[-count]

    fast, x = compiled(function, dynamic=True), torch.randn(8)
    for count in (3, 4):
        assert_same(fast(x, count), function(x, count))


def test_a_slice_may_start_before_the_beginning() -> None:
    def function(x: Tensor, start: int) -> tuple[Tensor, Tensor]:
        return x[-20::2] + 1, x[start::2] + 1

    fast = compiled(function, dynamic=True)
    for length, start in ((8, -20), (9, -11), (25, -5)):
        x = torch.randn(length)
        assert_same(fast(x, start), function(x, start))


def test_narrowing_casts_wrap() -> None:
    def function(longs: Tensor, floats: Tensor) -> tuple[Tensor, ...]:
        return longs.int(), floats.to(torch.uint8), floats.to(torch.int8)

    longs = torch.tensor([2**31 + 5, -(2**31) - 1, 2**63 - 1, -(2**63), 2**31 - 1, -7])
    floats, counts = torch.tensor([-1, 256, 300, -129.5, 127.9, 128]), Counting()
    assert [each.tolist() for each in compiled(function)(longs, floats)] == [
        [-(2**31) + 5, 2**31 - 1, -1, 0, 2**31 - 1, -7],
        [255, 0, 44, 127, 127, 128],
        [-1, 0, 44, 127, 127, -128],
    ]
    assert counts.fallbacks == 0
