"""The table of operations, a file a family. It imports nothing else of this project."""

from . import elementwise, linalg, logic, reductions, shapes
from .table import TABLE, Elementwise, Op

__all__ = ["TABLE", "Elementwise", "Op", "elementwise", "linalg", "logic", "reductions", "shapes"]
