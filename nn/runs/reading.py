"""What a model's code can read. A difference in anything else makes no other model."""

import sys
from types import FunctionType, NoneType
from typing import Any

from autograd_lite import objects

from ..layers.common import is_a_setting
from ..modules.holdings import OURS, Held, package_of
from ..modules.module import Module
from ..modules.search import is_a_service
from ..modules.state import is_data
from .variables import Variables

_OF_RECORDS = ("abc", "argparse", "types", "typing")  # their classes compute nothing from a part
# Their functions take nothing from the attributes of a user's object.
_HARMLESS = {*OURS, *sys.stdlib_module_names, "numpy", "scipy", "tqdm"}


class Reading:
    """Whether the `code` can read a place such as "model.config.rate": `name in reading`.

    `held` has such names. The place may be one that only a file has. If the code of `forward` names
    another library's function, all that it may hand over can be read, in every part.
    """

    def __init__(self, held: list[Held], code: Variables, forward: Variables) -> None:
        self._held, self._code = {x.name: x for x in held}, code
        self._goes_by_names = objects.per_class(self._is_a_record)
        everything = held + code.held
        roots = [x.part for x in held if x.holder is None or isinstance(x.part, Module)]
        self._reached = set(map(id, [*roots, *code.values.values()]))
        bare = forward.bare if _names_a_library(held, forward) else ()
        self._whole = {id(x.part) for x in everything if x.place[1] in bare or "self" in bare}
        count = 0
        while count < (count := len(self._reached) + len(self._whole)):
            for x in everything:  # again and again, since a helper may have several names
                if self._opens(x.holder, x.place[1]):
                    self._reached.add(id(x.part))
                    has_parts = type(x.holder) not in (FunctionType, NoneType)
                    if has_parts and id(x.holder) in self._whole:
                        self._whole.add(id(x.part))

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
        is_whole = id(holder) in self._whole or not self._goes_by_names(type(holder))
        return id(holder) in self._reached and (is_named or is_whole)

    def _is_a_record(self, kind: type) -> bool:
        """Whether no code but that which we have read takes parts from such an object."""
        packages = {package_of(x) for x in kind.__mro__ if x not in Module.__mro__}
        return is_a_service(kind) or all(map(self._code.is_users, packages - {"nn", *_OF_RECORDS}))


def _names_a_library(held: list[Held], code: Variables) -> bool:
    functions = (x.part for x in held if type(x.part) is FunctionType and x.place[1] in code.read)
    return not all(map(code.is_users, {*code.libraries, *map(package_of, functions)} - _HARMLESS))
