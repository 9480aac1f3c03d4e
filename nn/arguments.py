"""Checks and conversions of what users pass in."""

import math
import numbers
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.core.graph import Node, topological_order
from autograd_lite.engine.variable import node_of

NODES = (ag.Tensor, ag.Value)
Leaf = ag.Tensor | ag.Value
PathLike = str | os.PathLike[str]
Seed: TypeAlias = "int | np.random.Generator | None"  # as text, since np.random loads slowly


def whole_number(name: str, number: Any, *, least: float = 1) -> int:
    if isinstance(number, bool) or not isinstance(number, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, but is {number!r}.")
    if int(number) < least:
        raise ValueError(f"{name} must be at least {least}, but is {number}.")
    return int(number)


def non_negative(name: str, number: Any, *, below: float = math.inf) -> float:
    """`number` as a Python float, which never widens float32."""
    if isinstance(number, np.ndarray) and not number.shape:
        number = number.item()
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a number, but is {number!r}.")
    if not 0 <= float(number) < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {limit} and not negative, but is {number}.")
    return float(number)


def one_of(name: str, choice: Any, choices: Iterable[Any]) -> None:
    if choice not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, but is {choice!r}.")


_seeds: "np.random.SeedSequence | None" = None


def manual_seed(seed: int | None) -> None:
    """From now on, whatever is given no `seed` takes the next of a series. None ends that."""
    global _seeds
    engine.watch(np.random.default_rng)
    _seeds = None if seed is None else np.random.SeedSequence(whole_number("seed", seed, least=0))


def generator_from(seed: Seed) -> "np.random.Generator":
    if not isinstance(seed, np.random.Generator):
        engine.watch(np.random.default_rng)  # a compiled call would not make a new one
    if seed is None:
        return np.random.default_rng(_seeds and _seeds.spawn(1)[0])
    if not isinstance(seed, np.random.Generator):
        seed = whole_number("A seed that is no NumPy generator", seed, least=0)
    return np.random.default_rng(seed)


def cast(x: Any, dtype: Any) -> Any:
    """Plain data as an array of `dtype`. A `Tensor` keeps the dtype that its owner chose."""
    if isinstance(x, ag.Tensor) or (isinstance(x, np.ndarray) and x.dtype == dtype):
        return x
    if are_separate(x):
        raise TypeError(
            "Got a tuple where one array is needed. RNN, GRU, LSTM and MultiheadAttention return a "
            "pair: write `output, _ = layer(...)`, or in a Sequential add `lambda pair: pair[0]`."
        )
    return ag.astype(x, dtype)


def are_separate(parts: Any) -> bool:
    """Whether this is a tuple such as an LSTM's (outputs, state), and not the rows of one array."""
    if not isinstance(parts, tuple) or not parts or not isinstance(parts[0], ag.Tensor):
        return False
    first = parts[0].shape
    return len(first) > 1 and any(getattr(part, "shape", None) != first for part in parts)


def as_floats(x: Any) -> Any:
    """`x` as an array or a `Tensor`: float32 stays float32, and the rest becomes float64."""
    return cast(x, np.float32 if getattr(x, "dtype", None) == np.float32 else np.float64)


def plain_floats(x: Any) -> Any:
    """A copy of `x` as an array of floats, for a use that needs no gradient."""
    with ag.no_grad():
        floats = ag.Tensor(x).data
    if floats.dtype.kind == "c":
        raise TypeError("Complex numbers cannot be used here. Pass their .real and .imag parts.")
    return floats


def as_array(x: Any) -> Any:
    """Labels or indices as an array, in the dtype that they have."""
    if isinstance(x, np.ndarray):
        return x
    return engine.data_of(x) if isinstance(x, ag.Tensor) else ag.reshape(x, np.shape(x))


def value_grid(x: Any) -> tuple[tuple[int, ...], list[ag.Value]] | None:
    """The shape and the items of a `Value` or a rectangular nest of lists of them, else None."""
    if isinstance(x, ag.Value):
        return (), [x]
    if not isinstance(x, (list, tuple)) or not x:
        return None
    shapes, values = set(), []
    for part in x:
        if (grid := value_grid(part)) is None:
            return None
        shapes.add(grid[0])
        values += grid[1]
    return ((len(x), *shapes.pop()), values) if len(shapes) == 1 else None


def nodes_in(part: Any) -> list[Any]:
    """A `Tensor` alone, the `Value`s of a nest, or else nothing."""
    if isinstance(part, ag.Tensor):
        return [part]
    grid = value_grid(part)
    return grid[1] if grid else []


def placed(name: str, part: Any) -> list[tuple[str, Any]]:
    """Each of `nodes_in(part)` with its name. That of a `Value` in a nest ends in its place."""
    if isinstance(part, NODES):
        return [(name, part)]
    return [pair for i, item in enumerate(part) for pair in placed(f"{name}.{i}", item)]


def nodes_behind(result: Any) -> list[Node]:
    """The tracked nodes in `result`, and those from which they were computed."""
    return [node for x in nodes_in(result) for node in topological_order(node_of(x))]


def distinct_leaves(params: Iterable[Leaf], taker: str) -> tuple[Leaf, ...]:
    """The leaves in `params`, each once."""
    if isinstance(params, (*NODES, ag.Complex)) or not isinstance(params, Iterable):
        raise TypeError(
            f"{taker} takes a list of parameters, but got a {type(params).__name__}. "
            "Pass model.parameters(), or a list such as [w, b]."
        )
    leaves = [x for z in params for x in ((z.real, z.imag) if isinstance(z, ag.Complex) else (z,))]
    for position, leaf in enumerate(leaves):
        if not isinstance(leaf, NODES):
            raise TypeError(
                f"{taker} takes Tensors and Values, but item {position} is a "
                f"{type(leaf).__name__}. Pass model.parameters(), or wrap data in nn.Parameter."
            )
        if leaf.inputs:
            raise ValueError(
                f"{taker} takes leaves, but item {position} is the result of {leaf.op}. "
                "Do the arithmetic on plain data, and wrap the result in nn.Parameter."
            )
    if not leaves:
        raise ValueError(
            f"{taker} got no parameters. A module finds the nn.Parameters that its "
            "attributes lead to."
        )
    return tuple({id(leaf): leaf for leaf in leaves}.values())


def check_width(layer: str, width: int, shape: tuple[int, ...]) -> None:
    if shape[-1:] == (width,):
        return
    if not shape:
        raise ValueError(f"{layer} takes {width} features a sample, but got one bare number.")
    fix = "Transpose it" if len(shape) == 2 and shape[0] == width else "Change the data or the size"
    if width == 1 and len(shape) == 1:
        fix = "Make it a column, x[:, None]"
    raise ValueError(
        f"{layer} takes {width} features a sample, but got {shape[-1]}, in an input of shape "
        f"{shape}. {fix}: a batch has one sample a row."
    )


def squeeze_advice(found: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    """For outputs of shape `found`, if a bare squeeze would make that of `wanted`. Else ""."""
    if wanted[:1] != (1,) or found != tuple(size for size in wanted if size != 1):
        return ""
    return (
        "If the model ends in squeeze(), that has removed the batch axis too, since this batch "
        "has one sample. Name the axis: squeeze(-1). "
    )
