"""What the layers share: their settings, their start and their refusals."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

import autograd_lite as ag
from autograd_lite import objects

from ..arguments import Seed, generator_from
from ..modules.holdings import package_of
from ..modules.module import Module, Parameter
from ..modules.state import is_plain


class Layer(Module):
    """One of ours, which keeps each setting under the name of its argument."""

    def __repr__(self) -> str:
        """The call that makes it, less the settings that are at their defaults."""
        shown = []
        for name, default in arguments_of(type(self)).items():
            if is_plain(x := getattr(self, name, self)):
                if default is inspect.Parameter.empty:
                    shown.append(str(x))
                elif any(item != default for item in (x if type(x) is tuple else [x])):
                    shown.append(f"{name}={x!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


@objects.per_class
def arguments_of(kind: type) -> dict[str, Any]:
    """Those of the first constructor of ours among the bases of `kind`, with their defaults."""
    ours = (base for base in kind.__mro__ if package_of(base) == "nn" and "__init__" in vars(base))
    parameters = inspect.signature(maker).parameters if (maker := next(ours, None)) else {}
    return {name: x.default for name, x in parameters.items()}


def is_a_setting(holder: Any, name: Any) -> bool:
    return isinstance(holder, Module) and (name == "training" or name in arguments_of(type(holder)))


def uniform_start(fan: float, seed: Seed, dtype: DTypeLike) -> Callable[..., Parameter]:
    """A function from sizes to a parameter that is uniform within ±1/√fan."""
    generator, bound = generator_from(seed), 1 / math.sqrt(fan)
    return lambda *shape: Parameter(generator.uniform(-bound, bound, shape), dtype=dtype)


def projected(x: Any, weight: Any, bias: Any = None) -> Any:
    """W x + b along the last axis."""
    return ag.inner(x, weight) if bias is None else ag.affine(x, weight, bias)


def refuse(layer: Module, **is_asked_for: Any) -> None:
    """These arguments of PyTorch's keep their place in the signature, at their defaults alone."""
    if names := [name for name, is_asked in is_asked_for.items() if is_asked]:
        raise NotImplementedError(
            f"{type(layer).__name__} does not support PyTorch's {' and '.join(names)}. "
            "Leave that out, or write the layer as a Module of your own."
        )


def in_the_name_of(layer: Module, function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, whose complaint about shapes says which layer called it."""
    try:
        return function(*args)
    except ValueError as error:
        raise ValueError(f"In {layer!r}: {error}") from None
