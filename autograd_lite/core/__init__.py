"""Backpropagation, whole. Read `graph`, `forward`, `backward`, and then `tensor`.

This folder needs `ops`, the table of derivatives, and nothing else. Copy the two, and they run.
"""

from .forward import Value

__all__ = ["Value"]
