"""Marks a person's own gradients, on any graph.

`answers` pairs their numbers with nodes. `marking` takes those from the root back, and `replay`s
the engine's sweep with the person's earlier answers put in. Where that does not give their numbers,
`search` looks among the `mistakes` for a changed step that does.
"""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..derivation.naming import Naming
from ..derivation.roots import loss_node
from .answers import Reader
from .graph import Graph
from .history import Finding
from .marking import Marker
from .verdict import Verdict
from .wording import report_on

__all__ = ["Finding", "Verdict", "check", "examine"]


def check(
    root: Any,
    grads: Mapping[Any, Any] | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    rtol: float = 1e-6,
    decimals: int | None = None,
) -> Verdict:
    """Judge your own gradients of `root`: where the first mistake is, and what it was.

    `grads` maps nodes, or their names, to numbers. Without it, they are the entries of `names`,
    usually `locals()`, that are spelled `d<name>`, `d_<name>`, `grad_<name>` or `<name>_grad`. Any
    of the nodes will do. `rtol` is relative to a gradient's largest number. Pass `decimals` for
    rounded numbers. No `.grad` is touched.

    >>> from autograd_lite import Value
    >>> x = Value(3.0)
    >>> check(x**2, {x: 6.0}).ok
    True
    """
    return report_on(*examine(root, grads, names, rtol, decimals)).verdict()


class Examination(NamedTuple):
    """`notes` says what looked like an answer, and was passed over."""

    findings: list[Finding]
    graph: Graph
    notes: list[str]


@np.errstate(all="ignore")
def examine(root: Any, grads: Any, names: Any, rtol: float, decimals: int | None) -> Examination:
    """`check`, before it is put into words."""
    _check_precision(rtol, decimals)
    node = loss_node(root, "check")
    graph = Graph(node, Naming(node, names))
    reader = Reader(graph, names)
    answers = reader.from_names() if grads is None else reader.from_grads(grads)
    if not answers:
        raise ValueError(
            "check has nothing to judge. Pass grads={W: dW}, or names=locals() with each gradient "
            "spelled dW, d_W, grad_W or W_grad, for a tracked node W that the root was computed "
            f"from. {' '.join(reader.notes)}".strip()
        )
    return Examination(Marker(graph, answers, rtol, decimals).findings(), graph, reader.notes)


def _check_precision(rtol: Any, decimals: Any) -> None:
    if not isinstance(rtol, numbers.Real) or not 0 <= float(rtol) < 1:
        raise ValueError(f"rtol must be a number from 0 to below 1, but is {rtol!r}.")
    is_whole = isinstance(decimals, numbers.Integral) and not isinstance(decimals, bool)
    if decimals is not None and not (is_whole and decimals >= 0):
        raise ValueError(f"decimals must be a whole number from 0 up, but is {decimals!r}.")
