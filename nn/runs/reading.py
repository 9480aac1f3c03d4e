"""What a model's code can read. A difference in anything else makes no other model."""

import builtins
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from autograd_lite import objects
from autograd_lite.tracing.reach.names import Chain

from ..layers.common import is_a_setting
from ..modules.holdings import OURS, Held, package_of
from ..modules.module import Module
from ..modules.search import is_a_service
from ..modules.state import is_data
from .flow import Call, Names, flow_in
from .variables import Variables

# What is known to compute nothing from an object's attributes.
_OF_RECORDS = ("abc", "argparse", "types", "typing")
_OF_COPIES = ("copy", "dataclasses", "itertools", "pickle")
_OF_REPORTS = ("logging", "pprint", "tqdm", "warnings")
_HARMLESS = {*OURS, *_OF_RECORDS, *_OF_COPIES, *_OF_REPORTS, "math", "numpy"}
_HARMLESS_BUILTINS = vars(builtins).keys() - {"eval", "exec", "filter", "map", "vars"}


class Reading:
    """Whether the `code` can read a place such as "model.config.rate": `name in reading`.

    `held` has such names. The place may be one that only a file has. `handed_over` has the ids of
    the objects that a library's function may get, and so of which every part may be read.
    """

    def __init__(self, held: list[Held], code: Variables) -> None:
        self._held, self._code = {x.name: x for x in held}, code
        self._goes_by_names = objects.per_class(self._is_a_record)
        everything = held + code.held
        self.handed_over = _handed_over(everything, code)
        roots = [x.part for x in held if x.holder is None or isinstance(x.part, Module)]
        self._reached = set(map(id, [*roots, *code.values.values()]))
        count = 0
        while count < (count := len(self._reached) + len(self.handed_over)):
            for x in everything:  # again and again, since a helper may have several names
                if self._opens(x.holder, x.place[1]):
                    self._reached.add(id(x.part))
                    if id(x.holder) in self.handed_over and type(x.holder) is not FunctionType:
                        self.handed_over.add(id(x.part))

    def __contains__(self, name: str) -> bool:
        key = None
        while name and name not in self._held:
            name, _, key = name.rpartition(".")
        if (x := self._held.get(name)) is None:
            return True
        is_reached = id(x.part) in self._reached and not is_data(x.part)
        is_reached = is_reached or self._opens(x.holder, x.place[1])
        return is_reached and (key is None or self._opens(x.part, key))

    def _opens(self, holder: Any, key: Any) -> bool:
        is_named = self._code.reads_all or key in self._code.read or is_a_setting(holder, key)
        is_whole = id(holder) in self.handed_over or not self._goes_by_names(type(holder))
        return id(holder) in self._reached and (is_named or is_whole)

    def _is_a_record(self, kind: type) -> bool:
        """Whether no code but that which we have read takes parts from such an object."""
        packages = {package_of(x) for x in kind.__mro__ if x not in Module.__mro__}
        return is_a_service(kind) or all(map(self._code.is_users, packages - {"nn", *_OF_RECORDS}))


def _handed_over(held: list[Held], code: Variables) -> set[int]:
    """The ids of those among `held` that may be an argument of a call that cannot be followed.

    All goes by names here, so two variables or attributes of one name count as one.
    """
    named, stands_for, calls = _by_name(held), defaultdict[str, Names](Names), list[Call]()
    for function in code.functions:
        calls += (flow := flow_in(function.__code__)).calls
        for name, others in flow.stands_for.items():
            stands_for[name] |= others
        for name in function.__code__.co_names:
            if isinstance(module := function.__globals__.get(name), ModuleType):
                named[name].append(module)
    for name, parts in named.items():
        if any(isinstance(x, property | cached_property) for x in parts):
            stands_for[name] |= {(f"{name}()",)}

    def meanings(chains: Iterable[Chain]) -> set[Chain]:
        found, pending = set(), list(chains)
        while pending:
            if (chain := pending.pop()) not in found:
                found.add(chain)
                pending += stands_for[chain[-1]]
        return found

    handed: set[Chain] = set()
    for call in calls:
        chains = meanings(call.callee)
        packages = {_package(x) for chain in chains for name in chain for x in named[name]}
        is_known = packages or any(x[0] in _HARMLESS or x[-1] in _HARMLESS_BUILTINS for x in chains)
        if not (is_known and all(map(code.is_users, packages - _HARMLESS))):
            handed.update(*call.arguments)
        for callee in (x for chain in chains for x in named[chain[-1]]):
            ways = ["__init__"] if isinstance(callee, type) else ["forward", "__call__"]
            methods = [x for name in ways for x in named[name]]
            for function in [callee] if type(callee) is FunctionType else methods:
                if type(function) is FunctionType and code.is_users(_package(callee)):
                    for parameter, names in _bound(function, call):
                        stands_for[parameter] |= names
    named["self"] = [x.part for x in held]
    return {id(x) for chain in meanings(handed) for x in named[chain[-1]]}


def _by_name(held: list[Held]) -> defaultdict[str, list[Any]]:
    """An item goes by the name of its list, and a function by that of its wrapper."""
    named, names = defaultdict[str, list[Any]](list), dict[int, str]()
    for x in (x for x in held if x.part is not None):
        name = x.name.rpartition(".")[2].rstrip("'")
        if x.place[0] == objects.ITEM or name in ("__func__", "__wrapped__"):
            name = names.get(id(x.holder), name)
        names[id(x.part)] = name
        named[name].append(x.part)
    return named


def _package(thing: Any) -> str:
    if isinstance(thing, ModuleType | BuiltinFunctionType):
        name = thing.__name__ if isinstance(thing, ModuleType) else str(thing.__module__)
        return name.partition(".")[0].lstrip("_")  # pickle's own functions are in `_pickle`
    return package_of(thing)


def _bound(function: FunctionType, call: Call) -> Iterable[tuple[str, Names]]:
    """Each argument with its parameter. With * or ** on either side, that may be any."""
    code, keywords = function.__code__, call.keywords
    plain = code.co_varnames[: code.co_argcount]
    if plain[:1] in (("self",), ("cls",)) and len(call.arguments) < len(plain):
        plain = plain[1:]
    places = [*plain, *[""] * len(call.arguments)][: len(call.arguments) - len(keywords)]
    for place, names in zip([*places, *keywords], call.arguments, strict=True):
        for parameter in [place] if place in code.co_varnames else code.co_varnames:
            yield parameter, names
