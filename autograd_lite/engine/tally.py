"""When a training loop has run for long enough to repay compiling its graph, and which parts.

Native code rounds otherwise than NumPy. So the choice between them rests on counts that an
optimizer saves with its state, and never on the clock or on what else the process has done. A run
that is resumed makes each choice as the unbroken one did.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..handover import compiler
from ..ops import Kind, Op
from ..ops.table import Params
from .nodes import ArrayNode
from .notes import Notes

# All times are estimates from shapes, in seconds.
FEWEST_SWEEPS, LONG_RUN = 12, 0.3  # before anything is deferred
PRICE, PRICE_OF_A_NODE = 0.02, 0.002  # of compiling
MOST_NODES, FEWEST_ELEMENTS = 2000, 2**15  # of a graph that counts
OFTEN, FADING = 2.5, 0.999  # a piece has come three times, in some hundreds of steps
MOST_PIECES = 64

# A tally's array holds these four, and then the names, counts and prices of the pieces.
_IS_WARM, _SWEEPS, _SECONDS, _SPENT, _PIECES = range(5)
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
        self._compiled: dict[tuple[int, ...], Any] = {}

    def is_warm(self) -> bool:
        return bool(self._cell.data[_IS_WARM])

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

    def end_step(self, tensors: Sequence[Any]) -> None:
        """Every choice is made here, so between two steps a function always gives the same."""
        counts = self._cell.data
        if counts[_IS_WARM]:
            _, times, prices = counts[_PIECES:].reshape(3, -1)
            times *= FADING
            due = (times >= OFTEN) & (times < math.inf)
            if due.any() and (spent := counts[_SPENT] + prices[due].sum()) <= counts[_SECONDS]:
                times[due], counts[_SPENT] = math.inf, spent
        elif counts[_SWEEPS] >= FEWEST_SWEEPS and counts[_SECONDS] >= LONG_RUN:
            counts[_IS_WARM] = compiler().is_native()
            counts[_SECONDS] *= counts[_IS_WARM]  # or it would look for llvmlite in every step
        if self.claim(tensors):
            counts[_SWEEPS] += 1  # so that a saved state shows whose they were

    def compiled(self, key: tuple[int, ...], nodes: int, make: Callable[[], Any]) -> Any:
        """What `make` has given for this piece, or None if NumPy is to compute it."""
        names, times, prices = self._cell.data[_PIECES:].reshape(3, -1)
        name = hash(key) % 2**52 + 1
        if names[row := (names == name).argmax()] != name:
            if times[row := times.argmin()] == math.inf:
                return None
            names[row], times[row], prices[row] = name, 0, PRICE + PRICE_OF_A_NODE * nodes
        if times[row] < math.inf:
            times[row] += 1
            return None
        if key not in self._compiled:
            self._compiled[key] = make()
        return self._compiled[key]


def count_sweep(order: Sequence[Any]) -> None:
    """Add the time of a graph's two passes to the tallies of its leaves."""
    if not tallies or len(order) > MOST_NODES:
        return
    nodes = [x for x in order if isinstance(x, ArrayNode) and x.outline is not None]
    if sum([x.outline.size for x in nodes]) < FEWEST_ELEMENTS:
        return
    handles = [x.handle() for x in nodes if not x.inputs and hasattr(x, "handle")]
    seconds = sum([seconds_of(x.op, x.params, x.outline, _first(x)) for x in nodes if x.inputs])
    for tally in {tallies[id(x)] for x in handles if id(x) in tallies}:
        tally._cell.data[_SWEEPS] += 1
        tally._cell.data[_SECONDS] += seconds


def _first(node: Any) -> Any:
    return getattr(node.inputs[0], "outline", None)


def seconds_of(op: Op, params: Params, result: Any, first: Any) -> float:
    """What NumPy takes for an operation and its rules, by the shapes of `result` and an input."""
    if "body" in params:
        steps = [x for x in params["body"].steps if x.args]
        return sum([seconds_of(x.op, x.params, x, x.args[0]) for x in steps]) * params["length"]  # type: ignore[no-any-return]
    terms = first.shape[-1] if op.kind is Kind.PRODUCT else 0
    return 12e-6 + math.prod(getattr(result, "shape", ())) * (2.5e-9 + 0.12e-9 * terms)
