"""Plain NumPy code, differentiated as it stands."""

import contextlib
import functools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

from .calls import CALLS, arguments_for

every_call = pytest.mark.parametrize("text", CALLS)


def with_gradients(f, count):
    gradients = ag.grad(lambda *args: ag.sum(ag.sin(f(*args))), tuple(range(count)))
    return lambda *args: [f(*args), *gradients(*args)]


@every_call
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_and_dtypes_are_numpys_and_nothing_is_shared(text, dtype):
    oracle, arrays = arguments_for(text, dtype, oracle=True)
    leaves = [ag.Tensor(x, requires_grad=True) for x in arrays]
    result, expected = arguments_for(text)[0](*leaves), oracle(*arrays)
    assert (result.shape, result.dtype) == (np.shape(expected), dtype)
    assert_allclose(result.data, expected, 300 * np.finfo(dtype).eps, 10 * np.finfo(dtype).eps)

    result.backward(np.ones(result.shape))
    memory = [result.data, result.grad]
    for leaf, array in zip(leaves, arrays, strict=True):
        assert_array_equal(leaf.data, array)
        assert (leaf.grad.shape, leaf.grad.dtype) == (array.shape, dtype)
        memory += [leaf.data, leaf.grad]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(memory) for b in memory[:i])


@every_call
def test_first_and_second_derivatives_are_central_differences(text):
    """Along a random direction for each argument, in which any wrong element would show."""
    f, arrays = arguments_for(text)

    def scattered(x, seed):
        return np.random.default_rng(seed).uniform(0.5, 1.5, np.shape(x))

    def moved(*steps):
        args = [x + steps[i] * scattered(x, i) for i, x in enumerate(arrays)]
        return [ag.sum(y * scattered(y, 9)) for y in with_gradients(f, len(args))(*args)]

    assert ag.gradcheck(moved, *[0.0] * len(arrays)).max_error < 1e-2


@functools.cache
def eager_results(text, seed):
    f, arrays = arguments_for(text, seed=seed)
    return arrays, with_gradients(f, len(arrays))(*arrays)


@pytest.mark.parametrize("first", range(0, len(CALLS), 12))
def test_compiled_agrees_with_eager_on_new_data(first, backend):
    """A dozen calls share one program, which is quicker to compile."""
    texts = CALLS[first : first + 12]
    functions = [with_gradients(f, len(args)) for f, args in map(arguments_for, texts)]
    compiled = ag.jit(
        lambda calls: [f(*calls[i]) for i, f in enumerate(functions)], backend=backend
    )
    for seed in range(2):
        calls, results = zip(*(eager_results(text, seed) for text in texts), strict=True)
        for text, ours, eager in zip(texts, compiled(calls), results, strict=True):
            for found, expected in zip(ours, eager, strict=True):
                assert_allclose(found, expected, 1e-10, 1e-12, err_msg=text, strict=True)


def test_a_mask_from_the_data_works_eagerly():
    assert_array_equal(ag.grad(lambda x: x[x > 0].sum())(np.array([1.0, -1, 2])), [1, 0, 1])


def test_the_determinant_of_a_singular_matrix_has_its_cofactors_as_gradient():
    assert_allclose(ag.grad(np.linalg.det)(np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]])


def test_a_matrix_with_no_inverse_spoils_only_its_own_place():
    inverses = ag.inv(ag.Tensor([np.zeros((2, 2)), 2 * np.eye(2)])).data
    assert np.isnan(inverses[0]).all() and inverses[1, 0, 0] == 0.5


def test_an_unsupported_function_names_itself_and_the_line():
    x = ag.Tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(TypeError, match=r"(?s)no operation for numpy.poly.*np.poly\(x\)"):
        np.poly(x)
    total = np.zeros(2)
    with pytest.raises(TypeError, match=r"(?s)a = a \+ x.*total \+= x"):
        total += x


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ag.Tensor(np.ones((2, 3))) @ np.ones((2, 3)), "3 columns, but the right has 2"),
        (lambda: ag.Tensor([1, 2]) + np.ones(3), r"\(2,\) and \(3,\)"),
        (lambda: ag.Tensor(["1.5"]), "the text '1.5'"),
        (lambda: ag.Value("1.5"), "the text '1.5'"),
        (lambda: ag.Value(1j), "Complex"),
        (lambda: ag.Tensor([[1], [1, 2]]), "equal length"),
        (lambda: ag.Value([1, 2]), "Use a Tensor"),
        (lambda: ag.einsum("ij,jk", np.ones((2, 3)), np.ones((2, 3))), "axis 'j'"),
        (lambda: np.sum(ag.Tensor([1]), where=True), "'where'. Here it takes a, axis"),
        (lambda: ag.solve(np.ones((2, 3)), np.ones(2)), r"^solve got shape \(2, 3\).*square"),
        (lambda: ag.einsum("ij,jk", np.ones((2, 3))), "describes 2 arrays, not 1"),
        (lambda: ag.einsum("ij->k", np.ones((2, 3))), "'k' which never appeared"),
        (lambda: ag.conv1d(np.ones((2, 5)), np.ones((1, 3, 2))), r"^conv1d.*\(batch, 3, length\)"),
        (lambda: ag.max_pool2d(np.ones((1, 2, 2)), 3), "does not fit.*Add padding"),
        (lambda: np.fliplr(ag.Tensor([1, 2])), "2-d"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


ALIASES = """
np.block([A]); np.linalg.matrix_power(S, 1); np.roll(A, (), ()); np.roll(A, 0); np.diff(A, 0)
A.astype(float, copy=False); np.astype(A, float); A.conj(); np.conj(A); np.tile(A, 1); np.pad(A, 0)
np.concatenate([A]); np.sum(A, ()); np.cumprod(A[:1], 0); np.meshgrid(v)[0]
"""
if np.lib.NumpyVersion(np.__version__) >= "2.1.0":  # NumPy 2.0 itself refuses this
    ALIASES += "np.clip(A, None, None)"


@pytest.mark.parametrize("text", [*CALLS, *map(str.strip, re.split("[;\n]", ALIASES.strip()))])
def test_adding_to_a_result_changes_the_arguments_exactly_where_it_does_in_numpy(text):
    def after(f, args):
        result = f(*args)
        with contextlib.suppress(ValueError):  # it is read-only
            result += 1
        return np.concatenate([np.ravel(np.asarray(x)) for x in args])

    f, arrays = arguments_for(text)
    found = after(f, list(map(ag.Tensor, arrays)))
    assert_array_equal(found, after(*arguments_for(text, oracle=True)))


@pytest.mark.parametrize(
    "text",
    [
        "np.add.at(t, ([0, 0, 2], slice(1, 3)), v[:2])",
        "np.subtract.at(t.T, [1, 1], v[0])",
        "np.add.at(t, (1, 2), 3)",
        "t[1].fill(v[0])",
        "np.copyto(t, v, where=np.eye(3, 4) > 0)",
        "np.putmask(t, np.tri(3, 4), v[:3])",
        "np.put_along_axis(t, np.array([[0], [3], [1]]), v[:3, None], 1)",
        "np.fill_diagonal(t, v[:2])",
        "np.dot(v[:3], t, out=t[0])",
        "np.sum(t * v, axis=0, out=t[1])",
        "t.__iadd__(np.pad(v[None, :2], ((1,), (1,)), constant_values=(0, 0)))",
    ],
)
def test_a_function_that_writes_gives_numpys_array_and_keeps_the_gradients(text):
    def written(a, v):
        t = a * a
        eval(text, {"np": np, "t": t, "v": v})
        return t

    arrays = arguments_for("A * v")[1][::-1]
    assert_allclose(written(*map(ag.Tensor, arrays)).data, written(*arrays))
    assert ag.gradcheck(written, *arrays)
