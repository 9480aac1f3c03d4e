"""Cut a kernel's work into pieces that write different elements, for threads to share.

No kernel's sum is cut, and the cuts depend on the shapes alone. So any number of threads, one too,
runs the same instructions on the same numbers.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from . import machine
from .arithmetic import Operation
from .gathers import Gather
from .ir import constant
from .loops import Chain, Reduce, Walk, places
from .memory import Axes, Axis
from .products import SCRATCH_BYTES, TILE_ROWS, Product
from .transposes import Transpose
from .words import Code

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
    """The `position` among a kernel's axes of one along which the results are independent."""

    position: int
    grain: int = 1  # a shorter stretch is not worth cutting
    shortest: int = 1  # where there are more than two


def cut_of(kernel: Walk) -> Cut | None:
    axes, last = kernel.axes, len(kernel.axes) - 1
    match kernel.work:
        case Chain():
            cut = _along(axes)
        case Reduce():  # which writes seldom, so only the way of reading matters
            cut = _along(tuple(Axis(size, strides[:1]) for size, strides in axes))
        case Transpose():
            cut = _along(axes[:-1]) or Cut(last, LINE)
        case Gather(move, extents):
            cut = _along(axes, lambda i: move == "get" or _is_apart(axes, i, extents))
        case Product(by_dots):  # where C stands still along the batch, it is a sum
            cut = _along(axes[:-2], lambda i: axes[i].strides[2] != 0)
            cut = cut or _in_matrix(kernel, by_dots)
        case _:
            return None
    return cut if cut and axes[cut.position].size > cut.grain else None


def _along(axes: Axes, allows: Callable[[int], bool] = lambda i: True) -> Cut | None:
    """Along the outermost of these axes that can be halved about evenly."""
    for i, (size, strides) in enumerate(axes):
        grain = LINE if 1 in strides and i == len(axes) - 1 else 1
        if (size % (2 * grain) == 0 or size > 4 * grain) and allows(i):
            return Cut(i, grain)
    return None


def _is_apart(axes: Axes, i: int, extents: tuple[tuple[int, int], ...]) -> bool:
    """Whether one step along axis i leaves behind all that the other axes and indices write."""
    others = [(size, steps[-1]) for j, (size, steps) in enumerate(axes) if j != i]
    reach = sum((size - 1) * abs(step) for size, step in (*others, *extents))
    return abs(axes[i].strides[-1]) > reach


def _in_matrix(kernel: Walk, by_dots: bool) -> Cut:
    """Between the rows of a product, or between its columns."""
    *batch, (m, _), (n, _) = kernel.axes
    k, itemsize = places(*kernel.inner), kernel.dtypes[0].itemsize
    matrices = places(*(axis for axis in batch if axis.strides[1]))
    # Where the result is the larger, its rows matter more: they are what the next kernel reads.
    is_large = matrices * n * k * itemsize > CACHED_BYTES * (2 if m > k else 1)
    if n > m and (is_large or m < 2 * TILE_ROWS):
        return Cut(len(batch) + 1, 1, 32) if by_dots else Cut(len(batch) + 1, LINE, 128)
    # Each piece copies a large B anew, which takes many rows to repay.
    return Cut(len(batch), shortest=192 if is_large else 48)


def resized(kernel: Walk, cut: Cut, length: int) -> Walk:
    """The kernel for a stretch of this length."""
    axes = list(kernel.axes)
    axes[cut.position] = axes[cut.position]._replace(size=length)
    return kernel._replace(axes=tuple(axes))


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


def nanoseconds(kernel: Walk) -> int:
    """Roughly how long one core takes over a kernel that can be cut."""
    count, dtype = places(*kernel.axes, *kernel.inner), kernel.dtypes[0]
    streamed = 0  # elements. The second cache gives 16 bytes a cycle, however wide the vectors are.
    match kernel.work:
        case Chain(lines=lines):
            each, dtype = sum(_instructions(line[0]) for line in lines) / 2, kernel.dtypes[-1]
            streamed = count * sum(map(all, zip(*(x.strides for x in kernel.axes), strict=True)))
        case Product():
            each = 0.5
            streamed = 2 * sum(count // size for size, _ in (*kernel.axes[-2:], *kernel.inner))
        case Gather(side=side):
            each, dtype = 6, kernel.dtypes[side]
        case work:
            each = 8 if type(work) is Transpose else 4
    cycles = count * each * max(dtype.itemsize, 4) / machine.host().vector_bytes
    return int((cycles + streamed * dtype.itemsize / 16) / 3)


@functools.lru_cache(maxsize=256)
def _instructions(operation: Operation) -> int:
    code = Code()
    operation.emit(*(constant(code, 0, dtype, 4) for dtype in operation.dtypes))
    return len(code.lines)


def crossing(nbytes: int) -> int:
    """The nanoseconds lost to a buffer that goes to and fro between the cores' caches."""
    return nbytes // 8 if nbytes <= PIECE_BYTES else 0
