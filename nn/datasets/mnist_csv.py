"""MNIST from a CSV file: one image a line, as its label and 784 pixels from 0 to 255."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from autograd_lite import engine

from .csv_layout import PADDING, Layout, is_data, is_header, layout_of_header, layout_of_row, split
from .mnist import LARGEST_LABEL, LARGEST_PIXEL, PIXELS, Samples, as_samples

MAX_LINE_LENGTH = 100_000
MAX_TITLE_LINES = 100
_ROWS_AT_ONCE = 256
_LARGEST = np.array([LARGEST_LABEL] + [LARGEST_PIXEL] * PIXELS)
_FORM = f"A row is a label and {PIXELS} pixels, separated by commas, semicolons or tabs."


class _Line(NamedTuple):
    path: Path
    number: int
    text: str

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.number}: {problem}")


def read_mnist_csv(path: str | os.PathLike[str]) -> Samples:
    """`x, y` from a CSV file: float32 rows of 784 in [0, 1], and integer labels.

    Titles, a header and blank rows are passed over. A bad row is reported by its line number.
    """
    engine.watch(open)  # a compiled call would not touch the file
    path = Path(path).expanduser()
    # Numbers are ASCII, so an undecodable byte is in a title or makes its row a bad one.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        layout, rows = _find_table(_filled_lines(file, path), path)
        blocks = []
        while lines := list(islice(rows, _ROWS_AT_ONCE)):
            blocks.append(_read_rows(lines, layout))
    table = np.concatenate(blocks)
    labels, last = table[:, 0], table[:, -1]
    # The corners of MNIST's images are blank, so a first pixel would pass for the label 0.
    if not layout.label_is_named and not labels.any() and 0 < last.max() <= LARGEST_LABEL:
        raise ValueError(
            f"{path} seems to have its labels in the last column: the first holds only zeros. "
            "Move them to the front, or add a header that calls their column 'label'."
        )
    return as_samples(table[:, 1:], labels)


def _filled_lines(file: TextIO, path: Path) -> Iterator[_Line]:
    for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), start=1):
        line = _Line(path, number, text)
        if "\0" in text:
            raise line.error(
                "this is not UTF-8 text. Unpack an archive first, save a workbook or UTF-16 text "
                "as 'CSV UTF-8', or read an IDX file with read_idx."
            )
        if len(text) > MAX_LINE_LENGTH:
            raise line.error(f"it is over the limit of {MAX_LINE_LENGTH:,} characters. {_FORM}")
        if text.strip().strip(PADDING):
            yield line


def _find_table(lines: Iterator[_Line], path: Path) -> tuple[Layout, Iterator[_Line]]:
    """The layout of the columns, and the lines from the first sample on."""
    header = None
    for line in islice(lines, MAX_TITLE_LINES + 1):
        if is_data(line.text):
            break
        if is_header(line.text):
            if header:
                break  # a table has one header, so this is a bad first row
            header = line
    else:
        where = f"within its first {MAX_TITLE_LINES} lines" if next(lines, None) else "at all"
        raise ValueError(f"{path} has no row of numbers {where}. {_FORM}")
    rows = chain([line], lines)
    if header is None:
        return layout_of_row(line.text), rows
    try:
        return layout_of_header(header.text), rows
    except ValueError as error:
        raise header.error(str(error)) from None


def _read_rows(lines: list[_Line], layout: Layout) -> NDArray[np.uint8]:
    mark, texts = layout.delimiter, [line.text for line in lines]
    if all(
        text.rstrip(f" \n{mark}").count(mark) < layout.width <= text.count(mark) + 1
        for text in texts
    ):
        table = _parse(texts, layout)
        if table is not None and len(table) == len(lines) and _allowed(table).all():
            return table.astype(np.uint8)
    _refuse_another_width(lines, layout)
    return np.array([_read_row(line, layout) for line in lines], np.uint8)


def _refuse_another_width(lines: list[_Line], layout: Layout) -> None:
    """If all the rows agree on it, the fault is the file's and not one line's."""
    widths = {len(split(line.text, layout.delimiter, layout.width)) for line in lines}
    if len(lines) == 1 or len(widths) > 1 or (width := widths.pop()) == layout.width:
        return
    cure = f"Save the label and the {PIXELS} pixels, and nothing else."
    if width == PIXELS + 10:
        cure = "If ten of them are a one-hot label, put its class number in their place, in front."
    elif width == PIXELS:
        cure = "A file with no labels, such as a contest's test set, is not read here."
    raise ValueError(
        f"{lines[0].path} has {width} column{'s' * (width > 1)} in every row from line "
        f"{lines[0].number} to line {lines[-1].number}, where {layout.width} were expected. "
        f"{_FORM} {cure} To take any table of numbers as it is, use np.loadtxt."
    )


def _parse(texts: list[str], layout: Layout) -> NDArray[Any] | None:
    """All rows in one call, or None if they need a closer look."""
    if layout.delimiter != ",":
        texts = [text.replace(",", ".") for text in texts]
    # Integers parse several times quicker.
    has_only_digits = not "".join(texts).encode().translate(None, b"0123456789,;\t\n")
    try:
        return np.loadtxt(
            texts,
            np.int64 if has_only_digits else np.float64,
            delimiter=layout.delimiter,
            usecols=layout.columns,
            comments=None,
            quotechar='"',
            ndmin=2,
        )
    except ValueError:
        return None


def _allowed(table: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (table >= 0) & (table <= _LARGEST) & (table == np.floor(table))  # type: ignore[no-any-return]


def _read_row(line: _Line, layout: Layout) -> NDArray[np.float64]:
    """One row, cell by cell: slow, but it can say what is wrong."""
    cells = split(line.text, layout.delimiter, layout.width)
    if len(cells) != layout.width:
        raise line.error(
            f"expected {layout.width} values, but found {len(cells)}. {_FORM} "
            "Mend or delete this line; if the file is cut off, copy it again."
        )
    row = np.array([_number(cells[column]) for column in layout.columns])
    for place in np.flatnonzero(~_allowed(row)).tolist():
        column = layout.columns[place]
        found = f"holds {cells[column][:40]!r}" if cells[column] else "is empty"
        fix = _advice(row[place], is_label=not place)
        raise line.error(
            f"column {column + 1} {found}, and a {'pixel' if place else 'label'} is a whole "
            f"number from 0 to {_LARGEST[place]}. {fix}"
        )
    return row


def _advice(number: float, *, is_label: bool) -> str:
    if is_label and number > LARGEST_LABEL and number.is_integer():
        return (
            "A data set with more classes, such as EMNIST or Sign Language MNIST, is not read "
            'here: use np.loadtxt(path, delimiter=","), with skiprows=1 if it has a header. If '
            "this is MNIST, mend this line."
        )
    return "Save the pixels unscaled." if not is_label and 0 < number < 1 else "Mend this line."


def _number(cell: str) -> float:
    try:
        return np.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return np.nan
