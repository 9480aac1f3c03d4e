"""Whatever takes over the operations that it meets: its operators, NumPy's protocols, `apply`."""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Sequence
from types import MethodType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import user_line
from ..objects import Pair
from ..ops import TABLE, Elementwise, Op, elementwise, logic
from ..ops.table import NO_PARAMS, PYTHON_NUMBERS, Params
from .labels import from_pandas, handed_out, noted
from .realness import NotReal, name_of, not_real, retried

# Filled by `functions`: what each NumPy function or ufunc does when it is given an operand, with
# SciPy's ufuncs listed by name, and what each of an operand's named methods does.
NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}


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
_ROW_UFUNCS = frozenset(vars(np).get(name) for name in TABLE)


def _is_integral(x: Any) -> bool:
    return x.__class__ in (int, bool) or (hasattr(x, "dtype") and x.dtype.kind in "biu")


def as_operand(x: Any) -> Any:
    """`x` as a Python number, an array of real numbers or an operand. Anything else is refused."""
    if isinstance(x, Operand) or type(x) in PYTHON_NUMBERS:
        return x
    if type(x) is np.ndarray and x.dtype.kind in "biuf":
        return x
    if isinstance(x, list | tuple) and _holds_operand(x):
        return as_operand(NUMPY_FUNCTIONS[np.stack](x))
    if isinstance(x, np.generic) and x.dtype.kind in "biuf":
        return x
    if isinstance(x, numbers.Real):
        return int(x) if isinstance(x, int) else float(x)
    return from_pandas(x, _real_array(x)) if hasattr(type(x), "iloc") else _real_array(x)


def _holds_operand(items: Sequence[Any]) -> bool:
    if PYTHON_NUMBERS.issuperset(map(type, items)):
        return False
    return any(
        isinstance(item, Operand | Pair)
        or (isinstance(item, list | tuple) and _holds_operand(item))
        for item in items
    )


def _real_array(x: Any) -> Any:
    if isinstance(x, Pair):
        raise not_real()
    if isinstance(x, np.ndarray) and hasattr(x, "mask"):
        raise TypeError("A masked array would lose its mask. Use where(mask, ...), or x.filled().")
    if isinstance(x, np.matrix):
        raise TypeError("An np.matrix would lose its meaning of *. Use np.asarray(x), and @.")
    if hasattr(type(x), "tocsr"):
        raise TypeError(
            "A sparse matrix can only multiply a dense one, as ag.matmul(A, x) or x @ A. "
            "For anything else, use A.toarray()."
        )
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise ValueError(f"Expected rows of equal length. Pad or trim them. ({error})") from None
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise not_real()
    if kind == "O" and _holds_operand(list(array.flat)):
        return as_operand(array.tolist())
    for stranger in (x for x in array.flat if not isinstance(x, numbers.Real | np.bool_)):
        if hasattr(x, "select_dtypes"):
            raise TypeError(
                f"This frame holds {stranger!r}, which is no number. Select the columns that you "
                'need, as by frame.select_dtypes("number").'
            )
        if isinstance(stranger, str | bytes):
            text = stranger.item() if isinstance(stranger, np.generic) else stranger
            raise TypeError(f"Expected numbers, got the text {text!r}. Convert it with float().")
        raise TypeError(f"Expected real numbers, got {type(stranger).__name__}. Convert it first.")
    return array.astype(np.float64)


def operator_for(op: Op, *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Operand, other: Any) -> Any:
        try:
            if type(other) not in PYTHON_NUMBERS and not isinstance(other, Operand):
                other = as_operand(other)
        except NotReal:
            return retried(op.name, (other, self) if reflected else (self, other), {})
        except TypeError:
            if op in (logic.equal, logic.not_equal):
                return NotImplemented
            raise
        args = (other, self) if reflected else (self, other)
        result = self._apply(op, args, NO_PARAMS) if self._rank else apply(op, *args)
        return handed_out(result) if noted else result

    return method


def _both_ways(op: Op) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return operator_for(op), operator_for(op, reflected=True)


def _unary(op: Op) -> Callable[[Any], Any]:
    return lambda x: apply(op, x)


class Method:
    """`x.sum` is the function `sum` with x as its first argument. `functions` composes it."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, x: Any, kind: type | None = None) -> Any:
        return METHODS[self.name] if x is None else MethodType(METHODS[self.name], x)


class Operand:
    """Something that operations take besides plain data."""

    __slots__ = ()
    _rank = 0  # 1 for a `Value` or a `Tensor`, which goes ahead of any other operand
    __pandas_priority__ = __array_priority__ = 5000  # `series * node` comes to us, whole

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        raise NotImplementedError

    def _unsupported(self, message: str) -> Exception:
        return TypeError(f"{message}\n  at {user_line()}")

    __add__, __radd__ = _both_ways(elementwise.add)
    __sub__, __rsub__ = _both_ways(elementwise.subtract)
    __mul__, __rmul__ = _both_ways(elementwise.multiply)
    __truediv__, __rtruediv__ = _both_ways(elementwise.divide)
    __floordiv__, __rfloordiv__ = _both_ways(elementwise.floor_divide)
    __mod__, __rmod__ = _both_ways(elementwise.remainder)
    __pow__, __rpow__ = _both_ways(elementwise.power)
    __lt__, __le__ = operator_for(logic.less), operator_for(logic.less_equal)
    __gt__, __ge__ = operator_for(logic.greater), operator_for(logic.greater_equal)
    __eq__, __ne__ = operator_for(logic.equal), operator_for(logic.not_equal)
    __neg__, __pos__ = _unary(elementwise.negative), _unary(elementwise.copy)
    __abs__ = _unary(elementwise.absolute)
    __hash__ = object.__hash__

    # Its methods: each public elementwise row of the table, and these.
    vars().update(
        (name, Method()) for name, op in TABLE.items() if isinstance(op, Elementwise) and op.public
    )
    square, reciprocal, clip, round, dot, trace = (Method() for _ in range(6))
    softplus, leaky_relu, elu, gelu, silu = (Method() for _ in range(5))
    sum, prod, mean, std, var, min, max, any, all = (Method() for _ in range(9))
    cumsum, cumprod, argmax, argmin, argsort = (Method() for _ in range(5))
    logsumexp, softmax, log_softmax, take, repeat, diagonal = (Method() for _ in range(6))
    reshape, ravel, flatten, squeeze, transpose, swapaxes = (Method() for _ in range(6))
    astype, copy = Method(), Method()

    real = property(lambda x: x)
    imag = property(lambda x: NUMPY_FUNCTIONS[np.imag](x))

    def conj(self) -> Any:
        return self

    conjugate = conj

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        key = ufunc if method == "__call__" else (ufunc, method)
        name, numpys = name_of(key), ufunc if key is ufunc else getattr(ufunc, method)
        if (outs := options.pop("out", None)) is not None:
            is_tensor = isinstance(outs[0], ArrayOperand) and outs[0]._rank
            if len(outs) > 1 or not (is_tensor or isinstance(outs[0], Pair)):
                raise self._unsupported(
                    f"{name} cannot write this result into a plain array. Write `a = a + x` in "
                    "place of `a += x`, or first `a = ag.array(a)`. With `import "
                    "autograd_lite.numpy as np`, np.array and np.zeros give float arrays that take "
                    "nodes, but others, such as np.linspace and np.diag, give plain ones."
                )
            outs[0][...] = numpys(*args, **options)
            return outs[0]
        function = NUMPY_FUNCTIONS.get(key) or NUMPY_FUNCTIONS.get(name)
        for option in options if key is ufunc else ():
            if not function or option not in inspect.signature(function).parameters:
                raise self._unsupported(f"{name} does not support `{option}=` here.")
        # A composition computes in floats. For integers alone, the ufunc itself knows best.
        is_composed = key is ufunc and ufunc not in _ROW_UFUNCS and not ufunc.signature
        if function and not (is_composed and all(map(_is_integral, args))):
            return function(*args, **options)
        return self._unknown(name, numpys, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in NUMPY_FUNCTIONS:
            name = f"{function.__module__}.{function.__name__}"
            return self._unknown(name, function, args, options)
        return NUMPY_FUNCTIONS[function](*args, **options)

    def _unknown(self, name: str, function: Any, args: Any, options: Any) -> Any:
        """Answer for a function of NumPy's that the table lacks."""
        if name.rpartition(".")[2] in ("at", "put", "fill_diagonal", "copyto", "place", "putmask"):
            raise self._unsupported(
                f"{name} cannot write into a Tensor. Assign to its items, as in t[i, j] = x; "
                "to add at repeated indices, use ag.bincount."
            )
        raise self._unsupported(
            f"autograd_lite has no operation for {name}. If it needs no gradient, call it on "
            "x.data. Otherwise write it with supported operations, or wrap it with ag.primitive."
        )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class ArrayOperand(Operand):
    """An operand with axes: it has a length, and can be indexed and iterated."""

    __slots__ = ()

    T = property(lambda x: NUMPY_FUNCTIONS[np.transpose](x))
    mT = property(lambda x: NUMPY_FUNCTIONS[np.swapaxes](x, -1, -2))

    def fill(a, value: Any) -> None:
        """Put one number in every element."""
        a[...] = NUMPY_FUNCTIONS[np.reshape](value, ())

    def __pow__(self, other: Any) -> Any:
        # An array's `** 2` is NumPy's `square`, which makes int8 of booleans. Whether `** 2.0`
        # is too depends on NumPy's version.
        is_mask = isinstance(self, np.ndarray) and self.dtype == bool
        is_two = is_mask and issubclass(type(other), numbers.Real) and other == 2
        if is_two and (np.ones(1, bool) ** other).dtype == np.int8:
            return np.square(self)
        return Operand.__pow__(self, other)

    def __matmul__(self, other: Any) -> Any:
        return NUMPY_FUNCTIONS[np.matmul](self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return NUMPY_FUNCTIONS[np.matmul](other, self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d array has no length, and cannot be iterated.")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self._read((i,), ()) for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return NUMPY_FUNCTIONS[np.ndarray.__getitem__](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        NUMPY_FUNCTIONS[np.ndarray.__setitem__](self, key, value)

    def _read(self, key: Any, arrays: Sequence[Any]) -> Any:
        """`self[key]`, for a key in the form that the row `index` takes."""
        return xp.index(self, *arrays, key=key)

    def _write(self, key: Any, arrays: Sequence[Any], value: Any) -> None:
        raise NotImplementedError
