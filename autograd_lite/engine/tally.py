"""When a training loop has run for long enough to repay compiling its graph, and which parts.

Native code rounds otherwise than NumPy. So the choice between them rests on counts that an
optimizer saves with its state, and never on the clock or on what else the process has done. A run
that is resumed makes each choice as the unbroken one did.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..handover import compiler
from ..ops import Kind, Op
from ..ops.table import Params
from .nodes import ArrayNode
from .notes import Notes

# All times are estimates from shapes, in seconds.
FEWEST_SWEEPS, LONG_RUN = 12, 0.3  # before anything is deferred
PRICE, PRICE_OF_A_NODE = 0.02, 0.002  # of compiling
MOST_NODES, FEWEST_ELEMENTS = 5000, 2**15  # of a graph that counts
OFTEN, MOST_PIECES = 3, 128  # how many times a piece must come, and how many are remembered

# A tally's array holds these six, and then a row for each piece: its name, count and price.
_IS_WARM, _SWEEPS, _SECONDS, _SPENT, _OWED, _OLDEST, _PIECES = range(7)
TALLY_SIZE = _PIECES + 3 * MOST_PIECES

tallies: Notes[Tally] = Notes()  # of each tensor that an optimizer steps
warm: Notes[None] = Notes()  # the tallies that have been warm, so that other programs pay nothing


class Tally:
    """Its counts are the `data` of a `cell`. Operations on its tensors wait once it is *warm*.

    A *piece* is a part of a graph that is computed in one go. Its key is a tuple of integers, whose
    hash is the same in every process. A count of infinity marks one that is compiled.
    """

    def __init__(self, cell: Any) -> None:
        self._cell = cell
        self._compiled: dict[tuple[int, ...], tuple[int, Any]] = {}  # with the place of its row

    def is_warm(self) -> bool:
        return bool(self._cell.data[_IS_WARM])

    def is_native(self) -> bool:
        """Whether some piece has been compiled."""
        return bool(self._compiled)

    def claim(self, tensors: Sequence[Any]) -> bool:
        """Count for these from now on. Gives whether another tally did, which starts anew."""
        others = False
        for tensor in tensors:
            if (other := tallies.get(id(tensor))) is not self:
                tallies.put(tensor, self)
                if other is not None:
                    other._cell.data[:], other._compiled, others = 0, {}, True
        if self.is_warm() and id(self) not in warm:
            warm.put(self, None)
        return others

    def resume(self, tensors: Sequence[Any]) -> None:
        """After a load. Of several tallies for the same tensors, only theirs has any counts."""
        self.claim([x for x in tensors if self._cell.data[_SWEEPS] or id(x) not in tallies])

    def end_step(self, tensors: Sequence[Any]) -> None:
        """Every choice is made here, so between two steps a function always gives the same."""
        counts = self._cell.data
        is_warm, sweeps, seconds, spent, owed = counts[:_OLDEST].tolist()
        if is_warm and owed and spent + owed <= seconds:
            times = counts[_PIECES + 1 :: 3]
            times[times >= OFTEN], counts[_SPENT], counts[_OWED] = math.inf, spent + owed, 0
        elif not is_warm and sweeps >= FEWEST_SWEEPS and seconds >= LONG_RUN + owed:
            counts[_IS_WARM], counts[_OWED] = compiler().is_native(), 0
            counts[_SECONDS] *= counts[_IS_WARM]  # or it would look for llvmlite in every step
        if self.claim(tensors):
            counts[_SWEEPS] += 1  # so that a saved state shows whose they were

    def compiled(self, key: tuple[int, ...], seconds: float, nodes: int, make: Any) -> Any:
        """What `make()` has given for this piece, or None if NumPy is to compute it."""
        counts, name = self._cell.data, hash(key) % 2**52 + 1
        counts[_SECONDS] += seconds
        row, found = self._compiled.get(key, (0, None))
        if row and counts[row : row + 2].tolist() == [name, math.inf]:
            return found
        if not (row := self._row_for(name, PRICE + PRICE_OF_A_NODE * nodes)):
            return None
        counts[row + 1] += 1
        counts[_OWED] += counts[row + 2] * (counts[row + 1] == OFTEN)
        if counts[row + 1] < math.inf:
            return None
        self._compiled[key] = row, (found := found or make())
        return found

    def _row_for(self, name: int, price: float) -> int:
        """A new name takes the row of the oldest that has seldom come. 0 if there is none."""
        counts = self._cell.data
        names, times = counts[_PIECES::3].tolist(), counts[_PIECES + 1 :: 3].tolist()
        if name in names:
            return _PIECES + 3 * int(names.index(name))
        for i in range(int(counts[_OLDEST]), int(counts[_OLDEST]) + MOST_PIECES):
            if times[i % MOST_PIECES] < OFTEN:
                row = _PIECES + 3 * (i % MOST_PIECES)
                counts[row : row + 3], counts[_OLDEST] = (name, 0, price), i + 1
                return row
        return 0


def count_sweep(order: Sequence[Any]) -> None:
    """Add the time of a graph's two passes to its leaves' tallies. A warm one counts its pieces."""
    if not tallies or len(order) > MOST_NODES:
        return
    leaves = [x.handle() for x in order if not x.inputs and hasattr(x, "handle")]
    if not (cold := [x for x in set(map(tallies.get, map(id, leaves))) if x and not x.is_warm()]):
        return
    nodes = [x for x in order if isinstance(x, ArrayNode) and x.outline is not None]
    has_loop = any("length" in x.params for x in nodes)
    if has_loop or sum([x.outline.size for x in nodes]) >= FEWEST_ELEMENTS:
        seconds = sum([seconds_of(x.op, x.params, x.outline, _first(x)) for x in nodes if x.inputs])
        for tally in cold:
            tally._cell.data[_SWEEPS : _SECONDS + 1] += 1, seconds
            tally._cell.data[_OWED] = 2 * PRICE_OF_A_NODE * len(nodes)  # a guess, for both passes


def _first(node: Any) -> Any:
    return getattr(node.inputs[0], "outline", None)


def seconds_of(op: Op, params: Params, result: Any, first: Any, fixed: float = 35e-6) -> float:
    """What NumPy takes for an operation and its rules, by the shapes of `result` and an input."""
    if "length" in params:  # a solver has a body too, but SciPy runs that
        steps = [x for x in params["body"].steps if x.args]
        each = [seconds_of(x.op, x.params, x, x.args[0], fixed / 3) for x in steps]
        return sum(each) * int(params["length"])
    size = math.prod(map(int, getattr(result, "shape", ())))
    terms = int(first.shape[-1]) if op.kind is Kind.PRODUCT else 0
    return fixed + size * (2.5e-9 + 0.12e-9 * terms)
