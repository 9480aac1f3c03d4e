"""Where the user's code stands when it uses a stand-in: within a `try`, or within a `print`."""

import dis
import functools
from types import CodeType, FrameType
from typing import Any

from ..errors import frames_within, is_users
from .reach.names import CATCHES, SWALLOWS, names_in
from .reach.pure import OUTPUT


def may_be_caught(caller: FrameType | None, habits: set[str]) -> bool:
    """Whether the traced function might handle an error that the numbers cause here."""
    for frame in frames_within(caller):
        if is_users(frame.f_code):
            blocks = _blocks_around(frame.f_code, frame.f_lasti)
            if "try" in blocks and CATCHES in names_in(frame.f_code).habits:
                return True
            if "with" in blocks and SWALLOWS in habits:
                return True
    return False


@functools.lru_cache(maxsize=1024)
def _blocks_around(code: CodeType, offset: int) -> set[str]:
    """Whether it lies in a "try" or a "with". Each handler lies within the block around its own."""
    bytecode: Any = dis.Bytecode(code)
    operations = {x.offset: x.opname for x in bytecode}
    blocks, entries = set(), list(bytecode.exception_entries)
    while entry := next((x for x in entries if x.start <= offset < x.end), None):
        entries.remove(entry)
        if operations[offset := entry.target] == "PUSH_EXC_INFO":
            blocks.add("with" if operations[offset + 2] == "WITH_EXCEPT_START" else "try")
    return blocks


def is_only_shown(caller: FrameType | None) -> bool:
    """Whether text that is made now goes to a `print`, a log, an error or the debugger."""
    return any(
        frame.f_lasti in _showing(frame.f_code)
        if is_users(frame.f_code)
        else frame.f_globals.get("__name__") == "bdb"
        for frame in frames_within(caller)
    )


@functools.lru_cache(maxsize=256)
def _showing(code: CodeType) -> set[int]:
    """The offsets whose source lies within a `raise`, or a call of one of the `OUTPUT` names."""
    lines = [x for x in dis.get_instructions(code) if None not in (x.positions or [None])]
    named = (x for x in lines if x.opcode in dis.hasname and x.argval in OUTPUT)
    starts = {_span(x)[0] for x in named}  # a call begins where its function does
    calls = [x for x in lines if x.opname.startswith("CALL") and _span(x)[0] in starts]
    spans = [*map(_span, calls), *(_span(x) for x in lines if x.opname == "RAISE_VARARGS")]
    ends = [*(x.offset for x in lines[1:]), len(code.co_code)]
    return {
        offset
        for line, end in zip(lines, ends, strict=False)
        if any(first <= _span(line)[0] and _span(line)[1] <= last for first, last in spans)
        for offset in range(line.offset, end)
    }


def _span(line: Any) -> tuple[Any, Any]:
    place = line.positions
    return (place.lineno, place.col_offset), (place.end_lineno, place.end_col_offset)
