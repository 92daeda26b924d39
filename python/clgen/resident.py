"""Tensors that stay on the device from one call to the next."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C import DisableTorchFunctionSubclass
from torch._dynamo.eval_frame import skip_code
from torch.utils._pytree import tree_leaves

from . import api, device
from .watching import Watch, count_sharers

SPARE_BUFFERS = 2
OWN_SHARERS = 2  # a DeviceTensor and its plain twin


class Lease:
    """A buffer from a pool, to which it returns. It is written once, so holders may share it."""

    def __init__(self, pool: list[api.Handle], size: int, strides: Sequence[int]) -> None:
        self.buffer = pool.pop() if pool else device.allocate(size)
        self.strides, self._pool = strides, pool

    def __del__(self) -> None:
        if hasattr(self, "buffer") and len(self._pool) < SPARE_BUFFERS:
            self._pool.append(self.buffer)


class Residence:
    """A tensor's two copies. Either may be out of date."""

    def __init__(self, host: torch.Tensor) -> None:
        self.host = host
        self._lease: Lease | None = None
        self._watch: Watch | None = None  # on the host's copy, since the two were last equal

    @property
    def is_ahead(self) -> bool:
        """Whether only the device has the values."""
        return self._lease is not None and self._watch is None

    def take(self, lease: Lease) -> None:
        self._lease, self._watch = lease, None
        self.host.data_ptr()  # tells whoever else watches it that it has changed
        if count_sharers(self.host) > OWN_SHARERS:
            self.on_host()  # a view reads and writes the host's copy without asking

    def on_host(self) -> torch.Tensor:
        if self._lease and self.is_ahead:
            device.read(self._lease.buffer, self._lease.strides, self.host)
            self._watch = Watch([self.host])
        return self.host

    def on_device(self, strides: Sequence[int]) -> Lease:
        lease, host = self._lease, self.host
        is_current = not self._watch or self._watch.is_current([host])
        if not (lease and is_current and device.same_layout(host.shape, lease.strides, strides)):
            lease = Lease([], device.span(host.shape, strides) * host.element_size(), strides)
            device.write(lease.buffer, strides, self.on_host())
            self._lease, self._watch = lease, Watch([host])
        return lease

    def assign(self, source: torch.Tensor) -> None:
        other = source.residence if isinstance(source, DeviceTensor) else None
        is_alike = (source.shape, source.dtype) == (self.host.shape, self.host.dtype)
        if other and other._lease and other.is_ahead and is_alike:
            self.take(other._lease)
        else:
            self._lease = self._watch = None
            self.host.copy_(on_host(source))


# What can be asked of a tensor without its values.
PROPERTIES = "shape dtype device layout ndim requires_grad grad_fn is_leaf is_cpu is_cuda _version"
METHODS = "size stride dim numel element_size is_contiguous is_floating_point __len__ _is_view"
METADATA = {getattr(torch.Tensor, name).__get__ for name in PROPERTIES.split()} | {
    getattr(torch.Tensor, name) for name in METHODS.split()
}


def place(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Tensors for which this is equal have the same elements."""
    storage = device.storage_address(tensor)
    return storage, tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


class DeviceTensor(torch.Tensor):
    """A CPU tensor whose values live on the device. Functions compiled with clgen read and update
    them there; anything else brings them to the host first."""

    _residence: Residence

    @property
    def residence(self) -> Residence:
        """A new one once the tensor has other memory or another layout, as after `t_()`."""
        with DisableTorchFunctionSubclass():
            if place(self) != place(self._residence.host):
                self._residence.on_host()
                with torch.inference_mode(False):
                    self._residence = Residence(torch.Tensor._make_subclass(torch.Tensor, self))
        return self._residence

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_dynamo_compiling() and func not in METADATA:
            bring_to_host(args, kwargs)
        with DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Saves and copies a plain tensor."""
        return on_host(self).__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> "DeviceTensor":
        return to_device(self)


# Inlined, that hook hands the op to clgen. Past a graph break it has to run as it is written.
skip_code(DeviceTensor.__torch_function__.__code__)


@torch.compiler.disable
def bring_to_host(*tree: Any) -> None:
    for leaf in tree_leaves(tree):
        on_host(leaf)


def wrap(host: torch.Tensor) -> DeviceTensor:
    tensor = torch.Tensor._make_subclass(DeviceTensor, host)
    tensor._residence = Residence(host)
    return tensor


def on_host(given: Any) -> Any:
    """A plain tensor in place of a DeviceTensor. Anything else stays as it is."""
    return given.residence.on_host() if isinstance(given, DeviceTensor) else given


def to_device(tensor: torch.Tensor) -> DeviceTensor:
    """A copy that goes to the device when it is first used, and then stays there."""
    if tensor.device.type != "cpu":
        raise ValueError(f"clgen takes CPU tensors, and this one is on {tensor.device}")
    with torch.inference_mode(False):
        return wrap(on_host(tensor).detach().clone())
