"""Functions that are linear, or linear in each argument: the real ones serve, part by part."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import functions
from ..engine.realness import holds_complex, on_complex, without_version
from ..objects import is_complex
from . import elementary
from .pairs import joined
from .parts import Function, full_parts, operand, parts, real_dtype, version_of

# Each of these takes numbers in so many leading arguments, and in the options of `_NUMBERS`.
_OF_ONE = """
    array_split around broadcast_to copy cumsum delete diag diagflat diagonal dsplit
    expand_dims flip fliplr flipud hsplit matrix_transpose mean moveaxis positive
    ravel repeat reshape rint roll rollaxis rot90 round split squeeze sum swapaxes take
    take_along_axis tile trace transpose tril triu vsplit"""
_OF_SEVERAL = "column_stack concatenate dstack hstack stack vstack"  # in one list
_NUMBERS = {"a", "append", "arr", "array", "ary", "constant_values", "initial", "m", "prepend"}
_NUMBERS |= {"start", "stop", "v", "values", "x"}
_LINEAR_PADDING = ("constant", "edge", "reflect", "symmetric", "wrap")


def _by_parts(function: Function, count: int, split: Function = full_parts) -> Function:
    def version(*args: Any, **options: Any) -> Any:
        if options.get("dtype") is not None:
            options["dtype"] = real_dtype(options["dtype"])
        leading = [split(x) for x in args[:count]]
        named = {k: full_parts(x) for k, x in options.items() if k in _NUMBERS and x is not None}
        if holds_complex([args[count:], [x for key, x in options.items() if key not in named]]):
            raise without_version(f"This argument of {function.__name__}")

        def on(i: int) -> Any:
            chosen = options | {key: x[i] for key, x in named.items()}
            return function(*(x[i] for x in leading), *args[count:], **chosen)

        real, imag = on(0), on(1)
        if isinstance(real, list | tuple):
            return type(real)(map(joined, real, imag))
        return joined(real, imag)

    return version


def _split_each(arrays: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(map(list, zip(*map(full_parts, arrays), strict=True)))


for _name in _OF_ONE.split():
    version_of(_name)(_by_parts(getattr(np, _name), 1))
for _name in ("append", "linspace"):
    version_of(_name)(_by_parts(getattr(np, _name), 2))
for _name in _OF_SEVERAL.split():
    version_of(_name)(_by_parts(getattr(np, _name), 1, _split_each))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    version_of(_name)(_by_parts(getattr(np, _name), 64))
version_of("add.reduce")(_by_parts(np.add.reduce, 1))


@version_of()
def diff(a: Any, n: int = 1, axis: int = -1, *ends: Any, **options: Any) -> Any:
    named = dict(zip(("prepend", "append"), ends, strict=False))
    return _by_parts(np.diff, 1)(a, n, axis, **named, **options)


@version_of()
def pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    if mode not in _LINEAR_PADDING:
        raise without_version(f"pad with mode={mode!r}")
    return _by_parts(np.pad, 1)(array, pad_width, mode, **options)


@version_of()
def block(arrays: Any) -> Any:
    def part(x: Any, i: int) -> Any:
        return [part(item, i) for item in x] if type(x) is list else full_parts(x)[i]

    return joined(np.block(part(arrays, 0)), np.block(part(arrays, 1)))


@version_of()
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is None:
        return elementary.multiply(dx, _by_parts(np.trapezoid, 1)(y, axis=axis))
    return _expanded(np.trapezoid, y, x, axis=axis)


def _expanded(product: Function, *args: Any, **options: Any) -> Any:
    """Multiply out: each complex factor in turn is its real part plus i times the other."""
    for i, x in enumerate(args):
        if is_complex(x):
            calls = ((*args[:i], part, *args[i + 1 :]) for part in (x.real, x.imag))
            first, second = (_expanded(product, *call, **options) for call in calls)
            if not is_complex(first):
                return joined(first, second)
            return joined(first.real - second.imag, first.imag + second.real)
    return product(*args, **options)


def _product(function: Function, conjugated: int | None = None) -> Function:
    def version(a: Any, b: Any, /, *args: Any, **options: Any) -> Any:
        factors = [x if hasattr(x, "tocsr") else operand(x) for x in (a, b)]
        if any(hasattr(x, "tocsr") and x.dtype.kind == "c" for x in factors):
            raise TypeError("A sparse matrix must be real. Multiply by A.real and A.imag in turn.")
        if conjugated is not None and is_complex(factors[conjugated]):
            factors[conjugated] = elementary.conjugate(factors[conjugated])
        return _expanded(function, *factors, *args, **options)

    return version


for _name in ("convolve", "cross", "dot", "inner", "kron", "outer", "tensordot"):
    version_of(_name)(_product(getattr(np, _name)))
for _name, _conjugated in (("vdot", 0), ("vecdot", 0), ("correlate", 1)):
    version_of(_name)(_product(getattr(np, _name), _conjugated))
matmul = version_of("matmul")(_product(functions.matmul))
for _name in ("cross", "matmul", "outer", "tensordot"):
    version_of(f"numpy.linalg.{_name}")(_product(getattr(np.linalg, _name)))
version_of("multi_dot")(lambda arrays: functools.reduce(_product(np.dot), arrays))
version_of("affine")(lambda x, weight, bias: _product(np.inner)(x, weight) + bias)


def _outer(name: str) -> Function:
    return lambda a, b, /: on_complex(name, (np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b), {})


for _name in ("add", "subtract", "multiply", "divide"):
    version_of(f"{_name}.outer")(_outer(_name))


@version_of()
def einsum(subscripts: str, /, *factors: Any, **options: Any) -> Any:
    if not isinstance(subscripts, str):
        raise without_version("einsum without a string of subscripts")
    return _expanded(np.einsum, subscripts, *map(operand, factors), **options)


@version_of()
def solve(a: Any, b: Any) -> Any:
    """One real system of twice the size."""
    (p, q), (x, y) = full_parts(a), full_parts(b)
    if np.ndim(x) == 1:
        return solve(a, joined(x[:, None], y[:, None]))[..., 0]
    matrix = np.concatenate([np.concatenate(row, -1) for row in ([p, -q], [q, p])], -2)
    both, size = functions.solve(matrix, np.concatenate([x, y], -2)), x.shape[-2]
    return joined(+both[..., :size, :], +both[..., size:, :])


@version_of()
def inv(a: Any) -> Any:
    real, _ = parts(a)
    return solve(a, np.eye(real.shape[-1], dtype=real.dtype))


@version_of()
def matrix_power(a: Any, n: int) -> Any:
    return functions.linalg.power_by_squaring(a, n, inv, matmul)
