"""One formula, which can be printed in four notations, evaluated, and filled in with numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node
from ..ops import Kind, Op, elementwise, shapes
from ..reading import behind
from .printing.code import Code
from .printing.identifiers import Identifiers
from .printing.mathematics import Mathematics
from .printing.notations import LATEX, MATHML, TEXT, Notation
from .terms.rows import LITERAL, OUTER, PARTIAL
from .terms.tree import ARRAY, SYMBOL, Name, Term, symbol, symbols_in, verbatim

Show = Callable[[float], str]
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "power", "sum", "transpose")


class Operand(NamedTuple):
    """A symbol that a formula reads: the data of `node`, or its gradient, or data with no node."""

    name: str
    node: Node | None
    is_gradient: bool
    data: Any


class Expression:
    """A helper that it reads, such as the p of a softmax, is among its `glosses`.

    The names that it makes up keep clear of those `taken`.
    """

    def __init__(self, term: Term, taken: Iterable[str] | Identifiers = ()) -> None:
        self._term, self.value, symbols = term, term.data, symbols_in(term)
        self._helpers = {x: x.name for x in symbols if x.args}
        given = [name.text for x in symbols if (name := x.name.of or x.name).is_given]
        self._identifiers = taken if isinstance(taken, Identifiers) else Identifiers(given, taken)

    @classmethod
    def name(cls, text: str, value: Any = 0.0) -> Expression:
        return cls(symbol(Name(text, is_given=True, is_label=True), value))

    @classmethod
    def delta(cls, text: str, value: Any = 0.0) -> Expression:
        """The gradient of the node with this name."""
        return cls(symbol(Name(text, is_given=True, is_label=True).delta(), value))

    @classmethod
    def partial(cls, of: str | Expression, by: str | Expression, value: Any = 0.0) -> Expression:
        top, bottom = (cls.name(x) if isinstance(x, str) else x for x in (of, by))
        return cls(Term(PARTIAL, (top._term, bottom._term), {}, value))

    @classmethod
    def numbers(cls, data: Any, show: Show, *, column: bool = False) -> Expression:
        """A number, a vector or a matrix. Its `value` has the digits that `show` gives."""
        return cls(_literal(data, show, column))

    def _joined(self, op: Op, other: Expression) -> Expression:
        return Expression(verbatim(op, (self._term, other._term)))

    def __add__(self, other: Expression) -> Expression:
        return self._joined(elementwise.add, other)

    def __mul__(self, other: Expression) -> Expression:
        return self._joined(elementwise.multiply, other)

    def __truediv__(self, other: Expression) -> Expression:
        return self._joined(elementwise.divide, other)

    def __getitem__(self, key: int | tuple[int, ...]) -> Expression:
        places = tuple(map(int, key if isinstance(key, tuple) else (key,)))
        value = self.value[places] if self._term.shape else self.value
        return self._with(Term(shapes.index, (self._term,), {"key": places}, value))

    def _with(self, term: Term) -> Expression:
        return Expression(term, self._identifiers)

    def _in(self, notation: Notation) -> str:
        return Mathematics(self._identifiers, self._helpers, notation)(self._term.in_floats).text

    @property
    def text(self) -> str:
        return self._in(TEXT)

    @property
    def latex(self) -> str:
        return self._in(LATEX)

    @property
    def mathml(self) -> str:
        """What goes inside a `<math>` element."""
        return self._in(MATHML)

    @property
    def code(self) -> str:
        """NumPy, with the glosses written in."""
        w = Code(self._identifiers, {})
        w.ties = False
        return w.as_float(self._term).text

    @property
    def glosses(self) -> list[tuple[Expression, Expression]]:
        """Each helper's name and its definition, after those that it reads."""
        return [(self._with(x), self._with(x.args[0])) for x in self._helpers]

    @property
    def legend(self) -> list[str]:
        """A sentence for each sign or function that a student may not know."""
        w = Mathematics(self._identifiers, {}, TEXT)
        w(self._term)
        return w.legend

    @property
    def operands(self) -> list[Operand]:
        """What stands for numbers in it. What has been worked out has no name."""
        w = Mathematics(self._identifiers, self._helpers, TEXT)
        return [
            Operand(w(x).text, (x.name.of or x.name).node, x.name.of is not None, x.data)
            if x.op is SYMBOL
            else Operand("", None, False, x.data)
            for x in behind([self._term], _inside)
            if _is_operand(x)
        ]

    def in_numbers(self, show: Show) -> Expression:
        """With digits for its operands, from which its `value` is computed anew.

        Its vectors are columns if it has a product of them. Otherwise they broadcast as rows.
        """
        column = any(
            y.ndim == 1 for x in behind([self._term]) if _is_product(x) for y in x.args[:2]
        )
        return self._replaced(_is_operand, lambda x: _literal(x, show, column))

    def in_shapes(self) -> Expression:
        """With its shape for each array that it reads."""
        return self._replaced(lambda x: _is_operand(x) and x.ndim > 0, _literal)

    def worked_out(self) -> Expression:
        """With its result for each function, comparison or index: only arithmetic is left."""

        def is_call(x: Term) -> bool:
            return bool(_inside(x)) and not (x.is_a(*_ARITHMETIC, "broadcast_to") or _is_product(x))

        return self._replaced(is_call, _literal)

    def _replaced(self, picks: Callable[[Term], bool], new: Callable[[Any], Term]) -> Expression:
        """With something `new` made of the data of each term that is picked."""
        terms: dict[Term, Term] = {}
        for x in behind([self._term], lambda x: () if picks(x) else _inside(x)):
            if picks(x):
                terms[x] = new(x.data)
            else:
                terms[x] = verbatim(x.op, [terms[y] for y in x.args], x.params) if _inside(x) else x
        return self._with(terms[self._term])


def _is_operand(term: Term) -> bool:
    return term.op in (SYMBOL, PARTIAL, LITERAL) or (term.op is ARRAY and term.dtype.kind == "f")


def _inside(term: Term) -> tuple[Term, ...]:
    return () if _is_operand(term) else term.args


def _is_product(term: Term) -> bool:
    return term.op.kind is Kind.PRODUCT or term.op is OUTER


def _literal(data: Any, show: Show | None = None, column: bool = False) -> Term:
    """Without `show`, or with more than two axes, an array shows its shape."""
    array = np.asarray(data)
    if show is None or array.ndim > 2 or not array.size or array.dtype.kind not in "fiub":
        return Term(LITERAL, (), {"shown": None}, data)
    numbers = array.ravel().tolist()
    texts = [show(x) if type(x) is float else f"{x:d}".replace("-", "−") for x in numbers]
    if array.dtype.kind == "f":
        numbers = [float(x.replace("−", "-").replace("∞", "inf")) for x in texts]
        array = np.reshape(numbers, array.shape)
    rows = np.reshape(texts, (-1, 1) if column and array.ndim == 1 else np.atleast_2d(array).shape)
    return Term(LITERAL, (), {"shown": rows.tolist() if array.ndim else texts[0]}, array[()])
