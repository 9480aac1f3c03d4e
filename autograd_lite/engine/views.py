"""Link a result to its source wherever NumPy's would be a view of it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops.shapes import Key, filled
from . import boxes
from .memory import SMALL_SHARE, Alias, alias_of
from .modes import local, mode
from .operands import ArrayOperand, Operand, xp
from .plain import is_concrete

Function = Callable[..., Any]


def _is_view(shadow: Any, source: Alias) -> bool:
    return isinstance(shadow, np.ndarray) and np.may_share_memory(shadow, source.memory.shadow)


def _link(view: Any, source: Alias, shadow: Any, *, is_exact: bool = True) -> None:
    view._alias = None
    if _is_view(shadow, source):
        is_exact, memory = is_exact and source.is_exact, source.memory
        grad = source.grad and (mode().grad or not memory.is_tracked())
        view._alias = Alias(memory, shadow.view(), memory.version, is_exact=is_exact, grad=grad)


def _unread_view(source: Alias, shadow: Any, make: Function | None = None) -> Any:
    """A view whose numbers can wait until they are used. In t[i][j] they never are."""
    view = source.memory.on(source.memory.whole)
    _link(view, source, shadow)
    view._alias.seen = -1
    view._alias.make = make if source.memory.patches is None else None
    return view


def viewing(numpys: Function) -> Function:
    """`boxes.call`, whose result is a view of its operand if that of `numpys` is."""

    def linking(name: str, function: Function, args: Any, options: Any) -> Any:
        call = functools.partial(boxes.call, name, function)
        for source in (*args, *options.values()):
            if isinstance(source, Operand) and (source._rank or isinstance(source, np.ndarray)):
                break
        else:
            return call(args, options)
        if source._rank and (not isinstance(source, ArrayOperand) or source._is_scalar()):
            return call(args, options)  # NumPy's numbers have no views

        def given(other: Any) -> tuple[list[Any], dict[str, Any]]:
            named = {name: other if x is source else x for name, x in options.items()}
            return [other if x is source else x for x in args], named

        def on(array: Any) -> Any:
            positional, named = given(array)
            return numpys(*positional, **named)

        if not source._rank:
            result = call(args, options)
            if hasattr(type(source), "_link"):  # a stand-in for a plain array
                source._link(result, on)
            return result
        memory = (alias := alias_of(local(source))).memory
        is_put_off = alias.is_whole and memory.puts_off(alias.shadow.size)
        if (is_put_off or memory.patches is not None) and _is_view(
            shadow := on(alias.shadow), alias
        ):
            return _unread_view(alias, shadow, lambda whole: call(*given(whole)))
        result, shadows = call(args, options), on(alias.shadow)
        pairs = zip(result, shadows, strict=True) if type(result) is list else [(result, shadows)]
        for view, shadow in pairs:
            view._settled()  # it may be an unread view itself
            _link(view, alias, shadow)
        return result

    return linking


def read(tensor: Any, key: Key, arrays: Sequence[Any]) -> Any:
    """`tensor[key]`."""
    if tensor._is_scalar():
        return xp.index(tensor, *arrays, key=key)
    is_basic, is_known, place = True, True, key
    if arrays:
        # A trace passes single integers this way, and those give views too.
        is_basic = all(isinstance(array, np.integer) for array in arrays)
        is_known = all(map(is_concrete, arrays))
        if not is_basic and (tensor._alias is None or not is_known):
            return xp.index(tensor, *arrays, key=key)
        place = filled(key, tuple(arrays) if is_known else (0,) * len(arrays))
    memory = (alias := alias_of(tensor)).memory
    shadow = alias.shadow[place]
    is_view = is_basic and isinstance(shadow, np.ndarray) and shadow.size > 0

    is_put_off = alias.make is not None and alias.seen < 0 and mode().tracer is None
    is_direct = memory.patches or (is_put_off and shadow.size <= SMALL_SHARE * alias.shadow.size)
    if is_direct and is_known and alias.grad and shadow.size:
        alias.is_bypassed |= is_put_off
        if not is_view:
            return memory.read(alias.cells()[place])
        result = _unread_view(alias, shadow)
    elif is_view and is_known and alias.is_whole and memory.puts_off(shadow.size):
        result = _unread_view(alias, shadow, lambda whole: xp.index(whole, *arrays, key=key))
    else:
        result = xp.index(tensor, *arrays, key=key)
        if is_view:
            _link(result, alias, shadow, is_exact=is_known)
    if result._alias is not None and result._alias.grad and (alias.is_whole or not is_known):
        result._alias.origin = alias, key, arrays
    return result
