"""Banded systems. As in SciPy, `band[above + i - j, j]` is the matrix's element (i, j)."""

from functools import partial
from typing import Any

import numpy as np

from .factorisations import one_by_one
from .shapes import INDEX_ARRAY
from .special import scipy
from .table import Op


def _solve(band: Any, b: Any, below: int, above: int) -> Any:
    solve = partial(scipy("linalg").solve_banded, (below, above), check_finite=False)
    return one_by_one(solve, band, b)


def band_rows(band: Any, above: int) -> tuple[Any, Any]:
    """For each place in `band`, its row in the matrix, and whether it has one."""
    diagonals, size = band.shape[-2:]
    rows = np.arange(size) + np.arange(diagonals)[:, None] - above
    return rows.clip(0, size - 1), (rows >= 0) & (rows < size)


def _by_right(xp: Any, g: Any, out: Any, band: Any, b: Any, below: int, above: int) -> Any:
    """Solve with the transpose, whose diagonals are the same ones, reversed and shifted."""
    columns, is_inside = band_rows(band, below)
    diagonals = np.arange(below + above, -1, -1)[:, None]
    turned = xp.index(band, diagonals, columns, key=(..., INDEX_ARRAY, INDEX_ARRAY))
    return xp.solve_banded(xp.where(is_inside, turned, 0.0), g, below=above, above=below)


def _by_band(xp: Any, g: Any, out: Any, band: Any, b: Any, below: int, above: int) -> Any:
    rows, is_inside = band_rows(band, above)
    solved = _by_right(xp, g, out, band, b, below, above)
    left = xp.index(solved, rows, key=(..., INDEX_ARRAY, slice(None)))
    products = left * xp.reshape(out, shape=(*out.shape[:-2], 1, *out.shape[-2:]))
    return xp.where(is_inside, -xp.sum(products, axis=(out.ndim,), keepdims=False), 0.0)


def _read(band: Any, below: int, above: int) -> Any:
    return band_rows(band, above)[1]


solve_banded = Op(
    "solve_banded", _solve, _by_band, _by_right, factors=(1,), on_matrices=True, reads=_read
)
