"""Inputs that are far too large for weights that start near 1, such as pixels from 0 to 255."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd_lite import engine
from autograd_lite.errors import warn

from ..arguments import nodes_behind
from ..modules.inputs import Inputs
from ..modules.modes import evaluating
from .trials import Trials

LARGE, LARGE_ON_AVERAGE = 100, 10
_ROWS_LOOKED_AT = 128
# A few large features may be a quantity in its own units, with a learning rate to match.
_MANY_FEATURES = 8


def warn_if_unscaled(trials: Trials, inputs: Inputs) -> None:
    for name, x in inputs.named().items():
        if x.dtype.kind == "f":  # numbers that pick rows of an embedding may be of any size
            _look_at(trials, inputs, name, x)


def _look_at(trials: Trials, inputs: Inputs, name: str, x: NDArray[Any]) -> None:
    rows = x[:: (stride := math.ceil(len(x) / _ROWS_LOOKED_AT))]
    sizes = np.abs(rows)
    if sizes.max() <= LARGE or sizes.mean() <= LARGE_ON_AVERAGE:
        return
    low, high = x.min(), x.max()
    are_pixels = low >= 0 and high <= 255
    are_bytes = are_pixels and high >= 250 and (rows == rows.round()).all()
    if not (are_bytes or x[0].size >= _MANY_FEATURES):
        return
    largest = sizes.reshape(len(rows), -1).max(axis=1).argmax()
    if _meets_a_weight(trials, inputs[[largest * stride] * min(trials.size, len(x))], sizes.max()):
        cure = "Standardise it: (x - x.mean(0)) / x.std(0)."
        if are_pixels:
            cure = "If these are pixels, pass x / 255."
        warn(
            f"{name} runs from {low:g} to {high:g}, and the model does not scale it. Its weights "
            f"start at sizes made for inputs of about 1, so it will learn badly. {cure}"
        )


def _meets_a_weight(trials: Trials, rows: Inputs, size: float) -> bool:
    """Whether `size`, the largest number in `rows`, is an operand of something tracked."""
    with trials.undone(), evaluating(), engine.tracking():
        nodes = nodes_behind(rows.given_to(trials.run.model))
    return any(
        not operand.requires_grad and np.abs(operand.data).max(initial=0) == size
        for node in nodes
        for operand in node.inputs
    )
