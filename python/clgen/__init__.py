"""Runs PyTorch models on OpenCL devices: torch.compile(model, backend="clgen")."""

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
