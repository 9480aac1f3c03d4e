"""Loss and accuracy on held-out samples."""

import math
from typing import Any

import numpy as np

import autograd_lite as ag

from ..arguments import are_separate, plain_floats
from ..datasets.labels import accuracy
from ..losses import BINARY_LOSSES, CLASS_LOSSES, LOGITS_LOSSES, OUR_LOSSES, loss_kind, option_of
from ..modules.modes import evaluating
from ..modules.module import Module
from .data import Array, Loss, Samples
from .trials import Trials

_LARGE_BATCH, _MODEST_BATCH = 1024, 128


class Validation:
    def __init__(self, trials: Trials, samples: Samples, loss: Loss) -> None:
        batch_size = trials.size
        self.samples, self.loss, self._trainings_size = samples, loss, batch_size
        # Our losses can take large batches, and be scaled to the training's. Another is run as is.
        is_ours = (kind := loss_kind(loss)) in OUR_LOSSES
        is_sum = is_ours and option_of(loss, "reduction") == "sum"
        # What a layer makes of an image or a sequence is far larger than the sample itself.
        are_rows = all(x.ndim < 3 and x.dtype.kind == "f" for x in samples.x.arrays)
        large = _LARGE_BATCH if are_rows else _MODEST_BATCH
        # A model that keeps something from batch to batch may need them all of one size.
        self.batch_size = max(batch_size, large) if is_ours and not trials.changes else batch_size
        self.sum_of = batch_size if is_sum else None
        self.has_classes = kind in (*CLASS_LOSSES, *BINARY_LOSSES) or _marks_classes(samples.y)
        # `accuracy` would guess from each batch what a single output is, and the loss knows.
        self._boundary, y = 0.5, samples.y[: trials.size]
        if self.has_classes and not is_ours and y.size == len(y):
            outputs = trials.predict(samples.x)
            with trials.undone():
                if getattr(outputs, "size", 0) == y.size and self._takes_logits(outputs.shape, y):
                    self._boundary = 0.0

    def measure(self, model: Module) -> tuple[float, float | None]:
        try:
            return self._measure(model)
        except ValueError:
            if self.batch_size == self._trainings_size:
                raise
        self.batch_size = self._trainings_size  # the model may be made for that alone
        return self._measure(model)

    def _measure(self, model: Module) -> tuple[float, float | None]:
        (x, y), loss, right, total_weight, total_count = self.samples, 0.0, 0.0, 0.0, 0.0
        with evaluating():
            for start in range(0, len(y), self.batch_size):
                rows = slice(start, start + self.batch_size)
                outputs, targets = x[rows].given_to(model), y[rows]
                weight, count = self._shares(outputs, targets)
                if not count:
                    continue
                total_weight, total_count = total_weight + weight, total_count + count
                loss += float(self.loss(outputs, targets)) * (self.sum_of or weight)
                self.has_classes &= not are_separate(outputs)
                if self.has_classes:
                    right += self._accuracy(plain_floats(outputs), targets) * count
        loss /= len(y) if self.sum_of else total_weight or math.nan
        return loss, right / (total_count or math.nan) if self.has_classes else None

    def _shares(self, outputs: Any, y: Array) -> tuple[float, float]:
        """What a batch counts for in the loss and in the accuracy. Ignored labels add nothing."""
        if loss_kind(self.loss) not in CLASS_LOSSES or y.shape == np.shape(outputs):
            return len(y), len(y)
        labels = y[y != option_of(self.loss, "ignore_index")].astype(int)
        if (weight := option_of(self.loss, "weight")) is None:
            return labels.size, labels.size
        return float(plain_floats(weight)[labels].sum()), labels.size

    def _accuracy(self, outputs: Array, y: Array) -> float:
        if (kind := loss_kind(self.loss)) in BINARY_LOSSES:
            return float(np.mean((outputs > (0 if kind in LOGITS_LOSSES else 0.5)) == (y > 0.5)))
        if kind in CLASS_LOSSES:
            chosen = outputs.argmax(axis := option_of(self.loss, "axis"))
            if y.shape == outputs.shape:
                return float(np.mean(chosen == y.argmax(axis)))
            return float(np.mean(chosen == y, where=y != option_of(self.loss, "ignore_index")))
        if outputs.size == y.size == len(y):
            outputs = np.heaviside(outputs - self._boundary, 0.0)
        return accuracy(outputs, y)

    def _takes_logits(self, shape: tuple[int, ...], y: Array) -> bool:
        """Whether the loss likes outputs of ±4 better than the targets themselves."""
        exact = y.reshape(shape).astype(float)
        try:
            with evaluating():
                far, near = (self.loss(ag.Tensor(a), y) for a in (8 * exact - 4, exact))
        except (ValueError, AssertionError):  # it insists on probabilities
            return False
        return float(far) < float(near)


def _marks_classes(y: Any) -> bool:
    """Whether `y` is class numbers, one column of 0 and 1, or one-hot rows, even softened."""
    if y.ndim == 1:
        return bool(y.dtype.kind in "iu" and y.min() >= 0)
    if y.shape[-1] == 1:
        return bool(np.isin(y, (0, 1)).all())
    is_high = y == y.max()
    return bool((is_high | (y == y.min())).all() and (is_high.sum(-1) == 1).all())
