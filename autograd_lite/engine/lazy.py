"""Numbers that are computed when they are read, together with all that they wait for.

Each has one value, whoever asks and whenever. What native code may round in its own way is *kept*:
it is computed once. The rest is `EXACT`, so it need not be stored, and anyone may compute it again.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..core.graph import births
from ..handover import EXACT, compiler
from ..ops import Elementwise, Kind, Op, elementwise, shapes
from ..ops.table import Params
from .operands import apply
from .ownership import owned
from .tally import Tally, seconds_of

DEEPEST = 12  # exact operations in a row, after which one is kept
SHORTEST = 1e-4  # seconds. NumPy is as quick at a shorter piece.
SMALL = 4096  # elements. So few gain nothing by waiting.
_MOST_SIGNATURES = 4096

_NONE = type(None)
_BORN, _DEPTH, _LAYOUT, _VALUE = map(attrgetter, ("born", "depth", "layout", "value"))

# An array's shape, strides and dtype. For a float it is None, or the float itself if that is fixed.
Layout = Any


class _Several(tuple[Layout, ...]):
    """The layouts of a tuple of arrays."""


class Signature:
    """An operation on arguments of certain layouts. Its `number` is the same in every process.

    `outline` is laid out as the result will be, but holds zeros.
    """

    def __init__(self, op: Op, params: Params, text: str, layouts: Sequence[Layout]) -> None:
        examples = list(map(outline_of, layouts))
        self.op, self.params = op, params
        if sketch := getattr(op, "sketch", None):
            result = [np.empty(x.shape, x.dtype) for x in sketch(*examples, **params)]
            self.layout: Layout = _Several(map(layout_of, result))
        else:
            self.layout = layout_of(result := owned(op.compute(examples, params)))
        self.outline = None if sketch else outline_of(self.layout)
        # Strides are left out, since a loaded array may have others.
        text = f"{op.name}{text}{[x[::2] if type(x) is tuple else x for x in layouts]}"
        self.number = int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
        self.seconds = seconds_of(op, params, result, examples[0])
        self.is_exact = op in EXACT
        touched = [result] if op is shapes.index else [result, *examples]
        self.is_small = "body" not in params and all(
            np.size(x) <= SMALL for x in touched if type(x) is not tuple
        )
        # An index may be out of range, and that is an error of the line which uses it.
        self.may_fail = bool(sketch) or any(
            type(x) is np.ndarray and x.dtype.kind in "iu" for x in examples
        )


_signatures: dict[Any, Signature | None] = {}


def _signature(op: Op, params: Params, text: str | None, layouts: Any) -> Signature | None:
    """None, unless the result's layout follows from those of the arguments."""
    has_mask = op is shapes.index and any(x[2].kind == "b" for x in layouts)
    try:
        return None if text is None or has_mask else Signature(op, params, text, layouts)
    except Exception:  # the usual way will meet it too, and explain it
        return None


@functools.lru_cache(maxsize=1024)
def can_wait(op: Op) -> bool:
    """Whether `op` gives a tensor, and is known to do nothing else."""
    is_plain = isinstance(op, Elementwise) or op.kind is not Kind.OTHER
    is_ours = op.is_listed and bool(op.rules) and op is not elementwise.item
    return (is_plain and is_ours) or hasattr(op, "spelled")


def layout_of(array: Any) -> Layout:
    return array.shape, array.strides, array.dtype


def outline_of(layout: Layout) -> Any:
    if type(layout) is _Several:
        return tuple(map(outline_of, layout))
    if type(layout) is not tuple:
        return layout or 1.0
    shape, strides, dtype = layout
    reach = sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
    return np.ndarray(shape, dtype, _zeros((reach + dtype.itemsize).bit_length()), 0, strides)


@functools.cache
def _zeros(bits: int) -> bytes:
    return bytes(2**bits)  # pages that nobody writes take no memory


class Lazy:
    """A float, a read-only array or a tuple of arrays. Without a `signature`, it was given."""

    __slots__ = ("__weakref__", "args", "born", "depth", "layout", "signature", "tally", "value")
    args: Sequence[Lazy]
    born: int
    signature: Signature
    tally: Tally

    def __init__(self, value: Any, layout: Layout) -> None:
        self.value, self.layout = value, layout
        self.depth = 0  # how many operations it lies past one that is kept

    def computed(self) -> Any:
        if self.value is None:
            _compute(self)
        return self.value


def lazily(op: Op, args: Sequence[Lazy], params: Params, tally: Tally) -> Lazy | None:
    """The result of an operation, or None if that must be computed in the usual way."""
    text = op.spelled(params) if "body" in params else repr(params) if params else ""  # type: ignore[attr-defined]
    try:
        signature = _signatures[key := (op, text, *map(_LAYOUT, args))]
    except KeyError:
        if len(_signatures) >= _MOST_SIGNATURES:
            _signatures.clear()
        signature = _signatures[key] = _signature(op, params, text, key[2:])
    if signature is None:
        return None
    lazy = Lazy(None, signature.layout)
    lazy.signature, lazy.args, lazy.tally, lazy.born = signature, args, tally, next(births)
    if signature.is_exact and not signature.may_fail:
        lazy.depth = (1 + max(map(_DEPTH, args))) % DEEPEST
    if signature.is_small and _NONE not in map(type, values := list(map(_VALUE, args))):
        lazy.value = _stored(signature.op.compute(values, signature.params), lazy.layout)
    elif signature.may_fail:
        _compute(lazy)
    return lazy


def _compute(last: Lazy) -> None:
    """What has been read already makes no difference to the piece, unless it is kept."""
    found, waiting = {last}, [last]
    while waiting:
        for x in waiting.pop().args:
            if (x.depth or x.value is None) and x not in found:
                found.add(x)
                waiting.append(x)
    piece = Piece(sorted(found, key=_BORN))
    wanted = [x for x in piece.steps if not x.depth or x is last]

    def results(values: dict[Lazy, Any]) -> list[Any]:
        return [values[x] for x in wanted]

    is_exact = last.depth and len(wanted) == 1
    if not is_exact and (values := piece.natively((), [], results)) is not None:
        for x, value in zip(wanted, values, strict=True):
            x.value = _stored(value, x.layout) if x.value is None else x.value
        return
    for x in piece.steps:
        if x.value is None:
            value = x.signature.op.compute([arg.value for arg in x.args], x.signature.params)
            x.value = _stored(value, x.layout)


def _stored(value: Any, layout: Layout) -> Any:
    """Laid out as NumPy would have it, since that decides which later results are views."""
    if type(value) is tuple:
        return tuple(map(_stored, value, layout))
    if type(value) is not np.ndarray or value.base is not None:
        value = owned(value)
    if value.strides != layout[1]:
        given, value = value, np.empty_like(outline_of(layout))
        value[...] = given
    value.setflags(False)
    return value


class Piece:
    """Some `steps`, oldest first. `places` numbers them, and then what they take from outside."""

    def __init__(self, steps: list[Lazy]) -> None:
        self.steps = steps
        self.places = places = {x: i for i, x in enumerate(steps)}
        self._key: list[int] = []
        for x in steps:
            self._key.append(x.signature.number * (-1 if x.depth else 1))
            for arg in x.args:
                self._key.append(places.setdefault(arg, len(places)))

    def natively(
        self, purpose: Sequence[int], more: list[Any], f: Callable[..., list[Any]], known: Any = ()
    ) -> list[Any] | None:
        """`f(values, *more)` by native code, or None if the tally leaves that to NumPy.

        `values` has the numbers for all the `places`. Those of the `known` steps are not computed
        again. Whatever else `f` depends on must be in its `purpose`.
        """
        if (seconds := sum([x.signature.seconds for x in self.steps])) < SHORTEST:
            return None
        outside = list(self.places)[len(self.steps) :]
        given = [*known, *[x for x in outside if type(x.layout) is not float]]
        args = [x.computed() if x.value is None else x.value for x in given] + more

        def traced(*args: Any) -> list[Any]:
            values = {x: x.value for x in outside} | dict(zip(given, args, strict=False))
            for x in self.steps:
                if x not in values:
                    inputs = map(values.__getitem__, x.args)
                    values[x] = apply(x.signature.op, *inputs, **x.signature.params)
            return f(values, *args[len(given) :])

        key, tally = (*self._key, len(purpose), *purpose), self.steps[-1].tally
        run = tally.compiled(
            key, seconds / 2, len(self.steps), lambda: compiler().pure(traced, *args)
        )
        return run and run(*args)  # type: ignore[no-any-return]
