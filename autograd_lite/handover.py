"""The way from eager code to the compiler, which stands above all that hand work to it."""

import threading
import time
from collections.abc import Callable
from typing import Any

from .ops import TABLE, joint

# These have one right answer, or only move numbers. So NumPy and native code give the same bits.
_EXACT = """
    add subtract multiply divide negative sqrt abs sign relu maximum minimum max min floor ceil
    less less_equal greater greater_equal equal not_equal isnan isinf isfinite where blanked
    logical_not logical_and logical_or invert bitwise_and bitwise_or bitwise_xor any all
    copy detach astype item reshape transpose broadcast_to index stack concatenate windows require
"""
EXACT = frozenset({joint.part, *map(TABLE.__getitem__, _EXACT.split())})

PRICE, PRICE_OF_A_PART, FEWEST_CALLS = 0.15, 0.005, 12  # prices are in seconds

loaders: list[Callable[[], Any]] = []  # the package puts in the one for `compiler.eager`


def compiler() -> Any:
    return loaders[0]()


class Unfit(Exception):
    """Native code cannot take this call with NumPy's bits. Nothing has been changed."""


class Repeated:
    """A change of state that is compiled once it has taken about as long as compiling does.

    It must be `EXACT`, or it stays with NumPy. So nothing depends on when that happens, or whether.
    """

    def __init__(self) -> None:
        self._compiled: Any = None
        self._calls, self._spent, self._least = 0, 0.0, PRICE
        self._turn = threading.Lock()

    def run(self, f: Callable[[], None], to_keep: Any, parts: int, has_cores: bool) -> None:
        """`f()`, which changes so many `parts`. `to_keep()` gives an equal function to compile.

        Unless it `has_cores`, they are left to BLAS's threads, which ours would have to fight.
        """
        price = max(self._least, PRICE_OF_A_PART * parts)
        if self._calls >= FEWEST_CALLS and self._spent >= price and not self._turn.locked():
            try:
                with self._turn:  # any other thread goes on with NumPy
                    if self._compiled is None or self._compiled.has_cores != has_cores:
                        self._compiled = compiler().Procedure(to_keep(), has_cores)
                    self._compiled()
                    return
            except Unfit:
                self._compiled, self._calls, self._least = None, 0, self._spent * 4
        start = time.perf_counter()
        f()
        self._calls, self._spent = self._calls + 1, self._spent + time.perf_counter() - start
