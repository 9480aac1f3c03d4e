"""One epoch's steps, taken in chunks between which Ctrl-C is answered."""

import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite.compiler import compiled_or_refused, scan_calls
from autograd_lite.errors import warn

from ..modules.inputs import Inputs
from ..modules.module import clear_gradients
from ..optimizers.optimizer import Optimizer, alias_of, leaves_of
from ..optimizers.parameters import checked_loss
from ..runs.inventory import Inventory
from .data import Array, Samples
from .trials import Trials

Step = Callable[..., Any]  # from a batch's inputs and then its targets, to its loss

# A shuffled chunk's samples are gathered into one array that stays in the cache.
CHUNK_BYTES = 2**21
CHUNK_SECONDS = 0.1

# Each optimizer's compiled step by its id, latest last, with what it was made for. A model that
# holds its own optimizer keeps its entry alive, and so their number is limited.
_kept: dict[int, tuple[Step, Any, Any]] = {}
_MOST_KEPT = 8


def _eager_step(run: Inventory, optimizer: Optimizer, form: Inputs) -> Step:
    model, loss = run.model, run.loss
    others = tuple({x for x in run.leaves if x.requires_grad}.difference(leaves_of(optimizer)))

    def step(*batch: Any) -> Any:
        error = checked_loss(loss(form.holding(batch[:-1]).given_to(model), batch[-1]))
        error.backward()
        optimizer.step()
        optimizer.zero_grad()
        clear_gradients(others)
        return error

    return step


def _compiled_step(run: Inventory, optimizer: Optimizer, form: Inputs) -> Step:
    """The optimizer's last compiled step if it still fits, or else a new one."""
    parts = run.model, run.loss, *(x for x in run.leaves if x.requires_grad)
    key, purpose = id(optimizer), (form, *map(id, parts))
    if (kept := _kept.pop(key, None)) is None or kept[1] != purpose:
        step = compiled_or_refused(_eager_step(run, alias_of(optimizer), form))
        kept = step, purpose, weakref.ref(optimizer, lambda _: _kept.pop(key, None))
    _kept[key] = kept
    for oldest in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(oldest, None)
    return kept[0]


class Stepper:
    def __init__(
        self, run: Inventory, optimizer: Optimizer, samples: Samples, jit: bool | str
    ) -> None:
        self._arrays, form = (*samples.x.arrays, samples.y), samples.x.holding(())
        self._eager = _eager_step(run, optimizer, form)
        self._step = _compiled_step(run, optimizer, form) if jit else self._eager
        self._may_fall_back, self._is_first = jit == "auto", True
        self._run, self._samples = run, samples
        self._chunk = 1  # in batches

    def epoch(self, order: Array | None, size: int) -> Iterator[tuple[Array, int]]:
        """For each chunk, the losses of its batches, and the samples in each of them."""
        arrays, total, done = self._arrays, len(self._arrays[0]), 0
        largest = total if order is None else CHUNK_BYTES // sum(a[0].nbytes * size for a in arrays)
        while done < total:
            size = min(size, total - done)
            count = max(min(self._chunk, largest, (total - done) // size), 1)
            rows = slice(done, done := done + count * size)
            parts = (a[rows] if order is None else a.take(order[rows], axis=0) for a in arrays)
            batches = [part.reshape(count, size, *part.shape[1:]) for part in parts]
            start = time.perf_counter()
            losses = self._steps(batches)
            self._chunk = int(count * CHUNK_SECONDS / (time.perf_counter() - start + 1e-9))
            yield losses, size

    def _steps(self, batches: list[Array]) -> Array:
        is_first, self._is_first = self._is_first, False
        try:
            return losses_of(self._step, *batches)
        except ag.JitError as error:
            # A first step that sets something up is eager, and those after it may yet compile.
            may_settle = is_first and self._step is not self._eager
            if may_settle and Trials(self._run, batches[0].shape[1]).settles(*self._samples):
                return losses_of(self._eager, *batches)
            if not self._may_fall_back or self._step is self._eager:
                raise
            warn(f"fit cannot compile this model, and trains it eagerly, which is slower. {error}")
        self._step = self._eager
        return self._steps(batches)


def losses_of(step: Step, *batches: Array) -> Array:
    """Take a step on each batch: in one native loop if it can be, and otherwise one by one.

    A batch at which the loop stops gets a call of its own, which raises the error.
    """
    losses: list[float] = []
    while (done := len(losses)) < len(batches[0]):
        # The first steps settle which program runs.
        stacks = scan_calls(step, *(a[done:] for a in batches)) if done <= 2 else []
        if stacks and len(stacks[0]):
            losses += stacks[0].ravel().tolist()
        else:
            losses.append(step(*(a[done] for a in batches)).item())
    return np.array(losses, np.float64)


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Hold a first Ctrl-C back until the given function is called, so that no step is half done."""
    pressed: list[int] = []

    def answer() -> None:
        if pressed:
            raise KeyboardInterrupt

    def note(number: int, frame: Any) -> None:
        answer()
        pressed.append(number)

    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield answer
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield answer
        answer()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
