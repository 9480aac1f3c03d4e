"""Many small writes into one large tensor, at a cost in proportion to the cells that they touch.

A node for the whole tensor after each write would cost its whole size each time. So the pieces are
kept as they came, with a map of which one each cell holds now, and a read gathers from those.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ops.shapes import INDEX_ARRAY, bounds_of
from .boxes import boxed
from .general_pass import in_a_row
from .modes import no_grad
from .operands import xp
from .ownership import read_only, writable


def picked(tensor: Any, places: Any) -> Any:
    """The elements of `tensor` at these flat indices."""
    if not tensor.shape:
        return xp.broadcast_to(tensor, shape=places.shape) if places.shape else xp.copy(tensor)
    indices = np.unravel_index(places, tensor.shape)
    if not places.shape:
        return xp.index(tensor, key=tuple(map(int, indices)))
    return xp.index(tensor, *indices, key=(INDEX_ARRAY,) * tensor.ndim)


class Patches:
    """Cell i holds the element with the flat index `_place[i]` of the piece `_owner[i]`."""

    def __init__(self, whole: Any) -> None:
        self.pieces = [whole]
        self.is_tracked = False
        self._owner = np.zeros(whole.size, np.intp)
        self._place = np.arange(whole.size)
        self.data: Any = None  # all the numbers, once somebody has asked for them

    def write(self, cells: Any, piece: Any) -> None:
        self._place[cells] = np.arange(piece.size).reshape(shape) if (shape := piece.shape) else 0
        self._owner[cells] = len(self.pieces)
        self.pieces.append(piece)
        self.is_tracked |= piece._node.requires_grad
        if self.data is not None:
            writable(self).reshape(-1)[cells] = piece._node.data

    def numbers(self) -> Any:
        """The data of the whole, with no node. It is read-only, since a write would be lost."""
        if self.data is None:
            with no_grad():
                self.data = np.array(self.joined()._node.data, order="C")
        return read_only(self.data)

    def joined(self) -> Any:
        @boxed
        def assign(whole: Any, *pieces: Any) -> Any:
            return self.read(np.arange(whole.size).reshape(whole.shape))

        return assign(*self.pieces)

    def read(self, cells: Any) -> Any:
        owners, places = self._owner[cells], self._place[cells]
        if not cells.shape:
            return picked(self.pieces[owners], places)
        if len(present := np.unique(owners)) == 1:
            return picked(self.pieces[present[0]], places)
        which, pieces = np.searchsorted(present, owners), [self.pieces[i] for i in present]
        for i, piece in enumerate(pieces):
            if piece.size > cells.size:  # only what is needed of it goes into the row
                is_its = which == i
                pieces[i] = picked(piece, places[is_its])
                places[is_its] = range(pieces[i].size)
        starts = np.array(bounds_of(piece.size for piece in pieces))
        return picked(in_a_row(pieces), starts[which] + places)
