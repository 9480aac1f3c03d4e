"""Factorisations of small matrices, written out number by number. Like NumPy's, they use float64.

Here a matrix is an array of one-lane `Vector`s, so NumPy's arithmetic on it writes instructions.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arithmetic import library
from .ir import FLOAT64, Vector
from .loops import Work, nest
from .machine import Target
from .memory import Axes, Shape, View, merged_axes
from .writer import Pointer, Writer

Matrix = np.ndarray[Any, Any]
Formula = Callable[..., Any]
MOST_ROWS, MOST_COLUMNS = 6, 12


def each(function: Callable[..., Any], *arrays: Any) -> Matrix:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _triangular(rows: Matrix) -> tuple[Matrix, Vector]:
    """Gaussian elimination with the largest pivots. Also −1 for an odd number of swaps, or 1."""
    rows, sign = rows.copy(), rows[0, 0].like(1)
    for k in range(len(rows)):
        for i in range(k + 1, len(rows)):
            swaps = abs(rows[i, k]).test(">", abs(rows[k, k]))
            rows[[k, i], k:] = each(swaps.choose, rows[[i, k], k:], rows[[k, i], k:])
            sign = swaps.choose(-sign, sign)
        for i in range(k + 1, len(rows)):
            factor = rows[k, k].test("==", 0).choose(0, rows[i, k] / rows[k, k])
            rows[i, k + 1 :] -= rows[k, k + 1 :] * factor
    return rows, sign


def _any(pivots: Sequence[Vector] | Matrix, relation: str) -> Vector:
    return functools.reduce(operator.or_, (pivot.test(relation, 0) for pivot in pivots))


def _or_nan(fails: Vector, x: Matrix) -> Matrix:
    return each(lambda number: fails.choose(math.nan, number), x)


def solve(a: Matrix, b: Matrix) -> Matrix:
    rows, _ = _triangular(np.hstack([a, b]))
    return solve_upper(rows[:, : len(a)], rows[:, len(a) :])


def solve_upper(a: Matrix, b: Matrix) -> Matrix:
    x = b.copy()
    for k in reversed(range(len(a))):
        for j in range(k + 1, len(a)):
            x[k] -= x[j] * a[k, j]
        x[k] /= a[k, k]
    return _or_nan(_any(a.diagonal(), "=="), x)


def solve_lower(a: Matrix, b: Matrix) -> Matrix:
    return solve_upper(a[::-1, ::-1], b[::-1])[::-1]


def inv(a: Matrix) -> Matrix:
    return solve(a, each(a[0, 0].like, np.eye(len(a))))


def cholesky(a: Matrix) -> Matrix:
    lower, squares = each(a[0, 0].like, np.zeros(a.shape)), []
    for j in range(len(a)):
        column = a[j:, j].copy()
        for k in range(j):
            column -= lower[j:, k] * lower[j, k]
        squares.append(column[0])
        lower[j, j] = column[0].intrinsic("sqrt")
        lower[j + 1 :, j] = column[1:] / lower[j, j]
    return _or_nan(_any(squares, "<="), lower)


def logabsdet(a: Matrix) -> Vector:
    logs = (library("log")(abs(pivot)) for pivot in _triangular(a)[0].diagonal())
    return functools.reduce(operator.add, logs)


def det_sign(a: Matrix) -> Vector:
    rows, sign = _triangular(a)
    for pivot in rows.diagonal():
        sign = pivot.test("<", 0).choose(-sign, sign)
    return _any(rows.diagonal(), "==").choose(0, sign)


@dataclass(frozen=True)
class Matrices(Work):
    """A `formula` of small matrices, which have the same axes before them."""

    formula: Formula

    def of(self, matrices: Sequence[Matrix]) -> Matrix:
        wide = (each(lambda x: x.cast(FLOAT64), matrix) for matrix in matrices)
        return np.asarray(self.formula(*wide), object)

    def loops(self, views: Sequence[View]) -> tuple[Axes, Any]:
        depth = len(views[0].shape) - 2
        return merged_axes(views, depth), tuple((x.shape[depth:], x.strides[depth:]) for x in views)

    def write(self, writer: Writer, axes: Axes, inner: Any, target: Target) -> None:
        for starts in nest(axes, writer.operands):
            layouts = zip(starts, inner, strict=True)
            *sources, result = (each(x.moved, places(0, *layout)) for x, layout in layouts)
            each(Pointer.store, result, self.of([each(Pointer.load, x) for x in sources]))


def places(start: int, shape: Shape, strides: Shape) -> Matrix:
    """Where each element lies in its buffer."""
    return np.asarray(start + sum(map(operator.mul, np.indices(shape), strides)))
