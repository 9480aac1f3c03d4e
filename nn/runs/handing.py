"""The objects that a model's code hands to code that we do not read, as to a library's function.

All goes by names here, so two variables or attributes of one name count as one.
"""

import builtins
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from autograd_lite import objects
from autograd_lite.tracing.reach.names import Chain

from ..modules.holdings import OURS, Held, package_of
from .flow import Call, Names, flow_in
from .variables import Variables

# What is known to compute nothing from an object's attributes.
OF_RECORDS = ("abc", "argparse", "types", "typing")
_OF_COPIES = ("copy", "dataclasses", "itertools", "pickle")
_OF_REPORTS = ("logging", "pprint", "tqdm", "warnings")
_HARMLESS = {*OURS, *OF_RECORDS, *_OF_COPIES, *_OF_REPORTS, "math", "numpy"}
_HARMLESS_BUILTINS = vars(builtins).keys() - {"eval", "exec", "filter", "map", "vars"}


def handed_over(held: list[Held], code: Variables) -> set[int]:
    """The ids of those among `held` that may be an argument of a call that cannot be followed."""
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
