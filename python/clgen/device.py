"""The device, its memory, and counts of what it has been asked to do."""

import ctypes
import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence

import torch

from . import api


@dataclasses.dataclass
class Statistics:
    compilations: int = 0  # of partitions
    fallbacks: int = 0  # ops that compiling left to PyTorch
    preparations: int = 0  # of sets of weights
    executions: int = 0
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0


COUNTS = Statistics()
OPENING = threading.Lock()  # the cache alone would let two threads open a device each
storage_address: Callable[[torch.Tensor], int] = torch._C._data_address  # type: ignore[attr-defined]


def statistics() -> Statistics:
    """The totals of this process so far."""
    return dataclasses.replace(COUNTS)


@functools.cache
def _open() -> api.Handle:
    return api.Handle("device", None, maker="device_open")


def device() -> api.Handle:
    with OPENING:
        return _open()


def allocate(size: int) -> api.Handle:
    return api.Handle("buffer", device(), size)


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The number of elements from a tensor's first to its last."""
    return 0 if 0 in shape else 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


def same_layout(shape: Sequence[int], strides: Sequence[int], others: Sequence[int]) -> bool:
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, others, strict=True))


def image(like: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    """`like` if its memory is laid out with these strides, or else room for a copy that is."""
    if same_layout(like.shape, like.stride(), strides) and not like.is_neg():
        return like
    return torch.empty_strided(like.shape, strides, dtype=like.dtype, device="cpu")


def address(tensor: torch.Tensor) -> int:
    """data_ptr() for reading only. That one counts as a write to a watched tensor."""
    return storage_address(tensor) + int(tensor.storage_offset()) * tensor.element_size()


def write(buffer: api.Handle, strides: Sequence[int], tensor: torch.Tensor) -> None:
    source = image(tensor, strides)
    if source is not tensor:
        source.copy_(tensor.detach())
    size = span(tensor.shape, strides) * tensor.element_size()
    api.library().clgen_buffer_write(buffer, 0, address(source), size)
    COUNTS.uploaded_bytes += size


def read(buffer: api.Handle, strides: Sequence[int], tensor: torch.Tensor) -> None:
    target = image(tensor, strides)
    size = span(tensor.shape, strides) * tensor.element_size()
    api.library().clgen_buffer_read(buffer, 0, target.data_ptr(), size)
    COUNTS.downloaded_bytes += size
    if target is not tensor:
        tensor.copy_(target)


class Pinned:
    """Host memory that the device reaches directly, as a flat tensor."""

    def __init__(self, size: int, dtype: torch.dtype) -> None:
        self._handle = api.Handle("pinned", device(), size)
        self.address: int = api.library().clgen_pinned_data(self._handle)
        with torch.inference_mode(False):  # later calls may come from outside it
            memory = (ctypes.c_char * size).from_address(self.address)
            self.elements = torch.frombuffer(memory, dtype=dtype)
