"""Functions that are linear, or linear in each argument: the real ones serve, part by part."""

import functools
import inspect
from typing import Any

import numpy as np

from .. import functions
from ..engine.operands import NUMPY_FUNCTIONS
from ..engine.realness import holds_complex, on_complex, without_version
from ..objects import is_complex
from . import elementary
from .pairs import joined
from .parts import Function, full_parts, operand, parts, real_dtype, version_of

_LINEAR = """
    append array_split around atleast_1d atleast_2d atleast_3d broadcast_to column_stack concatenate
    copy cumsum delete diag diagflat diagonal diff dsplit dstack expand_dims flip fliplr flipud
    hsplit hstack linspace matrix_transpose mean moveaxis positive ravel repeat reshape rint roll
    rollaxis rot90 round split squeeze stack sum swapaxes take take_along_axis tile trace transpose
    tril triu vsplit vstack"""
# Their first parameter holds numbers, and so do these. Any other is the same for both parts.
_NUMBERS = ("append", "constant_values", "initial", "prepend", "stop", "values")
_LINEAR_PADDING = ("constant", "edge", "reflect", "symmetric", "wrap")


def _by_parts(numpys: Function, key: Any = None) -> Function:
    """`numpys` of the real parts, plus i times `numpys` of the imaginary ones."""
    names = list(inspect.signature(NUMPY_FUNCTIONS[key or numpys]).parameters)

    def both(name: str, x: Any) -> Any:
        if name in ("arrays", "tup"):
            return list(zip(*map(full_parts, x), strict=True))
        if name in (names[0], *_NUMBERS) and x is not None:
            return full_parts(x)
        if holds_complex(x):
            raise without_version(f"The argument {name} of {numpys.__name__}")
        return [real_dtype(x) if name == "dtype" and x is not None else x] * 2

    def version(*args: Any, **options: Any) -> Any:
        leading = list(map(both, names + names[-1:] * len(args), args))  # the last may be *arys
        named = {name: both(name, x) for name, x in options.items()}
        real, imag = (
            numpys(*(x[i] for x in leading), **{name: x[i] for name, x in named.items()})
            for i in (0, 1)
        )
        if isinstance(real, list | tuple):
            return type(real)(map(joined, real, imag))
        return joined(real, imag)

    return version


for _name in _LINEAR.split():
    version_of(_name)(_by_parts(getattr(np, _name)))
version_of("add.reduce")(_by_parts(np.add.reduce, (np.add, "reduce")))
_padded, _area = _by_parts(np.pad), _by_parts(np.trapezoid)


@version_of()
def pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    if mode not in _LINEAR_PADDING:
        raise without_version(f"pad with mode={mode!r}")
    return _padded(array, pad_width, mode, **options)


@version_of()
def block(arrays: Any) -> Any:
    def part(x: Any, i: int) -> Any:
        return [part(item, i) for item in x] if type(x) is list else full_parts(x)[i]

    return joined(np.block(part(arrays, 0)), np.block(part(arrays, 1)))


@version_of()
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is None:
        return elementary.multiply(dx, _area(y, axis=axis))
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
    def version(a: Any, b: Any, *args: Any, **options: Any) -> Any:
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
