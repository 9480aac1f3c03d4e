"""All that a person's functions can reach, so that each run starts alike and leaves no trace."""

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
_METHODS = (FunctionType, staticmethod, classmethod)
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
        pending, seen = list(roots), {}
        while pending:
            if type(thing := pending.pop()) not in _ATOMS and id(thing) not in seen:
                seen[id(thing)] = thing
                pending += self._open(thing)
            for module in () if pending else self._modules:
                pending += self._named(vars(module), self.names & vars(module).keys())
        self._draws = np.random.get_state(), random.getstate()

    def _open(self, thing: Any) -> list[Any]:
        """Record it, and give what it leads to."""
        if isinstance(thing, np.ndarray) and thing.dtype != object:
            self._arrays += [(thing, thing.copy())] if thing.flags.writeable else []
        elif has_state(thing):
            self._generators.append((thing, state_of(thing)))
        elif isinstance(thing, ModuleType):
            self._modules += [thing] * is_own_module(thing)
        elif isinstance(thing, type):
            return self._members(thing) if is_own_class(thing) else []
        elif is_own_function(thing):
            self.functions.append(thing)
            self.names |= (names := names_in(thing.__code__))
            self.holders += [(thing, held)] if (held := objects.parts(thing)) else []
            return [*held.values(), *self._named(thing.__globals__, names | {"float"})]
        elif type(thing) is FunctionType:
            return [getattr(thing, "__wrapped__", None)]
        elif (objects.is_fixed(thing) or is_own_data(thing)) and not isinstance(thing, Operand):
            held = objects.parts(thing)
            self.holders += [] if objects.is_fixed(thing) else [(thing, held)]
            return [*held.values(), type(thing)]
        return []

    def _named(self, namespace: dict[str, Any], names: set[str]) -> list[Any]:
        new = [name for name in sorted(names) if (id(namespace), name) not in self.globals]
        for name in new:
            self.globals[id(namespace), name] = namespace, name, namespace.get(name, ABSENT)
        return [namespace.get(name) for name in new]

    def _members(self, kind: type) -> list[Any]:
        data = {name: x for name, x in vars(kind).items() if not name.startswith("__")}
        self._class_attributes += [(kind, name, x) for name, x in data.items()]
        methods = (x for x in vars(kind).values() if type(x) in _METHODS)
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
