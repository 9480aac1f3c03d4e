"""Whether a match is more than chance. A wrong diagnosis is worse than none."""

from typing import NamedTuple

import numpy as np

from .answers import Answer
from .leeway import CARRIED, Leeway
from .mistakes.change import FITTED, PLAIN, Change
from .nodes import Array, Gradients, size_of

# How many digits a match must explain, beyond any constant that was chosen to fit. The more
# candidates of its kind there are, the more.
FOR_A_RATE, FOR_ONE, FOR_A_FACTOR, FOR_A_ROUND_FACTOR, FOR_TWO = 0.75, 1.5, 1.5, 2.5, 3.0
FOR_ONE_NUMBER, FOR_ONE_NUMBER_AND_A_RARE_MISTAKE, AGAINST_ROUNDING = 2.0, 3.0, 2.0


class Match(NamedTuple):
    """Mistakes that give an answer's numbers. `misfits` counts the other answers that they miss."""

    changes: tuple[Change, ...]
    expected: Array
    closeness: int
    misfits: int = 0
    is_sure: bool = False

    @property
    def steps(self) -> int:
        return sum(change.steps for change in self.changes)

    @property
    def cost(self) -> int:
        return sum(change.cost for change in self.changes)

    @property
    def codes(self) -> frozenset[str | None]:
        return frozenset(change.code for change in self.changes)

    @property
    def is_plain(self) -> bool:
        """Whether it is one mistake, and no constant that may make up for a wrong supposition."""
        return len(self.changes) == 1 and (self.cost <= PLAIN or self.changes[0].factor is None)

    @property
    def rank(self) -> tuple[bool, int, int, int]:
        return not self.is_sure, self.misfits, self.cost, self.closeness

    @property
    def awkwardness(self) -> tuple[int, int]:
        """Of ways to say one thing, that with the fewest steps, and with a name, reads best."""
        first = self.changes[0]
        return self.steps, (-1 if first.edge.operand.name else 1) * first.is_cut

    @property
    def is_any_factor(self) -> bool:
        """Whether it has a constant that was measured, and is none of the usual ones."""
        return self.changes[-1].cost == FITTED and self.changes[-1].factor is not None

    @property
    def text(self) -> str:
        again = " The same is done in {} steps."
        texts = (x.text + (again.format(x.steps) if x.steps > 1 else "") for x in self.changes)
        return " Besides: ".join(texts)


def digits_explained(
    leeway: Leeway, answers: list[Answer], before: Gradients, after: Gradients
) -> Array:
    """For each number, those of its distance from the right one. Zeros may be no answer at all."""
    distances = []
    for answer in answers:
        allowances = leeway.allowances(answer, given := answer.numbers)
        gap = size_of(given - answer.gather(after))
        allowance = allowances[min(allowances.closeness(gap), CARRIED)]
        if not leeway.unit and gap < allowances.strict / 100:
            allowance /= 100  # a match to many more digits than were asked for
        distances.append(np.ravel(abs(given - answer.gather(before))) * given.any() / allowance)
    return np.asarray(np.log10(np.maximum(np.concatenate(distances) / 2, 1)))


def is_sure(
    match: Match, digits: Array, may_be_rounding: bool, is_narrow: bool, is_shared: bool
) -> bool:
    """`is_narrow` says that the gradient passed as one number: then any mistake gives a constant.

    `is_shared` says that more than one number is off by it.
    """
    last, most, total = match.changes[-1], float(digits.max()), float(digits.sum())
    if may_be_rounding:
        is_pattern = last.cost <= PLAIN and len(match.changes) == 1 and total - most >= FOR_A_RATE
        return is_pattern or (last.cost < FITTED and most >= AGAINST_ROUNDING)
    if is_narrow and match.is_any_factor:
        # A learning rate is below 1, and each of its own digits is one that was chosen to fit.
        size = abs(last.factor or 1)
        needed = FOR_A_ROUND_FACTOR * len(match.changes) + (size > 1) + (f"{size:.1e}"[2] != "0")
        return last.kind == "round" and is_shared and most >= needed
    if len(match.changes) > 1:
        return total - most >= FOR_TWO
    if last.cost == FITTED:
        return total - most >= (FOR_A_FACTOR if match.is_any_factor else FOR_A_RATE)
    if is_narrow and last.cost > PLAIN:
        return most >= FOR_ONE_NUMBER_AND_A_RARE_MISTAKE
    if is_narrow and match.closeness == CARRIED:
        return most >= FOR_ONE_NUMBER
    return total >= FOR_ONE
