"""Graphs as pictures, as a page to step through, and as formulas."""

from .formulas import to_sympy
from .graph_picture import draw
from .paths import chain_rule
from .picture import Picture, page_data

__all__ = ["Picture", "chain_rule", "draw", "page_data", "to_sympy"]
