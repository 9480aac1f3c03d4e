"""Compiled calls that share a node take turns if one of them changes it. Others run side by side.

A call enters its `Claim` in `claims`, under its function's lock, before it reads anything. It need
look at the others' only if it is not alone there.
"""

from typing import Any, NamedTuple

from ... import objects
from ...engine.locks import new_lock
from ...engine.variable import Variable


class Claim(NamedTuple):
    """The `id`s of what a program captures, and whether it changes a node that it is passed."""

    reads: frozenset[int]
    writes: frozenset[int]
    writes_arguments: bool


claims: dict[Any, tuple[Claim, Any, Any]] = {}  # with the arguments of the call
_deciding = new_lock()


def wait_for_turn(lock: Any) -> None:
    entry = claims[lock]
    reads, writes = _touched(*entry)
    while True:
        with _deciding:  # so that of two calls that meet, only the first steps back
            others = (
                (x, *_touched(*theirs)) for x, theirs in claims.copy().items() if x is not lock
            )
            rivals = [x for x, read, written in others if writes & read or written & reads]
            if not rivals:
                return
            del claims[lock]
        with rivals[0]:
            # Nobody runs under that lock but this thread, or one that a fork has left behind.
            claims.pop(rivals[0], None)
            claims[lock] = entry


def _touched(claim: Claim, args: Any, kwargs: Any) -> tuple[frozenset[int], frozenset[int]]:
    passed = {id(x) for x in objects.leaves((args, kwargs)) if isinstance(x, Variable)}
    return claim.reads | passed, claim.writes | passed if claim.writes_arguments else claim.writes
