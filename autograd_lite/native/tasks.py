"""The kinds of work into which a program is lowered. Each reads views, and writes one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .memory import View


class Task:
    __slots__ = ("how", "operands", "target")

    def __init__(self, how: Any, operands: Sequence[View], target: View) -> None:
        self.how = how
        self.operands = operands
        self.target = target


class Map(Task):
    """`how` is an `Operation`. The operands have the target's shape."""

    __slots__ = ()


class Scalar(Task):
    """`how` is an `Operation` on registers, or a copy of one element to or from a register."""

    __slots__ = ()


class Reduce(Task):
    """`how` is a `Reduction` and its axes."""

    __slots__ = ()


class Product(Task):
    """Operands and target are matrices, with the same axes before them. `how` is `by_dots`."""

    __slots__ = ()


class Transpose(Task):
    """`how` is the `TransposeKernel` that copies the operand."""

    __slots__ = ()


class Gather(Task):
    """`how` is a `Move` and the `Extent`s. The operands after the first are indices.

    They choose places in the first operand for `Move.GET`, and otherwise in the target.
    """

    __slots__ = ()


class Bounds(NamedTuple):
    """The integers `range(low, high)`. Given an array that holds another, `complain` raises."""

    low: int
    high: int
    complain: Callable[[Any], None]


class Check(Task):
    """`how` is the `Bounds` of the operand, which stands as the target too."""

    __slots__ = ()


class Matrices(Task):
    """`how` is a `Formula` of small matrices. The operands have the same axes before those."""

    __slots__ = ()


class Claim(Task):
    """Does nothing but have the target placed, for a `Loop` to fill."""

    __slots__ = ()


class Loop(Task):
    """`how` is its `Rounds`. It writes to some of its operands, and not to the target."""

    __slots__ = ()


class Host(Task):
    """`how` is a step that NumPy computes, between two stretches of native code."""

    __slots__ = ()
