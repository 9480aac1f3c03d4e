"""The table of operations, a file a family. It imports nothing else of this project."""

# ruff: noqa: F401
# mypy: implicit-reexport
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
    special,
    windows,
)
from .table import TABLE, Elementwise, Kind, Op
