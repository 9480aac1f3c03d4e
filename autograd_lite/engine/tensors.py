"""`Tensor`: the user's handle on a node whose value is an array."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..ops import TABLE, Elementwise
from ..ops.table import shape_of
from . import assignment, labels, views
from .changes import lend
from .deferred import DeferredNode
from .habits import Habits, Size
from .memory import Alias, writing
from .modes import adopted, local, mode
from .nodes import ArrayNode, Constant, array_node
from .operands import METHODS, ArrayOperand, Method, Operand, as_operand, xp
from .ownership import is_in_graph, read_only
from .plain import FLOAT32, FLOAT64, is_concrete
from .realness import holds_complex, not_real, on_complex
from .variable import Variable, data_of, node_of, untracked_data


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        raise not_real()
    if dtype not in (FLOAT32, FLOAT64):
        raise TypeError(f"A Tensor holds float32 or float64, not {dtype}. Choose one of the two.")
    return dtype


def _augmented(op: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        tensor = local(self)
        is_step = not tensor._is_view() and self._is_stepped(op.__name__)
        if self._is_scalar() and not is_step:
            return op(self, other)
        other = as_operand(other)
        with writing:
            result = op(self, other)
            if result.shape != self.shape:
                raise ValueError(
                    f"A result of shape {result.shape} cannot be written in place into a Tensor of "
                    f"shape {self.shape}. Write `t = t + v` in place of `t += v`, and the like."
                )
            if is_step:
                self._step(result)
            else:
                if result.dtype != self.dtype:
                    result = xp.astype(result, dtype=self.dtype)
                assignment.overwrite(tensor, result)
                labels.carried(result, self)
        return self

    return method


class _Method(Method):
    """NumPy's method, unless the tensor comes from pandas, whose own may mean something else."""

    def __get__(self, tensor: Any, kind: type | None = None) -> Any:
        method = self._checked if id(tensor) in labels.noted else METHODS[self.name]
        return method if tensor is None else MethodType(method, tensor)

    def _checked(self, tensor: Any, /, *args: Any, **options: Any) -> Any:
        labels.check_defaults(tensor, self.name, args, options)
        result = METHODS[self.name](tensor, *args, **options)
        return labels.as_in_pandas(result, self._pandas, tensor, *args, **options)

    def _pandas(self, twin: Any, *args: Any, **options: Any) -> Any:
        return getattr(twin, self.name)(*args, **options)


class Tensor(Variable, ArrayOperand, Habits, holds=[ArrayNode, Constant, DeferredNode]):
    """An array of float32 or float64 that remembers how it was computed.

    `data` is copied. float32 stays float32, and other numbers become float64. Complex data gives a
    `Complex`, which holds two tensors.
    """

    __slots__ = ("_alias", "_is_array")
    _alias: Alias | None  # None until the tensor is indexed, written to, or given a view
    _is_array: bool  # even if it has no axes, since it was made as `np.array(1.0)` is
    _node: Any
    _new_node = staticmethod(array_node)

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

    def __new__(cls, /, *args: Any, **options: Any) -> Self:
        data, dtype = args[0] if args else options.get("data"), options.get("dtype")
        is_complex = holds_complex(data) or (dtype is not None and np.dtype(dtype).kind == "c")
        if is_complex and not cls.__dictoffset__:  # a user's subclass would lose its own methods
            return on_complex("Tensor", (cls, *args), options)  # type: ignore[no-any-return]
        return object.__new__(cls)

    functools.update_wrapper(__new__, __init__)  # so that `help` shows the real signature

    def _is_scalar(self) -> bool:
        """Whether NumPy would have a number here, as for a sum or an element, and no 0-d array."""
        return not (self._is_array or self.shape or self._is_view())

    def _hold(self, node: Any) -> None:
        self._node, self._alias, self._is_array = node, None, False

    def _settled(self) -> Any:
        if (alias := self._alias) is not None and alias.is_stale(self._node):
            with writing:
                node: Any = alias.refreshed()
                node.label = None if alias.seen < 0 else self._node.label
                self._node, node.handle = node, weakref.ref(self)
                alias.seen = alias.memory.version
        return self._node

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
        return (self._node.outline if self._alias is None else self._alias.shadow).shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return Size((self._node.outline if self._alias is None else self._alias.shadow).size)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._node.outline.dtype  # type: ignore[no-any-return]

    @property
    def data(self) -> NDArray[Any]:
        """The tensor's own array, or a view's read-only copy. Assigning stores a copy."""
        if (tracer := mode().tracer) is not None:
            data = data_of(self)
            return tracer.read_only(data) if local(self)._is_view() else data  # type: ignore[no-any-return]
        if (alias := self._alias) is not None:
            if not alias.is_whole:
                return read_only(self._settled().data)  # type: ignore[no-any-return]
            if alias.memory.patches and alias.memory.is_tracked():
                return alias.memory.patches.numbers()  # type: ignore[no-any-return]
            self._settled()
        in_graph = is_in_graph(self)  # first, since an argument counts as a reference
        return lend(self._node, in_graph)  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: Any) -> None:
        self._assign(data)

    @property
    def grad(self) -> Any:
        """None, or the gradient: an array of the same shape and dtype as `.data`."""
        if (tracer := mode().tracer) is None and self._alias is None:
            return self._node.grad
        tensor = self if tracer is None else tracer.local(self)
        node = tensor._settled()
        if tensor._alias is not None and node.inputs:
            tensor._alias.check_gradient_is_whole()
        return data_of(node.grad)

    @grad.setter
    def grad(self, grad: Any) -> None:
        local(self)._settled().grad = None if grad is None else self._accept(grad, ".grad")

    def tolist(self) -> Any:
        """The numbers as nested lists of floats. If they are tracked, use `.data.tolist()`."""
        return untracked_data(self, "tolist()").tolist()

    # Each method that is more than one row of the table.
    vars().update(
        (name, _Method())
        for name, method in vars(Operand).items()
        if type(method) is Method and not isinstance(TABLE.get(name), Elementwise)
    )

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        result = Operand.__array_function__(self, function, types, args, options)
        return labels.as_in_pandas(result, function, *args, **options) if labels.noted else result

    def __getitem__(self, key: Any) -> Any:
        if id(self) not in labels.noted:
            return ArrayOperand.__getitem__(self, key)
        labels.check_key(self, key)
        return labels.as_in_pandas(ArrayOperand.__getitem__(self, key), operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if id(self) in labels.noted:
            labels.check_key(self, key)
            labels.check_assigned(self, key, as_operand(value))
        ArrayOperand.__setitem__(self, key, value)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        super().__setstate__(state)
        self._is_array = True

    __iadd__, __isub__ = _augmented(operator.add), _augmented(operator.sub)
    __imul__, __itruediv__ = _augmented(operator.mul), _augmented(operator.truediv)
    __ifloordiv__, __imod__ = _augmented(operator.floordiv), _augmented(operator.mod)
    __ipow__, __imatmul__ = _augmented(operator.pow), _augmented(operator.matmul)
    __pow__ = Operand.__pow__  # a tensor is never a mask

    def __repr__(self) -> str:
        data, opening = node_of(self).data, f"{type(self).__name__}("
        if is_concrete(data):
            parts = [np.array2string(data, separator=", ", prefix=opening)]
        else:
            parts = [repr(data)]
        if self.dtype != FLOAT64:
            parts.append(f"dtype={self.dtype}")
        if self._settled().inputs:
            parts.append(f"op={self.op!r}")
        elif self.requires_grad:
            parts.append("requires_grad=True")
        if self.label is not None:
            parts.append(f"label={self.label!r}")
        return f"{opening}{', '.join(parts)})"
