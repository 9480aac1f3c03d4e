"""Terms for what a graph was given: named data, numbers that were typed, and data with no name.

Only what is the same for all data may become a number in the code. The rest is read from the scope.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.operands import xp
from ..ops import Kind, reductions
from ..ops.table import CONSTANT, shape_of
from ..reading import Graph
from ..reading.pieces import Piece, is_telling, row_counters
from .guesses import array_from, divisor_from, factor_from
from .terms.products import closed_form
from .terms.tree import NUMBER, Name, Term, symbol, term_of, verbatim

_STEMS = {"b": "mask", "i": "index", "u": "index", "f": "c"}
# No loss holds a learning rate, though it often equals a penalty's weight.
_STEP_SIZE = re.compile(r"_.*|lr\d*|eta|η|step(_size)?|(learning_)?rate", re.IGNORECASE)
_COMMON = (0.25, 0.5, 1, 2, 4)  # every formula has its own


def is_unnamed(term: Term) -> bool:
    return term.is_read and term.name.variable.numbered


def unnamed(data: Any, node: Node | None = None) -> Name:
    stem = "x" if node is not None and node.requires_grad else _STEMS[np.result_type(data).kind]
    return Name(stem, True) if node is None else Name(stem, True, node=node, born=node.born)


class Data:
    """The symbols of one derivation.

    `guesses` has the terms that stand for unnamed data only because their numbers are equal, each
    with the node that held the data, if any.
    """

    def __init__(self, graph: Graph, *, factors: bool = True) -> None:
        self.graph = graph
        self.guesses: list[tuple[Node | None, Term]] = []
        self._given: dict[str, list[Term]] = defaultdict(list)
        # The named Python numbers that may be factors: floats, and the lengths of axes.
        entries = graph.given.numbers if factors else ()
        numbers = {x.name: x.thing for x in entries if not _STEP_SIZE.fullmatch(x.name)}
        self._lengths = {n for x in graph.nodes for n in shape_of(x.data)} if numbers else set()
        self._counts = {k: x for k, x in numbers.items() if type(x) is int and x in self._lengths}
        self._rates = {k: x for k, x in numbers.items() if type(x) is float and 0 < x < math.inf}

    def named(self, text: str, value: Any, node: Node | None = None) -> Term:
        """Nodes with one label are still several symbols. Copies of one array are one."""
        is_copy = node is None or node.op is CONSTANT
        for known in self._given[text]:
            is_same = known.data is value and (shape_of(value) or known.name.node is node)
            if is_same or (is_copy and np.array_equal(known.data, value, equal_nan=True)):
                return known
        name = Name(text, is_given=True, node=node, born=node.born if node else 0)
        self._given[text].append(symbol(name, value))
        return self._given[text][-1]

    def guess(self, term: Term, node: Node | None = None, instead: Iterable[Term] = ()) -> Term:
        """Note that `term` is one of the `guesses`, perhaps `instead` of some others."""
        self.retract(set(instead))
        self.guesses.append((node, term))
        return term

    def retract(self, gone: Set[Node | Term]) -> None:
        """Forget the guesses for nodes, or of terms, that no formula will read."""
        self.guesses = [x for x in self.guesses if gone.isdisjoint(x)] if gone else self.guesses

    def of_piece(self, piece: Piece, like: Any, node: Node | None = None) -> Term:
        term = self.named(piece.name, piece.whole, node if piece.op is None else None)
        if piece.op is not None:
            term = verbatim(piece.op, (term,), piece.params)
        return (self.guess(term, node) if piece.is_guess else term).cast_like(like)

    def of_plain(self, data: Any) -> Term:
        """A number or an array that is no node, such as the labels that a loss was given."""
        origin = data if isinstance(data, np.ndarray) else None
        if piece := self.graph.given.piece(data, origin):
            return self.of_piece(piece, data)
        return self._unnamed(data, None, is_constant=isinstance(data, int | float))

    def of_node(self, node: Node) -> Term:
        """A node with no name, whose inputs are not followed."""
        if node in self.graph.pieces:
            return self.of_piece(self.graph.pieces[node], node.data, node)
        if node.label is not None:
            return symbol(Name(str(node.label), node=node), node.data)
        return self._unnamed(node.data, node, is_constant=node.op is CONSTANT)

    def _unnamed(self, data: Any, node: Node | None, *, is_constant: bool) -> Term:
        """It may have been made of plain arrays before the graph saw it: 1 − y, one-hot rows."""
        if is_constant and _was_typed(data):
            return term_of(data)
        is_plain = isinstance(data, np.ndarray) and not (node and node.requires_grad)
        if is_plain and data.dtype.kind not in "iu" and is_telling(data):
            sizes = data.size, math.prod(data.shape[:-1])
            entries = [x for x in self.graph.given.plain() if x.thing.size in sizes]
            term = array_from([self.named(x.name, x.thing) for x in entries], data)
            if term is not None:
                return self.guess(term, node).cast_like(data)
        return symbol(unnamed(data, node), data if node else np.array(data))

    def of_factor(self, node: Node, position: int, plain: Term) -> Term | None:
        """The number that `node` multiplies or divides by, in the user's names: lam / (2 * m)."""
        name, constant = node.op.name, node.inputs[position]
        is_factor = name == "multiply" or (name, position) == ("divide", 1)
        if not is_factor or constant.op is not CONSTANT:
            return None
        is_bare = plain.op is NUMBER or (is_unnamed(plain) and plain.clock is None)
        if not is_bare or plain.shape or not 0 < abs(plain.data) < math.inf:
            return None
        rates = [self.named(text, x) for text, x in self._rates.items() if x not in _COMMON]
        counts = [self.named(text, float(x)) for text, x in self._counts.items() if x > 2]
        length = round(abs(plain.data if name == "divide" else 1 / plain.data), 9)
        if length in self._lengths:
            counts = [x for x in counts if x.data == length]  # a batch of 6 is not 2 * n_features
        find = factor_from if name == "multiply" else divisor_from
        term = find(rates, counts, float(plain.data))
        return None if term is None else self.guess(term, constant)


def _was_typed(value: Any) -> bool:
    """A Python number with few digits or a closed form. NumPy's own numbers were computed."""
    if shape_of(value) or np.result_type(value).kind != "f":
        return type(value) in (int, bool)
    number = abs(float(value))
    if not math.isfinite(number):
        return True
    if math.isclose(float(f"{number:.9g}"), number, rel_tol=1e-14):
        return type(value) is float
    form = closed_form(number)
    is_fraction = form is not None and not any(x.args for x in form.args) and form.is_a("divide")
    return form is not None and (type(value) is float or not is_fraction)


def recognised(node: Any, position: int, first: Term) -> Term | None:
    """Data with no name that is plain from its place. `first` is the node's first operand."""
    constant, name = node.inputs[position], node.op.name
    value = constant.data
    if constant.requires_grad or not position:
        return None
    if constant in row_counters(node)[:1] and len(row_counters(node)) < len(node.inputs) - 1:
        return term_of(value)
    if name == "subtract" and first.size > np.size(value):
        # The shift that keeps exponentials from overflowing.
        sizes = (1,) * (first.ndim - np.ndim(value)) + shape_of(value)
        axes = tuple(i for i, size in enumerate(sizes) if size == 1)
        peak = verbatim(reductions.largest, (first,), {"axis": axes, "keepdims": False})
        if peak.size == np.size(value) and np.array_equal(np.ravel(peak.data), np.ravel(value)):
            return xp.reshape(peak, shape=shape_of(value))  # type: ignore[no-any-return]
    source = node.inputs[0]
    if name == "divide" and not shape_of(value) and source.op.kind is Kind.PRODUCT:
        # Attention's scale, where that root is whole.
        return term_of(value) if value * value == source.inputs[0].data.shape[-1] else None
    return None
