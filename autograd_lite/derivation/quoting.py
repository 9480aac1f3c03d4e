"""The lines of `derive` that a verdict quotes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from ..core.graph import Node
from ..reading import Graph
from .backward import Backward, TooLarge
from .printing import Page
from .terms import Term


class Lines:
    """They are for the graph's own numbers, in these `names`, and with each loop written out."""

    def __init__(self, graph: Graph, names: Mapping[Node, str]) -> None:
        self._graph, self._names = graph, names

    @cached_property
    def _written(self) -> tuple[Page, dict[Node, Term]] | None:
        backward = Backward(self._graph, self._names)
        try:
            attempt = backward.written_out()
        except TooLarge:
            return None
        return backward.page_of(attempt, ties=False), attempt.gradients

    def of(self, nodes: Iterable[Node]) -> list[str]:
        """Their lines, each after those of the helpers that it reads, if these are few."""
        if self._written is None:
            return []
        page, gradients = self._written
        return page.quoted(gradients[x].name for x in nodes if x in gradients and x in self._names)
