"""The colours, and how numbers and users' text are written in a picture."""

import html
import math
import unicodedata
from collections.abc import Iterable

from .language import Digraph

FONT = "Helvetica"

# Every text colour has a contrast of at least 4.5 on every fill, so it survives greyscale.
PAPER = "#ffffff"  # opaque, so that a dark notebook does not swallow the ink
INK = "#1b1f24"
MUTED = "#57606a"
FORWARD = "#0a4f9e"
BACKWARD = "#b23c00"
ALERT = "#a4001d"
INPUT_FILL = "#e2f4e4"
PARAMETER_FILL = "#fff3c9"
LAYER_FILL = "#f1f4f9"
LAYER_LINE = "#b9c3d3"
NOT_FINITE = "#e000e0"  # in a heat map

_LONGEST_LABEL = 60

SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
PLAIN_DIGITS = str.maketrans(SUBSCRIPTS + SUPERSCRIPTS, "0123456789" * 2)


def subscript(n: int) -> str:
    return "".join(SUBSCRIPTS[int(digit)] for digit in str(n))


def superscript(n: int) -> str:
    return "".join(SUPERSCRIPTS[int(digit)] for digit in str(n))


def number(x: float, digits: int = 4) -> str:
    """`x` with `digits` decimals, or with an exponent where those would hide it or run long."""
    if math.isnan(x):
        return "NaN"
    size = abs(x)
    if size == math.inf:
        text = "∞"
    elif size == 0 or 10.0**-digits <= size < 1e6:
        text = f"{size:.{digits}f}"
    else:
        mantissa, exponent = f"{size:.{max(digits - 2, 0)}e}".split("e")
        text = f"{mantissa}e{int(exponent)}".replace("-", "−")
    return "−" + text if x < 0 else text


def constant_text(x: float, digits: int) -> str:
    is_whole = abs(x) < 1e6 and x == int(x)
    return number(float(x), 0 if is_whole else digits)


def printable(text: str) -> str:
    """`text` with the characters that XML forbids, or that reorder a line, spelled as escapes."""
    return "".join(
        ascii(c)[1:-1]
        if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(c) in ("LRO", "RLO", "LRE", "RLE")
        or c in "\ufffe\uffff"
        else c
        for c in text
    )


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def escape(text: str) -> str:
    """`text` for the inside of one of Graphviz's HTML-like labels, where it shows literally."""
    # Graphviz expands \N and its kin even here, and its parser trips over a lone bracket.
    return html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")


def span(text: str, colour: str = INK, size: float = 12, *, bold: bool = False) -> str:
    """Escaped `text` in one colour and size, for an HTML-like label."""
    body = escape(text) or " "
    return f'<font color="{colour}" point-size="{size}">{f"<b>{body}</b>" if bold else body}</font>'


def table(rows: Iterable[str], *, padding: int = 1, tooltip: str = "") -> str:
    """An HTML-like label with one centred line for each of `rows`, which are spans."""
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    # An old Graphviz drops a title that has no target.
    title = f' title="{tooltip}" target="_self"' if tooltip else ""
    return f'<<table border="0" cellspacing="0" cellpadding="{padding}"{title}>{cells}</table>>'


def digraph(**attributes: str) -> Digraph:
    """An empty graph that runs from left to right."""
    graph = Digraph()
    graph.attr(rankdir="LR", bgcolor=PAPER, fontname=FONT, pad="0.15", **attributes)
    graph.attr("node", shape="box", fontname=FONT, color=INK, margin="0.07,0.04")
    graph.attr("node", width="0.3", height="0.3")
    graph.attr("edge", fontname=FONT, color=MUTED, arrowsize="0.7")
    return graph
