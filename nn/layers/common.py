"""What the layers that follow PyTorch share: how they start, and how they refuse."""

import math
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

import autograd_lite as ag

from ..arguments import Seed, generator_from
from ..modules.module import Module, Parameter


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


def described(layer: Module, *sizes: Any, **defaults: Any) -> str:
    """The call that makes `layer`, with those of these attributes that are not at their default."""
    given = {name: getattr(layer, name) for name in defaults}
    options = [f"{name}={x!r}" for name, x in given.items() if x != defaults[name]]
    return f"{type(layer).__name__}({', '.join([*map(str, sizes), *options])})"
