"""The memory through which a caller and the workers talk."""

from typing import NamedTuple

MOST_THREADS = 16

# The board is rows of 64-bit words. A row fills a cache line, and has its own writers.
ROW_WORDS = 16
SETTINGS, ACCOUNT, JOB, FIRST_LANE = range(4)
# The words of the settings. The last three are the addresses of Python's C functions for locks.
THREADS, QUIT, NEVER_FREE, ACQUIRE, ACQUIRE_TIMED, RELEASE = range(6)
RANGE, ASLEEP, BED = range(3)  # of a lane. A worker sleeps by waiting for the lock `BED`.

WORDS = {
    "threads": (SETTINGS, THREADS),
    "quit": (SETTINGS, QUIT),
    "never_free": (SETTINGS, NEVER_FREE),
    "acquire": (SETTINGS, ACQUIRE),
    "acquire_timed": (SETTINGS, ACQUIRE_TIMED),
    "release": (SETTINGS, RELEASE),
    **{name: (ACCOUNT, i) for i, name in enumerate(("taken", "debt", "rest", "next_rest"))},
    **{name: (JOB, i) for i, name in enumerate(("bases", "orders", "helped"))},
}


class Orders(NamedTuple):
    """The table of a shared call. After it come a kernel and its table for each call of a piece."""

    board: int
    own: int  # the address of the caller's own memory
    pieces: int
    calls: int  # in each piece
    nanoseconds: int
