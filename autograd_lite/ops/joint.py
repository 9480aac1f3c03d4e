"""Rows with several results, such as eigenvalues and eigenvectors, and one rule for them all."""

from __future__ import annotations

from typing import Any

import numpy as np

from .table import Kernel, Op, Params, Rule


class Joint(Op):
    """`forward` gives a tuple of new arrays, and `part` picks one of them.

    `rule(xp, gs, outs, args, wanted, **params)` gets the gradient of each result, or None where
    none arrived. It gives a share or None for each argument, and may skip those not `wanted`.

    A trace needs only the results' shapes and dtypes. A costly row can give those by a `sketch`,
    which is called as `forward` is, and whose numbers are merely plausible.

    A row that holds a graph of its own has a `masking_rule(masks, node, outs, args, wanted)` too. A
    sweep with masks calls that instead, and it tells `masks` what is selected of each argument.
    """

    masking_rule: Rule | None = None

    def __init__(
        self, name: str, forward: Kernel, rule: Rule, *, sketch: Kernel | None = None, **facts: Any
    ) -> None:
        def as_arrays(*args: Any, **params: Any) -> tuple[Any, ...]:
            return tuple(map(np.asarray, forward(*args, **params)))

        super().__init__(name, as_arrays, rule, **facts)
        self.rule = rule
        self.sketch = sketch

    def has_rule(self, position: int) -> bool:
        """Integers and booleans keep their type, since they may be indices or conditions."""
        return False

    def pull_all(self, xp: Any, gs: Any, outs: Any, args: Any, wanted: Any, params: Params) -> Any:
        """What each argument receives when the results receive `gs`."""
        return self.rule(xp, gs, outs, args, wanted, **params)


# It needs no rule: its gradient is handed on as it is, to wait for those of the other results.
part = Op("part", lambda results, index: results[index])
