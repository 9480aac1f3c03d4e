"""A deep copy of a module. Python's own shares functions, whose variables may hold the layers."""

import copy
from itertools import islice
from types import CellType, FunctionType
from typing import Any

from autograd_lite import objects

from ..arguments import NODES
from .holdings import Holder, is_stateful, is_whole, trains
from .search import is_a_service
from .state import is_data

Memo = dict[int, Any]  # as in `copy.deepcopy`: each copy, by the id of its original


def deep_copy(thing: Any, memo: Memo) -> Any:
    """Python's copy, in which each function that leads to a node or a module is then replaced."""
    count = len(memo)
    if isinstance(thing, Holder):  # what `deepcopy` does for a class with no `__deepcopy__`
        twin = copy._reconstruct(thing, memo, *thing.__reduce_ex__(4))  # type: ignore[attr-defined]
    else:
        twin = copy.deepcopy(thing, memo)
    made = islice(reversed(memo.values()), len(memo) - count)
    unvisited = set(map(id, made))  # only what has just been made may be changed

    def rebound(part: Any) -> Any:
        if part is not twin and (is_whole(part) or isinstance(part, Holder)):
            return part  # an inner module has seen to itself
        if type(part) is FunctionType:
            return _function_copy(part, memo) if _leads_to_weights(part) else part
        if id(part) not in unvisited and not objects.is_fixed(part):
            return part
        unvisited.discard(id(part))
        held = objects.parts(part)
        if changed := {place: new for place, x in held.items() if (new := rebound(x)) is not x}:
            if objects.is_fixed(part):
                return objects.like(part, held | changed)
            objects.refill(part, held | changed)
        return part

    return rebound(twin)


def _leads_to_weights(thing: Any) -> bool:
    """But not by way of a logger or a trainer, which the copy shares with the original."""

    def is_shared(_: objects.Path, part: Any) -> bool:
        return is_a_service(type(part)) or (trains(part) and not isinstance(part, Holder))

    met = objects.walk(thing, lambda x: is_data(x) or is_stateful(x), once=True, skip=is_shared)
    return any(isinstance(x, (Holder, *NODES)) for _, x in met)


def _function_copy(function: FunctionType, memo: Memo) -> Any:
    if id(function) not in memo:
        # Functions that share a variable go on sharing it.
        cells = [memo.setdefault(id(x), CellType()) for x in function.__closure__ or ()]
        twin = objects.function_like(function, function.__globals__, cells)
        twin.__kwdefaults__ = copy.copy(twin.__kwdefaults__)
        memo[id(function)] = memo[id(twin)] = twin
        for place, part in objects.parts(function).items():
            if id(part) in memo or is_data(part) or is_stateful(part) or _leads_to_weights(part):
                part = copy.deepcopy(part, memo) if is_stateful(part) else deep_copy(part, memo)
            objects.put(twin, place, part)
    return memo[id(function)]
