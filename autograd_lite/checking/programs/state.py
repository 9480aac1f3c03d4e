"""All that a person's functions can reach, so that each run starts alike and leaves no trace."""

from __future__ import annotations

import io
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ... import objects
from ...engine.generators import has_state, set_state, state_of
from ...engine.operands import Operand
from ..repair.owners import is_own_class, is_own_data, is_own_function, is_own_module

ABSENT = object()
_ATOMS = frozenset({int, float, bool, str, bytes, type(None), np.float64, np.int64})


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that `code`, or a function within it, names."""
    inner = (names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)


class State:
    """A record of what `roots` lead to: objects, arrays, generators, and globals that are named."""

    def __init__(self, *roots: Any) -> None:
        self.functions: list[FunctionType] = []
        self.holders: list[tuple[Any, objects.Parts]] = []
        self.globals: dict[tuple[int, str], tuple[dict[str, Any], str, Any]] = {}
        self.names: set[str] = set()
        self._arrays: list[tuple[Any, Any]] = []
        self._generators: list[tuple[Any, Any]] = []
        self._class_attributes: list[tuple[type, str, Any]] = []
        self._modules: list[ModuleType] = []
        self._seen: dict[int, Any] = {}
        pending = list(roots)
        while pending:
            while pending:
                pending += self._open(pending.pop())
            for module in self._modules:
                pending += self._named(vars(module), self.names & vars(module).keys())
        self._draws = np.random.get_state(), random.getstate()

    def _open(self, thing: Any) -> list[Any]:
        if type(thing) in _ATOMS or id(thing) in self._seen or isinstance(thing, Operand):
            return []
        self._seen[id(thing)] = thing
        if isinstance(thing, np.ndarray) and thing.dtype != object:
            if thing.flags.writeable:
                self._arrays.append((thing, thing.copy()))
            return []
        if has_state(thing):
            self._generators.append((thing, state_of(thing)))
            return []
        if isinstance(thing, ModuleType):
            self._modules += [thing] * is_own_module(thing)
            return []
        if isinstance(thing, type):
            return self._members(thing) if is_own_class(thing) else []
        if type(thing) is FunctionType and not is_own_function(thing):
            return [getattr(thing, "__wrapped__", None)]
        if not (type(thing) is FunctionType or objects.is_fixed(thing) or is_own_data(thing)):
            return []
        held = objects.parts(thing)
        found = [*held.values(), type(thing)]
        if type(thing) is FunctionType:
            self.functions.append(thing)
            self.names |= (names := names_in(thing.__code__))
            found += self._named(thing.__globals__, names | {"float"})
        if not objects.is_fixed(thing) and (held or type(thing) is not FunctionType):
            self.holders.append((thing, held))
        return found

    def _named(self, namespace: dict[str, Any], names: set[str]) -> list[Any]:
        new = [name for name in sorted(names) if (id(namespace), name) not in self.globals]
        for name in new:
            self.globals[id(namespace), name] = namespace, name, namespace.get(name, ABSENT)
        return [namespace.get(name) for name in new]

    def _members(self, kind: type) -> list[Any]:
        members = {
            name: getattr(x, "__func__", x) if isinstance(x, staticmethod | classmethod) else x
            for name, x in vars(kind).items()
        }
        data = {name: x for name, x in vars(kind).items() if not name.startswith("__")}
        self._class_attributes += [(kind, name, x) for name, x in data.items()]
        methods = filter(is_own_function, members.values())
        return [*data.values(), *methods, *kind.__bases__]

    def restore(self) -> None:
        for array, numbers in self._arrays:
            if array.shape != numbers.shape:
                array.shape = numbers.shape
            array[...] = numbers
        for holder, held in self.holders:
            if not objects.holds(holder, held):
                objects.refill(holder, held)
        for namespace, name, x in self.globals.values():
            if namespace.get(name, ABSENT) is not x:
                namespace[name] = x
                if x is ABSENT:
                    del namespace[name]
        for kind, name, x in self._class_attributes:
            if vars(kind).get(name) is not x:
                setattr(kind, name, x)
        for generator, draws in self._generators:
            set_state(generator, draws)
        np.random.set_state(self._draws[0])
        random.setstate(self._draws[1])


class _Silence(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


@contextmanager
def without_entropy() -> Iterator[None]:
    """A block in which `np.random.default_rng()`, with no seed, always gives the same numbers."""
    module: Any = np.random.bit_generator
    real, module.randbits = module.randbits, lambda bits: 0
    try:
        yield
    finally:
        module.randbits = real


@contextmanager
def undisturbed(*roots: Any, seed: int) -> Iterator[None]:
    """A block that may run `roots` thousands of times. It prints nothing and changes nothing."""
    state = State(*roots)
    try:
        np.random.seed(seed % 2**32)
        random.seed(seed)
        with redirect_stdout(_Silence()), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    finally:
        state.restore()
