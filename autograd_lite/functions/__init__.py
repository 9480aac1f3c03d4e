"""One call for numbers, arrays and nodes, with NumPy's signatures. A file a family."""

from . import indexing as indexing
from .elementwise import ROWS, where
from .linalg import inner, matmul
from .reductions import max, mean, sum
from .shapes import astype, reshape, stack, transpose

__all__ = [
    "astype",
    "inner",
    "matmul",
    "max",
    "mean",
    "reshape",
    "stack",
    "sum",
    "transpose",
    "where",
]

# A public elementwise row of the table is a function here without being named a second time.
globals().update(ROWS)
__all__ += list(ROWS)
