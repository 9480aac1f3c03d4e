"""The node record, and the order in which a graph is walked."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import MappingProxyType
from typing import Any

from .modes import engine_lock
from .ops.table import Op, Params

NO_PARAMS: Params = MappingProxyType({})


class Marker(Op):
    """Stands in `_op` of a tracked node with no rule to apply. A sweep raises its `error`."""

    def __init__(self, name: str, error: Callable[[], Exception] | None = None) -> None:
        super().__init__(name, lambda: None, listed=False)
        self.error = error


LEAF = Marker("leaf")
# A transform's own variable, once the transform has returned: nobody waits for its gradient.
SPENT = Marker("leaf")
EDITED = Marker(
    "edited",
    lambda: RuntimeError(
        "backward reached a computed node whose .data was overwritten, so its inputs no longer "
        "explain it. Compute the new value with operations, or edit a .detach() copy."
    ),
)
COMPILED = Marker(
    "jit",
    lambda: RuntimeError(
        "backward reached the result of a jit function, which carries no graph, so the leaves "
        "behind it would miss their gradient. Call backward inside the jit function, or use "
        "result.detach() to treat it as a constant."
    ),
)


class Clock:
    """Counts assignments. An input whose stamp is later than its user's has changed since."""

    __slots__ = ("now",)

    def __init__(self) -> None:
        self.now = 0


clock = Clock()
LITERAL = -1  # the stamp of a bare number or array that an operation kept


class Node:
    """One value in a computation: its operation, its ordered inputs, its data and its gradient.

    `_op` is None when no gradient flows to the node, `LEAF` for a tracked leaf, and otherwise the
    row that made it. A `Value` made from one or two `Value`s holds them in `_first` and `_second`,
    which is much quicker than a tuple. Elsewhere `_first` is None and `_second` is the tuple.
    """

    __slots__ = ("_content", "_first", "_grad", "_mark", "_op", "_second", "_stamp", "label")

    _content: Any  # not `_data`, which np.ma would help itself to
    _grad: Any
    _op: Op | None
    _first: Any
    _second: Any
    _stamp: int
    _mark: object  # the latest walk to have reached it
    label: str | None

    @property
    def _params(self) -> Params:
        return NO_PARAMS

    @property
    def op(self) -> str:
        """The name of the operation that made this node, or "leaf", or "constant"."""
        if self._op is not None:
            return self._op.name
        return "constant" if self._stamp == LITERAL else "leaf"

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The nodes that the operation took, in order. A leaf has none."""
        if self._first is None:
            return self._second  # type: ignore[no-any-return]
        return (self._first,) if self._second is None else (self._first, self._second)

    def _conform(self, gradient: Any) -> Any:
        """`gradient`, which has this node's shape, in this node's number type."""
        raise NotImplementedError


def topological_order(*roots: Node) -> list[Node]:
    """The tracked nodes that lead to `roots`, each after all of its inputs."""
    order: list[Node] = []
    walk = object()
    with engine_lock:
        for root in roots:
            if root._op is not None and root._mark is not walk:
                _descend(root, walk, order)
    return order


def _descend(node: Any, walk: object, order: list[Node]) -> None:
    """Go down to an input that has not been reached. With none left, the node is next in order."""
    path: list[Any] = [None]
    unvisited: dict[Node, Any] = {}  # for the nodes that keep their inputs in a tuple
    node._mark = walk
    while node is not None:
        x = node._first
        if x is None:
            if node._second:
                rest = unvisited.get(node) or unvisited.setdefault(node, iter(node._second))
                for candidate in rest:
                    if candidate._mark is not walk and candidate._op is not None:
                        x = candidate
                        break
        elif x._mark is walk or x._op is None:
            x = node._second
            if x is not None and (x._mark is walk or x._op is None):
                x = None
        if x is None:
            order.append(node)
            node = path.pop()
        else:
            x._mark = walk
            path.append(node)
            node = x


def downstream(order: Iterable[Node], is_source: Callable[[Node], bool]) -> set[Node]:
    """The nodes of a topological `order` that are sources, or are computed from one."""
    reached: set[Node] = set()
    for node in order:
        if is_source(node) or not reached.isdisjoint(node.inputs):
            reached.add(node)
    return reached


def awaits_gradient(node: Node) -> bool:
    """Whether gradients end at `node` and matter to somebody: it is a leaf, or hides some."""
    return isinstance(node._op, Marker) and node._op is not SPENT
