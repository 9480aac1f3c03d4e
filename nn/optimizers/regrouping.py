"""Run an elementwise formula on the pieces on which NumPy is quickest.

Small arrays are joined, since each NumPy call has a fixed cost. Large ones go a block at a time,
since many temporaries of their size miss the cache. The operands are never changed.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# One parameter's (theta, grad, *state), from which a formula makes the new (theta, *state).
Operands = Sequence[Any]
Formula = Callable[..., Sequence[Any]]

SMALL, BLOCK_BYTES = 4096, 120_000

# glibc gives freed memory back to the system, and the next step then faults each page in anew. It
# keeps up to twice the largest block that it has seen freed, though, and this one is never touched.
if sys.platform == "linux":
    np.empty(31 * 2**20, np.uint8)


def lot_of(theta: Any) -> str | None:
    """What parameters must have in common to be joined, or None for one that goes alone."""
    if type(theta) is float:
        return "numbers"
    # An array with no axes is not joined, since its state may be floats.
    return theta.dtype.char if theta.ndim and theta.size <= SMALL else None


def joined(formula: Formula, members: Sequence[Operands]) -> list[Sequence[Any]]:
    """`formula(*operands)` for each of `members`, which are of one lot."""
    if type(members[0][0]) is float:
        columns = formula(*np.array(members).T)
        return np.array(columns, float).T.tolist()  # type: ignore[no-any-return]
    theta, grad, *state = [np.concatenate(kind, None) for kind in zip(*members, strict=True)]
    news = zip(formula(theta, grad, *state), (theta, *state), strict=True)
    # Copies, since no two pieces of state may share memory.
    theta, *state = [np.array(new, old.dtype) for new, old in news]
    results: list[Sequence[Any]] = []
    end = 0
    for operands in members:
        start, end, shape = end, end + operands[0].size, operands[0].shape
        new = [theta[start:end].reshape(shape).copy()]  # users see this one, so it owns its memory
        for array in state:
            new.append(array[start:end].reshape(shape))
        results.append(new)
    return results


def is_large(theta: Any, grad: Any, *state: Any) -> bool:
    # With no state a formula is short, and blocks would save less than they cost.
    return bool(state) and getattr(theta, "nbytes", 0) > BLOCK_BYTES


def in_blocks(formula: Formula, *operands: Any) -> Sequence[Any]:
    theta, _, *state = operands
    results = [np.empty(old.shape, old.dtype) for old in (theta, *state)]
    sources, targets = [x.reshape(-1) for x in operands], [x.reshape(-1) for x in results]
    length = BLOCK_BYTES // theta.itemsize
    for start in range(0, theta.size, length):
        block = slice(start, start + length)
        for target, new in zip(targets, formula(*[x[block] for x in sources]), strict=True):
            target[block] = new
    return results


def is_elementwise(formula: Formula, first_state: Callable[[Any], Sequence[Any]]) -> bool:
    """Whether a trial matrix, with numbers large and small, fares as its elements do alone."""
    theta = np.array([[0.5, -2.0, 30.0], [1e-3, 7.0, -0.1]])
    grad = np.array([[1e-4, 3.0, -0.2], [-1e6, 0.01, 50.0]])
    operands = theta, grad, *first_state(theta)
    if any(np.shape(x) != theta.shape for x in operands):
        return False
    together = np.reshape(formula(*operands), (-1, theta.size))
    alone = [formula(*[x.flat[i : i + 1] for x in operands]) for i in range(theta.size)]
    return np.allclose(together, np.hstack(alone), rtol=1e-6, atol=0, equal_nan=True)
