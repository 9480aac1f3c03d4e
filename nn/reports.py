"""Tables and figures, as `fit`, `explain` and `diagnose` show them."""

import html
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, NamedTuple

from autograd_lite.extras import import_extra

Target = str | os.PathLike[str] | None


class Table(NamedTuple):
    """The first row and the first `words` columns have titles. A cell may have several lines."""

    rows: list[list[str]]
    words: int
    caption: str

    def as_text(self, gap: int) -> str:
        cells = ((cell.split("\n") for cell in row) for row in self.rows)
        lines = [line for row in cells for line in zip_longest(*row, fillvalue="")]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        forms = (f"{{:{'<' if i < self.words else '>'}{n}}}" for i, n in enumerate(widths))
        form = (" " * gap).join(forms)
        return "\n".join([*(form.format(*line).rstrip() for line in lines), self.caption])

    def as_html(self, look_of_numbers: str = "") -> str:
        def cell(row: int, column: int, text: str) -> str:
            tag, side = "td" if row else "th", "left" if column < self.words else "right"
            look = look_of_numbers if row and column >= self.words else ""
            text = html.escape(text).replace("\n", "<br/>")
            return f'<{tag} style="text-align: {side}; padding: 3px 12px; {look}">{text}</{tag}>'

        rows = "".join(
            f"<tr>{''.join(cell(i, j, text) for j, text in enumerate(row))}</tr>"
            for i, row in enumerate(self.rows)
        )
        return f'<table style="color: inherit">{rows}</table><p>{html.escape(self.caption)}</p>'


@contextmanager
def plotting(path: Target, panels: int, size: tuple[float, float], **options: Any) -> Iterator[Any]:
    """A matplotlib figure with `panels` in a row. It is saved at the end, if there is a `path`."""
    pyplot = import_extra("matplotlib.pyplot", extra="examples", purpose="Plotting")
    figure, _ = pyplot.subplots(1, panels, figsize=size, layout="constrained", **options)
    yield figure
    if path is not None:
        figure.savefig(path, dpi=150)
