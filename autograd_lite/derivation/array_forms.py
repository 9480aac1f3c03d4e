"""How shapes, indices and reductions are written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.shapes import INDEX_ARRAY, Key
from .arithmetic_forms import as_float, transposed
from .layout import is_swap, without_ones
from .terms import Term, unspread
from .writing import CODE, LATEX, MATMUL, TEST, TEXT, Spelling, Writer, Written, by_helper

_LONGEST_LITERAL = 24


def array(w: Writer, term: Term) -> Written:
    """An array that is the same whatever the data."""
    x = term.data
    sizes = ", ".join(map(str, dict.fromkeys(x.shape)))
    if x.dtype.kind == "i" and np.array_equal(x.ravel(), np.arange(x.size)) and x.size:
        counter = Written(
            w.pick("np.arange({})", "0…{}", r"0{{\ldots}}{}").format(x.size - (w.notation != CODE))
        )
        return counter if x.ndim == 1 else _reshaped(w, counter, (x.size,), x.shape)
    for make, word in ((np.eye, "I"), (np.tri, "tril")):
        if x.ndim == 2 and np.array_equal(x, make(*x.shape)):
            kind = "" if x.dtype.kind == "f" else f", dtype=np.{x.dtype}"
            return Written(
                f"np.{make.__name__}({sizes}{kind})" if w.notation == CODE else w.word(word)
            )
    if 0 < x.size <= _LONGEST_LITERAL and np.isfinite(x).all():
        return Written(f"np.array({x.tolist()})" if w.notation == CODE else w.word(str(x.tolist())))
    return w.name(w.glossary.helper(term, "k", x, numbered=True))


def subscript(w: Writer, key: Key, arrays: Sequence[Term]) -> str:
    remaining = iter(arrays)

    def spelled(part: Any) -> str:
        if part is INDEX_ARRAY:
            return w(next(remaining)).text
        if isinstance(part, slice):
            ends = (part.start, part.stop, *([] if part.step is None else [part.step]))
            return w.pick(":", ":", "{:}").join("" if end is None else str(end) for end in ends)
        if part is ...:
            return w.pick("...", "…", r"\ldots")
        return str(part) if type(part) is int else w.word(str(part))

    return ", ".join(map(spelled, key)) or "()"


def _as_array(w: Writer, x: Term) -> Written:
    """One number may be a Python float, which has no methods."""
    return w(x) if x.shape or w.notation != CODE else w.call("np.asarray", x)


def index(w: Writer, term: Term) -> Written:
    x, *arrays = term.args
    return w.fill("<0.>[<1>]", _as_array(w, x), subscript(w, term.params["key"], arrays))


def part(w: Writer, term: Term) -> Written:
    return w.fill("<0.>[<1>]", *term.args, str(term.params["index"]))


def scatter(w: Writer, term: Term) -> Written:
    if w.notation == CODE:
        return by_helper(w, term)
    x, *arrays = term.args
    template = w.pick("", "<0@> added at [<1>]", r"<0@> \text{ added at } [<1>]")
    return w.fill(template, x, subscript(w, term.params["key"], arrays), level=TEST)


def assigned(w: Writer, term: Term) -> Written:
    if w.notation == CODE:
        return by_helper(w, term)
    x, value, *arrays = term.args
    latex = r"<0+> \text{ with } <1+> \text{ at } [<2>]"
    place = subscript(w, term.params["key"], arrays)
    return w.fill(w.pick("", "<0+> with <1+> at [<2>]", latex), x, value, place, level=TEST)


def _reshaped(w: Writer, x: Written, old: tuple[int, ...], new: tuple[int, ...]) -> Written:
    if old and len(new) > len(old) and without_ones(new) == without_ones(old):
        key: list[Any] = []
        for size in new:
            kept = len(key) - key.count(None)
            key.append(slice(None) if old[kept : kept + 1] == (size,) else None)
        if len(key) - key.count(None) == len(old):
            key = [..., None] if len(old) > 1 and key.index(None) == len(new) - 1 else key
            while len(key) > 3 and key[-1] == slice(None):
                key.pop()
            return w.fill("<0.>[<1>]", x, subscript(w, tuple(key), ()))
    if w.notation != CODE:
        return w.call(w.word("reshape"), x.text, str(new)) if new else x
    if not old:
        return w.call("np.reshape", x.text, w.shape(new))
    sizes = w.shape(new)
    return w.fill("<0.>.reshape(<1>)", x, sizes.strip("(,)")) if new else w.fill("<0.>.item()", x)


def reshape(w: Writer, term: Term) -> Written:
    return _reshaped(w, w(term.args[0]), term.args[0].shape, term.shape)


def broadcast_to(w: Writer, term: Term) -> Written:
    [x] = term.args
    if x.size == term.size and x.shape:
        return reshape(w, term)
    if w.notation != CODE:
        return w.call(w.word("repeat"), x, str(term.shape))
    if x.is_number(0) and x.dtype.kind == "f":
        return w.call("np.zeros", w.shape(term.shape))
    return w.call("np.full", w.shape(term.shape), as_float(w, x).text)


def transpose(w: Writer, term: Term) -> Written:
    [x], axes = term.args, term.params["axes"]
    if len(axes) < 2:
        return w(x)
    if is_swap(axes):
        return transposed(w, x)
    if w.notation == CODE:
        return w.fill(f"<0.>.transpose{axes}", x)
    return w.call(w.word("transpose"), x, str(axes))


def _unpadded(w: Writer, term: Term) -> tuple[Term, list[tuple[int, int]]]:
    """What lies within the zeros of `term`, and how many there are at each end of each axis."""
    widths, x = [(0, 0)] * term.ndim, term
    while x.is_a("concatenate") and len(x.args) == 3 and (x is term or x not in w.glossary.lines):
        (before, inner, after), axis = x.args, x.params["axis"]
        are_zeros = all(unspread(end).is_number(0) or not end.size for end in (before, after))
        if not are_zeros or inner.dtype != x.dtype or any(widths[axis]):
            break
        widths[axis], x = (before.shape[axis], after.shape[axis]), inner
    return x, widths


def joined(w: Writer, term: Term) -> Written:
    inner, widths = _unpadded(w, term)
    if inner is not term:
        return w.call("np.pad" if w.notation == CODE else w.word("pad"), inner, str(tuple(widths)))
    parts, name, axis = ", ".join(w(x).text for x in term.args), term.op.name, term.params["axis"]
    if w.notation == CODE:
        return Written(f"np.{name}([{parts}], axis={axis})")
    return w.call(w.word(name) + _axes_below(w, (axis,), 2), parts)


def _axes(term: Term) -> tuple[int, ...]:
    axis = term.params["axis"]
    return tuple(range(term.args[0].ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())


def _keywords(term: Term) -> list[str]:
    axes = _axes(term)
    is_all = len(axes) == term.args[0].ndim
    found = [] if is_all else [f"axis={axes[0] if len(axes) == 1 else axes}"]
    return found + [
        f"{key}={term.params[key]}" for key in ("ddof", "keepdims") if term.params.get(key)
    ]


def _axes_below(w: Writer, axes: tuple[int, ...], ndim: int) -> str:
    if len(axes) == ndim:
        return ""
    words = f"{'axis' if len(axes) == 1 else 'axes'} {', '.join(map(str, axes))}"
    return f"[{words}]" if w.notation == TEXT else rf"_{{\text{{{words}}}}}"


def _in_maths(w: Writer, term: Term) -> Written:
    [x] = term.args
    ddof = [w.word(f"ddof={term.params['ddof']}")] if term.params.get("ddof") else []
    return w.call(w.word(term.op.name) + _axes_below(w, _axes(term), x.ndim), x, *ddof)


def reduction(w: Writer, term: Term) -> Written:
    if w.notation != CODE:
        return _in_maths(w, term)
    keywords = ", ".join(_keywords(term))
    return w.fill(f"<0.>.{term.op.name}({keywords})", _as_array(w, term.args[0]))


def total(w: Writer, term: Term) -> Written:
    if w.notation == CODE:
        return reduction(w, term)
    [x] = term.args
    sign = (r"\sum" if w.notation == LATEX else "Σ") + _axes_below(w, _axes(term), x.ndim)
    return w.fill(f"{sign} <0^>", x, level=MATMUL)


def along(template: str) -> Spelling:
    """A function whose axis must always be given."""

    def spelling(w: Writer, term: Term) -> Written:
        if w.notation != CODE:
            return _in_maths(w, term)
        keywords = _keywords(term)
        if not keywords or not keywords[0].startswith("axis"):
            keywords.insert(0, "axis=0" if term.args[0].ndim == 1 else "axis=None")
        return w.fill(template, *term.args, ", ".join(keywords))

    return spelling


def norm(w: Writer, term: Term) -> Written:
    [x], axes = term.args, _axes(term)
    if w.notation == CODE:
        return w.call(
            "np.linalg.vector_norm" if 2 < len(axes) < x.ndim else "np.linalg.norm",
            x,
            *_keywords(term),
        )
    return w.fill(w.pick("", "‖<0>‖", r"\lVert <0>\rVert ") + _axes_below(w, axes, x.ndim), x)


def onehot(w: Writer, term: Term) -> Written:
    [labels] = term.args
    if w.notation != CODE:
        return w.call(w.word("onehot"), labels)
    column = ("<0+>", "<0.>[:, None]", "<0.>[..., None]")[min(labels.ndim, 2)]
    return w.fill(f"{column} == np.arange({term.params['count']})", labels, level=TEST)


def einsum(w: Writer, term: Term) -> Written:
    letters = term.params["letters"]
    if w.notation == CODE:
        return w.call("np.einsum", f'"{letters}"', *term.args)
    letters = letters.replace("->", w.pick("", "→", r" \to "))
    return w.call(w.word("einsum"), f"{letters}; {w(term.args[0]).text}", *term.args[1:])
