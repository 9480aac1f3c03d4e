"""The kernel calls of one job, and the two ways into them: from Python, and from another job."""

import functools
from typing import Any, NamedTuple

from .machine import Target
from .words import Code, Word

C_CONTIGUOUS, OWNS_DATA, ALIGNED, WRITEABLE = 0x1, 0x4, 0x100, 0x400  # NumPy's array flags
HEAD = object.__basicsize__ // 8  # the words with which an object begins. The last is its type.


class Job(NamedTuple):
    """The driver's orders, as 64-bit words. Lists are addresses.

    `layouts` has a `Layout` for each array. `calls` holds pairs of a kernel and its table. They are
    made `steps` times, and each step moves each array's base on by its entry in `advances`.
    The word before the `bases` is the address of the caller's own memory.
    """

    arrays: Any
    layouts: Any
    bases: Any
    calls: Any
    count: Any
    steps: Any
    advances: Any
    done: Any = 0  # written by the driver: the steps that it finished


class Layout(NamedTuple):
    """What native code asks of an array. `owner` is the type that must own its memory, or 0."""

    dtype: Any
    flags: Any
    ndim: Any
    shape: Any
    owner: Any


def record(kind: Any, address: Word, i: Word | int = 0) -> Any:
    """Record `i` of the table at `address`, whose fields are those of a named tuple."""
    start = address + i * (8 * len(kind._fields))
    return kind(*(start[field] for field in range(len(kind._fields))))


def driver(target: Target, is_nested: bool = False) -> str:
    """Gives 0; or −i, having done nothing, if array i misfits; or i if call i fails. From 1.

    Python gives it a row of ndarrays. Another job gives its bases, and then a slot and an offset
    for each array stand after the orders.
    """
    code = Code()
    given, orders, own = code.parameters()
    job, places = record(Job, orders), orders + 8 * len(Job._fields)
    own = own if is_nested else job.bases[-1]
    for i in code.each(job.arrays):
        if is_nested:
            base = given[places[2 * i]] + places[2 * i + 1]
        else:
            base = _numbers_of(given[i], record(Layout, job.layouts, i), i * -1 - 1)
        job.bases.cell(i + 1).set(base)
    (done := orders.cell(Job._fields.index("done"))).set(0)
    for step in code.each(job.steps):
        for i in code.each(step.choose(job.arrays, 0)):
            job.bases.cell(i + 1).set(job.bases[i + 1] + job.advances[i])
        for j in code.each(job.count):
            kernel, table = job.calls[2 * j], job.calls[2 * j + 1]
            code.give_if(kernel(job.bases, table, own), j + 1)
        done.set(step + 1)
    return code.text()


nested_driver = functools.partial(driver, is_nested=True)


def _numbers_of(array: Word, wanted: Layout, misfit: Word) -> Word:
    """The address of an ndarray's numbers, from the fields of NumPy's stable C struct."""
    code = array.writer
    data, ndim, shape, _, base, dtype, flags = (array[HEAD + field] for field in range(7))
    is_owned = wanted.owner.equals(0) | base.choose(base, array)[HEAD - 1].equals(wanted.owner)
    fits = dtype.equals(wanted.dtype) & (flags & wanted.flags).equals(wanted.flags) & is_owned
    code.give_if(fits.equals(0) | (ndim & 0xFFFFFFFF).differs(wanted.ndim), misfit)
    for axis in code.each(wanted.ndim):
        code.give_if(shape[axis].differs(wanted.shape[axis]), misfit)
    return data
