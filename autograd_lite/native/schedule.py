"""From groups to a list of kernel calls, with every buffer in its place."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ..tracing.plan import Plan
from . import machine, tape
from .arithmetic import copying
from .calls import Call, Shared, in_pieces
from .fusion import Group, fuse
from .ir import BYTE, FLOAT64
from .lowering import Lowering
from .memory import ARENA, Arena, Buffer
from .pieces import OWN_BYTES
from .products import SCRATCH_BYTES, ProductKernel
from .rewrites import improved
from .runs import Member, Run, in_runs, worth_sharing
from .tasks import Check, Host, Loop, Map, Scalar, Task


class Schedule:
    """`stages` run in order. The arena starts with the numbers that go in."""

    def __init__(self, plan: Plan) -> None:
        self.lowered = lowered = Lowering(plan)
        self.arena = Arena()
        self.opcodes: dict[tape.Opcode, int] = {}
        self.stages: list[Call | Shared | Task] = []
        for register in lowered.numbers:
            self.arena.place(register)

        pinned = {*lowered.numbers, *lowered.results, lowered.number_results, *lowered.new_state}
        pinned.update(view.buffer for view in lowered.new_numbers)
        groups = fuse(improved(lowered.tasks, pinned), pinned)
        last = self._update_in_place(groups)
        for new, old in zip(lowered.new_numbers, lowered.numbers, strict=False):
            last.append(Scalar(copying(FLOAT64), [new], old.whole()))
        groups += fuse(last, {*lowered.inputs, *lowered.numbers})
        runs = in_runs(list(_without_copies(groups, pinned)))
        self._add_all(runs, {x.home for x in pinned})
        pieces = (x.pieces if type(x) is Shared else [[x]] for x in self.stages)
        calls = (x for group in pieces for piece in group for x in piece if type(x) is Call)
        self._code = machine.build_ahead((x.kernel for x in calls if x.kernel), machine.host())

    def _update_in_place(self, groups: Sequence[Group]) -> list[Task]:
        """Let new state overwrite the old where that is safe. Gives the copies for the rest."""
        last_read: dict[Buffer, int] = {}
        first_written: dict[Buffer, int] = {}
        last_that_can_fail = -1
        for i, group in enumerate(groups):
            if type(group.tasks[0]) in (Check, Host, Loop):
                last_that_can_fail = i
            for task in group.tasks:
                first_written.setdefault(task.target.buffer, i)
                last_read.update((x.buffer, i) for x in task.operands)

        copies: list[Task] = []
        for old, new in zip(self.lowered.inputs, self.lowered.new_state, strict=False):
            i, read = first_written.get(new, -1), last_read.get(old, -1)
            is_free = read < i or (read == i >= 0 and _is_pointwise(groups[i], old))
            if i > last_that_can_fail and is_free:
                new.take_over(old)
            elif 0 not in old.shape:
                copies.append(Map(copying(old.dtype), [new.whole()], old.whole()))
        return copies

    def _add_all(self, runs: Sequence[Run], pinned: Collection[Buffer]) -> None:
        last_use = {home: x for run in runs for x in run.members for home in x.homes}
        shared = worth_sharing(runs)
        for run in runs:
            ending = [
                [home for home in x.homes if last_use[home] is x and home not in pinned]
                for x in run.members
            ]
            if run in shared:
                self._add_shared(run, ending)
                continue
            for member, homes in zip(run.members, ending, strict=True):
                self._add(member)
                for home in homes:
                    self.arena.release(home)

    def _add(self, member: Member) -> None:
        task = member.group.tasks[0]
        for buffer in member.buffers:
            self.arena.place(buffer)
        if member.kernel is not None:
            places = [view.place() for view in member.views]
            if type(member.kernel) is ProductKernel:
                self.arena.place(scratch := Buffer((SCRATCH_BYTES,), BYTE))
                self.arena.release(scratch)
                places.append(scratch.whole().place())
            check = task if type(task) is Check else None
            self.stages.append(Call(member.kernel, np.array(places, np.int64), check))
        elif type(task) is Scalar:
            words = tape.encode(member.group.tasks, member.group.kept, self.arena, self.opcodes)
            self.stages.append(Call(None, np.array(words, np.int32)))
        else:
            self.stages.append(task)

    def _add_shared(self, run: Run, ending: Sequence[Sequence[Buffer]]) -> None:
        """What begins and ends within the run needs room for one piece, in each thread's memory."""
        ends, own, shares = {home for homes in ending for home in homes}, Arena(), {}
        bounds = run.bounds()
        length = bounds[-1] - bounds[-2]  # no piece is longer than the last
        for member, homes in zip(run.members, ending, strict=True):
            for home in member.homes:
                is_new = home.offset is None and home.value is None and home not in shares
                if is_new and home in ends and run.passing(home):
                    share = Buffer((home.nbytes // run.units * length,), BYTE)
                    if own.place_within(share, OWN_BYTES - SCRATCH_BYTES):
                        shares[home] = share
            for buffer in (x for x in member.buffers if x.home not in shares):
                self.arena.place(buffer)
            for home in filter(shares.__contains__, homes):
                own.release(shares[home])
        pieces = in_pieces(run, bounds, {home: x.offset or 0 for home, x in shares.items()})
        self.stages.append(Shared(pieces, run.nanoseconds()))
        for home in (home for homes in ending for home in homes):
            self.arena.release(home)


def _is_pointwise(group: Group, old: Buffer) -> bool:
    """Whether `group` reads each element of `old` only as it computes its results there."""
    are_maps = all(type(task) is Map and task.target.is_whole() for task in group.tasks)
    return are_maps and old not in group.foreign


def _without_copies(groups: Sequence[Group], pinned: Collection[Buffer]) -> Iterator[Group]:
    """A copy takes over the room of a source that ends there, so filling a table is linear."""
    uses = [(buffer, group) for group in groups for buffer in group.buffers()]
    first_use, last_use = dict(reversed(uses)), dict(uses)
    for group in groups:
        if len(group.tasks) == 1 and (task := group.tasks[0]).is_copy():
            [source], target = task.operands, task.target
            old, new = source.buffer, target.buffer
            is_alike = source.is_whole() and target.is_whole() and old.dtype == new.dtype
            is_spare = last_use[old] is group and old not in pinned and old.value is None
            if is_alike and is_spare and first_use[new] is group and old.slot == new.slot == ARENA:
                new.take_over(old)
                continue
        yield group
