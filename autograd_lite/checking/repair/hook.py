"""What an instrumented program calls, to show its variables and to be stopped if it runs away.

It reports each turn of a loop and each value that it stores, so no thread or signal is needed.
"""

import ast
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import numpy as np

from ... import objects
from .owners import is_own_data
from .source import HOOK, Source, Wrap

MARGIN = 20  # a changed program gets this many times the steps and sizes of the person's own
GRACE = 1.0
SMALL = 1500  # no operation on two arrays of this size can fill the memory
_PRODUCTS = {"dot": True, "matmul": True, "multiply": False, "outer": None, "kron": None}


class Runaway(BaseException):
    """The person's `except Exception` does not catch it."""


class Hook:
    """Until `settle` is called, it only measures."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.process_time() + seconds
        self.steps, self.largest = 0, 0
        self._most_steps, self._most_size, self._is_large = math.inf, math.inf, False
        self.scopes, self.counts = dict[int, list[dict[str, Any]]](), dict[int, int]()
        self.alter: Callable[[Any], Any] = lambda value: value
        self._lefts: list[tuple[tuple[int, ...], bool | None]] = []

    def is_late(self) -> bool:
        return time.process_time() > self.deadline

    def begin(self) -> None:
        self.steps = 0
        self._lefts.clear()

    def settle(self, *, is_complete: bool) -> None:
        """A program that crashed has not shown how many steps it needs."""
        self._most_steps = MARGIN * self.steps + (2_000 if is_complete else 200_000)
        self._most_size = MARGIN * self.largest + 100_000
        self._is_large = self.largest > SMALL

    @contextmanager
    def for_many_runs(self) -> Iterator[None]:
        """A proof, which may also end a little late."""
        self._most_steps *= 500
        self.deadline += GRACE
        try:
            yield
        finally:
            self._most_steps /= 500
            self.deadline -= GRACE

    def step(self, value: Any) -> Any:
        self.steps += 1
        if self.steps > self._most_steps or (not self.steps % 256 and self.is_late()):
            raise Runaway
        if isinstance(value, np.ndarray):
            size = value.size
        else:
            size = value.bit_length() if type(value) is int else type(value) is list and len(value)
        if size > self.largest:
            if size > self._most_size:
                raise Runaway
            self.largest = size
        return value

    def at(self, key: int) -> None:
        """Keep the variables as the statement first sees them, and at some later turns."""
        count = self.counts[key] = self.counts.get(key, 0) + 1
        if count in (1, 2, 3, 8, 23):
            copies: dict[int, Any] = {}
            scope = {name: _kept(x, copies) for name, x in sys._getframe(1).f_locals.items()}
            self.scopes.setdefault(key, []).append(scope)
            self.largest = max([self.largest, *(x.size for x, _ in copies.values())])

    def turns(self, items: Iterable[Any]) -> Iterator[Any]:
        return map(self.step, items)

    def allows(self, n: Any) -> bool:
        """Whether the whole number `n` may be brought into a line, where it could be a length."""
        return bool(abs(n) <= max(self.largest, 64))

    def left(self, x: Any, is_product: bool | None) -> Any:
        self._lefts.append((getattr(x, "shape", ()), is_product))
        return x

    def right(self, x: Any) -> Any:
        """Refuse, before it is made, a result such as a long column times a long row."""
        (a, is_product), b = self._lefts.pop(), getattr(x, "shape", ())
        if is_product is None:
            size = math.prod(a) * math.prod(b)
        elif is_product:
            size = math.prod(a[:-1]) * math.prod(b[-1:] if len(b) > 1 else ())
        else:
            size = math.prod(map(max, zip_longest(a[::-1], b[::-1], fillvalue=1)))
        if size > self._most_size:
            raise Runaway
        return x

    def wraps(self, source: Source) -> list[Wrap]:
        found = []
        for node in ast.walk(source.tree):
            if isinstance(node, ast.For | ast.comprehension):
                found.append(source.wrap(node.iter, f"{HOOK}.turns((", "))"))
            elif isinstance(node, ast.While):
                found.append(source.wrap(node.test, f"{HOOK}.step((", "))"))
            elif isinstance(node, ast.Assign | ast.AugAssign | ast.Return) and node.value:
                found.append(source.wrap(node.value, f"{HOOK}.step((", "))"))
            elif self._is_large and (pair := _operands(node)):
                found.append(source.wrap(pair[0], f"{HOOK}.left((", f"), {pair[2]})"))
                found.append(source.wrap(pair[1], f"{HOOK}.right((", "))"))
        return found


def _kept(x: Any, copies: dict[int, Any], depth: int = 3) -> Any:
    """`x` as it is now. Its arrays are read-only, so that no evaluation can change them."""
    if isinstance(x, np.ndarray):
        if id(x) not in copies:
            copies[id(x)] = x.copy(), x
            copies[id(x)][0].flags.writeable = False
        return copies[id(x)][0]
    if depth and is_own_data(x) and len(held := objects.parts(x)) < 200:
        return objects.like(x, {place: _kept(y, copies, depth - 1) for place, y in held.items()})
    return x


def _operands(node: Any) -> tuple[Any, Any, bool | None] | None:
    """Those of an operation that can give far more than it takes. None marks an outer product."""
    if isinstance(node, ast.BinOp):
        return node.left, node.right, isinstance(node.op, ast.MatMult)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        name, operands = node.func.attr, [node.func.value, *node.args][-2:]
        if name in _PRODUCTS and len(operands) == 2 and not isinstance(operands[1], ast.Starred):
            return operands[0], operands[1], _PRODUCTS[name]
    return None
