"""What `Value` and `Tensor` share: the forward step that makes a node, and its public face."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from . import anomaly
from .backward import backward
from .errors import user_line
from .graph import COMPILED, EDITED, LEAF, LITERAL, NO_PARAMS, Node, clock, topological_order
from .modes import mode, switches
from .operand import Operand, apply, as_operand, xp
from .ops import Op
from .ops.elementwise import item
from .ops.table import PYTHON_NUMBERS, Params, shape_of
from .recording import Live, as_float, born, current, example_of, stamp

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def data_of(x: Any) -> Any:
    """The plain data in a node, a number or an array, cut off from any graph."""
    return current(x)._content if isinstance(x, Node) else x


def untracked_data(x: Any, action: str) -> Any:
    """The plain data in `x`, provided that taking it drops no gradient."""
    x = as_operand(x)
    if not isinstance(x, Node):
        return x
    x = current(x)
    if mode.grad and any(node._op is LEAF for node in topological_order(x)):
        raise TypeError(
            f"{action} would cut a tracked {type(x).__name__} off from its gradient. To keep the "
            "gradient, write ag.exp for math.exp, ag.stack for np.array or nested lists, and A @ x "
            "with a dense A for A.dot(x). To drop it, use .item() or .detach()."
            f"\n  at {user_line()}"
        )
    return x._content


def is_number(data: Any) -> bool:
    data = example_of(data)
    return type(data) in PYTHON_NUMBERS or isinstance(data, np.generic)


class Variable(Node, Operand):
    """The base of `Value` and `Tensor`."""

    __slots__ = ()
    _rank = 1
    _no_gradient: ClassVar[float | None]
    # Each subclass registers itself here, since an operation on one kind may give the other.
    _scalar_kind: ClassVar[type[Variable]]
    _array_kind: ClassVar[type[Variable]]

    def _fill(
        self,
        data: Any,
        op: Op | None = None,
        inputs: tuple[Node, ...] = (),
        params: Params = NO_PARAMS,
    ) -> Self:
        self._content = data
        self._grad = self._no_gradient
        self._op = op
        self._first = None
        self._second = inputs
        self._stamp = clock.now
        self.label = self._mark = None
        return born(self) if switches else self

    @classmethod
    def _holding(cls, data: Any, op: Op | None = None) -> Self:
        """A node with no inputs around `data`, which is neither checked nor copied."""
        return object.__new__(cls)._fill(data, op)

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        """The forward step: compute the result, and remember how if a gradient may follow."""
        if mode.recorder is not None:
            args = [current(arg) if isinstance(arg, Node) else arg for arg in args]
        tracked = arrays = False
        for arg in args:
            if isinstance(arg, Node):
                tracked = tracked or arg._op is not None
                arrays = arrays or type(arg) is not self._scalar_kind
            else:
                arrays = arrays or not is_number(arg)
        data = [
            arg._content if isinstance(arg, Node) else _admitted(arg, arrays, op.has_rule(position))
            for position, arg in enumerate(args)
        ]
        result = apply(op, *data, **params)
        if not op.rules:
            return result

        is_scalar = op is item or (not arrays and op.gives_number(example_of(result)))
        kind = self._scalar_kind if is_scalar else self._array_kind
        node = object.__new__(kind)
        result = kind._own(result)
        if tracked and mode.grad:
            inputs = tuple(
                arg if isinstance(arg, Node) else literal(plain, result, op.has_rule(position))
                for position, (arg, plain) in enumerate(zip(args, data, strict=True))
            )
            node._fill(result, op, inputs, params)
        else:
            node._fill(result)
        if mode.origins is not None:
            anomaly.check_forward(op.name, node, data)
        return node

    @staticmethod
    def _own(result: Any) -> Any:
        """A kernel's result in the form that this kind of node keeps."""
        raise NotImplementedError

    def _accept(self, x: Any, role: str) -> Any:
        """A copy of the user's `x`, which must have this node's shape, in this node's dtype."""
        raise NotImplementedError

    def _assign(self, data: Any) -> None:
        node = current(self)
        node._content = node._accept(data, ".data")
        if inputs := node.inputs:
            node._op, node._first, node._second = EDITED, None, inputs
        stamp([node])

    @property
    def requires_grad(self) -> bool:
        """Whether a gradient flows to this node. Writable on leaves."""
        op = current(self)._op
        return op is not None and op is not COMPILED

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        node = current(self)
        if node.inputs:
            raise ValueError(
                f"requires_grad can be set only on a leaf, and this is the result of {node.op}. "
                "Use .detach() to get a leaf with the same data."
            )
        if tracked and node._op is not LEAF:
            # Graphs built so far left out the paths through this leaf.
            stamp([node])
        node._op = LEAF if tracked else None

    def backward(self, grad: Any = None) -> None:
        """Give every tracked node that leads here its gradient, in `.grad`.

        `grad` is this node's own gradient: 1 by default, and required if it has several elements.
        """
        node = current(self)
        if node._op is None:
            raise RuntimeError(
                "backward found no tracked leaf behind this result. Create the inputs with "
                "requires_grad=True, and compute it outside no_grad()."
            )
        if grad is None:
            if node.size != 1:
                raise ValueError(
                    f"backward needs one number to start from, but this has shape {node.shape}. "
                    "Reduce it first (y.sum().backward()), or pass a seed: y.backward(grad)."
                )
            seed = np.ones(node.shape, node.dtype) if node._no_gradient is None else 1.0
        else:
            seed = node._accept(grad, "The seed of backward")
        backward(node, seed)

    def named(self, label: str) -> Self:
        """Set the label that pictures and errors show, and return this node."""
        self.label = label
        return self

    def detach(self) -> Self:
        """A copy of the data in a new leaf, to which no gradient flows."""
        return self._holding(xp.copy(current(self)._content)).named(self.label)  # type: ignore[arg-type]

    def item(self) -> float:
        """The one number in this node, as a Python float."""
        if self.size != 1:
            raise ValueError(
                f"item() needs exactly one element, but this has shape {self.shape}. "
                "Index it first, or use .data for the whole array."
            )
        data = current(self)._content
        return data if type(data) is float else float(data.item())

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self._content)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return getattr(self._content, "size", 1)

    @property
    def dtype(self) -> np.dtype[Any]:
        return getattr(self._content, "dtype", FLOAT64)

    def __bool__(self) -> bool:
        return bool(current(self)._content)

    def __float__(self) -> float:
        untracked_data(self, "float()")
        return self.item()

    def __int__(self) -> int:
        return int(self.item())

    def __round__(self, digits: int | None = None) -> float:
        untracked_data(self, "round()")
        return round(self.item(), digits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(untracked_data(self, "Converting to a NumPy array"), dtype)

    def __format__(self, spec: str) -> str:
        data = current(self)._content
        if not spec or type(data) is Live:
            return str(self)
        if not self.shape:
            return format(self.item(), spec)
        return np.array2string(data, formatter={"all": lambda number: format(number, spec)})

    def __getstate__(self) -> tuple[Any, ...]:
        node = current(self)
        if mode.in_transform and mode.grad and node._op is not None:
            raise TypeError(
                "A copy made by the copy or pickle module would be cut off from the derivative "
                f"that is being taken. Use x.copy(), or x itself.\n  at {user_line()}"
            )
        if node.inputs:
            raise TypeError(
                f"Only leaves can be copied or pickled, and this is the result of {node.op}. "
                "Keep a .detach() copy instead."
            )
        return (
            node._content,
            node._grad,
            node._op is LEAF,
            self.label,
            getattr(self, "__dict__", None),
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        data, grad, tracked, label, attributes = state
        self._fill(xp.copy(data), LEAF if tracked else None)
        self._grad = None if grad is None else xp.copy(grad)
        self.label = label
        if attributes:
            vars(self).update(attributes)


def _admitted(plain: Any, among_arrays: bool, is_quantity: bool) -> Any:
    """Plain data as a node's operation takes it. Conditions and indices keep their type."""
    example = example_of(plain)
    if type(example) in PYTHON_NUMBERS or not among_arrays:
        if is_quantity:
            return as_float(plain)
        return xp.item(plain) if isinstance(example, np.generic) else plain
    if example.dtype.kind == "f" and example.dtype not in (FLOAT32, FLOAT64):
        return xp.astype(plain, dtype=FLOAT32 if example.dtype.itemsize == 4 else FLOAT64)
    return plain


def literal(plain: Any, result: Any, is_quantity: bool) -> Variable:
    """A node for a bare argument. Arrays are copied, since their owner may overwrite them."""
    if type(example_of(plain)) in PYTHON_NUMBERS:
        node = Variable._fill(object.__new__(Variable._scalar_kind), plain)
    elif type(plain) is np.ndarray and plain.dtype.kind == "f":
        node = Variable._array_kind._holding(plain.copy())
    else:
        # Rules do float arithmetic, where unsigned integers would wrap around.
        to_float = is_quantity and plain.dtype.kind != "f"
        dtype = getattr(result, "dtype", FLOAT64) if to_float else plain.dtype
        node = Variable._array_kind._holding(xp.astype(plain, dtype=dtype))
    node._stamp = LITERAL
    return node
