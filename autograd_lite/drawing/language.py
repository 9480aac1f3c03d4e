"""Graphviz's language, DOT: as much of it as our pictures use."""

from __future__ import annotations

import html
from collections.abc import Iterable

from .style import FONT, INK, MUTED, PAPER, printable


class Digraph:
    """Names are ours, and need no quotes. A value that starts with "<" is an HTML-like label."""

    def __init__(self, head: str) -> None:
        self._head = head
        self._lines: list[str] = []
        self._subgraphs: list[Digraph] = []
        self._edges: list[str] = []  # which must follow the nodes, or would place them

    def add(self, name: str, /, **attributes: str) -> None:
        """A node. Or else the attributes of this "graph", or of each "node" or "edge" to come."""
        self._lines.append(_statement(name, **attributes))

    def edge(self, start: str, end: str, **attributes: str | None) -> None:
        self._edges.append(_statement(f"{start} -> {end}", **attributes))

    def subgraph(self, name: str = "") -> Digraph:
        self._subgraphs.append(inner := Digraph(f"subgraph {name}"))
        return inner

    def source(self, legend: str = "") -> str:
        lines = [*self._lines, *(x.source() for x in self._subgraphs), *self._edges]
        lines += [_statement("graph", label=legend, labelloc="b")] if legend else []
        return f"{self._head} {{\n{''.join(lines)}}}\n"


def _statement(subject: str, /, **attributes: str | None) -> str:
    given = ((key, x) for key, x in attributes.items() if x is not None)
    listed = " ".join(f"{key}=<{x}>" if x[:1] == "<" else f'{key}="{x}"' for key, x in given)
    return f"\t{subject} [{listed}]\n"


def digraph(**attributes: str) -> Digraph:
    """An empty graph that runs from left to right."""
    graph = Digraph('digraph "graph"')
    graph.add("graph", rankdir="LR", bgcolor=PAPER, fontname=FONT, pad="0.15", **attributes)
    graph.add("node", shape="box", fontname=FONT, color=INK, margin="0.07,0.04")
    graph.add("node", width="0.3", height="0.3")
    graph.add("edge", fontname=FONT, color=MUTED, arrowsize="0.7")
    return graph


def span(text: str, colour: str = INK, size: float = 12, *, bold: bool = False) -> str:
    """`text` in one colour and size, for an HTML-like label, where it shows literally."""
    # Graphviz expands \N and its kin even here, and its parser trips over a lone bracket.
    body = html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;") or " "
    return f'<font color="{colour}" point-size="{size}">{f"<b>{body}</b>" if bold else body}</font>'


def table(rows: Iterable[str], *, padding: int = 0, tooltip: str = "") -> str:
    """An HTML-like label with one centred line for each of `rows`, which are spans or tables."""
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    # An old Graphviz drops a title that has no target.
    title = f' title="{tooltip}" target="_self"' if tooltip else ""
    return f'<table border="0" cellspacing="0" cellpadding="{padding}"{title}>{cells}</table>'
