"""Marks a person's own gradients, on any graph.

The `reader` pairs their numbers with nodes. `marking` takes those from the root back, and `replay`s
the backward pass with the person's earlier answers put in. Where that does not give their numbers,
`search` looks among the `mistakes` for a changed step that does.
"""

import sys
import time
from collections.abc import Mapping
from typing import Any

from .key import AnswerKey
from .scripts import mended
from .verdict import Verdict

__all__ = ["AnswerKey", "Verdict", "check"]

SECONDS_IN_ALL, SECONDS_FOR_A_REPAIR = 7.0, 3.0  # of the processor; a last trial may overrun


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
    start = time.process_time()
    key = AnswerKey(root, names, rtol=rtol, decimals=decimals)
    report = key.mark(grads)
    seconds = min(SECONDS_FOR_A_REPAIR, SECONDS_IN_ALL - (time.process_time() - start))
    return mended(report, key, grads, sys._getframe(1), seconds).verdict()
