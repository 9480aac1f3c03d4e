"""What users see of a node, be it a `Value` or a `Tensor`: the attributes, with their checks."""

from __future__ import annotations

import gc
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Self
from weakref import ref

import numpy as np

from ..core.graph import Node, topological_order
from ..errors import located, user_line
from ..ops.joint import part
from ..ops.table import LEAF, Op
from . import forward, labels, sweeps
from .changes import loans, renumber
from .markers import COMPILED, EDITED, is_tracked_leaf
from .modes import adopted, local, mode
from .nodes import HANDLES, ScalarNode, new_handle
from .operands import Operand, as_operand, xp
from .plain import is_concrete


def node_of(x: Variable) -> Node:
    """The node that `x` stands for now, on this thread."""
    x = x if (tracer := mode().tracer) is None else tracer.local(x)
    return x._node if x._alias is None else x._settled()


def shown(node: Node) -> Node:
    """The node whose operation and parents users see: for one of several results, their maker."""
    return node.inputs[0] if node.op is part else node


def data_of(x: Any) -> Any:
    """The plain data in a node, a number or an array, cut off from any graph."""
    data = node_of(x).data if isinstance(x, Variable) else x
    return xp.detach(data) if isinstance(data, Operand) else data


def untracked_data(x: Any, action: str) -> Any:
    """The plain data in `x`, provided that taking it drops no gradient."""
    x = as_operand(x)
    if not isinstance(x, Variable):
        return x
    node = node_of(x)
    if node.requires_grad and mode().grad and any(map(is_tracked_leaf, topological_order(node))):
        message = (
            f"{action} would cut a tracked {type(x).__name__} off from its gradient. To print or "
            "plot the numbers, use .item() or .data, and .detach() for a node. To keep the "
            "gradient, make the array that takes it with ag.array(A) or ag.zeros, as "
            "`import autograd_lite.numpy as np` does for np.array and np.zeros. Write np.exp for "
            "math.exp, and A @ x for A.dot(x). For complex numbers, use ag.zeros(shape, complex)."
        )
        raise TypeError(located(message))
    return data_of(x)


# The results of arithmetic on `Value`s are many, so their nodes get a `handle` only once somebody
# has asked for `.inputs`.
links = SimpleNamespace(are_kept=False)


def _handle_on(node: Any) -> Any:
    """The user's own object for `node`, or a new one like it if that is gone or has moved on."""
    if not links.are_kept and isinstance(node, ScalarNode):
        links.are_kept = True
        for x in gc.get_objects():
            is_users = type(x) is HANDLES[ScalarNode] and not hasattr(x, "_shown")
            if is_users and hasattr(x, "_node"):
                x._node.handle = ref(x)
    handle = node.handle() if hasattr(node, "handle") else None
    if handle is None or handle._settled() is not node:
        kind, attributes = getattr(node, "kind", (None, None))
        handle = new_handle(node, kind)
        if attributes is not None:
            handle.__dict__ = attributes
    return handle


class Variable(Operand):
    """The base of `Value` and `Tensor`: a handle on a node of the core, which checks each use."""

    __slots__ = ("__weakref__", "_node", "_shown")
    _rank = 1
    _apply = forward.record
    _node: Node
    _alias: Any  # None, unless other handles may show the same numbers
    _shown: tuple[Any, ...]  # what `.inputs` gave, so that it gives the same objects next time
    _new_node: Any
    _accept: Any  # gives a copy of the user's data, which must have this shape, in this dtype

    def __init_subclass__(cls, holds: Iterable[type] = (), **options: Any) -> None:
        super().__init_subclass__(**options)
        HANDLES.update(dict.fromkeys(holds, cls))

    def _hold(self, node: Node) -> None:
        """Begin as a handle on `node`."""
        self._node = node

    def _start(self, data: Any, tracked: bool = False, operation: Op = LEAF) -> Self:
        """Begin with a new leaf around `data`, which is neither checked nor copied."""
        self._hold(node := self._new_node(data, tracked, operation))
        node.handle = ref(self)
        if type(self) is not HANDLES[type(node)]:
            node.kind = type(self), getattr(self, "__dict__", None)
        return self

    @staticmethod
    def _on(node: Any) -> Any:
        """An operand for `node` that shares nothing else with the user's."""
        if type(node) not in HANDLES:
            return node
        (handle := object.__new__(HANDLES[type(node)]))._hold(node)
        handle._shown = ()
        return adopted(handle)

    def _settled(self) -> Node:
        """The node that this stands for now."""
        return self._node

    def _is_view(self) -> bool:
        return self._alias is not None and not self._alias.is_whole

    def _parting(self) -> Node:
        """The node, which is about to get numbers or a gradient of its own."""
        node = self._settled()
        if self._is_view():
            self._alias = None
        return node

    def _assign(self, data: Any) -> None:
        data = self._accept(data, ".data")
        node = local(self)._parting()
        node.data = data
        loans.drop(id(node))
        if node.inputs:
            node.op = EDITED
        renumber(node)

    def _is_stepped(self, name: str) -> bool:
        """Whether this operator, such as "sub" for `-=`, is now the update of a parameter.

        One that was computed, as by `0.1 * leaf`, gives itself away by its gradient.
        """
        if mode().grad or not mode().steps:
            return False
        node = local(self)._node
        if node.inputs:
            return name == "sub" and node.grad is not node.no_gradient
        return is_tracked_leaf(node) and node not in mode().variables

    def _step(self, data: Any) -> None:
        """Be a leaf from now on, with these numbers."""
        node = local(self)._settled()
        node.op, node.inputs, node.box = LEAF, (), None
        self._assign(data)

    @property
    def requires_grad(self) -> bool:
        """Whether a gradient flows to this node. Writable on leaves."""
        node = local(self)._settled()
        return node.requires_grad and node.op is not COMPILED

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if (node := local(self)._settled()).inputs:
            raise ValueError(
                "requires_grad can be set only on a leaf, and this is the result of "
                f"{node.op.name}. Use .detach() to get a leaf with the same data."
            )
        if tracked and not is_tracked_leaf(node):
            renumber(local(self)._parting())  # graphs built so far left out the paths through it
        node.op, node.requires_grad = LEAF, bool(tracked)

    @property
    def op(self) -> str:
        """The name of the operation that made this node, or "leaf", or "constant"."""
        return shown(self._settled()).op.name

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The nodes that the operation took, in order. A leaf has none."""
        node: Any = self._settled()
        if not node.inputs:
            return ()
        self._shown = inputs = tuple(map(_handle_on, shown(node).inputs))
        if (tracer := mode().tracer) is not None and tracer.local(self) is self:
            for handle in inputs:
                tracer.adopt(handle)
        return inputs

    @property
    def label(self) -> str | None:
        """The name that pictures and errors show."""
        return self._settled().label

    @label.setter
    def label(self, label: str | None) -> None:
        if hasattr(self, "_node"):  # a subclass may set it before `__init__`, which does so too
            self._settled().label = label

    def backward(self, grad: Any = None) -> None:
        """Give every tracked node that leads here its gradient, in `.grad`.

        `grad` is this node's own gradient: 1 by default, and required if it has several elements.
        """
        node = node_of(self)
        if not node.requires_grad:
            raise RuntimeError(
                "backward found no tracked leaf behind this result. Create the inputs with "
                "requires_grad=True, and compute it outside no_grad()."
            )
        if grad is not None:
            seed = self._accept(grad, "The seed of backward")
        elif node.no_gradient is not None:
            seed = 1.0
        elif (outline := node.outline).size == 1:  # type: ignore[attr-defined]
            seed = np.array(1.0, outline.dtype, ndmin=outline.ndim)
        else:
            raise ValueError(
                f"backward needs one number to start from, but this has shape {self.shape}. "
                "Reduce it first (y.sum().backward()), or pass a seed: y.backward(grad)."
            )
        sweeps.backward(node, seed)

    def named(self, label: str) -> Self:
        """Set the label that pictures and errors show, and return this node."""
        self.label = label
        return self

    @classmethod
    def _holding(cls, data: Any, tracked: bool = False) -> Self:
        """A leaf around `data`, which is neither checked nor copied."""
        return adopted(object.__new__(cls)._start(data, tracked))

    def detach(self) -> Self:
        """A copy of the data in a new leaf, to which no gradient flows."""
        copy = self._holding(xp.copy(data_of(self))).named(self.label)  # type: ignore[arg-type]
        return labels.carried(self, copy)

    def item(self) -> float:
        """The one number in this node, as a Python float."""
        if not isinstance(data := node_of(self).data, np.ndarray):
            return float(data)
        if data.size != 1:
            raise ValueError(
                f"item() needs exactly one element, but this has shape {self.shape}. "
                "Index it first, or use .data for the whole array."
            )
        return float(data.item())

    def __array_ufunc__(self, *args: Any, **options: Any) -> Any:
        result = Operand.__array_ufunc__(self, *args, **options)
        result = result if self._node.no_gradient is None else forward.as_numpys(result)
        return labels.handed_out(result) if labels.noted else result

    def __bool__(self) -> bool:
        return bool(node_of(self).data)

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
        if not spec:
            return str(self)
        data = node_of(self).data
        if not self.shape or not is_concrete(data):
            return format(data, spec)
        return np.array2string(data, formatter={"all": lambda number: format(number, spec)})

    def __getstate__(self) -> tuple[Any, ...]:
        node, now = node_of(self), mode()
        if now.in_transform and now.grad and node.requires_grad:
            raise TypeError(
                "A copy made by the copy or pickle module would be cut off from the derivative "
                f"that is being taken. Use x.copy(), or x itself.\n  at {user_line()}"
            )
        if node.inputs:
            raise TypeError(
                "Only leaves can be copied or pickled, and this is the result of "
                f"{node.op.name}. Keep a .detach() copy instead."
            )
        attributes = getattr(self, "__dict__", None)
        return node.data, node.grad, is_tracked_leaf(node), self.label, attributes

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        data, grad, tracked, label, attributes = state
        node = adopted(self._start(xp.copy(data), tracked))._settled()
        node.grad, node.label = None if grad is None else xp.copy(grad), label
        if attributes:
            vars(self).update(attributes)
