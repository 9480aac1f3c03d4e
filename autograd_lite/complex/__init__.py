"""Complex numbers, as pairs of real nodes. The engine itself stays real."""

from . import creation, crossing, elementary, fourier, linear, reductions  # noqa: F401
from .pairs import Complex

__all__ = ["Complex"]
