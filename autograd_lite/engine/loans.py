"""`.data` lends a tensor's own array, so a write into it takes effect, and nothing announces it.

While both a graph and the user hold the array, a snapshot of it is kept. The two are compared
before the numbers are used again, and before a sweep.
"""

from __future__ import annotations

from typing import Any

from ..core.graph import Node, births
from .notes import Notes
from .ownership import is_held, overwriting

loans: Notes[Loan] = Notes()


class Loan:
    """Birth numbers tell when the user last held the array, and when a write was last found."""

    __slots__ = ("held", "snapshot", "written")

    def __init__(self) -> None:
        self.snapshot: bytes | None = None
        self.held = self.written = -1

    def look(self, node: Node, *, for_graph: bool = False) -> None:
        """Note any write so far. A graph, be it an old or a new one, must learn of later ones."""
        before = self.snapshot
        if before is None and not (for_graph and is_held(node)):
            return
        now = node.data.tobytes("A")
        if before is not None and now != before:
            self.written = next(births)
        self.snapshot = now if is_held(node) else None

    def was_held_since(self, node: Node, born: int) -> bool:
        if is_held(node):
            self.held = next(births)
        return self.held > born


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


def overwritten(node: Node) -> Node | None:
    """The node whose array has been written to, if that spoils the rule of a computed `node`."""
    # A linear rule reads no numbers.
    for x in (node,) if node.op.linear else (node, *node.inputs):
        if (loan := loans.get(id(x))) is not None:
            loan.look(x)
            if loan.written > node.born:
                return x
    return None
