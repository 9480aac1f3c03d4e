"""The kinds of work into which a program is lowered. Each reads views, and writes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .arithmetic import copying
from .memory import View


@dataclass(eq=False, slots=True)
class Task:
    how: Any
    operands: Sequence[View]
    target: View

    def is_copy(self) -> bool:
        return type(self) is Map and self.how == copying(self.target.dtype)


class Map(Task):
    """`how` is an `Operation`. The operands have the target's shape."""


class Scalar(Task):
    """`how` is an `Operation` on registers, or a copy of one element to or from a register."""


class Reduce(Task):
    """`how` is a `Reduction` and its axes."""


class Product(Task):
    """Operands and target are matrices, with the same axes before them. `how` is `by_dots`."""


class Transpose(Task):
    """`how` is the `TransposeKernel` that copies the operand."""


class Gather(Task):
    """`how` is a `Move` and the `Extent`s. The operands after the first are indices.

    They choose places in the first operand for `Move.GET`, and otherwise in the target.
    """


class Bounds(NamedTuple):
    """The integers `range(low, high)`. Given an array that holds another, `complain` raises."""

    low: int
    high: int
    complain: Callable[[Any], None]


class Check(Task):
    """`how` is the `Bounds` of the operand, which stands as the target too."""


class Matrices(Task):
    """`how` is a `Formula` of small matrices. The operands have the same axes before those."""


class Loop(Task):
    """`how` is its `Rounds`. It writes to some of its operands, and not to the target."""


class Host(Task):
    """`how` is a step that NumPy computes, between two stretches of native code."""
