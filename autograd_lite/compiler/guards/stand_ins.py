"""What a recording gets in place of a random generator, a cache and an iterator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from ...engine.modes import mode
from ...tracing.draws import DISTRIBUTIONS
from ...tracing.reach.survey import StandIn
from ...tracing.tracer import Tracer, giving_up, refusal


class Drawing(StandIn):
    """A NumPy generator whose draws become steps of the program that `tracer` records."""

    def __init__(self, real: Any, name: str, tracer: Tracer) -> None:
        vars(self).update(real=real, _name=name, _tracer=tracer)

    _tracer: Any
    __class__ = property(lambda self: type(self.real))

    def __getattr__(self, method: str) -> Any:
        getattr(self.real, method)

        def draw(*args: Any, **options: Any) -> Any:
            now: Any = mode()
            if now.tracer is not self._tracer:  # `vmap` and `scan` then run their loop
                self._give_up()
            return self._tracer.draw(self.real, method, args, options)

        return draw if method in DISTRIBUTIONS else self._give_up()

    def _give_up(self, *args: Any) -> NoReturn:
        raise giving_up(f"what is done with the generator {self._name}")

    __reduce_ex__ = __setattr__ = _give_up


class Asking(StandIn):
    """A function with a cache. `ask` puts one question to it, and guards the answer."""

    def __init__(self, real: Any, ask: Callable[[Any, Any], Any]) -> None:
        functools.update_wrapper(self, real, updated=())
        self._real, self._ask = real, ask

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self._ask(args, options)

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        return self if owner is None else functools.partial(self, owner)

    def __getattr__(self, name: str) -> Any:
        raise (
            giving_up(f"the cache of {self.__name__}")
            if hasattr(self._real, name)
            else AttributeError(name)
        )


def is_iterator(kind: type) -> bool:
    """Files are iterators too, but a function names them to print. A user's own has attributes."""
    is_built_in = type(getattr(kind, "__next__", None)) is type(object.__str__)
    return is_built_in and not any(hasattr(kind, name) for name in ("write", "__getitem__"))


class Refusing(StandIn):
    """An iterator that refuses before anything is taken from the real one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __iter__(self) -> Refusing:
        return self

    def __next__(self, *sent: Any) -> NoReturn:
        raise refusal(
            f"jit cannot take items from the iterator {self._name}: every call would get the same. "
            "Take them outside, and pass them as an argument."
        )

    send = throw = close = __next__
