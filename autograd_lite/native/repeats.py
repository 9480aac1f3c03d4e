"""A copy that repeats its source many times over, as windows do, is cheaper made than kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from .arithmetic import copying
from .memory import Buffer
from .pieces import OWN_BYTES
from .tasks import Loop, Map, Product, Task, Transpose

FEWEST_REPEATS = 4


def with_copies_remade(tasks: Sequence[Task], results: Collection[Buffer]) -> list[Task]:
    """`tasks`, where each product has such a copy to itself, which can then stay in the cache."""
    copies = {task.target.buffer: task for task in tasks if _is_bulky_copy(task)}
    if not copies:
        return list(tasks)
    writes = Counter(task.target.buffer for task in tasks)
    writes.update(x.buffer for task in tasks if type(task) is Loop for x in task.operands)
    remade: list[Task] = []
    read: set[Buffer] = set()
    for task in tasks:
        for i, view in enumerate(task.operands):
            copy = copies.get(old := view.buffer)
            is_spare = copy and old in read and writes[old] == 1 and old not in results
            if copy and is_spare and type(task) in (Product, Transpose):
                new = Buffer(old.shape, old.dtype)
                remade.append(Map(copy.how, copy.operands, new.whole()))
                task.operands = [
                    *task.operands[:i],
                    view._replace(buffer=new),
                    *task.operands[i + 1 :],
                ]
            elif copy:
                read.add(old)
        remade.append(task)
    return remade


def _is_bulky_copy(task: Task) -> bool:
    target = task.target
    if type(task) is not Map or task.how != copying(target.dtype) or not target.is_whole():
        return False
    return target.buffer.nbytes > max(OWN_BYTES, FEWEST_REPEATS * task.operands[0].buffer.nbytes)
