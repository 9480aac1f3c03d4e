"""Differential equations by the solvers of `scipy.integrate`, with derivatives by the start, the
times and whatever the function uses.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import apply, data_of, is_concrete
from ..functions.joining import concatenate
from ..functions.registry import implements, unsupported
from ..functions.shapes import at_least, ravel, reshape
from ..ops.special import scipy
from .solvers.equations import doubles, traced
from .solvers.sensitivities import SOLVE_IVP, with_jacobian
from .solvers.stepping import Solver

_ODEINTS_TOLERANCE = 1.49012e-8


class _Problem:
    """Equations that are traced once, and can then be solved for any times."""

    def __init__(
        self, name: str, f: Callable[..., Any], y0: Any, span: Any, method: Any, options: Any
    ) -> None:
        self.y0, (self.start, self.end) = _vector(y0, name, "y0"), map(doubles, span)
        self.body, self.shared = traced(name, f, self.start, self.y0)
        # The user's Jacobian may hold nodes. The graph gives the same one.
        has_jacobian = callable(options.get("jac")) and options.pop("jac")
        self.solver = Solver(method, options, len(self.y0))
        if has_jacobian:
            self.solver = with_jacobian(self.solver, self.body, self.start, self.y0, self.shared)

    def at(self, times: Any) -> Any:
        args = self.y0, self.start, self.end, times, *self.shared
        return apply(SOLVE_IVP, *args, body=self.body, solver=self.solver)

    def own_times(self) -> Any:
        """The solver's steps. Only the first and the last move with anything."""
        y0, *span = numbers = [data_of(x) for x in (self.y0, self.start, self.end)]
        shared = list(map(data_of, self.shared))
        if not all(map(is_concrete, (*numbers, *shared))):
            raise unsupported(
                "solve_ivp without t_eval under jit, vmap or scan",
                "The number of steps depends on the data. Pass t_eval, such as [t_span[1]].",
            )
        with np.errstate(all="ignore"):
            steps = self.solver.solve(self.body, y0, list(map(float, span)), None, shared)[0]
        return concatenate([self.start, steps[1:-1], self.end], None)


def _vector(x: Any, function: str, name: str) -> Any:
    if (x := at_least(1, doubles(x))).ndim != 1 or not x.size:
        raise ValueError(f"{function} takes a vector as {name}, but got shape {x.shape}. Ravel it.")
    return x


@implements()
def odeint(
    func: Callable[..., Any],
    y0: Any,
    t: Any,
    args: tuple[Any, ...] = (),
    Dfun: Callable[..., Any] | None = None,
    col_deriv: int = 0,
    full_output: int = 0,
    ml: int | None = None,
    mu: int | None = None,
    rtol: Any = None,
    atol: Any = None,
    tcrit: Any = None,
    h0: float = 0.0,
    hmax: float = 0.0,
    hmin: float = 0.0,
    ixpr: int = 0,
    mxstep: int = 0,
    mxhnil: int = 0,
    mxordn: int = 12,
    mxords: int = 5,
    printmessg: int = 0,
    tfirst: bool = False,
) -> Any:
    """The y with y′ = `func(y, t, *args)` and y(t[0]) = `y0`, a row for each time in `t`."""
    if full_output:
        raise unsupported("odeint's full_output", "Leave it out: a failure raises an error.")
    if not isinstance(args, tuple):
        raise TypeError("odeint takes its args in a tuple. For one, write args=(k,).")
    rtol, atol = (_ODEINTS_TOLERANCE if x is None else x for x in (rtol, atol))
    options = {"rtol": rtol, "atol": atol, "jac": Dfun, "lband": ml, "uband": mu, "tcrit": tcrit}
    options |= {"h0": h0, "hmax": hmax, "hmin": hmin, "ixpr": ixpr, "mxhnil": mxhnil}
    # The sensitivities take more steps than the 500 that SciPy allows between two times.
    options |= {"mxstep": mxstep or 5000, "mxordn": mxordn, "mxords": mxords}

    def slope(t: Any, y: Any) -> Any:
        return func(t, y, *args) if tfirst else func(y, t, *args)

    t = _vector(t, "odeint", "t")
    return _Problem("odeint", slope, y0, (t[0], t[-1]), "odeint", options).at(t)[0]


@implements()
def solve_ivp(
    fun: Callable[..., Any],
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    """A result whose `.y` starts at `y0` with slope `fun(t, y, *args)`, a column for each `.t`."""
    if events is not None:
        raise unsupported(
            "solve_ivp's events",
            "Pass dense_output=True, and find the moment in .sol with ag.scipy.optimize.brentq.",
        )

    def slope(t: Any, y: Any) -> Any:
        return fun(t, y[:, None] if vectorized else y, *(() if args is None else args))

    def sol(t: Any) -> Any:
        rows = problem.at(ravel(t := doubles(t)))[0]
        return reshape(rows.T, (-1, *t.shape))

    problem = _Problem(
        "solve_ivp", slope, y0, t_span, method, {"rtol": 1e-3, "atol": 1e-6} | options
    )
    times = problem.own_times() if t_eval is None else _vector(t_eval, "solve_ivp", "t_eval")
    rows, counts = problem.at(times)
    result = scipy("optimize").OptimizeResult(t=times, y=rows.T, sol=sol if dense_output else None)
    result.update(zip(("nfev", "njev", "nlu"), counts, strict=True), t_events=None, y_events=None)
    result.update(status=0, success=True, message="The solver reached the end of t_span.")
    return result
