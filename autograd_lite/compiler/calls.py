"""What a compiled function calls to give nodes back, and to repeat item assignments."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from .. import objects
from ..engine import Tensor
from ..engine.generators import set_state
from ..engine.markers import COMPILED, is_tracked_leaf
from ..engine.memory import alias_of
from ..engine.modes import switched
from ..ops.table import LEAF
from ..tracing.tracer import refusal


@functools.cache
def maker(kind: Any, is_tracked: bool) -> Callable[[Any], Any]:
    """What puts a result in a node. It `is_tracked` if it was computed from tracked leaves."""
    op = COMPILED if is_tracked else LEAF
    return lambda data: object.__new__(kind)._start(data, is_tracked, op)


def check_apart(tensor: Tensor, tensors: Iterable[Tensor]) -> None:
    if (own := tensor._alias) is None:
        return
    if any(x is not tensor and x._alias and x._alias.memory is own.memory for x in tensors):
        raise refusal(
            "jit cannot change a tensor while it also uses a view of the same numbers "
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


def rewind(generators: list[Any], others_ran: Callable[[], bool], *states: Any) -> None:
    """After a call that failed. A thread that drew meanwhile must not get the same again."""
    if not others_ran():
        for generator, state in zip(generators, states, strict=True):
            set_state(generator, state)
