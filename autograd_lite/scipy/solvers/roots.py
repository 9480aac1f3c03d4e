"""The row `root`: the x where f(x, p) = 0. By the implicit function theorem, ∂x/∂p = −f_x⁻¹ f_p.

Its arguments are where the search starts, on which the root does not depend, and then each p.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...engine import data_of, require, xp
from ...ops.joint import Joint
from ...tracing import Program, evaluate
from ...transforms import jacobian, vjp
from .equations import like, on_numbers

# From f and the start, to the root and an array of counts. It raises if it fails.
Search = Callable[[Callable[[Any], Any], Any], tuple[Any, Any]]
COUNTS = 2  # calls of f, and iterations


def _forward(start: Any, *shared: Any, body: Program, search: Search, slack: float) -> Any:
    x, counts = search(on_numbers(body, shared), start)
    return np.reshape(x, body.outputs[0].shape).astype(float), np.array(counts, np.int64)


def _sketch(start: Any, *shared: Any, body: Program, search: Search, slack: float) -> Any:
    return np.resize(start, body.outputs[0].shape), np.zeros(COUNTS, np.int64)


def _rule(
    _: Any, gs: Any, outs: Any, args: Any, wanted: Any, body: Program, search: Search, slack: float
) -> list[Any]:
    x, size = outs[0], outs[0].size
    varied = [i for i in range(1, len(args)) if wanted[i]]
    if not varied:
        return [None] * len(args)

    def f(x: Any, *new: Any) -> Any:
        replaced = dict(zip(varied, new, strict=False))
        return evaluate(body, [x, *(replaced.get(i, args[i]) for i in range(1, len(args)))])[0]

    slopes = xp.reshape(jacobian(f)(x), shape=(size, size))
    residual, pull = vjp(lambda *new: f(x, *new), *(args[i] for i in varied))
    newtons_step = xp.solve(data_of(slopes), xp.reshape(data_of(residual), shape=(size, 1)))
    require(
        abs(like(newtons_step, x)) <= slack + 1e-3 * (1.0 + abs(data_of(x))),
        "The solver stopped where the function jumps, is flat or is not 0, so there is no "
        "derivative. Start nearer a root at which it crosses 0, or tighten the tolerance.",
        RuntimeError,
    )
    weights = xp.solve(slopes.T, xp.reshape(gs[0], shape=(size, 1)))
    shares = dict(zip(varied, pull(-like(weights, x)), strict=True))
    return [shares.get(i) for i in range(len(args))]


ROOT = Joint("root", _forward, _rule, sketch=_sketch, listed=False)
ROOT.is_pure = False  # its body may hold a user's primitive
