"""One formula, which can be printed in four notations, evaluated, and filled in with numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node
from ..ops import Kind, Op, elementwise, shapes
from .printing import CODE, LATEX, MATHML, TEXT, Glossary, Identifiers, Notation, Writer
from .printing.arithmetic import as_float
from .terms import LITERAL, SYMBOL, Name, Term, as_quantity, behind, symbol, verbatim
from .terms.rows import OUTER, PARTIAL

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

    def __init__(
        self, term: Term, taken: Iterable[str] = (), identifiers: Identifiers | None = None
    ) -> None:
        self._term = term
        self._symbols = [x for x in behind([term]) if x.op is SYMBOL]
        self._helpers = [x for x in self._symbols if x.args]
        given = [name.text for x in self._symbols if (name := x.name.of or x.name).is_given]
        self._identifiers = identifiers or Identifiers(given, taken)

    @classmethod
    def name(cls, text: str, value: Any = 0.0) -> Expression:
        return cls(symbol(Name(text, is_given=True, is_label=True), value))

    @classmethod
    def delta(cls, text: str, value: Any = 0.0) -> Expression:
        """The gradient of the node with this name."""
        return cls(symbol(Name("", of=Name(text, is_given=True, is_label=True)), value))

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
        return Expression(term, identifiers=self._identifiers)

    @property
    def value(self) -> Any:
        return self._term.data

    @cached_property
    def _glossary(self) -> Glossary:
        glossary = Glossary(self._identifiers, ties=False)
        glossary.lines = {x: x.name for x in self._helpers}
        return glossary

    def _in(self, notation: Notation) -> str:
        return Writer(notation, self._glossary)(as_quantity(self._term)).text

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
        return as_float(Writer(CODE, Glossary(self._identifiers, ties=False)), self._term).text

    @property
    def glosses(self) -> list[tuple[Expression, Expression]]:
        """Each helper's name and its definition, after those that it reads."""
        return [(self._with(x), self._with(x.args[0])) for x in self._helpers]

    @property
    def legend(self) -> list[str]:
        """A sentence for each sign or function that a student may not know."""
        w = Writer(TEXT, Glossary(self._identifiers))
        w(self._term)
        return list(w.glossary.legend)

    @property
    def _read(self) -> list[Term]:
        parts = behind([self._term], lambda x: () if x.op in (SYMBOL, PARTIAL) else x.args)
        return [x for x in parts if x.op in (SYMBOL, PARTIAL, LITERAL)]

    @property
    def operands(self) -> list[Operand]:
        """What stands for numbers in it. What has been worked out has no name."""
        w = Writer(TEXT, self._glossary)
        return [
            Operand(w(x).text, (x.name.of or x.name).node, x.name.of is not None, x.data)
            if x.op is SYMBOL
            else Operand("", None, False, x.data)
            for x in self._read
        ]

    @property
    def has_columns(self) -> bool:
        """Whether its vectors are columns, as in a product. Otherwise they broadcast as rows."""
        products = (x for x in behind([self._term]) if x.op.kind is Kind.PRODUCT or x.op is OUTER)
        return any(y.ndim == 1 for x in products for y in x.args[:2])

    def in_numbers(self, show: Show) -> Expression:
        """With digits for its operands, from which its `value` is computed anew."""
        return self._replaced({x: _literal(x.data, show, self.has_columns) for x in self._read})

    def in_shapes(self) -> Expression:
        """With its shape for each array that it reads."""
        return self._replaced(
            {x: Term(LITERAL, (), {"shown": None}, x.data) for x in self._read if x.shape}
        )

    def worked_out(self) -> Expression:
        """With its result for each function, comparison or index: only arithmetic is left."""

        def is_plain(x: Term) -> bool:
            return (
                x.is_a(*_ARITHMETIC, "broadcast_to") or x.op.kind is Kind.PRODUCT or x.op is OUTER
            )

        parts = behind([self._term], lambda x: x.args if is_plain(x) else ())
        calls = (x for x in parts if x.args and not is_plain(x) and x.op not in (SYMBOL, PARTIAL))
        return self._replaced({x: Term(LITERAL, (), {"shown": None}, x.data) for x in calls})

    def _replaced(self, new: Mapping[Term, Term]) -> Expression:
        terms = dict(new)
        for x in behind(
            [self._term], lambda x: () if x in new or x.op in (SYMBOL, PARTIAL) else x.args
        ):
            is_same = x in terms or not x.args or x.op in (SYMBOL, PARTIAL)
            terms[x] = (
                terms.get(x, x) if is_same else verbatim(x.op, [terms[y] for y in x.args], x.params)
            )
        return self._with(terms[self._term])


def _literal(data: Any, show: Show, column: bool) -> Term:
    """An array of more than two axes shows its shape."""
    data = np.asarray(data)
    if data.ndim > 2 or not data.size or data.dtype.kind not in "fiub":
        return Term(LITERAL, (), {"shown": None}, data)
    texts = [
        show(x) if isinstance(x, float) else str(int(x)).replace("-", "−")
        for x in data.ravel().tolist()
    ]
    if data.dtype.kind == "f":
        data = np.reshape(
            [float(x.replace("−", "-").replace("∞", "inf")) for x in texts], data.shape
        )
    rows = np.reshape(
        texts, (-1, 1 if column and data.ndim == 1 else data.shape[-1] if data.ndim else 1)
    )
    return Term(LITERAL, (), {"shown": rows.tolist() if data.ndim else texts[0]}, data[()])
