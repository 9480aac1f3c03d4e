"""The switches that change how operations are recorded. Each thread has its own."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class Mode(threading.local):
    grad = True
    # Under `detect_anomaly`: each node made so far, with the user's file and line.
    origins: dict[Any, tuple[str, int]] | None = None
    # While `jit` records: see `recording.Recorder`.
    recorder: Any = None
    in_transform = False


mode = Mode()

# Empty while every thread is in the default mode. Testing it is quicker than reading `mode`.
switches: list[None] = []

# Held by a sweep, which works in the nodes' gradient slots, and by `jit` while it records.
engine_lock = threading.RLock()


@contextmanager
def switched(**settings: Any) -> Iterator[None]:
    before = {name: getattr(mode, name) for name in settings}
    switches.append(None)
    try:
        vars(mode).update(settings)
        yield
    finally:
        vars(mode).update(before)
        switches.pop()


def no_grad() -> AbstractContextManager[None]:
    """Record no graph inside this block, or in a function that it decorates, on this thread."""
    return switched(grad=False)
