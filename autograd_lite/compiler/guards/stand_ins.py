"""What a recording gets in place of the things that no plain copy can stand for."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import GenericAlias, ModuleType
from typing import Any, NoReturn

from ...engine.modes import mode
from ...errors import is_users
from ...tracing.draws import DISTRIBUTIONS
from ...tracing.live import Live
from ...tracing.reach.places import Overlaid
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


class Asking(functools.partial[Any], StandIn):
    """A function that asks the recording. A survey for `vmap` or `scan` must not look inside."""

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        return self if owner is None else functools.partial(self, owner)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("cache_"):
            raise giving_up(f"the cache of {self.__name__}")
        raise AttributeError(name)


class Module(ModuleType):
    """It begins empty, so that it learns which names are read, even the computed ones."""

    __class__ = property(lambda self: ModuleType)

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        if is_users(sys._getframe(1).f_code):
            raise giving_up(f"all the variables of the module {self.__name__}")
        return super().__dict__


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


class Overlay(Overlaid):
    """Takes the place of one attribute of `kind`, until `remove`. It gives `chosen(real)`.

    A class cannot have a twin: `isinstance`, `super` and its instances all know it by identity.
    """

    def __init__(self, kind: type, name: str, chosen: Callable[[Any], Any]) -> None:
        self.kind, self.name, self.chosen, self.real = kind, name, chosen, vars(kind)[name]
        type.__setattr__(kind, name, self)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        member = self.chosen(self.real)
        bind = getattr(type(member), "__get__", None)
        return member if bind is None else bind(member, instance, owner)

    def remove(self) -> None:
        if vars(self.kind).get(self.name) is self:
            type.__setattr__(self.kind, self.name, self.real)


class DataOverlay(Overlay):
    """For a property, or anything else that also answers assignments."""

    def __set__(self, instance: Any, value: Any) -> None:
        self.chosen(self.real).__set__(instance, value)

    def __delete__(self, instance: Any) -> None:
        self.chosen(self.real).__delete__(instance)


def type_through(real_of: Callable[[Any], Any]) -> type:
    """A `type` that gives what it would eagerly. It is a class, as `isinstance(x, type)` needs."""

    class Answering(type):
        def __call__(cls, *args: Any, **options: Any) -> Any:
            if cls is not our_type:
                return super().__call__(*args, **options)
            if len(args) != 1:
                return type(*args, **options)
            kind = args[0].__class__ if isinstance(args[0], Live) else type(real_of(args[0]))
            return our_type if kind is type or kind is Answering else kind

        def __instancecheck__(cls, thing: Any) -> bool:
            return issubclass(type(thing), cls)

        def __subclasscheck__(cls, kind: type) -> bool:
            return type.__subclasscheck__(type if cls is our_type else cls, kind)

    members = {"__module__": "builtins", "__class_getitem__": classmethod(GenericAlias)}
    our_type = Answering("type", (type,), members)
    return our_type
