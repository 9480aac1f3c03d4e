"""A convolution's gradients as convolutions, and pooling's as a textbook draws it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..engine.operands import xp
from ..functions.networks import conv_margins, per_axis, pool_geometry
from ..ops.reductions import restore_axes
from .shadow import Whole
from .terms.rows import CORRELATE, DILATE, FLIP, MEAN, PAD, POOL, UPSAMPLE
from .terms.tree import Name, Shape, Term, defined, spread
from .textbook import by_winners


class Layout(NamedTuple):
    """A letter for each axis of the input, the filters and the result.

    The filters slide along i and j. Besides, n counts samples, c channels and f filters.
    """

    x: str
    w: str
    out: str

    def slid(self, letters: str) -> Shape:
        return tuple(letters.index(a) for a in "ij" if a in self.w)

    def on_all(self, letters: str, values: Sequence[Any], other: Any) -> tuple[Any, ...]:
        """`values` for the axes i and j, and `other` for the rest."""
        own = dict(zip(self.slid(letters), values, strict=True))
        return tuple(own.get(axis, other) for axis in range(len(letters)))


Geometry = tuple[Layout, Shape, Sequence[tuple[int, int]], Shape]  # stride, margins, dilation


def _dilated(x: Term, steps: Shape) -> Term:
    return x if max(steps) == 1 else DILATE(x, steps=steps)


def _sliced(x: Term, key: Sequence[slice]) -> Any:
    """With no more written than is needed."""
    parts = [
        slice(a.start or None, None if a.stop == n else a.stop, None if a.step == 1 else a.step)
        for a, n in zip(key, x.shape, strict=True)
    ]
    while parts and parts[-1] == slice(None):
        parts.pop()
    return xp.index(x, key=tuple(parts))


def _padded(x: Term, widths: Sequence[tuple[int, int]]) -> Any:
    """A negative width cuts off."""
    cuts = [slice(max(-a, 0), n + min(b, 0)) for (a, b), n in zip(widths, x.shape, strict=True)]
    x, widths = _sliced(x, cuts), tuple((max(a, 0), max(b, 0)) for a, b in widths)
    return PAD(x, widths=widths) if any(map(any, widths)) else x


def convolution(geometry: Geometry, x: Term, w: Term, bias: Term | None = None) -> Whole:
    """A stride is the same as keeping some of the results, so the others get a gradient of zero."""
    layout, stride, margins, dilation = geometry
    of_x, of_w, of_out = layout
    wide = _padded(x.in_floats, layout.on_all(of_x, margins, (0, 0)))
    spaced = _dilated(w.in_floats, layout.on_all(of_w, dilation, 1))
    spans = [spaced.shape[axis] for axis in layout.slid(of_w)]
    every = CORRELATE(wide, spaced, letters=f"{of_x},{of_w}->{of_out}")
    out = _sliced(every, layout.on_all(of_out, [slice(None, None, n) for n in stride], slice(None)))

    def in_place(g: Term) -> Term:
        return _dilated(g, layout.on_all(of_out, stride, 1))

    def by_filters(g: Term, _: Term) -> Any:
        found = CORRELATE(wide, in_place(g), letters=f"{of_x},{of_out}->{of_w}")
        key = [slice(None, span, gap) for span, gap in zip(spans, dilation, strict=True)]
        return _sliced(found, layout.on_all(of_w, key, slice(None)))

    def by_input(g: Term, _: Term) -> Any:
        g = in_place(g)
        axes = zip(layout.slid(of_x), layout.slid(of_out), spans, margins, strict=True)
        widths = [(k - 1 - p, x.shape[i] + p - g.shape[o]) for i, o, k, (p, _) in axes]
        flipped = FLIP(spaced, axis=layout.slid(of_w))
        padded = _padded(g, layout.on_all(of_out, widths, (0, 0)))
        return CORRELATE(padded, flipped, letters=f"{of_out},{of_w}->{of_x}")

    if bias is None:
        return Whole(out, [(x, by_input), (w, by_filters)])
    over = tuple(axis for axis, a in enumerate(of_out) if a != "f" or bias.size == 1)
    by_bias = bias, lambda g, _: xp.reshape(xp.sum(g, axis=over, keepdims=False), shape=bias.shape)
    column = xp.reshape(bias, shape=tuple(bias.size if a == "f" else 1 for a in of_out))
    return Whole(out + column, [(x, by_input), (w, by_filters), by_bias])


def conv(
    x: Term,
    weight: Term,
    bias: Term | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Whole | None:
    slid, batch = "ij"[: weight.ndim - 2], "n" * (x.ndim == weight.ndim)
    stride, dilation = (per_axis("", sizes, len(slid)) for sizes in (stride, dilation))
    margins = conv_margins(padding, weight.shape[2:], stride, dilation)
    layout = Layout(f"{batch}c{slid}", f"fc{slid}", f"{batch}f{slid}")
    return None if groups > 1 else convolution((layout, stride, margins, dilation), x, weight, bias)


def pooling(how: str, axes: Shape, size: Shape, stride: Shape, x: Term) -> Whole:
    """The "max" or the "mean" of each window on these `axes`. Tied winners share the gradient."""
    if size != stride or any(x.shape[axis] % n for axis, n in zip(axes, size, strict=True)):
        return _overlapping(x, how, axes, size, stride)
    tile = tuple(dict(zip(axes, size, strict=True)).get(axis, 1) for axis in range(x.ndim))
    best = POOL(x, how=how, size=tile)

    def rule(g: Term, out: Term) -> Any:
        if how == "mean":
            return UPSAMPLE(g, size=tile) / float(math.prod(size))
        # A recomputed x may differ in its last digit from the one that a stored result came of.
        top = out if x.is_read else best
        wins = defined(Name("wins"), x == UPSAMPLE(top, size=tile))
        ties = defined(Name("ties"), POOL(wins, how="sum", size=tile))
        return UPSAMPLE(g / ties, size=tile) * wins

    return Whole(best, [(x, rule)])


def _overlapping(x: Term, how: str, axes: Shape, size: Shape, stride: Shape) -> Whole:
    order = (*(axis for axis in range(x.ndim) if axis not in axes), *axes)
    back, moved = tuple(map(order.index, range(x.ndim))), xp.transpose(x, axes=order)
    geometry = {"size": size, "stride": stride, "dilation": (1,) * len(size)}
    patches = defined(Name("patches"), xp.windows(moved, **geometry))
    within = tuple(range(x.ndim - len(size), x.ndim))

    def rule(g: Term, out: Term) -> Any:
        g = restore_axes(xp, xp.transpose(g, axes=order), patches, within)
        if how == "mean":
            parts = spread(g / float(math.prod(size)), patches.shape)
        else:
            parts = by_winners(xp.max, g, out, patches, within)
        return xp.transpose(xp.overlap_add(parts, shape=moved.shape, **geometry), axes=back)

    over = {"axis": within, "keepdims": False}
    out = MEAN(patches, **over) if how == "mean" else xp.max(patches, **over)
    return Whole(xp.transpose(out, axes=back), [(x, rule)])


def pool2d(how: str, x: Term, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Any:
    size, stride, margins = pool_geometry(kernel_size, stride, padding)
    is_plain = not any(margins) and max(size) > 1
    return pooling(how, (x.ndim - 2, x.ndim - 1), size, stride, x) if is_plain else None
