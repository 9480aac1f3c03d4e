"""`autograd_lite.numpy` runs a NumPy program as NumPy does, and keeps its gradients."""

import io
import pickle

import numpy
import pytest

import autograd_lite as ag
import autograd_lite.numpy as np

# Each is run with both modules, on a = np.array([[3.0, 1.0, 2.0], [0.5, 4.0, 1.0]]).
PLAIN = [
    "a @ a.T + np.eye(2) * 2",
    "numpy.ones((2, 2)).dot(a), 2 ** a, -a, abs(a), a > 1, 1.0 in a",
    "p = numpy.ones(3); p += a[0]; p[:2] = a[:, 0]; p",
    "np.unique(a, return_counts=True), np.histogram(a), np.fft.rfft(a), a * 1j",
    "a[0, 0], a.sum(), a.mean(0), a.argsort(), a.round(), a.astype(int), a.tolist(), a.nbytes",
    "a.sort(); a",
    "a[0].fill(7); a.T[2] = 5; a.reshape(-1)[3] += 1; a.flat[::2] = 0; a",
    "np.add.at(a, [0, 0], 1); np.multiply(a, a, out=a); np.fill_diagonal(a, 9); a",
    "b = np.asarray(a); b[0] = 0; c = np.array(a); c[1] = 0; a",
    "p = numpy.ones(2); np.asarray(p)[0] = 3; p",
    "np.random.default_rng(0).shuffle(a.T); np.random.seed(1); np.random.shuffle(a); a",
    "str(a), repr(a[0]), f'{a[0, 0]:.1f}', isinstance(a, np.ndarray), isinstance(3, np.ndarray)",
    "f = io.BytesIO(); np.save(f, a); f.seek(0); np.load(f), pickle.loads(pickle.dumps(a))",
    "np.zeros(2, int), np.full(2, True), np.ones_like([1, 2]), np.array(['a']), np.zeros(2, 'f4')",
    "np.r_[a[0], 1:3], np.c_[a, np.ones(2)], np.array([a[0], a[1]]), np.zeros_like(a, int)",
    "[float(x) for row in a for x in row], a[a > 1], np.linalg.solve(a[:, :2], a[:, 2])",
    "np.full_like(a, 2, shape=2), np.array(a, ndmin=3), np.zeros(()) + 1, np.identity(2)",
]


def result_of(program, module):
    names = {"np": module, "numpy": numpy, "io": io, "pickle": pickle}
    names["a"] = module.array([[3.0, 1.0, 2.0], [0.5, 4.0, 1.0]])
    statements, _, last = program.rpartition("; ")
    exec(statements, names)
    return eval(last, names)


def assert_same(ours, numpys):
    if isinstance(numpys, tuple):
        for pair in zip(ours, numpys, strict=True):
            assert_same(*pair)
        return
    is_floats = isinstance(numpys, numpy.ndarray) and numpys.dtype.kind == "f"
    assert is_floats or type(ours) is type(numpys)
    numpy.testing.assert_array_equal(numpy.asarray(ours), numpy.asarray(numpys), strict=True)


@pytest.mark.parametrize("program", PLAIN)
def test_with_no_gradient_the_results_are_numpys(program):
    assert_same(result_of(program, np), result_of(program, numpy))


def filled(np, x):
    a, b = 2 * np.eye(3), np.zeros((2, 3))
    a[0, 1:] = x[:2]
    row = b[1]
    row += a.dot(x)
    np.add.at(b, (0, [1, 1]), x[1:] ** 2)
    c = np.empty_like(x)
    c[:] = np.full(3, x[0]) * np.array([x[1], 1.0, x[2]])
    d = np.c_[np.r_[c, 0:1, x[0]], np.ones(5)]
    assert isinstance(x, np.ndarray)
    return np.sum(np.sin(b)) + np.sum(np.asarray(d).T.dot(d)) + np.array([[1.0, 2, 3]]).dot(x)[0]


@pytest.mark.parametrize("way", ["backward", "grad", "jit", "vmap"])
def test_what_is_written_into_an_array_keeps_its_gradient(way):
    x, slope = numpy.array([0.3, -0.7, 1.1]), ag.grad(lambda x: filled(np, x))
    if way == "backward":
        filled(np, leaf := ag.Tensor(x, requires_grad=True)).backward()
        got = leaf.grad
    else:
        got = {"grad": slope, "jit": ag.jit(slope), "vmap": lambda x: ag.vmap(slope)(x[None])[0]}[
            way
        ](x)
    steps = 1e-6 * numpy.eye(3)
    expected = [(filled(numpy, x + h) - filled(numpy, x - h)) / 2e-6 for h in steps]
    numpy.testing.assert_allclose(numpy.asarray(got), expected, rtol=1e-7)


def test_gradient_descent_runs_on_its_arrays():
    X, y, w = np.array([[1.0, 0.0], [1.0, 1.0]]), np.array([1.0, 3.0]), np.zeros(2)
    for step in (ag.grad, lambda f: ag.jit(ag.grad(f))):
        slope = step(lambda w: np.sum((X.dot(w) - y) ** 2))
        for _ in range(100):
            w -= 0.3 * slope(w)
    assert str(w.round(4)) == "[1. 2.]"


def test_a_gradient_is_never_dropped_in_silence():
    a = np.zeros(2)
    a[0] = ag.Value(1.0)
    for use in (numpy.asarray, numpy.ones(2).dot, np.unique, lambda a: a.tobytes()):
        with pytest.raises((TypeError, AttributeError)):
            use(a)


def test_submodules_are_numpys():
    from autograd_lite.numpy.lib.stride_tricks import sliding_window_view
    from autograd_lite.numpy.linalg import norm

    from autograd_lite.numpy.random import default_rng

    assert norm is numpy.linalg.norm and np.sin is numpy.sin and np.__version__ == numpy.__version__
    assert sliding_window_view is numpy.lib.stride_tricks.sliding_window_view
    assert default_rng(1).random() == numpy.random.default_rng(1).random()
    assert set(np.__all__) == set(numpy.__all__)


def test_other_libraries_take_its_arrays():
    optimize, pandas = pytest.importorskip("scipy.optimize"), pytest.importorskip("pandas")
    figure, a = pytest.importorskip("matplotlib.figure").Figure(), np.array([1.0, 3.0])
    assert figure.subplots().plot(a, 2 * a)[0].get_xydata().tolist() == [[1, 2], [3, 6]]
    assert pandas.DataFrame({"a": a}).a.tolist() == [1, 3] and pandas.Series(a).dtype == float
    f = ag.value_and_grad(lambda x: np.sum((x - a) ** 2))
    assert numpy.allclose(optimize.minimize(f, np.zeros(2), jac=True).x, [1, 3])
