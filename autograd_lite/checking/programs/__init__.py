"""Marks a person's own layer or loss, as it stands.

A `program` calls their functions, always from one `state`. The `truth` is the derivative of their
own forward pass, run on `nodes`. The `exam` compares with it, on the given numbers and on further
`samples`, and the `judge` looks for a cause and a repair.
"""

import dis
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from types import FunctionType
from typing import Any

from ..verdict import Verdict
from .exam import Exam
from .judge import Judge
from .nodes import with_names
from .pairing import chosen
from .program import Function, Program
from .state import undisturbed, without_entropy

__all__ = ["check_layer", "check_loss", "forward_graph"]
Wrt = Sequence[str | int] | str | int | None


def check_layer(
    forward: Function,
    backward: Function,
    *args: Any,
    reference: Function | None = None,
    wrt: Wrt = None,
    mean_in_weights: bool = False,
    seed: int = 0,
) -> Verdict:
    """Judge a backward pass in plain NumPy by the derivative of its own forward pass, and mend it.

    `forward(*args)` gives `out`, or a tuple that begins with it and ends with a cache.
    `backward(dout, cache)` gives a gradient, or a tuple or dict of them, for the float arrays of
    `args` in order, or for those that `wrt` lists by name or place. With `reference`, the forward
    pass is judged too. With `mean_in_weights`, the weights' gradients are means over the samples.

    >>> import numpy as np
    >>> check_layer(lambda x: (x * x, x), lambda dout, x: 2 * x * dout, np.arange(3.0))
    dx is right.
    """
    _require_function(backward, "backward")
    return _verdict(forward, backward, args, reference, wrt, mean_in_weights, seed)


def check_loss(
    f: Function, *args: Any, reference: Function | None = None, wrt: Wrt = None
) -> Verdict:
    """`check_layer`, for an `f` that gives `(loss, gradient)`.

    The gradient is that of the first float array, unless `wrt` says otherwise.

    >>> import numpy as np
    >>> check_loss(lambda w: (np.sum(w**2), 2 * w), np.arange(3.0))
    dw is right.
    """
    return _verdict(f, None, args, reference, wrt, False, 0)


def forward_graph(
    forward: Function, backward: Function | None, args: Sequence[Any], wrt: Wrt = None
) -> tuple[Any, dict[str, Any]]:
    """The root of the forward pass's graph and the names of its parts, for `draw` and `derive`.

    `backward` is None for a loss. A layer's root is `(out * dout).sum()`, for a random `dout`.
    """
    with undisturbed(forward, backward, args, seed=0):
        exam = Exam(program := Program(forward, backward, args), 0)
        exam.choose(chosen(program.inputs, wrt), False)
        with exam.forward_only():
            run = with_names(program, program.leaves, exam.varied(), exam.first.douts)
    own = {} if backward is None else {"out": run.outs[0], "dout": exam.first.douts[0]}
    for name, x in (own | {"E": run.root}).items():
        if not any(x is other for other in run.names.values()):
            run.names.setdefault(name, x)
    return run.root, run.names


def _require_function(function: Any, name: str) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be a function, but is a {type(function).__name__}.")


def _verdict(
    forward: Function, backward: Any, args: Any, reference: Any, wrt: Wrt, is_mean: bool, seed: int
) -> Verdict:
    _require_function(forward, "The forward pass")
    if reference is not None:
        _require_function(reference, "reference")
    caller = sys._getframe(2).f_globals
    with undisturbed(forward, backward, reference, args, seed=seed):
        program = Program(forward, backward, args)
        if not program.inputs:
            raise ValueError(
                "None of the arguments is a float array, so there is no gradient to judge. Give "
                "the forward pass's arguments after the functions, as in rng.normal(size=(4, 3))."
            )
        listed = chosen(program.inputs, wrt)
        theirs = None if reference is None else program.with_forward(reference)
        editable = [x for x in program.state.functions if not _is_adapter(x, caller)]
        with nullcontext() if program.repeats_itself() else without_entropy():
            return Judge(program, editable, seed).report(theirs, listed, is_mean).verdict()


def _is_adapter(function: FunctionType, caller: dict[str, Any]) -> bool:
    """Whether it is the caller's own, and only passes things on to another function."""
    steps = dis.get_instructions(function.__code__)
    computes = any(x.opname == "BINARY_OP" and x.argrepr != "[]" for x in steps)
    uses_numpy = {"np", "numpy", "dot", "sum", "T"} & set(function.__code__.co_names)
    return function.__globals__ is caller and not computes and not uses_numpy
