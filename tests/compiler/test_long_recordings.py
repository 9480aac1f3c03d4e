"""A recording lets go of old arrays, and nothing but its memory shows that."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

SIZE = 2**16  # half a megabyte
X = np.linspace(0.1, 0.9, SIZE)


def much_later(x, steps=40):
    for _ in range(steps):
        x = 0.99 * x + 0.001
    return x


def compiled(f):
    return ag.jit(f, backend="numpy")


def peak_of(f):
    tracemalloc.start()
    try:
        return f(X), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_recording_a_long_loop_takes_less_memory_than_its_eager_gradient():
    f = ag.grad(lambda x: (much_later(x, 60) ** 2).sum())
    (_, eager), (gradient, recording) = peak_of(f), peak_of(compiled(f))
    assert_allclose(gradient, 2 * much_later(X, 60) * 0.99**60)
    assert recording < eager / 2


def test_a_branch_on_captured_numbers_sees_them_long_after_they_were_computed():
    def f(x):
        early = X + 1
        late = much_later(x)
        return late if early.min() > 1 else -late

    assert_allclose(compiled(f)(X.copy()), much_later(X))


def test_a_branch_in_a_scan_sees_them_too():
    def f(x):
        early = X + 1
        late = much_later(x)
        return ag.scan(lambda s, y: (s + y if early.min() > 1 else s - y, s), 0.0, late[:3])[0]

    assert_allclose(compiled(f)(X.copy()), much_later(X)[:3].sum())


def test_a_primitive_is_given_only_true_numbers():
    def root(x):
        assert x.min() > 1
        return np.sqrt(x)

    own_root = ag.primitive(root, lambda g, out, x: g / (2 * out))

    def f(x):
        early = x + 1
        return much_later(x) + own_root(early)

    assert_allclose(compiled(f)(X), much_later(X) + np.sqrt(X + 1))


def test_an_index_computed_from_an_old_array_fails_only_if_it_is_out_of_range():
    def f(x, shift):
        early = x + shift
        return much_later(x)[(early - 10 * SIZE).astype(int)]

    assert_allclose(compiled(f)(X, 10.0 * SIZE), much_later(X)[0])
    with pytest.raises(IndexError):
        compiled(f)(X, 12.0 * SIZE)
