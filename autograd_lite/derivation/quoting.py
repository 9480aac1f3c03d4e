"""The lines of `derive` that a verdict quotes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ..reading import Graph
from .derivation import derivation_of
from .entries import Entry
from .naming import Naming
from .page import without_ties
from .symbols import identifier

MOST_HELPERS = 3


class Lines:
    def __init__(self, graph: Graph, names: Any) -> None:
        self._names = names
        self._naming = naming = Naming(graph.root, {})
        naming.names = {x: [name] for x, name in names.items()}
        naming.pieces, naming.aside, naming.direct = graph.pieces, graph.aside, graph.direct
        naming._arrays = [x._replace(place=x.born)[:5] for x in graph.given.arrays]
        naming._arrays = [Entry(*x) for x in naming._arrays]
        naming._read_factors({x.name: x.thing for x in graph.given.numbers})
        self._root = graph.root

    @cached_property
    def _derivation(self) -> Any:
        try:
            return derivation_of(self._root, self._naming)
        except ValueError:  # it has no names, or is too large to write out
            return None

    @cached_property
    def _helpers(self) -> dict[str, list[str]]:
        """The lines of each variable that `derive` brings in, and that the person cannot know."""
        known = {f"d{identifier(name)}" for name in self._names.values()}
        helpers: dict[str, list[str]] = {}
        for line in without_ties(self._derivation.code).splitlines():
            target = re.match(r"(?:np\.add\.at\()?(\w+)", line)
            if target and target[1] not in known:
                helpers.setdefault(target[1], []).append(line)
        return helpers

    def of(self, nodes: Iterable[Any]) -> list[str]:
        """Their lines, each after those of the helpers that it reads, if these are few."""
        lines: list[str] = []
        for node in nodes if self._derivation else ():
            original = node
            if node in self._names and (formula := self._derivation._line(original)):
                read = dict.fromkeys(re.findall(r"\w+", formula.code))
                helpers = [self._helpers[name] for name in read if name in self._helpers]
                for own in helpers if len(helpers) <= MOST_HELPERS else ():
                    lines += own
                lines += formula.code.splitlines()
        return list(dict.fromkeys([*lines, *self._remarks_on(lines)]))

    def _remarks_on(self, lines: list[str]) -> list[str]:
        """What `derive` says of the unnamed data, such as c1, that these lines read."""
        unnamed = set(re.findall(r"\bc\d+\b", " ".join(lines)))
        unnamed -= set(self._names.values())
        code = self._derivation.code if unnamed else ""
        remarks = (x for comment in re.findall("  # (.*)", code) for x in comment.split("; "))
        return [f"# {x}" for x in remarks if unnamed.intersection(re.findall(r"\w+", x))]
