"""`Complex`, and `joined`, with which every complex function ends."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .. import functions
from ..engine import Tensor, Value, as_operand, data_of, is_concrete, xp
from ..engine.habits import missing
from ..engine.realness import COMPLEX_FUNCTIONS, name_of, not_real, on_complex
from ..engine.variable import Variable, untracked_data
from ..errors import located
from ..functions.arguments import dtype_of
from ..objects import Pair, leaves, rebuild
from ..ops.table import shape_of
from .parts import Function, full_parts, is_weak, operand, parts, zero_part

_CUT_OFF = (
    "A plain array or number would cut this complex array off from its gradient. To print or plot "
    "the numbers, use .data or .item(). To keep the gradient, write np.exp for cmath.exp, and make "
    "arrays with ag.array and ag.zeros(shape, complex)."
)


def joined(real: Any, imag: Any) -> Any:
    """real + i·imag, from parts that nobody else holds. Plain numbers give NumPy's own."""
    real, _, imag, _ = parts(real, imag)
    shape = np.broadcast_shapes(shape_of(real), shape_of(imag))
    are_weak, dtype = is_weak(real) and is_weak(imag), dtype_of(real, imag)
    if is_concrete(real) and is_concrete(imag):
        z = np.empty(shape, np.result_type(dtype, 1j))
        z.real, z.imag = real, imag
        is_array = isinstance(real, np.ndarray)
        return z.item() if are_weak else z if is_array or shape else z[()]
    are_nodes = isinstance(real, Variable) or isinstance(imag, Variable)

    def fitted(x: Any) -> Any:
        if is_weak(x) and not are_weak:
            x = xp.astype(x, dtype=dtype)
        if shape_of(x) != shape:
            x = xp.astype(xp.broadcast_to(x, shape=shape), dtype=dtype)
        if not are_nodes or isinstance(x, Variable):
            return x
        return Value(x, requires_grad=False) if are_weak else Tensor._holding(xp.copy(x))

    return Complex._of(fitted(real), fitted(imag))


def _method(name: str) -> Function:
    return lambda *args, **options: _answer(name, getattr(np, name), args, options)


def _operators(name: str) -> tuple[Function, Function, Function]:
    """The methods for `z * w`, `2 * z` and `z *= w`."""

    def augmented(z: Complex, w: Any) -> Any:
        if z.real._is_scalar() if isinstance(z.real, Tensor) else not isinstance(z, np.ndarray):
            return on_complex(name, (z, w), {})
        if name in ("add", "subtract"):  # part by part, which is also how a leaf takes a step
            change: Function = operator.iadd if name == "add" else operator.isub
            for ours, theirs in zip((z.real, z.imag), parts(w), strict=True):
                change(ours, theirs)
        else:
            z[...] = on_complex(name, (z, w), {})
        return z

    return _method(name), lambda z, w: on_complex(name, (w, z), {}), augmented


def _equality(name: str) -> Function:
    def method(z: Complex, other: Any) -> Any:
        try:
            other = operand(other)
        except TypeError:
            return NotImplemented
        return on_complex(name, (z, other), {})

    return method


def _on_parts(name: str) -> Function:
    def method(z: Complex, *args: Any, **options: Any) -> Any:
        return joined(*(getattr(x, name)(*args, **options) for x in (z.real, z.imag)))

    return method


def _read_only(z: Any) -> Any:
    """The parts are stored apart, so a write into their joined copy would be lost."""
    if type(z) is np.ndarray:
        z.flags.writeable = False
    return z


class Complex(Pair):
    """A complex array, which holds two real tensors: `.real` and `.imag`.

    Complex arithmetic on nodes gives one, and so does `ag.Tensor(z)`. The gradient of a real loss
    by it is ∂loss/∂real + i·∂loss/∂imag, so a step against it goes downhill.
    """

    __slots__ = ()
    __pandas_priority__ = __array_priority__ = 5000

    def __init__(self, real: Any, imag: Any) -> None:
        z = joined(*(functions.array(as_operand(x)) for x in (real, imag)))
        Pair.__init__(self, z.real, z.imag)

    @classmethod
    def _of(cls, real: Any, imag: Any) -> Self:
        Pair.__init__(z := object.__new__(cls), real, imag)
        return z

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("real", "imag"):
            getattr(self, name)[...] = value
        else:
            object.__setattr__(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.real, self.imag)

    def __copy__(self) -> Any:
        return self._of(*map(copy.copy, (self.real, self.imag)))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """A pair of stand-ins answers `isinstance` as the plain data that it stands for would."""
        if isinstance(self.real, np.ndarray):
            return np.ndarray
        if isinstance(self.real, np.generic):
            return self.dtype.type
        return complex if isinstance(self.real, float) else Complex

    shape = property(lambda z: shape_of(z.real))
    ndim = property(lambda z: len(z.shape))
    size = property(lambda z: np.size(z.real))
    dtype = property(lambda z: np.result_type(dtype_of(z.real), 1j))
    T, mT = property(_method("transpose")), property(_method("matrix_transpose"))

    @property
    def data(self) -> Any:
        """A read-only copy of the numbers. Assigning stores a copy."""
        return _read_only(joined(data_of(self.real), data_of(self.imag)))

    @data.setter
    def data(self, z: Any) -> None:
        self.real.data, self.imag.data = full_parts(z)

    @property
    def grad(self) -> Any:
        """None, or ∂loss/∂real + i·∂loss/∂imag as a read-only array."""
        grads = self.real.grad, self.imag.grad
        if all(g is None for g in grads):
            return None
        return _read_only(joined(*(zero_part(self.real) if g is None else g for g in grads)))

    @grad.setter
    def grad(self, z: Any) -> None:
        self.real.grad, self.imag.grad = (None, None) if z is None else full_parts(z)

    @property
    def requires_grad(self) -> bool:
        """Whether a gradient flows to either part. Writable on leaves."""
        return bool(self.real.requires_grad or self.imag.requires_grad)

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        self.real.requires_grad = self.imag.requires_grad = tracked

    def named(self, label: str) -> Self:
        """Label the parts `label_re` and `label_im`, and return this array."""
        self.real.label, self.imag.label = f"{label}_re", f"{label}_im"
        return self

    def backward(self, grad: Any = None) -> None:
        """Pass back `grad`, a real loss's gradient by this array. It has no default."""
        if grad is None:
            raise TypeError(
                "backward needs a real loss, but this is complex. Start from abs(z) ** 2 or z.real."
            )
        if shape_of(grad := operand(grad)) != self.shape:
            raise ValueError(f"The seed of backward must have shape {self.shape}. Reshape it.")
        functions.stack([self.real, self.imag]).backward(np.stack(full_parts(grad)))

    def item(self) -> complex:
        """The one number in this array, as Python's complex."""
        return complex(*(x.item() if hasattr(x, "item") else x for x in (self.real, self.imag)))

    def tolist(self) -> Any:
        """The numbers as nested lists. If they are tracked, use `.data.tolist()`."""
        return np.asarray(self).tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if dtype is not None and np.dtype(dtype).kind not in "cO":
            raise not_real()
        try:
            real, imag = (untracked_data(x, "") for x in (self.real, self.imag))
        except TypeError:
            raise TypeError(located(_CUT_OFF)) from None
        return np.asarray(joined(np.asarray(real), np.asarray(imag)), dtype)

    def __complex__(self) -> complex:
        return complex(np.asarray(self).item())

    def __float__(self) -> float:
        raise not_real()

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __len__(self) -> int:
        return len(self.real)

    def __iter__(self) -> Iterator[Any]:
        return map(joined, self.real, self.imag)

    def __getitem__(self, key: Any) -> Any:
        return joined(self.real[key], self.imag[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.real[key], self.imag[key] = parts(value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if (outs := options.pop("out", None)) is not None:
            if not isinstance(outs[0], Complex | Tensor):
                message = (
                    f"{ufunc.__name__} cannot write this result into a plain array. Start from "
                    "ag.zeros(shape, complex), or write `a = a + z` in place of `a += z`."
                )
                raise TypeError(located(message))
            outs[0][...] = getattr(ufunc, method)(*args, **options)
            return outs[0]
        name = name_of(ufunc if method == "__call__" else (ufunc, method))
        return _answer(name, getattr(ufunc, method), args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _answer(name_of(function), function, args, options)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __pow__, __rpow__, __ipow__ = _operators("power")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __neg__, __pos__, __abs__ = _method("negative"), _method("copy"), _method("absolute")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __hash__ = object.__hash__

    vars().update(
        (name, _on_parts(name)) for name in ("copy", "detach", "flatten", "reshape", "transpose")
    )
    vars().update(
        (name, _method(name))
        for name in """
            abs all angle any astype conj conjugate cos cosh cumprod cumsum diagonal dot exp log
            max mean min prod ravel reciprocal repeat round sin sinh sqrt square squeeze std sum
            swapaxes take tan tanh trace var""".split()  # noqa: SIM905
    )

    def __getattr__(self, name: str) -> Any:
        is_numpys = name[0] != "_" and name not in Pair.__slots__ and hasattr(np.ndarray, name)
        if is_numpys and isinstance(self, np.ndarray):  # under `jit`, if the numbers can be fixed
            return getattr(_read_only(np.asarray(self)), name)
        raise missing("Complex", name)

    def __format__(self, spec: str) -> str:
        if not spec:
            return repr(self)
        if not self.shape:
            return format(self.item(), spec)
        return np.array2string(self.data, formatter={"all": lambda z: format(z, spec)})

    def __repr__(self) -> str:
        if isinstance(z := self.data, Complex):
            return f"Complex({z.real!r}, {z.imag!r})"
        text = np.array2string(np.asarray(z), separator=", ", prefix="Complex(")
        dtype = "" if self.dtype == np.complex128 else f", dtype={self.dtype}"
        return f"Complex({text}{dtype}{', requires_grad=True' if self.requires_grad else ''})"


def _restored(real: Any, imag: Any) -> Complex:
    return Complex._of(real, imag)


def _answer(name: str, numpys: Function, args: Any, options: Any) -> Any:
    """NumPy itself answers what we cannot, if no node is involved, as under `jit` none need be."""
    if name in COMPLEX_FUNCTIONS or any(isinstance(x, Variable) for x in leaves((args, options))):
        return on_complex(name, args, options)
    numbers = (x if is_concrete(x) else np.asarray(x) for x in leaves((args, options)))
    args, options = rebuild((args, options), numbers)
    return numpys(*args, **options)
