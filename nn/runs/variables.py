"""State that no attribute leads to: the global variables and the class members that code names."""

import random
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd_lite import objects
from autograd_lite.tracing.reach.names import names_in

from ..modules.holdings import OURS, Held, holdings, is_installed, package_of, users_classes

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
        self._homes: dict[str, tuple[Any, str]] = {}  # a namespace or a class, and the key there
        self._pending = [x.part for x in held if not (x.foreign or x.nodes)]
        self._packages = set(map(package_of, self._pending))
        classes: dict[type, None] = {}
        while self._pending:
            while self._pending:
                part = self._pending.pop()
                if type(part) is FunctionType and package_of(part) not in OURS:
                    self._read(part)
                classes |= dict.fromkeys(
                    users_classes(part if isinstance(part, type) else type(part))
                )
            for kind in classes:
                for key in sorted(self.attributes & vars(kind).keys()):
                    self._note(f"{CLASSES}{kind.__name__}.{key}", kind, key)

    def _read(self, function: FunctionType) -> None:
        code = names_in(function.__code__)
        self.attributes.update(code.attributes)
        for variable, chains in code.variables.items():
            for chain in sorted(chains):
                self._follow(function.__globals__, (variable, *chain), variable in code.assigned)

    def _follow(self, space: dict[str, Any], chain: tuple[str, ...], is_assigned: bool) -> None:
        """Note the variable that a chain such as `config.rate` or `np.random.normal` stands for."""
        is_users = True
        for length, key in enumerate(chain, start=1):
            thing = space.get(key)
            for name, (module, generator) in _HIDDEN.items():
                if thing is module or (
                    callable(thing) and getattr(thing, "__self__", 0) is generator
                ):
                    return self._note(GLOBALS + name, {name: generator}, name)
            if not isinstance(thing, ModuleType):
                if is_users and (key in space or is_assigned):
                    self._note(GLOBALS + ".".join(chain[:length]), space, key)
                return None
            package = thing.__name__.partition(".")[0]
            is_users = package not in OURS and (
                package in self._packages or not is_installed(package)
            )
            space = vars(thing)
        return None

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
