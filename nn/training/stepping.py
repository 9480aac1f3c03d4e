"""One epoch's steps, taken in chunks between which Ctrl-C is answered."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite.compiler import scan_calls
from autograd_lite.errors import warn

from ..modules.inputs import Several
from ..modules.module import Module
from ..optimizers.optimizer import Optimizer
from .data import Array, Loss, Samples
from .step_function import Step, compiled_step, eager_step

# A chunk's samples are gathered into one array that stays in the cache.
CHUNK_BYTES = 2**20
CHUNK_SECONDS = 0.05


class Stepper:
    def __init__(
        self, model: Module, loss: Loss, optimizer: Optimizer, samples: Samples, jit: bool | str
    ) -> None:
        form = samples.x.holding(()) if isinstance(samples.x, Several) else None
        self._arrays = samples.arrays()
        self._eager = eager_step(model, loss, optimizer, form)
        self._step = compiled_step(model, loss, optimizer, form) if jit else self._eager
        self._may_fall_back = jit == "auto"
        self._chunk = 1  # in batches

    def epoch(self, order: Array | None, size: int) -> Iterator[tuple[Array, int]]:
        """For each chunk, the losses of its batches, and the samples in each of them."""
        arrays, total, done = self._arrays, len(self._arrays[0]), 0
        largest = max(CHUNK_BYTES // (sum(a[0].nbytes for a in arrays) * size), 1)
        while done < total:
            size = min(size, total - done)
            count = min(self._chunk, (total - done) // size)
            rows = slice(done, done := done + count * size)
            parts = (a[rows] if order is None else a.take(order[rows], axis=0) for a in arrays)
            batches = [part.reshape(count, size, *part.shape[1:]) for part in parts]
            start = time.perf_counter()
            losses = self._steps(batches)
            fitting = int(count * CHUNK_SECONDS / (time.perf_counter() - start + 1e-9))
            self._chunk = max(min(fitting, largest), 1)
            yield losses, size

    def _steps(self, batches: list[Array]) -> Array:
        try:
            return losses_of(self._step, *batches)
        except ag.JitError as error:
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
