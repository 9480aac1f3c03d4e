"""How an array is shown: a small one by its numbers, and a larger one by a heat map."""

import math
from typing import Any

import numpy as np

from .. import style
from ..language import span, table
from ..style import number

MOST_NUMBERS, MOST_ROWS, MOST_COLUMNS = 9, 6, 4
HEAT_CELLS, HEAT_WIDTH, HEAT_HEIGHT = 8, 48, 32  # cells along a side, and points


def grid_shape(shape: tuple[int, ...], most: int = MOST_NUMBERS) -> tuple[int, int] | None:
    """The rows and columns in which to write an array out, if it is small. A vector is a column."""
    rows, columns = _as_matrix(shape)
    if len(shape) == 1:
        rows, columns = columns, rows
    is_small = 0 < rows * columns <= most and rows <= MOST_ROWS and columns <= MOST_COLUMNS
    return (rows, columns) if is_small else None


def _as_matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.prod(shape[:-1]), math.prod(shape[-1:])


def element_text(x: Any, digits: int) -> str:
    """Indices and conditions have no decimals."""
    is_float = np.result_type(x).kind == "f"
    return number(float(x), digits) if is_float else str(int(x)).replace("-", "−")


def shown(data: Any, colour: str, digits: int) -> str:
    """A number or an array, for a cell of an HTML-like label."""
    data = np.asarray(data)
    if not data.size:
        return span("empty", colour)
    if data.size == 1:
        return span(element_text(data.flat[0], digits), colour, 14)
    if (grid := grid_shape(data.shape)) is None:
        return _heat_map(data.astype(np.float64), colour, digits)
    cell = '<td align="right">{}</td>'.format
    rows = (
        '<td width="7"></td>'.join(cell(span(element_text(x, digits), colour, 13)) for x in row)
        for row in data.reshape(grid)
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{body}</table>'


def _heat_map(data: Any, colour: str, digits: int) -> str:
    """Positive numbers take `colour` and negative ones grey. Below stands the largest size."""
    cells = _pooled(_pooled(data.reshape(_as_matrix(data.shape))).T).T
    sizes = np.abs(cells)
    full = sizes[np.isfinite(sizes)].max(initial=0.0) or 1.0
    width, height = HEAT_WIDTH // cells.shape[1], min(HEAT_HEIGHT // cells.shape[0], 12)
    cell = f'<td fixedsize="true" width="{width}" height="{height}" bgcolor="{{}}"></td>'.format
    rows = ("".join(cell(_shade(x / full, colour)) for x in row) for row in cells)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    looks = f'border="1" color="{style.LAYER_LINE}" cellborder="0" cellspacing="0" cellpadding="0"'
    size = f'width="{width * cells.shape[1] + 2}" height="{height * cells.shape[0] + 2}"'
    largest = number(sizes.max(), min(digits, 3))
    scale = span(largest if largest == "NaN" else f"±{largest}", colour)
    heat = f'<table {looks} bgcolor="{style.PAPER}" fixedsize="true" {size}>{body}</table>'
    return table([heat, scale])


def _pooled(matrix: Any) -> Any:
    """At most `HEAT_CELLS` rows. Of those that share a cell, the largest in size shows."""
    blocks = np.array_split(matrix, min(len(matrix), HEAT_CELLS))
    return np.concatenate(
        [np.take_along_axis(x, np.abs(x).argmax(axis=0, keepdims=True), 0) for x in blocks]
    )


def _shade(share: float, colour: str) -> str:
    if not math.isfinite(share):
        return style.NOT_FINITE
    # A see-through cell suits dark paper too.
    return f"{colour if share > 0 else style.INK}{round(255 * abs(share)):02x}"
