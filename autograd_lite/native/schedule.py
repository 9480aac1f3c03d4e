"""From groups to a list of kernel calls, with every buffer in its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ..tracing.plan import Plan
from . import machine, tape
from .arithmetic import copying
from .calls import Call, Shared, in_pieces
from .fusion import Group, fuse
from .ir import FLOAT64
from .lowering import Lowering
from .memory import ARENA, Arena, Buffer, Register
from .pieces import OWN_BYTES
from .products import SCRATCH_BYTES, ProductKernel
from .repeats import with_copies_remade
from .runs import Run, in_runs, worth_sharing
from .scatters import with_slices_added
from .tasks import Check, Claim, Host, Loop, Map, Scalar, Task
from .totals import with_inner_sums_first, with_summed_products
from .work import Work, work_of

BYTE = np.dtype(np.uint8)
_IMPROVEMENTS = with_summed_products, with_inner_sums_first, with_slices_added, with_copies_remade


class Schedule:
    """`stages` run in order. The arena starts with the numbers that go in."""

    def __init__(self, plan: Plan) -> None:
        self.lowered = lowered = Lowering(plan)
        self.arena = Arena()
        self.opcodes: dict[tape.Opcode, int] = {}
        self.stages: list[Call | Shared | Task] = []
        self._homes: dict[Buffer, Buffer] = {}  # for a buffer that takes over another's room
        for register in lowered.numbers:
            self.arena.place(register)

        pinned = {*lowered.numbers, *lowered.results, lowered.number_results, *lowered.new_state}
        pinned.update(view.buffer for view in lowered.new_numbers)
        tasks = lowered.tasks
        for improved in _IMPROVEMENTS:
            tasks = improved(tasks, pinned)
        groups = fuse(tasks, pinned)
        last = self._update_in_place(groups)
        for new, old in zip(lowered.new_numbers, lowered.numbers, strict=False):
            last.append(Scalar(copying(FLOAT64), [new], old.whole()))
        groups += fuse(last, {*lowered.inputs, *lowered.numbers})
        works = self._without_copies([work for x in groups for work in work_of(x)], pinned)
        self._add_all(in_runs(works, self._home), set(map(self._home, pinned)))
        pieces = (x.pieces if type(x) is Shared else [[x]] for x in self.stages)
        calls = (x for group in pieces for piece in group for x in piece if type(x) is Call)
        self._code = machine.build_ahead((x.kernel for x in calls if x.kernel), machine.host())

    def _home(self, buffer: Buffer) -> Buffer:
        return self._homes.get(buffer, buffer)

    def _update_in_place(self, groups: Sequence[Group]) -> list[Task]:
        """Let new state overwrite the old where that is safe. Gives the copies for the rest."""
        readers: dict[Buffer, list[int]] = defaultdict(list)
        writers: dict[Buffer, int] = {}
        state = set(self.lowered.inputs[: len(self.lowered.new_state)])
        last_that_can_fail = -1
        for i, group in enumerate(groups):
            if type(group.tasks[0]) in (Check, Host, Loop):
                last_that_can_fail = i
            for task in group.members():
                if type(task.target.buffer) is not Register:
                    writers.setdefault(task.target.buffer, i)
                for operand in task.operands:
                    if operand.buffer in state:
                        readers[operand.buffer].append(i)

        copies: list[Task] = []
        for old, new in zip(self.lowered.inputs, self.lowered.new_state, strict=False):
            if new not in writers:
                continue  # it is empty
            i = writers[new]
            last_read = max(readers[old], default=-1)
            is_free = last_read < i or (last_read == i and _is_pointwise(groups[i], old, new))
            if i > last_that_can_fail and is_free:
                new.slot, new.offset, self._homes[new] = old.slot, 0, old
            else:
                copies.append(Map(copying(old.dtype), [new.whole()], old.whole()))
        return copies

    def _without_copies(self, works: Sequence[Work], pinned: Collection[Buffer]) -> list[Work]:
        """A copy takes over the room of a source that ends there, so filling a table is linear."""
        last_use = {buffer: i for i, work in enumerate(works) for buffer in work.buffers}
        rest: list[Work] = []
        seen: set[Buffer] = set()
        for i, work in enumerate(works):
            source, target = _copied_buffer(work.group), work.buffers[-1]
            if source and last_use[source] == i and source not in pinned and target not in seen:
                self._homes[target] = self._home(source)
            else:
                rest.append(work)
            seen.update(work.buffers)
        return rest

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
                self._place(member.work.buffers)
                self._add(member.work)
                for home in homes:
                    self.arena.release(home)

    def _place(self, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            self.arena.place(home := self._home(buffer))
            buffer.offset = home.offset

    def _add(self, work: Work) -> None:
        task = work.group.tasks[0]
        if work.kernel is not None:
            places = [view.place() for view in work.views]
            if type(work.kernel) is ProductKernel:
                self.arena.place(scratch := Buffer((SCRATCH_BYTES,), BYTE))
                self.arena.release(scratch)
                places.append(scratch.whole().place())
            check = task if type(task) is Check else None
            self.stages.append(Call(work.kernel, np.array(places, np.int64), check))
        elif type(task) is Scalar:
            words = tape.encode(work.group.tasks, work.group.kept, self.arena, self.opcodes)
            self.stages.append(Call(None, np.array(words, np.int32)))
        elif type(task) is not Claim:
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
            self._place([x for x in member.work.buffers if self._home(x) not in shares])
            for home in filter(shares.__contains__, homes):
                own.release(shares[home])
        pieces = in_pieces(run, bounds, {home: x.offset or 0 for home, x in shares.items()})
        self.stages.append(Shared(pieces, run.nanoseconds()))
        for home in (home for homes in ending for home in homes):
            self.arena.release(home)


def _is_pointwise(group: Group, old: Buffer, new: Buffer) -> bool:
    """Whether `group` reads each element of `old` only as it computes that element of `new`."""
    return (
        type(group.tasks[0]) is Map
        and old not in group.foreign
        and not (group.product and group.product.target.buffer is new)
        and all(task.target.is_whole() for task in group.tasks)
    )


def _copied_buffer(group: Group) -> Buffer | None:
    """The computed buffer of which `group` merely makes another in the arena, if it does that."""
    task = group.tasks[0]
    if type(task) is not Map or len(group.members()) > 1 or task.how != copying(task.target.dtype):
        return None
    source, target = task.operands[0], task.target
    is_computed = source.buffer.slot == ARENA and source.buffer.value is None
    is_alike = source.is_whole() and target.is_whole() and source.dtype == target.dtype
    return source.buffer if is_computed and is_alike and target.buffer.slot == ARENA else None
