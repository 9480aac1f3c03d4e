"""What a row of the table of operations holds.

A rule is `rule(xp, g, out, *args, **params)`. Given the gradient `g` of the result `out`, it
returns the gradient of one argument, and leaves broadcasting and dtypes to the sweep. `xp` has one
function for each row, and takes floats, arrays and nodes alike: so one rule serves `Value`,
`Tensor`, higher derivatives and `jit`.
"""

from __future__ import annotations

import contextvars
import enum
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

Kernel = Callable[..., Any]
Rule = Callable[..., Any]
Params = Mapping[str, Any]

TABLE: dict[str, Op] = {}
PYTHON_NUMBERS = frozenset({float, int, bool})
NO_PARAMS: Params = {}

# The `xp` of a rule that gets plain arrays alone, and of one that gets Python floats alone.
arrays, floats = SimpleNamespace(), SimpleNamespace()


# NumPy keeps its error handling in a context variable. Running in a ready-made context takes a
# tenth of the time of entering `np.errstate`.
with np.errstate(all="ignore"):
    _QUIET = contextvars.copy_context()


def quietly(function: Kernel, /, *args: Any, **params: Any) -> Any:
    """Call `function` with IEEE arithmetic: infinities and NaNs are results, not warnings."""
    return _QUIET.copy().run(function, *args, **params)


def shape_of(x: Any) -> tuple[int, ...]:
    """The shape of a number, an array or a node."""
    return getattr(x, "shape", ())


def is_tracked(x: Any) -> bool:
    """Whether a rule's argument is a node, as it is when the rule will itself be differentiated."""
    return getattr(x, "requires_grad", False) is True


def zeros_like(x: Any) -> Any:
    """Plain zeros in the shape of a number, an array or a node."""
    return np.zeros(x.shape, x.dtype) if shape_of(x) else 0.0


class Kind(enum.Enum):
    """What an operation does with the numbers that it gets, when its result is floats."""

    COPY = "leaves each where it is"
    REARRANGE = "gives each another place"
    MOVE = "puts each in one place or more"
    SELECT = "keeps some, by their places"
    SUM = "adds or subtracts them"
    EXTREME = "keeps the largest or the smallest"
    PRODUCT = "multiplies matrices"
    OTHER = "anything else"


COPY, REARRANGE, MOVE, SELECT, SUM, EXTREME, PRODUCT, OTHER = Kind


class Op:
    """An operation: a NumPy kernel, and one rule for each argument that carries a gradient.

    With no rules at all the result is plain data, as a comparison's is. Anything that may change
    from call to call, an index array for one, is an argument; `params` are small constants.
    A `linear` row is linear in all the arguments that have a rule, taken together. A row that
    says nothing of its `kind` or the facts after it is treated with the most care.
    """

    is_pure = True  # equal arguments give equal results, and no user's code runs

    def __init__(
        self,
        name: str,
        forward: Kernel,
        *rules: Rule | None,
        listed: bool = True,
        kind: Kind = OTHER,
        factors: tuple[int, ...] = (),  # it is linear in any one of these, while the others stay
        bounded: bool = False,  # its slopes stay within fixed bounds, whatever the numbers
        on_matrices: bool = False,  # it treats each matrix of a stack alone
        reads: Kernel | None = None,  # the elements of its first argument that it reads, if not all
    ) -> None:
        self.name, self.forward, self.rules = name, forward, rules
        self.kind, self.factors, self.on_matrices, self.reads = kind, factors, on_matrices, reads
        self.linear = kind in (COPY, REARRANGE, MOVE, SELECT, SUM)
        self.bounded = bounded or self.linear or kind is EXTREME
        if listed:
            TABLE[name] = self
            setattr(arrays, name, forward)

    def __repr__(self) -> str:
        return f"<operation {self.name}>"

    @property
    def is_listed(self) -> bool:
        """Whether it is the table's row of that name, and no user's namesake."""
        return TABLE.get(self.name) is self

    def compute(self, args: Sequence[Any], params: Params) -> Any:
        """The result for plain numbers and arrays."""
        return _QUIET.copy().run(self.forward, *args, **params)

    def gives_number(self, result: Any) -> bool:
        """Whether `result` belongs in a `Value`, when every argument is one number."""
        return False

    def has_rule(self, position: int) -> bool:
        return position < len(self.rules) and self.rules[position] is not None

    def pull(self, position: int, xp: Any, g: Any, out: Any, args: Any, params: Params) -> Any:
        """What the argument at `position` receives when the result receives `g`."""
        return self.rules[position](xp, g, out, *args, **params)  # type: ignore[misc]


# What a node has in place of an operation: it was given, or it is a bare number in a formula.
LEAF = Op("leaf", lambda: None, listed=False)
CONSTANT = Op("constant", lambda value: value, listed=False)


class Variadic(Op):
    """An operation on any number of arguments, with `rule(xp, g, position, args, **params)`."""

    def has_rule(self, position: int) -> bool:
        return True

    def pull(self, position: int, xp: Any, g: Any, out: Any, args: Any, params: Params) -> Any:
        return self.rules[0](xp, g, position, args, **params)  # type: ignore[misc]


class Elementwise(Op):
    """An operation on each element alone.

    `scalar` is a quicker kernel for Python floats. Those raise where IEEE gives infinity or NaN, so
    unless the row `never_raises`, its kernel and rules fall back on NumPy. `libm` names the C
    function that native code may call. `domain` is an interval where the operation is smooth, from
    which the tests draw. A `public` row is also `ag.<name>` and a method of every node.
    """

    def __init__(
        self,
        name: str,
        forward: Kernel,
        scalar: Kernel | None,
        *rules: Rule | None,
        libm: str | None = None,
        domain: tuple[float, float] = (-3.0, 3.0),
        never_raises: bool = False,
        public: bool = True,
        listed: bool = True,
        **facts: Any,
    ) -> None:
        if not never_raises:
            rules = tuple(rule and _ieee_rule(rule) for rule in rules)
        super().__init__(name, forward, *rules, listed=listed, **facts)
        self.scalar = scalar if scalar and never_raises else _ieee_kernel(scalar, forward)
        if listed:
            setattr(floats, name, self.scalar)
        self.libm, self.domain, self.public = libm, domain, public

    def compute(self, args: Sequence[Any], params: Params) -> Any:
        if type(args[0]) is np.ndarray or params or not PYTHON_NUMBERS.issuperset(map(type, args)):
            try:
                return _QUIET.copy().run(self.forward, *args, **params)
            except ValueError:
                self._check_broadcast([shape_of(arg) for arg in args])
                raise
        return self.scalar(*args)

    def gives_number(self, result: Any) -> bool:
        return result.__class__ is float

    def _check_broadcast(self, shapes: list[tuple[int, ...]]) -> None:
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                f"{self.name} got shapes {' and '.join(map(str, shapes))}, which do not broadcast. "
                "Counting from the last axis, sizes must be equal or 1: reshape one of them."
            ) from None


def _ieee_kernel(scalar: Kernel | None, forward: Kernel) -> Kernel:
    def by_numpy(*args: Any) -> Any:
        return quietly(forward, *args).item()

    if scalar is None:
        return by_numpy

    def kernel(*args: Any) -> Any:
        try:
            return scalar(*args)
        except (ArithmeticError, ValueError):
            return by_numpy(*map(float, args))

    return kernel


def _ieee_rule(rule: Rule) -> Rule:
    def ieee(xp: Any, *args: Any, **params: Any) -> Any:
        try:
            return rule(xp, *args, **params)
        except ZeroDivisionError:
            share = rule(xp, *(np.float64(x) if type(x) is float else x for x in args), **params)
            return float(share) if type(share) is np.float64 else share

    return ieee
