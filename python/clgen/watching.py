"""Notices writes to tensors without reading them.

A tensor's version misses edits through `.data`. So a watched storage is marked copy-on-write with
no other owner: PyTorch clears that mark, and copies nothing, when anything asks to write.
"""

import contextlib
import ctypes
import weakref
from array import array
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Generic, TypeVar

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .device import address, span, storage_address

SAMPLES = 16
Result = TypeVar("Result")
is_marked: Callable[[torch.Tensor], bool] = torch._C._is_cow_tensor  # type: ignore[attr-defined]


def count_sharers(tensor: torch.Tensor) -> int:
    """How many tensors use this one's memory, itself included."""
    storage = tensor.untyped_storage()
    return torch._C._storage_Use_Count(storage._cdata) - 1


class Marks:
    """Several watches may share a storage, and one may renew its mark before another has looked."""

    def __init__(self) -> None:
        self.counts = WeakIdKeyDictionary()  # by storage
        self.renewals = 0

    def set(self, tensor: torch.Tensor) -> bool:
        """Memory that PyTorch did not allocate, such as a mapped file, cannot be marked."""
        storage = tensor.untyped_storage()
        if not is_marked(tensor):
            with contextlib.suppress(RuntimeError):
                torch._lazy_clone(tensor.detach())
                self.renewals += storage in self.counts
                self.counts[storage] = self.counts.get(storage, 0) + 1
        return is_marked(tensor)

    def of(self, tensors: Sequence[torch.Tensor]) -> list[int]:
        return [self.counts.get(tensor.untyped_storage(), 0) for tensor in tensors]


MARKS = Marks()


def sample(tensor: torch.Tensor) -> memoryview:
    """A few words from all over the tensor's memory. It does not keep that alive."""
    size = span(tensor.shape, tensor.stride()) * tensor.element_size()
    memory = memoryview((ctypes.c_char * size).from_address(address(tensor))).cast("B")
    if size < 8 * SAMPLES:
        return memory
    return memory[: size - size % 8].cast("Q")[:: size // (8 * SAMPLES)]


class Watch:
    """Holds no tensor. `on_release` is called when the memory of one of them goes."""

    def __init__(
        self, tensors: Sequence[torch.Tensor], on_release: Callable[[], object] = lambda: None
    ) -> None:
        storages = [tensor.untyped_storage() for tensor in tensors]
        self._storages = [weakref.ref(storage, lambda _: on_release()) for storage in storages]
        self._marked = [MARKS.set(tensor) for tensor in tensors]
        self._renewals, self._counts = MARKS.renewals, MARKS.of(tensors)
        # The mark says it all, unless it is missing or the tensor is a part of its storage.
        self._doubtful = [
            not is_set or tensor.nbytes != storage.nbytes()
            for tensor, storage, is_set in zip(tensors, storages, self._marked, strict=True)
        ]
        self._has_doubts, self._states = any(self._doubtful), self._states_of(tensors)
        # Memory that is shared with NumPy, or through DLPack, may change unannounced.
        self._samples = [
            sample(tensor)
            for tensor, storage, is_set in zip(tensors, storages, self._marked, strict=True)
            if not (is_set and storage.resizable()) or count_sharers(tensor) > 1
        ]
        self._expected = [array(view.format, view) for view in self._samples]

    def _states_of(self, tensors: Sequence[torch.Tensor]) -> list[tuple[int, int]]:
        return [
            (int(tensor.storage_offset()), 0 if tensor.is_inference() else tensor._version)
            for tensor in compress(tensors, self._doubtful)
        ]

    def is_current(self, tensors: Sequence[torch.Tensor]) -> bool:
        """The tensors have to be in the storages of those first given."""
        if self._renewals != MARKS.renewals:
            if self._counts != MARKS.of(tensors):
                return False
            self._renewals = MARKS.renewals
        return (
            all(map(is_marked, compress(tensors, self._marked)))
            and not (self._has_doubts and self._states != self._states_of(tensors))
            and self._samples == self._expected
        )


class Derived(Generic[Result]):
    """What `make` gives for tensors, kept until one of them changes or goes.

    Models of one class share a compiled graph, so there may be several sets of tensors at a time.
    """

    def __init__(self, make: Callable[[Sequence[torch.Tensor]], Result]) -> None:
        self._make = make
        self._entries: dict[tuple[int, ...], tuple[Watch, Result]] = {}

    def get(self, tensors: Sequence[torch.Tensor]) -> Result:
        key = tuple(map(storage_address, tensors))
        entry = self._entries.get(key)
        if not entry or not entry[0].is_current(tensors):
            self._entries.pop(key, None)
            del entry  # frees device memory before more is needed
            result = self._make(tensors)
            entry = self._entries[key] = (
                Watch(tensors, lambda: self._entries.pop(key, None)),
                result,
            )
        return entry[1]
