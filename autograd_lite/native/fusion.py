"""Group tasks, so that a chain of elementwise operations makes one pass over memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from .memory import Buffer, Register
from .tasks import Check, Map, Product, Scalar, Task

LARGEST_GROUP = 48


class Group:
    """Tasks that run as one, at the place of the last of them.

    It is a stretch of the scalar tape; or maps of one shape, perhaps with a `product` that feeds
    them; or any one other task. `kept` are the buffers that it writes and that others need.
    """

    __slots__ = ("foreign", "kept", "position", "product", "tasks")

    def __init__(self, position: int) -> None:
        self.position = position
        self.tasks: list[Task] = []
        self.product: Task | None = None
        self.kept: set[Buffer] = set()
        # Buffers of which it reads other elements than those at the place being computed.
        self.foreign: set[Buffer] = set()

    def members(self) -> list[Task]:
        return self.tasks if self.product is None else [self.product, *self.tasks]


def _families(tasks: Sequence[Task]) -> dict[Buffer, Buffer]:
    """One representative for all the buffers that maps connect element by element."""
    parent = {task.target.buffer: task.target.buffer for task in tasks if type(task) is Map}

    def root(buffer: Buffer) -> Buffer:
        while parent[buffer] is not buffer:
            parent[buffer] = buffer = parent[parent[buffer]]
        return buffer

    for task in tasks:
        if type(task) is Map:
            for operand in task.operands:
                if operand.buffer in parent and operand.is_whole():
                    parent[root(operand.buffer)] = root(task.target.buffer)
    return {buffer: root(buffer) for buffer in parent}


def fuse(tasks: Sequence[Task], results: Collection[Buffer]) -> list[Group]:
    """Going backwards, each task joins a later group unless a reader of it comes before that."""
    groups: list[Group] = []
    family = _families(tasks)
    latest: dict[Buffer, Group] = {}  # for each family, the group that was started last
    first_reader: dict[Buffer, Group] = {}
    readers: dict[Buffer, int] = defaultdict(int)  # 1 for one group, and more for several
    writes: dict[Buffer, int] = defaultdict(int)
    for task in tasks:
        if type(task.target.buffer) is not Register:
            writes[task.target.buffer] += 1

    for position in reversed(range(len(tasks))):
        task = tasks[position]
        buffer, kind, group = task.target.buffer, type(task), None
        reader = first_reader.get(buffer)
        if is_on_tape := isinstance(task, Scalar):
            if groups and isinstance(groups[-1].tasks[0], Scalar):
                group = groups[-1]
        elif kind in (Map, Product) and writes[buffer] == 1 and task.target.is_whole():
            group = latest.get(family[buffer]) if kind is Map else reader
            if group is not None and not _can_join(task, group, reader):
                group = None
        if group is None:
            groups.append(group := Group(position))
            if kind is Map:
                latest[family[buffer]] = group
        if kind is Product and group.tasks:
            group.product = task
        else:
            group.tasks.append(task)
        is_shared = buffer in results or reader is not group or readers[buffer] > 1
        # The tape writes single elements, and another group may have written the rest.
        if (is_shared and kind is not Check) or (is_on_tape and type(buffer) is not Register):
            group.kept.add(buffer)
        for operand in task.operands:
            source = operand.buffer
            if (earliest := first_reader.get(source)) is not group:
                readers[source] += 1
                if earliest is None or group.position < earliest.position:
                    first_reader[source] = group
            if not is_on_tape and not (kind is Map and operand.is_whole()):
                group.foreign.add(source)

    for group in groups:
        group.tasks.reverse()
    return groups[::-1]


def _can_join(task: Task, group: Group, first_reader: Group | None) -> bool:
    last = group.tasks[0]
    return (
        type(last) is Map
        and last.target.shape == task.target.shape
        and (first_reader is None or group.position <= first_reader.position)
        and task.target.buffer not in group.foreign
        and len(group.tasks) < LARGEST_GROUP
        and (type(task) is Map or group.product is None)
    )
