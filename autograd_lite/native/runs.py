"""Join calls into runs, which are cut as one: a piece takes its rows through all the kernels.

Those rows then stay in one core's cache, and the threads meet once a run and not once a kernel.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import pieces
from .fusion import Group
from .gathers import Gather
from .memory import Buffer

FEWEST_UNITS = 8  # With fewer, the pieces would be uneven, or too few for the threads.


class Access(NamedTuple):
    """A call touches elements `low` to `high` of `buffer`. Its cut axis has `size` and `stride`."""

    buffer: Buffer
    is_write: bool
    low: int
    high: int
    size: int
    stride: int

    def of_first(self, units: int) -> tuple[int, int, int]:
        """The bounds for the first of so many equal units, and the stride to the next."""
        length = self.size // units
        others = (self.size - length) * self.stride
        return self.low - min(others, 0), self.high - max(others, 0), length * self.stride

    def keeps_to_itself(self, other: Access, units: int) -> bool:
        """Whether no unit touches, through either, what another does."""
        low, high, stride = self.of_first(units)
        its_low, its_high, its_stride = other.of_first(units)
        return stride == its_stride and max(high, its_high) - min(low, its_low) < abs(stride)


class Member:
    """A call, and how it can be cut. It wants from `fewest` to `most` pieces."""

    kernel: Any
    cut: Any

    def __init__(self, group: Group) -> None:
        self.group, (self.kernel, self.views) = group, group.kernel()
        self.cut = cut = self.kernel and pieces.cut_of(self.kernel)
        self.buffers = group.buffers()
        self.homes = dict.fromkeys(x.home for x in self.buffers)  # in order, so builds are alike
        self.written = {x.home for x in (group.kept if self.kernel else self.buffers)}
        self.accesses: list[Access] = []
        if cut is None:
            return
        work, (self.size, strides) = self.kernel.work, self.kernel.axes[cut.position]
        for view, stride in zip(self.views, strides, strict=True):
            is_indexed = type(work) is Gather and view is self.views[work.side]
            bounds = view.bounds(work.extents if is_indexed else ())
            is_write = view.buffer in group.kept
            self.accesses.append(Access(view.buffer.home, is_write, *bounds, self.size, stride))
        self.most = max(self.size // max(cut.shortest, cut.grain), 2)
        largest = max((x.buffer.nbytes for x in self.accesses if x.stride), default=0)
        self.fewest = min(largest // pieces.PIECE_BYTES, self.most)


class Run:
    """Each member's cut axis is a whole number of `units`, and no unit depends on another."""

    def __init__(self, first: Member) -> None:
        self.members: list[Member] = []
        self.units, self.fewest, self.most = 0, 0, pieces.MOST_PIECES
        self.accesses: dict[Buffer, list[Access]] = defaultdict(list)
        self.written: set[Buffer] = set()
        self.add(first)

    def add(self, member: Member) -> None:
        self.members.append(member)
        if member.cut is None:
            return
        self.units = math.gcd(self.units, member.size)
        self.most = min(self.most, member.most, self.units)
        self.fewest = min(max(self.fewest, member.fewest), self.most)
        self.written |= member.written
        for access in member.accesses:
            self.accesses[access.buffer].append(access)

    def admits(self, member: Member) -> bool:
        if member.cut is None or not self.units or len(self.members) >= pieces.LONGEST_RUN:
            return False
        units = math.gcd(self.units, member.size)
        if units < FEWEST_UNITS and (units % 2 or units < min(self.units, member.size)):
            return False
        if self.fewest > member.most or min(member.fewest, pieces.MOST_PIECES) > self.most:
            return False
        return all(
            access.keeps_to_itself(other, units)
            for access in member.accesses
            for other in self.accesses.get(access.buffer, ())
            if access.is_write or other.is_write
        )

    def must_precede(self, member: Member) -> bool:
        return not (
            self.written.isdisjoint(member.homes) and member.written.isdisjoint(self.accesses)
        )

    def passing(self, buffer: Buffer) -> bool:
        """Whether each unit uses its own equal share of `buffer` alone."""
        spans = [access.of_first(self.units) for access in self.accesses[buffer]]
        share = math.prod(buffer.shape) / self.units
        return all(stride == share and low >= 0 and high < share for low, high, stride in spans)

    def nanoseconds(self) -> int:
        return sum(pieces.nanoseconds(member.kernel) for member in self.members)

    def bounds(self) -> list[int]:
        """The units at which pieces begin and end."""
        return pieces.bounds_of(self.units, self.nanoseconds(), self.fewest, self.most)


def in_runs(groups: Iterable[Group]) -> list[Run]:
    """A call that has nothing to do with the run at hand goes before it, and so does not end it."""
    members = list(map(Member, groups))
    following: dict[Member, Member] = {}  # the next call to use what a call has written
    users: dict[Buffer, int] = {}
    for i, member in reversed(list(enumerate(members))):
        if later := [users[buffer] for buffer in member.written if buffer in users]:
            following[member] = members[min(later)]
        users.update(dict.fromkeys(member.homes, i))

    runs: list[Run] = []
    for member in members:
        alone, follower = Run(member), following.get(member)
        if not runs or not runs[-1].units:
            runs.append(alone)
            continue
        is_bound = runs[-1].must_precede(member) or (follower and alone.admits(follower))
        is_no_hindrance = not follower and alone.units % runs[-1].units == 0
        if (is_bound or is_no_hindrance) and runs[-1].admits(member):
            runs[-1].add(member)
        else:
            runs.insert(len(runs) if is_bound else -1, alone)
    return runs


def worth_sharing(runs: Sequence[Run]) -> set[Run]:
    """Those that take long enough to repay the moving of what the caller also works on alone."""
    spare = {run: run.nanoseconds() - pieces.WORTH_SHARING for run in runs if run.units}
    shared = {run for run, time in spare.items() if time >= 0}
    written = {home for run in runs for member in run.members for home in member.written}
    users: dict[Buffer, list[Run]] = defaultdict(list)
    for run in shared:
        for home in written.intersection(run.accesses):
            users[home].append(run)
    alone = [run for run in runs if run not in shared]
    while alone:
        for home in (home for member in alone.pop().members for home in member.homes):
            for run in users.pop(home, ()):
                spare[run] -= pieces.crossing(home.nbytes)
                if spare[run] < 0 and run in shared:
                    shared.remove(run)
                    alone.append(run)
    return shared
