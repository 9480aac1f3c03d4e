"""The memory through which a caller and the workers talk."""

from typing import NamedTuple

MOST_THREADS = 16

# The board is rows of 64-bit words. A row fills a cache line, and has its own writers.
ROW_WORDS = 16
_ROWS = [
    # The last three are the addresses of Python's C functions for locks.
    ("threads", "quit", "never_free", "acquire", "acquire_timed", "release"),
    ("taken", "debt", "rest", "next_rest"),
    ("bases", "orders", "helped"),
    # The first lane, which the others follow. A worker sleeps by waiting for the lock `bed`.
    ("range", "asleep", "bed"),
]
WORDS = {name: i * ROW_WORDS + j for i, row in enumerate(_ROWS) for j, name in enumerate(row)}
BOARD_WORDS = WORDS["range"] + MOST_THREADS * ROW_WORDS


class Orders(NamedTuple):
    """The table of a shared call. After it come a kernel and its table for each call of a piece."""

    board: int
    own: int  # the address of the caller's own memory
    pieces: int
    calls: int  # in each piece
    nanoseconds: int
