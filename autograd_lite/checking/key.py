"""The right answers for one forward pass, against which any number of attempts can be marked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..derivation.naming import Naming
from ..derivation.roots import loss_node
from ..engine import tracking
from .answers import Reader
from .graph import Graph
from .marking import Marker
from .verdict import Report
from .wording import report_on


class AnswerKey:
    """`root` is a loss, or a layer's output that is handed the gradient `seed`."""

    def __init__(
        self,
        root: Any,
        names: Mapping[str, Any] | None = None,
        *,
        seed: Any = None,
        rtol: float = 1e-6,
        decimals: int | None = None,
        mean_in_weights: bool = False,
    ) -> None:
        if seed is not None:
            names = {"out": root, **(names or {})}
            with tracking():
                root = (root * seed).sum()
        node = loss_node(root, "check")
        self._names, self._precision = names, (rtol, decimals)
        with np.errstate(all="ignore"):
            self._graph = Graph(node, Naming(node, names))

    @np.errstate(all="ignore")
    def mark(self, grads: Mapping[Any, Any]) -> Report:
        """The marks, and the cause of each mistake."""
        reader = Reader(self._graph, self._names)
        findings = Marker(self._graph, reader.from_grads(grads), *self._precision).findings()
        return report_on(findings, self._graph, reader.notes)

    def accepts(self, grads: Mapping[Any, Any]) -> bool:
        """Whether all of these are right. It looks for no cause, and so is quick."""
        return self.mark(grads).ok
