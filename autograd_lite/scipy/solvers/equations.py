"""A user's equations as a program, in which each node that they capture is one more argument."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...engine import FLOAT64, Cell, as_operand, xp
from ...engine.modes import switched
from ...errors import JitError, located
from ...functions.arguments import cast
from ...functions.joining import concatenate
from ...functions.shapes import reshape
from ...tracing import Program, trace
from ...tracing.draws import DRAW
from ...tracing.lines import Lines
from ...tracing.reach import Unwatchable, repeatable
from ...transforms.paths import fresh_variable


def doubles(x: Any) -> Any:
    """`x` as an array of float64, in which SciPy solves."""
    return cast(x, FLOAT64)


def traced(name: str, f: Callable[..., Any], *given: Any) -> tuple[Program, list[Any]]:
    """A program from `given` and the shared values to a number for each unknown, and those values.

    The unknowns are the last of `given`.
    """
    shape = np.shape(given[-1])

    def equations(*variables: Any) -> list[Any]:
        result = f(*variables)
        if result is None:
            raise TypeError(located(f"{name}'s function returned None. Return its result."))
        parts = result if isinstance(result, list | tuple) else [result]
        flat = doubles(concatenate(parts, None) if len(parts) != 1 else as_operand(parts[0]))
        if flat.size != np.size(given[-1]):
            raise ValueError(
                f"{name}'s function gave {flat.size} numbers for {np.size(given[-1])} unknowns. "
                "Return one for each."
            )
        return [flat if flat.shape == shape else reshape(flat, shape)]

    try:
        with switched(origins=None), repeatable(f):  # anomalies are looked for in the solution
            program = trace(equations, *map(fresh_variable, given), name=name)
    except Unwatchable as trouble:
        raise JitError(
            located(
                f"{name}'s function must give the same whenever it is given the same, with no "
                f"random numbers and no other effect, but it depends on {trouble}. Use that "
                "outside, and give the function its numbers. If it is SciPy's, write ag.scipy's, "
                "such as ag.scipy.stats.norm."
            )
        ) from None
    except ValueError as error:
        # NumPy hides why a node cannot go into its array behind "setting an array element".
        if not (error.__cause__ and str(error).startswith("setting an array element")):
            raise
        raise TypeError(
            f"{name}'s function is run on nodes, which a plain array cannot hold. Fill "
            "ag.zeros_like(y) or ag.zeros(n) in place of NumPy's, or return a list."
        ) from error
    if any(step.op is DRAW for step in program.steps):
        raise JitError(located(f"{name}'s function cannot draw random numbers. Turn dropout off."))
    shared = [x.get() if isinstance(x, Cell) else x for x in program.captured]
    return Program(program.inputs, program.steps, program.outputs, [], [0]), shared


def on_numbers(program: Program, shared: Sequence[Any]) -> Callable[..., Any]:
    """The program's first output, as a function of plain numbers that SciPy can call."""
    lines = Lines(program.inputs, program.steps, program.outputs)
    return lambda *given: np.array(lines([*map(np.asarray, given), *shared])[0])


def like(share: Any, x: Any) -> Any:
    """A flat gradient in the shape of `x`."""
    return xp.reshape(share, shape=np.shape(x))
