"""Class attributes that give the recording a twin, and everyone else the real thing.

A class cannot have a twin: `isinstance`, `super` and its instances all know it by identity.
"""

from collections.abc import Callable
from typing import Any

from ...tracing.reach.places import Overlaid


class Overlay(Overlaid):
    """Takes the place of one attribute of `kind`, until `remove`. It gives `chosen(real)`."""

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


def overlay(kind: type, name: str, chosen: Callable[[Any], Any]) -> Overlay:
    is_data = hasattr(type(vars(kind)[name]), "__set__")
    return (DataOverlay if is_data else Overlay)(kind, name, chosen)
