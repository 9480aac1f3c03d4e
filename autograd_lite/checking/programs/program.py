"""A person's layer or loss, called as courses call it, always from the same state."""

from __future__ import annotations

import copy
import dis
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np

from ... import objects
from ..answers import plain
from ..nodes import Array
from ..repair.flow import first_result_alone
from ..repair.source import Source, installed
from .pairing import Input, inputs_of, positional
from .state import State

Function = Callable[..., Any]
FAILURES = (Exception, SystemExit)

# A program that names one of these may count on its numbers' range, as for probabilities.
_BOUNDED = {"log", "log2", "log10", "log1p", "sqrt", "clip", "arctanh", "arcsin", "arccos", "xlogy"}


class Unreadable(Exception):
    """What a function returned is not what its kind of function returns."""


def _copied(x: Any) -> Any:
    """A copy of one argument. Floats get all their digits, so that rounding hides no mistake."""
    if not isinstance(x := plain(x), np.ndarray | np.floating):
        return x
    return x.astype(np.float64 if x.dtype.kind == "f" else x.dtype)


def floats(x: Any, what: str) -> Array:
    array = np.asarray(plain(x))
    if x is None or array.dtype.kind not in "biuf":
        raise Unreadable(f"{what} is {x if x is None else 'a ' + type(x).__name__}, not numbers.")
    return array.astype(np.float64)


class Program:
    """`backward` is None for a loss, whose `forward` gives the gradients too.

    A set of numbers is a list of `leaves`, which takes the place of the arguments' own.
    """

    def __init__(self, forward: Function, backward: Function | None, args: Sequence[Any]) -> None:
        self.forward, self.backward = forward, backward
        if any(objects.is_complex(path.holder) for path, _ in objects.named_leaves(tuple(args))):
            raise TypeError(
                "Complex arguments cannot be marked. Pass z.real and z.imag, and join them inside."
            )
        self.leaves = [_copied(x) for x in objects.leaves(tuple(args))]
        self._args = objects.rebuild(tuple(args), self.leaves)
        self._is_flat = not any(x is None or objects.is_container(x) for x in args)
        self.inputs = inputs_of(forward, self._args)
        self.roots = forward, backward, [x for x in self.leaves if not isinstance(x, np.ndarray)]
        self.state = State(*self.roots)
        self.is_coarse = "float32" in self.state.names
        self.is_bounded = not _BOUNDED.isdisjoint(self.state.names)
        parameters = [] if backward is None else positional(backward)
        self._names = [x.name for x in parameters]
        self._douts = max(1, sum(x.default is x.empty for x in parameters) - 1)

    def with_forward(self, forward: Function) -> Program:
        """Another forward pass for the same arguments, whose results are read the same way."""
        other = copy.copy(self)
        other.forward, other.state = forward, State(forward, *self.roots[2:])
        other.is_bounded = not _BOUNDED.isdisjoint(other.state.names)
        return other

    def without_masks(self, inputs: Sequence[Input]) -> list[Input]:
        """The arrays that do not look like labels or masks, which must keep their numbers."""
        arrays = [x for x in inputs if x.is_array]
        return [x for x in arrays if len(set(np.unique(self.leaves[x.place])) & {-1, 0, 1}) < 2]

    def arguments(self, leaves: Sequence[Any]) -> Any:
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in leaves]
        return copies if self._is_flat else objects.rebuild(self._args, copies)

    def split(self, result: Any) -> tuple[Any, Any]:
        """The output, and what comes after it: a layer's cache, or a loss's gradients."""
        if self.backward is None:
            if not isinstance(result, tuple | list) or len(result) < 2:
                return result, None
            return result[0], result[1] if len(result) == 2 else tuple(result[1:])
        if not isinstance(result, tuple) or not result:
            return result, None
        # `backward` may take a gradient for each of several outputs, as an LSTM's does.
        return result[: self._douts] if 1 < self._douts < len(result) else result[0], result[-1]

    def start(self, leaves: Sequence[Any]) -> tuple[Any, Any]:
        self.state.restore()
        return self.split(self.forward(*self.arguments(leaves)))

    def numbers(self, out: Any) -> list[Array]:
        """Copies of the arrays in an output."""
        what = "The loss" if self.backward is None else "The output"
        self.note_precision(found := objects.leaves(out) or [None])
        return [floats(x, what) for x in found]

    def note_precision(self, arrays: Any) -> None:
        self.is_coarse |= any(getattr(x, "dtype", None) == np.float32 for x in arrays)

    def output(self, leaves: Sequence[Any]) -> list[Array]:
        return self.numbers(self.start(leaves)[0])

    def tried(self, leaves: Sequence[Any]) -> list[Array]:
        """The output, or nothing if the forward pass fails."""
        with suppress(*FAILURES):
            return self.output(leaves)
        return []

    def repeats_itself(self) -> bool:
        return all(map(np.array_equal, self.tried(self.leaves), self.tried(self.leaves)))

    def loss_alone(self) -> dict[Any, Any]:
        """Code without the gradient's lines, which may crash, and need not run on nodes."""
        loss = self.tried(self.leaves) if self.backward is None else None
        for source in filter(None, map(Source.of, [] if loss is None else self.state.functions)):
            if splices := first_result_alone(source):
                with installed(codes := {source.function: source.code(splices)}):
                    alone = self.tried(self.leaves)
                if alone and (not loss or np.array_equal(alone, loss)):
                    return codes
        return {}

    def finish(self, out: Any, rest: Any, douts: Sequence[Array]) -> Any:
        """The gradients, as they are returned."""
        if self.backward is None:
            return rest
        dout = objects.rebuild(out, [x.copy() if x.ndim else x[()] for x in douts])
        if self._douts > 1 and isinstance(dout, tuple) and len(dout) == self._douts:
            return self.backward(*dout, rest)
        if len(self._names) == 1:
            return self.backward(rest if self._names == ["cache"] else dout)
        return self.backward(dout, rest)

    def is_last_layer(self, outs: Sequence[Array]) -> bool:
        """Whether it gives a loss, and is called so that no gradient can come from above."""
        if self.backward is None:
            return True
        is_dropped = self._names == ["cache"]
        if self._names and getattr(self.backward, "__name__", None) == "<lambda>":
            read = (x.argval for x in dis.get_instructions(self.backward))  # one may load two
            is_dropped |= self._names[0] not in objects.leaves(list(read))
        return is_dropped and [x.size for x in outs] == [1]


def watching(run: Callable[[], Any], on_return: Callable[[FrameType], None]) -> Any:
    """`run()`, with each of Python's frames shown to `on_return` as it ends."""
    before = sys.getprofile()
    sys.setprofile(lambda frame, event, _: on_return(frame) if event == "return" else None)
    try:
        return run()
    finally:
        if before is None or callable(before):
            sys.setprofile(before)
        else:
            before.enable()  # cProfile's
