"""A copy of a graph that no later change reaches, and that keeps nothing of the original alive."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from ..core.graph import Node
from ..core.tensor import TensorNode
from ..engine.boxes import Box
from ..engine.nodes import Constant
from ..ops import elementwise
from .scans import turns_of

_NESTS = (list, tuple, dict)


def origin_of(node: Node) -> Any:
    """The user's own array, if `node` is the engine's copy of one that still exists."""
    return node.origin() if isinstance(node, Constant) and node.origin else None


def copies_behind(root: Node, named: Container[Node], scan_steps: int) -> dict[Node, Node]:
    """A copy of each node that `root` refers to, by way of operands, calls or conditions.

    The uses of one plain array become one node. A cast that changes nothing, and that the user
    never saw, goes. A scan of up to `scan_steps` operations becomes the graph of its Python loop.
    """
    copies: dict[Node, Node] = {}
    arrays: dict[int, list[Node]] = {}
    results: dict[Node, list[Node]] = {}
    for node in _in_order(root):
        inputs = tuple([copies[x] for x in node.inputs])
        if (origin := origin_of(node)) is not None:
            alike = arrays.setdefault(id(origin), [])
            if not alike or not _are_same(alike[-1].data, node.data):
                alike.append(_copy(node, inputs, copies))
            copies[node] = alike[-1]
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


def _in_order(root: Node) -> list[Node]:
    """Each after all that it refers to. Age would not do: a change makes a node young again."""
    found: dict[Node, None] = {}
    opened, stack = set(), [root]
    while stack:
        if (node := stack[-1]) in opened:
            found[stack.pop()] = None
            continue
        opened.add(node)
        others = [*node.inputs]
        if held := node.box or getattr(node, "recipe", None):
            _gather(held, others)
        stack += [x for x in reversed(others) if x not in opened]
    return list(found)


def _gather(x: Any, nodes: list[Node]) -> None:
    if isinstance(x, Node):
        nodes.append(x)
    elif type(x) in _NESTS or type(x) is Box:
        for part in x.values() if type(x) is dict else x:
            _gather(part, nodes)


def _is_idle_cast(node: Node) -> bool:
    """Item assignment casts whatever it writes, mostly to the type that it has already."""
    if node.op is not elementwise.astype or not node.inputs:
        return False
    if node.box is not None or node.label is not None or getattr(node, "handle", lambda: None)():
        return False
    given = node.inputs[0].data
    return isinstance(given, np.ndarray | np.generic) and given.dtype == node.data.dtype


def _are_same(first: Any, second: Any) -> bool:
    return first.dtype == second.dtype and np.array_equal(first, second)


def _copy(node: Node, inputs: tuple[Node, ...], copies: dict[Node, Node]) -> Any:
    data = node.data
    if type(data) is np.ndarray:
        data = data.copy()
        data.flags.writeable = False
    copy: Any = type(node)(data, node.requires_grad, node.op, inputs, node.label)
    copy.grad, copy.born, copy.box = node.grad, node.born, node.box and _among(node.box, copies)
    if isinstance(node, TensorNode):
        copy.params = node.params
    if isinstance(node, Constant):
        copy.origin, copy.recipe = node.origin, _among(node.recipe, copies)
    return copy


def _among(x: Any, copies: dict[Node, Node]) -> Any:
    """What a node refers to, such as a box, with the copies in place of their nodes."""
    if isinstance(x, Node):
        return copies[x]
    if type(x) is Box:
        return Box(*(_among(field, copies) for field in x))
    if type(x) is dict:
        return {key: _among(part, copies) for key, part in x.items()}
    return type(x)(_among(part, copies) for part in x) if type(x) in _NESTS else x
