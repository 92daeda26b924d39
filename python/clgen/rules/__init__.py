"""The ATen ops that clgen runs. Importing a family adds its rows to the table."""

from . import attention, creation, elementwise, indexing, movement, products, reductions, windows
from .table import RULES, find_rule

__all__ = [
    "RULES",
    "attention",
    "creation",
    "elementwise",
    "find_rule",
    "indexing",
    "movement",
    "products",
    "reductions",
    "windows",
]
