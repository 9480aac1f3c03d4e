"""Stand-ins. While a function is traced, data that may differ in the next call is `Live`.

The engine runs on it unchanged: nodes hold it, rules multiply it, optimizers update it.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import objects
from ..core import Value
from ..engine.modes import mode
from ..engine.operands import ArrayOperand, Operand, apply, as_operand, operator_for, xp
from ..engine.ownership import read_only
from ..engine.plain import require
from ..engine.variable import Variable, untracked_data
from ..errors import JitError, is_users, located
from ..functions.queries import OF_LAYOUT
from ..ops import Elementwise, Op, elementwise, logic
from ..ops.table import PYTHON_NUMBERS, Params

# Text that shows this was made from a stand-in, and not from its numbers.
MARK = "<live "
_NO_GRADIENT = Value.no_gradient


def example_of(data: Any) -> Any:
    return data.example if isinstance(data, Live) else data


def _in_place(op: Op) -> Callable[[Any, Any], Any]:
    def method(self: Live, other: Any) -> Any:
        if isinstance(self.example, np.ndarray):
            return self._become(apply(op, self, as_operand(other)))
        return NotImplemented

    return method


@functools.cache
def _without_rules(ufunc: np.ufunc, scalar: Any = None) -> Op:
    return Elementwise(f"ufunc {ufunc.__name__}", ufunc, scalar, public=False, listed=False)


_LEFT = _without_rules(np.left_shift, operator.lshift)
_RIGHT = _without_rules(np.right_shift, operator.rshift)


_ROUND = Op("round", lambda x, digits: round(float(x), digits), listed=False)  # as decimals are


def _power(reflected: bool) -> Callable[[Any, Any], Any]:
    general = operator_for(elementwise.power, reflected=reflected)

    def method(self: Live, other: Any) -> Any:
        x, y = (other, self) if reflected else (self, other)
        may_be_fraction = y.__class__ is float and (isinstance(y, Live) or not y.is_integer())
        is_pythons = x.__class__ in PYTHON_NUMBERS and is_users(sys._getframe(1).f_code)
        if may_be_fraction and is_pythons and (isinstance(x, Live) or x < 0):
            message = (
                "Python makes a complex number of a negative float to a fractional power, which a "
                "program of real numbers cannot. Write np.power(a, b) for NaN, or (a + 0j) ** b."
            )
            is_complex = xp.logical_and(x < 0, y % 1.0 > 0)
            require(xp.logical_not(is_complex), located(message), JitError)
        return general(self, other)

    return method


def _reading(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self.tracer.concrete(self), *args, **options)


class Live(Operand):
    """Stands for a number or an array whose value is known only when the program runs.

    `example` is its value in the call being traced, which gives shapes and dtypes. `step` is the
    tracer's name for it. `shared` says that others can see its memory. For a view, `viewed` is
    the array that it looks into, with that array's step at the time. A slice is `cut_from` an array
    by a key and its live integers, and a write goes through to that. After one through any other
    view, the array may not be used.
    """

    if not TYPE_CHECKING:  # which would not let the fields of its subclasses be assigned
        __slots__ = ()
    tracer: Any
    step: Any
    example: Any
    shared = False
    viewed: tuple[Live, Any] | None = None
    cut_from: tuple[Live, Any, Sequence[Any]] | None = None

    def _apply(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        tracer: Any = mode().tracer
        if tracer is None:
            return self.tracer.untraced(op, args, params)
        tracer.check_uncaught()
        return tracer.record(op, args, params)

    def _unsupported(self, message: str) -> Exception:
        return self.tracer.refusal(message)  # type: ignore[no-any-return]

    shape = property(operator.attrgetter("example.shape"))
    ndim = property(operator.attrgetter("example.ndim"))
    size = property(operator.attrgetter("example.size"))
    dtype = property(operator.attrgetter("example.dtype"))
    _flags = property(operator.attrgetter("example.flags"))

    @property
    def base(self) -> Any:
        return self if self.shared else None

    __bool__, __float__, __int__ = _reading(bool), _reading(float), _reading(int)
    __index__, __complex__ = _reading(operator.index), _reading(complex)
    __floor__, __ceil__, __trunc__ = _reading(math.floor), _reading(math.ceil), _reading(math.trunc)
    __hash__ = _reading(hash)
    __reduce_ex__ = _reading(lambda data, protocol: data.__reduce_ex__(protocol))

    def __round__(self, digits: Any = None) -> Any:
        if digits is None or not isinstance(self.example, float | np.floating):
            return round(self.tracer.concrete(self), digits)
        if type(self.example) is float:
            return apply(_ROUND, self, digits=operator.index(digits))
        return np.round(self, digits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.tracer.concrete(self), dtype, copy=copy)

    def __repr__(self) -> str:
        if tracer := mode().tracer:
            tracer.check_only_shown()  # type: ignore[attr-defined]
        return f"{MARK}{np.result_type(self.example)} of shape {np.shape(self.example)}>"

    def __format__(self, spec: str) -> str:
        return format(self.tracer.concrete(self), spec) if spec else repr(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if all(arg.__class__ in PYTHON_NUMBERS for arg in args):
            # NumPy answers Python's numbers with its own, which widen float32.
            args = tuple(xp.astype(arg, dtype=np.dtype(arg.__class__)) for arg in args)
        ours = functools.partial(Operand.__array_ufunc__, self, ufunc, method, *args, **options)
        if "out" in options:
            return ours()
        return self._or_on_numbers(ours, getattr(ufunc, method), args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in OF_LAYOUT and not any(issubclass(kind, Variable) for kind in types):
            examples = {name: example_of(x) for name, x in options.items()}
            return function(*map(example_of, args), **examples)
        ours = functools.partial(Operand.__array_function__, self, function, types, args, options)
        return self._or_on_numbers(ours, function, args, options)

    def _or_on_numbers(self, ours: Callable[[], Any], numpys: Any, args: Any, options: Any) -> Any:
        """NumPy itself answers what we cannot, if the numbers can be fixed for every call."""
        current: Any = mode().tracer or self.tracer
        earlier = len(refusals := current.refusals)
        try:
            return ours()
        except JitError:
            given = objects.leaves((args, options))
            operands = [x for x in given if isinstance(x, Operand)]
            if not all(isinstance(x, Live) and x.tracer.fixes(x.step) for x in operands):
                raise
        del refusals[earlier:]
        numbers = (x.tracer.concrete(x) if isinstance(x, Live) else x for x in given)
        args, options = objects.rebuild((args, options), numbers)
        return numpys(*args, **options)

    def _unknown(self, name: str, function: Any, args: Any, options: Any) -> Any:
        given = objects.leaves((args, options))
        if node := next(([x] for x in given if isinstance(x, Variable)), None):
            return node[0]._unknown(name, function, args, options)
        # Only plain data is involved, so no gradient is at stake.
        if isinstance(function, np.ufunc) and not function.signature and function.nout == 1:
            return apply(_without_rules(function), *map(as_operand, args))
        raise self._unsupported(
            f"autograd_lite has no operation for {name}. Write it with supported operations, wrap "
            f"it with ag.primitive, or call it outside {self.tracer.name}."
        )

    def _read(self, key: Any, arrays: Sequence[Any]) -> Any:
        """As in NumPy, integers and slices give a view, and arrays and booleans a copy."""
        part = xp.index(self, *arrays, key=key)
        copies = any(isinstance(x, np.ndarray | np.bool_ | bool) for x in (*arrays, *key))
        if isinstance(part, Live) and isinstance(part, np.ndarray) and not copies:
            part.shared, part.viewed = True, self.viewed or (self, self.step)
            part.cut_from = self, key, arrays
        return part

    def _link(self, result: Any, numpys: Callable[[Any], Any]) -> None:
        """Note that `result` is a view, if that of `numpys` is, however we have computed it."""
        is_array = isinstance(self.example, np.ndarray) and isinstance(result, _OfStep)
        real = numpys(self.example) if is_array else None
        if type(real) is np.ndarray and np.may_share_memory(real, self.example):
            result.shared, result.viewed = True, self.viewed or (self, self.step)
            if not real.flags.writeable:
                result.example = read_only(result.example)

    def _write(self, key: Any, arrays: Sequence[Any], value: Any) -> None:
        value = untracked_data(value, "Storing it in a NumPy array")
        self._become(xp.assigned(self, value, *arrays, key=key))

    def _become(self, result: Any) -> Live:
        tracer: Any = mode().tracer or self.tracer
        whole: Any = self.viewed[0] if self.viewed and not self.cut_from else self
        is_own = self.tracer is whole.tracer is tracer and (self.cut_from or not whole.shared)
        is_writable = whole is self or (isinstance(whole, _OfStep) and self.example.flags.writeable)
        if not (is_own and is_writable and isinstance(result, Live)):
            raise self._unsupported(
                f"{tracer.name} cannot change this array in place: it is an argument, captured or "
                "read-only, or a view of such an array. Write `a = a + b` in place of `a += b`, "
                "or change a.copy()."
            )
        if result.shape != self.shape:
            raise self._unsupported(
                f"A result of shape {result.shape} cannot be written into an array of shape "
                f"{self.shape}. Write `a = a + b` in place of `a += b`."
            )
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(
                f"An array of {self.dtype} cannot be changed in place to {result.dtype}. Write "
                "`a = a + b` in place of `a += b`."
            )
        result = result if result.dtype == self.dtype else xp.astype(result, dtype=self.dtype)
        if self.cut_from:
            source, key, integers = self.cut_from
            source._write(key, integers, result)
            result = source._read(key, integers)
            self.viewed = result.viewed
        elif whole is not self:  # this view alone has the new numbers, so the others are spent
            whole.viewed, self.viewed, self.shared = (whole, None), None, False
        self._move_to(result)
        return self

    def _move_to(self, result: Any) -> None:
        self.step, self.example = result.step, np.asarray(result.example)

    def __radd__(self, other: Any) -> Any:
        # A sweep adds a float's first share to nothing.
        is_first = other is _NO_GRADIENT and type(self.example) is float
        return self if is_first else Operand.__radd__(self, other)

    def __invert__(self) -> Any:
        # There a float stands for NumPy's too, whose booleans ~ negates. Python's give -1 or -2.
        is_flag = type(self.example) is bool and (self.tracer.name == "scan" or mode().in_transform)
        return apply(logic.logical_not if is_flag else logic.invert, self)

    __pow__, __rpow__ = _power(False), _power(True)
    __lshift__, __rlshift__ = operator_for(_LEFT), operator_for(_LEFT, reflected=True)
    __rshift__, __rrshift__ = operator_for(_RIGHT), operator_for(_RIGHT, reflected=True)
    __and__ = __rand__ = operator_for(logic.bitwise_and)
    __or__ = __ror__ = operator_for(logic.bitwise_or)
    __xor__ = __rxor__ = operator_for(logic.bitwise_xor)
    __iadd__, __isub__ = _in_place(elementwise.add), _in_place(elementwise.subtract)
    __imul__, __itruediv__ = _in_place(elementwise.multiply), _in_place(elementwise.divide)
    __ifloordiv__, __imod__ = _in_place(elementwise.floor_divide), _in_place(elementwise.remainder)
    __ilshift__, __irshift__ = _in_place(_LEFT), _in_place(_RIGHT)
    __iand__, __ior__ = _in_place(logic.bitwise_and), _in_place(logic.bitwise_or)
    __ixor__, __ipow__ = _in_place(logic.bitwise_xor), _in_place(elementwise.power)


class _OfStep(Live):
    __slots__ = ("cut_from", "example", "shared", "step", "tracer", "viewed")

    def __init__(self, tracer: Any, step: Any, example: Any) -> None:
        self.tracer, self.step, self.example = tracer, step, example
        self.shared, self.viewed, self.cut_from = False, None, None


def _without_iter(self: Live, name: str) -> Any:
    return (
        getattr(self.example, name) if name == "__iter__" else object.__getattribute__(self, name)
    )


def stand_in_for(tracer: Any, step: Any, example: Any) -> Live:
    kind: Any = type(example)
    return class_for(kind)(tracer, step, example)  # type: ignore[no-any-return]


@functools.cache
def class_for(kind: type, base: type = _OfStep) -> Any:
    """The `Live` that has just the attributes of a float, an array or another `kind` of data."""

    def absent(name: str) -> property:
        return property(operator.attrgetter(f"example.{name}"))  # raises as the real thing would

    def from_numbers(name: str) -> Any:
        if callable(member := getattr(kind, name)):
            return _reading(member)
        return property(lambda self: getattr(self.tracer.concrete(self), name))

    ours, theirs = ({name for name in dir(x) if name[0] != "_"} for x in (Live, kind))
    slots = set(_OfStep.__slots__)
    members: dict[str, Any] = {name: absent(name) for name in ours - theirs - slots}
    members |= {name: from_numbers(name) for name in theirs - ours}
    members |= {
        name: member
        for name, member in vars(ArrayOperand).items()
        if callable(member) or isinstance(member, property)
        if hasattr(kind, name) and kind not in PYTHON_NUMBERS
    }
    if "__getitem__" in members and "__iter__" not in members:
        # Or Python would iterate a NumPy scalar by index.
        members |= {"__iter__": None, "__getattribute__": _without_iter}
    # `__class__` makes `isinstance` answer as for the real thing, so `f` takes the same branch.
    return type("Live", (base,), {**members, "__class__": kind, "__slots__": ()})
