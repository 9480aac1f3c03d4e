"""Roots by the solvers of `scipy.optimize`, with derivatives by whatever the function uses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import apply, xp
from ..engine.variable import data_of
from ..functions.joining import stack
from ..functions.registry import implements
from ..functions.shapes import ravel
from ..ops.special import scipy
from ..tracing import evaluate
from .missing import refusing_others
from .solvers.equations import doubles, traced
from .solvers.roots import ROOT

__all__ = ["brentq", "root"]
__getattr__ = refusing_others("ag.scipy.optimize", __all__)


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
    options = dict(options or {})

    def search(f: Callable[[Any], Any], start: Any) -> tuple[Any, Any]:
        found = scipy("optimize").root(f, start, (), method, None, tol, callback, options)
        if not found.success or not np.isfinite(found.fun).all():
            raise RuntimeError(
                f"root found no root. {' '.join(found.message.split())} Try another x0 or method."
            )
        return found.x, (found.get("nfev", 0), found.get("nit", 0))

    def equations(x: Any) -> Any:
        result = fun(x, *_tuple(args))
        return result[0] if jac is True else result

    start = data_of(doubles(x0))
    start = ravel(start) if method.lower() in ("hybr", "lm") else start  # as in SciPy
    body, shared = traced("root", equations, start)
    x, counts = apply(ROOT, start, *shared, body=body, search=search, slack=2 * (tol or 0.0))
    report = {"x": x, "fun": evaluate(body, [x, *shared])[0], "nfev": counts[0], "method": method}
    return scipy("optimize").OptimizeResult(report, success=True, message="The solution converged.")
