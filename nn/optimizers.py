"""Optimizers. Each is its formula, and the same lines run eagerly and compiled."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import recording
from autograd_lite.recording import Cell

from . import bulk
from .arguments import Leaf, distinct_leaves, non_negative
from .module import clear_gradients
from .state import fitted, plain_attributes

State = tuple[Any, ...]


class _Slot:
    """One parameter, with its step count and the optimizer's state for it."""

    def __init__(self, leaf: Leaf) -> None:
        self.leaf = leaf
        self.count = Cell(0.0)
        self.state: tuple[Cell, ...] = ()


class _Memory:
    """All that changes from step to step. It is kept apart, since `jit` guards attributes."""

    def __init__(self, leaves: tuple[Leaf, ...]) -> None:
        self.leaves = leaves
        self.slots = [_Slot(leaf) for leaf in leaves]
        self.lr = Cell(0.0)
        self.t: Any = None
        self.last_step: Any = None  # `fit` keeps its compiled step here for the next call

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "last_step": None}


class Optimizer(recording.Watched):
    """The base of all optimizers. A subclass writes `update`, and `init_state` if it keeps any."""

    def __init__(self, params: Iterable[Leaf], lr: float) -> None:
        self._memory = _Memory(distinct_leaves(params, type(self).__name__))
        self.lr = lr

    def init_state(self, theta: Any) -> State:
        """The state for one parameter before its first step."""
        return ()

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        """The new `(theta, *state)` from the old. It must change neither its arguments nor self."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method update(self, theta, grad, *state)."
        )

    @property
    def lr(self) -> float:
        """The learning rate η. A compiled step uses a new one at once."""
        return self._memory.lr.get()  # type: ignore[no-any-return]

    @lr.setter
    def lr(self, lr: float) -> None:
        if recording.is_live(lr):
            message = "The learning rate must be finite and not negative."
            recording.require((lr >= 0) & (lr < math.inf), message)
        else:
            lr = non_negative("The learning rate", lr)
        self._memory.lr.set(lr)

    @property
    def t(self) -> float:
        """Inside `update`: the number of this step for this parameter, from 1."""
        if self._memory.t is None:
            raise AttributeError("Each parameter has its own step count t: read it inside update.")
        return self._memory.t  # type: ignore[no-any-return]

    def step(self) -> None:
        """Move each parameter that has a gradient. If that fails for one, none moves."""
        recording.watch(self)
        slots = [slot for slot in self._memory.slots if slot.leaf.grad is not None]
        is_elementwise = (type(self).update, type(self).init_state) in _ELEMENTWISE
        try:
            with np.errstate(all="ignore"):
                if is_elementwise and not recording.is_recording():
                    self._step_in_bulk(slots)
                    return
                moves = [(slot, *self._move(slot, slot.leaf.grad)) for slot in slots]
        finally:
            self._memory.t = None
        for slot, t, (theta, *state) in moves:
            recording.store(slot.leaf, theta)
            slot.count.set(t)
            for cell, data in zip(slot.state, state, strict=True):
                cell.set(data)

    def _step_in_bulk(self, slots: list[_Slot]) -> None:
        groups: dict[tuple[float, Any], list[bulk.Member]] = {}
        for slot in slots:
            t = slot.count._content + 1.0
            member = slot.leaf, *(slot.state or self._start(slot))
            groups.setdefault((t, slot.leaf.dtype), []).append(member)
        for (self._memory.t, _), members in groups.items():
            bulk.update(self._bulk_update, members)
        for slot in slots:
            slot.count._content += 1.0

    def _bulk_update(self, theta: Any, grad: Any, *state: Any) -> State:
        """`update`, but free to overwrite `theta`."""
        return self.update(theta, grad, *state)

    def zero_grad(self) -> None:
        """Clear each parameter's gradient: to 0.0 on a `Value`, and to None on a `Tensor`."""
        recording.watch(self)
        clear_gradients(self._memory.leaves)

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the settings, the rate, the step counts and each parameter's state."""
        slots = self._memory.slots
        counts = np.array([slot.count.get() for slot in slots])
        state = {name: np.array(cell.get()) for name, cell in self._named_cells().items()}
        return {**plain_attributes(self), "lr": self.lr, "t": counts, **state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state`. If it does not fit, nothing changes."""
        state = fitted(state, Optimizer.state_dict(self), self)
        self.lr = state.pop("lr")
        for slot, count in zip(self._memory.slots, state.pop("t"), strict=True):
            slot.count.set(count)
        for name, cell in self._named_cells().items():
            cell.set(state.pop(name))
        vars(self).update(state)

    def _cells(self) -> list[Cell]:
        return [slot.count for slot in self._memory.slots] + [*self._named_cells().values()]

    def _named_cells(self) -> dict[str, Cell]:
        return {
            f"state.{i}.{j}": cell
            for i, slot in enumerate(self._memory.slots)
            for j, cell in enumerate(slot.state or self._start(slot))
        }

    def _start(self, slot: _Slot) -> tuple[Cell, ...]:
        """Create the state on first use, when a subclass has set all its attributes."""
        theta = slot.leaf.data
        if recording.current(slot.count) is slot.count:
            slot.state = self._first_cells(theta)
        else:  # A recording has captured this optimizer, whose state must outlive it.
            with recording.paused():
                slot.state = self._first_cells(recording.example_of(theta))
        return slot.state

    def _first_cells(self, theta: Any) -> tuple[Cell, ...]:
        state = self.init_state(theta)
        if not isinstance(state, tuple):
            raise TypeError(
                f"{type(self).__name__}.init_state must return a tuple, but gave a "
                f"{type(state).__name__}. For one array, write `return (array,)`."
            )
        return tuple(
            Cell(ag.astype(x, np.result_type(x.dtype, 1.0)))
            if getattr(x, "shape", ())
            or (isinstance(x, np.ndarray) and not isinstance(theta, float))
            else Cell(recording.as_float(x))
            for x in state
        )

    def _move(self, slot: _Slot, grad: Any) -> tuple[Any, list[Any]]:
        """The parameter's next step count and `[theta, *state]`. Nothing is stored yet."""
        old = [slot.leaf.data, *[cell.get() for cell in slot.state or self._start(slot)]]
        if isinstance(grad, float):
            # Python's floats raise where IEEE gives infinity or NaN; NumPy's do not.
            grad, *old = (np.float64(x) if type(x) is float else x for x in (grad, *old))
        t = self._memory.t = slot.count.get() + 1.0
        new = self.update(old[0], grad, *old[1:])
        if not isinstance(new, tuple) or len(new) != len(old):
            raise TypeError(
                f"{type(self).__name__}.update must return a tuple of {len(old)}: theta, then one "
                "item for each of init_state's. With no state, write `return (theta,)`."
            )
        taken, results = {id(grad), *map(id, old)}, []
        for before, after in zip(old, new, strict=True):
            if getattr(after, "shape", ()) != getattr(before, "shape", ()):
                raise ValueError(
                    f"{type(self).__name__}.update turned shape {np.shape(before)} into "
                    f"{np.shape(after)}. Theta and the state keep their shapes: start the state "
                    "with np.zeros_like(theta)."
                )
            if type(after) is np.ndarray and id(after) in taken:
                after = after.copy()  # no two pieces of state share memory
            taken.add(id(after))
            results.append(recording.conformed(after, before))
        return t, results


class SGD(Optimizer):
    """Gradient descent, θ ← θ − η∇E. With momentum μ: v ← μv − η∇E, then θ ← θ + v."""

    def __init__(self, params: Iterable[Leaf], lr: float, *, momentum: float = 0.0) -> None:
        super().__init__(params, lr)
        self.momentum = non_negative("momentum", momentum, below=1)

    def init_state(self, theta: Any) -> State:
        return (np.zeros_like(theta),) if self.momentum else ()

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        if not self.momentum:
            return theta - self.lr * grad, *state
        velocity = self.momentum * state[0] - self.lr * grad
        return theta + velocity, _flushed(velocity, abs(velocity))

    def _bulk_update(self, theta: Any, grad: Any, *state: Any) -> State:
        if self.momentum:
            return self.update(theta, grad, *state)
        theta -= self.lr * grad
        return theta, *state


class Adam(Optimizer):
    """Steps by η m̂ / (√ŝ + ε), where m̂ and ŝ are unbiased running means of ∇E and its square."""

    def __init__(
        self,
        params: Iterable[Leaf],
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params, lr)
        if np.shape(betas) != (2,):
            raise ValueError(f"betas must be a pair such as (0.9, 0.999), but is {betas!r}.")
        self.betas = tuple(non_negative("Each of betas", beta, below=1) for beta in betas)
        self.eps = non_negative("eps", eps)

    def init_state(self, theta: Any) -> State:
        return np.zeros_like(theta), np.zeros_like(theta)

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        (m, s), (beta1, beta2) = state, self.betas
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

    def __init__(
        self,
        params: Iterable[Leaf],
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


# These treat each element alone and cannot fail, so eager steps may regroup the elements.
_ELEMENTWISE = [(kind.update, kind.init_state) for kind in (SGD, Adam, AdamW)]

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
