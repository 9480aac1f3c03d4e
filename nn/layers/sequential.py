"""Layers in a row."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..modules.module import Module, listener


class Sequential(Module):
    """Modules and plain functions, such as `ag.relu`, applied one after another."""

    _is_a_chain = True

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        for position, layer in enumerate(layers):
            if isinstance(layer, type) or not callable(layer):
                raise TypeError(
                    f"Sequential takes layers and functions, but item {position} is {layer!r}. "
                    "Write Sequential(Linear(2, 8), ag.relu, ...), or Sequential(*layers)."
                )
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        listen = listener.get()
        for position, layer in enumerate(self.layers):
            if listen is None or isinstance(layer, Module):
                x = layer(x)
            else:
                x = listen(self, position, partial(layer, x))
        return x

    def __getitem__(self, position: int) -> Any:
        return self.layers[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def __repr__(self) -> str:
        names = (getattr(layer, "__name__", repr(layer)) for layer in self.layers)
        return f"Sequential({', '.join(names)})"
