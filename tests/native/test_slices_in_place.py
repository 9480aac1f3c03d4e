"""A traced function may change its own plain arrays through slices, as NumPy code does."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import autograd_lite as ag

SQUARES = np.array([[[4.0, 1, 7], [2, 9, 3], [8, 5, 6]], [[0, 3, 2], [7, 1, 4], [6, 9, 5]]])


def stencil(t):
    t[1:] += t[:-1]
    t[:, 0] *= 2
    t[...] -= 1


def through_two_keys(t):
    t[0][1] = 7
    t[::-1][None][0, 0] += 3


def through_a_kept_row(t):
    row = t[1]
    row += 1
    row[0] = 5
    row *= 2


def row_by_row(t):
    for row in t:
        row -= row.max()


def at_a_live_index(t):
    i = np.argmin(t[0])
    t[i][1] = -8
    t[i + 1][1:] += 4


def into_copies(t):
    t[[0, 1]][0] = 9
    np.take(t, np.argmin(t[0]), 0)[0] = 9


def on_a_copy(change):
    def f(x):
        change(t := x.copy())
        return t

    return f


@pytest.mark.parametrize(
    "change",
    [stencil, through_two_keys, through_a_kept_row, row_by_row, at_a_live_index, into_copies],
)
def test_a_write_through_a_slice_reaches_the_array(change, backend):
    f = on_a_copy(change)
    compiled, expected = ag.jit(f, backend=backend), list(map(f, SQUARES))
    assert_equal(list(map(compiled, SQUARES)), expected)
    assert_equal(ag.vmap(f)(SQUARES), expected)


def swap_by_a_view(t):
    i = np.argmin(t[0])
    kept = t[i]
    t[i] = t[2]
    t[2] = kept


def through_a_transpose(t):
    t.T[0] = 1


def from_inside_a_scan(t):
    def step(state, row):
        t[0] = row
        return state, row

    ag.scan(step, 0.0, t)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (on_a_copy(swap_by_a_view), "changed in place since"),
        (on_a_copy(through_a_transpose), r"changed through a view such as \.T"),
        (on_a_copy(from_inside_a_scan), "scan cannot change"),
        (at_a_live_index, "an argument"),
        (stencil, "an argument"),
    ],
)
def test_what_would_differ_from_numpy_is_refused(f, message):
    with pytest.raises(ag.JitError, match=message):
        ag.jit(f)(SQUARES[0].copy())


def test_integers_are_not_rounded_in_place():
    def halved(t):
        t *= 0.5

    with pytest.raises(TypeError, match="int64 cannot be changed in place to float64"):
        ag.jit(on_a_copy(halved))(np.arange(3))
