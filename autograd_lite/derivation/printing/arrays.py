"""How shapes, indices, reductions and windows are written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ops.shapes import INDEX_ARRAY, Key
from ..terms import SYMBOL, Term, unspread
from ..terms.layout import is_swap, without_ones
from ..terms.rows import tiled
from .arithmetic import as_float, transposed
from .writer import MATMUL, TEST, Spelling, Writer, Written, by_helper

_LONGEST_LITERAL = 24


def _plain(w: Writer, setting: Any) -> str:
    """A number, or a tuple of them."""
    return w.notation.literal(str(setting))


def array(w: Writer, term: Term) -> Written:
    """An array that is the same whatever the data."""
    x = term.data
    sizes = ", ".join(map(str, dict.fromkeys(x.shape)))
    if x.dtype.kind == "i" and np.array_equal(x.ravel(), np.arange(x.size)) and x.size:
        counter = w.fill(w.pick(f"np.arange({x.size})", f"0…{x.size - 1}"))
        return counter if x.ndim == 1 else _reshaped(w, counter, (x.size,), x.shape)
    for make, word in ((np.eye, "I"), (np.tri, "tril")):
        if x.ndim == 2 and np.array_equal(x, make(*x.shape)):
            kind = "" if x.dtype.kind == "f" else f", dtype=np.{x.dtype}"
            return w.fill(w.pick(f"np.{make.__name__}({sizes}{kind})", word))
    if 0 < x.size <= _LONGEST_LITERAL and np.isfinite(x).all():
        return w.fill(w.pick(f"np.array({x.tolist()})", str(x.tolist())))
    return w.name(w.glossary.helper(term, "k", x, numbered=True))


def subscript(w: Writer, key: Key, arrays: Sequence[Term]) -> str:
    remaining = iter(arrays)

    def spelled(part: Any) -> str:
        if part is INDEX_ARRAY:
            return w(next(remaining)).text
        if isinstance(part, slice):
            ends = (part.start, part.stop, *([] if part.step is None else [part.step]))
            return _plain(w, ":").join("" if end is None else w.integer(end) for end in ends)
        if part is ...:
            return _plain(w, w.pick("...", "…"))
        return w.integer(part) if isinstance(part, int) else _plain(w, part)

    return w.listed(*map(spelled, key)) or _plain(w, ())


def _as_array(w: Writer, x: Term) -> Written:
    """One number may be a Python float, which has no methods."""
    return w(x) if x.shape or not w.is_code else w.call("np.asarray", x)


def index(w: Writer, term: Term) -> Written:
    x, *arrays = term.args
    template = "<0>[<1>]" if x.op is SYMBOL and not x.args else "<0.>[<1>]"
    return w.fill(template, _as_array(w, x), subscript(w, term.params["key"], arrays))


def part(w: Writer, term: Term) -> Written:
    return w.fill("<0.>[<1>]", *term.args, w.integer(term.params["index"]))


def scatter(w: Writer, term: Term) -> Written:
    if w.is_code:
        return by_helper(w, term)
    x, *arrays = term.args
    w.explain("added at [i] means an array of zeros, to which that is added at the place i.")
    return w.fill("<0@>' added at '[<1>]", x, subscript(w, term.params["key"], arrays), level=TEST)


def assigned(w: Writer, term: Term) -> Written:
    if w.is_code:
        return by_helper(w, term)
    x, value, *arrays = term.args
    place = subscript(w, term.params["key"], arrays)
    return w.fill("<0+>' with '<1+>' at '[<2>]", x, value, place, level=TEST)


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
    if not w.is_code:
        return w.call("reshape", x.text, w.shape(new)) if new else x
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
    if not w.is_code:
        w.explain("repeat copies a number or an array until it fills that shape.")
        return w.call("repeat", x, _plain(w, str(term.shape).replace(",)", ")")))
    if x.is_number(0) and x.dtype.kind == "f":
        return w.call("np.zeros", w.shape(term.shape))
    return w.call("np.full", w.shape(term.shape), as_float(w, x).text)


def transpose(w: Writer, term: Term) -> Written:
    [x], axes = term.args, term.params["axes"]
    if len(axes) < 2:
        return w(x)
    if is_swap(axes):
        return transposed(w, x)
    if w.is_code:
        return w.fill(f"<0.>.transpose{axes}", x)
    return w.call("transpose", x, _plain(w, axes))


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


def padded(w: Writer, x: Term, widths: Sequence[tuple[int, int]]) -> Written:
    w.explain("pad puts so many zeros around an array.")
    own = [pair for pair in widths if w.is_code or any(pair)] or [(0, 0)]
    counts = {count for pair in own for count in pair}
    shown = counts.pop() if len(counts) == 1 else own[0] if len(set(own)) == 1 else tuple(widths)
    return w.call(w.pick("np.pad", "pad"), x, _plain(w, shown))


def joined(w: Writer, term: Term) -> Written:
    inner, widths = _unpadded(w, term)
    if inner is not term:
        return padded(w, inner, widths)
    parts: list[Any] = list(term.args)
    name, axis = term.op.name, term.params["axis"]
    if not w.is_code:
        parts = [parts[0], _plain(w, "…"), parts[-1]] if _turns_of(parts) else parts
        return w.call(name, *parts, below=_axes_below(w, (axis,), 2))
    listed = w.listed(*parts)
    if turns := _turns_of(parts):
        order = "reversed({})" if turns.step < 0 else "{}"
        span = f"range({min(turns)}, {max(turns) + 1})".replace("(0, ", "(")
        whole = w.name(parts[0].name.whole).text
        listed = f"{whole}[{(t := 'k' if whole == 't' else 't')}] for {t} in {order.format(span)}"
    return Written(f"np.{name}([{listed}], axis={axis})")


def _turns_of(parts: Sequence[Term]) -> range | None:
    """The turns, if these are what one line of a loop made in each of them."""
    names = [x.name for x in parts if x.op is SYMBOL and not x.args and type(x.name.at) is int]
    if len(names) < max(len(parts), 3) or len({x.whole for x in names}) > 1:
        return None
    turns: list[Any] = [x.at for x in names]
    step = 1 if turns[0] < turns[-1] else -1
    found = range(turns[0], turns[-1] + step, step)
    return found if turns == list(found) else None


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
    words = f"'{'axis' if len(axes) == 1 else 'axes'} {', '.join(map(str, axes))}'"
    return "" if len(axes) == ndim else _plain(w, words)


def _with_axes(w: Writer, sign: str, term: Term) -> str:
    below = _axes_below(w, _axes(term), term.args[0].ndim)
    return w.notation.lowered(sign, below) if below else sign


def _in_maths(w: Writer, term: Term) -> Written:
    [x] = term.args
    ddof = [_plain(w, f"ddof={term.params['ddof']}")] if term.params.get("ddof") else []
    return w.call(term.op.name, x, *ddof, below=_axes_below(w, _axes(term), x.ndim))


def reduction(w: Writer, term: Term) -> Written:
    if not w.is_code:
        return _in_maths(w, term)
    keywords = ", ".join(_keywords(term))
    return w.fill(f"<0.>.{term.op.name}({keywords})", _as_array(w, term.args[0]))


def total(w: Writer, term: Term) -> Written:
    if w.is_code:
        return reduction(w, term)
    sign = _with_axes(w, _plain(w, "∑" if w.typeset else "Σ"), term)
    return w.fill("<0> <1^>", sign, *term.args, level=MATMUL)


def along(template: str) -> Spelling:
    """A function whose axis must always be given."""

    def spelling(w: Writer, term: Term) -> Written:
        if not w.is_code:
            return _in_maths(w, term)
        keywords = _keywords(term)
        if not keywords or not keywords[0].startswith("axis"):
            keywords.insert(0, "axis=0" if term.args[0].ndim == 1 else "axis=None")
        return w.fill(template, *term.args, ", ".join(keywords))

    return spelling


def norm(w: Writer, term: Term) -> Written:
    [x] = term.args
    if not w.is_code:
        return Written(_with_axes(w, w.notation.fenced(w(x).text, "‖‖"), term))
    function = "vector_norm" if 2 < len(_axes(term)) < x.ndim else "norm"
    return w.call(f"np.linalg.{function}", x, *_keywords(term))


def onehot(w: Writer, term: Term) -> Written:
    [labels] = term.args
    if not w.is_code:
        w.explain("onehot gives each label a row of zeros, with a 1 in the label's place.")
        return w.call("onehot", labels)
    column = ("<0+>", "<0.>[:, None]", "<0.>[..., None]")[min(labels.ndim, 2)]
    return w.fill(f"{column} == np.arange({term.params['count']})", labels, level=TEST)


def einsum(w: Writer, term: Term) -> Written:
    letters = term.params["letters"]
    if w.is_code:
        return w.call("np.einsum", f'"{letters}"', *term.args)
    first = w.fill(f"{letters.replace('->', '→')}; <0>", term.args[0]).text
    return w.call("einsum", first, *term.args[1:])


def correlate(w: Writer, term: Term) -> Written:
    if w.is_code:
        return w.call(w.glossary.function("correlate"), *term.args, f'"{term.params["letters"]}"')
    w.explain("⋆ is a convolution: it slides its right side over its left, and sums the products.")
    return w.fill("<0^> ⋆ <1^>", *term.args, level=MATMUL)


def pool(w: Writer, term: Term) -> Written:
    [x], how, size = term.args, term.params["how"], term.params["size"]
    if w.is_code:
        shape, axes = tiled(x.shape, size)
        return w.fill(f"<0.>.reshape{tuple(shape)}.{how}(axis={axes})", x)
    w.explain(f"{how}pool takes the {'largest number' if how == 'max' else how} of each window.")
    return w.call(f"{how}pool", x)


def upsample(w: Writer, term: Term) -> Written:
    if not w.is_code:
        w.explain("upsample repeats each number over its whole window.")
        return w.call("upsample", *term.args)
    repeats = (f".repeat({n}, axis={axis})" for axis, n in enumerate(term.params["size"]) if n > 1)
    return w.fill(f"<0.>{''.join(repeats)}", *term.args)
