"""A term as a string, with no more brackets than it needs: what code and mathematics share."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...ops.linalg import matmul
from ...ops.shapes import INDEX_ARRAY, Key
from ...reading.pieces import is_round
from ..terms.products import closed_form
from ..terms.rewrites import is_swap
from ..terms.rows import PAD
from ..terms.tree import NUMBER, Moving, Name, Shape, Term, symbol, term_of
from .identifiers import Identifiers
from .notations import PYTHON, Notation, Typeset

# How tightly a formula holds together, and the signs that show it. A product of matrices is
# bracketed in any other product.
TEST, SUM, MATMUL, PRODUCT, POWER, ATOM = range(6)
_SIGNS = r"'| (if|[<>=]=?|[≤≥≠&|^]) ", "^−| [−+] ", " [@⋆] |□ □", " [*/⊙·×] ", r"\*\*|[√ᵀ^]", ""
_NEEDS = {"": TEST, "+": SUM, "@": MATMUL, "*": PRODUCT, "^": POWER, ".": ATOM, "!": ATOM + 1}
_SLOT = re.compile(r"<(-?\d)([+@*^.!]?)>")
_LONGEST_ARRAY = 24

Lines = Mapping[Term, Name]
Summand = tuple[str, Term]  # with its sign


class Written(NamedTuple):
    text: str
    level: int = ATOM


@functools.lru_cache(maxsize=1024)
def _level_of(template: str) -> int:
    outside = re.sub(r"[(\[⌊].*[)\]⌋]", "", _SLOT.sub("□", template))
    return next(level for level, signs in enumerate(_SIGNS) if re.search(signs, outside))


class Writer:
    """The terms in `lines` stand as their names."""

    # These differ between code and mathematics.
    FORMS: ClassVar[Mapping[str, str]]
    name: Callable[..., Written]
    digits: Callable[..., Written]
    called: Callable[..., Written]
    transposed: Callable[..., Written]
    permuted: Callable[..., Written]
    reshaped: Callable[..., Written]
    repeated: Callable[..., Written]
    on_stack: Callable[..., Written]

    def __init__(self, identifiers: Identifiers, lines: Lines, notation: Notation = PYTHON) -> None:
        self.identifiers, self.lines, self.notation = identifiers, lines, notation
        self.typeset = notation if isinstance(notation, Typeset) else None
        self.used: dict[str, None] = {}  # the rows so far, in order
        self.read: dict[Name, Any] = {}  # the data so far, which code finds in its scope

    def aside(self, lines: Lines) -> Self:
        """A writer for a remark, which knows only these `lines`. What it reads is not noted."""
        return type(self)(self.identifiers, lines, self.notation)

    def __call__(self, term: Term) -> Written:
        return self.name(self.lines[term]) if term in self.lines else self.spelled(term)

    def spelled(self, term: Term) -> Written:
        """`term` itself, even if a line has given it a name."""
        self.used[term.row] = None
        if form := self.FORMS.get(term.row):
            return self.fill(form.format(**term.params), *self.operands(term), self.settings(term))
        method = getattr(self, f"on_{term.row}", self.called)
        return method(term, *term.args)

    def fill(
        self, template: str, *parts: Term | Written | str, level: int | None = None
    ) -> Written:
        """`template` with each `<0>` replaced by that part. `<0*>` brackets what is looser than a
        product, and so on with + @ ^, a dot for one symbol, and ! for always. Prose is in 'quotes'.
        """
        pieces = _SLOT.split(template)
        found = [self.notation.literal(pieces[0])]
        for number, need, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            x = parts[int(number)]
            x = self(x) if isinstance(x, Term) else Written(x) if isinstance(x, str) else x
            found.append(x.text if x.level >= _NEEDS[need] else self.notation.fenced(x.text))
            found.append(self.notation.literal(after))
        return Written("".join(found), _level_of(template) if level is None else level)

    def plain(self, setting: Any) -> str:
        """Signs, a number or a tuple of numbers."""
        return self.notation.literal(str(setting).replace("-", "−"))

    def listed(self, *parts: Term | str) -> str:
        return self.plain(", ").join(x if isinstance(x, str) else self(x).text for x in parts)

    def call(self, function: str, *parts: Term | str, below: str = "") -> Written:
        """`function` is its plain name. In mathematics, something may stand `below` that."""
        head = self.notation.word(function)
        head = self.notation.lowered(head, below) if below else head
        return Written(head + self.notation.fenced(self.listed(*parts)))

    def is_inline(self, term: Term, *rows: str) -> bool:
        return term.row in rows and term not in self.lines

    def at(self, whole: str, name: Name) -> str:
        return whole if name.at is None else self.notation.lowered(whole, self.integer(name.at))

    def integer(self, x: int) -> str:
        """An index, which may depend on the turn: 3, t - 1, 2 * t, y[t] or [4, 0, 7][t]."""
        if not isinstance(x, Moving):
            return self.plain(x)
        turn, first, step = self.name(x.clock.name), x.values[0], x.step
        if x.source is not None:
            return self.fill("<0.>[<1>]", x.source, turn).text
        if step is None:
            return self.fill("[<0>][<1>]", self.listed(*map(self.integer, x.values)), turn).text
        moved = "<0>" if abs(step) == 1 else f"{abs(step)}{self.FORMS['times']}<0>"
        if step < 0:
            return self.fill(f"<1> − {moved}", turn, self.integer(first)).text
        shift = f" {'+' if first > 0 else '−'} {abs(first)}" if first else ""
        return self.fill(moved + shift, turn).text

    def subscript(self, key: Key, args: Sequence[Term] = ()) -> str:
        """The arrays of `key` are the last of the `args`."""
        arrays = iter(args[len(args) - sum(part is INDEX_ARRAY for part in key) :])

        def spelled(part: Any) -> str:
            if isinstance(part, slice):
                ends = (part.start, part.stop, *([] if part.step is None else [part.step]))
                return self.plain(":").join("" if x is None else self.integer(x) for x in ends)
            if part is INDEX_ARRAY:
                return self(next(arrays)).text
            return self.integer("…" if part is ... else part)  # type: ignore[arg-type]

        return self.listed(*map(spelled, key)) or self.plain(())

    def settings(self, term: Term) -> str:
        return self.subscript(term.params["key"], term.args) if "key" in term.params else ""

    def summands(self, formula: Term) -> list[Summand]:
        """The terms of a sum, from left to right."""
        found, x = [], formula
        while x.is_a("add", "subtract") and x.dtype.kind == "f":
            if x is not formula and x in self.lines:
                break
            found.append(("+" if x.is_a("add") else "−", x.args[1]))
            x = x.args[0]
        return [("+", x), *reversed(found)]

    def summed(self, parts: Sequence[Summand], *, goes_on: bool = False) -> str:
        """A sum, or a later row of one, which `goes_on` from the row above."""
        forms = [f" {sign} <0@>" for sign, _ in parts]
        if not goes_on:
            forms[0] = "<0+>" if parts[0][0] == "+" else "−<0@>"
        return "".join(self.fill(form, x).text for form, (_, x) in zip(forms, parts, strict=True))

    def wrapped(self, parts: Sequence[Summand], width: int) -> list[list[Summand]]:
        """A sum, cut into rows that fit the page."""
        rows: list[list[Summand]] = []
        room = 0
        for part in parts:
            length = len(self.summed([part], goes_on=bool(rows)))
            if length > room:
                rows.append([])
                room = width
            rows[-1].append(part)
            room -= length
        return rows

    def operands(self, term: Term) -> Sequence[Written]:
        return list(map(self, term.args))

    def on_symbol(self, term: Term, *definition: Term) -> Written:
        name, items = term.name.variable, term.params.get("items")
        if not definition and name.clock is None:
            self.read[name] = self.read.get(name, {}) | items if items else term.data
        return self(*definition) if definition else self.name(term.name)

    def on_number(self, term: Term) -> Written:
        if (x := term.data) < 0:
            return self.fill("−<0@>", term_of(-x))
        form = None if is_round(x) else closed_form(x)
        return self.digits(x) if form is None else self(form)

    def trimmed(self, digits: str) -> str:
        """2 for 2.0, 1e-5 for 1e-05, and 0 for -0."""
        return re.sub(r"^-|\.0$|(?<=e)\+0*|(?<=e-)0+", "", digits)

    def product(self, term: Term, sign: str, left: Written, right: Written) -> Written:
        """Also a quotient on one line. A minus in front needs no brackets."""
        x, y = term.args
        if x.op is NUMBER and self.is_inline(y, "matmul") and sign != " / ":
            return self.fill(f"<0+>{sign}<1@>", left, right, level=min(left.level, MATMUL))
        is_signed = left.level == SUM and x.is_a("number", "negative")
        if is_signed or (left.level == MATMUL and sign == " / "):
            return self.fill(f"<0>{sign}<1^>", left, right, level=left.level)
        return self.fill(f"<0*>{sign}<1^>", left, right, level=PRODUCT)

    def on_divide(self, term: Term, x: Term, y: Term) -> Written:
        return self.product(term, " / ", *self.operands(term))

    def on_transpose(self, term: Term, x: Term) -> Written:
        if list(axes := term.params["axes"]) == sorted(axes):
            return self(x)
        return self.transposed(x) if is_swap(axes) else self.permuted(x, axes)

    def on_matmul(self, term: Term, a: Term, b: Term) -> Written:
        left, right = self.operands(term)
        is_chain = a.is_a("matmul") and left.level == MATMUL
        return self.fill(self.FORMS["by"], left.text if is_chain else left, right)

    def on_affine(self, term: Term, x: Term, weight: Term, *bias: Term) -> Written:
        if x.ndim == 1:
            product = self.spelled(Term(matmul, (weight, x), {}, None))
        else:
            product = self.fill(self.FORMS["by"], x, self.transposed(weight))
        return self.fill("<0> + <1@>", product, *bias) if bias else product

    on_inner = on_affine

    def on_reshape(self, term: Term, x: Term) -> Written:
        """`x[:, None]`, if new axes are all that it makes."""
        key: list[Any] = []
        for size in term.shape:
            kept = len(key) - key.count(None)
            key.append(slice(None) if x.shape[kept : kept + 1] == (size,) else None)
        is_longer = 0 < x.ndim == len(key) - key.count(None) < term.ndim
        if not is_longer or not x.lies_as(term.shape):
            return self.reshaped(term, x)
        key = [..., None] if x.ndim > 1 and key.index(None) == term.ndim - 1 else key
        while len(key) > 3 and key[-1] == slice(None):
            key.pop()
        return self.fill("<0.>[<1>]", x, self.subscript(tuple(key)))

    def on_broadcast_to(self, term: Term, x: Term) -> Written:
        is_reshaped = x.size == term.size and x.shape
        return self.on_reshape(term, x) if is_reshaped else self.repeated(term, x)

    def on_array(self, term: Term) -> Written:
        """An array that is the same whatever the data."""
        x, forms = term.data, self.FORMS
        if x.dtype.kind == "i" and x.size and np.array_equal(x.ravel(), np.arange(x.size)):
            if x.ndim == 1:
                return self.fill(forms["arange"].format(x.size, x.size - 1))
            return self.on_reshape(term, term_of(x.ravel()))
        kind = "" if x.dtype.kind == "f" else f", dtype=np.{x.dtype}"
        for make in (np.eye, np.tri):
            if x.ndim == 2 and np.array_equal(x, make(*x.shape)):
                sizes = ", ".join(map(str, dict.fromkeys(x.shape)))
                return self.fill(forms[make.__name__].format(sizes + kind))
        if 0 < x.size <= _LONGEST_ARRAY and np.isfinite(x).all():
            return self.fill(forms["list"], self.plain(x.tolist()))
        name = self.identifiers.helpers.setdefault(term, Name("k", numbered=True))
        return self(symbol(name, x))

    def on_concatenate(self, term: Term, *parts: Term) -> Written:
        """Zeros on both sides of an array, along one axis after another, are its padding."""
        widths, x = [(0, 0)] * term.ndim, term
        while x.is_a("concatenate") and len(x.args) == 3 and (x is term or x not in self.lines):
            (before, inner, after), axis = x.args, x.params["axis"]
            are_zeros = all(end.unspread.is_number(0) or not end.size for end in (before, after))
            if not are_zeros or inner.dtype != x.dtype or any(widths[axis]):
                break
            widths[axis], x = (before.shape[axis], after.shape[axis]), inner
        return self.on_stack(term, *parts) if x is term else self(PAD(x, widths=tuple(widths)))


def axes_of(term: Term) -> Shape | None:
    """Those along which a reduction runs, or None if it runs along them all."""
    axis = term.params.get("axis")
    axes = None if axis is None else tuple(np.atleast_1d(axis).tolist())
    return None if axes is None or len(axes) == term.args[0].ndim else axes


def shortest(widths: Sequence[tuple[int, int]], own: Sequence[tuple[int, int]]) -> Any:
    """The `widths` of a padding, or the one pair or the one number that stands for its `own`."""
    return widths if len(set(own)) != 1 else own[0] if own[0][0] != own[0][1] else own[0][0]


def turns_of(parts: Sequence[Term]) -> range | None:
    """The turns, if these are what one line of a loop made in each of them."""
    names = [x.name for x in parts if x.is_read and type(x.name.at) is int]
    if len(names) < max(len(parts), 3) or len({x.whole for x in names}) > 1:
        return None
    turns: list[Any] = [x.at for x in names]
    step = 1 if turns[0] < turns[-1] else -1
    found = range(turns[0], turns[-1] + step, step)
    return found if turns == list(found) else None
