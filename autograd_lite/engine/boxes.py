"""A function or a module leaves its name on its result, so that a graph can be read at their level.

Nothing else changes, and no other node pays: the members of a box are found from birth numbers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import ref

from .. import objects
from ..core.graph import Node, births
from .modes import mode
from .variable import Variable

Function = TypeVar("Function", bound=Callable[..., Any])
_NESTS = (list, tuple, dict)


class Box(NamedTuple):
    """One call. In its arguments, nodes stand for `Value`s and `Tensor`s.

    `start` is the birth number when it began, and is the same for all its results. `inner` is the
    next box on the same node, if the call returned another's result. A box has a `module` or a
    `function`, and refers to it weakly: a closure may hold much.
    """

    name: str
    args: tuple[Any, ...]
    options: dict[str, Any]
    start: int
    inner: Box | None
    module: Callable[[], Any] | None
    function: Callable[[], Any] | None


def boxed(function: Function) -> Function:
    """`function`, whose results note that it made them."""
    name = function.__name__

    @functools.wraps(function)
    def boxing(*args: Any, **options: Any) -> Any:
        return call(name, function, args, options)

    return boxing  # type: ignore[return-value]


def call(name: str, function: Any, args: Any, options: Any, module: Any = None) -> Any:
    start = next(births)
    result = function(*args, **options)
    if mode().tracer is not None:
        return result
    what = None
    for x in objects.leaves(result) if isinstance(result, _NESTS) else (result,):
        if not isinstance(x, Variable):
            continue
        node = x._node if x._alias is None else x._settled()
        # A function that is one row of the table has its name there already.
        if (module is None and node.op.name == name) or node.born < start:
            continue
        if node.inputs and (node.box is None or node.box.start != start):
            what = what or (name, tuple(map(_frozen, args)), options and _frozen(options), start)
            maker = (None, ref(function)) if module is None else (ref(module), None)
            node.box = tuple.__new__(Box, (*what, node.box, *maker))
    return result


def _frozen(x: Any) -> Any:
    if isinstance(x, Variable):
        return x._node if x._alias is None else x._settled()
    if (kind := type(x)) is dict:
        return {key: _frozen(item) for key, item in x.items()}
    return kind(map(_frozen, x)) if kind in _NESTS else x


def boxes_of(node: Node) -> list[Box]:
    """The calls that returned `node`, outermost first."""
    boxes, box = [], getattr(node, "box", None)
    while box is not None:
        boxes.append(box)
        box = box.inner
    return boxes


def members(node: Node, box: Box) -> list[Node]:
    """The nodes that the call made on its way to the result `node`, oldest first."""
    found, stack = set(), [node]
    while stack:
        # A leaf that has been changed since has a later number, but is no member.
        if box.start < (x := stack.pop()).born <= node.born and x not in found:
            found.add(x)
            stack += x.inputs
    return sorted(found, key=lambda x: x.born)
