"""Loops as the back ends get them: with as little in their bodies as may be."""

from .motion import lightened
from .pruning import pruned
from .row import LOOP, is_small

__all__ = ["LOOP", "is_small", "lightened", "pruned"]
