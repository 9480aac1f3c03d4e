"""`derive`, and the derivation that it gives."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from ..core.graph import Node
from ..reading import Graph, loss_node
from .backward import Backward
from .fills import stack_fills
from .loops import TooLarge
from .page import Page
from .printing.notations import BROWSER_LATEX, LATEX

_LONGEST_SCAN = 30_000  # operations in all. A longer one stays a function in the scope.


class Derivation:
    """A backward pass, written out.

    `code` is NumPy, and `scope` holds what it reads. `exercise` is the code with blanks to fill.
    `str()` and `latex` give the same steps as mathematics.
    """

    def __init__(self, page: Page) -> None:
        self._page = page
        self.code, self.scope = page.code()

    @property
    def exercise(self) -> str:
        return self._page.exercise()

    @property
    def latex(self) -> str:
        return self._page.latex(LATEX)

    def __repr__(self) -> str:
        return self._page.text()

    def _repr_latex_(self) -> str:
        return f"$$\n{self._page.latex(BROWSER_LATEX)}\n$$"


def derive(root: Any, *, names: Mapping[str, Any] | None = None) -> Derivation:
    """The backward pass from `root`, as a person would write it. It touches no `.grad`.

    `names`, usually `locals()`, says what to call the nodes and the arrays. Without it, labels do.

    >>> x = Value(3.0)
    >>> y = x * x + x.sin()
    >>> print(derive(y, names={"x": x, "y": y}).code)
    dx = 2 * x + np.cos(x)
    """
    return derive_beside({}, root, names)


def derive_beside(
    pictured: Mapping[int, str], root: Any, names: Mapping[str, Any] | None
) -> Derivation:
    """`derive`, for a reader who also sees a picture. That calls some nodes u₁, u₂, …, by birth."""
    node = loss_node(root, "derive")
    try:
        graph = Graph(node, names, scan_steps=_LONGEST_SCAN, rewrite=stack_fills)
        return Derivation(Backward(graph, pictured=pictured).page())
    except TooLarge:
        return Derivation(Backward(Graph(node, names), pictured=pictured).page())


class Lines:
    """Those that a verdict quotes: in these `names`, and with each loop written out."""

    def __init__(self, graph: Graph, names: Mapping[Node, str]) -> None:
        self._graph, self._names = graph, names

    @cached_property
    def _page(self) -> Page | None:
        try:
            return Backward(self._graph, self._names).written_out()
        except TooLarge:
            return None

    def of(self, nodes: Iterable[Node]) -> list[str]:
        """Their lines, each after those of the helpers that it reads, if these are few."""
        return self._page.quoted(x for x in nodes if x in self._names) if self._page else []
