"""Einstein summation, as a chain of transposes, sums and matrix products."""

import math
import string
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..engine.operands import as_operand, xp
from ..ops.table import shape_of
from .arguments import Dtype, as_scalar, cast, dtype_of, ndim_of
from .indexing import diagonal
from .registry import Misfit, implements

LETTERS = string.ascii_uppercase + string.ascii_lowercase
# A letter, or for an axis under "..." its distance from their end, so that they broadcast.
Label = str | int


class Term(NamedTuple):
    array: Any
    labels: list[Label]

    def arranged(self, *groups: Sequence[Label]) -> Any:
        """The array with one axis for each group of labels. A label that it lacks has size 1."""
        sizes = dict(zip(self.labels, shape_of(self.array), strict=True))
        axes = tuple(self.labels.index(x) for group in groups for x in group if x in sizes)
        shape = tuple(math.prod(sizes.get(x, 1) for x in group) for group in groups)
        array = self.array if list(axes) == sorted(axes) else xp.transpose(self.array, axes=axes)
        return array if shape_of(array) == shape else xp.reshape(array, shape=shape)


def _as_view(*operands: Any, **options: Any) -> Any:
    """NumPy answers with a view if it only has to rearrange one array."""
    subscripts, arrays = _subscripts_and_arrays(operands)
    return np.einsum(subscripts, *arrays) if len(arrays) == 1 else None


@implements(np.einsum, view=_as_view)
def einsum(*operands: Any, dtype: Dtype = None, optimize: Any = False) -> Any:
    """A sum of products over labelled axes: `einsum("ij,jk->ik", a, b)` is `a @ b`.

    Operands are taken in pairs, smallest result first, whatever `optimize` says.
    """
    subscripts, arrays = _subscripts_and_arrays(operands)
    common = np.result_type(dtype or dtype_of(*arrays))
    arrays = [a if dtype_of(a) == common else cast(a, common) for a in arrays]
    terms, output = _parse(subscripts, arrays)
    sizes = _sizes(terms)
    terms = [_simplified(term, sizes) for term in terms]

    def needed(*merged: int) -> set[Label]:
        return set(output).union(*(t.labels for i, t in enumerate(terms) if i not in merged))

    def result_size(pair: tuple[int, int]) -> int:
        kept = needed(*pair) & {*terms[pair[0]].labels, *terms[pair[1]].labels}
        return math.prod(sizes[x] for x in kept)

    terms = [_summed(term, needed(i)) for i, term in enumerate(terms)]
    while len(terms) > 1:
        i, j = min(combinations(range(len(terms)), 2), key=result_size)
        terms[i] = _contracted(terms[i], terms[j], needed(i, j), sizes)
        del terms[j]
    result = xp.transpose(terms[0].array, axes=tuple(map(terms[0].labels.index, output)))
    return as_scalar(result if result.dtype == common else cast(result, common))


def _subscripts_and_arrays(operands: Sequence[Any]) -> tuple[str, list[Any]]:
    if len(operands) < 2:
        raise ValueError('einsum needs subscripts and arrays: einsum("ij,jk->ik", a, b).')
    if isinstance(operands[0], str):
        return operands[0].replace(" ", ""), [as_operand(a) for a in operands[1:]]

    # NumPy's other spelling: einsum(a, [0, 1], b, [1, 2], [0, 2]).
    def spelled(numbers: Sequence[Any]) -> str:
        if any(x is not ... and not 0 <= x < len(LETTERS) for x in numbers):
            raise ValueError(f"einsum numbers its axes from 0 to 51, but got {numbers}.")
        return "".join("..." if x is ... else LETTERS[x] for x in numbers)

    inputs = ",".join(map(spelled, operands[1::2]))
    output = f"->{spelled(operands[-1])}" if len(operands) % 2 else ""
    return inputs + output, [as_operand(a) for a in operands[:-1:2]]


def _labels(text: str, ndim: int) -> list[Label]:
    before, dots, after = text.partition("...")
    hidden = ndim - len(before + after) if dots else 0
    return [*before, *range(hidden, 0, -1), *after]


def _parse(subscripts: str, arrays: list[Any]) -> tuple[list[Term], list[Label]]:
    inputs, arrow, result = subscripts.partition("->")
    if len(texts := inputs.split(",")) != len(arrays):
        raise Misfit(f"{subscripts!r} describes {len(texts)} arrays, not {len(arrays)}.", *arrays)
    np.einsum(subscripts, *(np.zeros((1,) * ndim_of(a)) for a in arrays))  # NumPy checks the rest
    terms = [Term(a, _labels(text, ndim_of(a))) for a, text in zip(arrays, texts, strict=True)]
    counts = Counter(x for term in terms for x in term.labels)
    hidden = sum(isinstance(x, int) for x in counts)
    if not arrow:
        result = "..." + "".join(x for x in LETTERS if counts.get(x) == 1)
    return terms, _labels(result, hidden + len(result.replace("...", "")))


def _sizes(terms: list[Term]) -> dict[Label, int]:
    sizes: dict[Label, int] = {}
    for array, labels in terms:
        own: dict[Label, int] = {}
        for x, size in zip(labels, shape_of(array), strict=True):
            if own.setdefault(x, size) != size or len({1, size, sizes.get(x, 1)}) == 3:
                name = x if isinstance(x, str) else "..."
                advice = f"The axis {name!r} has two sizes. Transpose an array, or relabel it."
                raise Misfit(advice, *(term.array for term in terms))
            if sizes.get(x, 1) == 1:
                sizes[x] = size
    return sizes


def _simplified(term: Term, sizes: dict[Label, int]) -> Term:
    """`term` with each label once, and without the axes of size 1 that would broadcast."""
    array, labels = term
    for x in term.labels:
        while labels.count(x) > 1:
            i = labels.index(x)
            j = labels.index(x, i + 1)
            array = diagonal(array, 0, i, j)
            labels = [*labels[:i], *labels[i + 1 : j], *labels[j + 1 :], x]
    full = [x for x, size in zip(labels, shape_of(array), strict=True) if size == sizes[x]]
    if full != labels:
        array = xp.reshape(array, shape=tuple(sizes[x] for x in full))
    return Term(array, full)


def _summed(term: Term, needed: Collection[Label]) -> Term:
    axes = tuple(i for i, x in enumerate(term.labels) if x not in needed)
    array = xp.sum(term.array, axis=axes, keepdims=False) if axes else term.array
    return Term(array, [x for x in term.labels if x in needed])


def _contracted(a: Term, b: Term, needed: Collection[Label], sizes: dict[Label, int]) -> Term:
    summed = [x for x in a.labels if x not in needed]
    batch = [x for x in a.labels if x in b.labels and x in needed]
    rows = [x for x in a.labels if x not in b.labels]
    columns = [x for x in b.labels if x not in a.labels]
    labels = batch + rows + columns
    if not summed:
        return Term(xp.multiply(*(t.arranged(*([x] for x in labels)) for t in (a, b))), labels)
    stack = [batch] if batch else []
    product = xp.matmul(a.arranged(*stack, rows, summed), b.arranged(*stack, summed, columns))
    return Term(xp.reshape(product, shape=tuple(sizes[x] for x in labels)), labels)
