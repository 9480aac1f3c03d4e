"""What a row of the table of operations holds.

A rule is `rule(xp, g, out, *args, **params)`. Given the gradient `g` of the result `out`, it
returns the gradient of one argument, and leaves broadcasting and dtypes to the sweep. `xp` has one
function for each row, and takes floats, arrays and nodes alike: so one rule serves `Value`,
`Tensor`, higher derivatives and `jit`.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Kernel = Callable[..., Any]
Rule = Callable[..., Any]
Params = Mapping[str, Any]

TABLE: dict[str, Op] = {}
PYTHON_NUMBERS = frozenset({float, int, bool})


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


def zeros_like(x: Any) -> Any:
    """Plain zeros in the shape of a number, an array or a node."""
    return np.zeros(x.shape, x.dtype) if shape_of(x) else 0.0


class Op:
    """An operation: a NumPy kernel, and one rule for each argument that carries a gradient.

    With no rules at all the result is plain data, as a comparison's is. Anything that may change
    from call to call, an index array for one, is an argument; `params` are small constants.
    """

    def __init__(
        self, name: str, forward: Kernel, *rules: Rule | None, listed: bool = True
    ) -> None:
        self.name = name
        self.forward = forward
        self.rules = rules
        if listed:
            TABLE[name] = self

    def __repr__(self) -> str:
        return f"<operation {self.name}>"

    def compute(self, args: Sequence[Any], params: Params) -> Any:
        """The result for plain numbers and arrays."""
        return _QUIET.copy().run(self.forward, *args, **params)

    def gives_number(self, result: Any) -> bool:
        """Whether `result` belongs in a `Value`, when every argument is one number."""
        return False

    def has_rule(self, position: int) -> bool:
        return position < len(self.rules) and self.rules[position] is not None

    def pull(
        self, position: int, xp: Any, g: Any, out: Any, args: Sequence[Any], params: Params
    ) -> Any:
        """What the argument at `position` receives when the result receives `g`."""
        rule = self.rules[position]
        assert rule is not None
        try:
            return rule(xp, g, out, *args, **params)
        except ZeroDivisionError:
            # Python's floats raise where IEEE gives infinity or NaN; NumPy's do not.
            g, out, *args = (np.float64(x) if type(x) is float else x for x in (g, out, *args))
            share = rule(xp, g, out, *args, **params)
            return float(share) if type(share) is np.float64 else share


class Variadic(Op):
    """An operation on any number of arguments, with `rule(xp, g, position, args, **params)`."""

    def has_rule(self, position: int) -> bool:
        return True

    def pull(
        self, position: int, xp: Any, g: Any, out: Any, args: Sequence[Any], params: Params
    ) -> Any:
        assert self.rules[0] is not None
        return self.rules[0](xp, g, position, args, **params)


class Elementwise(Op):
    """An operation on each element alone.

    `scalar` is a quicker kernel for Python floats; where it raises, `forward` answers. `libm` names
    the C function that native code may call. `domain` is an interval where the operation is smooth,
    from which the tests draw. A `public` row is also `ag.<name>` and a method of every node.
    """

    def __init__(
        self,
        name: str,
        forward: Kernel,
        scalar: Kernel | None,
        *rules: Rule | None,
        libm: str | None = None,
        domain: tuple[float, float] = (-3.0, 3.0),
        public: bool = True,
        listed: bool = True,
    ) -> None:
        super().__init__(name, forward, *rules, listed=listed)
        self.scalar = scalar or self._scalar_by_numpy
        self.libm = libm
        self.domain = domain
        self.public = public

    def compute(self, args: Sequence[Any], params: Params) -> Any:
        if params or not PYTHON_NUMBERS.issuperset(map(type, args)):
            try:
                return _QUIET.copy().run(self.forward, *args, **params)
            except ValueError:
                self._check_broadcast([shape_of(arg) for arg in args])
                raise
        try:
            return self.scalar(*args)
        except (ArithmeticError, ValueError):
            return self._scalar_by_numpy(*map(float, args))

    def gives_number(self, result: Any) -> bool:
        return type(result) is float

    def _scalar_by_numpy(self, *args: float) -> Any:
        return quietly(self.forward, *args).item()

    def _check_broadcast(self, shapes: list[tuple[int, ...]]) -> None:
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                f"{self.name} got shapes {' and '.join(map(str, shapes))}, which do not broadcast. "
                "Counting from the last axis, sizes must be equal or 1: reshape one of them."
            ) from None
