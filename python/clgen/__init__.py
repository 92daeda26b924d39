"""Runs PyTorch models on OpenCL devices: torch.compile(model, backend="clgen")."""

from .api import Error
from .exporting import Exported, export

__all__ = ["Error", "Exported", "export"]
