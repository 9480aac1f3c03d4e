"""The modes that change how operations are recorded. Each thread and each task has its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ..errors import user_line

Thing = TypeVar("Thing")


class Tracer(Protocol):
    """What the engine tells `tracing` while a function is being turned into a program."""

    def local(self, holder: Thing) -> Thing:
        """What takes the reads and writes of a `Value`, `Tensor` or `Cell` during the trace."""

    def adopt(self, holder: Any) -> None:
        """Note that the traced function has made this one itself."""

    def on_values(self, op: Any, *args: Any) -> Any:
        """The node for arithmetic on `Value`s and numbers, or None if it takes the general way."""

    def is_sure_of(self, condition: Any) -> bool:
        """Whether `condition` holds everywhere, in each call that this trace will serve."""

    def may_hope(self) -> bool:
        """Whether a call that turns out to need masks can be handed to another trace."""

    def hopes_for(self, condition: Any) -> bool:
        """Hand on each call in which `condition` fails. False if that cannot be done now."""

    def watch(self, thing: Any) -> Any: ...
    def read_only(self, data: Any) -> Any: ...
    def uniform(self, generator: Any, shape: tuple[int, ...], dtype: Any) -> Any: ...
    def refusal(self, reason: str) -> Exception: ...


@dataclass(slots=True, eq=False)
class Mode:
    grad: bool = True
    steps: bool = False  # whether, with no graph, `w -= x` is the update of a parameter
    # Under `detect_anomaly`: each node made so far, with the user's file and line.
    origins: dict[Any, tuple[str, int]] | None = None
    tracer: Tracer | None = None
    in_transform: bool = False
    variables: frozenset[Any] = frozenset()  # the nodes that the open transforms differentiate by
    # In a transform: the numbers that would have been NumPy's without it, and not Python's.
    numpys: set[Any] | None = None
    switches: tuple[dict[str, Any], ...] = ()  # the settings of each open block, outermost first


DEFAULT = Mode()
_mode = ContextVar("mode", default=DEFAULT)
mode = _mode.get


def _enter(switches: tuple[dict[str, Any], ...]) -> None:
    settings = {key: x for switch in switches for key, x in switch.items()}
    _mode.set(Mode(**settings, switches=switches) if switches else DEFAULT)


@contextmanager
def switched(**settings: Any) -> Iterator[None]:
    try:
        _enter((*mode().switches, settings))
        yield
    finally:
        # Blocks in generators may end in any order.
        _enter(tuple(switch for switch in mode().switches if switch is not settings))


def no_grad() -> AbstractContextManager[None]:
    """Record no graph in this block or the function that it decorates, on this thread or task."""
    return switched(grad=False, steps=True)


def graphless() -> AbstractContextManager[None]:
    """Record no graph, but let the user's code mean what it means with one."""
    return switched(grad=False, steps=False)


def tracking() -> AbstractContextManager[None]:
    """Record a graph, even inside `no_grad`."""
    return switched(grad=True)


def paused() -> AbstractContextManager[None]:
    """Work on the real state, as if nothing were being traced."""
    return switched(tracer=None)


def is_tracing() -> bool:
    return mode().tracer is not None


def local(holder: Thing) -> Thing:
    """`holder`, or what takes its reads and writes while this thread traces."""
    return holder if (tracer := mode().tracer) is None else tracer.local(holder)


def adopted(holder: Thing) -> Thing:
    """Announce a new `Value`, `Tensor` or `Cell`."""
    if (tracer := mode().tracer) is not None:
        tracer.adopt(holder)
    return holder


def unsupported(message: str) -> Exception:
    """The error for what cannot be done here, which names the user's line."""
    if (tracer := mode().tracer) is not None:
        return tracer.refusal(message)
    return TypeError(f"{message}\n  at {user_line()}")
