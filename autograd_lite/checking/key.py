"""The right answers for one forward pass, against which any number of attempts can be marked."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import reading
from . import habits, layout
from .answers import Answer, Reader, is_same
from .conventions import Conventions
from .graph import Graph
from .leeway import Leeway, Rounding
from .marking import Marker
from .replay import Array
from .verdict import Report
from .wording import report_on

SECONDS = 3.5


class AnswerKey:
    """`root` is a loss, and `names` has its nodes by name, as for `check`."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        root: Any,
        names: Mapping[str, Any] | None = None,
        *,
        rtol: float = 1e-6,
        decimals: int | None = None,
    ) -> None:
        _check_precision(rtol, decimals)
        self._root = reading.loss_node(root, "check")
        self._names, self._precision = names, (rtol, decimals)
        self._set_on(self.copied_graph())

    def copied_graph(self) -> reading.Graph:
        return reading.Graph(self._root, self._names)

    def on(self, graph: reading.Graph) -> AnswerKey:
        """The key to a `copied_graph` that has been given other numbers."""
        other = copy.copy(self)
        other._set_on(graph)
        return other

    def _set_on(self, named: reading.Graph) -> None:
        self.graph = graph = Graph(named)
        _, decimals = self._precision
        eps = float(np.finfo(np.float32 if graph.is_float32 else float).eps)
        reach = max(0.0 if decimals is None else 10.0**-decimals / 2, 100 * eps)
        self._conventions, self._rounding = Conventions(graph, reach), Rounding(graph)

    @np.errstate(all="ignore")
    def mark(
        self, grads: Mapping[Any, Any] | None, seconds: float = SECONDS, *, formulas: bool = True
    ) -> Report:
        """The marks, and the cause of each mistake. Without `grads`, the answers are in `names`.

        The search for causes stops after about so many `seconds`' worth of work.
        """
        reader = Reader(self.graph, self._names)
        answers = reader.from_names() if grads is None else reader.from_grads(grads)
        if not answers:
            raise ValueError(
                "check has nothing to judge. Pass grads={W: dW}, or names=locals() with each "
                "gradient spelled dW, d_W, dLdW, grad_W or W_grad, for a tracked node W that the "
                f"root was computed from. {' '.join(reader.remarks(is_ok=True))}".strip()
            )
        answers, notes = self._as_meant(answers)
        findings = Marker(self.graph, answers, self._leeway, self._conventions, seconds).findings()
        notes += reader.remarks(is_ok=all(x.mark == "right" for x in findings))
        return report_on(findings, self.graph, notes, formulas)

    def accepts(self, grads: Mapping[Any, Any]) -> bool:
        """Whether all of these are right. It looks for no cause, and so is quick."""
        try:
            return bool(grads) and not self.gaps(grads)
        except (TypeError, ValueError):  # they cannot be read
            return False

    def given(self, grads: Mapping[Any, Any] | None) -> Mapping[Any, Any]:
        """`grads`, or else the entries of `names` that are answers."""
        if grads is not None:
            return grads
        answers = Reader(self.graph, self._names).from_names()
        keys = {answer.title.partition("[")[0] for answer in answers}
        return {key: x for key, x in (self._names or {}).items() if key in keys}

    @np.errstate(all="ignore")
    def gaps(self, grads: Mapping[Any, Any]) -> dict[str, Array | None]:
        """How far each wrong answer is from the truth, or None if it has another shape."""
        answers = Reader(self.graph, self._names).from_grads(grads)
        return {
            x.name: None
            if (given := layout.fitted(x.given, x.shape)) is None
            else x.gather(self.graph.truth) - given
            for x in self._as_meant(answers)[0]
            if not self._is_right(x)
        }

    def are_same(self, *attempts: Mapping[Any, Any]) -> bool:
        """Whether two attempts have the same numbers."""
        pairs = zip(*map(Reader(self.graph, self._names).from_grads, attempts), strict=True)
        return all(is_same(a.given, b.given) for a, b in pairs)

    def _as_meant(self, answers: list[Answer]) -> tuple[list[Answer], list[str]]:
        self.graph.hold_shifts({node for answer in answers for node in answer.nodes})
        answers, of_means = habits.mean_put_back(self.graph, answers, self._is_right)
        answers, of_slopes = habits.overwritten(self.graph, answers, self._is_right)
        return answers, [*of_means, *of_slopes]

    def _leeway(self, answers: Sequence[Answer]) -> Leeway:
        return Leeway(self.graph, self._rounding, answers, *self._precision)

    def _is_right(self, answer: Answer) -> bool:
        given = layout.fitted(answer.given, answer.shape)
        if given is None or not np.isfinite(given).all():
            return False
        leeway, truths = self._leeway([answer]), self._conventions.truths(answer, given)
        return any(leeway.is_right(answer, given, truth) for truth, _ in truths)


def _check_precision(rtol: Any, decimals: Any) -> None:
    if not isinstance(rtol, numbers.Real) or not 0 <= float(rtol) < 1:
        raise ValueError(f"rtol must be a number from 0 to below 1, but is {rtol!r}.")
    is_whole = isinstance(decimals, numbers.Integral) and not isinstance(decimals, bool)
    if decimals is not None and not (is_whole and decimals >= 0):
        raise ValueError(f"decimals must be a whole number from 0 up, but is {decimals!r}.")
