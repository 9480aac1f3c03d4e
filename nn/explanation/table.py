"""An explanation as a table, with a column for each layer."""

from __future__ import annotations

import html
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from autograd_lite.drawing.style import number

from .signals import Array, Layer, Signals

LONGEST_LISTED = 4  # along each axis


class Table(NamedTuple):
    """A cell is a list of lines."""

    rows: list[list[list[str]]]
    caption: str


def _cell(array: Array | None) -> list[str]:
    if array is None:
        return []
    if max(array.shape) > LONGEST_LISTED:
        norm = number(float(np.linalg.norm(array.astype(float))))
        low, high = (number(float(x)) for x in (array.min(), array.max()))
        return [f"{'×'.join(map(str, array.shape))} numbers, norm {norm}", f"{low} to {high}"]
    return [" ".join(f"{number(x):>7}" for x in row) for row in np.atleast_2d(array).tolist()]


def build(signals: Signals, layers: list[Layer], loss_name: str, in_columns: bool) -> Table:
    is_sigmoid = all(activation == "sigmoid" for activation in signals.activations)
    titles = {"z": "z", "a": "a", "slope": "σ′(z)" if is_sigmoid else "f′(z)", "delta": "δ"}
    titles["weight_grad"] = "∂E/∂w"
    if any(layer.bias_grad is not None for layer in layers):
        titles["bias_grad"] = "∂E/∂b"
    rows = [[[], *([f"layer {i}"] for i in range(1, len(layers) + 1))]]
    rows += [
        [[title], *(_cell(getattr(x, name)) for x in layers)] for name, title in titles.items()
    ]
    caption = f"E = {number(signals.loss)}, {loss_name}"
    if signals.x.ndim == 2 and len(signals.x) > 1:
        caption += f", of {len(signals.x)} samples, one a {'column' if in_columns else 'row'}"
    return Table(rows, caption)


def as_text(table: Table) -> str:
    lines = [line for row in table.rows for line in zip_longest(*row, fillvalue="")]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    laid_out = (
        "   ".join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for title, *cells in lines
    )
    return "\n".join([*laid_out, table.caption])


def as_html(table: Table) -> str:
    def cell(lines: list[str], is_title: bool) -> str:
        tag, text = "th" if is_title else "td", "<br/>".join(map(html.escape, lines))
        look = "" if is_title else "; font-family: monospace; white-space: pre"
        return f'<{tag} style="text-align: right; padding: 3px 12px{look}">{text}</{tag}>'

    rows = "".join(
        f"<tr>{''.join(cell(lines, not (i and j)) for j, lines in enumerate(row))}</tr>"
        for i, row in enumerate(table.rows)
    )
    return f'<table style="color: inherit">{rows}</table><p>{html.escape(table.caption)}</p>'
