"""Eager work is compiled once it has run for about as long as compiling takes.

The compiled form gives NumPy's very bits. So nothing depends on when that happens, or whether.
"""

import functools
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

PRICE = 0.15  # seconds
FEWEST_CALLS = 12

Function = Callable[..., Any]


class Unfit(Exception):
    """The compiled form cannot be made, or cannot take this call. Nothing has been changed."""


class Handover:
    """One piece of work that comes again and again."""

    compiler: ClassVar[Callable[[], Any]]  # loads `compiler.exact`, which stands above all callers

    def __init__(self) -> None:
        self._quick: Function | None = None
        self._calls, self._spent, self._least = 0, 0.0, PRICE
        self._turn = threading.Lock()

    def run(self, f: Function, compiled: Function, *args: Any, price: float = 0.0) -> Any:
        """`f(*args)`, or the same from `compiled(compiler)`, which takes `price` seconds."""
        is_due = self._calls >= FEWEST_CALLS and self._spent >= max(self._least, price)
        if is_due and not self._turn.locked():  # any other thread goes on with NumPy
            try:
                with self._turn:
                    self._quick = self._quick or compiled(Handover.compiler())
                    return self._quick(*args)
            except Unfit:
                self._quick, self._calls, self._least = None, 0, self._spent * 4
        start = time.perf_counter()
        result = f(*args)
        self._calls, self._spent = self._calls + 1, self._spent + time.perf_counter() - start
        return result


@functools.lru_cache(maxsize=32)
def handover_for(key: Hashable) -> Handover:
    """For work that is made anew each time. Its `key` must hold all that the result depends on."""
    return Handover()
