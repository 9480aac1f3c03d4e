"""Formulas as operands: a rule of the table that is run on them gives its formula.

Equal formulas are one object. Each carries its numbers in this graph, and so its shape.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.graph import Node, births
from ..engine.operands import ArrayOperand, operator_for
from ..ops import TABLE, Elementwise, Op, logic, shapes
from ..ops.joint import Joint, part
from ..ops.table import NO_PARAMS, Params, shape_of

SYMBOL, NUMBER, ARRAY = (Op(name, lambda: None, listed=False) for name in ("symbol", "1", "[1]"))
HEAVIEST = 1000  # weights stop here: written out in full, a formula may be exponentially long

# By operation: a shorter formula for the same numbers in the same shape, or None.
REWRITES: dict[Op, Callable[..., Term | None]] = {}
_known: weakref.WeakValueDictionary[Any, Term] = weakref.WeakValueDictionary()


@dataclass(eq=False)
class Name:
    """What a symbol is called. With `numbered`, the text is a stem that we made up.

    A gradient has the name that it is the gradient `of`.
    """

    text: str
    numbered: bool = False
    is_given: bool = False
    of: Name | None = None
    node: Node | None = None
    born: int = field(default_factory=births.__next__)  # names are numbered in this order


class Term(ArrayOperand):
    """`op` of `args`. Its `weight` counts its operations. A symbol's one argument defines it."""

    __slots__ = ("__weakref__", "args", "data", "op", "params", "weight")

    def __init__(self, op: Op, args: tuple[Term, ...], params: Params, value: Any) -> None:
        self.op, self.args, self.params, self.data = op, args, params, value
        is_atom = op is SYMBOL or not args
        own = 0 if op is shapes.transpose or op is shapes.broadcast_to else 1
        self.weight: int = 0 if is_atom else min(own + sum(x.weight for x in args), HEAVIEST)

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


def symbol(name: Name, value: Any) -> Term:
    """Data that the code finds in its scope."""
    return Term(SYMBOL, (), {"name": name}, value)


def defined(name: Name, definition: Term) -> Term:
    """A symbol to which a line of the code assigns."""
    return Term(SYMBOL, (definition,), {"name": name}, definition.data)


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
