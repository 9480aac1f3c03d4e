"""The general `record`: any operation on `Value`s, `Tensor`s and plain data, in any mode."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..ops import Op
from ..ops.elementwise import item
from ..ops.joint import Joint
from ..ops.table import CONSTANT, COPY, LEAF, NO_PARAMS, PYTHON_NUMBERS, Params
from . import anomalies, conditions, labels
from .changes import loans
from .deferred import deferred, deferred_parts, warm_tally
from .lazy import can_wait
from .modes import adopted, mode
from .nodes import ArrayNode, Constant, ScalarNode, array_node, new_handle, parts_of
from .operands import Operand, apply, xp
from .ownership import owned
from .plain import FLOAT32, FLOAT64, as_float, is_number
from .tally import warm


def record(_: Operand, op: Op, args: Sequence[Any], params: Params) -> Any:
    """Compute the result, and remember how if a gradient may follow."""
    now = mode()
    tracer = now.tracer
    if tracer is not None and len(args) < 3 and (quick := tracer.on_values(op, *args)):
        return new_handle(quick)
    inputs: list[Any] = []
    data, bare = [], []  # the arguments' numbers, and the positions of those that are no nodes
    tracked = has_arrays = False
    for x in args:
        if isinstance(x, Operand) and x._rank:
            x = x if tracer is None else tracer.local(x)
            x = x._node if x._alias is None else x._settled()
            if loans and id(x) in loans and now.grad and op.rules and not op.linear:
                loans[id(x)].look(x, for_graph=True)
            tracked = tracked or x.requires_grad
            has_arrays = has_arrays or x.no_gradient is None
        else:
            has_arrays = has_arrays or not (type(x) is float or is_number(x))
            bare.append(len(inputs))
        inputs.append(x)
    is_recorded = tracked and now.grad
    may_wait = warm and is_recorded and not (tracer or now.in_transform) and now.origins is None
    if may_wait and (out := _deferred(op, args, [*inputs], bare, params)) is not None:
        return out
    for x in inputs:
        if isinstance(x, Node):
            data.append(x.data)
        else:
            data.append(x if type(x) is float else _admitted(x, has_arrays, op, len(data)))
    result = op.compute(data, params) if tracer is None else apply(op, *data, **params)
    is_numpys = not has_arrays and (now.numpys or bare) and _any_is_numpys(inputs, now.numpys)

    if not op.rules:
        out = result
        if is_recorded and not params:
            conditions.remember(result, op, tuple(inputs))
    else:
        if is_recorded:
            for i in bare:
                inputs[i] = _constant(args[i], data[i], result, op, i)
        made_by, sources = (op, tuple(inputs)) if is_recorded else (LEAF, ())
        if type(result) is tuple:
            return _parts(op, array_node(None, is_recorded, made_by, sources), result, data, params)
        if tracer is not None and tracked and not is_recorded:
            result = xp.detach(result)
        node: Any
        if op is item or (not has_arrays and op.gives_number(result)):
            node = ScalarNode(as_float(result), is_recorded, made_by, sources)
        else:
            node = ArrayNode(owned(result), is_recorded, made_by, sources)
            node.params = params or NO_PARAMS
        out = new_handle(node)
        if op.kind is COPY and op is not item and has_arrays:
            out._is_array = not args[0]._is_scalar()
        if tracer is not None:
            tracer.adopt(out)
        elif now.origins is not None:
            anomalies.check_forward(now.origins, op.name, node, data)
    if labels.noted:
        labels.follow(op, args, data, params, out)
    return as_numpys(out) if is_numpys else out


def _deferred(op: Op, args: Any, inputs: list[Any], bare: list[int], params: Params) -> Any:
    """The same node, but with numbers that wait. None, unless this is part of a long run."""
    has_labels = labels.noted and not labels.noted.keys().isdisjoint(map(id, args))
    if has_labels or not can_wait(op) or (tally := warm_tally(args)) is None:
        return None
    for i in bare:
        if isinstance(args[i], Operand):
            return None
        inputs[i] = _constant_among(args, args[i], op, i)
    if (node := deferred(op, tuple(inputs), params, tally)) is None:
        return None
    if isinstance(op, Joint):
        return tuple(new_handle(x) if isinstance(x, Node) else x for x in deferred_parts(node))
    out = new_handle(node)
    if op.kind is COPY:
        out._is_array = not args[0]._is_scalar()
    return out


def _constant_among(args: Sequence[Any], given: Any, op: Op, position: int) -> Node:
    """`_constant`, where the result is still to come. Integers and booleans take its dtype."""
    plain: Any = given if type(given) is float else _admitted(given, True, op, position)
    if type(plain) is float:
        return ScalarNode(plain, False, CONSTANT)
    if not op.has_rule(position) or plain.dtype.kind == "f":
        return _constant(given, plain, None, op, position)
    others = (x.dtype for x in args if getattr(x, "_rank", 0) and x._node.no_gradient is None)
    return _constant(given, plain, np.empty(0, np.result_type(1.0, *others, plain)), op, position)


def _any_is_numpys(inputs: list[Any], marked: set[Any] | None) -> bool:
    return marked is not None and any(
        x in marked if isinstance(x, Node) else isinstance(x, np.generic) for x in inputs
    )


def as_numpys(result: Any) -> Any:
    """In a transform, let a number compare as NumPy's do, whose booleans `~` negates."""
    if (marked := mode().numpys) is None:
        return result
    if isinstance(result, Operand) and result._rank:
        marked.add(result._node)
    elif result.__class__ is bool:
        return np.bool_(result) if type(result) is bool else xp.astype(result, dtype=np.dtype(bool))
    return result


def _parts(op: Op, hidden: Any, results: Any, data: list[Any], params: Params) -> tuple[Any, ...]:
    """A `Tensor` for each float among several `results`, which the `hidden` node holds.

    Its data is an array of arrays, so whoever walks a graph can read it.
    """
    now = mode()
    if now.tracer is None or not now.grad:
        results = list(map(owned if now.tracer is None else xp.detach, results))
    hidden.data, hidden.params = np.fromiter(results, object, len(results)), params
    outs = parts_of(hidden)
    for i, node in enumerate(outs):
        if isinstance(node, Node):
            outs[i] = adopted(new_handle(node))
            if now.origins is not None:
                anomalies.check_forward(now.origins, op.name, node, data)
                now.origins[hidden] = now.origins[node]
    return tuple(outs)


def _admitted(plain: Any, among_arrays: bool, op: Op, position: int) -> Any:
    """Plain data as a node's operation takes it. Conditions and indices keep their type."""
    if plain.__class__ in PYTHON_NUMBERS or not among_arrays:
        if op.has_rule(position):
            return as_float(plain)
        return xp.item(plain) if isinstance(plain, np.generic) else plain
    if plain.dtype.kind == "f" and plain.dtype not in (FLOAT32, FLOAT64):
        return xp.astype(plain, dtype=FLOAT32 if plain.dtype.itemsize == 4 else FLOAT64)
    return plain


def _constant(given: Any, plain: Any, result: Any, op: Op, position: int) -> Node:
    """A node for a bare argument. Arrays are copied, since their owner may overwrite them."""
    if plain.__class__ in PYTHON_NUMBERS:
        return ScalarNode(plain, False, CONSTANT)
    # Rules do float arithmetic, where unsigned integers would wrap around.
    to_float = plain.dtype.kind != "f" and op.has_rule(position)
    dtype = getattr(result, "dtype", FLOAT64) if to_float else plain.dtype
    is_array = type(plain) is np.ndarray
    copy = plain.astype(dtype, "C") if is_array else xp.astype(plain, dtype=dtype)
    node = Constant(copy, False, CONSTANT)
    node.params = NO_PARAMS
    node.origin = weakref.ref(given) if is_array else lambda: None
    node.recipe = conditions.recipe_of(given) if dtype.kind == "b" or to_float else None
    return node
