"""Changed nodes. A change gives one a new birth number, so it is younger than its users.

`.data` lends a tensor's own array, so a write into it takes effect, and nothing announces it. While
both a graph and the user hold the array, a snapshot of it is kept. The two are compared before the
numbers are used again, and before a sweep.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ..core.graph import Node, births
from .notes import Notes
from .ownership import is_held, overwriting

# No node born after the `latest` change can be stale.
changes = SimpleNamespace(latest=-1)


def change() -> int:
    """The new birth number of the nodes that are changed now."""
    changes.latest = now = next(births)
    return now


def renumber(node: Node) -> None:
    node.born = change()


@dataclass(slots=True)
class Loan:
    """Birth numbers tell when the user last `held` the array, and when it was found `written`."""

    snapshot: bytes | None = None
    held: int = -1
    written: int = -1

    def look(self, node: Node, *, for_graph: bool = False) -> int:
        """Note any write so far. A graph, be it an old or a new one, must learn of later ones."""
        if self.snapshot is not None or (for_graph and is_held(node)):
            now = node.data.tobytes("A")
            if self.snapshot not in (None, now):
                self.written = next(births)
            self.snapshot = now if is_held(node) else None
        return self.written

    def was_held_since(self, node: Node, born: int) -> bool:
        if is_held(node):
            self.held = next(births)
        return self.held > born


loans: Notes[Loan] = Notes()


def lend(node: Node, is_in_graph: bool) -> Any:
    """The array of `node`, once no other thread is in the middle of writing it."""
    if not node.data.flags.writeable:  # deferred nodes rely on it
        node.data = node.data.copy("K")
    array = node.data
    for lock in tuple(overwriting):
        with lock:
            pass
    if (loan := loans.get(id(node))) is None:
        loans.put(node, loan := Loan())
    if is_in_graph and loan.snapshot is None:
        loan.snapshot = node.data.tobytes("A")
    loan.held = next(births)
    return array


def check_unchanged(order: Sequence[Node]) -> None:
    for node in order:
        if node.born > changes.latest:
            break
        for x in node.inputs:
            if x.born > node.born:
                how = "assigning .data, an item or .requires_grad, an optimizer step or a load"
                raise _stale(x, node, how)
    for node in [x for x in order if x.no_gradient is None and x.inputs] if loans else ():
        for x in (node,) if node.op.linear else (node, *node.inputs):  # such a rule reads no input
            if (loan := loans.get(id(x))) and loan.look(x) > node.born:
                raise _stale(x, node, "a write into the array from .data; edit a .copy() of it")


def _stale(changed: Node, node: Node, how: str) -> RuntimeError:
    kind = "A Tensor" if changed.no_gradient is None else "A Value"
    return RuntimeError(
        f"{repr(changed.label) if changed.label else kind} was changed after {node.op.name} "
        f"{'made' if changed is node else 'used'} it (by {how}), so this graph's gradient would be "
        "wrong. Call backward before the change, or run the forward pass again."
    )
