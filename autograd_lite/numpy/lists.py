"""NumPy makes an array of a list before it asks what the list holds, and so cannot keep nodes."""

from __future__ import annotations

import functools
from typing import Any

from .arrays import Function, operands_in
from .creation import array


@functools.cache  # a function that has two names stays one
def taking_lists(numpys: Function) -> Function:
    """`numpys`, for which a list of nodes counts as an array, as in `np.mean(losses)`."""

    @functools.wraps(numpys)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return numpys(*args, **options)
        except TypeError:  # functions such as `stack` read a list's items, and never come here
            if not any(map(_holds_nodes, [*args, *options.values()])):
                raise
        return numpys(*map(_joined, args), **{name: _joined(x) for name, x in options.items()})

    return call


def _holds_nodes(x: Any) -> bool:
    return type(x) in (list, tuple) and bool(operands_in(x))


def _joined(x: Any) -> Any:
    return array(x) if _holds_nodes(x) else x
