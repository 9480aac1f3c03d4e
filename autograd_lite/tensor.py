"""The array node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .graph import LEAF, NO_PARAMS, Node, clock
from .modes import mode, no_grad, switches
from .operand import ArrayOperand, apply, as_operand, xp
from .ops import Op, elementwise
from .ops.elementwise import item
from .ops.table import Params, shape_of
from .recording import Live, born, current, example_of
from .variable import FLOAT32, FLOAT64, Variable, data_of, is_number, literal, untracked_data

_FLOATS = (FLOAT32, FLOAT64)


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype not in (FLOAT32, FLOAT64):
        raise TypeError(f"A Tensor holds float32 or float64, not {dtype}. Choose one of the two.")
    return dtype


def _augmented(op: Op) -> Callable[[Any, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        if current(self)._op is not LEAF:
            return apply(op, self, as_operand(other))
        if mode.grad:
            raise RuntimeError(
                "A tracked leaf cannot be changed in place while gradients are recorded. Put the "
                "update inside `with ag.no_grad():`, or write `y = x + ...` for a new node."
            )
        with no_grad():
            self.data = apply(op, data_of(self), data_of(as_operand(other)))
        return self

    return method


class Tensor(Variable, ArrayOperand):
    """An array of float32 or float64 that remembers how it was computed.

    `data` is copied. float32 stays float32, and other numbers become float64.
    """

    __slots__ = ("__weakref__", "_params")
    _params: Params
    _no_gradient = None

    def __init__(
        self,
        data: Any,
        *,
        requires_grad: bool = False,
        dtype: DTypeLike | None = None,
        label: str | None = None,
    ) -> None:
        data = untracked_data(data, "Tensor(...)")
        if dtype is None:
            given = np.result_type(example_of(data))
            dtype = FLOAT32 if (given.kind, given.itemsize) == ("f", 4) else FLOAT64
        self._fill(xp.astype(data, dtype=float_dtype(dtype)), LEAF if requires_grad else None)
        self.label = label

    def _fill(
        self,
        data: Any,
        op: Op | None = None,
        inputs: tuple[Node, ...] = (),
        params: Params = NO_PARAMS,
    ) -> Self:
        self._content = data
        self._grad = self._first = self.label = self._mark = None
        self._op = op
        self._second = inputs
        self._params = params
        self._stamp = clock.now
        return born(self) if switches else self

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        """`Variable._apply`, written out for the usual arguments, which need no conversion."""
        if (switches and (mode.recorder or mode.origins is not None)) or not op.rules or op is item:
            return Variable._apply(self, op, args, params)
        data, tracked, has_literals = [], False, False
        for arg in args:
            if isinstance(arg, Tensor):
                data.append(arg._content)
                tracked = tracked or arg._op is not None
            elif type(arg) is float or (type(arg) is np.ndarray and arg.dtype in _FLOATS):
                data.append(arg)
                has_literals = True
            else:
                return Variable._apply(self, op, args, params)
        result = op.compute(data, params)
        if type(result) is not np.ndarray or result.base is not None:
            result = self._own(result)
        if not tracked or (switches and not mode.grad):
            return object.__new__(Tensor)._fill(result)
        if has_literals:
            args = [x if isinstance(x, Tensor) else literal(x, result, True) for x in args]
        return object.__new__(Tensor)._fill(result, op, tuple(args), params)

    @staticmethod
    def _own(result: Any) -> Any:
        if type(result) is np.ndarray:
            # No two nodes share memory, so a write to one never reaches another.
            return result if result.base is None else result.copy("K")
        if type(result) is not Live:
            return np.array(result)
        return (
            xp.astype(result, dtype=result.dtype) if result.shared or is_number(result) else result
        )

    def _conform(self, gradient: Any) -> Any:
        dtype = self._content.dtype
        if type(gradient) is np.ndarray and gradient.dtype == dtype:
            return gradient
        if isinstance(gradient, Tensor) and gradient.dtype == dtype:
            return gradient
        return xp.astype(gradient, dtype=dtype)

    def _accept(self, x: Any, role: str) -> Any:
        data = untracked_data(x, role)
        if shape_of(data) != self.shape:
            raise ValueError(
                f"{role} must have this Tensor's shape {self.shape}, but has shape "
                f"{shape_of(data)}. Reshape it, or make a new Tensor."
            )
        return xp.astype(data, dtype=self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._content.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._content.dtype  # type: ignore[no-any-return]

    @property
    def data(self) -> NDArray[Any]:
        """The numbers. Assigning stores a copy, and keeps shape and dtype."""
        return current(self)._content  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: Any) -> None:
        self._assign(data)

    @property
    def grad(self) -> Any:
        """None, or the gradient: an array of the same shape and dtype as `.data`."""
        return current(self)._grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        current(self)._grad = None if grad is None else self._accept(grad, ".grad")

    def tolist(self) -> Any:
        """The numbers as nested lists of floats. If they are tracked, use `.data.tolist()`."""
        return untracked_data(self, "tolist()").tolist()

    __iadd__ = _augmented(elementwise.add)
    __isub__ = _augmented(elementwise.subtract)
    __imul__ = _augmented(elementwise.multiply)
    __itruediv__ = _augmented(elementwise.divide)
    __ifloordiv__ = _augmented(elementwise.floor_divide)
    __imod__ = _augmented(elementwise.remainder)
    __ipow__ = _augmented(elementwise.power)

    def __repr__(self) -> str:
        data, opening = current(self)._content, f"{type(self).__name__}("
        if type(data) is Live:
            parts = [repr(data)]
        else:
            parts = [np.array2string(data, separator=", ", prefix=opening)]
        if self.dtype != FLOAT64:
            parts.append(f"dtype={self.dtype}")
        if self.inputs:
            parts.append(f"op={self.op!r}")
        elif self.requires_grad:
            parts.append("requires_grad=True")
        if self.label is not None:
            parts.append(f"label={self.label!r}")
        return f"{opening}{', '.join(parts)})"


Variable._array_kind = Tensor
