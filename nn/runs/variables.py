"""State that no attribute leads to: the global variables and the class members that code names."""

import random
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from autograd_lite import objects
from autograd_lite.tracing.reach.names import names_in

from ..modules.holdings import OURS, Held, Holder, holdings, is_installed, package_of

GLOBALS, CLASSES = PREFIXES = "globals.", "classes."
_ABSENT = object()
_CALLED_UNNAMED = {"forward", "__call__", "__getitem__", "__getattr__", "__iter__", "__next__"}
# The generators behind `np.random.normal` and `random.gauss`.
_HIDDEN: dict[str, tuple[ModuleType, Any]] = {
    "np.random": (np.random, np.random.mtrand._rand),
    "random": (random, random.random.__self__),  # type: ignore[attr-defined]
}


class Variables:
    """From `forward` and the functions among `held`, on through all that their code names.

    `values` is by names such as "globals.rng" and "classes.Net.forward", and `held` is what those
    hold, a method's closure included. `attributes` are the attributes' names in that code.
    """

    def __init__(self, held: list[Held]) -> None:
        self.values: dict[str, Any] = {}
        self.held: list[Held] = []
        self.attributes = set(_CALLED_UNNAMED)
        self.assigned: set[str] = set()  # the global variables that the code sets
        self._homes: dict[str, tuple[Any, str]] = {}  # a namespace or a class, and the key there
        self._pending = [x.part for x in held if not (x.foreign or x.nodes)]
        makers = (x for x in self._pending if isinstance(x, Holder | FunctionType))
        self._packages = set(map(package_of, makers))  # the user's, even if they are installed
        self._reflects, classes = False, dict[type, None]()
        while self._pending:
            part = self._pending.pop()
            if type(part) is FunctionType and self._is_users(package_of(part)):
                self._read(part)
            classes |= dict.fromkeys((part if isinstance(part, type) else type(part)).__mro__)
            for kind in classes if not self._pending else ():
                self._look_into(kind)

    def _is_users(self, package: str) -> bool:
        return package not in OURS and (package in self._packages or not is_installed(package))

    def _look_into(self, kind: type) -> None:
        for key in vars(kind) if self._is_users(package_of(kind)) else ():
            if key in self.attributes or (self._reflects and not key.startswith("__")):
                self._note(f"{CLASSES}{kind.__name__}.{key}", kind, key)

    def _read(self, function: FunctionType) -> None:
        code = names_in(function.__code__)
        self.attributes.update(code.attributes)
        self.assigned.update(GLOBALS + variable for variable in code.assigned)
        self._reflects |= "getattr" in code.variables  # and so it may call any method
        for variable, chains in code.variables.items():
            for chain in sorted(chains):
                self._follow(function.__globals__, variable, *chain)

    def _follow(self, space: dict[str, Any], *chain: str) -> None:
        """Note the variable that a chain such as `config.rate` or `np.random.normal` stands for."""
        is_users = True
        for length, key in enumerate(chain, start=1):
            thing = space.get(key)
            owner = thing.__self__ if isinstance(thing, MethodType | BuiltinMethodType) else thing
            for name, (module, generator) in _HIDDEN.items():
                if owner is module or owner is generator:
                    self._note(GLOBALS + name, {name: generator}, name)
                    return
            if not isinstance(thing, ModuleType):
                if is_users and (key in space or GLOBALS + key in self.assigned):
                    self._note(GLOBALS + ".".join(chain[:length]), space, key)
                return
            space, is_users = vars(thing), self._is_users(thing.__name__.partition(".")[0])

    def _note(self, name: str, home: Any, key: str) -> None:
        while name in self._homes:
            if _value_at(*self._homes[name]) is _value_at(home, key):
                return
            name += "'"  # another module's variable
        self._homes[name] = home, key
        if (value := _value_at(home, key)) is not _ABSENT:
            self.values[name] = value
            first, *inner = holdings(value, name, self._packages)
            found = [first._replace(holder=self.values, place=(objects.ITEM, name)), *inner]
            self.held += (x._replace(is_direct=False) for x in found)
            self._pending += (x.part for x in found if not x.foreign)

    def changed(self) -> list[str]:
        """The names of the variables that differ from their `values`."""
        homes = self._homes.items()
        return [x for x, home in homes if _value_at(*home) is not self.values.get(x, _ABSENT)]

    def assign(self) -> None:
        """Give the variables themselves what `values` has."""
        for name in self.changed():
            (home, key), value = self._homes[name], self.values.get(name, _ABSENT)
            if isinstance(home, type):
                setattr(home, key, value)
            elif value is _ABSENT:
                del home[key]
            else:
                home[key] = value


def _value_at(home: Any, key: str) -> Any:
    return (vars(home) if isinstance(home, type) else home).get(key, _ABSENT)
