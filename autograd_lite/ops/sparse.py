"""The product of a constant sparse matrix, given by the arrays of its CSR form, and dense ones."""

from typing import Any

from .linalg import on_all_columns
from .special import scipy
from .table import Op


def _product(x: Any, *csr: Any, shape: tuple[int, int], transposed: bool) -> Any:
    matrix = scipy("sparse").csr_array(csr, shape)
    return on_all_columns((matrix.T if transposed else matrix).dot, x)


def _rule(xp: Any, g: Any, out: Any, x: Any, *csr: Any, shape: Any, transposed: bool) -> Any:
    return xp.sparse_matmul(g, *csr, shape=shape, transposed=not transposed)


sparse_matmul = Op("sparse_matmul", _product, _rule, factors=(0,))
