"""The turns of loops, as groups: the same operations or calls again and again, in a chain."""

from collections.abc import Hashable, Iterable
from itertools import pairwise

from ...core.graph import Node
from ...ops.table import shape_of
from ...reading import repeats
from ..style import subscript
from .items import Item
from .subject import Subject

LEAST_TURNS = 4
MOST_TURNS = 12  # of more, all but the first and the last are folded into one group
SHORTEST, LONGEST = 3, 80  # operations a turn. A sum of products takes two, and is no loop to fold


def add_iterations(groups: Iterable[Item], graph: Subject) -> None:
    """Make a group of each turn of each loop in these `groups`, and number them."""
    for group in list(groups):
        group.children = _with_iterations(group.children, graph, group.kind == "scan")


def _with_iterations(items: list[Item], graph: Subject, is_scan: bool) -> list[Item]:
    runs = repeats(list(map(_look, items)), range(1, LONGEST + 1), 2 if is_scan else LEAST_TURNS)
    for start, stop, period in sorted(runs, key=lambda run: (run[0] - run[1], run[2])):
        count = (stop - start) // period
        if period < SHORTEST and not is_scan and not _is_short_loop(items[start:stop], period):
            continue
        firsts = range(start, stop - count * period + 1)
        # Where the run is longer than its turns, cut it where the least passes between them.
        first = min(firsts, key=lambda i: len(graph.results(_nodes(items[i : i + period]))))
        last = first + count * period
        turns = [items[i : i + period] for i in range(first, last, period)]
        if all(_feeds(*pair) for pair in pairwise(turns)):
            before, after = (
                _with_iterations(x, graph, False) for x in (items[:first], items[last:])
            )
            return [*before, *_folded([_turn(x, i) for i, x in enumerate(turns, start=1)]), *after]
    return items


def _look(item: Item) -> Hashable:
    last = item.nodes[-1]
    return (item.detail or item.title) if item.is_group else last.op, shape_of(last.data)


def _is_short_loop(run: list[Item], period: int) -> bool:
    """Modules, or a long chain such as h = tanh(W @ h). In a sum, no term reads the one before."""
    if any(item.kind == "module" for item in run[:period]):
        return True
    is_long = period > 1 and len(run) // period > MOST_TURNS
    return is_long and all(_feeds([x], [y]) for x, y in pairwise(run))


def _nodes(items: list[Item]) -> list[Node]:
    return [node for item in items for node in item.nodes]


def _feeds(earlier: list[Item], later: list[Item]) -> bool:
    return not set(_nodes(earlier)).isdisjoint(x for node in _nodes(later) for x in node.inputs)


def _turn(items: list[Item], number: int) -> Item:
    if len(items) == 1 and items[0].is_group:
        items[0].turn = number
        return items[0]
    return Item("iteration", f"iteration {number}", turn=number, children=items)


def _folded(turns: list[Item]) -> list[Item]:
    if len(turns) <= MOST_TURNS:
        return turns
    fold = Item("fold", f"iterations 2 to {len(turns) - 1}", turn=2, children=turns[1:-1])
    return [turns[0], fold, turns[-1]]


def states_named(top: Item, graph: Subject) -> dict[Node, str]:
    """After a loop, `h` is its last state. The earlier ones are then h₀, h₁, …, by their turns.

    A scan's variables leave no names, so its states are h and c, and what its gates share is z.
    """
    names: dict[Node, str] = {}
    for group in (x for x in top.groups() if x.kind != "fold" and x.turns):
        turns = group.turns
        states = graph.results(turns[0].nodes)
        spare = {True: iter("hc"), False: iter("z")} if group.kind == "scan" else {}
        for column in reversed(list(zip(*(x.nodes for x in turns), strict=False))):
            copies = (user for user, _ in graph.uses[column[-1]] if user.op.name == "copy")
            stem = next(filter(None, map(graph.called.get, (column[-1], *copies))), "")
            if spare and (column[0] in states or len(graph.uses[column[0]]) > 1):
                stem = [next(spare[column[0] in states], ""), stem][stem.isalpha()]
            if stem.isalpha() and len({x.op for x in column}) == 1:
                names |= {x: stem + subscript(t.turn) for x, t in zip(column, turns, strict=True)}
        for first, second in zip(turns[0].nodes, turns[1].nodes, strict=False):
            for start, state in zip(first.inputs, second.inputs, strict=False):
                if state in states and state in names and state is not start:
                    names.setdefault(start, names[state][:-1] + subscript(0))
    return names
