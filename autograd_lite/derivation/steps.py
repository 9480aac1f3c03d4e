"""One step forward or back as an expression, in names that the caller chooses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.boxes import boxes_of, members
from ..ops.joint import Joint, part
from ..ops.shapes import INDEX_ARRAY
from ..ops.table import shape_of
from ..reading import Graph, behind
from .data import Data
from .expression import Expression
from .shadow import Way
from .shadows import Shadows
from .sweep import Sweep, fitted, pulled
from .terms.rows import WORD
from .terms.tree import Name, Term, spread, symbol, term_of

_MOST_OPERATIONS, _HEAVIEST = 80, 60  # in the graph, and in a formula
_DEEPEST, _LONGEST = 4, 44  # of a sketch: in operations, and in characters
_INFIX = ("add", "subtract", "multiply", "divide", "matmul", "power", "negative")
_ANY = np.ones((1, 1))  # a sketch has no numbers, and is written as if it were of matrices


class Steps:
    """Formulas stop at the nodes in `names`. A node with none is written out from its inputs.

    With the nodes' `gradients`, a backward step has its true value. A formula that would be long
    is None.
    """

    def __init__(
        self, graph: Graph, names: Mapping[Node, str], gradients: Mapping[Node, Any] | None = None
    ) -> None:
        self._graph, self._names, self._gradients = graph, names, gradients or {}

    def forward(self, node: Node) -> Expression | None:
        """The data of `node`, from the nearest named nodes."""
        shadows = self._shadows([node])
        return None if shadows is None else self._expression(shadows.of(node).formula)

    def share(self, user: Node, position: int) -> Expression | None:
        """What the input of `user` at `position` gets over that one edge, in its own shape."""
        if not (shadows := self._shadows([user], unboxed=user)):
            return None
        top, seed = shadows.of(user), self._seed(user, shadows)
        if user.op is part:
            return self._expression(seed)
        return self._expression(fitted(pulled(top, position, seed), top.inputs[position]))

    def through(self, results: Sequence[Node], source: Node) -> Expression | None:
        """What `source` gets from the `results`, each of which has its whole gradient already.

        If `source` is an argument of the function that made a result, its steps are unnamed.
        """
        if not (shadows := self._shadows(results, source)):
            return None
        seeds = {shadows.of(x): [self._seed(x, shadows)] for x in results}
        found = Sweep(seeds).gradients.get(shadows.of(source))
        return None if found is None else self._expression(found)

    def _shadows(
        self, results: Sequence[Node], source: Node | None = None, unboxed: Node | None = None
    ) -> Shadows | None:
        if any(x and isinstance(x.op, Joint) for x in (*results, source)):
            return None
        hidden: set[Node] = set()
        for node in results if source else ():
            calls = [x for x in boxes_of(node) if not x.module and source and source.born < x.start]
            hidden.update(x for call in calls[:1] for x in members(node, call) if x.inputs)
        names = {x: y for x, y in self._names.items() if x not in hidden or x in results}

        def unnamed(node: Node) -> list[Node]:
            return [x for x in node.inputs if x.inputs and x is not source and x not in names]

        if len(nodes := behind(results, unnamed, _MOST_OPERATIONS)) > _MOST_OPERATIONS:
            return None
        shadows = Shadows(Data(self._graph, factors=False), names, [source], Way())
        shadows.add(sorted((x for x in nodes if x.inputs), key=lambda x: x.born), unboxed)
        return shadows

    def _seed(self, node: Node, shadows: Shadows) -> Term:
        name, g = shadows.of(node).name, self._gradients.get(node, np.ones(shape_of(node.data)))
        if node is self._graph.root and not name.is_given:
            return spread(1.0, np.shape(g))
        return symbol(name.delta() if name.is_given else Name("g"), g)

    def _expression(self, term: Term) -> Expression | None:
        is_long = term.weight > _HEAVIEST or len(behind([term])) > 2 * _HEAVIEST
        return None if is_long else Expression(term, self._names.values())

    def sketch(self, node: Node) -> str:
        """How `node` was computed, short enough for a sentence. An ellipsis stands for the rest."""
        texts = [Expression(self._sketched(node, depth)).code for depth in range(_DEEPEST, 0, -1)]
        return next((text for text in texts if len(text) <= _LONGEST), texts[-1])

    def _sketched(self, node: Any, depth: int) -> Term:
        def operand(x: Any) -> Term:
            if isinstance(x, Node) and x not in self._names:
                if not x.inputs and not x.requires_grad and np.size(x.data) == 1:
                    return term_of(float(f"{np.ravel(x.data)[0]:.4g}"))
                if x.inputs and depth > 1:
                    return self._sketched(x, depth - 1)
            return _word(self._names.get(x, "…") if isinstance(x, Node) else "…")

        name, inputs = node.op.name, node.inputs
        if call := next((box for box in boxes_of(node) if box.module is None), None):
            name, inputs = call.name, [x for x in call.args if isinstance(x, Node | np.ndarray)]
        elif name in _INFIX or (name == "transpose" and node.data.ndim == 2):
            return Term(node.op, tuple(map(operand, inputs)), node.params, _ANY)
        elif name == "index":
            return Term(node.op, (operand(inputs[0]), _word("…")), {"key": (INDEX_ARRAY,)}, _ANY)
        return _word(name, *map(operand, inputs[:3]), *[_word("…")] * (not 0 < len(inputs) <= 3))


def _word(text: str, *args: Term) -> Term:
    return Term(WORD, args, {"text": text}, _ANY)
