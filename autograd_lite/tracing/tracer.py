"""Turn the operations on live data into steps, and what comes from outside into inputs."""

from __future__ import annotations

import copy
import operator
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from .. import objects
from ..engine.modes import mode, paused, switched
from ..engine.operands import xp
from ..engine.ownership import read_only
from ..engine.plain import as_float
from ..engine.state import Cell
from ..engine.tensors import Tensor
from ..engine.variable import Variable, node_of
from ..errors import JitError, located, user_frame, user_place, warn
from ..ops import Elementwise, Kind, Op, effects, shapes
from ..ops.table import PYTHON_NUMBERS, Params, quietly
from .advice import rewrite_here
from .draws import DRAW, OPERAND
from .examples import Examples, numbers_of
from .frames import is_only_shown, may_be_caught
from .live import Live, example_of, stand_in_for
from .merging import Steps
from .program import INPUT, Step
from .reach.names import CATCHES
from .reach.repeats import current_survey, note_use
from .reach.survey import Stranger, Survey, Unwatchable

_WHOLE_NUMBERS = frozenset({int, bool})
_LONG_LOOP = 1000
_warned: set[Any] = set()


class Borrowed(NamedTuple):
    """A `Value`, `Tensor` or `Cell` from outside, and what takes its place.

    The stand-in began with the node or cell `own`, whose data was the input `step`. `before` has
    those of its other fields that are watched, as they began.
    """

    real: Any
    stand_in: Any
    own: Any
    step: Step
    before: dict[str, Any]

    def was_assigned(self) -> bool:
        """Whether items of a tensor were assigned, directly or through a view."""
        alias = self.stand_in._alias if isinstance(self.stand_in, Tensor) else None
        return alias is not None and alias.memory.version > 0

    def was_changed(self) -> bool:
        if getattr(self.own.data, "step", None) is not self.step or self.own.data.viewed:
            return True
        fields = self.before.items()
        return self.was_assigned() or any(getattr(self.own, key) is not x for key, x in fields)


def open_tracers() -> list[Tracer]:
    """The one that records now, if any, and those around it."""
    tracer: Any = mode().tracer
    return [] if tracer is None else [tracer, *tracer.around]


def refusal(reason: str, line: str | None = None) -> JitError:
    """The error for what a program could not repeat."""
    error = JitError(f"{reason}\n  at {line}" if line else located(reason))
    if isinstance(tracer := mode().tracer, Tracer):
        tracer.refusals.append(str(error))  # in case the function catches it
    return error


def giving_up(what: str, kind: type[Unwatchable] = Unwatchable) -> Unwatchable:
    """The signal that the traced function must run as it is, because of `what`."""
    signal = kind(what)
    if isinstance(tracer := mode().tracer, Tracer):
        tracer.trouble = signal  # in case the function catches it
    return signal


@contextmanager
def unless_unwatchable(name: str, calls: int) -> Iterator[None]:
    """Leave the block at that signal, unless an enclosing trace is given up too.

    The transform `name` then makes so many `calls`, and says why if that may surprise.
    """
    try:
        yield
    except Unwatchable as trouble:
        if any(tracer.trouble for tracer in open_tracers()):
            raise
        case = user_place(), str(trouble)
        if isinstance(trouble, Stranger) and calls >= _LONG_LOOP and case not in _warned:
            _warned.add(case)
            warn(
                f"{name} calls its function {calls:,} times, which is slow, since it cannot watch "
                f"{trouble}. Use it outside the function, and pass the numbers that it gives."
            )


class Tracer:
    """Operations on constants alone never get here: they just run. `name` is for messages."""

    refusal = staticmethod(refusal)

    def __init__(self, name: str) -> None:
        self.name = name
        self.outer: Any = mode().tracer
        self.around = open_tracers()
        self.steps = Steps()
        self.examples: Examples = Examples(getattr(self.outer, "examples", None))
        self.refusals: list[str] = []
        self.trouble: Unwatchable | None = None
        self.borrowed: dict[int, Borrowed] = {}  # by the `id` of the real one
        self.enclosed: dict[Step, Step] = {}  # the inputs for the outer traces' steps
        self.fixable: set[Step] = set()  # the inputs whose numbers may be read
        # Whether some examples come of a sketch, and so say nothing about this call's numbers.
        self.is_sketching: bool = getattr(self.outer, "is_sketching", False)
        # Of all that the function reaches. There is one only if it can also be run as it is.
        self.survey: Survey | None = current_survey() or getattr(self.outer, "survey", None)
        self.stand_ins: dict[Step, Live] = {}  # of the inputs. `+=` moves one on to another step.
        self._caller = user_frame()
        self._thread: int | None = threading.get_ident()
        self._own: dict[int, ref[Any]] = {}  # weakly, so that a graph can go once it is swept

    def raise_what_was_caught(self) -> None:
        if self.trouble is not None:
            raise self.trouble
        if self.refusals:
            raise JitError(self.refusals[0])

    def close(self) -> None:
        self._thread, self._own, self.borrowed, self.enclosed = None, {}, {}, {}
        self.steps, self.examples, self.stand_ins = Steps(), Examples(), {}
        self.survey = self._caller = None

    def check_uncaught(self) -> None:
        """A program has no `except`, and gives NaN for many of Python's and NumPy's errors."""
        habits = self.survey.habits if self.survey else set()
        if CATCHES in habits and may_be_caught(self._caller, habits):
            raise giving_up(
                "an error, as of a division by 0 or a singular matrix, in a `try` or `with`",
                Stranger,
            )

    def check_only_shown(self) -> None:
        """A stand-in's text is not that of its numbers, so nothing may depend on it."""
        if self.survey and not is_only_shown(self._caller):
            raise giving_up("text that is made from live numbers", Stranger)

    def input(self, data: Any) -> Live:
        """A stand-in for a number or an array that may be another one in each call."""
        if isinstance(data, Live) and data.tracer not in self.around:
            raise data.tracer._escaped()
        example = example_of(data)
        self.examples.keep(step := Step(INPUT, example), data)
        self.stand_ins[step] = stand_in_for(self, step, example)
        return self.stand_ins[step]

    def shared_input(self, data: Any) -> Live:
        """The same for a plain array that the caller has too, which may therefore not change."""
        (live := self.input(data)).shared = True
        return live

    def read_only(self, data: Any) -> Any:
        """The same numbers, for the user to keep where a write would be lost."""
        if not isinstance(data, Live):
            return read_only(data)
        (live := xp.copy(data)).shared = True
        return live

    def stand_in(self, real: Variable | Cell) -> Borrowed:
        """A leaf or a cell like `real`, around a new input."""
        with switched(tracer=self.outer):
            data = real.get() if isinstance(real, Cell) else (node := node_of(real)).data
        live = self.input(data)
        own: Any
        stand_in: Any
        if isinstance(real, Cell):
            stand_in = own = object.__new__(Cell)
            own.data = live
        else:
            stand_in = real._holding(live, node.requires_grad)
            own = stand_in._settled()
            own.label = node.label
            if isinstance(real, Tensor):
                stand_in._is_array = real._is_array
            if hasattr(real, "__dict__"):
                stand_in.__dict__ = real.__dict__
        self.adopt(stand_in)
        return Borrowed(real, stand_in, own, live.step, {})

    def local(self, holder: Any) -> Any:
        own = self._own.get(id(holder))
        return holder if own is not None and own() is holder else self._borrow(holder)

    def _borrow(self, real: Any) -> Any:
        if id(real) not in self.borrowed:
            self.borrowed[id(real)] = borrowed = self.stand_in(real)
            if not isinstance(real, Cell):
                with switched(tracer=self.outer):
                    borrowed.own.grad = borrowed.before["grad"] = node_of(real).grad
        return self.borrowed[id(real)].stand_in

    def adopt(self, holder: Any) -> None:
        self._own[id(holder)] = ref(holder)

    def is_sure_of(self, condition: Any) -> bool:
        return False

    def may_hope(self) -> bool:
        return False

    def watch(self, thing: Any) -> Any:
        note_use(thing)
        return thing if self.outer is None else self.outer.watch(thing)

    def uniform(self, generator: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        return self.draw(generator, "random", (shape, dtype), {})

    def draw(self, generator: Any, method: str, args: Any, options: dict[str, Any]) -> Any:
        """`generator.method(*args, **options)`, drawn anew each time that the program runs."""
        generator = getattr(generator, "real", generator)  # it may be a stand-in
        self.check_uncaught()
        given = objects.leaves((args, options))
        live = [x for x in given if isinstance(x, Live)]
        if "out" in options or any(isinstance(x, Variable) for x in given):
            raise giving_up(f"this use of {method}")
        call = objects.rebuild(
            (args, options), (OPERAND if isinstance(x, Live) else copy.copy(x) for x in given)
        )
        params = {"generator": generator, "method": method, "call": call}
        spare = params | {"generator": copy.deepcopy(generator)}
        example = DRAW.compute(list(map(numbers_of, live)), spare)
        is_numeric = isinstance(example, np.ndarray | np.generic | int | float)
        if not is_numeric or np.asarray(example).dtype.kind not in "biuf":
            raise giving_up(f"a draw by {method} of other things than numbers")
        step = self.steps.fresh(DRAW, example, tuple(map(self.step_of, live)), params)
        self.examples.keep(step, example)
        return stand_in_for(self, step, example)

    def record(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        if op is shapes.index:
            args = [args[0], *map(self._with_known_shape, args[1:])]
        sources, examples = [], []
        for x in args:
            if not isinstance(x, Live):
                sources.append(self.steps.constant(x))
                examples.append(x)
            else:
                sources.append(x.step if x.tracer is self and not x.viewed else self.step_of(x))
                examples.append(x.example)
            if type(examples[-1]) in _WHOLE_NUMBERS and (floats := _as_floats(op, args)):
                return self.record(op, floats, params)
        step, example = self._step_and_example(op, tuple(sources), args, examples, params)
        if step.form is tuple:
            parts = (self.steps.part(step, index, x) for index, x in enumerate(example))
            return tuple(stand_in_for(self, *pair) for pair in zip(parts, example, strict=True))
        live: Any = stand_in_for(self, step, example)
        if type(example) is not np.ndarray:
            return live
        is_view = example.base is not None or example is examples[0]
        is_of_an_array = len(args) == 1 and type(examples[0]) is np.ndarray
        if is_view and is_of_an_array and type(op) is not Elementwise:
            live.shared, live.viewed = True, args[0].viewed or (args[0], args[0].step)
        self.examples.add(live)
        return live

    def _step_and_example(
        self, op: Op, sources: tuple[Step, ...], args: Any, examples: list[Any], params: Params
    ) -> tuple[Step, Any]:
        if sketch := getattr(op, "sketch", None):
            with paused():
                example = quietly(sketch, *examples, **params)
            self.is_sketching = True
        elif op is effects.require and (self.is_sketching or self.steps.holds(op, sources, params)):
            example = True
        elif op.is_pure:
            try:
                example = op.compute(examples, params)
            except Exception:
                if self.examples.are_true:
                    raise
                example = op.compute(list(map(numbers_of, args)), params)  # zeros may be the cause
            return self.steps.pure(op, example, sources, params), example
        else:
            op = self.runnable(op)
            with paused():
                example = op.compute(list(map(numbers_of, args)), params)
        step = (self.steps.pure if op.is_pure else self.steps.fresh)(op, example, sources, params)
        self.examples.keep(step, example)
        return step, example

    def on_values(self, op: Op, x: Any, y: Any = None) -> Any:
        """The node that the engine's `record` would make, if there is a shorter way to it."""

    def runnable(self, op: Op) -> Op:
        """What the program keeps for an operation that holds a user's code."""
        return op if self.outer is None else self.outer.runnable(op)

    def untraced(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        """Code that is run and not traced, as an optimizer's `init_state` is, gets numbers."""
        if self._thread != threading.get_ident():
            raise self._escaped()
        return op.compute(list(map(numbers_of, args)), params)

    def step_of(self, x: Any) -> Step:
        """The step behind live data, or a constant step for plain data."""
        if not isinstance(x, Live):
            return self.steps.constant(x)
        if x.viewed and (x.viewed[0].step is not x.viewed[1] or x.viewed[0].viewed):
            raise refusal(
                f"{self.name} cannot use a view of an array that was changed in place since, "
                "nor an array that was changed through a view such as .T or reshape gives. "
                "Write `a = a + b` in place of `a += b`, or index the array itself."
            )
        if x.tracer is self:
            return x.step  # type: ignore[no-any-return]
        if x.step not in self.enclosed:
            self.enclosed[x.step] = self.input(x).step
            self.fixable.add(self.enclosed[x.step])
        return self.enclosed[x.step]

    def concrete(self, live: Live, reason: str | None = None) -> Any:
        """The numbers of `live`, if they can be fixed for every call of the program."""
        if self._thread != threading.get_ident():
            raise self._escaped()
        if mode().tracer is not None and not self.fixes(self.step_of(live)):
            raise refusal(
                reason
                or f"{self.name} cannot read the numbers of a value that changes from call to "
                f"call, nor branch on them.{rewrite_here()} In general, choose with "
                "ag.where(condition, a, b), compute with ag or NumPy functions, fill ag.zeros in "
                "place of np.zeros, or return the value and read it outside."
            )
        if not isinstance(numbers := numbers_of(live), np.ndarray):
            return numbers
        numbers = numbers.copy("K")
        numbers.flags.writeable = not live.shared  # a write would not reach the real array
        return numbers

    def fixes(self, step: Step) -> bool:
        """Fix the inputs that `step` is computed from, if every one of them can be."""
        seen, stack = {step}, [step]
        while stack:
            if not (found := stack.pop()).op.is_pure or getattr(found.op, "sketch", None):
                return False
            stack += (new := set(found.args) - seen)
            seen |= new
        return self._fix_inputs([step for step in seen if step.op is INPUT])

    def _fix_inputs(self, inputs: list[Step]) -> bool:
        outer = [x for x in map(self.examples.given.get, inputs) if isinstance(x, Live)]
        return self.fixable.issuperset(inputs) and all(x.tracer.fixes(x.step) for x in outer)

    def _with_known_shape(self, indices: Any) -> Any:
        if not isinstance(indices, Live) or np.result_type(indices).kind != "b":
            return indices
        reason = (
            f"{self.name} cannot index with a boolean mask, because the result's shape would "
            "depend on the data. Keep the shape with ag.where(mask, x, 0.0), or pass integers."
        )
        return indices.tracer.concrete(indices, reason)

    def _escaped(self) -> Exception:
        return refusal(
            f"This value was kept from inside {self.name}, or passed to another thread there, but "
            "it only stood for numbers. Return it from that function, and use the result."
        )


def _as_floats(op: Op, args: Sequence[Any]) -> list[Any] | None:
    """`args` with floats for Python's integers and booleans, if those meet a float.

    The result then has one type, whichever argument a choice falls on.
    """
    kinds = {x.__class__ for i, x in enumerate(args) if op.has_rule(i)}
    if type(op) is not Elementwise or not {float} < kinds <= PYTHON_NUMBERS:
        return None
    chooses = op.kind in (Kind.SELECT, Kind.EXTREME)
    floats = [
        as_float(x) if op.has_rule(i) and (chooses or not isinstance(x, Live)) else x
        for i, x in enumerate(args)
    ]
    return None if all(map(operator.is_, floats, args)) else floats
