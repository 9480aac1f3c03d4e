"""`scipy.linalg`, for arrays and nodes. Axes before the last two are a batch.

Nothing is overwritten or checked for being finite, whatever `overwrite_*` and `check_finite` say.
Where SciPy would raise for a singular or indefinite matrix, the result is NaN.
"""

import functools
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..functions import linalg
from ..functions.arguments import as_floats, integers
from ..functions.linalg import solved_by, square_matrices, symmetric_from
from ..functions.registry import Misfit, implements, unsupported


@implements()
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Any:
    """The x for which `a @ x` is `b`. Only the part of `a` that `assume_a` needs is read."""
    a = square_matrices(a)
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower), b)
    if assume_a in ("lower triangular", "upper triangular"):
        return solve_triangular(a, b, int(transposed), assume_a == "lower triangular")
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = symmetric_from(a, lower=lower)
    elif assume_a not in (None, "gen", "general"):
        raise unsupported(f"solve with assume_a={assume_a!r}", "Leave it out.")
    return linalg.solve(a.mT if transposed else a, b)


@implements()
def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """The x for which one triangle of `a`, or with `trans` its transpose, times x is `b`."""
    a = square_matrices(a)
    if unit_diagonal:
        a = xp.where(np.eye(a.shape[-1], dtype=bool), 1.0, a)
    if trans in (1, 2, "T", "C"):
        a, lower = a.mT, not lower
    elif trans not in (0, "N"):
        raise ValueError(f"trans must be 0 or 'N', or 1 or 'T' to transpose, but is {trans!r}.")
    return solved_by(functools.partial(xp.solve_triangular, lower=bool(lower)), a, b)


def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    """The Cholesky factor. As in SciPy, the default is the upper one, from a's upper triangle."""
    return linalg.cholesky(a, upper=not lower)


def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    """The Cholesky factor and `lower`, for `cho_solve`."""
    return cholesky(a, lower), lower


@implements()
def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    """The x for which `a @ x` is `b`, given `cho_factor(a)`."""
    if not isinstance(c_and_lower, tuple | list) or len(c_and_lower) != 2:
        raise TypeError("cho_solve takes the pair that cho_factor gives, or (L, True).")
    factor = square_matrices(c_and_lower[0])

    def there_and_back(lower: Any, columns: Any) -> Any:
        halfway = xp.solve_triangular(lower, columns, lower=True)
        return xp.solve_triangular(lower.mT, halfway, lower=False)

    return solved_by(there_and_back, factor if c_and_lower[1] else factor.mT, b)


@implements()
def expm(A: Any) -> Any:
    """The matrix exponential."""
    return xp.expm(square_matrices(A))


@implements()
def sqrtm(A: Any) -> Any:
    """The principal square root of a matrix. NaN where that is not real."""
    return xp.sqrtm(square_matrices(A))


@implements()
def solve_banded(
    l_and_u: tuple[int, int],
    ab: Any,
    b: Any,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """The x for which `a @ x` is `b`, where `ab[u + i - j, j]` is `a[i, j]`."""
    (below, above), ab = integers(l_and_u), as_floats(ab)
    if min(below, above) < 0 or np.shape(ab)[-2:-1] != (below + above + 1,):
        advice = f"With {below} diagonals below the main one and {above} above it, give ab a row"
        raise Misfit(f"{advice} for each diagonal, the highest first.", ab)
    return solved_by(functools.partial(xp.solve_banded, below=below, above=above), ab, b)
