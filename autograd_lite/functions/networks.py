"""Convolution, pooling and attention, with PyTorch's arguments and layouts."""

import math
from typing import Any

import numpy as np

from ..engine import as_operand, data_of, is_concrete, numbers_now, xp
from ..errors import warn
from ..ops.table import shape_of
from . import reductions
from .arguments import Ints, as_floats, cast, dtype_of, integers, ndim_of
from .elementwise import where
from .joining import pad
from .registry import Misfit, implements
from .shapes import swapaxes
from .statistics import softmax

Sizes = tuple[int, ...]
Margins = list[tuple[int, int]]  # before and after, for each axis along which a window slides
_AXES = {1: "length", 2: "height, width"}


@implements()
def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Any:
    """Slide the filters (out, in / groups, k) along x, of shape (batch, in, length)."""
    return _convolved(1, x, weight, bias, stride, padding, dilation, groups)


@implements()
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Any:
    """Slide the filters (out, in / groups, kh, kw) over x, of shape (batch, in, height, width)."""
    return _convolved(2, x, weight, bias, stride, padding, dilation, groups)


@implements()
def conv_transpose2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Any:
    """Each pixel of x stamps the filters (in, out / groups, kh, kw). It is `conv2d`'s adjoint."""
    x, weight = as_floats(x), as_floats(weight)
    _check_filters(2, x, weight, groups, transposed=True)
    stride, margins, extra, dilation = transposed_geometry(
        stride, padding, output_padding, dilation
    )
    batch, places, size = x.shape[:-3], x.shape[-2:], weight.shape[2:]
    axes = zip(places, size, stride, dilation, strict=True)
    whole = [(n - 1) * step + (k - 1) * gap + 1 for n, k, step, gap in axes]
    ends = [n + more - margin for n, more, margin in zip(whole, extra, margins, strict=True)]
    if not all(places) or any(end <= margin for end, margin in zip(ends, margins, strict=True)):
        raise Misfit(f"Here padding crops the output, and {margins} leaves nothing. Take less.", x)
    sets, share = (groups,) * (groups > 1), weight.shape[0] // groups
    rows = swapaxes(xp.reshape(weight, shape=(*sets, share, math.prod(weight.shape[1:]))), -1, -2)
    stamps = xp.matmul(rows, xp.reshape(x, shape=(*batch, *sets, share, math.prod(places))))
    lead = (*batch, groups * weight.shape[1])
    stamps = xp.reshape(stamps, shape=(*lead, *size, *places))
    out = xp.overlap_add(stamps, shape=(*lead, *whole), size=size, stride=stride, dilation=dilation)
    beyond = [(0, max(end - n, 0)) for end, n in zip(ends, whole, strict=True)]
    if any(map(any, beyond)):
        out = pad(out, [(0, 0)] * len(lead) + beyond)
    if any(margins):
        out = xp.copy(out[(..., *map(slice, margins, ends))])
    return _with_bias(2, out, bias)


@implements()
def max_pool2d(x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> Any:
    """The largest number in each window. Tied winners share the gradient, as they do in `max`."""
    windows = _pools(x, kernel_size, stride, padding, -math.inf)
    return reductions.max(windows, (-4, -3))


@implements()
def avg_pool2d(x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> Any:
    """The mean of each window, in which padding counts as zeros."""
    return reductions.mean(_pools(x, kernel_size, stride, padding, 0.0), (-4, -3))


@implements()
def scaled_dot_product_attention(
    q: Any, k: Any, v: Any, attn_mask: Any = None, is_causal: bool = False
) -> Any:
    """softmax(q kᵀ / √width) v, for shapes (..., queries, width) and (..., keys, width).

    A boolean `attn_mask` is True where a query may look, and one of floats is added to the scores.
    With `is_causal`, query i sees keys 0…i. A query that may look nowhere gets zeros. A hidden key
    or value has no part, even if it is NaN or ∞.
    """
    q, k, v = map(as_floats, (q, k, v))
    if (
        min(map(ndim_of, (q, k, v))) < 2
        or (q.shape[-1], v.shape[-2]) != (k.shape[-1], k.shape[-2])
        or _common_shape(*(x.shape[:-2] for x in (q, k, v))) is None
    ):
        takes = "q (..., queries, width), k (..., keys, width) and v (..., keys, any)"
        raise Misfit(f"It takes {takes}. Reshape them.", q, k, v)
    mask = None if attn_mask is None else checked_mask("attn_mask", attn_mask, "may")
    return attended(q, k, v, mask, is_causal)[0]


@np.errstate(invalid="ignore")
def attended(
    q: Any, k: Any, v: Any, mask: Any, is_causal: bool, dropout: Any = None
) -> tuple[Any, Any]:
    """Each query's mixture of the values, and its weights, after a function `dropout`."""
    marks = None
    if (mask is not None or np.any(is_causal)) and not (_is_finite(k) and _is_finite(v)):
        # A weight of 0 would not hide a NaN. It moves to the scores, where the mask can.
        zeros = [data_of(x) * 0.0 for x in (k, v)]
        k, v = xp.blanked(zeros[0] == 0, k), xp.blanked(zeros[1] == 0, v)
        zeros = [zeros[0] + zeros[1]] if k.shape == v.shape else zeros
        sums = [reductions.sum(x, -1, keepdims=True) for x in zeros]
        marks = swapaxes(sum(sums[1:], sums[0]), -1, -2)
    weights = _attention_weights(q, k, mask, is_causal, marks)
    weights = weights if dropout is None else dropout(weights)
    return xp.matmul(weights, v), weights


def _is_finite(x: Any) -> bool:
    return is_concrete(numbers := data_of(x)) and bool(np.isfinite(numbers).all())


def _attention_weights(q: Any, k: Any, mask: Any, is_causal: bool, marks: Any = None) -> Any:
    """How much each query attends to each key. `marks` are added to each query's scores."""
    if not isinstance(is_causal, bool | np.bool_):
        raise TypeError(
            f"is_causal must be True or False, but is {is_causal!r}. There is no dropout_p: use "
            "nn.MultiheadAttention, whose dropout has a seed and a mode."
        )
    scores = xp.matmul(q * (1 / math.sqrt(q.shape[-1])), swapaxes(k, -1, -2))
    scores = scores if marks is None else scores + marks
    earlier = np.tri(*scores.shape[-2:], dtype=np.bool_) if is_causal else True
    if mask is None:
        return softmax(where(earlier, scores, -math.inf) if is_causal else scores)
    if _common_shape(shape_of(mask), scores.shape) != scores.shape:
        raise ValueError(
            f"Attention got an attn_mask of shape {shape_of(mask)}, which does not broadcast to "
            f"that of the scores, {scores.shape}. Give it a row a query, and a column a key."
        )
    if dtype_of(mask).kind == "f":
        scores, mask = scores + cast(mask, scores.dtype), data_of(mask) != -math.inf
    allowed = xp.logical_and(np.atleast_1d(mask), earlier)
    sees_any = xp.any(allowed, axis=(allowed.ndim - 1,), keepdims=True)
    # A row of −∞ alone would give 0/0.
    hidden = cast(where(sees_any, -math.inf, 0.0), scores.dtype)
    return softmax(where(allowed, scores, hidden)) * cast(sees_any, scores.dtype)


def checked_mask(name: str, mask: Any, may: str) -> Any:
    """`mask` as an operand. It is True where a query "may" or "may not" look."""
    mask = as_operand(mask)
    if dtype_of(mask).kind not in "bf":
        raise TypeError(
            f"{name} must hold booleans, or floats to add to the scores, but holds "
            f"{dtype_of(mask)}. Pass mask.astype(bool)."
        )
    if dtype_of(mask).kind == "f" and not getattr(mask, "requires_grad", False):
        numbers = numbers_now(data_of(mask))
        if 0 < np.count_nonzero(numbers == 1) == np.count_nonzero(numbers):
            warn(
                f"{name} holds the floats 0 and 1, which are added to the scores and hide nothing. "
                f"Pass booleans, such as mask == 1, that are True where a query {may} look."
            )
    return mask


def _common_shape(*shapes: Sizes) -> Sizes | None:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


def per_axis(name: str, sizes: Any, count: int, *, least: int = 1) -> Sizes:
    """An argument such as `stride`, with an entry for each of `count` axes."""
    problem = (
        f"{name} must be a whole number from {least} up, or {count} of them, but is {sizes!r}."
    )
    try:
        found = integers(sizes)
    except TypeError:
        raise TypeError(problem) from None
    if len(found) not in (1, count) or min(found) < least:
        raise ValueError(problem)
    return found * (count // len(found))


def conv_margins(padding: Ints | str, size: Sizes, stride: Sizes, dilation: Sizes) -> Margins:
    if not isinstance(padding, str):
        return [(n, n) for n in per_axis("padding", padding, len(size), least=0)]
    if padding == "valid":
        return [(0, 0)] * len(size)
    if padding != "same" or max(stride) > 1:
        raise ValueError(
            f"padding must be numbers, 'valid', or 'same' with a stride of 1, but is {padding!r} "
            f"with a stride of {stride}."
        )
    totals = [(k - 1) * gap for k, gap in zip(size, dilation, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


def transposed_geometry(stride: Ints, padding: Ints, extra: Ints, dilation: Ints) -> list[Sizes]:
    steps, gaps = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
    more = per_axis("output_padding", extra, 2, least=0)
    if any(n >= max(step, gap) for n, step, gap in zip(more, steps, gaps, strict=True)):
        raise ValueError(
            f"output_padding must be below the stride {steps} or the dilation, but is {extra}."
        )
    return [steps, per_axis("padding", padding, 2, least=0), more, gaps]


def pool_geometry(kernel_size: Ints, stride: Ints | None, padding: Ints) -> tuple[Sizes, ...]:
    size = per_axis("kernel_size", kernel_size, 2)
    margins = per_axis("padding", padding, 2, least=0)
    if any(2 * n > k for n, k in zip(margins, size, strict=True)):
        raise ValueError(f"padding must be at most half of kernel_size {size}, but is {padding}.")
    return size, size if stride is None else per_axis("stride", stride, 2), margins


def _pools(x: Any, kernel_size: Ints, stride: Ints | None, padding: Ints, fill: float) -> Any:
    x, (size, stride, margins) = as_floats(x), pool_geometry(kernel_size, stride, padding)
    if ndim_of(x) not in (3, 4):
        raise Misfit("It takes shape (batch, channels, height, width). Reshape it.", x)
    return _windows(x, size, stride, (1, 1), [(n, n) for n in margins], fill)


def _convolved(
    count: int,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Any:
    x, weight = as_floats(x), as_floats(weight)
    _check_filters(count, x, weight, groups)
    filters, size = weight.shape[0], weight.shape[2:]
    stride, dilation = per_axis("stride", stride, count), per_axis("dilation", dilation, count)
    margins = conv_margins(padding, size, stride, dilation)
    windows = _windows(x, size, stride, dilation, margins, 0.0)

    # With each filter as a row and each window as a column, the rest is a product for each group.
    batch, places = x.shape[: -count - 1], windows.shape[-count:]
    length, sets = math.prod(weight.shape[1:]), (groups,) * (groups > 1)
    rows = xp.reshape(weight, shape=(*sets, filters // groups, length))
    columns = xp.reshape(windows, shape=(*batch, *sets, length, math.prod(places)))
    out = xp.reshape(xp.matmul(rows, columns), shape=(*batch, filters, *places))
    return _with_bias(count, out, bias)


def _with_bias(count: int, out: Any, bias: Any) -> Any:
    if bias is None:
        return out
    filters = out.shape[-count - 1]
    if shape_of(bias := as_operand(bias)) != (filters,):
        raise Misfit(f"That bias needs one number for each output channel: {(filters,)}.", bias)
    return out + xp.reshape(bias, shape=(filters, *[1] * count))


def _check_filters(count: int, x: Any, weight: Any, groups: int, transposed: bool = False) -> None:
    if ndim_of(weight) != count + 2:
        takes = f"({'in, out' if transposed else 'out, in'}, {_AXES[count]})"
        raise Misfit(f"It takes a weight of shape {takes}. Reshape it.", x, weight)
    if len(weight) % per_axis("groups", groups, 1)[0]:
        raise Misfit(f"Choose groups that divide the weight's first size, not {groups}.", x, weight)
    given, channels = shape_of(x), len(weight) if transposed else weight.shape[1] * groups
    if len(given) in (count + 1, count + 2) and given[-count - 1] == channels:
        return
    fix = "Reshape the input, or change the number of channels."
    if len(given) == count + 2 and given[-1] == channels:
        fix = "Put the channels second: np.moveaxis(x, -1, 1)."
    elif len(given) == count + 1 and channels == 1:
        fix = "Add the axis of channels: x[:, None]."
    raise Misfit(f"That weight takes shape (batch, {channels}, {_AXES[count]}). {fix}", x, weight)


def _windows(
    x: Any, size: Sizes, stride: Sizes, dilation: Sizes, margins: Margins, fill: float
) -> Any:
    """Shape (..., *size, *positions)."""
    if any(map(any, margins)):
        x = pad(x, [(0, 0)] * (x.ndim - len(size)) + margins, constant_values=fill)
    return xp.windows(x, size=size, stride=stride, dilation=dilation)
