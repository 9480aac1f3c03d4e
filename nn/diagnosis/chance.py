"""How a model's loss compares with that of a guess, if one of our losses is part of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.core.graph import Node
from autograd_lite.engine.boxes import boxes_of

from ..losses import LOGITS_LOSSES, mse_loss
from .trial import Trial

_LOSSES: dict[str, Any] = {loss.__name__: loss for loss in (mse_loss, *LOGITS_LOSSES)}


class Standing(NamedTuple):
    """Mean losses: the model's, a guess's, and the most that a sound start gives."""

    loss: float
    chance: float
    limit: float
    logits: Any = None  # what a loss of logits was given

    @property
    def has_learned(self) -> bool:
        return self.loss < self.chance / 2


def standing_of(trial: Trial) -> Standing | None:
    calls = (box for node in reversed(trial.order) for box in boxes_of(node))
    if (call := next((x for x in calls if x.name in _LOSSES and x.args), None)) is None:
        return None
    outputs, *rest = map(_plain, call.args)
    options = {name: _plain(x) for name, x in call.options.items()} | {"reduction": "mean"}

    def loss_of(guess: Any) -> float:
        return float(_LOSSES[call.name](guess, *rest, **options))

    if call.name == "mse_loss":
        targets = np.atleast_1d(rest[0] if rest else options["target"])
        chance = float(np.var(targets, axis=0).mean())
        return Standing(loss_of(outputs), chance, max(50 * chance, 100.0))
    chance = loss_of(np.zeros_like(outputs))
    # Logits of size 1 or 2 cost about this much, and a few samples may be unlucky.
    margin = 2.5 + 6 / math.sqrt(len(trial.samples.x))
    return Standing(loss_of(outputs), chance, chance + margin, call.args[0])


def _plain(x: Any) -> Any:
    if isinstance(x, list | tuple):
        return np.array(list(map(_plain, x)))
    return x.data if isinstance(x, Node) else x
