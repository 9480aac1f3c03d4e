"""Roots by the solvers of `scipy.optimize`, with derivatives by whatever the function uses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import apply, data_of, xp
from ..functions.joining import stack
from ..functions.registry import implements
from ..functions.shapes import ravel
from ..ops.special import scipy
from ..tracing import evaluate
from .solvers.equations import doubles, traced
from .solvers.roots import ROOT


def _tuple(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


@implements()
def brentq(
    f: Callable[..., Any],
    a: Any,
    b: Any,
    args: Any = (),
    xtol: float = 2e-12,
    rtol: float = 4 * float(np.finfo(float).eps),
    maxiter: int = 100,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """The x between `a` and `b` where `f(x, *args)` is 0. A failure always raises."""

    def search(f: Callable[[Any], Any], ends: Any) -> tuple[Any, Any]:
        x, report = scipy("optimize").brentq(f, *ends, (), xtol, rtol, maxiter, full_output=True)
        if not abs(f(x)) <= max(abs(f(end)) for end in ends):
            raise RuntimeError(
                f"brentq found a pole at {x:g}, and no root. Choose a and b on one side of it."
            )
        return x, (report.function_calls, report.iterations)

    ends = data_of(doubles(stack([a, b])))
    body, shared = traced("brentq", lambda x: f(x, *_tuple(args)), ends[0])
    x, counts = apply(ROOT, ends, *shared, body=body, search=search, slack=2 * xtol)
    x = xp.item(x)
    if not full_output:
        return x
    report = {"root": x, "function_calls": counts[0], "iterations": counts[1], "method": "brentq"}
    return x, scipy("optimize").OptimizeResult(report, converged=True, flag="converged")


@implements()
def root(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """A result whose `.x` makes `fun(x, *args)` 0, searched from `x0`. It raises if it fails."""

    def equations(x: Any) -> Any:
        result = fun(x, *_tuple(args))
        return result[0] if jac is True else result

    return _root("root", equations, x0, method, tol, callback, dict(options or {}))


@implements()
def fsolve(
    func: Callable[..., Any],
    x0: Any,
    args: Any = (),
    fprime: Callable[..., Any] | None = None,
    full_output: int = 0,
    col_deriv: int = 0,
    xtol: float = 1.49012e-8,
    maxfev: int = 0,
    band: tuple[int, int] | None = None,
    epsfcn: float | None = None,
    factor: float = 100,
    diag: Any = None,
) -> Any:
    """The vector x that makes `func(x, *args)` 0, searched from `x0`. It raises if it fails."""
    options = {"maxfev": maxfev, "band": band, "eps": epsfcn, "factor": factor, "diag": diag}
    found = _root("fsolve", lambda x: func(x, *_tuple(args)), x0, "hybr", xtol, None, options)
    if not full_output:
        return found.x
    return found.x, {"nfev": found.nfev, "fvec": found.fun}, 1, found.message


def _root(
    name: str, equations: Any, x0: Any, method: str, tol: Any, callback: Any, options: Any
) -> Any:
    def search(f: Callable[[Any], Any], start: Any) -> tuple[Any, Any]:
        found = scipy("optimize").root(f, start, (), method, None, tol, callback, options)
        if not found.success or not np.isfinite(found.fun).all():
            raise RuntimeError(
                f"{name} found no root. {' '.join(found.message.split())} Try another x0, or "
                "root with another method."
            )
        return found.x, (found.get("nfev", 0), found.get("nit", 0))

    start = data_of(doubles(x0))
    start = ravel(start) if method.lower() in ("hybr", "lm") else start  # as in SciPy
    body, shared = traced(name, equations, start)
    x, counts = apply(ROOT, start, *shared, body=body, search=search, slack=2 * (tol or 0.0))
    report = {"x": x, "fun": evaluate(body, [x, *shared])[0], "nfev": counts[0], "method": method}
    return scipy("optimize").OptimizeResult(report, success=True, message="The solution converged.")
