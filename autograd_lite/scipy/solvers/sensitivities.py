"""The row `solve_ivp`: the y with y′ = f(t, y, p) and y(t₀) = y₀, at some times.

Its arguments are y₀, t₀, the last time, those times, and then each p. For each number θ that needs
a gradient, s = ∂y/∂θ obeys s′ = f_y s + f_θ. The rule solves these beside y, with the same row: so
it has derivatives itself, and never runs a stiff system backwards.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...engine import Variable, apply, data_of, xp
from ...engine.modes import switched
from ...functions import reductions
from ...functions.joining import concatenate, split
from ...functions.shapes import reshape
from ...ops.joint import Joint
from ...ops.shapes import bounds_of
from ...tracing import Program, evaluate, trace
from ...transforms import jacobian, jvp
from ...transforms.batching.batch import Batch, stacked
from ...transforms.batching.table import run_batched
from ...transforms.paths import fresh_variable
from .equations import doubles, like
from .stepping import Solver

_MOST_NUMBERS = 10**8  # of all the sensitivities, at all the times


def _forward(
    y0: Any, start: Any, end: Any, times: Any, *shared: Any, body: Program, solver: Solver
) -> Any:
    _, rows, counts = solver.solve(body, y0, (float(start), float(end)), times, shared)
    return rows, np.array(counts, np.int64)


def _sketch(y0: Any, start: Any, end: Any, times: Any, *shared: Any, **_: Any) -> Any:
    return np.tile(y0, (len(times), 1)), np.zeros(3, np.int64)


def _program(f: Callable[..., Any], t: Any, y: Any, shared: Sequence[Any]) -> Program:
    """`f(t, y, *shared)`, traced on nodes if a gradient may follow."""
    if any(isinstance(x, Variable) for x in (t, y, *shared)):
        t, y = fresh_variable(t), fresh_variable(y)
    with switched(origins=None):
        return trace(lambda *args: [f(*args)], t, y, *shared, name="solve_ivp")


def with_jacobian(solver: Solver, body: Program, t: Any, y: Any, shared: Sequence[Any]) -> Solver:
    """`solver`, with f_y from the graph if its method needs that."""
    if not solver.is_implicit or solver.jacobian is not None:
        return solver
    slopes = jacobian(lambda *args: evaluate(body, args)[0], 1)
    plain = [data_of(x) for x in (t, y, *shared)]
    return dataclasses.replace(solver, jacobian=_program(slopes, plain[0], plain[1], plain[2:]))


def _scales(parameters: Sequence[Any]) -> Any:
    """s is solved for in units of a large θ, or it would be lost in the absolute tolerance."""
    sizes = abs(doubles(concatenate([data_of(p) for p in parameters], None)))
    return xp.where(xp.isfinite(sizes), xp.maximum(sizes, 1.0), 1.0)[:, None]


def _beside(body: Program, varied: list[int], count: int) -> Callable[..., Any]:
    """The slopes of y and of `count` sensitivities, the last of them by the `varied` inputs."""
    size = body.outputs[0].shape[0]

    def f(*args: Any) -> Any:
        return evaluate(body, args)[0]

    def slopes(t: Any, state: Any, *shared: Any) -> Any:
        y, s = state[:size], reshape(state[size:], (count, size))
        args = t, y, *shared
        if size <= count:
            changes = xp.inner(s, jacobian(f, 1)(*args))
        else:  # f_y would be larger than its products
            push = trace(lambda row: jvp(lambda y: f(t, y, *shared), (y,), (row,))[1], s[0])
            changes = stacked(run_batched(push, [Batch(s)], count), count)
        if varied:
            columns = [reshape(doubles(x), (size, -1)) for x in jacobian(f, varied)(*args)]
            forces = concatenate(columns, 1).T * _scales([args[i] for i in varied])
            changes = changes + concatenate([np.zeros((count - len(forces), size)), forces])
        return concatenate([f(*args), changes], None)

    return slopes


def _rule(
    _: Any, gs: Any, outs: Any, args: Sequence[Any], wanted: Any, body: Program, solver: Solver
) -> list[Any]:
    (y0, start, end, times, *shared), g = args, gs[0]
    shares: list[Any] = [None] * len(args)
    if wanted[3]:
        slopes = run_batched(body, [Batch(times), Batch(outs[0]), *shared], len(times))[0]
        shares[3] = reductions.sum(g * stacked(slopes, len(times)), 1)
    if not (sources := [i for i in range(len(args)) if wanted[i] and i not in (2, 3)]):
        return shares
    sizes = [np.size(args[i]) for i in sources]
    if sum(sizes) * len(y0) * max(len(times), 16) > _MOST_NUMBERS:
        raise MemoryError(
            f"The derivatives of {len(y0)} unknowns by {sum(sizes)} numbers at {len(times)} times "
            "are too many to solve for. Track fewer numbers, or take fixed steps with ag.scan."
        )

    varied = [i - 2 for i in sources if i > 3]  # places among the body's inputs
    firsts: list[Any] = [np.eye(len(y0))] if wanted[0] else []
    firsts += [-evaluate(body, [start, y0, *shared])[0]] if wanted[1] else []
    firsts += [np.zeros(len(y0) * np.size(args[i + 2])) for i in varied]
    state = concatenate([y0, *firsts], None)
    solver = with_jacobian(solver, body, start, y0, shared)
    solver = dataclasses.replace(solver, smooth=body, moving=(1, *varied))
    longer = _program(_beside(body, varied, sum(sizes)), start, state, shared)
    rows = apply(SOLVE_IVP, state, start, end, times, *shared, body=longer, solver=solver)[0]

    s = reshape(rows[:, len(y0) :], (len(times), sum(sizes), len(y0)))
    flat = reductions.sum(s * g[:, None, :], (0, 2))
    for i, share in zip(sources, split(flat, bounds_of(sizes)[1:-1]), strict=True):
        shares[i] = like(share / _scales([args[i]])[:, 0] if i > 3 else share, args[i])
    return shares


SOLVE_IVP = Joint("solve_ivp", _forward, _rule, sketch=_sketch, listed=False)
SOLVE_IVP.is_pure = False  # its body may hold a user's primitive
