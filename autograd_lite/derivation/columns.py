"""What a line of a loop makes in each turn is a column. One that the next turn reads is a state."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.graph import Node
from ..reading import Loop
from .terms.tree import NOW, Clock, Moving, Name, Term, item
from .turns import Unlike


class Column:
    """A state has a `start`. The code finds the values by their `keys`, in a list or dict that is
    called `store`. That is the user's own if it `is_listed`, and else a first loop fills it."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes, self.now, self.shape = nodes, nodes[NOW], np.shape(nodes[NOW].data)
        self.start: Node | None = None
        self.keys: Sequence[int] = range(len(nodes))
        self.store = Name("u", numbered=True, suffix="_at")
        self.is_listed = self.is_named = False

    def key(self, turn: int) -> int:
        return self.keys[turn] if turn >= 0 else 2 * self.keys[0] - self.keys[1]

    def at(self, turn: int, clock: Clock | None = None) -> Term:
        """Its value in one turn. With a `clock`, `turn` counts from that clock's own."""
        pairs = zip(self.keys, self.nodes, strict=True) if self.is_listed else ()
        items = {key: x.data for key, x in pairs}
        if clock is None:
            return item(self.store, self.key(turn), self.nodes[turn].data, items)
        keys = Moving((self.key(t + turn) for t in range(clock.length)), clock)
        return item(self.store, keys, self.nodes[NOW + turn].data, items)


def columns_of(loop: Loop) -> tuple[list[Column], Mapping[Node, Sequence[Node]]]:
    """The columns, and what else a turn reads, each with what every turn reads in its place."""
    columns = list(map(Column, zip(*loop.turns, strict=True)))
    given: dict[Node, Sequence[Node]] = {}
    for nodes in (column.nodes for column in columns):
        if "body" in getattr(nodes[0], "params", ()) or len({len(x.inputs) for x in nodes}) > 1:
            raise Unlike
        for reads in zip(*(x.inputs for x in nodes), strict=True):
            if reads[NOW] not in loop.places:
                is_alike = given.setdefault(reads[NOW], reads) == reads
                is_alike &= loop.places.keys().isdisjoint(reads)
            elif (source := columns[loop.places[reads[NOW]][1]]).nodes == reads:
                continue
            else:
                source.start = source.start or reads[0]
                is_alike = reads[1:] == source.nodes[:-1] and reads[0] not in loop.places
                is_alike &= _are_one(source.start, reads[0])
            if not is_alike:
                raise Unlike
    return columns, given


def _are_one(x: Node, y: Node) -> bool:
    return x is y or (not (x.requires_grad or y.requires_grad) and np.array_equal(x.data, y.data))
