"""What nodes and `jit`'s stand-ins share: operators, NumPy's protocols, and `apply`."""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import user_line
from .ops import TABLE, Elementwise, Op, elementwise, logic
from .ops.table import PYTHON_NUMBERS, Params

# Filled by `functions`: what each NumPy function or ufunc does when it is given an operand.
# SciPy's ufuncs are listed by name.
NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def apply(op: Op, /, *args: Any, **params: Any) -> Any:
    """Run `op` on numbers, arrays and operands. Every operation passes through here."""
    leader = None
    for arg in args:
        if isinstance(arg, Operand):
            leader = arg
            if arg._rank:
                break
    return op.compute(args, params) if leader is None else leader._apply(op, args, params)


# The maths namespace that rules are written against.
xp = SimpleNamespace(**{name: functools.partial(apply, op) for name, op in TABLE.items()})
# The same for plain arrays alone, and for Python floats alone, with nothing in between.
kernels = SimpleNamespace(**{name: op.forward for name, op in TABLE.items()})
floats = SimpleNamespace(**{n: op.scalar for n, op in TABLE.items() if isinstance(op, Elementwise)})


def as_operand(x: Any) -> Any:
    """`x` as a Python number, an array of real numbers or an operand. Anything else is refused."""
    if isinstance(x, Operand) or type(x) in PYTHON_NUMBERS:
        return x
    if type(x) is np.ndarray and x.dtype.kind in "biuf":
        return x
    if isinstance(x, list | tuple) and _holds_operand(x):
        return NUMPY_FUNCTIONS[np.stack](x)
    if isinstance(x, np.generic) and x.dtype.kind in "biuf":
        return x
    if isinstance(x, numbers.Real):
        return float(x)
    return _real_array(x)


def _holds_operand(items: Sequence[Any]) -> bool:
    if PYTHON_NUMBERS.issuperset(map(type, items)):
        return False
    return any(
        isinstance(item, Operand) or (isinstance(item, list | tuple) and _holds_operand(item))
        for item in items
    )


def _real_array(x: Any) -> Any:
    if isinstance(x, np.ndarray) and hasattr(x, "mask"):
        raise TypeError("A masked array would lose its mask. Use where(mask, ...), or x.filled().")
    if isinstance(x, np.matrix):
        raise TypeError("An np.matrix would lose its meaning of *. Use np.asarray(x), and @.")
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise ValueError(f"Expected rows of equal length. Pad or trim them. ({error})") from None
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise TypeError("Complex data is not supported. Pass x.real and x.imag separately.")
    if kind == "O" and _holds_operand(list(array.flat)):
        return as_operand(array.tolist())
    strangers = (item for item in array.flat if not isinstance(item, numbers.Real | np.bool_))
    for stranger in strangers:
        if isinstance(stranger, str | bytes):
            text = stranger.item() if isinstance(stranger, np.generic) else stranger
            raise TypeError(f"Expected numbers, got the text {text!r}. Convert it with float().")
        raise TypeError(f"Expected real numbers, got {type(stranger).__name__}. Convert it first.")
    return array.astype(np.float64)


def _operator(op: Op, *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Operand, other: Any) -> Any:
        other = as_operand(other)
        return apply(op, other, self) if reflected else apply(op, self, other)

    return method


def _equality(op: Op) -> Callable[[Any, Any], Any]:
    def method(self: Operand, other: Any) -> Any:
        try:
            other = as_operand(other)
        except TypeError:
            return NotImplemented
        return apply(op, self, other)

    return method


class Operand:
    """Something that operations take besides plain data. `functions` adds its named methods."""

    __slots__ = ()
    _rank = 0  # 1 for a node, which carries an operation out ahead of any stand-in
    __pandas_priority__ = __array_priority__ = 5000  # `series * node` comes to us, whole

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        raise NotImplementedError

    def _unsupported(self, message: str) -> Exception:
        return TypeError(f"{message}\n  at {user_line()}")

    __add__ = _operator(elementwise.add)
    __sub__ = _operator(elementwise.subtract)
    __mul__ = _operator(elementwise.multiply)
    __truediv__ = _operator(elementwise.divide)
    __floordiv__ = _operator(elementwise.floor_divide)
    __mod__ = _operator(elementwise.remainder)
    __pow__ = _operator(elementwise.power)
    __radd__ = _operator(elementwise.add, reflected=True)
    __rsub__ = _operator(elementwise.subtract, reflected=True)
    __rmul__ = _operator(elementwise.multiply, reflected=True)
    __rtruediv__ = _operator(elementwise.divide, reflected=True)
    __rfloordiv__ = _operator(elementwise.floor_divide, reflected=True)
    __rmod__ = _operator(elementwise.remainder, reflected=True)
    __rpow__ = _operator(elementwise.power, reflected=True)
    __lt__ = _operator(logic.less)
    __le__ = _operator(logic.less_equal)
    __gt__ = _operator(logic.greater)
    __ge__ = _operator(logic.greater_equal)
    __eq__ = _equality(logic.equal)
    __ne__ = _equality(logic.not_equal)
    __hash__ = object.__hash__

    @property
    def real(self) -> Any:
        return self

    def conj(self) -> Any:
        return self

    def __neg__(self) -> Any:
        return apply(elementwise.negative, self)

    def __pos__(self) -> Any:
        return apply(elementwise.copy, self)

    def __abs__(self) -> Any:
        return apply(elementwise.absolute, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if "out" in options:
            raise self._unsupported(
                f"{name} cannot write this result into a plain array. "
                "Write `a = a + x` in place of `a += x`, and leave out `out=`."
            )
        if options and method == "__call__":
            raise self._unsupported(f"{name} does not support `{next(iter(options))}=` here.")
        if not self._rank and all(arg.__class__ in PYTHON_NUMBERS for arg in args):
            # NumPy answers Python's numbers with its own, which widen float32.
            args = tuple(
                apply(elementwise.astype, arg, dtype=np.dtype(arg.__class__)) for arg in args
            )
        key = ufunc if method == "__call__" else (ufunc, method)
        if function := NUMPY_FUNCTIONS.get(key) or NUMPY_FUNCTIONS.get(name):
            return function(*args, **options)
        if method != "__call__" or ufunc.signature or ufunc.nout != 1:
            raise self._no_such_function(name)
        if any(isinstance(arg, Operand) and arg._rank for arg in args):
            raise self._no_such_function(name)
        # Only stand-ins for plain data are involved, so no gradient is at stake.
        return apply(_without_rules(ufunc), *map(as_operand, args))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in NUMPY_FUNCTIONS:
            raise self._no_such_function(f"{function.__module__}.{function.__name__}")
        try:
            return NUMPY_FUNCTIONS[function](*args, **options)
        except TypeError:
            ours = inspect.signature(NUMPY_FUNCTIONS[function])
            try:
                ours.bind(*args, **options)
            except TypeError as error:
                raise self._unsupported(
                    f"np.{function.__name__} {error}. Here it takes {', '.join(ours.parameters)}. "
                    "Do the rest with np.where or other operations."
                ) from None
            raise

    def _no_such_function(self, name: str) -> Exception:
        last = "on x.data if it needs no gradient" if self._rank else "outside the jit function"
        return self._unsupported(
            f"autograd_lite has no operation for {name}. Write it with supported operations, wrap "
            f"it with ag.primitive, or call it {last}."
        )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@functools.cache
def _without_rules(ufunc: np.ufunc) -> Op:
    return Elementwise(f"ufunc {ufunc.__name__}", ufunc, None, public=False, listed=False)


class ArrayOperand(Operand):
    """An operand with axes: it has a length, and can be indexed and iterated."""

    __slots__ = ()

    @property
    def T(self) -> Any:
        return NUMPY_FUNCTIONS[np.transpose](self)

    @property
    def mT(self) -> Any:
        return NUMPY_FUNCTIONS[np.swapaxes](self, -1, -2)

    def __matmul__(self, other: Any) -> Any:
        return NUMPY_FUNCTIONS[np.matmul](self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return NUMPY_FUNCTIONS[np.matmul](other, self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d array has no length, and cannot be iterated.")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return NUMPY_FUNCTIONS[np.ndarray.__getitem__](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise self._unsupported(
            "Item assignment is not supported, because the graph needs the old numbers. "
            "Build a new array with stack, concatenate or where."
        )
