"""What the losses share."""

from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.engine.variable import node_of
from autograd_lite.errors import warn

REDUCTIONS = ("mean", "sum", "none")


def in_dtype_of(prediction: Any, weight: Any) -> Any:
    is_alike = getattr(weight, "dtype", None) is prediction.dtype
    return weight if is_alike else ag.astype(weight, prediction.dtype)


def weighted(weight: Any, losses: Any) -> Any:
    return losses if weight is None else weight * losses


def reduced(losses: Any, reduction: str) -> Any:
    if reduction == "none":
        return losses
    return ag.sum(losses) if reduction == "sum" else ag.mean(losses)


def warn_if_squashed(name: str, logits: Any) -> None:
    if not isinstance(logits, ag.Tensor) or not node_of(logits).inputs:
        return
    # While `jit` records, the first batch has to speak for the others.
    if logits.op == "sigmoid" or are_probabilities(engine.numbers_now(engine.data_of(logits))):
        last = "sigmoid" if logits.op == "sigmoid" else "softmax"
        warn(
            f"{name} takes logits, but got the output of a {last}. It would squash that a second "
            f"time, and the model would learn badly. Remove the {last} from the model's end, and "
            "apply it only where you need probabilities.",
        )


def are_probabilities(rows: Any) -> bool:
    """Whether each row adds up to 1, and not merely by being one-hot."""
    if not rows.ndim or rows.shape[-1] < 2 or not rows.size or not 0 <= rows.flat[0] <= 1:
        return False
    if not (rows.min() >= 0 and np.abs(rows.sum(axis=-1) - 1).max() <= 1e-5):  # or it has a NaN
        return False
    return bool(np.count_nonzero(rows) > rows.size // rows.shape[-1])
