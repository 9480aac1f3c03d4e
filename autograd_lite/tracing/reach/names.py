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
_ONE_VALUE = "LOAD_(FAST(_CHECK|_BORROW)?|GLOBAL|NAME|DEREF|CONST|SMALL_INT|COMMON_CONSTANT)"
_SPELLED_OUT = re.compile(
    rf"{_ONE_VALUE}( LOAD_ATTR)* LOAD_CONST(?P<default> {_ONE_VALUE})? CALL\b"
)
_AS_BEFORE_3_14 = {("BINARY_OP", "[]"): "BINARY_SUBSCR"}
_KEY = "LOAD_CONST BINARY_SUBSCR"
_KEYED = re.compile(rf"{_KEY}|LOAD_(ATTR|METHOD) LOAD_CONST(?P<default> {_ONE_VALUE})? CALL\b")
_PICKED = re.compile(
    rf"LOAD_(GLOBAL|DEREF) {_ONE_VALUE}( LOAD_ATTR| {_KEY})*(?P<default> {_ONE_VALUE})? CALL\b"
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
    keys: set[str] = field(default_factory=set)  # as in `settings["rate"]`
    whole: set[str] = field(default_factory=set)  # the names that are read without such a key
    picked_from: set[str] = field(default_factory=set)  # variables, as in `getattr(np, name)`


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    """What `code` names, with the functions that it defines."""
    names = Names()
    for part in code_within(code):
        lines = [x for x in dis.get_instructions(part) if x.opname not in _WITHOUT_EFFECT]
        for place in range(len(lines)):
            _note(names, lines[place], lines[place + 1 : place + 12])
        names.habits.update(habit for habit, has in _habits(part, lines).items() if has)
    # Such a variable may not hold what the survey finds under its name.
    unsure = {x for part in code_within(code) for x in part.co_cellvars}
    unsure |= names.cells.keys() & names.variables.keys()
    if _REFLECTIVE & names.attributes.keys() or unsure & names.picked_from:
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
    is_variable = operation.endswith(("_GLOBAL", "LOAD_NAME", "_GLOBALS", "DEREF"))
    if (is_variable or line.opcode in dis.hasname) and not operation.startswith("STORE"):
        if (key := _key(following)) is not None:
            names.keys.add(key)
        else:
            names.whole.add(name)
    if is_variable:
        if not name.isidentifier():  # pytest's way to word a failed `assert`
            return
        if name in ("getattr", "hasattr") and (attribute := _spelled_out(following)):
            names.attributes[attribute] = None
            names.whole.add(attribute)
            return
        if name == "getattr" and operation == "LOAD_GLOBAL" and _call(_PICKED, following, 2):
            names.picked_from.add(following[0].argval)
            return
        loads = itertools.takewhile(_loads_one_attribute, following)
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
        names.attributes.update(dict.fromkeys(formatted := formatted_attributes(name)))
        names.whole.update(formatted)


def _loads_one_attribute(line: dis.Instruction) -> bool:
    return line.opname in ("LOAD_ATTR", "LOAD_METHOD") and line.argval not in _REFLECTIVE


def _call(pattern: re.Pattern[str], lines: list[dis.Instruction], count: int) -> list[Any]:
    """The values of the lines that match. A call at their end must have `count` arguments."""
    text = " ".join(_AS_BEFORE_3_14.get((x.opname, x.argrepr), x.opname) for x in lines)
    if not (match := pattern.match(text)):
        return []
    values = [x.argval for x in lines[: match[0].count(" ") + 1]]
    # Any other number is that of a call within an argument, or around this one.
    is_whole = not match[0].endswith("CALL") or values[-1] == count + bool(match["default"])
    return values if is_whole else []


def _key(following: list[dis.Instruction]) -> str | None:
    """The key, if what was just loaded is used as in `x["rate"]` or `x.get("rate", 0.1)`."""
    match _call(_KEYED, following, 1):
        case [str(key), _] | ["get", str(key), _, *_]:
            return key
    return None


def _spelled_out(arguments: list[dis.Instruction]) -> str | None:
    """The name in a call such as `getattr(self.settings, "rate", 0.1)`."""
    values = _call(_SPELLED_OUT, arguments, 2)
    return name if values and type(name := values[-values[-1]]) is str else None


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
