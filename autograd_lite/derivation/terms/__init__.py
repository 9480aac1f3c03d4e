"""The expression tree, and the rewrites that keep it as short as a person would."""

from . import algebra, layout  # noqa: F401  (they enter their rewrites)
from .algebra import as_quantity, coefficient_of
from .tree import (
    ARRAY,
    HEAVIEST,
    LITERAL,
    NUMBER,
    STORE,
    SYMBOL,
    Clock,
    Moving,
    Name,
    Term,
    behind,
    defined,
    item,
    spread,
    symbol,
    term_of,
    tidy,
    unspread,
    verbatim,
)

__all__ = [
    "ARRAY",
    "HEAVIEST",
    "LITERAL",
    "NUMBER",
    "STORE",
    "SYMBOL",
    "Clock",
    "Moving",
    "Name",
    "Term",
    "as_quantity",
    "behind",
    "coefficient_of",
    "defined",
    "item",
    "spread",
    "symbol",
    "term_of",
    "tidy",
    "unspread",
    "verbatim",
]
