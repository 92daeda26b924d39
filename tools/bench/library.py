"""The part of clgen's C API that the benchmark needs, through ctypes."""

import ctypes
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import torch
from graphs import Graph, Value
from torch import Tensor

LIBRARIES = Path(__file__).resolve().parents[2] / "build" / ".libs"
ALIGNMENT = 256
FUSION_POLICY = 0
START = c_size_t(0)


class ClgenError(Exception):
    pass


class DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 256),
        ("platform", c_char * 128),
        ("driver", c_char * 128),
        ("is_gpu", ctypes.c_bool),
    )


class CompiledInfo(ctypes.Structure):
    _fields_ = (("ports", c_size_t * 6), ("kernels", c_size_t), ("launches", c_size_t))


class Argument(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("buffer", c_void_p), ("offset", c_size_t), ("scalar", c_void_p))


class LaunchTime(ctypes.Structure):
    _fields_ = (("kernel", c_char_p), ("microseconds", ctypes.c_double))


class Device:
    """The library and its default device, with a target forced on it if one is given."""

    def __init__(self, library: Path, target: str | None) -> None:
        self.api = ctypes.CDLL(str(library))
        self.api.clgen_last_error.restype = c_char_p
        self.api.clgen_device_target.restype = c_char_p
        self.api.clgen_device_describe.restype = POINTER(DeviceInfo)
        self.api.clgen_compiled_describe.restype = POINTER(CompiledInfo)
        self.handle = c_void_p()
        usual = os.environ.pop("CLGEN_TARGET", None)
        if chosen := target or usual:
            os.environ["CLGEN_TARGET"] = chosen
        try:
            self.require(self.api.clgen_device_open(None, byref(self.handle)))
        finally:
            os.environ.pop("CLGEN_TARGET", None)
            if usual:
                os.environ["CLGEN_TARGET"] = usual
        info = self.api.clgen_device_describe(self.handle).contents
        self.name: str = info.name.decode()
        self.driver: str = info.driver.decode()
        self.is_gpu: bool = info.is_gpu
        self.target: str = self.api.clgen_device_target(self.handle).decode()

    def require(self, status: int) -> None:
        if status:
            raise ClgenError(self.api.clgen_last_error().decode(errors="replace"))


def host_image(value: Value, tensor: Tensor) -> Tensor:
    if value.dtype == "s4":
        codes = tensor.view(torch.uint8).flatten()
        return (codes[0::2] & 15 | codes[1::2] << 4).cpu()
    return value.empty("cpu").copy_(tensor)


class Execution(ExitStack):
    """A compiled graph, with several copies of all its tensors, constants included."""

    def __init__(self, device: Device, graph: Graph) -> None:
        super().__init__()
        self._device, self._api, self._graph = device, device.api, graph
        self._buffers: dict[int, c_void_p] = {}
        self._calls: list[tuple[Any, ...]] = []
        self._compiled = self._stream = c_void_p()
        self.places: list[list[Argument]] = []  # for each copy, the inputs and then the outputs
        self.compile_ms = 0.0
        self.launches = 0

    def _create(self, kind: str, function: Any, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self._device.require(function(*arguments, byref(handle)))
        self.callback(getattr(self._api, f"clgen_{kind}_destroy"), handle)
        return handle

    def compile(self) -> None:
        api, text = self._api, self._graph.to_json().encode()
        graph = self._create("graph", api.clgen_graph_parse, text, c_size_t(len(text)))
        partition, count = POINTER(c_char_p)(), c_size_t()
        self._device.require(
            api.clgen_graph_partition(graph, FUSION_POLICY, byref(partition), byref(count))
        )
        if unsupported := partition[0]:
            raise ClgenError(f"unsupported: {unsupported.decode(errors='replace')}")
        if count.value != 1:
            raise ClgenError(f"the graph became {count.value} partitions, not one")
        start = time.perf_counter()
        device = self._device.handle
        self._compiled = self._create("compiled", api.clgen_compile, device, partition, None)
        self.compile_ms = (time.perf_counter() - start) * 1e3
        self.launches = api.clgen_compiled_describe(self._compiled).contents.launches
        self._stream = self._create("stream", api.clgen_stream_create, self._compiled)

    def _upload(self, value: Value, tensor: Tensor, pitch: int, copies: int) -> None:
        api, buffer, size = self._api, self._buffers[value.id], c_size_t(value.bytes)
        image = host_image(value, tensor)
        self._device.require(
            api.clgen_buffer_write(buffer, START, c_void_p(image.data_ptr()), size)
        )
        for copy in range(1, copies):
            offset = c_size_t(copy * pitch)
            self._device.require(api.clgen_buffer_copy(buffer, offset, buffer, START, size))

    def load(self, inputs: Sequence[Tensor], copies: int) -> None:
        api, graph = self._api, self._graph
        pitches = {v.id: v.bytes + -v.bytes % ALIGNMENT for v in graph.inputs + graph.outputs}
        for id_, pitch in pitches.items():
            self._buffers[id_] = self._create(
                "buffer", api.clgen_buffer_create, self._device.handle, c_size_t(pitch * copies)
            )
        for value, tensor in zip(graph.inputs, inputs, strict=True):
            self._upload(value, tensor, pitches[value.id], copies)
        for copy in range(copies):
            places = [Argument(i, self._buffers[i], copy * pitch) for i, pitch in pitches.items()]
            arguments = ((Argument * len(places))(*places), c_size_t(len(places)))
            constants = self._create(
                "constants", api.clgen_constants_create, self._compiled, *arguments
            )
            self.places.append(places)
            self._calls.append((self._stream, constants, *arguments))

    def poison_outputs(self) -> None:
        """Fills the first copy with NaN."""
        for value in self._graph.outputs:
            buffer, size = self._buffers[value.id], c_size_t(value.bytes)
            self._device.require(self._api.clgen_buffer_fill(buffer, START, 0xFF, size))

    def enqueue_all(self) -> None:
        execute = self._api.clgen_execute
        for call in self._calls:
            if status := execute(*call):
                self._device.require(status)

    def wait(self) -> None:
        self._device.require(self._api.clgen_stream_wait(self._stream))

    def read_outputs(self) -> list[Tensor]:
        """Of the first copy."""
        images = [value.empty("cpu") for value in self._graph.outputs]
        for value, image in zip(self._graph.outputs, images, strict=True):
            data, size = c_void_p(image.data_ptr()), c_size_t(value.bytes)
            self._device.require(
                self._api.clgen_buffer_read(self._buffers[value.id], START, data, size)
            )
        return images

    def run_once(self) -> list[Tensor]:
        self.poison_outputs()
        self._device.require(self._api.clgen_execute(*self._calls[0]))
        self.wait()
        return self.read_outputs()

    def profile(self) -> list[tuple[str, float]]:
        times = (LaunchTime * self.launches)()
        self._device.require(self._api.clgen_execute_profiled(*self._calls[0], times))
        return [(launch.kernel.decode(), launch.microseconds) for launch in times]
