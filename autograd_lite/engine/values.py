"""`Value`: the user's handle on one of the core's numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import ref

import numpy as np

from ..core.forward import record
from ..ops import TABLE, Elementwise, elementwise
from ..ops.table import CONSTANT, PYTHON_NUMBERS, shape_of
from .forward import as_numpys
from .modes import DEFAULT, adopted, local, mode
from .nodes import ScalarNode
from .operands import apply, operator_for
from .plain import FLOAT64, as_float
from .variable import Variable, data_of, links, untracked_data

Method = Callable[..., Any]
_blank = object.__new__


# Numbers go to the core's `record`. Arrays, and blocks such as `no_grad`, take the general way.


def _result(node: Any) -> Value:
    result = _blank(Value)
    result._node = node
    if links.are_kept:
        node.handle = ref(result)
    return result


def _unary(op: Elementwise) -> Method:
    return lambda x: _result(record(op, x._node)) if mode() is DEFAULT else apply(op, x)


def _operators(op: Elementwise, name: str) -> tuple[Method, Method, Method]:
    """The methods for `x - y`, `2 - x` and `x -= y`."""
    general, general_reflected = operator_for(op), operator_for(op, reflected=True)

    def plain(x: Any, y: Any) -> Any:
        node: Any
        if (now := mode()) is DEFAULT and type(y) is Value:
            node = record(op, x._node, y._node)
        elif now is DEFAULT and type(y) in PYTHON_NUMBERS:
            node = record(op, x._node, ScalarNode(float(y), False, CONSTANT))
        elif now.tracer is None or (node := now.tracer.on_values(op, x, y)) is None:
            return general(x, y)
        result = _blank(Value)  # `_result`, written out: this is most of a scalar program
        result._node = node
        if links.are_kept:
            node.handle = ref(result)
        return result

    def reflected(y: Any, x: Any) -> Any:
        if type(x) in PYTHON_NUMBERS and mode() is DEFAULT:
            return _result(record(op, ScalarNode(float(x), False, CONSTANT), y._node))
        node = (tracer := mode().tracer) and tracer.on_values(op, x, y)
        return _result(node) if node else general_reflected(y, x)

    special = f"__{name}__"

    def augmented(x: Any, y: Any) -> Any:
        result = getattr(x, special)(y)  # a subclass may have its own
        # `total = bias; total += w * x` is a sum, with or without a graph.
        is_sum = name == "add" and isinstance(y, Variable)
        if is_sum or not x._is_stepped(name) or result.shape:
            return result
        x._step(result)
        return x

    return plain, reflected, augmented


class Value(Variable, holds=[ScalarNode]):
    """One float that remembers how it was computed. It is a handle on a node of `core`.

    >>> w = Value(2.0, label="w")
    >>> (w**3).backward()
    >>> w.grad
    12.0
    """

    __slots__ = ()
    _node: ScalarNode
    _alias = None
    shape: tuple[int, ...] = ()
    ndim, size = 0, 1
    dtype: np.dtype[Any] = FLOAT64

    def __init__(self, data: Any, *, label: str | None = None, requires_grad: bool = True) -> None:
        number = data if type(data) is float else self._accept(data, "Value(...)")
        adopted(self._start(number, bool(requires_grad)))._node.label = label

    _new_node = ScalarNode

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
        return data_of(self)  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: float) -> None:
        self._assign(data)

    @property
    def grad(self) -> float:
        """The derivative of the last swept output by this number. Leaves add up over sweeps."""
        return data_of(local(self)._node.grad)  # type: ignore[no-any-return]

    @grad.setter
    def grad(self, grad: float) -> None:
        local(self)._node.grad = self._accept(grad, ".grad")

    __add__, __radd__, __iadd__ = _operators(elementwise.add, "add")
    __sub__, __rsub__, __isub__ = _operators(elementwise.subtract, "sub")
    __mul__, __rmul__, __imul__ = _operators(elementwise.multiply, "mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators(elementwise.divide, "truediv")
    __pow__, __rpow__, __ipow__ = _operators(elementwise.power, "pow")
    __neg__ = _unary(elementwise.negative)
    # x.exp(), x.relu() and so on: a method for each of the table's functions of one number.
    vars().update(
        (row.name, _unary(row))
        for row in TABLE.values()
        if isinstance(row, Elementwise) and row.public and len(row.rules) == 1
    )

    def __array_function__(self, *args: Any) -> Any:
        return as_numpys(super().__array_function__(*args))

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self.data}, grad={self.grad}{label})"
