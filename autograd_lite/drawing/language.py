"""Graphviz's language, DOT: as much of it as our pictures use."""

from __future__ import annotations


class Digraph:
    """Names are ours, and need no quotes. A value in angle brackets is an HTML-like label."""

    def __init__(self, head: str = 'digraph "graph"') -> None:
        self._head = head
        self.body: list[str | Digraph] = []

    def attr(self, kind: str = "graph", **attributes: str) -> None:
        """Set attributes of this "graph", or of each "node" or "edge" to come."""
        self._add(kind, **attributes)

    def node(self, name: str, label: str, **attributes: str) -> None:
        self._add(name, label=label, **attributes)

    def edge(self, start: str, end: str, **attributes: str | None) -> None:
        self._add(f"{start} -> {end}", **attributes)

    def subgraph(self, name: str = "") -> Digraph:
        self.body.append(inner := Digraph(f"subgraph {name}"))
        return inner

    @property
    def source(self) -> str:
        lines = (x if isinstance(x, str) else x.source for x in self.body)
        return f"{self._head} {{\n{''.join(lines)}}}\n"

    def _add(self, subject: str, /, **attributes: str | None) -> None:
        given = ((key, x) for key, x in attributes.items() if x is not None)
        listed = " ".join(f"{key}={x}" if x[:1] == "<" else f'{key}="{x}"' for key, x in given)
        self.body.append(f"\t{subject} [{listed}]\n")
