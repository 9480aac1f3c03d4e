"""The variables, attributes and modules that a function's code names."""

import dis
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

Chain = tuple[str, ...]  # the attributes that follow a variable: ("linalg", "norm") after `np`

# What code may do: read attributes by computed names; write by `x[i] = y`, `x += y` or `out=`; and
# ask whether two things are one, or of what type a thing is.
REFLECTS, WRITES, ASKS_IS, ASKS_TYPE = "reflects", "writes", "is", "type"
# It may also handle an error that numbers cause: by `except`, or as the manager of a `with`.
CATCHES, SWALLOWS = "catches", "swallows"
_NOT_BY_NUMBERS = {
    *("AttributeError", "ImportError", "KeyError", "KeyboardInterrupt", "ModuleNotFoundError"),
    *("NameError", "NotImplementedError", "StopIteration", "TypeError", "UnboundLocalError"),
}
_OF_TYPES = {"__class__", "getattr", "hasattr", "isinstance", "isscalar", "type"}
# These read attributes whose names the code does not spell.
_REFLECTIVE = {"__dict__", "__getattribute__", "__match_args__", "__reduce__", "__getstate__"}
_WITHOUT_EFFECT = {"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL"}
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_ONE_VALUE = "LOAD_(FAST(_CHECK|_BORROW)?|GLOBAL|NAME|DEREF|CONST|SMALL_INT|COMMON_CONSTANT)"
_SPELLED_OUT = re.compile(
    rf"{_ONE_VALUE}( LOAD_ATTR)* (?P<name>LOAD_CONST)(?P<default> {_ONE_VALUE})? CALL\b"
)


@dataclass
class Names:
    variables: dict[str, set[Chain]] = field(default_factory=dict)  # globals and builtins
    cells: dict[str, set[Chain]] = field(default_factory=dict)
    attributes: dict[str, None] = field(default_factory=dict)
    modules: dict[str, None] = field(default_factory=dict)
    assigned: set[str] = field(default_factory=set)  # among the variables and cells
    assigned_attributes: set[str] = field(default_factory=set)
    habits: set[str] = field(default_factory=set)


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    """What `code` names, with the functions that it defines."""
    names = Names()
    for part in code_within(code):
        lines = [x for x in dis.get_instructions(part) if x.opname not in _WITHOUT_EFFECT]
        for place in range(len(lines)):
            _note(names, lines[place], lines[place + 1 : place + 12])
        names.habits.update(habit for habit, has in _habits(part, lines).items() if has)
    if not _REFLECTIVE.isdisjoint(names.attributes):
        names.habits.add(REFLECTS)
    return names


def _habits(code: CodeType, lines: list[dis.Instruction]) -> dict[str, Any]:
    text = " ".join(x.opname + "=" * x.argrepr.endswith("=") for x in lines)
    has_out = any(type(x) is tuple and "out" in x for x in code.co_consts)  # as a keyword
    catches = _catches(lines, text)
    swallows = "suppress" in code.co_names or (catches and "YIELD_VALUE" in text)
    swallows |= code.co_name == "__exit__" and _may_give_true(lines)
    swallows |= "errstate" in code.co_names and "raise" in code.co_consts  # NaN becomes an error
    return {
        REFLECTS: "MATCH_CLASS" in text,
        WRITES: has_out or re.search("STORE_SUBSCR|STORE_SLICE|DELETE_SUBSCR|BINARY_OP=", text),
        ASKS_IS: re.search("(?<!LOAD_CONST) IS_OP", text) or {"is_", "is_not"} & {*code.co_names},
        ASKS_TYPE: "MATCH_CLASS" in text or _OF_TYPES.intersection(code.co_names),
        CATCHES: catches or swallows,
        SWALLOWS: swallows,
    }


def _catches(lines: list[dis.Instruction], text: str) -> bool:
    """Whether an `except` is bare, or names an error that may depend on the numbers."""
    for i, line in enumerate(lines):
        if line.opname in ("CHECK_EXC_MATCH", "CHECK_EG_MATCH"):
            last = lines[i - 1]
            errors = lines[i - 1 - last.argval : i - 1] if last.opname == "BUILD_TUPLE" else [last]
            if not all(x.opname == "LOAD_GLOBAL" and x.argval in _NOT_BY_NUMBERS for x in errors):
                return True
            if next(x for x in lines if x.offset >= lines[i + 1].argval).opname == "POP_TOP":
                return True  # the next clause is bare
    return "PUSH_EXC_INFO POP_TOP" in text


def _may_give_true(lines: list[dis.Instruction]) -> bool:
    return any(
        (line if line.opname == "RETURN_CONST" else before).argrepr not in ("None", "False")
        or (line.opname == "RETURN_VALUE" and line.is_jump_target)
        for before, line in itertools.pairwise(lines)
        if line.opname.startswith("RETURN")
    )


def _note(names: Names, line: dis.Instruction, following: list[dis.Instruction]) -> None:
    operation, name = line.opname, line.argval
    if operation.endswith(("_GLOBAL", "LOAD_NAME", "_GLOBALS", "DEREF")):
        if not name.isidentifier():  # pytest's way to word a failed `assert`
            return
        if name in ("getattr", "hasattr") and (attribute := _spelled_out(following)):
            names.attributes[attribute] = None
            return
        loads = itertools.takewhile(lambda x: x.opname in _ATTRIBUTE_LOADS, following)
        variables = names.cells if operation.endswith("DEREF") else names.variables
        variables.setdefault(name, set()).add(tuple(x.argval for x in loads))
        if not operation.startswith("LOAD"):
            names.assigned.add(name)
    elif operation == "IMPORT_NAME":
        names.modules[name] = None
    elif line.opcode in dis.hasname:
        names.attributes[name] = None
        if operation in ("STORE_ATTR", "DELETE_ATTR"):
            names.assigned_attributes.add(name)
    elif line.opcode in dis.hasconst and type(name) is str:
        names.attributes.update(dict.fromkeys(formatted_attributes(name)))


def _spelled_out(arguments: list[dis.Instruction]) -> str | None:
    """The name in a call such as `getattr(self.settings, "rate", 0.1)`."""
    operations = " ".join(x.opname for x in arguments)
    if not (match := _SPELLED_OUT.match(operations)):
        return None
    name = arguments[operations.count(" ", 0, match.start("name"))].argval
    count = arguments[match[0].count(" ")].argval  # any other is that of a call within an argument
    return name if type(name) is str and count == (3 if match["default"] else 2) else None


def formatted_attributes(text: str) -> list[str]:
    """The attributes that `text.format` would read, as in "{0.rate}"."""
    fields = re.findall(r"\{[^{}:]*", text) if "{" in text else []
    return re.findall(r"\.(\w+)", " ".join(fields)) if fields else []


def code_within(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions that it defines, at any depth."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)
