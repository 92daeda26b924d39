"""clgen.h, through ctypes."""

import ctypes
import functools
import os
from ctypes import (
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_float,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

import torch

MAX_RANK = 12
MAX_EXTENTS = 8
UNKNOWN = -1
INVALID, UNSUPPORTED = 1, 2
LAYOUT_STRIDED, LAYOUT_ANY = 0, 1
VARIABLE, CONSTANT, HOST_SCALAR = range(3)
INT, FLOAT, BOOL, STRING, INTS = range(5)
POLICY_FUSION = 0
FPMATH_MODES = ("strict", "tf32", "f16", "bf16", "any")
# The f8 types are left out, because PyTorch's conversions to them do not saturate as clgen's do.
DTYPES = {
    torch.float32: 0,
    torch.float16: 1,
    torch.bfloat16: 2,
    torch.int64: 5,
    torch.int32: 6,
    torch.int8: 7,
    torch.uint8: 8,
    torch.bool: 11,
}


class Error(RuntimeError):
    """A failure of clgen. `status` is the C library's code for it."""

    def __init__(self, message: str, status: int = INVALID) -> None:
        super().__init__(message)
        self.status = status


class Tensor(ctypes.Structure):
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


class Attribute(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("integer", c_int64),
        ("real", c_float),
        ("string", c_char_p),
        ("integers", POINTER(c_int64)),
        ("reals", POINTER(c_float)),
        ("count", c_size_t),
    )


PORTS = (
    ("inputs", POINTER(Tensor)),
    ("input_count", c_size_t),
    ("outputs", POINTER(Tensor)),
    ("output_count", c_size_t),
)


class Op(ctypes.Structure):
    _fields_ = (
        ("kind", c_char_p),
        *PORTS,
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_size_t),
        ("name", c_char_p),
        ("id", c_uint64),
    )


class Partition(ctypes.Structure):
    _fields_ = (
        ("unsupported", c_char_p),
        ("ops", POINTER(Op)),
        ("op_count", c_size_t),
        *PORTS,
        ("body", c_void_p),
    )


class CompileOptions(ctypes.Structure):
    _fields_ = (
        ("tensors", POINTER(Tensor)),
        ("tensor_count", c_size_t),
        ("plain_boundaries", c_bool),
        ("launch_mode", c_int),
    )


class CompiledInfo(ctypes.Structure):
    """The leading fields of clgen_compiled_info."""

    _fields_ = PORTS


class Argument(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("buffer", c_void_p), ("offset", c_size_t), ("scalar", c_void_p))


class Array(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("values", c_void_p), ("bytes", c_size_t))


# The parameters of the functions that return a status: pointer, size, int, long or bool.
PARAMETERS = {"p": c_void_p, "z": c_size_t, "i": c_int, "l": c_int64, "b": c_bool}
FUNCTIONS = {
    "tensor_bytes": "pp",
    "graph_create": "p",
    "graph_set_fpmath_mode": "pib",
    "graph_add": "pp",
    "graph_save": "pp",
    "graph_partition": "pipp",
    "device_open": "pp",
    "device_wait": "p",
    "buffer_create": "pzp",
    "buffer_write": "pzpz",
    "buffer_read": "pzpz",
    "buffer_write_async": "pzpz",
    "buffer_read_async": "pzpz",
    "pinned_create": "pzp",
    "compile": "pppp",
    "constants_create": "ppzp",
    "stream_create": "pp",
    "stream_set_extent": "pil",
    "stream_wait": "p",
    "execute": "pppz",
    "safetensors_save": "pppz",
}


def check(status: int) -> None:
    if status:
        raise Error(library().clgen_last_error().decode(errors="replace"), status)


@functools.cache
def library() -> ctypes.CDLL:
    """The library in this package, unless CLGEN_LIBRARY names another."""
    path = os.environ.get("CLGEN_LIBRARY") or Path(__file__).with_name("libclgen.so")
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise Error(
            f"cannot load clgen's library: {error}. It needs an OpenCL loader, Jansson and xxHash; "
            "in a source tree, set CLGEN_LIBRARY to the built libclgen.so"
        ) from error
    for name, parameters in FUNCTIONS.items():
        function = getattr(loaded, f"clgen_{name}")
        function.argtypes = [PARAMETERS[letter] for letter in parameters]
        function.restype = check
    loaded.clgen_last_error.restype = c_char_p
    loaded.clgen_pinned_data.restype = c_void_p
    loaded.clgen_compiled_describe.restype = POINTER(CompiledInfo)
    return loaded


class Handle(c_void_p):
    """Owns an object of the library: `clgen_<kind>_create(*arguments)`, or what `maker` gives."""

    def __init__(self, kind: str, *arguments: Any, maker: str = "") -> None:
        super().__init__()
        self._destroy = getattr(library(), f"clgen_{kind}_destroy")
        getattr(library(), f"clgen_{maker or kind + '_create'}")(*arguments, ctypes.byref(self))

    def __del__(self) -> None:
        if self.value:
            self._destroy(self)


def array(kind: Any, items: Any) -> Any:
    return (kind * len(items))(*items)
