"""The table of operations, a file a family. It imports nothing else of this project."""

from . import (
    banded,
    decompositions,
    effects,
    elementwise,
    factorisations,
    fourier,
    linalg,
    logic,
    matrix_functions,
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
    "banded",
    "decompositions",
    "effects",
    "elementwise",
    "factorisations",
    "fourier",
    "linalg",
    "logic",
    "matrix_functions",
    "reductions",
    "shapes",
    "sparse",
    "special",
    "windows",
]
