"""A script or a notebook as pieces of Python, with the line numbers that its author sees."""

import ast
import json
import linecache
import re
import textwrap
import warnings
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

SUFFIXES = (".py", ".ipynb")
LARGEST_MB = 100  # a notebook holds its pictures too

# What IPython takes and Python does not: %magic, !shell, x = !shell, help? and bare commands.
_IPYTHON = re.compile(r"(\s*)([%!?]|[\w, ]+=\s*[%!]|[\w.]+\?|(pip|conda|cd|ls)\s)")


class Unreadable(Exception):
    """A file that is no script or notebook. The text says why."""


class Cell(NamedTuple):
    """`place` names it in messages and tracebacks. A script is one cell."""

    place: str
    text: str


def cells_of(path: Path, name: str) -> list[Cell]:
    try:
        if path.stat().st_size > LARGEST_MB * 2**20:
            raise Unreadable(f"{name} is larger than {LARGEST_MB} MB. Clear its outputs.")
        if path.suffix.lower() == ".ipynb":
            return _code_cells(path, name)
        return [Cell(name, decode_source(path.read_bytes()))]
    except (UnicodeError, SyntaxError) as error:
        raise Unreadable(f"{name} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise Unreadable(f"{name} cannot be read: {error.strerror}.") from error


def _code_cells(path: Path, name: str) -> list[Cell]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        texts = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (json.JSONDecodeError, LookupError, TypeError, RecursionError) as error:
        raise Unreadable(
            f"{name} is damaged, or is no notebook. Download it again as .ipynb."
        ) from error
    return [
        Cell(f"{name}, code cell {number}", textwrap.dedent("\n".join(re.split("\r\n?", text))))
        for number, text in enumerate(texts, 1)
    ]


def parsed(cell: Cell) -> ast.Module:
    """The cell's Python, less IPython's lines. Tracebacks and repairs can then read its text."""
    lines = cell.text.split("\n")
    while True:
        text = "\n".join(lines)
        # With no time of change, linecache never looks for a file of that name.
        linecache.cache[cell.place] = len(text), None, [f"{x}\n" for x in lines], cell.place
        try:
            with warnings.catch_warnings(action="ignore"):  # such as "\d" in a string
                return ast.parse(text, cell.place)
        except SyntaxError as error:
            # Only a line that Python refuses is looked at: `% 2` may continue a formula.
            index = (error.lineno or 0) - 1
            if not (0 <= index < len(lines) and (magic := _IPYTHON.match(lines[index]))):
                raise
            while lines[index].endswith("\\") and index + 1 < len(lines):
                lines[index] = ""
                index += 1
            lines[index] = f"{magic[1]}pass"
