"""Runs PyTorch models on OpenCL devices: torch.compile(model, backend="clgen")."""

from importlib.metadata import entry_points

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

# An installed package is known by its entry point. This serves one that is only on the path.
if not entry_points(group="torch_dynamo_backends", name="clgen"):
    torch._dynamo.register_backend(backend, name="clgen")
