"""Which code belongs to the user, and which names that code uses."""

import dis
import functools
import sys
from types import CodeType
from typing import Any, NamedTuple

# Methods that run without being named.
IMPLIED_NAMES = ("__call__", "__getitem__", "__iter__", "forward", "update", "init_state")


class Names(NamedTuple):
    variables: tuple[str, ...]
    attributes: tuple[str, ...]


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    """The globals and the attributes that `code` names, with the functions inside it."""
    variables: list[str] = []
    attributes: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.hasname:
            is_variable = instruction.opname.endswith(("_GLOBAL", "LOAD_NAME"))
            (variables if is_variable else attributes).append(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            variables += names_in(constant).variables
            attributes += names_in(constant).attributes
    return Names(tuple(dict.fromkeys(variables)), tuple(dict.fromkeys(attributes)))


def package_of(module_name: Any) -> str:
    return str(module_name).partition(".")[0]


def is_our_module(module_name: Any) -> bool:
    return package_of(module_name) in ("autograd_lite", "nn")


def is_foundation(module_name: Any) -> bool:
    """Whether a module is ours, NumPy's or Python's."""
    package = package_of(module_name)
    return is_our_module(package) or package == "numpy" or package in sys.stdlib_module_names


def is_library(module_name: Any) -> bool:
    """Whether a module is one of those, or an installed package's."""
    if is_foundation(package := package_of(module_name)):
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and "-packages" in file
