"""Formulas as operands: a rule of the table that is run on them gives its formula.

Equal formulas are one object. Each carries its numbers in this graph, and so its shape.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.graph import Node, births
from ...engine.operands import ArrayOperand, operator_for
from ...ops import Elementwise, Op, elementwise, logic, shapes
from ...ops.joint import Joint, part
from ...ops.table import NO_PARAMS, Params, shape_of
from ...reading import behind

HEAVIEST = 1000  # weights stop here: written out in full, a formula may be exponentially long
NOW = 1  # the turn of a loop that is derived: the first has no turn before it
Shape = tuple[int, ...]

# By a row's name: a shorter formula for the same numbers in the same shape, or None.
REWRITES: dict[str, Callable[..., Any]] = {}
_known: weakref.WeakValueDictionary[Any, Term] = weakref.WeakValueDictionary()


class Row(Op):
    """An operation that formulas have and the table lacks. Calling it gives a term."""

    def __init__(self, name: str, forward: Callable[..., Any] = lambda: None) -> None:
        super().__init__(name, forward, listed=False)

    def __call__(self, *args: Any, **params: Any) -> Term:
        return tidy(self, *args, **params)


SYMBOL, NUMBER, ARRAY = Row("symbol"), Row("number"), Row("array")


@dataclass(eq=False)
class Name:
    """What a symbol is called. With `numbered`, the text is a stem that we made up.

    A gradient has the name that it is the gradient `of`. In h[t], h is the `whole` and t is `at`.
    A name to which a loop assigns has that loop's `clock`. The code adds the `suffix` to the text.
    Several symbols may show one text if each `is_label`. A gradient's line may hold only `since`
    something is true of some data.
    """

    text: str
    numbered: bool = False
    is_given: bool = False
    of: Name | None = None
    node: Node | None = None
    born: int = field(default_factory=births.__next__)  # names are numbered in this order
    whole: Name | None = None
    at: int | None = None
    clock: Clock | None = None
    suffix: str = ""
    is_label: bool = False
    since: tuple[Term, str] | None = None

    @property
    def variable(self) -> Name:
        return self.whole or self

    def delta(self, clock: Clock | None = None) -> Name:
        """A name for its gradient."""
        return Name("", of=self, clock=clock)

    def item(self, at: int | None) -> Name:
        return Name("", whole=self, at=at)

    def suffixed(self, suffix: str) -> Name:
        return Name(self.text, self.numbered, suffix=suffix)


@dataclass(eq=False)
class Clock:
    """One `for` loop. The numbers of the terms in it are those of the turn `NOW`.

    `writes` are its assignments in order, with those that go before it.
    """

    name: Name
    length: int
    is_reversed: bool = False
    writes: list[Term] = field(default_factory=list)

    @property
    def turn(self) -> Moving:
        return Moving(range(self.length), self)


class Moving(int):
    """An index that has one of its `values` in each turn, and acts as that of the turn `NOW`.

    They may be those of a named array, its `source`.
    """

    values: tuple[int, ...]
    clock: Clock
    source: Term | None

    def __new__(cls, values: Iterable[int], clock: Clock, source: Term | None = None) -> Moving:
        values = tuple(values)
        self = super().__new__(cls, values[NOW])
        self.values, self.clock, self.source = values, clock, source
        return self

    @property
    def step(self) -> int | None:
        """By how much it grows in each turn, if that is always the same."""
        steps = {b - a for a, b in itertools.pairwise(self.values)}
        return steps.pop() if len(steps) == 1 else None

    def __repr__(self) -> str:
        return f"Moving({self.values}, {id(self.clock)})"


def moving_in(key: Iterable[Any]) -> list[Moving]:
    ends = (x for part in key for x in ((part.start, part.stop) if type(part) is slice else [part]))
    return [x for x in ends if isinstance(x, Moving)]


class Term(ArrayOperand):
    """`op` of `args`. Its `weight` counts its operations. A symbol's one argument defines it.

    `row` is the name of `op`, unless that is a user's own, which may be a namesake of one of ours.
    A term that changes from turn to turn has its loop's `clock`.
    """

    def __init__(self, op: Op, args: tuple[Term, ...], params: Params, data: Any) -> None:
        self.op, self.args, self.params, self.data = op, args, params, data
        self.row = op.name if type(op) is Row or op.is_listed else ""
        self.shape = shape = shape_of(data)
        self.ndim, self.size = len(shape), math.prod(shape)
        is_atom, own = op is SYMBOL or not args, not self.is_a("transpose", "broadcast_to")
        self.weight: int = 0 if is_atom else min(own + sum(x.weight for x in args), HEAVIEST)
        indices = moving_in([params["name"].at] if op is SYMBOL else params.get("key", ()))
        clocks = (params.get("clock"), *(x.clock for x in args), *(x.clock for x in indices))
        self.clock: Clock | None = next(filter(None, clocks), None)

    @property
    def is_read(self) -> bool:
        """Whether it is a symbol that no line defines: data, or what a loop has assigned."""
        return self.op is SYMBOL and not self.args

    @property
    def is_defined(self) -> bool:
        return self.op is SYMBOL and bool(self.args)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(object if type(self.data) is tuple else self.data)

    @property
    def name(self) -> Name:
        return self.params["name"]  # type: ignore[no-any-return]

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.data).all())

    @property
    def unspread(self) -> Term:
        """What it repeats, if it is broadcast."""
        return self.args[0] if self.op is shapes.broadcast_to else self

    @property
    def in_floats(self) -> Term:
        """For arithmetic: booleans cannot be negated, and small integers wrap around."""
        if self.dtype.kind == "f":
            return self
        return verbatim(elementwise.astype, (self,), {"dtype": np.dtype(float)})

    def cast_like(self, data: Any) -> Term:
        """It in floats, if the `data` that it stands for is."""
        return self.in_floats if np.result_type(data).kind == "f" else self

    def lies_as(self, shape: Shape) -> bool:
        """Whether its shape differs from this one only by axes of length 1."""
        return [n for n in self.shape if n != 1] == [n for n in shape if n != 1]

    def is_a(self, *rows: str) -> bool:
        return self.row in rows

    def is_number(self, number: float) -> bool:
        return self.op is NUMBER and self.data == number

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        result = tidy(op, *args, **params)
        count = len(result.data) if isinstance(op, Joint) else 0
        return tuple(part_of(result, i) for i in range(count)) if count else result

    def __bool__(self) -> bool:
        raise TypeError("A formula holds for any numbers, so Python cannot branch on it.")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise TypeError("A formula holds for any numbers, so it cannot become an array.")

    def __invert__(self) -> Term:
        return tidy(logic.invert, self)

    __and__ = __rand__ = operator_for(logic.bitwise_and)
    __or__ = __ror__ = operator_for(logic.bitwise_or)
    __xor__ = __rxor__ = operator_for(logic.bitwise_xor)


def symbol(name: Name, data: Any, clock: Clock | None = None) -> Term:
    """Data that the code finds in its scope, or that a loop has assigned."""
    return Term(SYMBOL, (), {"name": name, "clock": clock}, data)


def item(whole: Name, at: int, data: Any, items: Any = None) -> Term:
    """`whole[at]`. Unless a loop assigns them, the scope gets the `items`, which are by key."""
    key = SYMBOL, id(whole), repr(at)
    params = {"name": whole.item(at), "items": items}
    return _known.setdefault(key, Term(SYMBOL, (), params, data))


def defined(name: Name, definition: Term, clock: Clock | None = None, adds: bool = False) -> Term:
    """A symbol to which a line of the code assigns, or `adds`."""
    params = {"name": name, "clock": clock, "adds": adds}
    return Term(SYMBOL, (definition,), params, definition.data)


def symbols_in(term: Term) -> list[Term]:
    return [x for x in behind([term]) if x.op is SYMBOL]


def term_of(x: Any) -> Term:
    """`x`, or a term for a number or an array that is the same whatever the data."""
    if isinstance(x, Term):
        return x
    if not shape_of(x):
        x = x.item() if isinstance(x, np.ndarray | np.generic) else x
        return _known.setdefault((NUMBER, repr(x)), Term(NUMBER, (), NO_PARAMS, x))
    if x.dtype.kind != "i" and (not x.size or (x == x.flat[0]).all()):
        return spread(x.flat[0] if x.size else x.dtype.type(0), x.shape)
    key = ARRAY, x.dtype, x.shape, x.tobytes()
    return _known.setdefault(key, Term(ARRAY, (), NO_PARAMS, x))


def verbatim(op: Op, args: Sequence[Any], params: Params = NO_PARAMS, value: Any = None) -> Term:
    """`op` of `args`, as it stands. Passing the `value` saves computing it."""
    terms = tuple(map(term_of, args))
    key = op, repr(sorted(params.items())), *map(id, terms)
    if (term := _known.get(key)) is None:
        if value is None:
            value = op.compute([x.data for x in terms], params)
        term = _known[key] = Term(op, terms, params, value)
    return term


def part_of(results: Term, index: int) -> Term:
    return verbatim(part, (results,), {"index": index})


def tidy(op: Op, /, *args: Any, **params: Any) -> Term:
    """`op` of `args`, as a person would write it."""
    terms = tuple(map(term_of, args))
    if isinstance(op, Elementwise) and any(x.op is shapes.broadcast_to for x in terms):
        # Broadcasting moves outwards, until some operand has the full shape anyway.
        shape = np.broadcast_shapes(*(x.shape for x in terms))
        return spread(tidy(op, *(x.unspread for x in terms), **params), shape)
    rewrite = REWRITES.get(op.name) if op.is_listed else None
    shorter: Term | None = rewrite(*terms, **params) if rewrite else None
    if shorter is None:
        return verbatim(op, terms, params)
    if isinstance(op, Elementwise):
        return spread(shorter, np.broadcast_shapes(*(x.shape for x in terms)))
    return shorter


def spread(term: Any, shape: Shape) -> Term:
    """`term`, broadcast to `shape`."""
    if (x := term_of(term).unspread).shape == shape:
        return x
    return verbatim(shapes.broadcast_to, (x,), {"shape": shape}, np.broadcast_to(x.data, shape))
