"""Where stored pickles look for `History`."""

from ..runs.history import History

__all__ = ["History"]
