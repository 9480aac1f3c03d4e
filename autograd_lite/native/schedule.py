"""From groups to a list of kernel calls, with every buffer in its place."""

import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..tracing.plan import Plan
from ..tracing.program import Step
from ..transforms.scanning.repeats import once_for
from . import machine, pieces
from .arithmetic import Operation, copying
from .builder import Scalar, Task
from .fusion import Group, fuse
from .gathers import Check
from .ir import BYTE
from .lowering import Lowering
from .memory import ARENA, OWN, Arena, Buffer
from .pieces import OWN_BYTES
from .products import SCRATCH_BYTES
from .rewrites import improved
from .rounds import Rounds
from .runs import Member, Run, in_runs, worth_sharing
from .tape import Tape


class Call(NamedTuple):
    """A kernel with its table, and with the task as its `check` if it can fail."""

    kernel: machine.Kernel
    table: np.ndarray[Any, Any]
    check: Task | None = None


class Shared(NamedTuple):
    """Pieces that may run at once. Each is as many calls, none of which can fail."""

    pieces: Sequence[Sequence[Call]]
    nanoseconds: int


class Schedule:
    """`stages` run in order. The arena starts with the numbers that go in."""

    def __init__(self, plan: Plan) -> None:
        self.lowered = lowered = Lowering(plan)
        self.arena, self._tape = Arena(), Tape()
        self.stages: list[Call | Shared | Task] = []
        for register in lowered.numbers:
            self.arena.place(register)

        pinned = {*lowered.numbers, *lowered.results, lowered.number_results, *lowered.new_state}
        pinned.update(view.buffer for view in lowered.new_numbers)
        groups, last = self._in_place(fuse(improved(lowered.tasks, pinned), pinned), pinned)
        for new, old in zip(lowered.new_numbers, lowered.numbers, strict=False):
            last.append(Task(Scalar(), [new], old.whole()))
        runs = in_runs(groups + fuse(last, {*lowered.inputs, *lowered.numbers}))
        self._add_all(runs, {x.home for x in pinned})
        calls = [x for x in self.stages if type(x) is Call]
        calls += (y for x in self.stages if type(x) is Shared for piece in x.pieces for y in piece)
        self._code = machine.build_ahead((x.kernel for x in calls), machine.host())

    def _in_place(self, groups: list[Group], pinned: set[Buffer]) -> tuple[list[Group], list[Task]]:
        """Let buffers take over the room of others that end there, where that is safe.

        Gives the groups that are still needed, and the copies for the state that had to wait.
        """
        uses = [(buffer, i) for i, group in enumerate(groups) for buffer in group.buffers()]
        first_use, last_use = dict(reversed(uses)), dict(uses)
        may_fail = (i for i, x in enumerate(groups) if x.tasks[0].kind in (Check, Step, Rounds))
        last_that_can_fail = max(may_fail, default=-1)
        copies: list[Task] = []
        for old, new in zip(self.lowered.inputs, self.lowered.new_state, strict=False):
            i, read = first_use.get(new, -1), last_use.get(old, -1)
            is_free = read < i or (read == i >= 0 and _is_pointwise(groups[i], old))
            if i > last_that_can_fail and is_free:
                new.take_over(old)
            elif 0 not in old.shape:
                copies.append(Task(copying(old.dtype), [new.whole()], old.whole()))

        needed = []
        for i, group in enumerate(groups):  # so that filling a table takes linear time
            if len(group.tasks) == 1 and (task := group.tasks[0]).is_copy():
                [source], target = task.operands, task.target
                old, new = source.buffer, target.buffer
                is_alike = source.is_whole() and target.is_whole() and old.dtype == new.dtype
                is_spare = last_use[old] == i and old not in pinned and old.value is None
                if is_alike and is_spare and first_use[new] == i and old.slot == new.slot == ARENA:
                    new.take_over(old)
                    continue
            needed.append(group)
        return needed, copies

    def _add_all(self, runs: Sequence[Run], pinned: Collection[Buffer]) -> None:
        last_use = {home: x for run in runs for x in run.members for home in x.homes}
        for home in pinned:
            last_use.pop(home, None)
        shared = worth_sharing(runs)
        for run in runs:
            # Pieces run at once, so the room of what ends in a shared run is free only after it.
            for members in [run.members] if run in shared else [[x] for x in run.members]:
                ends = {y: x for x in members for y in x.homes if last_use.get(y) is x}
                own = _own_places(run, ends) if run in shared else {}
                for buffer in (y for x in members for y in x.buffers if y.home not in own):
                    self.arena.place(buffer)
                self.stages.append(_in_pieces(run, own) if run in shared else self._stage(*members))
                for home in ends:
                    self.arena.release(home)

    def _stage(self, member: Member) -> Call | Task:
        group, task = member.group, member.group.tasks[0]
        if task.kind is Scalar:
            return Call(self._tape, self._tape.encode(group.tasks, group.kept, self.arena))
        if member.kernel is None:
            return task
        places = np.array([view.place() for view in member.views], np.int64)
        return Call(member.kernel, places, task if task.kind is Check else None)


def schedule_of(rounds: Rounds) -> Schedule:
    """That of a loop's body, which is the same at every length."""
    params = {**rounds.step.params, "length": 0}
    return once_for(params, lambda: Schedule(rounds.plan()), machine.host())


def _own_places(run: Run, ends: Mapping[Buffer, Member]) -> dict[Buffer, int]:
    """What begins and ends within the run needs room for one piece, in each thread's memory."""
    own, shares, seen = Arena(), {}, set[Buffer]()
    *_, start, end = run.bounds()  # no piece is longer than the last
    for member in run.members:
        for home in member.homes:
            is_new = home.offset is None and home.value is None and home not in seen
            if is_new and home in ends and run.passing(home):
                share = Buffer((home.nbytes // run.units * (end - start),), BYTE)
                if own.place_within(share, OWN_BYTES - SCRATCH_BYTES):
                    shares[home] = share
        seen.update(member.homes)
        for home in (x for x in member.homes if x in shares and ends[x] is member):
            own.release(shares[home])
    return {home: SCRATCH_BYTES + (share.offset or 0) for home, share in shares.items()}


def _in_pieces(run: Run, own: Mapping[Buffer, int]) -> Shared:
    spans, columns = list(itertools.pairwise(run.bounds())), []
    for member in run.members:
        rows, scale = [], member.size // run.units
        for view, access in zip(member.views, member.accesses, strict=True):
            width = view.dtype.itemsize
            if access.buffer in own:
                rows.append([(OWN, own[access.buffer] + view.start * width), (0, 0)])
            else:
                rows.append([view.place(), (0, scale * access.stride * width)])
        table, shift = np.array(rows, np.int64).swapaxes(0, 1).copy()
        resized: Any = functools.cache(functools.partial(pieces.resized, member.kernel, member.cut))
        columns.append([Call(resized(scale * (j - i)), table + i * shift) for i, j in spans])
    return Shared(list(zip(*columns, strict=True)), run.nanoseconds())


def _is_pointwise(group: Group, old: Buffer) -> bool:
    """Whether `group` reads each element of `old` only as it computes its results there."""
    are_maps = all(task.kind is Operation and task.target.is_whole() for task in group.tasks)
    return are_maps and old not in group.foreign
