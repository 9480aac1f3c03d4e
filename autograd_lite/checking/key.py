"""The right answers for one forward pass, against which any number of attempts can be marked."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import reading
from . import habits
from .answers import Answer, in_order
from .conventions import Conventions
from .graph import Graph
from .leeway import Leeway
from .marking import Marker
from .nodes import Array
from .reader import Reader
from .verdict import Report
from .wording import report_on

SECONDS = 3.5
Grads = Mapping[Any, Any]


class AnswerKey:
    """`root` is a loss, and `names` has its nodes by name, as for `check`."""

    root: Any
    names: Grads | None
    precision: tuple[float, int | None]

    def __init__(
        self, root: Any, names: Grads | None = None, rtol: float = 1e-6, decimals: int | None = None
    ) -> None:
        if not isinstance(rtol, numbers.Real) or not 0 <= float(rtol) < 1:
            raise ValueError(f"rtol must be a number from 0 to below 1, but is {rtol!r}.")
        is_whole = isinstance(decimals, numbers.Integral) and not isinstance(decimals, bool)
        if decimals is not None and not (is_whole and decimals >= 0):
            raise ValueError(f"decimals must be a whole number from 0 up, but is {decimals!r}.")
        self.root, self.names, self.precision = root, names, (rtol, decimals)
        self.set_on(reading.Graph(reading.loss_node(root, "check"), names))

    @np.errstate(all="ignore")
    def set_on(self, named: reading.Graph) -> None:
        """Go by the numbers that `named` has now."""
        self.graph, decimals = Graph(named), self.precision[1]
        eps = float(np.finfo(np.float32 if self.graph.is_float32 else float).eps)
        reach = max(0.0 if decimals is None else 10.0**-decimals / 2, 100 * eps)
        self._conventions = Conventions(self.graph, reach)

    @np.errstate(all="ignore")
    def mark(self, grads: Grads | None, seconds: float = SECONDS, formulas: bool = True) -> Report:
        """The marks, and the cause of each mistake. Without `grads`, the answers are in `names`.

        The search for causes stops after about so many `seconds`' worth of work.
        """
        reader = Reader(self.graph, self.names)
        if not (answers := reader.read(grads)):
            raise ValueError(
                "check has nothing to judge. Pass grads={W: dW}, or names=locals() with each "
                "gradient spelled dW, d_W, dLdW, grad_W or W_grad, for a tracked node W that the "
                f"root was computed from. {' '.join(reader.remarks(is_ok=True))}".strip()
            )
        answers, notes = self._as_meant(answers)
        leeway = Leeway(self.graph, answers := in_order(answers), *self.precision)
        findings = list(map(Marker(self._conventions, leeway, answers, seconds).mark, answers))
        notes += reader.remarks(is_ok=all(x.mark == "right" for x in findings))
        return report_on(findings, self.graph, notes, leeway.unit, formulas)

    def accepts(self, grads: Grads) -> bool:
        """Whether all of these are right. It looks for no cause, and so is quick."""
        try:
            return bool(grads) and not self.gaps(grads)
        except (TypeError, ValueError):  # they cannot be read
            return False

    def read(self, grads: Grads | None) -> list[Answer]:
        return Reader(self.graph, self.names).read(grads)

    @np.errstate(all="ignore")
    def gaps(self, grads: Grads) -> dict[str, Array | None]:
        """How far each wrong answer is from the truth, or None if it has another shape."""
        wrong = (x for x in self._as_meant(self.read(grads))[0] if not self._is_right(x))
        return {x.name: None if x.fitted is None else x.truth - x.fitted for x in wrong}

    def _as_meant(self, answers: list[Answer]) -> tuple[list[Answer], list[str]]:
        self.graph.hold_shifts({node for answer in answers for node in answer.nodes})
        return habits.as_meant(self.graph, answers, self._is_right)

    def _is_right(self, answer: Answer) -> bool:
        if answer.fitted is None or answer.numbers is None:
            return False
        leeway = Leeway(self.graph, [answer], *self.precision)
        return any(leeway.is_right(answer, truth) for truth, _ in self._conventions.truths(answer))
