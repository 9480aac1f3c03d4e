"""A user's loop leaves no mark, but shows as the same operations again and again, in a chain."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.graph import Node
from ..ops.table import shape_of

Uses = Mapping[Node, Sequence[tuple[Node, int]]]
_LIKELIEST_GAPS = 8


@dataclass(frozen=True, eq=False)
class Loop:
    """Its `turns` have the same operations and shapes, and share a tracked node: a weight."""

    turns: Sequence[Sequence[Node]]

    @cached_property
    def places(self) -> dict[Node, tuple[int, int]]:
        """The turn of each node, and its place in that turn."""
        return {x: (t, i) for t, turn in enumerate(self.turns) for i, x in enumerate(turn)}

    @cached_property
    def starts(self) -> dict[Node, Node]:
        """For each first state, the node of the first turn that takes its part in the second."""
        return {
            x: y
            for first, second in zip(*self.turns[:2], strict=True)
            for x, y in zip(first.inputs, second.inputs, strict=False)
            if self.places.get(y, (1,))[0] == 0 and x not in self.places
        }


def repeats(
    looks: Sequence[Hashable], periods: Iterable[int], least: int
) -> Iterator[tuple[int, int, int]]:
    """The start, stop and period of each stretch that comes at `least` so many times."""
    codes: dict[Hashable, int] = {}
    coded = np.array([codes.setdefault(look, len(codes)) for look in looks])
    found: set[tuple[int, int]] = set()
    for period in sorted(x for x in periods if 0 < x <= len(looks) // least):
        is_same = np.concatenate([[False], coded[period:] == coded[:-period], [False]])
        starts, stops = np.flatnonzero(np.diff(is_same)).reshape(-1, 2).T
        is_long = stops - starts >= (least - 1) * period
        for start, stop in zip(starts[is_long].tolist(), stops[is_long].tolist(), strict=True):
            if (start, stop + period) not in found:  # else it is a shorter period, several times
                found.add((start, stop + period))
                yield start, stop + period, period


def loops_in(computed: Sequence[Node], uses: Uses, *, chained: bool = True) -> list[Loop]:
    """A turn is as long as the gap between two like uses of one weight. The longest loops win.

    Unless they must be `chained`, a turn need not read the one before.
    """
    number = {node: i for i, node in enumerate(computed)}
    gaps = Counter(
        number[later] - number[earlier]
        for node, own in uses.items()
        if node.requires_grad and len(own) > 1
        for step in (1, 2)  # a turn may use it twice
        for (earlier, _), (later, _) in zip(own, own[step:], strict=False)
        if earlier.op is later.op
    )
    looks = [(node.op, shape_of(node.data)) for node in computed]
    runs = repeats(looks, (gap for gap, _ in gaps.most_common(_LIKELIEST_GAPS)), 2)
    is_free, found = np.ones(len(computed), bool), []
    for start, stop, period in sorted(runs, key=lambda run: (run[0] - run[1], run[2])):
        free = start + np.flatnonzero(is_free[start:stop])
        if len(free) < 2 * period or free[-1] - free[0] >= len(free):
            continue
        count = len(free) // period
        # Where the run is longer than its turns, cut it where the least passes between them.
        firsts = range(free[0], free[-1] + 2 - count * period)
        first = min(firsts, key=lambda i: _cost(computed[i : i + period], uses))
        turns = [computed[i : i + period] for i in range(first, first + count * period, period)]
        read = [{x for node in turn for x in node.inputs} for turn in turns]
        is_linked = not chained or all(map(set.intersection, read[1:], turns))
        if is_linked and any(x.requires_grad for x in set.intersection(*read)):
            is_free[first : first + count * period] = False
            found.append(Loop(turns))
    return sorted(found, key=lambda loop: loop.turns[0][0].born)


def _cost(turn: Sequence[Node], uses: Uses) -> tuple[bool, int]:
    """Whether a call began before the turn and ends in it, and how many results it has."""
    inside, born = set(turn), turn[0].born
    is_cut = any(
        x.box and any(x.box.start < y.born < born for y in x.inputs if y.inputs) for x in turn
    )
    return is_cut, sum(any(user not in inside for user, _ in uses[x]) for x in turn)
