"""`Array`: a `Tensor` that leaves the work to NumPy itself, until it holds a gradient."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..engine import FLOAT32, FLOAT64, Operand, Tensor, is_concrete, is_tracing
from ..engine.habits import missing
from ..engine.ownership import read_only
from ..engine.variable import node_of
from ..functions.arguments import nested, reading
from ..objects import Pair

Function = Callable[..., Any]
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_OPERATORS = (*_ARITHMETIC, "lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs")
_METHODS = {name: x for name, x in vars(np.ndarray).items() if name[0] != "_" and callable(x)}


def _method(name: str, numpys: Function) -> Function:
    def ours(self: Any, *args: Any, **options: Any) -> Any:
        if not hasattr(Tensor, name):
            raise missing("Tensor", name)
        return getattr(Tensor, name)(self, *args, **options)

    def method(self: Any, *args: Any, **options: Any) -> Any:
        return self._answer(numpys, ours, self, *args, **options)

    method.__name__ = name
    return method


def _reflected(name: str) -> Function:
    return _method(f"__r{name}__", lambda a, b: getattr(operator, name)(b, a))


class Array(Tensor):
    """While no gradient is involved, each operation is NumPy's, and so is its result."""

    __slots__ = ()
    __hash__ = Tensor.__hash__
    vars().update((f"__{x}__", _method(f"__{x}__", getattr(operator, x))) for x in _OPERATORS)
    vars().update((f"__r{name}__", _reflected(name)) for name in _ARITHMETIC)
    vars().update((name, _method(name, x)) for name, x in _METHODS.items() if name != "resize")

    @classmethod
    def of(cls, x: Any) -> Any:
        """`x`, a new result, with its float arrays made able to hold nodes."""
        if type(x) in (list, tuple):
            return nested(cls.of, x)
        if type(x) is np.ndarray and x.dtype in (FLOAT32, FLOAT64):
            kind = Tensor if is_tracing() else cls
            new = kind._holding(np.array(x))  # in the same layout, which decides what is a view
            new._is_array = True
            return new
        if type(x) in (Tensor, Array) and not is_tracing():
            x.__class__ = cls
        return x

    def _answer(self, numpys: Function, ours: Function, *args: Any, **options: Any) -> Any:
        operands = operands_in([args, list(options.values())])
        if all(map(is_plain, operands)):
            numbers = {id(x): numbers_of(x) for x in operands}
            try:
                result = reading(numpys, lambda x: numbers.get(id(x), x))(*args, **options)
            except ValueError as error:
                if "read-only" not in str(error):
                    raise
                return self._in_place(numpys, operands, args, options)
            if not _shares_memory(result, list(numbers.values())):
                return self.of(result)
            try:
                result = ours(*args, **options)  # our views follow later writes, as NumPy's do
            except (TypeError, AttributeError):
                return result  # it is read-only
        else:
            result = ours(*args, **options)
        return result if any(result is x for x in operands) else self.of(result)

    def _in_place(self, numpys: Function, operands: list[Any], args: Any, options: Any) -> Any:
        """NumPy writes into copies, and what it changed is assigned."""
        copies = {id(x): np.array(x) for x in operands}
        result = reading(numpys, lambda x: copies.get(id(x), x))(*args, **options)
        for x in [x for x in operands if copies[id(x)].tobytes() != numbers_of(x).tobytes()]:
            x[...] = copies[id(x)]
        return next((x for x in operands if result is copies[id(x)]), result)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        numpys = getattr(ufunc, method)
        if method == "at" and all(map(is_plain, operands := operands_in(args))):
            return self._in_place(numpys, operands, args, options)  # it ignores "read-only"
        ours = functools.partial(Tensor.__array_ufunc__, self, ufunc, method)
        return self._answer(numpys, ours, *args, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        def ours(*args: Any, **options: Any) -> Any:
            return Tensor.__array_function__(self, function, types, args, options)

        return self._answer(function, ours, *args, **options)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        is_view = any(x is ... for x in (key if type(key) is tuple else (key,)))
        if not part.shape and is_plain(self) and not is_view:
            return numbers_of(part)[()]
        return self.of(part)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    T = property(lambda self: self.transpose())
    flat = property(lambda self: _Flat(self))

    def __getattr__(self, name: str) -> Any:
        if name[0] != "_" and hasattr(np.ndarray, name) and is_plain(self):
            return getattr(numbers_of(self), name)
        raise missing("Tensor", name)

    def __repr__(self) -> str:
        return repr(numbers_of(self) if is_plain(self) else Tensor._on(node_of(self)))

    def __str__(self) -> str:
        return str(numbers_of(self)) if is_plain(self) else repr(self)

    def __contains__(self, x: Any) -> bool:
        return bool(np.any(self == x))


class _Flat:
    """`a.flat`, which reads and writes the elements in order."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return int(self._array.size)

    def __getitem__(self, key: Any) -> Any:
        return self._array.flatten()[key]

    def __iter__(self) -> Any:
        return iter(self._array.flatten())

    def __setitem__(self, key: Any, value: Any) -> None:
        cells = np.arange(len(self))[key]
        self._array[np.unravel_index(cells, self._array.shape)] = value


def is_plain(x: Any) -> bool:
    if not isinstance(x, Array) or is_tracing():
        return False
    node = node_of(x)
    return not node.requires_grad and is_concrete(node.data)


def numbers_of(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    is_in_rows = x._alias and x._alias.shadow.flags.c_contiguous  # then `ravel` must give a view
    return read_only(np.asarray(node_of(x).data, order="C" if is_in_rows else None))


def operands_in(x: Any) -> list[Any]:
    if type(x) in (list, tuple):
        return [operand for item in x for operand in operands_in(item)]
    return [x] if isinstance(x, Operand | Pair) else []


def _shares_memory(result: Any, arrays: list[Any]) -> bool:
    if type(result) in (list, tuple):
        return any(_shares_memory(x, arrays) for x in result)
    return isinstance(result, np.ndarray) and any(np.may_share_memory(result, x) for x in arrays)
