"""The core's `Value`, joined to the rest: NumPy's functions, checked attributes and pickling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import value as core
from ..core.graph import Node
from ..ops.table import NO_PARAMS, shape_of
from . import subclasses
from .markers import is_tracked_leaf
from .modes import DEFAULT, adopted, local, mode
from .plain import FLOAT64, as_float
from .tensors import inputs_of
from .variable import Variable, data_of, untracked_data


def _augmented(name: str) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        result = getattr(self, name)(other)
        # `total = bias; total += w * x` is a sum, with or without a graph.
        if mode().grad or (name == "__add__" and isinstance(other, Variable)):
            return result
        node = local(self)._settled()
        if not is_tracked_leaf(node) or node in mode().variables or result.shape:
            return result
        self.data = result
        return self

    return method


class Number(Variable):
    """What the engine adds to `Value`. It can replace nothing that the core defines."""

    __slots__ = ()
    params = NO_PARAMS
    _record_mixed: Any = DEFAULT

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("autograd_lite."):
            subclasses.keep_apart(cls)

    def _fill_leaf(self, data: Any, tracked: bool) -> None:
        number = data if type(data) is float else self._accept(data, "Value(...)")
        adopted(self._start(number, tracked))

    _start: Any = Node.fill

    def _settled(self: Any) -> Any:
        return self

    _used = _settled

    def _accept(self, x: Any, role: str) -> Any:
        data = x if type(x) is float else untracked_data(x, role)
        if shape_of(data) != ():
            raise TypeError(
                f"{role} takes one number, but got an array of shape {shape_of(data)}. "
                "Use a Tensor for arrays, or pick one element."
            )
        return as_float(data)

    shape: tuple[int, ...] = ()
    ndim, size = 0, 1
    dtype: np.dtype[Any] = FLOAT64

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
        return data_of(local(self)._settled().gradient)  # type: ignore[no-any-return]

    @grad.setter
    def grad(self, grad: float) -> None:
        local(self)._settled().gradient = self._accept(grad, ".grad")

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The nodes that the operation took, in order. A leaf has none."""
        return inputs_of(self)

    __iadd__, __isub__ = _augmented("__add__"), _augmented("__sub__")
    __imul__, __itruediv__ = _augmented("__mul__"), _augmented("__truediv__")
    __ipow__ = _augmented("__pow__")

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self.data}, grad={self.grad}{label})"


# The core cannot import what is built on it, so `Value` gets its second base here.
if TYPE_CHECKING:

    class Value(core.Value, Number): ...

else:
    Value = core.Value
    Value.__bases__ = (Number, Node)
