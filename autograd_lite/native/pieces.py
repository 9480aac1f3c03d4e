"""Cut a kernel's work into pieces that write different elements, for threads to share.

No kernel's sum is cut, and the cuts depend on the shapes alone. So any number of threads, one too,
runs the same instructions on the same numbers.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import machine
from .arithmetic import Operation
from .gathers import IndexKernel, Move
from .loops import Axis, MapKernel, ReduceKernel, places
from .machine import Kernel
from .products import SCRATCH_BYTES, TILE_ROWS, ProductKernel
from .transposes import TransposeKernel
from .writer import Writer

# Estimated nanoseconds. Below this, moving the numbers between the cores' caches eats the gain.
WORTH_SHARING = 6_000
SHORTEST_PIECE = 10_000  # where there are more than two
ENOUGH_PIECES, MOST_PIECES = 16, 64  # for the threads, and for the cache
LONGEST_RUN = 64  # calls

PIECE_BYTES = 192 * 1024  # of one operand, so that a piece's operands stay in the second cache
OWN_BYTES = SCRATCH_BYTES + 512 * 1024  # of memory that each thread has to itself
LINE = 16  # elements. Threads should not write to one cache line.
CACHED_BYTES = 128 * 1024  # An operand of this size may as well be in every core's cache.


class Cut(NamedTuple):
    """An axis along which the results are independent, and the kernel for a stretch of it."""

    axis: Axis
    resized: Callable[[int], Kernel]
    grain: int = 1  # a shorter stretch is not worth cutting
    shortest: int = 1  # where there are more than two


def cut_of(kernel: Kernel | None) -> Cut | None:
    cut = _CUTS[type(kernel)](kernel) if type(kernel) in _CUTS else None
    return cut if cut and cut.axis.size > cut.grain else None


def bounds_of(size: int, time: int, fewest: int, most: int) -> list[int]:
    """Where to cut an axis along which the work takes so much `time`.

    Cuts are at halves, quarters and so on, so that a thread has the same rows in every run.
    """
    count = 1 << max(min(time // SHORTEST_PIECE, ENOUGH_PIECES), 2).bit_length() - 1
    if count > 2 and size % count:
        count //= 2  # more likely to give equal pieces, which need only one kernel
    while count < fewest:
        count *= 2
    while count > max(most, 2):
        count //= 2
    return [size * i // count for i in range(count + 1)]


def nanoseconds(x: Any) -> int:
    """Roughly how long one core takes over a kernel that can be cut."""
    streamed = 0  # bytes. The second cache gives 16 a cycle, however wide the vectors are.
    if type(x) is ProductKernel:
        count, dtype = places(*x.batch), x.dtype
        work = count * x.m * x.n * x.k / 2
        streamed = 2 * count * (x.m * x.k + x.k * x.n + x.m * x.n) * dtype.itemsize
    elif type(x) is MapKernel:
        count, dtype = places(*x.axes), x.dtypes[-1]
        work = count * sum(_instructions(operation) for operation, _ in x.lines) / 2
        streams = sum(map(all, zip(*(axis.strides for axis in x.axes), strict=True)))
        streamed = count * streams * dtype.itemsize
    elif type(x) is ReduceKernel:
        work, dtype = 4 * places(*x.kept, *x.reduced), x.dtypes[0]
    elif type(x) is TransposeKernel:
        work, dtype = 8 * places(*x.outer, x.rows, x.columns), x.dtype
    else:
        work, dtype = 6 * places(*x.axes), x.dtypes[0]
    cycles = work * max(dtype.itemsize, 4) / machine.host().vector_bytes + streamed / 16
    return int(cycles / 3)


def crossing(nbytes: int) -> int:
    """The nanoseconds lost to a buffer that goes to and fro between the cores' caches."""
    return nbytes // 8 if nbytes <= PIECE_BYTES else 0


def _along(kernel: Any, field: str, allows: Callable[[int], bool] = lambda i: True) -> Cut | None:
    """Along the outermost of these axes that can be halved about evenly."""
    axes: Sequence[Axis] = getattr(kernel, field)
    for i, (size, strides) in enumerate(axes):
        # A reduction writes seldom, so there only the way of reading matters.
        grain = (
            LINE if 1 in (strides[:1] if field == "kept" else strides) and i == len(axes) - 1 else 1
        )
        if (size % (2 * grain) == 0 or size > 4 * grain) and allows(i):
            break
    else:
        return None

    def resized(length: int) -> Any:
        return kernel._replace(**{field: (*axes[:i], Axis(length, strides), *axes[i + 1 :])})

    return Cut(axes[i], resized, grain)


def _product_cut(kernel: ProductKernel) -> Cut | None:
    # Where C stands still along the batch, it is a sum.
    if cut := _along(kernel, "batch", lambda i: kernel.batch[i].strides[2] != 0):
        return cut
    m, n, k = kernel.m, kernel.n, kernel.k
    matrices = places(*(axis for axis in kernel.batch if axis.strides[1]))
    # Where the result is the larger, its rows matter more: they are what the next kernel reads.
    is_large = matrices * n * k * kernel.dtype.itemsize > CACHED_BYTES * (2 if m > k else 1)
    if n > m and (is_large or m < 2 * TILE_ROWS):
        columns = Axis(n, (0, kernel.b_strides[1], 1))
        grain, shortest = (1, 32) if kernel.by_dots else (LINE, 128)
        return Cut(columns, lambda length: kernel._replace(n=length), grain, shortest)
    rows = Axis(m, (kernel.a_strides[0], 0, kernel.c_stride))
    # Each piece copies a large B anew, which takes many rows to repay.
    return Cut(rows, lambda length: kernel._replace(m=length), shortest=192 if is_large else 48)


@functools.lru_cache(maxsize=256)
def _instructions(operation: Operation) -> int:
    writer = Writer()
    operation.emit(*(writer.constant(0, dtype, 4) for dtype in operation.dtypes))
    return len(writer.lines)


def _transpose_cut(kernel: TransposeKernel) -> Cut | None:
    def resized(length: int) -> Kernel:
        return kernel._replace(columns=kernel.columns._replace(size=length))

    return _along(kernel, "outer") or Cut(kernel.columns, resized, LINE)


def _index_cut(kernel: IndexKernel) -> Cut | None:
    def is_apart(i: int) -> bool:
        """Whether one step along axis i leaves behind all that the other axes and indices reach."""
        others = [(size, steps[0]) for j, (size, steps) in enumerate(kernel.axes) if j != i]
        reach = sum((size - 1) * abs(step) for size, step in (*others, *kernel.extents))
        return abs(kernel.axes[i].strides[0]) > reach

    return _along(kernel, "axes", lambda i: kernel.move is Move.GET or is_apart(i))


_CUTS: dict[type, Callable[[Any], Cut | None]] = {
    ProductKernel: _product_cut,
    MapKernel: lambda kernel: _along(kernel, "axes"),
    ReduceKernel: lambda kernel: _along(kernel, "kept"),
    TransposeKernel: _transpose_cut,
    IndexKernel: _index_cut,
}
