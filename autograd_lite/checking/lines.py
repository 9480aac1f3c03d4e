"""The lines of `derive` that a verdict quotes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ..derivation.page import without_ties
from ..derivation.steps import derivation_of, identifier
from .graph import Graph

MOST_HELPERS = 3


class Lines:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def _derivation(self) -> Any:
        graph = self._graph
        try:
            return derivation_of(graph.originals[graph.root], graph.naming)
        except ValueError:  # it has no names, or is too large to write out
            return None

    @cached_property
    def _helpers(self) -> dict[str, list[str]]:
        """The lines of each variable that `derive` brings in, and that the person cannot know."""
        known = {f"d{identifier(name)}" for name in self._graph.names.values()}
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
            original = self._graph.originals[node]
            if self._graph.naming.name(original) and (formula := self._derivation._line(original)):
                read = dict.fromkeys(re.findall(r"\w+", formula.code))
                helpers = [self._helpers[name] for name in read if name in self._helpers]
                for own in helpers if len(helpers) <= MOST_HELPERS else ():
                    lines += own
                lines += formula.code.splitlines()
        return list(dict.fromkeys([*lines, *self._remarks_on(lines)]))

    def _remarks_on(self, lines: list[str]) -> list[str]:
        """What `derive` says of the unnamed data, such as c1, that these lines read."""
        unnamed = set(re.findall(r"\bc\d+\b", " ".join(lines)))
        unnamed -= set(self._graph.names.values())
        code = self._derivation.code if unnamed else ""
        remarks = (x for comment in re.findall("  # (.*)", code) for x in comment.split("; "))
        return [f"# {x}" for x in remarks if unnamed.intersection(re.findall(r"\w+", x))]
