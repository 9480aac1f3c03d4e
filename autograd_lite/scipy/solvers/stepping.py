"""Differential equations on plain numbers: the calls of SciPy's solvers."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ops.banded import band_rows
from ...ops.special import scipy
from ...tracing import Program
from .equations import on_numbers
from .jumps import watched

Function = Callable[..., Any]
_IMPLICIT = ("odeint", "LSODA", "Radau", "BDF")
_FINEST = 100 * float(np.finfo(float).eps)  # the least rtol that SciPy takes


@dataclass(frozen=True, eq=False, repr=False)
class Solver:
    """A `method` of `solve_ivp`, or "odeint", with SciPy's `options` for `size` unknowns.

    The state may hold several blocks of that size: the unknowns, and then their derivatives. The
    `jacobian` of the first serves an implicit method for each. `smooth` is a program that may not
    jump as its inputs at the `moving` places do.
    """

    method: Any
    options: Mapping[str, Any]
    size: int
    jacobian: Program | None = None
    smooth: Program | None = None
    moving: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return str(getattr(self.method, "__name__", self.method))

    @property
    def is_implicit(self) -> bool:
        return self.name in _IMPLICIT

    def solve(self, body: Program, y0: Any, span: Any, times: Any, shared: Sequence[Any]) -> Any:
        """The times, a row of the state for each, and counts. For None, the solver picks times."""
        f = on_numbers(body, shared)
        if not all(np.isfinite(x).all() for x in (span, y0, f(span[0], y0))):
            raise self._failure("The times, the state or its slope are not finite at the start.")
        if times is not None and np.all(times == span[0]):
            return times, np.tile(y0, (len(times), 1)), [0, 0, 0]
        if self.smooth is not None:
            f = watched(f, self.smooth, self.moving, shared)
        options = self._options(len(y0) // self.size, shared)
        if self.method == "odeint":
            found = self._by_odeint(f, y0, times, options)
        else:
            found = self._by_solve_ivp(f, y0, span, times, options)
        if not np.isfinite(found[1]).all():
            raise self._failure("The solution is not finite.")
        return found

    def _failure(self, reason: str) -> Exception:
        if self.smooth is not None:
            return RuntimeError(
                f"{self.name} could not solve for the derivatives. {reason} Keep the function away "
                "from an infinite derivative, such as that of sqrt at 0, or try another method."
            )
        return RuntimeError(
            f"{self.name} could not solve the equations. {reason} Check that a solution exists for "
            "these parameters, or try another method, such as solve_ivp's 'BDF' if they are stiff."
        )

    def _options(self, blocks: int, shared: Sequence[Any]) -> dict[str, Any]:
        options, size = dict(self.options), self.size
        for name in ("rtol", "atol"):
            if np.ndim(options[name]):
                options[name] = np.tile(options[name], blocks)
        if self.name not in ("odeint", "LSODA") and blocks > 1:
            # These bound the mean square of the errors, in which one block would be lost.
            options["atol"] = options["atol"] / math.sqrt(blocks)
            options["rtol"] = np.maximum(options["rtol"] / math.sqrt(blocks), _FINEST)
        if self.jacobian is None:
            return options
        of_first = on_numbers(self.jacobian, shared)
        if self.name in ("Radau", "BDF"):
            sparse, options["jac_sparsity"] = scipy("sparse"), None
            places = sparse.identity(blocks)
            options["jac"] = lambda t, y: sparse.kron(places, of_first(t, y[:size]), "csc")
        else:
            widths = options.get("lband"), options.get("uband")
            below, above = (size - 1 if width is None else width for width in widths)
            options |= {"lband": below, "uband": above}
            options["jac"] = lambda t, y: np.tile(
                _band(of_first(t, y[:size]), below, above), blocks
            )
        return options

    def _by_odeint(self, f: Function, y0: Any, times: Any, options: dict[str, Any]) -> Any:
        for ours, its in (("jac", "Dfun"), ("lband", "ml"), ("uband", "mu")):
            options[its] = options.pop(ours, None)
        integrate = scipy("integrate")
        with warnings.catch_warnings(action="ignore", category=integrate.ODEintWarning):
            rows, report = integrate.odeint(f, y0, times, full_output=True, tfirst=True, **options)
        if report["message"] != "Integration successful.":
            raise self._failure(report["message"])
        return times, rows, [report[name][-1] for name in ("nfe", "nje", "nje")]

    def _by_solve_ivp(self, f: Function, y0: Any, span: Any, times: Any, options: Any) -> Any:
        def finite(t: float, y: Any) -> Any:
            if not np.isfinite(slope := f(t, y)).all():  # LSODA would go on for ever
                raise self._failure(f"The slope is not finite at t = {t:g}.")
            return slope

        rising = order = None
        direction = 1 if span[1] >= span[0] else -1
        if times is not None:
            if not np.all((min(span) <= times) & (times <= max(span))):
                raise ValueError(
                    f"solve_ivp needs times inside t_span, {span[0]:g} to {span[1]:g}."
                )
            rising, order = np.unique(direction * times, return_inverse=True)
            rising = direction * rising
        slopes = finite if self.name == "LSODA" else f
        found = scipy("integrate").solve_ivp(slopes, span, y0, self.method, rising, **options)
        if not found.success:
            raise self._failure(found.message)
        rows = found.y.T if order is None else found.y.T[order]
        return found.t, rows, [found.nfev, found.njev, found.nlu]


def _band(matrix: Any, below: int, above: int) -> Any:
    """The diagonals of `matrix` as rows, the highest first."""
    rows, is_inside = band_rows(np.empty((below + above + 1, len(matrix))), above)
    return np.where(is_inside, matrix[rows, np.arange(len(matrix))], 0.0)
