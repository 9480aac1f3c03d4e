"""The small changes that are tried on a statement. A file a family."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, pairwise
from typing import Any

from ..scene import Change, Scene
from . import additions, arithmetic, calls, indices, layout, names, statements

_FOR_EXPRESSIONS = (
    *(names.others, names.spellings, names.borrowed, names.swaps, names.constants),
    *(arithmetic.operators, arithmetic.brackets, arithmetic.scales, arithmetic.factors),
    *(arithmetic.slopes, arithmetic.terms, arithmetic.functions, arithmetic.comparisons),
    *(layout.products, layout.arrangements, layout.reductions, layout.new_reductions),
    *(calls.other_functions, calls.arguments, calls.subscripts_of_einsum),
    *(indices.offsets, indices.subscripts, indices.keys),
)
# The person's variables may hold anything. A family that cannot read them has nothing to offer.
ODD_VALUES = (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError)
MOST_FOR_HABIT = 3.6  # an unlikely slip is not made twice


def changes_to(scene: Scene) -> Iterator[Change]:
    families = [statements.changes(scene), names.throughout(scene), additions.after(scene)]
    families += [family(scene, node) for node in scene.nodes for family in _FOR_EXPRESSIONS]
    for changes in families:
        with suppress(*ODD_VALUES):
            yield from changes


def habits(changes: Sequence[tuple[Any, Change]]) -> Iterator[Change]:
    """One slip, mended all over a function, all over a statement, or in two places."""
    groups: dict[Any, dict[Any, tuple[Any, Change]]] = {}
    for statement, change in changes:
        if change.habit is not None:
            groups.setdefault(change.habit, {}).setdefault(change.splices, (statement, change))
    for group in groups.values():
        members = [change for _, change in group.values()]
        if len(members) < 2 or min(x.cost for x in members) > MOST_FOR_HABIT:
            continue
        by_statement: dict[Any, list[Change]] = {}
        for statement, change in group.values():
            by_statement.setdefault(statement, []).append(change)
        least = min(x.cost for x in members)
        likely = [x for x in members if x.cost < least + 1.0]
        for extra, sets in (
            (0.3, [members, likely]),
            (0.2, by_statement.values()),
            (1.2, combinations(likely, 2) if len(likely) < 6 else ()),
        ):
            for chosen in sets:
                splices = sorted(splice for x in chosen for splice in x.splices)
                if len(chosen) > 1 and all(a.end <= b.start for a, b in pairwise(splices)):
                    cost = sum(x.cost for x in chosen) / len(chosen) + extra + 0.03 * len(chosen)
                    yield Change(cost, chosen[0].kind, tuple(splices), chosen[0].habit)
