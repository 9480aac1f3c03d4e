"""Add a slice's gradient where it belongs, without first surrounding it with zeros."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from .arithmetic import Operation, add, copying
from .gathers import Move
from .memory import Buffer, Register
from .tasks import Gather, Map, Task


def with_slices_added(tasks: Sequence[Task], results: Collection[Buffer]) -> list[Task]:
    """`tasks`, where x + (zeros, but for one slice) is a copy of x, to which the slice is added.

    The copy usually takes over x's room, so the parts of a split cost one pass in all.
    """
    writes: dict[Buffer, list[Task]] = defaultdict(list)
    for task in tasks:
        if type(task.target.buffer) is not Register:
            writes[task.target.buffer].append(task)
    padded = {buffer for buffer, writers in writes.items() if _pad_a_slice(writers)}
    if not padded:
        return list(tasks)
    reads = Counter(operand.buffer for task in tasks for operand in task.operands)
    replacements: dict[Task, list[Task]] = {}
    for task in tasks:
        total, dtype = task.target, task.target.dtype
        if type(task) is not Map or task.how != Operation(add, (dtype, dtype)):
            continue
        for other, x in (task.operands, task.operands[::-1]):
            is_spare = x.buffer in padded and reads[x.buffer] == 1 and x.buffer not in results
            if is_spare and x.is_whole() and total.is_whole() and x.dtype == dtype:
                clear, put = writes[x.buffer]
                replacements[clear] = replacements[put] = []
                replacements[task] = [
                    Map(copying(dtype), [other], total),
                    Gather((Move.ADD, ()), put.operands, put.target._replace(buffer=total.buffer)),
                ]
                break
    return [new for task in tasks for new in replacements.get(task, [task])]


def _pad_a_slice(writers: Sequence[Task]) -> bool:
    """Whether these tasks clear a buffer of floats, and then copy into a part of it."""
    dtype = writers[0].target.dtype
    are_copies = all(type(task) is Map and task.how == copying(dtype) for task in writers)
    if len(writers) != 2 or not are_copies or dtype.kind != "f":
        return False
    filler = writers[0].operands[0].buffer
    return type(filler) is Register and filler.value == 0 and writers[0].target.is_whole()
