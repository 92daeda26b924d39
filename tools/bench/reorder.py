#!/usr/bin/env python3
"""Checks random reorders bit for bit, and times them beside a plain copy and torch.compile."""

import argparse
import ctypes
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_char, c_int, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from pathlib import Path

import pytorch_peer
import torch
from library import LIBRARIES, START, ClgenError, Device
from measuring import Method, WrongResult
from reorder_cases import Reorder, Side, converted, draw_reorders
from torch import Tensor
from workload import Function

MAX_RANK = 12
FORMAT_LAYOUT = 2


class Description(ctypes.Structure):
    _fields_ = (
        ("id", c_uint64),
        ("type", c_int),
        ("property", c_int),
        ("rank", c_int),
        ("dims", c_int64 * MAX_RANK),
        ("extents", c_int * MAX_RANK),
        ("layout", c_int),
        ("strides", c_int64 * MAX_RANK),
        ("format", c_char * 64),
    )


class ReorderInfo(ctypes.Structure):
    _fields_ = (("tensors", Description * 2), ("quantizations", c_size_t * 8))


@cache
def open_device(libraries: Path) -> Device:
    return Device(libraries.resolve() / "libclgen.so", None)


def describe(device: Device, shape: tuple[int, ...], side: Side) -> Description:
    dtype = c_int()
    device.require(device.api.clgen_dtype_parse(side.dtype.encode(), byref(dtype)))
    return Description(
        type=dtype, rank=len(shape), dims=shape, layout=FORMAT_LAYOUT, format=side.tag.encode()
    )


@contextmanager
def created(device: Device, case: Reorder) -> Iterator[c_void_p]:
    sides = tuple(describe(device, case.shape, side) for side in (case.source, case.result))
    info, handle = ReorderInfo(sides), c_void_p()
    device.require(device.api.clgen_reorder_create(device.handle, byref(info), byref(handle)))
    try:
        yield handle
    finally:
        device.api.clgen_reorder_destroy(handle)


def permutation_of(case: Reorder, values: Tensor) -> tuple[Function, Tensor]:
    """The case for PyTorch, and its argument."""
    order = [case.source.order.index(axis) for axis in case.result.order]
    return lambda x: x.permute(order).contiguous(), values.permute(case.source.order).contiguous()


def fill_caches(libraries: Path, with_peer: Sequence[Reorder], case: Reorder) -> None:
    device = open_device(libraries)
    with created(device, case):
        if case in with_peer:
            values = case.draw_values("cuda" if device.is_gpu else "cpu")
            function, argument = permutation_of(case, values)
            pytorch_peer.compiled(function)(argument)


class Bench:
    """Two buffers that serve every case."""

    def __init__(self, device: Device, size: int, seconds: float) -> None:
        self.device, self.api = device, device.api
        self.method = Method("cuda" if device.is_gpu else "cpu", seconds, 0)
        self.source, self.result = c_void_p(), c_void_p()
        for buffer in (self.source, self.result):
            device.require(
                self.api.clgen_buffer_create(device.handle, c_size_t(size), byref(buffer))
            )
        self.host = torch.empty(size, dtype=torch.uint8, pin_memory=device.is_gpu)

    def microseconds(self, enqueue: Callable[[], int]) -> float:
        require, handle = self.device.require, self.device.handle
        return self.method.microseconds(
            lambda: require(enqueue()), lambda: require(self.api.clgen_device_wait(handle))
        )

    def copy_rate(self, size: int) -> float:
        """Bytes read and written in a microsecond, by the faster of OpenCL's and PyTorch's copy."""
        opencl = self.microseconds(
            partial(
                self.api.clgen_buffer_copy, self.result, START, self.source, START, c_size_t(size)
            )
        )
        data = torch.randn(size // 4, device=self.method.torch_device)
        return (
            2 * size / min(opencl, pytorch_peer.time_function(self.method, torch.clone, [[data]]))
        )

    def execute(self, reorder: c_void_p) -> int:
        return int(self.api.clgen_reorder_execute(reorder, self.source, START, self.result, START))

    def check(self, case: Reorder, reorder: c_void_p, values: Tensor) -> None:
        require, host = self.device.require, c_void_p(self.host.data_ptr())
        image = case.source.image(values)
        self.host[: len(image)].copy_(image)
        require(self.api.clgen_buffer_write(self.source, START, host, c_size_t(len(image))))
        expected = case.result.image(converted(values, case.result.dtype))
        size = c_size_t(len(expected))
        require(self.api.clgen_buffer_fill(self.result, START, 0xFF, size))
        require(self.execute(reorder))
        require(self.api.clgen_buffer_read(self.result, START, host, size))
        if wrong := int((self.host[: len(expected)].to(expected.device) != expected).sum()):
            raise WrongResult(f"{case.name}: {wrong} of {len(expected)} bytes are wrong")

    def time_clgen(self, case: Reorder, values: Tensor) -> float:
        with created(self.device, case) as reorder:
            self.check(case, reorder, values)
            return self.microseconds(partial(self.execute, reorder))

    def time_peer(self, case: Reorder, values: Tensor) -> float:
        function, argument = permutation_of(case, values)
        return pytorch_peer.time_function(
            self.method, pytorch_peer.compiled(function), [[argument]]
        )


def print_summary(label: str, ratios: Sequence[float]) -> None:
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{label}, {len(ratios)} cases: geometric mean {mean:.3f}, worst {min(ratios):.3f}")


def run(options: argparse.Namespace) -> None:
    least_bytes = int(options.megabytes * 1e6)
    cases = draw_reorders(options.seed, options.cases, least_bytes)
    with_peer = [case for case in cases if case.is_permutation][: options.peers]
    device = open_device(options.libraries)
    if device.is_gpu and not torch.cuda.is_available():
        raise ClgenError(f"clgen would run on {device.name}, but PyTorch sees no GPU")
    if (workers := len(os.sched_getaffinity(0)) - 2) > 1:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            slowest_first = sorted(cases, key=lambda case: case not in with_peer)
            list(pool.map(partial(fill_caches, options.libraries, with_peer), slowest_first))
    bench = Bench(device, 2 * least_bytes, options.seconds)
    pytorch_peer.configure(bench.method.torch_device)
    torch.manual_seed(options.seed)
    rate = bench.copy_rate(least_bytes)
    print(f"{device.name} ({'GPU' if device.is_gpu else 'not a GPU'}), driver {device.driver}")
    print(f"a copy moves {rate / 1e6:.3f} TB/s\n{'case':64} clgen us  of copy  torch.compile us")
    shares, speedups = [], []
    for case in cases:
        values = case.draw_values(bench.method.torch_device)
        time = bench.time_clgen(case, values)
        shares.append(case.bytes / time / rate)
        row = f"{case.name:64} {time:8.1f} {shares[-1]:8.3f}"
        if case in with_peer:
            speedups.append(bench.time_peer(case, values) / time)
            row += f" {speedups[-1] * time:17.1f}"
        print(row, flush=True)
    print("every result was bit-exact")
    print_summary("share of a copy's bandwidth", shares)
    print_summary("speed over torch.compile", speedups)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="draws the cases (default 0)")
    add("--cases", type=int, default=100, help="how many (default 100)")
    add(
        "--megabytes", type=float, default=200, help="least size of the larger tensor (default 200)"
    )
    add("--seconds", type=float, default=0.03, help="to time each side of a case (default 0.03)")
    add("--peers", type=int, help="permutations to time with torch.compile (default: all)")
    add("--libraries", type=Path, default=LIBRARIES, metavar="FOLDER", help="default: build/.libs")
    return parser.parse_args()


if __name__ == "__main__":
    try:
        run(parse_options())
    except (ClgenError, OSError, WrongResult) as failure:
        sys.exit(f"reorder.py: {failure}")
