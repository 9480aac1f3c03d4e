"""The colours, and how numbers and users' text are written in a picture."""

import math
import unicodedata
from collections.abc import Sequence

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


def abridged(texts: Sequence[str]) -> Sequence[str]:
    """Of more than four, the first few stand for all."""
    return texts if len(texts) <= 4 else [*texts[:3], "…"]
