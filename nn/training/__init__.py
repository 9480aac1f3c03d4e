"""The training loop, with the checks before it and the record that it leaves."""

from ..runs.history import History
from .loop import fit

__all__ = ["History", "fit"]
