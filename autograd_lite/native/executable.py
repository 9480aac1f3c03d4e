"""A program as machine code, with the memory and the tables that it runs on."""

import functools
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ..engine.ownership import unshared
from ..ops import Kind
from ..tracing import Step
from ..tracing.plan import Plan, Results, Values
from ..transforms.loops import LOOP, is_small
from ..transforms.scanning.running import run_with
from . import machine
from .builder import Task
from .driver import ALIGNED, C_CONTIGUOUS, OWNS_DATA, WRITEABLE, Job, Layout, driver, nested_driver
from .entry import MAY_READ_SLOTS, builtin, entry, route
from .host import Array, Memory, Stage, calls_blas
from .rounds import Rounds
from .schedule import Call, Schedule, Shared, schedule_of
from .sharing import ROW_WORDS, Orders, sharer
from .state import Places, Room, fitting_copy, is_large, whole_call
from .straight import straight_kernel
from .team import NOBODY, TEAM, Team, own_memory

_GAP = [0] * ROW_WORDS  # keeps what threads write in different cache lines
_BRIEF = 2**21  # units of `_work`: under a millisecond, which other threads can wait


class Executable:
    """One caller at a time. State is updated in place unless somebody else holds its array."""

    def __init__(self, plan: Plan, team: Team = TEAM, schedule: Schedule | None = None) -> None:
        schedule = schedule or Schedule(plan)
        by_numpy = [x.how for x in schedule.stages if type(x) is Task and x.kind is Step]
        # BLAS's threads spin long after a call, and ours would have to fight them for the cores.
        self._team = NOBODY if any(map(calls_blas, by_numpy)) else team
        self._shares = False
        lowered, self._target = schedule.lowered, machine.host()
        self._alive: list[Any] = []  # all that native code has an address of
        self._enter = entry(self._target)

        self._memory = Memory(schedule.arena)
        registers, numbers = self._memory.bytes.data, struct.Struct(f"{len(plan.numbers)}d")
        self._pack = functools.partial(numbers.pack_into, registers, 0)
        self._new_numbers = registers[: 8 * len(plan.new_numbers)].cast("d")
        self._number_results = np.zeros(len(plan.number_results))

        buffers = (*lowered.inputs, *lowered.results, lowered.number_results)
        self._layouts = [(b.shape, np.dtype(b.dtype.char)) for b in buffers]
        self._fresh = self._layouts[len(lowered.inputs) : -1]
        self._state_count = len(plan.state)
        self._layout_table = self._words(list(map(self._demands, range(len(self._layouts)))))
        self._number_count, self._own = len(plan.numbers), self._address(own_memory())
        self._is_brief = sum(map(_work, plan.steps)) < _BRIEF
        self._finished: Results | None = None
        self._only = schedule.stages[0] if len(schedule.stages) == 1 else None

        # Each stretch of calls is a job. One always comes first, since it checks the arrays.
        stretches: list[Any] = [[]]
        for stage in map(self._prepared, schedule.stages):
            if type(stage) is Call and type(stretches[-1]) is list:
                stretches[-1].append(stage)
            else:
                stretches.append([stage] if type(stage) is Call else stage)
        self._stages: list[Any] = []  # a job's address and its checks, or a function
        for stretch in stretches:
            self._steps_done = memoryview(bytearray(1))  # only the last stage can write state
            if type(stretch) is list:
                orders = np.array(job := self._job(stretch), np.int64)
                self._steps_done = orders[-1:].data
                stretch = self._address(orders), [call.check for call in stretch]
            self._stages.append(stretch)
        self._round = job if len(stretches) == 1 else None  # the whole, which a loop can repeat

    def _demands(self, position: int) -> Layout:
        (shape, dtype), flags, owner = self._layouts[position], C_CONTIGUOUS | ALIGNED, 0
        if position < self._state_count:
            owner = id(Room) if is_large(shape, dtype) else 0
            flags |= WRITEABLE if owner else WRITEABLE | OWNS_DATA
        return Layout(id(dtype), flags, len(shape), self._words(shape), owner)

    def _address(self, array: Array) -> int:
        self._alive.append(array)
        return array.ctypes.data

    def _words(self, numbers: Any) -> int:
        return self._address(np.array(numbers, np.int64))

    def _pair(self, call: Call) -> tuple[int, int]:
        code, sizes = machine.build(call.kernel, self._target)
        self._alive.append(code)
        table = np.append(call.table, sizes) if sizes else call.table
        return code.address, self._address(table)

    def _job(self, calls: Sequence[Call]) -> Job:
        pairs = list(map(self._pair, calls))
        arrays = len(self._layouts)
        standstill = self._words([0] * arrays)
        bases = self._words([self._own, self._memory.bytes.ctypes.data, *[0] * arrays, *_GAP]) + 8
        return Job(arrays, self._layout_table, bases, self._words(pairs), len(pairs), 1, standstill)

    def _prepared(self, work: Call | Shared | Task) -> Any:
        """A call of a kernel, or a function for Python to call."""
        if isinstance(work, Call):
            return work
        if isinstance(work, Shared):
            return self._shared(work)
        if work.kind is Rounds:
            return self._loop(work)
        return self._memory.stage(work.how, work.operands, work.target)

    def _shared(self, work: Shared) -> Call:
        self._shares = self._team is not NOBODY
        sizes = len(work.pieces), len(work.pieces[0]), work.nanoseconds
        orders = Orders(self._team.address, *sizes)
        words = [word for piece in work.pieces for call in piece for word in self._pair(call)]
        return Call(sharer, np.array([*orders, *words], np.int64))

    def _loop(self, task: Task) -> Call | Stage:
        rounds: Rounds = task.how
        plan, params, (views, advances) = rounds.plan(), rounds.step.params, rounds.arrays()
        places = np.array([view.place() for view in views], np.int64).ravel()
        length = params["length"]
        if is_small(params["body"]) and (kernel := straight_kernel(plan, length, advances)):
            return Call(kernel, places, task)
        self._alive.append(body := Executable(plan, self._team, schedule_of(rounds)))
        self._shares |= body._shares
        if body._round is None:
            return functools.partial(_loop_in_python, body.run, rounds, self._memory)

        def all_rounds(job: Job) -> Call:
            job = job._replace(arrays=len(views), steps=length, advances=self._words(advances))
            return Call(nested_driver, np.array([*job, *places, *_GAP], np.int64), task)

        if not isinstance(shared := body._only, Shared):
            return all_rounds(body._round)
        # No piece depends on another, so each can go through all the rounds by itself.
        pieces = [[all_rounds(body._job(piece))] for piece in shared.pieces]
        return self._shared(Shared(pieces, length * shared.nanoseconds))

    def _begin(self, state: Values, numbers: Values) -> Values:
        """Gives the state that may be overwritten."""
        if self._shares:
            self._team.start()
        self._pack(*numbers)
        self._finished, self._steps_done[0] = None, 0
        return unshared(state, fitting_copy)

    def _numbers(self, results: Array) -> list[float]:
        return self._new_numbers.tolist() + results.tolist()  # type: ignore[no-any-return]

    def run(self, state: Values, arrays: Values, numbers: Values) -> Results:
        state = self._begin(state, numbers)
        fresh = list(itertools.starmap(np.empty, self._fresh))
        everything = (*state, *arrays, *fresh, self._number_results)
        try:
            for stage in self._stages:
                if type(stage) is not tuple:
                    stage(everything)
                    continue
                while status := self._enter(everything, stage[0]):
                    if status > 0:
                        self._complain(stage[1][status - 1], everything)
                    everything = self._refitted(everything, -status - 1)
                    state = everything[: len(state)]
            return state, fresh, self._numbers(self._number_results)
        except BaseException:
            if self._steps_done[0]:
                self._finished = state, fresh, self._numbers(self._number_results)
            raise

    def in_place(self, inputs: Sequence[Any], births: Sequence[Any], others: Any) -> Any:
        """What builds a `whole_call` from its `guards`, if the program is brief and all native.

        Each of the plan's `inputs`, and each birth number to renew, is where three things say: the
        position of an argument or −1, the object there or an example of it, and a list of slots.
        The last arguments are the arrays for the results.
        """
        arrays, places = len(inputs) - self._number_count, [*inputs, *births]
        first = 1 + max([0, *(position for position, _, _ in places)])
        results = [(first + i, None, ()) for i in range(len(self._fresh))]
        places[arrays:arrays] = *results, (-1, self._number_results, ())
        routes: list[Any] = [route(thing, names) for _, thing, names in places]
        if self._round is None or None in routes or not (self._is_brief and MAY_READ_SLOTS):
            return None
        orders = Places(
            *(self._state_count, len(self._layouts), len(self._new_numbers), self._number_count),
            len(births),
            self._words([(x[0], id(x[1]), *y) for x, y in zip(places, routes, strict=True)]),
            len(self._number_results),
            *self._pair(Call(driver, np.array(self._round, np.int64))),
            *(self._words([0] * len(self._layouts)), self._memory.bytes.ctypes.data),
            id(others),
        )
        alive, start = (self, others, [x[1] for x in places if x[0] < 0]), self._team.start

        def built(guards: Any) -> Any:
            call = builtin(whole_call, orders._replace(guards=id(guards)), guards, alive)
            return (lambda *args: start() or call(*args)) if self._shares else call

        return built

    def finished(self) -> Results | None:
        """What the latest `run` would have returned, if it raised with its state already written.

        Ctrl-C does that, since it takes effect when native code returns. The answer is given once.
        """
        results, self._finished = self._finished, None
        return results

    def _complain(self, check: Task, arrays: Values) -> NoReturn:
        if check.kind is Rounds:  # NumPy takes it from the start, and raises where it fails
            self._memory.stage(check.how.step, check.how.args, check.target)(arrays)
        else:
            check.how.complain(self._memory.array(check.target, arrays))
        raise IndexError("An index array was changed by another thread while it was in use.")

    def _refitted(self, arrays: tuple[Array, ...], position: int) -> tuple[Array, ...]:
        """`arrays`, with a copy of one whose memory does not suit native code."""
        array, (shape, dtype) = arrays[position], self._layouts[position]
        if array.shape != shape or array.dtype.newbyteorder("=") != dtype:
            raise ValueError(
                f"A node's array was changed in place to {array.dtype} of shape {array.shape}, "
                f"from {dtype} of shape {shape}. Make a new Tensor instead."
            )
        return (*arrays[:position], fitting_copy(array, dtype), *arrays[position + 1 :])

    def scanner(self, rows: Values, xs: Values, stacks: list[Array]) -> Any:
        """A `run` that is a loop: the `rows` among its arrays move along `xs`, as the results do.

        It stops before a round that fails, and puts the results of those before into `stacks`.
        """
        job, length = self._round, min(map(len, xs))
        if job is None or not all(type(row) is np.ndarray for row in rows):
            return None

        def run(state: Values, arrays: Values, numbers: Values) -> Results:
            state = self._begin(state, numbers)
            layouts = (*self._fresh, self._layouts[-1])
            ys = [np.zeros((length, *shape), dtype) for shape, dtype in layouts]
            firsts = [y[0, ...] for y in ys]
            moving = zip((*rows, *firsts), (*xs, *ys), strict=True)
            strides = {id(first): stack.strides[0] for first, stack in moving}
            everything = (*state, *arrays, *firsts)
            advances = np.array([strides.get(id(x), 0) for x in everything], np.int64)
            orders = np.array(job._replace(steps=length, advances=advances.ctypes.data), np.int64)

            def outcome() -> Results:
                return state, firsts, self._numbers(firsts[-1])

            try:
                self._enter(everything, orders.ctypes.data)
                stacks.extend(y[: orders[-1]] for y in (*ys[:-1], *ys[-1].T))
                return outcome()
            except BaseException:
                self._finished = outcome() if orders[-1] else None
                raise

        return run


def _work(step: Step) -> float:
    terms = step.args[0].shape[-1] if step.op.kind is Kind.PRODUCT and step.args[0].shape else 0
    return _BRIEF if step.op is LOOP else math.prod(step.shape) * (1 + terms / 16)


def _loop_in_python(
    run: Callable[..., Results], rounds: Rounds, memory: Memory, arrays: Values
) -> None:
    """The loop for a body that needs NumPy for some of its steps."""
    carried = rounds.step.params["carried"]

    def advance(operands: Values) -> Values:
        state, results, _ = run(tuple(operands[:carried]), operands[carried:], ())
        return [*state, *results]

    args = [memory.array(view, arrays) for view in rounds.args]
    for view, x in zip(rounds.results, run_with(advance, args, **rounds.step.params), strict=True):
        memory.array(view, arrays)[...] = x
