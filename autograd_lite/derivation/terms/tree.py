"""Formulas as operands: a rule of the table that is run on them gives its formula.

Equal formulas are one object. Each carries its numbers in this graph, and so its shape.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.graph import Node, births
from ...engine.operands import ArrayOperand, operator_for
from ...ops import TABLE, Elementwise, Op, logic, shapes
from ...ops.joint import Joint, part
from ...ops.table import NO_PARAMS, Params, shape_of

SYMBOL, NUMBER, ARRAY = (Op(name, lambda: None, listed=False) for name in ("symbol", "1", "[1]"))
# A number, a matrix or a shape as a page shows it, and the new dict of a loop's values by turn.
LITERAL, STORE = (Op(name, lambda: None, listed=False) for name in ("literal", "store"))
HEAVIEST = 1000  # weights stop here: written out in full, a formula may be exponentially long

# By operation: a shorter formula for the same numbers in the same shape, or None.
REWRITES: dict[Op, Callable[..., Term | None]] = {}
_known: weakref.WeakValueDictionary[Any, Term] = weakref.WeakValueDictionary()


@dataclass(eq=False)
class Name:
    """What a symbol is called. With `numbered`, the text is a stem that we made up.

    A gradient has the name that it is the gradient `of`. In h[t], h is the `whole` and t is `at`.
    A name to which a loop assigns has that loop's `clock`. The code adds the `suffix` to the text.
    Several symbols may show one text if each `is_label`.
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

    @property
    def variable(self) -> Name:
        return self.whole or self


@dataclass(eq=False)
class Clock:
    """One `for` loop. The numbers of the terms in it are those of the turn `now`.

    `writes` are its assignments in order, with those that go before it.
    """

    name: Name
    length: int
    now: int
    is_reversed: bool = False
    writes: list[Term] = field(default_factory=list)


class Moving(int):
    """An index that has one of its `values` in each turn, and acts as that of the turn `now`.

    They may be those of a named array, its `source`.
    """

    values: tuple[int, ...]
    clock: Clock
    source: Term | None

    def __new__(cls, values: Iterable[int], clock: Clock, source: Term | None = None) -> Moving:
        values = tuple(values)
        self = super().__new__(cls, values[clock.now])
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

    One that changes from turn to turn has its loop's `clock`.
    """

    __slots__ = ("__weakref__", "args", "clock", "data", "op", "params", "weight")

    def __init__(self, op: Op, args: tuple[Term, ...], params: Params, data: Any) -> None:
        self.op, self.args, self.params, self.data = op, args, params, data
        is_atom = op is SYMBOL or not args
        own = 0 if op is shapes.transpose or op is shapes.broadcast_to else 1
        self.weight: int = 0 if is_atom else min(own + sum(x.weight for x in args), HEAVIEST)
        indices = moving_in([params["name"].at] if op is SYMBOL else params.get("key", ()))
        clocks = (params.get("clock"), *(x.clock for x in args), *(x.clock for x in indices))
        self.clock: Clock | None = next(filter(None, clocks), None)

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.data)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.size(self.data))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(self.data)

    @property
    def name(self) -> Name:
        return self.params["name"]  # type: ignore[no-any-return]

    def is_a(self, *rows: str) -> bool:
        """Whether the outermost operation is one of these rows, and no user's namesake."""
        return self.op.name in rows and TABLE.get(self.op.name) is self.op

    def is_number(self, number: float) -> bool:
        return self.op is NUMBER and self.data == number

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        result = tidy(op, *args, **params)
        if isinstance(op, Joint):
            return tuple(verbatim(part, (result,), {"index": i}) for i in range(len(result.data)))
        return result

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
    params = {"name": Name("", whole=whole, at=at), "items": items}
    return _known.setdefault(key, Term(SYMBOL, (), params, data))


def defined(name: Name, definition: Term, clock: Clock | None = None, adds: bool = False) -> Term:
    """A symbol to which a line of the code assigns, or `adds`."""
    params = {"name": name, "clock": clock, "adds": adds}
    return Term(SYMBOL, (definition,), params, definition.data)


def behind(roots: Iterable[Any], parts: Callable[[Any], Any] = lambda x: x.args) -> list[Any]:
    """`roots` and all their `parts`, each once, and after its own parts."""
    found, opened = [], set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        x, is_ready = stack.pop()
        if is_ready:
            found.append(x)
        elif x not in opened:
            opened.add(x)
            stack += [(x, True), *((part, False) for part in reversed(parts(x)))]
    return found


def term_of(x: Any) -> Term:
    """`x`, or a term for a number or an array that is the same whatever the data."""
    if isinstance(x, Term):
        return x
    if not shape_of(x):
        x = x.item() if isinstance(x, np.ndarray | np.generic) else x
        return _known.setdefault((NUMBER, repr(x)), Term(NUMBER, (), NO_PARAMS, x))
    if x.dtype.kind != "i" and (not x.size or (x == x.flat[0]).all()):
        return spread(term_of(x.flat[0] if x.size else x.dtype.type(0)), x.shape)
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


def tidy(op: Op, /, *args: Any, **params: Any) -> Term:
    """`op` of `args`, as a person would write it."""
    terms = tuple(map(term_of, args))
    if isinstance(op, Elementwise) and any(x.op is shapes.broadcast_to for x in terms):
        # Broadcasting moves outwards, until some operand has the full shape anyway.
        shape = np.broadcast_shapes(*(x.shape for x in terms))
        return spread(tidy(op, *map(unspread, terms), **params), shape)
    shorter = REWRITES[op](*terms, **params) if op in REWRITES else None
    if shorter is None:
        return verbatim(op, terms, params)
    if isinstance(op, Elementwise):
        return spread(shorter, np.broadcast_shapes(*(x.shape for x in terms)))
    return shorter


def spread(term: Term, shape: tuple[int, ...]) -> Term:
    """`term`, broadcast to `shape`."""
    if (term := unspread(term)).shape == shape:
        return term
    value = np.broadcast_to(term.data, shape)
    return verbatim(shapes.broadcast_to, (term,), {"shape": shape}, value)


def unspread(term: Term) -> Term:
    return term.args[0] if term.op is shapes.broadcast_to else term


def rewrites(*rows: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(rewrite: Callable[..., Any]) -> Callable[..., Any]:
        REWRITES.update({TABLE[row]: rewrite for row in rows if row in TABLE})
        return rewrite

    return register
