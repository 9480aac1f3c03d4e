"""A copy of a graph that no later change reaches, and that keeps nothing of the original alive."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..core.graph import Node
from ..core.tensor import TensorNode
from ..engine.boxes import Box
from ..engine.nodes import Constant
from ..ops import elementwise
from .scans import turns_of


def behind(
    roots: Iterable[Any],
    parts: Callable[[Any], Sequence[Any]] = attrgetter("args"),
    most: float = math.inf,
) -> list[Any]:
    """`roots` and all their `parts`, each after its own. Past the `most`, none is opened."""
    found, opened = [], set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        x, is_ready = stack.pop()
        if is_ready:
            found.append(x)
        elif x not in opened:
            opened.add(x)
            stack.append((x, True))
            stack += [(part, False) for part in reversed(parts(x))] if len(opened) <= most else ()
    return found


def origin_of(node: Node) -> Any:
    """The user's own array, if `node` is the engine's copy of one that still exists."""
    return node.origin() if isinstance(node, Constant) and node.origin else None


def copies_behind(root: Node, named: Container[Node], scan_steps: int) -> dict[Node, Node]:
    """A copy of each node that `root` refers to, by way of operands, calls or conditions.

    The uses of one plain array become one node. A cast that changes nothing, and that the user
    never saw, goes. A scan of up to `scan_steps` operations becomes the graph of its Python loop.
    """
    copies: dict[Node, Node] = {}
    arrays: dict[Any, Node] = {}
    results: dict[Node, list[Node]] = {}
    for node in behind([root], _referred_to):  # age would not do: a change makes a node young again
        inputs = tuple([copies[x] for x in node.inputs])
        if (origin := origin_of(node)) is not None:
            first = arrays.get(key := (id(origin), node.data.dtype))
            if first is None or not np.array_equal(first.data, node.data):
                arrays[key] = _copy(node, inputs, copies)
            copies[node] = arrays[key]
        elif node is not root and node not in named and _is_idle_cast(node):
            copies[node] = inputs[0]
        else:
            copies[node] = copy = _copy(node, inputs, copies)
            if inputs and inputs[0] in results:
                copy.op = elementwise.copy
                copy.inputs = (results[inputs[0]][copy.params["index"]],)
                copy.params = {}
            elif scan_steps and node is not root and (found := turns_of(copy, scan_steps)):
                results[copy] = found
    return copies


def _referred_to(node: Node) -> list[Node]:
    others = [*node.inputs]
    if held := node.box or getattr(node, "recipe", None):
        _mapped(held, others.append)
    return others


def _is_idle_cast(node: Node) -> bool:
    """Item assignment casts whatever it writes, mostly to the type that it has already."""
    if node.op is not elementwise.astype or not node.inputs:
        return False
    tensor = getattr(node, "handle", lambda: None)()
    is_seen = any(x is not None for x in (node.box, node.label, tensor))
    given = node.inputs[0].data
    return not is_seen and hasattr(given, "dtype") and given.dtype == node.data.dtype


def _copy(node: Node, inputs: tuple[Node, ...], copies: dict[Node, Node]) -> Any:
    data = node.data
    if type(data) is np.ndarray:
        data = data.copy()
        data.flags.writeable = False
    copy: Any = type(node)(data, node.requires_grad, node.op, inputs, node.label)
    copy.grad, copy.born = node.grad, node.born
    copy.box = node.box and _mapped(node.box, copies.get)
    if isinstance(node, TensorNode):
        copy.params = node.params
    if isinstance(node, Constant):
        copy.origin, copy.recipe = node.origin, _mapped(node.recipe, copies.get)
    return copy


def _mapped(x: Any, change: Callable[[Node], Any]) -> Any:
    """What a node refers to, such as a box, with each of its nodes changed."""
    if type(x) is dict:
        return {key: _mapped(part, change) for key, part in x.items()}
    if type(x) in (list, tuple, Box):
        return getattr(x, "_make", type(x))([_mapped(part, change) for part in x])
    return change(x) if isinstance(x, Node) else x
