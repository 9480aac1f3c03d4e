"""Each operation gives under `vmap` what it gives in a loop."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as ag
from autograd_lite.ops import TABLE
from autograd_lite.tracing import trace
from autograd_lite.transforms.batching.batch import looped as fallback
from autograd_lite.transforms.batching.table import rule_for

from ..calls import CALLS, arguments_for
from .loops import assert_as_a_loop, assert_same, looped, subsets

RNG = np.random.default_rng(0)


def samples_for(text, dtype=np.float64, count=3):
    f = arguments_for(text)[0]
    return f, [arguments_for(text, dtype, seed=seed)[1] for seed in range(count)]


def test_every_row_of_the_table_has_a_batching_rule():
    """But for `part`, which is never given a batch: it picks one from a tuple."""
    assert {name for name, op in TABLE.items() if rule_for(op) is fallback} <= {"part", "uniform"}


@pytest.mark.parametrize("text", CALLS)
def test_every_call_has_the_values_and_gradients_of_a_loop_whichever_arguments_are_mapped(text):
    f, samples = samples_for(text)
    for axes, args in subsets(samples):
        assert_as_a_loop(f, axes, args)


@pytest.mark.parametrize("text", CALLS)
def test_every_call_has_its_gradient_for_each_sample_in_float32(text):
    f, samples = samples_for(text, np.float32, 2)
    slope = ag.grad(lambda *xs: ag.sum(ag.sin(f(*xs))))
    for axes, args in subsets(samples):
        assert_same(ag.vmap(slope, axes)(*args), looped(slope, axes)(*args), 2e-3)


@pytest.mark.parametrize("text", CALLS)
def test_every_call_takes_a_batch_of_no_samples(text):
    f, args = arguments_for(text)
    empties = [ag.Tensor(np.zeros((0, *x.shape)), requires_grad=True) for x in args]
    assert ag.vmap(f)(*empties).shape == (0, *np.shape(f(*map(ag.Tensor, args))))


@pytest.mark.parametrize("left", [(3,), (1, 3), (4, 3), (2, 4, 3), (2, 1, 4, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 1), (3, 6), (2, 3, 6)])
def test_products_of_every_rank(left, right):
    for axes, args in subsets([[RNG.normal(size=s) for s in (left, right)] for _ in range(5)]):
        assert_as_a_loop(ag.matmul, axes, args)


@pytest.mark.parametrize("f", [ag.matmul, np.inner, ag.solve, lambda a, b: b @ a])
@pytest.mark.parametrize("shape", [(4,), (4, 4)])
def test_a_matrix_that_all_samples_share_is_used_in_one_product(f, shape):
    steps = trace(ag.vmap(f, (None, 0)), np.eye(4), np.ones((7, *shape))).steps
    [product] = [step for step in steps if step.op.name in ("matmul", "inner", "solve")]
    assert [len(x.shape) for x in product.args] == [2, 2]


# i is one index, j a vector and k a column of them.
KEYS = """
i; -1 - i; j; k; i, i; j, j; k, j; :, i; :, j; ..., k; i, :, j; j, :, 1; 1, :, j; 0, j; :, 0, j
:, j, k; None, j; j, None, j; j, ..., j, j; :, j, ..., j; 1:, ::-1, i; :, i, None, j; True, j
:, [0, 2], i; [0, 1], :, [2, 0]; :, MASK, i; MASK[:3], :, k; GRID, i; ..., None; :, True; 1, :, 2
:, i, False; (); j[:0]
"""
MASK, GRID = np.array([True, False, False, True]), np.eye(3, 4, dtype=bool)


@pytest.fixture(params=[key.strip() for key in KEYS.strip().replace("\n", ";").split(";")])
def key(request):
    return eval(f"lambda i, j, k: np.s_[{request.param}]")


def indexed_samples(*shapes):
    """Arrays of these shapes, and then i, j and k, which hold repeats."""
    return [
        [*(RNG.normal(size=s) for s in shapes), *(RNG.integers(0, 3, s) for s in ((), 2, (6, 1)))]
        for _ in range(3)
    ]


def test_every_form_of_index_with_mapped_indices(key):
    def read(x, *indices):
        return x[key(*indices)]

    for axes, args in subsets(indexed_samples((3, 4, 5))):
        if axes[1] == axes[3]:
            assert_as_a_loop(read, axes, args)
            assert_same(ag.vmap(read, axes)(*args), looped(read, axes)(*args))


def test_the_gradient_of_every_form_of_index_for_each_sample(key):
    slope = ag.grad(lambda x, *indices: ag.sin(x[key(*indices)]).sum())
    for axes, args in subsets(indexed_samples((3, 4, 5))):
        if axes[1] == axes[3]:
            assert_same(ag.vmap(slope, axes)(*args), looped(slope, axes)(*args))


PARTS = [np.s_[...], np.s_[None], 0]


def test_every_form_of_assignment_with_mapped_indices(key):
    room = np.zeros((3, 4, 5))[key(np.int64(0), np.zeros(2, int), np.zeros((6, 1), int))].shape
    shapes = [np.zeros(room)[part].shape if room and room[0] else room for part in PARTS]

    def write(x, value, *indices):
        x = x * 1.0
        x[key(*indices)] = value
        return x

    # Each way to map the arguments has a value of one of the shapes, and these take turns.
    forms = [list(subsets(indexed_samples((3, 4, 5), shape))) for shape in shapes]
    alike = [i for i, (axes, _) in enumerate(forms[0]) if axes[2] == axes[3] == axes[4]]
    for turn, i in enumerate(alike, start=sum(room)):
        axes, args = forms[turn % len(PARTS)][i]
        assert_as_a_loop(write, axes, args)
        assert_same(ag.vmap(write, axes)(*args), looped(write, axes)(*args))


@pytest.mark.parametrize(
    "where", [lambda x: x > 0, lambda x: x[:, 0] > 0, lambda x: np.s_[1:, x[0] > 0]]
)
def test_each_sample_assigns_where_its_own_mask_holds(where):
    def write(x, c):
        y = x * 2
        y[where(x)] = c
        return y

    for axes, args in subsets([[RNG.normal(size=s) for s in ((3, 4), ())] for _ in range(5)]):
        assert_as_a_loop(write, axes, args)
        assert_same(ag.vmap(write, axes)(*args), looped(write, axes)(*args))


def test_mapped_indices_compile(backend):
    def f(x, v, i, j):
        y = ag.zeros((3, 4))
        y[i] = x[:, i, j].sum()
        y[j, 1:] += v
        return y

    samples = [sample[:-1] for sample in indexed_samples((3, 4, 5), (3,))]
    axes, args = next(subsets(samples))
    assert_as_a_loop(f, axes, args, lambda f: ag.jit(f, backend=backend))


def test_an_index_out_of_bounds_in_a_later_sample_raises():
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        ag.vmap(lambda x, i: x[i])(np.eye(3), np.array([0, 1, 3]))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.int64, np.float32])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x + x,
        lambda x: x[0] // 2,
        lambda x: x[0] * 2.5,
        lambda x: x * x[1] + np.float32(1),
        lambda x: (x > 1) & (x[0] == x),
        lambda x: np.where(x[0], x, 1),
        lambda x: np.stack([x[0], x[1]]),
        lambda x: np.concatenate([x, np.ones(1, np.int8)]),
        lambda x: x @ x,
        np.sum,
        np.mean,
        np.cumsum,
        np.argsort,
        lambda x: np.argmax(x[None], keepdims=True),
        np.any,
    ],
)
def test_dtypes_are_those_of_a_loop(f, dtype):
    x = RNG.integers(0, 200, (4, 3)).astype(dtype)
    assert_same(ag.vmap(f)(x), looped(f, [0])(x), 1e-6)


def test_python_numbers_do_not_widen_float32():
    x, w = np.float32([0.1, 0.2]), np.float32([0.1, 3.0])
    assert_same(ag.vmap(lambda x, c: x * c * w, (0, None))(x, 2.0), np.outer(x * 2, w))
    assert_same(ag.vmap(lambda x, c: c, (0, None))(x, 2), np.array([2, 2]))
    # A slope by a float is a Python float for each sample.
    slope = ag.grad(lambda c, x: c * x)
    assert_same(ag.vmap(lambda x: slope(1.0, x) * w)(x), np.outer(x, w))
    assert_array_equal(ag.vmap(lambda x: slope(1.0, x) == w)(np.array([0.1])), [[True, False]])
