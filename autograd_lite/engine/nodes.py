"""The nodes that the engine makes: the core's, with a way back to the user's handle on each."""

from typing import Any
from weakref import ref

from ..core import Value
from ..core.graph import Node
from ..core.tensor import TensorNode
from ..ops.joint import part
from ..ops.table import NO_PARAMS

# The class of the handles on each class of node. `Value` and `Tensor` enter themselves.
HANDLES: dict[type, Any] = {}


class ScalarNode(Value):
    """`handle`, if set, refers weakly to the user's object, so that `.inputs` can give that one.

    Where it is gone, `.inputs` makes another: of the same `kind`, a class and its attributes, if it
    was a subclass's.
    """

    __slots__ = ("handle", "kind")
    handle: Any
    params = NO_PARAMS


class ArrayNode(TensorNode):
    """The same for an array. For a shape, a dtype or a layout, read `outline` and not `data`.

    Here the two are one, but a deferred node would compute its `data`.
    """

    __slots__ = ("__weakref__", "handle", "kind", "snapshot")
    outline: Any = vars(Node)["data"]


class Constant(ArrayNode):
    """A copy of a bare array that an operation took. `origin` refers weakly to the user's own.

    If it came from a comparison of nodes, `recipe` may hold that operation and its arguments.
    """

    __slots__ = ("origin", "recipe")
    origin: Any
    recipe: Any


def array_node(data: Any, *how: Any, params: Any = NO_PARAMS) -> ArrayNode:
    node = ArrayNode(data, *how)
    node.params = params
    return node


def new_handle(node: Any, kind: Any = None) -> Any:
    """A `Value` or a `Tensor`, or else a `kind`, by which the user holds `node` from now on."""
    handle = object.__new__(kind or HANDLES[type(node)])
    handle._hold(node)
    node.handle = ref(handle)
    return handle


def parts_of(hidden: Any) -> list[Any]:
    """A new node for each float among the results that `hidden` holds. Integers stay plain."""
    how: Any = (True, part, (hidden,)) if hidden.requires_grad else (False,)
    return [
        array_node(result, *how, params={"index": index}) if result.dtype.kind == "f" else result
        for index, result in enumerate(hidden.data)
    ]
