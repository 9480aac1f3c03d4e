"""The table of operations, a file a family. It imports nothing else of this project."""

from . import (
    decompositions,
    effects,
    elementwise,
    factorisations,
    linalg,
    logic,
    reductions,
    shapes,
    sparse,
    special,
    windows,
)
from .table import TABLE, Elementwise, Kind, Op

__all__ = [
    "TABLE",
    "Elementwise",
    "Kind",
    "Op",
    "decompositions",
    "effects",
    "elementwise",
    "factorisations",
    "linalg",
    "logic",
    "reductions",
    "shapes",
    "sparse",
    "special",
    "windows",
]
