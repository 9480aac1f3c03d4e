"""What the top of an MNIST CSV file says: where the data starts, and which column holds what."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .mnist import PIXELS

DELIMITERS = ";\t,"  # the comma is last, because beside the others it is a decimal mark
PADDING = DELIMITERS + ' "\n'
_LABEL_NAMES = frozenset({"label", "labels", "class", "target", "digit", "y"})
_INDEX_NAMES = frozenset({"", "unnamed: 0", "index", "id"})
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")


class Layout(NamedTuple):
    delimiter: str
    width: int  # cells in a row; any further ones are empty
    columns: Sequence[int]  # the label's, then the pixels' in reading order
    label_is_named: bool


def is_data(line: str) -> bool:
    """Whether `line` is meant as a sample, even a faulty one, and so must not be passed over."""
    words = re.findall(r"""[^\s,;|"']+""", line)
    numbers = [word for word in words if _NUMBER.fullmatch(word)]
    # pandas numbers the columns that have no names. No image counts up past 255 like that.
    counting = [str(number) for number in range(PIXELS + 2)]
    if len(numbers) >= PIXELS and numbers in (counting[i : i + len(numbers)] for i in (0, 1)):
        return False
    return len(numbers) > PIXELS // 2 or all(map(_NUMBER.fullmatch, words[:2]))


def is_header(line: str) -> bool:
    """Whether a line that is not data names the columns. Otherwise it is a title."""
    return len(split(line, _delimiter(line))) > PIXELS // 2


def split(line: str, delimiter: str, width: int = 0) -> list[str]:
    """The cells of a line, without the empty ones at its end that lie beyond `width`."""
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    while len(cells) > width and not cells[-1]:
        cells.pop()
    return cells


def layout_of_row(line: str) -> Layout:
    """The layout of a file without a header, from its first row: the label, then the pixels."""
    delimiter = _delimiter(line)
    cells = split(line, delimiter)
    margin = max(len(cells) - (1 + PIXELS), 0)
    start = 0 if any(cells[:margin]) else margin
    return Layout(delimiter, start + 1 + PIXELS, range(start, start + 1 + PIXELS), False)


def layout_of_header(line: str) -> Layout:
    """The layout that a header gives. The label comes first unless its name is elsewhere."""
    delimiter = _delimiter(line)
    names = [name.lstrip("# ").lower() for name in split(line, delimiter)]
    columns = [place for place, name in enumerate(names) if name not in _INDEX_NAMES]
    named = [place for place in columns if names[place] in _LABEL_NAMES][:1]
    # pixel7 and pixel8 are of one family, and so are 1x7 and 2x8.
    families = [re.sub(r"\d+", "0", name) for name in names]
    [(family, members)] = Counter(families).most_common(1)
    if named and members == PIXELS:
        columns = named + [place for place in columns if families[place] == family]
    if len(columns) != 1 + PIXELS:
        raise ValueError(
            f"the header names {len(columns)} columns of data, and MNIST has {1 + PIXELS}. "
            f"Save the label and the {PIXELS} pixels, and nothing else."
        )
    label = (named or columns)[0]
    pixels = [place for place in columns if place != label]
    # Tools that sort columns by name put pixel10 before pixel2.
    if all(families[place] == family for place in pixels):
        pixels.sort(key=lambda place: [int(n) for n in re.findall(r"\d{1,9}", names[place])])
    return Layout(delimiter, len(names), [label, *pixels], bool(named))


def _delimiter(line: str) -> str:
    plentiful = (mark for mark in DELIMITERS if line.count(mark) > PIXELS // 2)
    return next(plentiful, max(reversed(DELIMITERS), key=line.count))
