"""Graphs as pictures, as a page to step through, and as formulas."""

from .picture import Picture

__all__ = ["Picture"]
