"""Training mode and eval mode. `predict` switches them for its own thread alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autograd_lite import engine
from autograd_lite.engine.modes import graphless


class _ThisThread(threading.local, engine.Watched):
    """Watched, so that a program that was compiled in one mode does not run in the other."""

    def __init__(self) -> None:
        # None outside `evaluating`. Inside, the modes that have been set there, by module id.
        self.modes: dict[int, bool] | None = None


_thread = _ThisThread()


class Mode:
    """`Module.training`: the module's own flag, unless this thread is `evaluating`."""

    def __init__(self, default: bool) -> None:
        self.default = default

    def __get__(self, module: Any, kind: type | None = None) -> bool:
        if module is None:
            return self.default
        engine.watch(_thread)
        if _thread.modes is not None:
            return _thread.modes.get(id(engine.watch(module)), False)
        return vars(module).get("training", self.default)  # type: ignore[no-any-return]

    def __set__(self, module: Any, mode: bool) -> None:
        engine.watch(_thread)
        if _thread.modes is not None:
            _thread.modes[id(engine.watch(module))] = mode
        else:
            vars(module)["training"] = mode


@contextmanager
def evaluating() -> Iterator[None]:
    """Eval mode with no graph, on this thread. A mode that is set inside ends with the block."""
    engine.watch(_thread)
    before = _thread.modes
    try:
        _thread.modes = {}
        with graphless():
            yield
    finally:
        _thread.modes = before
