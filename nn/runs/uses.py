"""How a function uses the names in its code."""

import dis
import re
import sys
from functools import lru_cache
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple

from autograd_lite.tracing.reach.names import Chain, code_within

_OF_AN_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR")


class Uses(NamedTuple):
    loaded: set[Any]  # attributes, and constants, which may name some
    inherited: set[Any]  # the same, but for an attribute that the code has itself just set
    bare: set[str]  # what is used as it is: in `f(self.a.b, x)`, these are b and x
    picked_from: list[Chain]  # the global variable that each `getattr` is given, if any


@lru_cache(maxsize=1024)
def uses_in(function: CodeType) -> Uses:
    uses = Uses(set(), set(), set(), [])
    for code in code_within(function):
        lines = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
        just_set = set[str]()
        for i, line in enumerate(lines[1:-1], start=1):
            operation, name = line.opname, line.argval
            if line.is_jump_target or operation == "PUSH_EXC_INFO":
                just_set.clear()
            is_own = _names(lines[i - 1])[-1:] == ("self",)
            if operation == "STORE_ATTR" and is_own:
                just_set.add(name)
            elif re.match("LOAD_(ATTR|METHOD|CONST)", operation):
                uses.loaded.add(name)
                uses.inherited.update([] if is_own and name in just_set else [name])
            if name == "getattr":
                uses.picked_from.append(_global_at(lines[i + 1 :]))
            is_a_closure = "FAST" in operation and name in code.co_cellvars + code.co_freevars
            if re.search("LOAD_(ATTR|DEREF|FAST|GLOBAL)", operation) and not is_a_closure:
                uses.bare.update(_bare(*lines[i - 1 : i + 2]))
    return uses


def _bare(before: dis.Instruction, line: dis.Instruction, after: dis.Instruction) -> list[str]:
    """What `line` loads, unless for a call or an attribute. `table.values()` is all of `table`."""
    *names, last = _names(line)
    mark = after if sys.version_info >= (3, 13) else before
    if mark.opname == "PUSH_NULL" or "NULL" in line.argrepr:
        return names
    if after.opname in _OF_AN_ATTRIBUTE and (last == "self" or not hasattr(dict, after.argval)):
        return names
    return [*names, last]


def _names(line: dis.Instruction) -> tuple[Any, ...]:
    """One instruction may do for two."""
    return line.argval if type(line.argval) is tuple else (line.argval,)


def _global_at(lines: list[dis.Instruction]) -> Chain:
    """The chain such as `np.linalg` with which these instructions begin."""
    attributes = takewhile(lambda x: x.opname in _OF_AN_ATTRIBUTE, lines[1:])
    is_global = lines[0].opname == "LOAD_GLOBAL"
    return (lines[0].argval, *(x.argval for x in attributes)) if is_global else ()
