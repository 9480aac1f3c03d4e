"""Long arithmetic on single numbers, held as integers and not as an object a step.

A *line* is one operation on float64s or booleans. A *stretch* is a run of lines, as one step of the
program. It is cut off when some other step needs one of their results, which a `part` then picks.
"""

from __future__ import annotations

import functools
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.modes import mode
from ..engine.nodes import ScalarNode
from ..engine.operands import operator_for
from ..engine.plain import FLOAT64
from ..engine.values import Value
from ..ops import TABLE, Elementwise, Kind, Op, elementwise, shapes, special
from ..ops.table import CONSTANT, NO_PARAMS, PYTHON_NUMBERS, Params
from .live import Live, class_for
from .program import INPUT, Step

STRETCH = Op("stretch", lambda *args, lines: lines.results(args), listed=False)
KINDS: list[Any] = []  # by a line's code: a step with its operation and its types
# Native code has these rows, besides the comparisons, the choices and those of the C library.
_ARITHMETIC = ("multiply", "divide", "sqrt", "abs", "sign", "sigmoid", "logaddexp", "blanked")
# Each stretch has a cost of its own. After one of few lines, so many steps are left as they are.
_SHORTEST, _PAUSE = 16, 500
# To remember a line takes many times its own memory, and to repeat one takes nanoseconds.
_MOST_REMEMBERED = 2**14
# The forms that a line's result can take, with an example of each. Its own is Python's.
_EXAMPLES: dict[Any, Any] = {
    type(x): x for x in (1.0, True, np.float64(1), np.True_, np.array(1.0))
}


@dataclass(eq=False, repr=False)
class Lines:
    """`sources` are the arguments of one line after another, as places among the lines.

    The step's first arguments are earlier stretches. What is `taken` of those has the places after
    the last line. Its other arguments are single numbers, whose places count from the end: −1, −2…
    """

    codes: Any
    sources: Any
    taken: list[Any]

    @functools.cached_property
    def _calls(self) -> list[tuple[Any, ...]]:
        """For NumPy's back end: each line's kernel, its place, and its two sources, or else all."""
        read, calls = iter(self.sources.data), []
        for line, kind in enumerate(map(KINDS.__getitem__, self.codes.data)):
            places = [next(read) for _ in kind.args]
            calls.append((kind.op.scalar, line, places[0], places[-1], len(places) != 2 and places))
        return calls

    def results(self, args: Sequence[Any]) -> list[Any]:
        earlier = (x[i] for x, lines in zip(args, self.taken, strict=False) for i in lines.data)
        values = [*[None] * len(self.codes), *earlier, *map(_plain, args[len(self.taken) :])]
        for f, line, a, b, other in self._calls:
            values[line] = f(*[values[i] for i in other]) if other else f(values[a], values[b])
        return values


def _plain(x: Any) -> Any:
    return x if type(x) in PYTHON_NUMBERS else x.item()


def _form(x: Any) -> type | None:
    if (form := x.__class__) is np.ndarray:
        return None if x.shape or x.dtype != FLOAT64 else form
    return form if form is not int or (type(x) is int and abs(x) <= 2**53) else None


@functools.cache
def _code(op: Op, *forms: type) -> int | None:
    """None unless native code has this operation, from floats or booleans to one of those."""
    is_simple = op.kind in (Kind.SUM, Kind.EXTREME, Kind.SELECT) or op.name in _ARITHMETIC
    is_native = is_simple or op.libm or (not op.rules and op.name in vars(np))  # type: ignore[attr-defined]
    if not is_native or any(x is bool and op.has_rule(i) for i, x in enumerate(forms)):
        return None
    examples = list(map(_EXAMPLES.get, forms))
    KINDS.append(Step(op, op.compute(examples, {}), tuple(Step(INPUT, x) for x in examples)))
    return len(KINDS) - 1


@functools.cache
def _kind(op: Op, *forms: Any) -> tuple[Any, Any]:
    """The code for arguments of these forms, and the class of the result if that can be packed."""
    meets_float = not {float, np.float64, np.ndarray}.isdisjoint(forms)
    examples = [1 if form is int and meets_float else _EXAMPLES.get(form) for form in forms]
    is_row = type(op) is Elementwise and op.is_listed
    if not is_row or any(x is None for x in examples):
        return None, None
    code = _code(op, *(bool if form in (bool, np.bool_) else float for form in forms))
    if code is None and op.kind is not Kind.COPY:
        return None, None
    result = op.compute(examples, {"dtype": FLOAT64} if op is elementwise.astype else {})
    own = type(_plain(examples[0])) if code is None else KINDS[code].form
    return code, _PACKED.get(_form(result)) if type(_plain(result)) is own else None


class Packer:
    """The lines of one trace. Their stand-ins hold a line's number, and no example."""

    def __init__(self, tracer: Any) -> None:
        self.tracer = tracer
        self.serving: Any = False  # the tracer, while it packs
        self._paused_until = 0
        self._codes, self._sources = bytearray(), array("i")
        self._stretches: list[Step] = []
        self._starts = [0]
        self._numbers: list[Step] = []  # those that the open stretch reads
        self._places: dict[Any, int] = {}  # theirs, by step or by constant
        self._recent: dict[Any, int] = {}

    def record(self, op: Op, args: Sequence[Any], params: Params = NO_PARAMS) -> Any:
        """The stand-in for a line, or None if this must be a step of its own."""
        if len(self.tracer.steps) < self._paused_until:
            return None
        if params and (op is not elementwise.astype or params["dtype"] != FLOAT64):
            return None
        code, kind = _kind(op, *map(_form, args))
        # What does not vary stays a step, since a branch may yet ask to have it fixed.
        if kind is None or not any(map(self.tracer.varies, args)):
            return None
        if code is None and not isinstance(args[0], Packed):  # a copy is its source's own line
            return None
        live = kind()
        live.packer, live.line = self, args[0].line if code is None else self._line(code, args)
        return live

    def _line(self, code: int, args: Sequence[Any]) -> int:
        if (key := (code, *map(self._place, args))) not in self._recent:
            if len(self._recent) > _MOST_REMEMBERED:
                self._recent.clear()
            self._recent[key] = len(self._codes)
            self._codes.append(code)
            self._sources.extend(key[1:])
            self.serving, self.tracer.examples.has_gaps = self.tracer, True
        return self._recent[key]

    def on_floats(self, code: int, x: Any, y: Any) -> Any:
        """`record`, for one float or two, of which one is packed: that is most of a long graph."""
        a = x.line if type(x) is PackedFloat and x.packer is self else self._place(x)
        if y is None:
            self._sources.append(a)
        else:
            b = y.line if type(y) is PackedFloat and y.packer is self else self._place(y)
            self._sources.append(a)
            self._sources.append(b)
        live = PackedFloat()
        live.packer = self
        live.line = len(self._codes)
        self._codes.append(code)
        return live

    def on_values(self, op: Op, x: Any, y: Any = None) -> ScalarNode | None:
        """The same for the engine's `record`, where the floats are in `Value`s, or are bare."""
        now, code = mode(), _ON_FLOATS.get(op)
        if code is None or now.tracer is not self.serving or now.numpys or not now.grad:
            return None
        # A packed float tells whose its `Value` is, which therefore needs no adopting.
        a = x._node if type(x) is Value and type(x._node.data) is PackedFloat else self._node(x)
        inputs: Any
        if y is None:
            b, second, inputs = a, None, (a,)
        else:
            b = y._node if type(y) is Value and type(y._node.data) is PackedFloat else self._node(y)
            second, inputs = b and b.data, (a, b)
        if not (a and b and (a.requires_grad or b.requires_grad)):
            return None
        if type(a.data) is PackedFloat or type(second) is PackedFloat:
            return ScalarNode(self.on_floats(code, a.data, second), True, op, inputs)
        data = self.record(op, [node.data for node in inputs])
        return None if data is None else ScalarNode(data, True, op, inputs)

    def _node(self, x: Any) -> Any:
        if type(x) is Value:
            return self.tracer.local(x)._node
        return ScalarNode(float(x), False, CONSTANT) if type(x) in PYTHON_NUMBERS else None

    def _place(self, x: Any) -> int:
        if isinstance(x, Packed) and x.packer is self:
            return x.line
        x = float(x) if type(x) is int else x
        key = x if type(x) is float and x else self.tracer.step_of(x)  # 0.0 equals −0.0
        if (place := self._places.get(key)) is None:
            self._numbers.append(self.tracer.step_of(x))
            place = self._places[key] = -len(self._numbers)
        return place

    def step_of(self, live: Any) -> Any:
        if live.line >= self._starts[-1]:
            self._cut()
        i, steps, x = bisect_right(self._starts, live.line) - 1, self.tracer.steps, live.example
        step = steps.part(self._stretches[i], live.line - self._starts[i], _plain(x))
        if type(x) not in PYTHON_NUMBERS:
            step = steps.pure(elementwise.astype, np.array(x), (step,), {"dtype": x.dtype})
        if isinstance(x, np.generic):
            step = steps.pure(shapes.index, x, (step,), {"key": ()})
        return step

    def _cut(self) -> None:
        starts, start, end = self._starts, self._starts[-1], len(self._codes)
        sources = np.asarray(self._sources)
        is_earlier = (sources >= 0) & (sources < start)
        earlier, places = np.unique(sources[is_earlier], return_inverse=True)
        sources[sources >= start] -= start
        sources[is_earlier] = end - start + places
        args, taken = [], []
        while len(earlier):
            i = bisect_right(starts, earlier[0]) - 1
            lines, earlier = np.split(earlier, [earlier.searchsorted(starts[i + 1])])
            args.append(self._stretches[i])
            taken.append(lines - starts[i])
        params = {"lines": Lines(np.asarray(self._codes[start:]), sources, taken)}
        step = self.tracer.steps.fresh(STRETCH, (), (*args, *self._numbers[::-1]), params)
        self._stretches.append(step)
        starts.append(end)
        if end - start < _SHORTEST:
            self.serving, self._paused_until = False, len(self.tracer.steps) + _PAUSE
        self._sources, self._numbers, self._places, self._recent = array("i"), [], {}, {}


class Packed(Live):
    __slots__ = ("line", "packer")
    line: int
    packer: Packer
    tracer = property(lambda self: self.packer.tracer)
    step = property(lambda self: self.packer.step_of(self))

    def _move_to(self, result: Any) -> None:
        self.line = self.packer._line(_ON_FLOATS[elementwise.multiply], (result, 1.0))


def _operator(op: Op) -> Callable[[Any, Any], Any]:
    general, code = operator_for(op), _ON_FLOATS[op]

    def method(x: Any, y: Any) -> Any:
        is_quick = y.__class__ is float and mode().tracer is x.packer.serving
        return x.packer.on_floats(code, x, y) if is_quick else general(x, y)

    return method


def _negated(x: Any) -> Any:
    is_quick = mode().tracer is x.packer.serving
    return x.packer.on_floats(_NEGATIVE, x, None) if is_quick else Live.__neg__(x)


_PACKED: dict[Any, Any] = {
    form: type("Live", (class_for(form, Packed),), {"__slots__": (), "example": example})
    for form, example in _EXAMPLES.items()
}
PackedFloat = _PACKED[float]
_ON_FLOATS: dict[Op, Any] = {
    op: _kind(op, *[float] * len(op.rules))[0]
    for op in TABLE.values()
    if op.rules and all(op.rules) and op is not elementwise.power  # a square becomes a product
    if getattr(op.forward, "__module__", None) != special.__name__  # which would load SciPy
}
# These never raise in Python, so they need not ask whether an `except` waits.
_NEGATIVE, PackedFloat.__neg__ = _ON_FLOATS[elementwise.negative], _negated
PackedFloat.__add__ = PackedFloat.__iadd__ = _operator(elementwise.add)
PackedFloat.__mul__ = PackedFloat.__rmul__ = _operator(elementwise.multiply)
PackedFloat.__sub__ = _operator(elementwise.subtract)
