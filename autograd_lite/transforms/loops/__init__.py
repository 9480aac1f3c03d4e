"""Loops as the back ends get them: with as little in their bodies as may be."""

from .motion import LOOP, is_small, lightened
from .pruning import pruned

__all__ = ["LOOP", "is_small", "lightened", "pruned"]
