"""The forward pass: arithmetic on `Value`s computes numbers, and builds the graph on the way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from ..ops import Elementwise
from ..ops import elementwise as rows
from ..ops.table import CONSTANT
from .backward import pass_back, sweep
from .graph import Node, topological_order

Method = Callable[..., "Value"]


def record(op: Elementwise, *inputs: Value) -> Value:
    """Compute one operation. If a gradient may come back this way, remember how."""
    x, y = inputs[0], inputs[-1]  # one and the same, for a function such as exp
    data = op.scalar(x.data, y.data) if len(inputs) == 2 else op.scalar(x.data)
    if x.requires_grad or y.requires_grad:
        return type(x)(data, True, op, inputs)
    return type(x)(data, False)


def as_value(x: Any) -> Value:
    """A bare number in a formula becomes a constant: a node whose gradient nobody wants."""
    return x if isinstance(x, Value) else Value(float(x), False, CONSTANT)


def unary(op: Elementwise) -> Method:
    return lambda x: record(op, x)


def binary(op: Elementwise) -> tuple[Method, Method]:
    """The methods for `x * y` and for `2 * x`, where Python asks the operand on the right."""
    return lambda x, y: record(op, x, as_value(y)), lambda y, x: record(op, as_value(x), y)


class Value(Node):
    """One float that remembers how it was computed.

    >>> x = Value(3.0)
    >>> y = x * x + x
    >>> y.backward()
    >>> y.data, x.grad
    (12.0, 7.0)
    """

    __slots__ = ()
    no_gradient = 0.0

    __add__, __radd__ = binary(rows.add)
    __sub__, __rsub__ = binary(rows.subtract)
    __mul__, __rmul__ = binary(rows.multiply)
    __truediv__, __rtruediv__ = binary(rows.divide)
    __pow__, __rpow__ = binary(rows.power)
    __neg__ = unary(rows.negative)
    exp, log, sqrt = unary(rows.exp), unary(rows.log), unary(rows.sqrt)
    sin, cos = unary(rows.sin), unary(rows.cos)
    relu, sigmoid, tanh = unary(rows.relu), unary(rows.sigmoid), unary(rows.tanh)

    def backward(self) -> None:
        """Put the derivative of this number by each node behind it in that node's `grad`."""
        sweep(topological_order(self), 1.0, pass_back)

    def named(self, label: str) -> Self:
        self.label = label
        return self

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"
