"""One derivative, spelled out as a sum over paths of products of local derivatives."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..core.graph import Node
from ..derivation import Expression, Steps
from ..engine.variable import node_of
from ..ops import Kind
from ..ops.table import shape_of
from ..reading import Graph, Sweep, checked_variable
from .slopes import local_slope
from .structure.subject import names_of
from .style import number

MOST_NODES = 500
MOST_PATHS = 64


class Factor(NamedTuple):
    """The local derivative ∂of/∂by."""

    of: str
    by: str
    slope: float


@dataclass(frozen=True)
class ChainRule:
    """`paths` lead from the output to the node. `value` is the derivative, from the sweep."""

    output: str
    node: str
    paths: tuple[tuple[Factor, ...], ...]
    value: float
    definitions: tuple[str, ...]

    def _lines(
        self, fraction: Callable[[str, str], str], digits: Callable[[float], str], times: str
    ) -> list[tuple[str, str]]:
        """Each line's sign and text: the formula, its numbers, each path's product, the total."""

        def factor(x: float) -> str:
            return f"({digits(x)})" if x < 0 else digits(x)

        lines = []
        for write in (lambda f: fraction(f.of, f.by), lambda f: factor(f.slope)):
            terms = [times.join(map(write, path)) for path in self.paths if path]
            lines += [("+" if i else "=", term) for i, term in enumerate(terms)]
        if len(self.paths) > 1:
            products = (math.prod(f.slope for f in path) for path in self.paths)
            lines.append(("=", " + ".join(map(factor, products))))
        return [*lines, ("=", digits(self.value))]

    def __str__(self) -> str:
        head = f"∂{self.output}/∂{self.node}"
        lines = self._lines("∂{}/∂{}".format, number, " · ")
        text = f"{head} " + f"\n{' ' * len(head)} ".join(map(" ".join, lines))
        return text + (f"\nwhere {', '.join(self.definitions)}" if self.definitions else "")

    __repr__ = __str__

    @property
    def latex(self) -> str:
        """The same as an `aligned` environment."""
        lines = self._lines(_latex_fraction, _latex_number, r" \cdot ")
        body = " \\\\\n".join(f"&{sign} {text}" for sign, text in lines)
        head = _latex_fraction(self.output, self.node)
        return f"\\begin{{aligned}}\n{head} {body}\n\\end{{aligned}}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


def _latex_fraction(of: str, by: str) -> str:
    return Expression.partial(of, by).latex


def _latex_number(x: float) -> str:
    return Expression.numbers(x, number).latex


def scalar_graph(root: Any, limit: int, taker: str) -> Graph:
    """A small graph of single numbers, as `chain_rule` and `to_sympy` take it."""
    graph = Graph(node_of(checked_variable(root, taker)))
    if len(graph.nodes) > limit:
        raise ValueError(
            f"{taker} takes a graph of at most {limit} nodes, and this one has more. "
            "Use a smaller network, or one sample."
        )
    for node in graph.nodes:
        if shape_of(node.data):
            raise ValueError(
                f"{taker} takes a graph of single numbers, but this one holds shape "
                f"{shape_of(node.data)}. Build it from Values, for instance with nn.ScalarMLP."
            )
    return graph


def symbols_of(nodes: Iterable[Node]) -> dict[Node, str]:
    """A different name for each node but a bare number: its label, or u₁, u₂, …."""
    nodes = [x for x in nodes if Graph.kind(x) != "constant"]
    return names_of(nodes, {x: str(x.label) for x in nodes if x.label is not None})


def _edges(node: Node) -> list[tuple[int, Node]]:
    """The inputs to which a gradient passes. The branch that `where` left out gets none."""
    edges = [(i, x) for i, x in enumerate(node.inputs) if x.requires_grad]
    return [(i, x) for i, x in edges if node.op.kind is not Kind.SELECT or local_slope(node, i)]


def chain_rule(output: Any, node: Any) -> ChainRule:
    """∂output/∂node as a sum over paths, for `str()` and `.latex`. Up to 500 nodes and 64 paths."""
    graph = scalar_graph(output, MOST_NODES, "chain_rule")
    nodes, output = graph.nodes, graph.root
    node = graph.copy_of(checked_variable(node, "chain_rule"))
    if node not in set(nodes) or not node.requires_grad:
        raise ValueError(
            "chain_rule(output, node) needs a tracked node from which the output was computed. "
            "Pass the output first, and create the node with requires_grad=True."
        )
    gradients = Sweep(graph).gradients
    paths: dict[Node, list[tuple[tuple[Node, int], ...]]] = {node: [()]}
    for x in nodes:
        if x is not node:
            found = [((x, i), *rest) for i, source in _edges(x) for rest in paths[source]]
            paths[x] = found[: MOST_PATHS + 1]
    if len(paths[output]) > MOST_PATHS:
        raise ValueError(
            f"More than {MOST_PATHS} paths lead from this node to the output. "
            "Choose a node nearer to the output, or a smaller network."
        )

    passed = dict.fromkeys(x for path in paths[output] for x, _ in path)
    mentioned = {output, node, *passed, *(y for x in passed if x.label is None for y in x.inputs)}
    names = symbols_of(x for x in nodes if x in mentioned)
    factors = tuple(
        tuple(Factor(names[x], names[x.inputs[i]], float(local_slope(x, i))) for x, i in path)
        for path in paths[output]
    )
    steps = Steps(graph, names, gradients)
    rules = {x: steps.forward(x) for x in nodes if x in passed and x.label is None}
    definitions = tuple(f"{names[x]} = {rule.text}" for x, rule in rules.items() if rule)
    value = float(gradients.get(node, 0.0))
    return ChainRule(names[output], names[node], factors, value, definitions)
