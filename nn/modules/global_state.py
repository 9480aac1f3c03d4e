"""State that no attribute leads to: a script's `forward` or loss may name a global generator."""

import dis
import random
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .holdings import Held, holdings, package_of, stateful_kinds


def global_state(held: Iterable[Held]) -> dict[str, Any]:
    """The tensors, modules and generators that the code of `held` reads from global variables."""
    found: dict[str, Any] = {}
    pending, seen = deque(x.part for x in held if not x.is_foreign), set()
    while pending:
        part = pending.popleft()
        if id(part) in seen or package_of(part) in ("autograd_lite", "nn", "builtins"):
            continue
        seen.add(id(part))
        if isinstance(part, type):
            pending += (x for key, x in vars(part).items() if key != "__init__" and callable(x))
            pending += part.__bases__
        elif not isinstance(part, FunctionType):
            pending.append(type(part))
        else:
            for name, thing in _globals_of(part):
                inner = [x.part for x in holdings({name: thing}) if not x.is_foreign]
                pending += inner
                if any(isinstance(x, stateful_kinds()) for x in inner):
                    while found.setdefault(name, thing) is not thing:
                        name += "'"  # another module's variable
    return found


def _globals_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    names = _names_in(function.__code__)
    for name in names["LOAD_GLOBAL"]:
        thing = function.__globals__.get(name)
        if thing is np.random or (thing is np and "random" in names["LOAD_ATTR"]):
            yield "np.random", np.random.mtrand._rand
        elif thing is random:
            yield "random", random.random.__self__  # type: ignore[attr-defined]
        elif not isinstance(thing, type):
            yield name, thing


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> dict[str, list[str]]:
    """The global variables and the attributes that `code` and the functions inside it read."""
    steps = list(dis.get_instructions(code))
    inner = [_names_in(x) for x in code.co_consts if isinstance(x, CodeType)]
    return {
        kind: [x.argval for x in steps if x.opname == kind] + [n for x in inner for n in x[kind]]
        for kind in ("LOAD_GLOBAL", "LOAD_ATTR")
    }
