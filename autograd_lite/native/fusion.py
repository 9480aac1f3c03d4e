"""Group tasks, so that a chain of elementwise operations makes one pass over memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from .memory import Buffer, Register
from .tasks import Map, Product, Scalar, Task

LARGEST_GROUP = 64


class Group:
    """Tasks that run as one: a stretch of the scalar tape, maps of one shape, or any one other.

    `kept` are the buffers that it writes and that others need.
    """

    def __init__(self, position: float) -> None:
        self.position = position
        self.tasks: list[Task] = []
        self.kept: set[Buffer] = set()
        # Buffers of which it reads other elements than those at the place being computed.
        self.foreign: set[Buffer] = set()

    def buffers(self) -> list[Buffer]:
        """Those that need a place while it runs."""
        passing = {task.target.buffer for task in self.tasks} - self.kept
        views = (view for task in self.tasks for view in (*task.operands, task.target))
        return [x for x in dict.fromkeys(view.buffer for view in views) if x not in passing]

    def admits(self, task: Task, first_reader: Group | None) -> bool:
        return (
            type(self.tasks[0]) is Map
            and self.tasks[0].target.shape == task.target.shape
            and (first_reader is None or self.position <= first_reader.position)
            and task.target.buffer not in self.foreign
            and len(self.tasks) < LARGEST_GROUP
        )


def _families(tasks: Sequence[Task]) -> dict[Buffer, Buffer]:
    """One representative for all the buffers that maps connect element by element."""
    maps = [task for task in tasks if type(task) is Map]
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
    """Going backwards, each task joins a later group unless a reader of it comes before that.

    A product goes just before the maps that read it, so that its result is still in the cache.
    """
    groups: list[Group] = []
    family, writes = _families(tasks), Counter(task.target.buffer for task in tasks)
    latest: dict[Buffer, Group] = {}  # for each family, the group that was started last
    first_reader: dict[Buffer, Group] = {}
    read_by_several: set[Buffer] = set()
    for position, task in reversed(list(enumerate(tasks))):
        buffer, kind, is_on_tape = task.target.buffer, type(task), isinstance(task, Scalar)
        reader, group = first_reader.get(buffer), Group(position)
        may_move = kind in (Map, Product) and writes[buffer] == 1 and task.target.is_whole()
        if is_on_tape and groups and isinstance(groups[-1].tasks[0], Scalar):
            group = groups[-1]
        elif may_move and kind is Product and reader and reader.admits(task, reader):
            group.position = reader.position - 0.5
        elif may_move and kind is Map and (later := latest.get(family[buffer])):
            group = later if later.admits(task, reader) else group
        if not group.tasks:
            groups.append(group)
            # A copy that is then written to is best left alone, to take over its source's room.
            if kind is Map and (may_move or not task.target.is_whole()):
                latest[family[buffer]] = group
        group.tasks.append(task)
        is_shared = buffer in results or reader is not group or buffer in read_by_several
        # The tape writes single elements, and another group may have written the rest.
        if is_shared or (kind is not Map and type(buffer) is not Register):
            group.kept.add(buffer)
        for operand in task.operands:
            if (earliest := first_reader.setdefault(source := operand.buffer, group)) is not group:
                read_by_several.add(source)
                if group.position < earliest.position:
                    first_reader[source] = group
            if not is_on_tape and not (kind is Map and operand.is_whole()):
                group.foreign.add(source)

    for group in groups:
        group.tasks.reverse()
    return sorted(groups, key=lambda group: -group.position)[::-1]
