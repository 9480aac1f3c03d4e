"""What a compiled function calls to give nodes back, and to repeat item assignments."""

from collections.abc import Iterable
from typing import Any

from .. import objects
from ..core.graph import blank
from ..engine import Tensor, Value
from ..engine.markers import COMPILED, is_tracked_leaf
from ..engine.memory import alias_of
from ..engine.modes import switched
from ..tracing.tracer import refusal


def without_graph(data: Any) -> Any:
    """A node for a result that was computed from tracked leaves."""
    return blank(Value if type(data) is float else Tensor)._start(data, True, COMPILED)


def check_apart(assigned: Tensor, others: Iterable[Tensor]) -> None:
    if assigned._alias is None:
        return
    if any(x._alias is not None and x._alias.memory is assigned._alias.memory for x in others):
        raise refusal(
            "jit cannot assign items of a tensor while it also uses a view of the same numbers "
            "from outside. Take the view inside the function, or pass a .copy()."
        )


def note_change(leaf: Tensor) -> None:
    if leaf._alias is not None:
        leaf._alias.memory.changed()


def filled(blank: Any, items: list[Any]) -> Any:
    """A container like `blank` that holds `items`."""
    new = dict(zip(objects.branches(blank), items, strict=True))
    return objects.like(blank, objects.parts(blank) | new)


def assign(tensor: Tensor, result: Tensor) -> None:
    with switched(grad=not is_tracked_leaf(alias_of(tensor).memory.settled())):
        tensor[...] = result
