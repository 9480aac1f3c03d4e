"""`derive`, and the derivation that it gives."""

from __future__ import annotations

import bisect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node, topological_order
from ..engine.changes import check_unchanged
from ..engine.markers import Marker, downstream
from ..engine.sweeps import gradients
from .hints import hints_for
from .naming import Naming
from .page import Formula, Page
from .reading import Shadows
from .roots import loss_node
from .shadow import Shadow
from .sweep import Sweep
from .symbols import Identifiers
from .terms import Name, Term, defined, spread, term_of

_ROUNDING = 1e-3  # of the largest gradient, which leaves room for float32
# Whether functions are given whole, whether they are traced again, and whether NaNs are masked.
_WAYS = (True, True, False), (True, True, True), (False, True, True), (False, False, True)


class Derivation:
    """A backward pass, written out.

    `code` is NumPy, and `scope` holds what it reads. `exercise` is the code with blanks to fill.
    `str()` and `latex` give the same steps as mathematics.
    """

    def __init__(self, page: Page) -> None:
        self._page = page
        self.code: str = page.code()
        self.scope: dict[str, Any] = page.glossary.scope()

    @property
    def exercise(self) -> str:
        return self._page.exercise()

    @property
    def latex(self) -> str:
        return self._page.latex()

    def __repr__(self) -> str:
        return self._page.text()

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex}\n$$"

    def _line(self, node: Node) -> Formula | None:
        """The line that assigns the gradient of `node`, if there is one."""
        return self._page.line_of(node)


def derive(root: Any, *, names: Mapping[str, Any] | None = None) -> Derivation:
    """The backward pass from `root`, as a person would write it. It touches no `.grad`.

    `names`, usually `locals()`, says what to call the nodes and the arrays. Without it, labels do.

    >>> x = Value(3.0)
    >>> y = x * x + x.sin()
    >>> print(derive(y, names={"x": x, "y": y}).code)
    dx = 2 * x + np.cos(x)
    """
    node = loss_node(root, "derive")
    naming = Naming(node, names)
    naming.prefer_series()
    return derivation_of(node, naming)


def derivation_of(root: Node, naming: Naming) -> Derivation:
    _check_unchanged(root)
    names = {node: own[0] for node, own in naming.names.items()}
    wanted = {x for x in names if x.requires_grad and x is not root} or {
        x for x in naming.nodes if x.requires_grad and not x.inputs
    }
    needed = downstream(naming.nodes, wanted.__contains__)
    known = downstream(naming.nodes, lambda x: x in wanted or x in names or x in naming.pieces)

    def followed(node: Node) -> bool:
        """Back to the gradients that are wanted, and from an unnamed node to named data."""
        return not (needed if node in names else known).isdisjoint(node.inputs)

    # The plainest derivation that gives the engine's numbers, or else the one that comes closest.
    attempts = []
    expected: dict[Node, Any] = {}
    for wholes, retraces, masked in _WAYS:
        shadows = Shadows(
            root, names, wanted.__contains__, followed, naming, wholes=wholes, retraces=retraces
        )
        expected = expected or _by_the_engine(root, needed, wanted)  # once the size is accepted
        attempts.append(_attempt(root, shadows, expected, masked))
        if not attempts[-1].misses:
            break
    return Derivation(_page(min(attempts, key=lambda attempt: attempt.misses), naming))


def _check_unchanged(root: Node) -> None:
    order = topological_order(root)
    check_unchanged(order)
    for node in order:
        if isinstance(node.op, Marker):
            raise node.op.error()


def _by_the_engine(root: Node, needed: set[Node], wanted: set[Node]) -> dict[Node, Any]:
    order = [x for x in topological_order(root) if x in needed]
    sources = [x for x in order if x in wanted]
    seed = 1.0 if isinstance(root.data, float) else np.ones_like(root.data)
    return dict(zip(sources, gradients(order, [(root, seed)], sources), strict=True))


class _Attempt(NamedTuple):
    root: Shadow
    sweep: Sweep
    shown: list[Shadow]
    misses: int
    guesses: list[Term]


def _attempt(root: Node, shadows: Shadows, expected: Mapping[Node, Any], masked: bool) -> _Attempt:
    top = shadows.of(root)
    order: list[Any] = topological_order(top)
    shown = {*map(shadows.of, expected), *(x for x in order[:-1] if x.is_shown)}
    sweep = Sweep(top, spread(term_of(1.0), top.data.shape), shown, masked=masked)
    for x in shown.difference(order):
        zeros = spread(term_of(0.0), x.data.shape)
        sweep.gradients[x] = defined(Name("", of=x.name), zeros)
    in_order = _reading_order(order, sorted(shown, key=lambda x: x.born))
    pairs = [(sweep.gradients[shadows.of(x)].data, g) for x, g in expected.items() if g is not None]
    return _Attempt(top, sweep, in_order, _misses(pairs), shadows.guesses())


@np.errstate(all="ignore")
def _misses(pairs: list[tuple[Any, Any]]) -> int:
    """How many numbers differ from the engine's, by more than rounding. Its own NaNs are free."""
    sizes = (np.max(np.abs(g), where=np.isfinite(g), initial=0) for _, g in pairs)
    slack = _ROUNDING * max(sizes, default=0)
    wrong = (~np.isclose(found, g, _ROUNDING, slack) & ~np.isnan(g) for found, g in pairs)
    return sum(map(np.count_nonzero, wrong))


def _reading_order(order: list[Shadow], shown: list[Shadow]) -> list[Shadow]:
    """From the output back. A leaf comes as soon as all that it needs is known."""
    first_use = {
        x: (node.born, position)
        for node in reversed(order)
        for position, x in enumerate(node.inputs)
    }
    leaves = {x for x in shown if not x.inputs and (x.name.node is None or not x.name.node.inputs)}
    inner = [x.born for x in shown if x not in leaves]

    def place(x: Shadow) -> tuple[int, ...]:
        use = first_use.get(x, (x.born, 0)) if x in leaves else (x.born, 0)
        return -bisect.bisect_left(inner, use[0]), x in leaves, *use

    return sorted(shown, key=place)


def _page(attempt: _Attempt, naming: Naming) -> Page:
    lines: list[Term] = []
    for x in attempt.shown:
        lines.append(g := attempt.sweep.gradients[x])
        own = naming.names.get(x.name.node, []) if x.name.node is not None else []
        aliases = (Name(text, is_given=True) for text in own[1:] if text in naming.direct)
        lines += (defined(Name("", of=x), g) for x in aliases if not x.text.startswith("_"))
    given = [text for own in naming.names.values() for text in own]
    identifiers = Identifiers([*given, *(x.name for x in naming.pieces.values())], naming.direct)
    order = attempt.sweep.order
    return Page(attempt.root, lines, order, hints_for(order), identifiers, attempt.guesses)
