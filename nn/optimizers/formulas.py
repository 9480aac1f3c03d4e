"""Our optimizers. Each is its formula, and the same lines run eagerly and compiled."""

import math
from typing import Any, Self

import numpy as np

import autograd_lite as ag

from ..arguments import non_negative
from .groups import Params, checked_setting
from .optimizer import Optimizer, State


class _Penalised(Optimizer):
    """An optimizer whose `weight_decay` λ adds λθ to the gradient, as a penalty ½λθ² would."""

    weight_decay = 0.0
    _optional: tuple[str, ...] = ("weight_decay",)
    _group_has_penalty = False
    _checked = staticmethod(checked_setting)

    def __init__(self, params: Params, lr: float, weight_decay: float) -> None:
        super().__init__(params, lr)
        if weight_decay := non_negative("weight_decay", weight_decay):
            self.weight_decay, self._memory.has_penalty = weight_decay, True

    def _in_group(self, number: int) -> Self:
        view = super()._in_group(number)
        if view is not self and "weight_decay" not in vars(self):
            view._group_has_penalty = True
        return view

    def _with_penalty(self, theta: Any, grad: Any) -> Any:
        # A subclass that did not pass it up may have a `weight_decay` of its own, as AdamW has.
        is_penalty = self._memory.has_penalty or _Penalised in type(self).__bases__
        if self.weight_decay and (is_penalty or self._group_has_penalty):
            return grad + self.weight_decay * theta
        return grad


class SGD(_Penalised):
    """Gradient descent, θ ← θ − η∇E. With momentum μ: v ← μv − η∇E, then θ ← θ + v."""

    elementwise = True

    def __init__(
        self, params: Params, lr: float, *, momentum: float = 0.0, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.momentum = checked_setting("momentum", momentum)

    def init_state(self, theta: Any) -> State:
        return (np.zeros_like(theta),) if self.momentum else ()

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        grad = self._with_penalty(theta, grad)
        if not self.momentum:
            return -self.lr * grad + theta, *state  # in this order NumPy reuses the temporary
        velocity = self.momentum * state[0] - self.lr * grad
        return theta + velocity, _flushed(velocity, abs(velocity))


class Adam(_Penalised):
    """Steps by η m̂ / (√ŝ + ε), where m̂ and ŝ are unbiased running means of ∇E and its square."""

    elementwise = True

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.betas, self.eps = checked_setting("betas", betas), checked_setting("eps", eps)

    def init_state(self, theta: Any) -> State:
        return np.zeros_like(theta), np.zeros_like(theta)

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        (m, s), (beta1, beta2) = state, self.betas
        grad = self._with_penalty(theta, grad)
        m = beta1 * m + (1 - beta1) * grad
        s = beta2 * s + (1 - beta2) * grad * grad
        # With both corrections folded into numbers, an element costs one root and one division.
        root = ag.sqrt(1 - beta2**self.t)
        rate = self.lr * root / (1 - beta1**self.t)
        theta = theta - rate * m / (np.sqrt(s) + self.eps * root)
        if self.eps * math.sqrt(1 - beta2) < _LEAST_EPS_TO_FLUSH[s.dtype]:
            return theta, m, s
        return theta, _flushed(m, abs(m)), _flushed(s, s)


class AdamW(Adam):
    """Adam, and also θ ← θ − ηλθ, outside the division, where λ is `weight_decay`."""

    elementwise = True
    _optional = ()

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas=betas, eps=eps)
        self.weight_decay = non_negative("weight_decay", weight_decay)

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        return super().update((1 - self.lr * self.weight_decay) * theta, grad, *state)


class RMSprop(_Penalised):
    """Steps by η ∇E / (√s + ε), where s is a running mean of ∇E².

    If it is `centered`, s loses the square of ∇E's running mean. `momentum` acts on the quotient.
    """

    elementwise = True

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.alpha, self.eps = checked_setting("alpha", alpha), checked_setting("eps", eps)
        self.momentum, self.centered = checked_setting("momentum", momentum), bool(centered)

    def init_state(self, theta: Any) -> State:
        count = 3 if self.momentum or self.centered else 1
        return tuple(np.zeros_like(theta) for _ in range(count))

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        grad = self._with_penalty(theta, grad)
        s = self.alpha * state[0] + (1 - self.alpha) * grad * grad
        if len(state) == 1 and not (self.momentum or self.centered):
            return theta - self.lr * grad / (np.sqrt(s) + self.eps), s
        if len(state) == 1:
            raise ValueError(
                "RMSprop began with no momentum and was not centered, so it has no state for "
                "either. Make a new optimizer."
            )
        m = self.alpha * state[1] + (1 - self.alpha) * grad if self.centered else state[1]
        # Rounding can take a variance below zero.
        deviation = np.sqrt(np.maximum(s - m * m, 0.0) if self.centered else s)
        step = self.momentum * state[2] + grad / (deviation + self.eps)
        return theta - self.lr * step, s, m, _flushed(step, abs(step))


class Adadelta(_Penalised):
    """Steps by η Δ, where Δ = ∇E √(u + ε) / √(s + ε), and s and u are running means of ∇E², Δ²."""

    elementwise = True

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.rho, self.eps = checked_setting("rho", rho), checked_setting("eps", eps)

    def init_state(self, theta: Any) -> State:
        return np.zeros_like(theta), np.zeros_like(theta)

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        (s, u), grad = state, self._with_penalty(theta, grad)
        s = self.rho * s + (1 - self.rho) * grad * grad
        delta = grad * np.sqrt((u + self.eps) / (s + self.eps))
        u = self.rho * u + (1 - self.rho) * delta * delta
        return theta - self.lr * delta, _flushed(s, s), _flushed(u, u)


_SMALLEST_NORMAL = {np.dtype(kind): float(np.finfo(kind).tiny) for kind in (np.float32, np.float64)}

# From here up, the root of a subnormal s is lost in rounding beside ε, so no step needs it.
_LEAST_EPS_TO_FLUSH = {
    np.dtype(kind): math.sqrt(np.finfo(kind).tiny) / float(np.finfo(kind).eps)
    for kind in (np.float32, np.float64)
}


def _flushed(moment: Any, size: Any) -> Any:
    """Zero where a new `moment` has decayed to subnormal numbers, on which processors are slow."""
    has_decayed = size < _SMALLEST_NORMAL[moment.dtype]
    if type(moment) is not np.ndarray:
        return np.where(has_decayed, 0.0, moment)
    moment[has_decayed] = 0.0  # in a fraction of the time of `where`
    return moment
