"""`Tensor`: the user's handle on a node whose value is an array."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core.graph import blank
from ..ops import Op
from ..ops.table import LEAF, NO_PARAMS, shape_of
from . import assignment, views
from .habits import Size, missing
from .markers import is_tracked_leaf
from .memory import Alias, writing
from .modes import adopted, local, mode
from .nodes import HeldNode
from .operands import ArrayOperand, as_operand, xp
from .ownership import handed_out, overwriting
from .plain import FLOAT32, FLOAT64, is_concrete
from .variable import Variable, data_of, node_of, shown, untracked_data


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype not in (FLOAT32, FLOAT64):
        raise TypeError(f"A Tensor holds float32 or float64, not {dtype}. Choose one of the two.")
    return dtype


def _augmented(op: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        tensor, other = local(self), as_operand(other)
        is_step = not mode().grad and is_tracked_leaf(tensor._node)
        if self._is_scalar() and not is_step:
            return op(self, other)
        with writing:
            result = op(self, other)
            if result.shape != self.shape:
                raise ValueError(
                    f"A result of shape {result.shape} cannot be written in place into a Tensor of "
                    f"shape {self.shape}. Write `t = t + v` in place of `t += v`, and the like."
                )
            if is_step and tensor._alias is None and tensor._node not in mode().variables:
                self.data = result
            else:
                fits = result.dtype == self.dtype
                assignment.overwrite(
                    tensor, result if fits else xp.astype(result, dtype=self.dtype)
                )
        return self

    return method


class Tensor(Variable, ArrayOperand):
    """An array of float32 or float64 that remembers how it was computed.

    `data` is copied. float32 stays float32, and other numbers become float64.
    """

    # `_alias` is None until the tensor is indexed, written to, or given a view.
    __slots__ = ("__weakref__", "_alias", "_is_array", "_node")
    _alias: Alias | None
    _node: HeldNode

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
            given = np.result_type(data)
            dtype = FLOAT32 if (given.kind, given.itemsize) == ("f", 4) else FLOAT64
        self._start(xp.astype(data, dtype=float_dtype(dtype)), bool(requires_grad))
        adopted(self)._node.label = label
        self._is_array = True

    def _is_scalar(self) -> bool:
        """Whether NumPy would have a number here, as for a sum or an element, and no 0-d array."""
        if self.shape or (self._alias is not None and not self._alias.is_whole):
            return False
        return not getattr(self, "_is_array", False)

    def _start(self, data: Any, tracked: bool = False, operation: Op = LEAF) -> Self:
        node = blank(HeldNode).fill(data, tracked, operation)
        self._node, self._alias, node.params, node.handle = node, None, NO_PARAMS, weakref.ref(self)
        if type(self) is not Tensor:
            node.kind = type(self), getattr(self, "__dict__", None)
        return self

    def _point_at(self, node: HeldNode) -> None:
        self._node, node.handle = node, weakref.ref(self)

    @staticmethod
    def _on(node: Any) -> Any:
        """An operand for `node` that shares nothing else with the user's."""
        if not isinstance(node, HeldNode):
            return node
        tensor = blank(Tensor)
        tensor._node, tensor._alias = node, None
        return adopted(tensor)

    def _settled(self) -> HeldNode:
        if (alias := self._alias) is not None and alias.seen != alias.memory.version:
            with writing:
                node = alias.refreshed()
                node.label = None if alias.seen < 0 else self._node.label
                self._point_at(node)
                alias.seen = alias.memory.version
        return self._node

    def _used(self) -> HeldNode:
        return self._node if self._alias is None else self._settled()

    def _parting(self) -> HeldNode:
        node = self._settled()
        if self._alias is not None and not self._alias.is_whole:
            self._alias = None
        return node

    def _read(self, key: Any, arrays: Sequence[Any]) -> Any:
        return views.read(local(self), key, arrays)

    def _write(self, key: Any, arrays: Sequence[Any], value: Any) -> None:
        with writing:
            assignment.write(local(self), key, arrays, value)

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
        return (self._node.value if self._alias is None else self._alias.shadow).shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return Size((self._node.value if self._alias is None else self._alias.shadow).size)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._node.value.dtype  # type: ignore[no-any-return]

    @property
    def data(self) -> NDArray[Any]:
        """The numbers. Assigning stores a copy, and keeps shape and dtype."""
        if mode().tracer is not None:
            return data_of(self)  # type: ignore[no-any-return]
        if (alias := self._alias) is not None and alias.is_whole and alias.memory.patches:
            return alias.memory.patches.numbers()  # type: ignore[no-any-return]
        data = self._used().value
        return handed_out(data) if overwriting else data  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: Any) -> None:
        self._assign(data)

    @property
    def label(self) -> str | None:
        """The name that pictures and errors show."""
        return self._settled().label

    @label.setter
    def label(self, label: str | None) -> None:
        try:
            node = self._settled()
        except AttributeError:  # a subclass may set it before `__init__`, which sets it anyway
            return
        node.label = label

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The nodes that the operation took, in order. A leaf has none."""
        return inputs_of(self)

    @property
    def grad(self) -> Any:
        """None, or the gradient: an array of the same shape and dtype as `.data`."""
        if (tracer := mode().tracer) is None and self._alias is None:
            return self._node.gradient
        tensor = self if tracer is None else tracer.local(self)
        node = tensor._settled()
        if tensor._alias is not None and node.parents:
            tensor._alias.memory.check_gradient_is_whole()
        return data_of(node.gradient)

    @grad.setter
    def grad(self, grad: Any) -> None:
        local(self)._settled().gradient = None if grad is None else self._accept(grad, ".grad")

    def tolist(self) -> Any:
        """The numbers as nested lists of floats. If they are tracked, use `.data.tolist()`."""
        return untracked_data(self, "tolist()").tolist()

    __iadd__ = _augmented(operator.add)
    __isub__ = _augmented(operator.sub)
    __imul__ = _augmented(operator.mul)
    __itruediv__ = _augmented(operator.truediv)
    __ifloordiv__ = _augmented(operator.floordiv)
    __imod__ = _augmented(operator.mod)
    __ipow__ = _augmented(operator.pow)
    __imatmul__ = _augmented(operator.matmul)

    def __getattr__(self, name: str) -> Any:
        raise missing("Tensor", name)

    def __repr__(self) -> str:
        data, opening = node_of(self).value, f"{type(self).__name__}("
        if is_concrete(data):
            parts = [np.array2string(data, separator=", ", prefix=opening)]
        else:
            parts = [repr(data)]
        if self.dtype != FLOAT64:
            parts.append(f"dtype={self.dtype}")
        if self._settled().parents:
            parts.append(f"op={self.op!r}")
        elif self.requires_grad:
            parts.append("requires_grad=True")
        if self.label is not None:
            parts.append(f"label={self.label!r}")
        return f"{opening}{', '.join(parts)})"


def _new_handle(node: Any) -> Any:
    kind, attributes = getattr(node, "kind", (Tensor, None))
    handle = blank(kind)
    handle._alias = None
    handle._point_at(node)
    if attributes is not None:
        handle.__dict__ = attributes
    return handle


def inputs_of(x: Variable) -> tuple[Any, ...]:
    """The user's own objects for the parents of `x`, or new handles where those have moved on."""
    node, tracer = x._settled(), mode().tracer
    if not node.parents:
        return ()
    is_own = tracer is not None and tracer.local(x) is x
    inputs = []
    for parent in shown(node).parents:
        handle: Any = parent.handle() if hasattr(parent, "handle") else parent
        if handle is None or handle._settled() is not parent:
            handle = _new_handle(parent)
        inputs.append(adopted(handle) if is_own else handle)
    if isinstance(node, HeldNode):
        node.shown = inputs  # so that they are the same objects next time
    return tuple(inputs)
