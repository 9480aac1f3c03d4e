"""A finished picture, and the files that it can become."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from .layout import as_image, render_all
from .page import as_html, laid_out, still

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")


def checked_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in SUFFIXES:
        raise ValueError(
            f"The suffix picks a picture's format, and {file.name!r} has none that is known. "
            f"End the name with one of {', '.join(SUFFIXES)}."
        )
    return file


class Picture:
    """A snapshot of a graph as DOT text. Notebooks display it; the layout runs on first use.

    `page` gives the contents of an .html file. Without it, they are the picture alone.
    """

    def __init__(self, dot: str, page: Callable[[bool], dict[str, Any]] | None = None) -> None:
        self._dot = dot
        self._page = page

    @property
    def dot(self) -> str:
        """The picture in Graphviz's language."""
        return self._dot

    @cached_property
    def svg(self) -> str:
        """The picture as the text of an SVG file."""
        return render_all([self._dot])[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture, making its folder if need be. The suffix picks the format."""
        file = checked_path(path)
        content = self._content(file.suffix.lower()[1:])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    def _content(self, kind: str) -> bytes:
        if kind in ("png", "pdf"):
            return as_image(self._dot, self.svg, kind)
        if kind == "html":
            return as_html(page_data(self)).encode()
        return (self._dot if kind == "dot" else self.svg).encode()

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: see .svg and .dot, or call .save(path)>"


def page_data(picture: Picture, *, boxes: bool = True) -> dict[str, Any]:
    """What the page's script needs to show `picture`, ready for `json.dumps`.

    Without `boxes` none opens or closes, which saves most of the work.
    """
    return laid_out(picture._page(boxes) if picture._page else still(picture.dot))
