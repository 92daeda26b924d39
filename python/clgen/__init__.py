"""Runs PyTorch models on OpenCL devices: torch.compile(model, backend="clgen")."""

import torch

from .api import Error
from .compiling import backend
from .device import Statistics, statistics
from .explaining import Explanation, Fallback, explain
from .exporting import Exported, export
from .resident import DeviceTensor, to_device

__all__ = [
    "DeviceTensor",
    "Error",
    "Explanation",
    "Exported",
    "Fallback",
    "Statistics",
    "backend",
    "explain",
    "export",
    "statistics",
    "to_device",
]

# An installed package is known through its entry point. This serves a source tree.
if "clgen" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(backend, name="clgen")
