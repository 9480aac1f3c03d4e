"""Schedulers, which set an optimizer's learning rate once an epoch."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import autograd_lite as ag
from autograd_lite import engine

from ..arguments import NODES, non_negative, one_of, whole_number
from ..modules.state import fitted, plain_attributes
from .optimizer import Optimizer, rates_by_name, set_rates

Factor = Callable[[int], float]


class Scheduler(engine.Watched):
    """The base of all schedulers. A subclass writes `next_lr`.

    Its attributes that hold numbers, text, arrays, or containers of numbers and text are
    saved and loaded with it. With groups of parameters, `next_lr` is asked once for each, and
    `self.optimizer.lr` and `self.initial_lr` are then that group's.
    """

    _later_initial_lrs: tuple[float, ...] = ()  # of the groups after the first
    _group = 0

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__} takes an optimizer first, but got a "
                f"{type(optimizer).__name__}."
            )
        self.optimizer = optimizer
        rates = Scheduler.get_last_lr(self)
        # A warm-up lowers the rates as it is made. A scheduler made beside it starts from the same.
        epochs, lowered, before = optimizer._memory.warm_up
        rates = list(before) if rates == lowered and not epochs.get() else rates
        self.initial_lr, *later = rates
        if later:
            self._later_initial_lrs = tuple(later)
        self._epoch = engine.Cell(0.0)

    def next_lr(self, metric: float | None) -> float:
        """The rate for the coming epoch, now that `self.epoch` epochs have ended."""
        raise NotImplementedError(f"{type(self).__name__} needs a method next_lr(self, metric).")

    @property
    def epoch(self) -> int:
        """How many times `step` has been called."""
        count = self._epoch.get()
        return count if not engine.is_concrete(count) else int(count)

    def get_last_lr(self) -> list[float]:
        """The present rate of each group."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def step(self, metric: Any = None) -> None:
        """End an epoch, and set the optimizer's rate for the next."""
        engine.watch(self)
        ended = self._epoch.get()
        self._epoch.set(ended + 1.0)
        try:
            self._set_rates(metric.item() if isinstance(metric, NODES) else metric)
        except BaseException:
            self._epoch.set(ended)
            raise

    def _set_rates(self, metric: Any) -> None:
        if not self._later_initial_lrs:
            self.optimizer.lr = self.next_lr(metric)
            return
        # The later groups ask copies, so that what `next_lr` counts is counted once.
        askers = [self, *(copy.copy(self) for _ in self._later_initial_lrs)]
        for number, initial in enumerate(self._later_initial_lrs, start=1):
            own = {"optimizer": self.optimizer._in_group(number), "initial_lr": initial}
            vars(askers[number]).update(plain_attributes(self), **own, _group=number)
        set_rates(self.optimizer, [asker.next_lr(metric) for asker in askers])

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the settings, the progress and the present rate."""
        return plain_attributes(self) | {"epoch": self.epoch} | rates_by_name(self.optimizer)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state`, at its rate. If it does not fit, nothing changes."""
        state = fitted(state, Scheduler.state_dict(self), self)
        epoch = whole_number("epoch", state.pop("epoch"), least=0)
        set_rates(self.optimizer, [state.pop("lr"), *state.pop("later_rates", ())])
        self._epoch.set(epoch)
        vars(self).update(state)


class ConstantLR(Scheduler):
    """Leaves the rate as it is."""

    def next_lr(self, metric: float | None) -> float:
        return self.optimizer.lr


class StepLR(Scheduler):
    """Multiplies the rate by `gamma` after every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        super().__init__(optimizer)
        self.step_size = whole_number("step_size", step_size)
        self.gamma = non_negative("gamma", gamma)

    def next_lr(self, metric: float | None) -> float:
        factor: float = ag.where(self.epoch % self.step_size == 0, self.gamma, 1.0)
        return self.optimizer.lr * factor


class ExponentialLR(Scheduler):
    """Multiplies the rate by `gamma` after every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer)
        self.gamma = non_negative("gamma", gamma)

    def next_lr(self, metric: float | None) -> float:
        return self.optimizer.lr * self.gamma


class LambdaLR(Scheduler):
    """η = η₀ · lr_lambda(t) after t epochs, from t = 0. A list has a function for each group."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor]) -> None:
        super().__init__(optimizer)
        count = len(optimizer.param_groups)
        self.lr_lambdas = (
            list(lr_lambda) if isinstance(lr_lambda, Sequence) else [lr_lambda] * count
        )
        if len(self.lr_lambdas) != count or not all(map(callable, self.lr_lambdas)):
            raise TypeError(
                f"lr_lambda must be a function of the epoch, or a list of {count}: one for each "
                f"group of the optimizer. It is {lr_lambda!r}."
            )
        self._set_rates(None)
        before = self.initial_lr, *self._later_initial_lrs
        optimizer._memory.warm_up = self._epoch, self.get_last_lr(), before

    def next_lr(self, metric: float | None) -> float:
        return self.initial_lr * self.lr_lambdas[self._group](self.epoch)


class CosineAnnealingLR(Scheduler):
    """η = η_min + (η₀ − η_min)(1 + cos(πt/T))/2 after t epochs, and η_min after `T_max`."""

    def __init__(self, optimizer: Optimizer, T_max: int, *, eta_min: float = 0.0) -> None:
        super().__init__(optimizer)
        self.T_max = whole_number("T_max", T_max)
        self.eta_min = non_negative("eta_min", eta_min)

    def next_lr(self, metric: float | None) -> float:
        angle = math.pi * ag.minimum(self.epoch / self.T_max, 1.0)
        share: float = (1 + ag.cos(angle)) / 2
        return self.eta_min + (self.initial_lr - self.eta_min) * share


class ReduceLROnPlateau(Scheduler):
    """After `patience` epochs with no better metric, the next one multiplies the rate by `factor`.

    Better is lower, or higher if `mode` is "max", by more than `threshold`. That is a share of the
    best so far, unless `threshold_mode` is "abs".
    """

    mode, threshold, threshold_mode, min_lr = "min", 0.0, "rel", 0.0
    _optional = ("mode", "threshold", "threshold_mode", "min_lr")

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        *,
        factor: float = 0.1,
        patience: int = 5,
        threshold: float = 0.0,
        threshold_mode: str = "rel",
        min_lr: float = 0.0,
    ) -> None:
        super().__init__(optimizer)
        if not 0 < factor < 1:
            raise ValueError(f"factor must lie strictly between 0 and 1, but is {factor}.")
        one_of("mode", mode, ("min", "max"))
        one_of("threshold_mode", threshold_mode, ("rel", "abs"))
        self.factor = float(factor)
        self.patience = whole_number("patience", patience, least=0)
        threshold, min_lr = non_negative("threshold", threshold), non_negative("min_lr", min_lr)
        given = zip(self._optional, (mode, threshold, threshold_mode, min_lr), strict=True)
        vars(self).update({name: x for name, x in given if x != getattr(self, name)})
        self.best = math.inf if mode == "min" else -math.inf
        self.bad_epochs = 0

    def next_lr(self, metric: float | None) -> float:
        if metric is None:
            raise TypeError("ReduceLROnPlateau needs the metric to watch: step(validation_loss).")
        is_relative = self.threshold_mode == "rel" and math.isfinite(self.best)
        margin = self.threshold * (abs(self.best) if is_relative else 1.0)
        if metric < self.best - margin if self.mode == "min" else metric > self.best + margin:
            self.best, self.bad_epochs = float(metric), 0
        elif self.bad_epochs < self.patience:
            self.bad_epochs += 1
        else:
            self.bad_epochs = 0
            return min(max(self.optimizer.lr * self.factor, self.min_lr), self.optimizer.lr)
        return self.optimizer.lr
