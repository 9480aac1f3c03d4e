"""Group tasks, so that a chain of elementwise operations makes one pass over memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter

from .arithmetic import Operation
from .builder import Scalar, Task
from .loops import Chain, Walk, Work
from .memory import Buffer, Register, View
from .products import Product

LARGEST_GROUP = 64
_FROM_THE_END = attrgetter("from_the_end")
# These constants stand in a kernel's text. Others may hold a size, as a mean's divisor does.
_PLAIN = {"0.0", "0.5", "1.0", "-1.0", "2.0", "4.0"}


class Group:
    """Tasks that run as one: a stretch of the scalar tape, maps of one shape, or any one other.

    `kept` are the buffers that it writes and that others need.
    """

    def __init__(self, from_the_end: float) -> None:
        self.from_the_end = from_the_end
        self.tasks: list[Task] = []
        self.kept: set[Buffer] = set()
        # Buffers of which it reads other elements than those at the place being computed.
        self.foreign: set[Buffer] = set()

    def buffers(self) -> list[Buffer]:
        """Those that need a place while it runs."""
        passing = {task.target.buffer for task in self.tasks} - self.kept
        views = (view for task in self.tasks for view in (*task.operands, task.target))
        return [x for x in dict.fromkeys(view.buffer for view in views) if x not in passing]

    def admits(self, result: Buffer, first_reader: Group | None) -> bool:
        return (
            self.tasks[0].kind is Operation
            and self.tasks[0].target.shape == result.shape
            and (first_reader is None or first_reader.from_the_end <= self.from_the_end)
            and result not in self.foreign
            and len(self.tasks) < LARGEST_GROUP
        )

    def kernel(self) -> tuple[Walk | None, list[View]]:
        """With the views that it is called on. The tape, loops and NumPy have ways of their own."""
        task = self.tasks[0]
        work, views = task.how, [*task.operands, task.target]
        if task.kind is Operation:
            work, views = self._chain()
        elif not isinstance(work, Work):
            return None, []
        axes, inner = work.loops(views)
        return Walk(work, axes, inner, tuple(x.dtype for x in views)), views

    def _chain(self) -> tuple[Chain, list[View]]:
        computed = dict.fromkeys(task.target for task in self.tasks)
        given = dict.fromkeys(x for task in self.tasks for x in task.operands if x not in computed)
        plain = [x for x in given if type(x.buffer) is Register and str(x.buffer.value) in _PLAIN]
        loaded = [x for x in given if x not in plain]
        stored = [x for x in computed if x.buffer in self.kept]
        number = {x: i for i, x in enumerate((*loaded, *plain, *computed))}.__getitem__
        chain = Chain(
            tuple(x.buffer.value for x in plain),
            tuple((task.how, tuple(map(number, task.operands))) for task in self.tasks),
            tuple(map(number, stored)),
            in_place=any(x.buffer.home is y.buffer.home for x in stored for y in loaded),
        )
        return chain, loaded + stored


def _families(tasks: Sequence[Task]) -> dict[Buffer, Buffer]:
    """One representative for all the buffers that maps connect element by element."""
    maps = [task for task in tasks if task.kind is Operation]
    parent = {task.target.buffer: task.target.buffer for task in maps}

    def root(buffer: Buffer) -> Buffer:
        while parent[buffer] is not buffer:
            parent[buffer] = buffer = parent[parent[buffer]]
        return buffer

    for task in maps:
        for operand in task.operands:
            if operand.buffer in parent and operand.is_whole():
                parent[root(operand.buffer)] = root(task.target.buffer)
    return {buffer: root(buffer) for buffer in parent}


def fuse(tasks: Sequence[Task], results: Collection[Buffer]) -> list[Group]:
    """Going backwards, each map joins a later group unless a reader of it comes before that.

    A product goes just before the maps that read it, so that its result is still in the cache.
    """
    groups: list[Group] = []
    family, writes = _families(tasks), Counter(task.target.buffer for task in tasks)
    latest: dict[Buffer, Group] = {}  # for each family, the group that was started last
    readers: dict[Buffer, set[Group]] = defaultdict(set)
    for task in reversed(tasks):
        buffer, is_map, is_on_tape = task.target.buffer, task.kind is Operation, task.kind is Scalar
        may_move = (
            task.kind in (Operation, Product) and writes[buffer] == 1 and task.target.is_whole()
        )
        first = max(readers[buffer], key=_FROM_THE_END, default=None) if may_move else None
        later = latest.get(family[buffer]) if is_map else first
        if is_on_tape and groups and groups[-1].tasks[0].kind is Scalar:
            group = groups[-1]
        elif may_move and later and later.admits(buffer, first):
            if not is_map:
                groups.append(later := Group(later.from_the_end + 0.5))
            group = later
        else:
            groups.append(group := Group(len(groups)))
            # A copy that is then written to is best left alone, to take over its source's room.
            if is_map and (may_move or not task.target.is_whole()):
                latest[family[buffer]] = group
        group.tasks.append(task)
        is_shared = buffer in results or readers[buffer] != {group}
        # The tape writes single elements, and another group may have written the rest.
        if is_shared or not (is_map or type(buffer) is Register):
            group.kept.add(buffer)
        for operand in task.operands:
            readers[operand.buffer].add(group)
            if not is_on_tape and not (is_map and operand.is_whole()):
                group.foreign.add(operand.buffer)

    for group in groups:
        group.tasks.reverse()
    return sorted(groups, key=_FROM_THE_END)[::-1]
