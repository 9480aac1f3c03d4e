"""SciPy's signatures, for numbers, arrays and nodes. SciPy loads when a kernel first needs it."""

from . import integrate, linalg, optimize, signal, special, stats
from .missing import refusing_others

__all__ = ["integrate", "linalg", "optimize", "signal", "special", "stats"]
__getattr__ = refusing_others("ag.scipy", __all__)
