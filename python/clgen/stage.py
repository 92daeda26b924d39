"""A compiled partition, and the transfers around it."""

import ctypes
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from . import api, device
from .device import COUNTS
from .expansion import example
from .partitioning import Partitioning
from .resident import DeviceTensor, Lease, on_host, wrap
from .trace import Evaluator
from .values import Value, extents_of
from .watching import Derived

CACHED_SHAPES = 64


class Port:
    """A value's place on the device, in the layout that the first partition to use it settled."""

    def __init__(self, tensor: api.Tensor) -> None:
        self.tensor = api.Tensor.from_buffer_copy(tensor)
        self.strides = list(tensor.strides[: tensor.rank])
        size = ctypes.c_size_t()
        api.library().clgen_tensor_bytes(ctypes.byref(tensor), ctypes.byref(size))
        self.size = size.value
        self.pool: list[api.Handle] = []

    @functools.cached_property
    def buffer(self) -> api.Handle:
        return device.allocate(self.size)

    def lease(self) -> Lease:
        return Lease(self.pool, self.size, self.strides)

    def filled(self, tensors: Sequence[torch.Tensor]) -> api.Handle:
        """A new buffer with the one tensor in it."""
        buffer = device.allocate(self.size)
        device.write(buffer, self.strides, on_host(tensors[0]))
        return buffer


class Transfer:
    """Moves a port's value from or to a slot of the call, through pinned memory."""

    def __init__(self, port: Port, argument: api.Argument, slot: int, like: torch.Tensor) -> None:
        self.port, self.argument, self.slot, self.like = port, argument, slot, like
        self.is_kept = False  # an output that stays on the device
        self.weights: Derived[api.Handle] | None = None  # for an input that seldom changes
        self.window = functools.lru_cache(CACHED_SHAPES)(self._window)
        self.layout = functools.lru_cache(CACHED_SHAPES)(self._layout)

    @functools.cached_property
    def pinned(self) -> device.Pinned:
        return device.Pinned(self.port.size, self.like.dtype)

    def _layout(self, sizes: Evaluator) -> tuple[list[int], list[int]]:
        return list(map(sizes, self.like.shape)), list(map(sizes, self.like.stride()))

    def _window(self, sizes: Evaluator) -> tuple[torch.Tensor, int]:
        """The part of the pinned memory that is in use, and the bytes that it spans."""
        shape, strides = self.layout(sizes)[0], self.port.strides
        with torch.inference_mode(False):
            window = self.pinned.elements.as_strided(shape, strides)
        return window, device.span(shape, strides) * window.element_size()

    def upload(self, tensor: torch.Tensor, sizes: Evaluator) -> None:
        if isinstance(tensor, DeviceTensor):
            buffer = tensor.residence.on_device(self.port.strides).buffer
        elif self.weights:
            buffer = self.weights.get([tensor])
        else:
            buffer, (window, size) = self.port.buffer, self.window(sizes)
            window.copy_(tensor)
            api.library().clgen_buffer_write_async(buffer, 0, self.pinned.address, size)
            COUNTS.uploaded_bytes += size
        self.argument.buffer = buffer.value

    def new_result(self, sizes: Evaluator) -> torch.Tensor:
        """Room for the output on the host, with PyTorch's strides, and on the device."""
        result = torch.empty_strided(*self.layout(sizes), dtype=self.like.dtype, device="cpu")
        if not self.is_kept:
            self.argument.buffer = self.port.buffer.value
            return result
        kept, lease = wrap(result), self.port.lease()
        kept.residence.take(lease)
        self.argument.buffer = lease.buffer.value
        return kept

    def start_download(self, sizes: Evaluator) -> None:
        size = self.window(sizes)[1]
        api.library().clgen_buffer_read_async(self.port.buffer, 0, self.pinned.address, size)
        COUNTS.downloaded_bytes += size


@dataclass(frozen=True)
class Surroundings:
    """What the stages of one plan share."""

    partitioning: Partitioning
    slot: Callable[[Node], int]  # where a call holds the result of a node
    kept: set[Node]  # the nodes whose results stay on the device
    ports: dict[Value, Port]


class BadIndexError(api.Error, IndexError):
    """A kernel met an index out of range."""


def picker(positions: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return lambda slots: [slots[position] for position in positions]


class Stage:
    def __init__(self, around: Surroundings, partition: api.Partition) -> None:
        graph, boundary = around.partitioning.graph, around.partitioning.boundary
        inputs, outputs = graph.ports_of(partition)
        self._ports = around.ports  # they own the buffers that the arguments point at
        self._compile(partition, inputs, outputs)
        self._stream = api.Handle("stream", self._compiled)
        used = extents_of(v for op in graph.ops_of(partition) for v in op.inputs + op.outputs[:1])
        self._extents = [(n, each) for n, each in enumerate(boundary.bounds, 1) if each in used]
        self._sizes: Evaluator | None = None

        nodes = around.partitioning.translation.ports
        constants = [value for value in inputs if value in boundary.constants]
        self._constant_ports = [around.ports[value] for value in constants]
        self._pick_constants = picker([around.slot(nodes[value]) for value in constants])
        self._constants = Derived(self._prepare) if constants else None

        variables = [value for value in inputs + outputs if value not in boundary.constants]
        self._arguments = (api.Argument * len(variables))()
        self._scalars: list[tuple[Any, Any]] = []
        self._uploads: list[Transfer] = []
        self._results: list[Transfer] = []
        for value, argument in zip(variables, self._arguments, strict=True):
            self._connect(
                around, value, argument, self._results if value in outputs else self._uploads
            )
        self._downloads = [result for result in self._results if not result.is_kept]

    def _compile(
        self,
        partition: api.Partition,
        inputs: list[Value],
        outputs: list[Value],
    ) -> None:
        opaque = [self._ports[value].tensor for value in inputs if value in self._ports]
        options = api.CompileOptions(api.array(api.Tensor, opaque), len(opaque))
        arguments = (device.device(), ctypes.byref(partition), ctypes.byref(options))
        self._compiled = api.Handle("compiled", *arguments, maker="compile")
        COUNTS.compilations += 1
        info = api.library().clgen_compiled_describe(self._compiled).contents
        settled = info.inputs[: info.input_count] + info.outputs[: info.output_count]
        for value, tensor in zip(inputs + outputs, settled, strict=True):
            self._ports.setdefault(value, Port(tensor))

    def _connect(
        self, around: Surroundings, value: Value, argument: api.Argument, transfers: list[Transfer]
    ) -> None:
        port, node = around.ports[value], around.partitioning.translation.ports.get(value)
        argument.id = port.tensor.id
        if value.formula is not None:
            scalar = ctypes.c_float() if value.is_float else ctypes.c_int64()
            argument.scalar = ctypes.addressof(scalar)
            self._scalars.append((scalar, value.formula))
        elif node is None:  # it passes between partitions
            argument.buffer = port.buffer.value
        else:
            transfer = Transfer(port, argument, around.slot(node), example(node))
            transfer.is_kept = node in around.kept
            if node in around.partitioning.trace.weights:
                transfer.weights = Derived(port.filled)
            transfers.append(transfer)

    def _prepare(self, tensors: Sequence[torch.Tensor]) -> api.Handle:
        ports = self._constant_ports
        buffers = [port.filled([tensor]) for port, tensor in zip(ports, tensors, strict=True)]
        given = [api.Argument(p.tensor.id, b.value) for p, b in zip(ports, buffers, strict=True)]
        COUNTS.preparations += 1
        return api.Handle("constants", self._compiled, api.array(api.Argument, given), len(given))

    def _resize(self, sizes: Evaluator) -> None:
        for number, extent in self._extents:
            api.library().clgen_stream_set_extent(self._stream, number, sizes(extent))
        for scalar, formula in self._scalars:
            scalar.value = sizes(formula)
        self._sizes = sizes

    def __call__(self, slots: list[Any], sizes: Evaluator) -> None:
        library = api.library()
        if sizes is not self._sizes:
            self._resize(sizes)
        constants = self._constants and self._constants.get(self._pick_constants(slots))
        try:
            for transfer in self._uploads:
                transfer.upload(slots[transfer.slot], sizes)
            for transfer in self._results:
                slots[transfer.slot] = transfer.new_result(sizes)
            library.clgen_execute(self._stream, constants, self._arguments, len(self._arguments))
            COUNTS.executions += 1
            for transfer in self._downloads:
                transfer.start_download(sizes)
        finally:  # the pinned memory is in use until then
            self._wait()
        for transfer in self._downloads:
            slots[transfer.slot].copy_(transfer.window(sizes)[0])

    def _wait(self) -> None:
        try:
            api.library().clgen_stream_wait(self._stream)
        except api.Error as error:
            if error.status != api.INVALID:
                raise
            raise BadIndexError(str(error)) from None
