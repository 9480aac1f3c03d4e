"""Which code is the person's own. Only that is ever opened, copied or changed."""

from __future__ import annotations

import builtins
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ... import objects
from ...errors import is_users

_WRITTEN_IN_PYTHON = 1 << 9  # among a class's flags


def is_own_code(code: CodeType) -> bool:
    return is_users(code) and "-packages" not in code.co_filename


def is_own_function(thing: Any) -> bool:
    return type(thing) is FunctionType and is_own_code(thing.__code__)


def is_own_module(module: ModuleType) -> bool:
    if (file := vars(module).get("__file__")) is None:  # a notebook, or a folder with no __init__
        return vars(module).get("__spec__") is None or "__path__" in vars(module)
    return is_own_code(is_own_code.__code__.replace(co_filename=file))


def is_own_class(kind: type) -> bool:
    """One that `exec` made may name no module, or `builtins`."""
    module = sys.modules.get(kind.__module__, builtins)
    is_own = module is builtins or is_own_module(module)
    return is_own and bool(kind.__flags__ & _WRITTEN_IN_PYTHON)


def is_own_data(thing: Any) -> bool:
    """A container, or an instance of the person's class. A module's names are no such data."""
    if type(thing) is dict:
        return "__builtins__" not in thing and "__spec__" not in thing and thing is not sys.modules
    return objects.is_container(thing) or type(thing) is set or is_own_class(type(thing))
