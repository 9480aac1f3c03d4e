"""What a step says: its rule in symbols, from `derive`, and then the same with the numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Node
from ...derivation import steps as derived
from ...ops.table import quietly, shape_of
from ..reading import local_slope
from ..structure.groups import Group, Item
from ..structure.layers import delta_name
from ..structure.scene import Edge, Scene
from .equations import Expression, is_small, written
from .lines import Line, line, worked_out

_LONGEST_RULE, _MOST_TERMS = 240, 12  # characters, and shares that are written out
_MOST_OPERATIONS = 60  # in a function whose rule is worth seeking


class Rule(NamedTuple):
    text: str
    expression: Expression
    remarks: list[Line]


class Captions:
    def __init__(
        self, scene: Scene, names: Mapping[Node, str], gradients: Mapping[Node, Any], digits: int
    ) -> None:
        self._scene, self._gradients, self._digits = scene, gradients, digits
        self._names = {node: derived.with_layer(name) for node, name in names.items()}

    def gradient(self, node: Node) -> str:
        return f"∂{self._names[self._scene.graph.root]}/∂{self._names[node]}"

    def listed(self, nodes: Sequence[Node]) -> str:
        names = [self._names[node] for node in dict.fromkeys(nodes)]
        return ", ".join(names if len(names) <= 5 else [*names[:4], "…"])

    def forward(self, item: Item) -> list[Line]:
        results = self._scene.results(item)
        node, name = results[0], self._names[results[0]]
        names = self._names_around(item)
        if names and (rule := self._checked(item, derived.forward(node, names), node.value)):
            numbers = worked_out(name, node.value, [rule.expression], self._digits, goes_on=True)
            return [line("rule", f"{name} = {rule.text}"), *numbers, *rule.remarks]
        sources = self.listed([edge.source for edge in self._scene.edges(item)])
        words = f"{_title(item)} computes {self.listed(results)}{sources and ' from '}{sources}."
        shown = (worked_out(self._names[x], x.value, [], self._digits) for x in results[:3])
        return [line("words", words), *(x for lines in shown for x in lines)]

    def backward(self, edge: Edge, share: Any, called: str | None = None) -> list[Line]:
        """What `edge` carries back: a share that is `called` so, or else the whole gradient."""
        results, source = self._scene.results(edge.target), edge.source
        head, name = called or self._in_full(source), called or self.gradient(source)
        lines, ways = [], []
        if len(results) == 1 and not shape_of(results[0].value) and not shape_of(share):
            chain = f"{self.gradient(results[0])} × {self._local(edge, results[0])}"
            lines.append(line("rule", f"{head} = {chain}"))
            ways = self._product(edge, results[0], share)
        if rule := self._checked(edge.target, self._share(edge), share):
            start = "" if called else f"δ{self._names[source]} "
            start = start if lines else f"{head} {start and '= '}{start}"
            lines.append(line("rule", f"{start}= {rule.text}"))
            ways.insert(0, rule.expression)
        if lines:
            numbers = worked_out(name, share, ways, self._digits, goes_on=True)
            return [*lines, *numbers, *(rule.remarks if rule else [])]
        words = f"The gradient of {self.listed(results)} passes back through {_title(edge.target)}."
        return [line("words", words), *worked_out(name, share, [], self._digits)]

    def total(self, node: Node, shares: Sequence[Any]) -> list[Line]:
        terms = [f"share {i}" for i in range(1, len(shares) + 1)]
        terms = terms if len(terms) <= 4 else [terms[0], "…", terms[-1]]
        scope = {f"s{i}": share for i, share in enumerate(shares)}
        ways = [Expression(" + ".join(scope), scope)] if len(shares) <= _MOST_TERMS else []
        return [
            line("words", "Paths meet, so their shares add up."),
            line("rule", f"{self._in_full(node)} = {' + '.join(terms)}"),
            *worked_out(self.gradient(node), self._gradients[node], ways, self._digits),
        ]

    def arrival(self, node: Node) -> list[Line]:
        numbers = worked_out(self.gradient(node), self._gradients[node], [], self._digits)
        return [line("words", "This gradient arrives from outside the box."), *numbers]

    def _in_full(self, node: Node) -> str:
        delta = derived.with_layer(delta_name(node) or "")
        return " = ".join(filter(None, (delta, self.gradient(node))))

    def _local(self, edge: Edge, result: Node) -> str:
        """In x * x, each factor has a local derivative of its own."""
        name = self._names[edge.source]
        if not isinstance(edge.target, Group) and sum(x is edge.source for x in result.parents) > 1:
            name = f"({name} as operand {edge.uses[0][1] + 1})"
        return f"∂{self._names[result]}/∂{name}"

    def _product(self, edge: Edge, result: Node, share: Any) -> list[Expression]:
        """The gradient that arrives, times the local derivative, if that is known."""
        g = self._gradients[result]
        if isinstance(edge.target, Group):
            slope = quietly(np.divide, share, g)
        else:
            slope = local_slope(*edge.uses[0])
        return [] if slope is None else [Expression("g * slope", {"g": g, "slope": slope})]

    def _names_around(self, item: Item) -> dict[Node, str] | None:
        """The names in the formula of `item`, with the parameters that a closed box holds."""
        results, sources = self._scene.results(item), [x.source for x in self._scene.edges(item)]
        if isinstance(item, Group):
            if len(results) > 1 or len(item.operations) > _MOST_OPERATIONS:
                return None
            sources += (x for x in self._held(item) if x in self._names)
        return {x: self._names[x] for x in (*results, *sources)}

    def _held(self, group: Group) -> list[Node]:
        leaves = (x for inner in group.groups() for x in inner.leaves)
        return [x for x in leaves if x in self._scene.graph.called or x.tracked]

    def _share(self, edge: Edge) -> derived.Formula | None:
        if (names := self._names_around(edge.target)) is None:
            return None
        if isinstance(edge.target, Group):
            return derived.share_through(self._scene.results(edge.target)[0], edge.source, names)
        return derived.share(*edge.uses[0], names)

    def _checked(self, item: Item, formula: derived.Formula | None, result: Any) -> Rule | None:
        """The formula's text and its code, if it is short and gives the engine's `result`."""
        if formula is None or len(formula.text) > _LONGEST_RULE:
            return None
        scope = dict(formula.scope)
        for name, (node, is_gradient) in formula.reads.items():
            scope[name] = self._gradients[node] if is_gradient else node.value
        size = np.abs(result, where=np.isfinite(result), out=np.zeros(shape_of(result)))
        expression = Expression(formula.code, scope)
        is_true = expression.gives(result, 1e-5 * size.max(initial=1.0))
        if not is_true:
            return None
        text = self._text(item, formula)
        return Rule(text, expression, self._made_up(item, formula, text))

    def _made_up(self, item: Item, formula: derived.Formula, text: str) -> list[Line]:
        """What the arrays are that the rule names and no node shows, such as class labels."""
        shown = self._names_around(item) or {}
        named = (name for name, (node, _) in formula.reads.items() if node in shown)
        words = set(re.findall(r"\w+", text)) - {*named, *self._names.values()}
        return [
            line("words", f"Here {name} = ", written(data, self._digits), ".")
            if is_small(data)
            else line("words", f"Here {name} is plain data of shape {data.shape}.")
            for name, data in formula.scope.items()
            if name in words and isinstance(data, np.ndarray)
        ]

    def _text(self, item: Item, formula: derived.Formula) -> str:
        """`derive` makes up a name for data that is no node. The user may have one for it."""
        given = self._scene.graph.plain_among(item.arguments) if isinstance(item, Group) else {}
        names = {
            made_up: name
            for made_up, data in formula.scope.items()
            for name, array in given.items()
            if made_up not in formula.reads and np.array_equal(data, array)
        }
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), formula.text)


def _title(item: Item) -> str:
    return item.title if isinstance(item, Group) else item.operation.name
