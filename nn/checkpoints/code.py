"""What a model's own code reads when it is called, as far as the names in that code tell."""

from collections import deque
from types import FunctionType
from typing import Any, NamedTuple

from autograd_lite.tracing.reach.names import names_in

from ..modules.holdings import Held, package_of

_LIBRARIES = ("nn", "autograd_lite", "builtins", "numpy")


class Reading(NamedTuple):
    """The attributes' `names`, and those that a class holds for all of its instances."""

    names: set[str]
    shared: dict[str, Any]


def reading(parts: list[Held]) -> Reading:
    """From `forward` and the functions among `parts`, on through each method that is named."""
    own = [x.part for x in parts if not x.is_foreign]
    kinds = dict.fromkeys(x if isinstance(x, type) else type(x) for x in own)
    members: dict[str, list[tuple[type, Any]]] = {}
    for kind in dict.fromkeys(base for x in kinds for base in x.__mro__):
        for name, member in vars(kind).items() if package_of(kind) not in _LIBRARIES else ():
            members.setdefault(name, []).append((kind, member))
    functions = (x for x in own if type(x) is FunctionType and package_of(x) not in _LIBRARIES)
    pending = deque(["forward", "__call__", *(name for f in functions for name in _named_by(f))])
    found = Reading(set(), {})
    while pending:
        if (name := pending.popleft()) in found.names:
            continue
        found.names.add(name)
        for kind, member in members.get(name, ()):
            member = getattr(member, "fget" if type(member) is property else "__func__", member)
            if type(member) is not FunctionType:
                found.shared[f"{kind.__name__}.{name}"] = member
            else:
                pending += _named_by(member)
    return found


def _named_by(function: FunctionType) -> list[str]:
    return list(names_in(function.__code__).attributes)
