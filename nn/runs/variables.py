"""State that no attribute leads to: the global variables and the class members that code names."""

import random
import re
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd_lite import objects
from autograd_lite.engine.generators import has_state
from autograd_lite.tracing.reach.names import REFLECTS, Chain, names_in

from .. import arguments
from ..modules.holdings import OURS, Held, Holder, holdings, is_installed, package_of
from ..modules.state import is_data
from .uses import uses_in

GLOBALS, CLASSES = PREFIXES = "globals.", "classes."
_ABSENT = object()
_CALLED_UNNAMED = {"forward", "__call__", "__getitem__", "__getattr__", "__iter__", "__next__"}
# These build, copy or print an object, and a dataclass's name all its fields.
_OF_UPKEEP = re.compile("__(.*init|new|.*copy|.etstate|reduce.*|setattr|repr|str|eq|hash)__")
_READING_ALL = {"vars", "asdict", "astuple", "attrgetter", "methodcaller", "getmembers"}
# The generators behind `np.random.normal` and `random.gauss`, from which any library may draw.
_HIDDEN = {
    "np.random": np.random.mtrand._rand,
    "random": random.random.__self__,  # type: ignore[attr-defined]
}


def global_sources() -> dict[str, Any]:
    """With the series that `nn.manual_seed` starts."""
    sources = _HIDDEN | {"nn.manual_seed": arguments._seeds}
    return {GLOBALS + name: x for name, x in sources.items() if x is not None}


class Variables:
    """From `forward`, `predict` and the functions among `held`, through all that their code names.

    `values` is by names such as "globals.rng" and "classes.Net.forward", and `held` is what those
    hold, a method's closure included. `attributes` are the attributes' names in that code.
    With `every_method`, it starts from all methods but those that have built the objects.
    """

    def __init__(self, held: list[Held], *, every_method: bool = False) -> None:
        self.values: dict[str, Any] = {}
        self.held: list[Held] = []
        self.bare: set[str] = set()  # the names that it uses as they are, as arguments are used
        self.libraries: set[str] = set()  # the packages that it names
        self.attributes = set(_CALLED_UNNAMED)
        self.assigned: set[str] = set()  # the global variables that the code sets
        self.assigned_attributes: set[str] = set()
        self.read, self.reads_all = set[str](), False  # attributes, by name or by any name
        self._every_method = every_method
        self._built = {base for kind in {type(x.part) for x in held} for base in kind.__mro__}
        self._homes: dict[str, tuple[Any, str]] = {}  # a namespace or a class, and the key there
        self._pending = [x.part for x in held if not (x.foreign or x.nodes)]
        makers = (x for x in self._pending if isinstance(x, Holder | FunctionType))
        self._packages = set(map(package_of, makers))  # the user's, even if they are installed
        self._pending += (x.part for x in held if x.foreign and type(x.part) is FunctionType)
        self.reflects, classes = False, dict[type, None]()
        self.is_all_ours = all(map(_is_ours_or_inert, held))
        sources = {} if self.is_all_ours else global_sources()
        for name in sources:
            self._note(name, sources, name)
        while self._pending:
            part = self._pending.pop()
            if type(part) is FunctionType and self.is_users(package_of(part)):
                self._read(part)
            classes |= dict.fromkeys((part if isinstance(part, type) else type(part)).__mro__)
            for kind in classes if not self._pending else ():
                self._look_into(kind)

    def is_users(self, package: str) -> bool:
        return package not in OURS and (package in self._packages or not is_installed(package))

    def _look_into(self, kind: type) -> None:
        for key in vars(kind) if self.is_users(package_of(kind)) else ():
            is_called = key in self.attributes or (self.reflects and not key.startswith("__"))
            is_called |= key == "predict" and issubclass(kind, Holder)
            if self._every_method and hasattr(type(vars(kind)[key]), "__get__"):
                is_called |= not (kind in self._built and _OF_UPKEEP.fullmatch(key))
            if is_called:
                self._note(f"{CLASSES}{kind.__name__}.{key}", kind, key)

    def _read(self, function: FunctionType) -> None:
        code, uses = names_in(function.__code__), uses_in(function.__code__)
        self.bare |= uses.bare
        self.libraries.update(x.partition(".")[0] for x in code.modules)
        self.attributes.update(code.attributes)
        self.assigned_attributes.update(code.assigned_attributes)
        self.assigned.update(GLOBALS + variable for variable in code.assigned)
        loaded = uses.inherited if self._every_method else uses.loaded
        self.read |= code.attributes.keys() - (code.assigned_attributes - loaded)
        chains = [(name, *x) for name, ends in code.variables.items() for x in sorted(ends)]
        libraries = {x for x in chains if self._follow(function.__globals__, x)}
        if "getattr" in code.variables or code.picked_from:  # it may call any method
            self.reflects |= not libraries.issuperset(uses.picked_from)
        self.reads_all |= self.reflects or REFLECTS in code.habits or "eval" in code.variables
        self.reads_all |= not _READING_ALL.isdisjoint([*code.variables, *uses.loaded])

    def _follow(self, space: dict[str, Any], chain: Chain) -> bool:
        """Note the variable that `config.rate` stands for. True for a library's module."""
        is_users = True
        for length, key in enumerate(chain, start=1):
            if not isinstance(thing := space.get(key), ModuleType):
                if is_users and (key in space or GLOBALS + key in self.assigned):
                    self._note(GLOBALS + ".".join(chain[:length]), space, key)
                if isinstance(thing, FunctionType):
                    self.libraries.add(package_of(thing))
                return False
            self.libraries.add(package := thing.__name__.partition(".")[0])
            space, is_users = vars(thing), self.is_users(package)
        return not is_users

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
            self._pending += (
                x.part for x in found if not x.foreign or type(x.part) is FunctionType
            )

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


def _is_ours_or_inert(held: Held) -> bool:
    """Our layers and losses draw from their own generators alone."""
    is_inert = is_data(held.part) or has_state(held.part)
    return is_inert or (not held.foreign and package_of(held.part) in OURS)


def _value_at(home: Any, key: str) -> Any:
    return (vars(home) if isinstance(home, type) else home).get(key, _ABSENT)
