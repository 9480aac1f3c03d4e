"""The scalar node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from .graph import LEAF, LITERAL, NO_PARAMS, Node, clock
from .modes import switches
from .operand import apply, as_operand, xp
from .ops import TABLE, Elementwise, Op, elementwise
from .ops.table import Params, shape_of
from .recording import as_float, current
from .variable import FLOAT64, Variable, untracked_data

new = object.__new__


def _constant(number: float) -> Value:
    node = new(Value)
    node._content, node._grad, node._stamp, node._second = float(number), 0.0, LITERAL, ()
    node._op = node._first = node.label = node._mark = None
    return node


def _binary(op: Elementwise) -> Callable[[Any, Any], Any]:
    """An operator. It is `apply`, written out for two floats in the default mode."""
    kernel = op.scalar

    def method(x: Value, y: Any) -> Any:
        if type(y) is not Value:
            if switches or (type(y) is not float and type(y) is not int):
                return apply(op, x, as_operand(y))
            y = _constant(y)
        if switches or (x._op is None and y._op is None):
            return apply(op, x, y)
        out = new(Value)
        try:
            out._content = kernel(x._content, y._content)
        except (ArithmeticError, ValueError):
            return apply(op, x, y)
        out._grad = 0.0
        out._op = op
        out._first = x
        out._second = y
        out._stamp = clock.now
        out.label = out._mark = None
        return out

    return method


def _reflected(op: Elementwise) -> Callable[[Any, Any], Any]:
    forward = _binary(op)

    def method(y: Value, x: Any) -> Any:
        if switches or (type(x) is not float and type(x) is not int):
            return apply(op, as_operand(x), y)
        return forward(_constant(x), y)

    return method


def _unary(op: Elementwise) -> Callable[[Any], Any]:
    kernel = op.scalar

    def method(x: Value) -> Any:
        if switches or x._op is None:
            return apply(op, x)
        out = new(Value)
        try:
            out._content = kernel(x._content)
        except (ArithmeticError, ValueError):
            return apply(op, x)
        out._grad, out._op, out._first, out._stamp = 0.0, op, x, clock.now
        out._second = out.label = out._mark = None
        return out

    return method


class Value(Variable):
    """One float that remembers how it was computed.

    >>> x = Value(3.0)
    >>> y = x * x + x
    >>> y.backward()
    >>> y.data, x.grad
    (12.0, 7.0)
    """

    __slots__ = ()
    _no_gradient = 0.0

    def __init__(self, data: Any, *, label: str | None = None, requires_grad: bool = True) -> None:
        if type(data) is not float:
            data = self._accept(data, "Value(...)")
        Variable._fill(self, data, LEAF if requires_grad else None)
        self.label = label

    def _fill(
        self,
        data: Any,
        op: Op | None = None,
        inputs: tuple[Node, ...] = (),
        params: Params = NO_PARAMS,
    ) -> Self:
        Variable._fill(self, data, op, inputs)
        if type(op) is Elementwise and len(inputs) <= 2 and op is not elementwise.item:
            self._first, self._second = inputs if len(inputs) == 2 else (inputs[0], None)
        return self

    @staticmethod
    def _own(result: Any) -> Any:
        return as_float(result)

    def _conform(self, gradient: Any) -> Any:
        if type(gradient) is float or isinstance(gradient, Value):
            return gradient
        if isinstance(gradient, Node):
            return xp.item(xp.astype(gradient, dtype=FLOAT64))
        return as_float(gradient)

    def _accept(self, x: Any, role: str) -> Any:
        data = x if type(x) is float else untracked_data(x, role)
        if shape_of(data) != ():
            raise TypeError(
                f"{role} takes one number, but got an array of shape {shape_of(data)}. "
                "Use a Tensor for arrays, or pick one element."
            )
        return as_float(data)

    @property
    def data(self) -> float:
        """The number."""
        return current(self)._content  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: float) -> None:
        self._assign(data)

    @property
    def grad(self) -> float:
        """The derivative of the last swept output by this number. Leaves add up over sweeps."""
        return current(self)._grad  # type: ignore[no-any-return]

    @grad.setter
    def grad(self, grad: float) -> None:
        current(self)._grad = self._accept(grad, ".grad")

    __add__ = _binary(elementwise.add)
    __sub__ = _binary(elementwise.subtract)
    __mul__ = _binary(elementwise.multiply)
    __truediv__ = _binary(elementwise.divide)
    __pow__ = _binary(elementwise.power)
    __radd__ = _reflected(elementwise.add)
    __rsub__ = _reflected(elementwise.subtract)
    __rmul__ = _reflected(elementwise.multiply)
    __rtruediv__ = _reflected(elementwise.divide)
    __neg__ = _unary(elementwise.negative)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self.data}, grad={self.grad}{label})"


for _op in TABLE.values():
    if isinstance(_op, Elementwise) and _op.public and len(_op.rules) == 1:
        setattr(Value, _op.name, _unary(_op))

Variable._scalar_kind = Value
