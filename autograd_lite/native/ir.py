"""Arithmetic that writes LLVM's instructions. Every number is a vector, if only of one lane."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .words import Code, Word

BOOL, BYTE, INT32, INT = np.dtype(bool), np.dtype(np.uint8), np.dtype(np.int32), np.dtype(np.int64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
DType = np.dtype[Any]

_PREDICATES = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def is_supported(dtype: DType) -> bool:
    return dtype in (FLOAT32, FLOAT64) or (dtype.kind in "biu" and dtype != np.uint64)


@functools.cache
def stored_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return "float" if dtype == FLOAT32 else "double"
    return f"i{8 * dtype.itemsize}"


def _arithmetic(name: str, *, reflected: bool = False) -> Callable[[Vector, Any], Vector]:
    def method(self: Vector, other: Any) -> Vector:
        x, y = (self.like(other), self) if reflected else (self, self.like(other))
        prefix = "f" if self.dtype.kind == "f" else self._sign if name == "div" else ""
        return self.derived(f"{prefix}{name} {x}, {y.name}")

    return method


@functools.cache
def _vector_type(dtype: DType, lanes: int) -> str:
    return f"<{lanes} x {'i1' if dtype == BOOL else stored_type(dtype)}>"


@functools.cache
def _mask(lanes: tuple[int, ...]) -> str:
    return f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"


class Vector:
    """A value in the function being written. Arithmetic on it writes instructions."""

    def __init__(self, writer: Code, name: str, dtype: DType, lanes: int) -> None:
        self.writer, self.name, self.dtype, self.lanes = writer, name, dtype, lanes
        self.type, self._sign = _vector_type(dtype, lanes), "s" if dtype.kind == "i" else "u"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, x: Any) -> Vector:
        return x if isinstance(x, Vector) else constant(self.writer, x, self.dtype, self.lanes)

    def derived(self, instruction: str, dtype: DType | None = None, lanes: int = 0) -> Vector:
        dtype = self.dtype if dtype is None else dtype
        return Vector(self.writer, self.writer.emit(instruction), dtype, lanes or self.lanes)

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", reflected=True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", reflected=True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", reflected=True)
    __and__, __or__, __xor__ = _arithmetic("and"), _arithmetic("or"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr")

    def __neg__(self) -> Vector:
        return self.derived(f"fneg {self}") if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Vector:
        if self.dtype.kind == "f":
            return self.intrinsic("fabs")
        return self.test("<", 0).choose(-self, self)

    def __invert__(self) -> Vector:
        return self ^ -1

    def test(self, relation: str, other: Any) -> Vector:
        """A comparison as IEEE has it: with a NaN, only != holds."""
        if self.dtype.kind == "f":
            kind = "fcmp u" if relation == "!=" else "fcmp o"
        else:
            kind = "icmp " if relation in ("==", "!=") else f"icmp {self._sign}"
        return self.derived(f"{kind}{_PREDICATES[relation]} {self}, {self.like(other).name}", BOOL)

    def choose(self, yes: Any, no: Any) -> Vector:
        model: Vector = yes if isinstance(yes, Vector) else no
        return model.derived(f"select {self}, {model.like(yes)}, {model.like(no)}")

    def intrinsic(self, name: str, *others: Any) -> Vector:
        args = [self, *map(self.like, others)]
        function = f"llvm.{name}.v{self.lanes}f{8 * self.dtype.itemsize}"
        return self.derived(self.writer.call(self.type, function, map(str, args)))

    def times_plus(self, factor: Any, term: Any) -> Vector:
        """One fused instruction, where the processor has it."""
        return self.intrinsic("fmuladd", factor, term)

    def reinterpreted(self, dtype: DType) -> Vector:
        return self._converted("bitcast", dtype)

    def cast(self, dtype: DType) -> Vector:
        """As NumPy's `astype`."""
        kind = self.dtype.kind
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.test("!=", 0)
        if dtype.kind != "f":
            return self._as_integers(dtype)
        if kind == "f":
            return self._converted("fpext" if dtype == FLOAT64 else "fptrunc", dtype)
        return self._converted("sitofp" if kind == "i" else "uitofp", dtype)

    def _as_integers(self, dtype: DType) -> Vector:
        if self.dtype.kind == "f":
            whole = self._converted("fptosi", INT32 if np.can_cast(dtype, INT32) else INT)
            # Out of range, the result is the processor's, as in NumPy. LLVM must not reason on it.
            return whole.derived(f"freeze {whole}").cast(dtype)
        if self.dtype == BOOL or dtype.itemsize > self.dtype.itemsize:
            return self._converted("sext" if self.dtype.kind == "i" else "zext", dtype)
        is_narrower = dtype.itemsize < self.dtype.itemsize
        return self._converted("trunc" if is_narrower else "bitcast", dtype)

    def _converted(self, how: str, dtype: DType) -> Vector:
        return self.derived(f"{how} {self} to <{self.lanes} x {stored_type(dtype)}>", dtype)

    def picked(self, lanes: Iterable[int], other: Vector | None = None) -> Vector:
        """The given lanes, of this vector followed by `other`, or by zeros."""
        second = other or f"{self.type} zeroinitializer"
        mask = _mask(places := tuple(lanes))
        return self.derived(f"shufflevector {self}, {second}, {mask}", lanes=len(places))

    def spread(self, lanes: int) -> Vector:
        return self if lanes == self.lanes else self.picked([0] * lanes)

    def folded(self, combine: Callable[[Vector, Vector], Vector]) -> Vector:
        """All lanes combined into one. Their number is a power of two."""
        x = self
        while (half := x.lanes // 2) > 0:
            x = combine(x.picked(range(half)), x.picked(range(half, 2 * half)))
        return x

    def lane(self, i: int) -> Word:
        return self.writer.word(f"extractelement {self}, i32 {i}")


def constant(code: Code, x: Any, dtype: DType, lanes: int = 1) -> Vector:
    if dtype.kind == "f":
        item = f"{stored_type(dtype)} 0x{struct.pack('>d', dtype.type(x)).hex()}"
    else:
        item = f"{'i1' if dtype == BOOL else stored_type(dtype)} {int(x)}"
    return Vector(code, f"<{', '.join([item] * lanes)}>", dtype, lanes)


def assembled(code: Code, scalars: Sequence[object], dtype: DType) -> Vector:
    vector = Vector(code, "poison", dtype, len(scalars))
    for i, scalar in enumerate(scalars):
        vector = vector.derived(f"insertelement {vector}, {stored_type(dtype)} {scalar}, i32 {i}")
    return vector
