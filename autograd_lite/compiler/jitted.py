"""The function that `jit` returns: it finds a program whose guards hold, or records one."""

from __future__ import annotations

import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType, MethodType
from typing import Any, NamedTuple

from ..engine.locks import new_lock
from ..engine.modes import DEFAULT, mode
from ..errors import describe_line, is_users, user_frame, user_line, warn
from ..tracing.plan import Plan, Runner
from ..tracing.reach import Unwatchable
from ..tracing.tracer import refusal
from .backends import choose_backend
from .guards import Miss, Source
from .numpy_backend import Interpreter
from .outputs import Outputs
from .recorder import NeedsCare, Recorder

CACHE_SIZE = 32
RECORDINGS_BEFORE_WARNING = 8

_recording_lock = new_lock()


def jit(f: Callable[..., Any], *, backend: str = "auto") -> Jitted:
    """A compiled `f`. It does what `f` does, within rounding, or raises `JitError`.

    Forward pass, sweep and optimizer update become one program. `backend` is "native", "numpy", or
    "auto" for native code where llvmlite can make it. If `f` reaches something whose changes cannot
    be seen, such as a clock or a frame, "auto" runs it eagerly and warns, and the others raise.
    `print` runs only while `f` is recorded.
    """
    if not callable(f):
        raise TypeError(f"jit takes a function, but got a {type(f).__name__}. Write jit(f)(x).")
    return Jitted(f, choose_backend(backend), may_run_eagerly=backend == "auto")


def compiled_or_refused(f: Callable[..., Any]) -> Jitted:
    """`jit(f)`, but a call that would run eagerly raises `JitError`, and changes nothing."""
    return Jitted(f, choose_backend("auto"), may_run_eagerly=False)


class Compiled(NamedTuple):
    quick: Callable[..., Any]
    call: Callable[..., Any]
    runner: Any  # None if `call` runs the function eagerly
    keeps_guards: bool


class Jitted:
    """Call it like the function. `.backend` says what ran the latest call."""

    __wrapped__: Callable[..., Any]
    _graph_holds_leaves, _is_hopeful = False, True

    def __init__(self, f: Callable[..., Any], backend: str, may_run_eagerly: bool = True) -> None:
        functools.update_wrapper(self, f, updated=())
        self.backend = self._backend = backend
        self._may_run_eagerly = may_run_eagerly
        self._eager_recordings = 0
        # For each `_grad_mode`. The latest to be used comes first.
        self._caches: list[tuple[Compiled, ...]] = [(), (), ()]
        self._recordings = 0
        self._lock = new_lock()  # its programs share their state, so calls take turns

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (now := mode()) is not DEFAULT and _inlining():
            return self.__wrapped__(*args, **kwargs)
        cache = self._caches[now.grad or _grad_mode()]
        if cache and type(result := cache[0].quick(args, kwargs)) is not Miss:
            return result
        if not cache or type(result := cache[0].call(args, kwargs)) is Miss:
            result = self._search(args, kwargs)
        return self._careful(*args, **kwargs) if result is NeedsCare else result

    @functools.cached_property
    def _careful(self) -> Jitted:
        """Its programs never come first, so a call's numbers do not depend on earlier calls."""
        twin = Jitted(self.__wrapped__, self._backend, self._may_run_eagerly)
        twin._is_hopeful, twin._lock = False, self._lock
        return twin

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __reduce__(self) -> Any:
        """Programs stay behind. A decorated function goes by its name, like a plain one."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return Jitted, (self.__wrapped__, self._backend, self._may_run_eagerly)

    def __repr__(self) -> str:
        return f"<jit of {getattr(self, '__qualname__', self.__wrapped__)}, on {self.backend}>"

    def _search(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        cause, tried = None, self._caches[_grad_mode()]
        for compiled in tried:
            if type(result := compiled.call(args, kwargs)) is not Miss:
                self._put_first(compiled)
                return result
            cause = cause or result.cause
        for attempt in range(3):  # the recording may import a module, or another thread interfere
            with _recording_lock:
                if not attempt and not set(self._caches[_grad_mode()]) <= set(tried):
                    break  # another thread has just recorded, perhaps the very program
                compiled = self._recorded(args, kwargs, None if attempt else cause)
                self._put_first(compiled)
            if type(result := compiled.call(args, kwargs)) is not Miss:
                return result
        else:
            self._explain(f"{result.cause}, which keeps changing while it records")
            self.backend = "eager"
            return self.__wrapped__(*args, **kwargs)
        return self._search(args, kwargs)

    def _put_first(self, compiled: Compiled) -> None:
        grad = _grad_mode()
        others = [x for x in self._caches[grad] if x is not compiled]
        self._caches[grad] = (compiled, *others[: CACHE_SIZE - 1])
        self.backend = "eager" if compiled.runner is None else self._backend

    def _recorded(self, args: Any, kwargs: Any, cause: str | None) -> Compiled:
        recorder = Recorder(self._is_hopeful)
        try:
            compiled = self._compile(recorder, args, kwargs)
        except Unwatchable as trouble:
            self._explain(str(trouble))
        else:
            self._warn_if_restless(cause)
            return compiled
        # The guards so far say whether a later call leads there too, if they hold often enough.
        source = recorder.source if self._eager_recordings < RECORDINGS_BEFORE_WARNING else Source()
        body = [f"return {source.constant(self.__wrapped__)}(*args, **kwargs)"]
        return Compiled(*source.functions(body, lock=self._lock), None, keeps_guards=False)

    def _compile(self, recorder: Recorder, args: Any, kwargs: Any) -> Compiled:
        f = self.__wrapped__
        with _collector_off():
            with recorder.recording(f, args, kwargs) as run:
                result = run()
                recorder.raise_what_was_caught()
                if not (reason := recorder.guards.disturbance()):
                    outputs = Outputs(recorder, result, _first_line(f), self._graph_holds_leaves)
            if reason:
                raise refusal(reason, _line_that_causes(reason, f, args, kwargs))
            runner = self._runner(outputs.plan)
            return Compiled(*outputs.functions(runner, self._lock), runner, not outputs.effects)

    def _runner(self, plan: Plan) -> Runner:
        if self._backend == "numpy":
            return Interpreter(plan)
        from ..native import Executable

        return Executable(plan)

    def _explain(self, trouble: str) -> None:
        name = getattr(self, "__name__", "this function")
        cure = (
            "Use it outside the function, and pass the numbers that it gives as arguments: floats "
            "or NumPy arrays."
        )
        if not self._may_run_eagerly:
            reason = f"jit cannot compile {name}, since it cannot watch {trouble}. {cure}"
            raise refusal(reason, _first_line(self.__wrapped__)) from None
        self._eager_recordings += 1
        if self._eager_recordings == 1:
            warn(
                f"jit runs {name} eagerly, which is slower, since it cannot watch {trouble}. {cure}"
            )

    def _warn_if_restless(self, cause: str | None) -> None:
        self._recordings += 1
        if self._recordings == RECORDINGS_BEFORE_WARNING:
            warn(
                f"{self!r} is being recorded for the {self._recordings}th time, now because of a "
                f"change in {cause}. That is slow: pass what changes as a float or an array "
                "argument, and keep shapes the same. For an integer i that picks from a list, pass "
                "np.array(i), and write ag.array(items)[i]."
            )

    def _scan(self, xs: Sequence[Any]) -> list[Any]:
        cache = self._caches[_grad_mode()]
        if _inlining() or not cache or not cache[0].keeps_guards:
            return []
        rows, stacks = tuple(x[0] for x in xs), []  # type: ignore[var-annotated]
        if run := cache[0].runner.scanner(rows, xs, stacks):
            cache[0].call(rows, {}, run)
        return stacks


def scan_calls(f: Callable[..., Any], *xs: Any) -> list[Any]:
    """Call a compiled `f` on each row of `xs`, as a native loop whose state is what `f` changes.

    Gives each of its results, stacked. The loop stops before a call that would fail, and Ctrl-C
    waits for it. Gives nothing, and makes no call, unless `f`'s latest program fits and can loop.
    """
    return f._scan(xs) if isinstance(f, Jitted) else []


def _grad_mode() -> int:
    """1 with a graph. With none, 2 if `w -= x` steps a parameter, and otherwise 0."""
    return mode().grad or 2 * mode().steps


def _inlining() -> bool:
    now = mode()
    return now.in_transform or now.tracer is not None or now.origins is not None


@contextmanager
def _collector_off() -> Iterator[None]:
    """A long recording makes millions of objects, which the collector would keep walking."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _first_line(f: Any) -> str:
    code = getattr(inspect.unwrap(f), "__code__", None)
    if code is None or not is_users(code):
        return user_line()
    return describe_line(code.co_filename, code.co_firstlineno)


def _line_that_causes(reason: str, f: Any, args: Any, kwargs: Any) -> str:
    """Record once more, and look for the disturbance after each of the user's lines."""
    found: list[str] = []
    latest: list[tuple[str, int]] = []

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if found or recorder.guards.is_busy or not is_users(frame.f_code):
            return None
        if latest and recorder.guards.disturbance() == reason:
            found.append(describe_line(*latest[0]))
        if current := user_frame(frame.f_back if event == "return" else frame):
            latest[:] = [(current.f_code.co_filename, current.f_lineno)]
        return trace

    with (recorder := Recorder()).recording(f, args, kwargs) as run:
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            run()
        finally:
            sys.settrace(before)
    return found[0] if found else _first_line(f)
