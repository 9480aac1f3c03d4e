"""`t[key] = value`. It makes a new node and moves the handle on, so earlier uses keep theirs."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from opcode import opmap
from typing import Any

import numpy as np

from ..errors import user_frame, user_line
from ..ops.shapes import INDEX_ARRAY, Key, filled
from ..ops.table import shape_of
from .boxes import boxed
from .changes import renumber
from .markers import is_tracked_leaf
from .memory import FEW_CELLS, SMALL_SHARE, Alias, Memory, alias_of
from .modes import local, mode, tracking
from .nodes import array_node
from .operands import xp
from .ownership import writable
from .patches import Patches
from .plain import is_concrete
from .variable import Variable


def write(tensor: Any, key: Key, arrays: Sequence[Any], value: Any) -> None:
    alias = alias_of(tensor)
    view = local(value)._alias if isinstance(value, Variable) else None
    if view is not None and view.memory is alias.memory:
        if view.grad == alias.grad and _lies_at(view, alias, key, arrays):
            return  # the second half of `t[key] += v`
        if len(key) == 1 and type(key[0]) is int and tensor.ndim > 1 and _is_in_call():
            value = _swapping(tensor, key, value, view)
    _write(alias, key, arrays, xp.astype(value, dtype=tensor.dtype))


def _is_in_call() -> bool:
    """Whether the user's line is no assignment, but has called something, such as a shuffle."""
    frame = user_frame()
    return frame is not None and frame.f_code.co_code[frame.f_lasti] != opmap["STORE_SUBSCR"]


def _swapping(tensor: Any, key: Key, row: Any, view: Alias) -> Any:
    """Shuffles run `t[i], t[j] = t[j], t[i]`. Rows are views, so that would lose row i."""
    memory = view.memory
    source, target = (x.__array_interface__ for x in (view.shadow, tensor._alias.shadow[key]))
    (awaited, displaced), memory.swap = memory.swap, (None, None)
    if awaited == (source, target, memory.version):
        return displaced
    memory.swap = (target, source, memory.version + 1), xp.copy(tensor[key])
    return row


def overwrite(tensor: Any, result: Any) -> None:
    """`tensor[...] = result`, for a `result` of its shape and dtype that nobody else holds."""
    memory = (alias := alias_of(tensor)).memory
    if (is_leaf := _is_leaf(memory)) and not mode().steps:
        with tracking():  # outside the user's `no_grad`, it is refused as in training
            _check(alias, is_leaf)
    if alias.origin is not None:
        source, key, arrays = alias.origin
        _write(source, key, arrays, result)
    elif not alias.is_whole or is_leaf or (memory.is_tracked() and not mode().grad):
        _write(alias, (...,), (), result)
    elif not isinstance(result, Variable):  # NumPy's own number, from an array with no axes
        _write(alias, (...,), (), np.asarray(result))
    else:
        memory.hold(result)
        memory.changed()


def _lies_at(view: Alias, alias: Alias, key: Key, arrays: Sequence[Any]) -> bool:
    if view.origin is not None:
        source, its_key, its_arrays = view.origin
        return source is alias and its_key == key and all(map(operator.is_, its_arrays, arrays))
    if arrays or not (view.is_exact and alias.is_exact):
        return False
    return bool(alias.shadow[key].__array_interface__ == view.shadow.__array_interface__)


def _is_leaf(memory: Memory) -> bool:
    """Whether a write changes a parameter. A transform's own variable moves on, like a result."""
    whole = memory.whole
    return memory.patches is None and is_tracked_leaf(whole) and whole not in mode().variables


def _write(alias: Alias, key: Key, arrays: Sequence[Any], piece: Any) -> None:
    memory, is_known = alias.memory, all(map(is_concrete, arrays))
    _check(alias, is_leaf := _is_leaf(memory))
    if not isinstance(piece, Variable):
        piece = memory.on(array_node(piece, False))
    place = filled(key, tuple(arrays)) if is_known else ...
    cells: Any = alias.cells()[place] if is_known else None
    if cells is not None and piece.shape:
        _check_fits(piece.shape, cells.shape)

    if is_leaf:
        _change_leaf(alias, key, arrays, cells, piece)
    elif is_known and _is_patch(memory, cells.size):
        memory.patches = memory.patches or Patches(memory.on(memory.whole))
        memory.patches.write(cells, _without_spare_axes(piece, cells.ndim))
        if len(memory.patches.pieces) > 2 * memory.shadow.size:
            memory.settled()  # most pieces have been overwritten, and can go
    else:
        with tracking():
            memory.hold(_written(alias, key, arrays, piece))
    memory.changed()


def _is_patch(memory: Memory, count: int) -> bool:
    """A write makes a node for the whole tensor, unless that is large and is filled bit by bit."""
    size = memory.shadow.size
    return (
        size > FEW_CELLS and count <= SMALL_SHARE * size and memory.version >= memory.patches_from
    )


def _check(alias: Alias, is_leaf: bool) -> None:
    if not alias.shadow.flags.writeable:
        raise ValueError(
            "This tensor is a read-only view, as broadcast_to and diagonal give in NumPy. Assign "
            f"to its source, or to a .copy().\n  at {user_line()}"
        )
    if is_leaf and mode().grad:
        raise RuntimeError(
            "A tracked leaf cannot be changed in place while gradients are recorded. To keep the "
            "gradient, write `t = t + v` for `t += v`, or `t = t.copy()` first. To change a "
            f"parameter, put the line inside `with ag.no_grad():`.\n  at {user_line()}"
        )
    if not alias.grad and mode().grad:
        raise RuntimeError(
            "This view of a tracked tensor was taken under no_grad, so it would lose the gradient "
            f"of what is written. Take the view outside no_grad.\n  at {user_line()}"
        )


def _check_fits(shape: tuple[int, ...], room: tuple[int, ...]) -> None:
    padded = (1,) * (len(shape) - len(room)) + room
    if any(size not in (1, full) for size, full in zip(shape[::-1], padded[::-1], strict=False)):
        raise ValueError(
            f"A value of shape {shape} cannot be assigned to a part of shape {room}. Reshape it, "
            f"or change the index.\n  at {user_line()}"
        )


def _without_spare_axes(piece: Any, ndim: int) -> Any:
    """NumPy lets a value have more axes than its place, if they are of size 1."""
    spare = piece.ndim - ndim
    return xp.reshape(piece, shape=piece.shape[spare:]) if spare > 0 else piece


def _change_leaf(alias: Alias, key: Key, arrays: Sequence[Any], cells: Any, piece: Any) -> None:
    leaf, data = alias.memory.whole, piece._node.data
    if cells is not None and is_concrete(leaf.data) and is_concrete(data):
        writable(leaf).reshape(-1)[cells] = _without_spare_axes(data, cells.ndim)
    else:
        leaf.data = _written(alias, key, arrays, piece)._node.data
    renumber(leaf)


def _written(alias: Alias, key: Key, arrays: Sequence[Any], piece: Any) -> Any:
    whole = alias.memory.on(alias.memory.settled())
    if alias.is_whole:
        return assign(whole, piece, key, *arrays)
    cells = xp.index(alias.cells(), *arrays, key=key)
    flat = assign(xp.reshape(whole, shape=(-1,)), piece, (INDEX_ARRAY,), cells)
    return xp.reshape(flat, shape=whole.shape)


@boxed
def assign(whole: Any, value: Any, key: Key, *arrays: Any) -> Any:
    """A copy of `whole` with `value` at `key`. Where an index repeats, the last value stays."""
    blank = np.zeros(whole.shape, bool)
    if not value.size:
        return xp.copy(whole)
    if value.size == 1:
        placed = _without_spare_axes(value, 0)
    elif not arrays:
        room = shape_of(blank[key])
        spread = _without_spare_axes(value, len(room))
        spread = spread if spread.shape == room else xp.broadcast_to(spread, shape=room)
        placed = xp.scatter(spread, key=key, shape=whole.shape)
    else:
        numbers = np.arange(value.size).reshape(value.shape)
        places = xp.assigned(blank.astype(np.intp), numbers, *arrays, key=key)
        placed = xp.index(xp.reshape(value, shape=(-1,)), places, key=(INDEX_ARRAY,))
    return xp.where(xp.assigned(blank, True, *arrays, key=key), placed, whole)
