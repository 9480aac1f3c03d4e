"""A write into an array from `.data` takes effect, and never spoils a gradient in silence."""

import random
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

from ..graphs import tracked


@pytest.mark.parametrize("is_taken_early", [False, True])
@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_graph_from_before_a_write_refuses_and_a_later_one_sees_it(is_taken_early, is_tracked):
    w, x = tracked([1.0, 1.0]), ag.Tensor([1.0, 2.0], requires_grad=is_tracked, label="x")
    early = x.data[:1] if is_taken_early else None
    old = (w * x).sum()
    (x.data if early is None else early)[0] = 10
    new = (w * x).sum()
    with pytest.raises(RuntimeError, match=r"'x' was changed after multiply.*\.data"):
        old.backward()
    new.backward()
    assert w.grad.tolist() == [10, 2]


def test_a_result_whose_array_was_overwritten_refuses():
    y = ag.exp(tracked([0.0, 1.0]))
    p = y.data
    p /= p.sum()
    del p
    with pytest.raises(RuntimeError, match=r"after exp made it.*\.copy\(\)"):
        y.sum().backward()


def test_reading_spoils_nothing():
    w = tracked([1.0, np.nan])
    held, y = w.data, w * w
    assert y.data[0] == held[0] == 1
    y[0].backward()
    assert w.grad.tolist() == [2, 0]


def test_any_order_of_reads_writes_and_sweeps_gives_the_original_gradient_or_refuses():
    swept = 0
    for seed in range(300):
        rng, w, numbers = random.Random(seed), tracked([1.0, 2.0, 3.0]), np.array([1.0, 2.0, 3.0])
        held, view, graphs = None, w[::-1], []
        for i in range(12):
            move = rng.randrange(6)
            if move == 0:
                held = rng.choice([None, w.data, w.data[:]])
            elif move == 1:
                (w.data if held is None else held)[i % 3] = numbers[i % 3] = i + 4
                graphs = [(y, slope, False) for y, slope, _ in graphs]
            elif move < 4:
                graphs.append(((rng.choice([w, view, w[:]]) ** 2).sum(), 2 * numbers, True))
            elif graphs:
                (y, slope, is_fresh), w.grad = rng.choice(graphs), None
                try:
                    y.backward()
                except RuntimeError:
                    assert not is_fresh, seed
                else:
                    swept += 1
                    assert_array_equal(w.grad, slope, str(seed))
    assert swept > 300


def test_compiled_code_sees_a_write():
    w = tracked([1.0, 2.0])
    held, tail = w.data, w[1:]
    f = ag.jit(lambda: w.data.sum() + tail.data.sum())
    for i in range(6):
        held[1] = i
        assert f() == 1 + 2 * i


def test_the_array_of_a_view_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        ag.zeros((2, 2))[0].data[0] = 1


def test_a_table_of_plain_numbers_lends_its_own_array_however_it_was_filled():
    t = ag.zeros(1000)
    for i in range(20):
        t[i] = 1
    t.data[0] = 5
    assert t.sum().item() == 24


def test_data_that_no_graph_holds_is_lent_without_a_copy():
    data, w = ag.Tensor(np.ones((100_000, 4))), tracked(np.ones(4))
    tracemalloc.start()
    held = data.data
    (data[[1, 2]] @ w).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < held.nbytes / 10


@pytest.mark.parametrize("way", ["step", "compiled step", "assignment", "operator", "write"])
def test_a_view_follows_every_change_of_its_leaf(way):
    w = tracked([1.0, 2.0])
    with ag.no_grad():
        first = w[:1]
    w.grad, optimizer = np.ones(2), nn.SGD([w], 0.5)
    compiled = ag.jit(optimizer.step)
    for expected in (0.5, 0, -0.5):
        if way == "assignment":
            w.data = w.data - 0.5
        elif way == "write":
            w.data[0] -= 0.5
        elif way == "operator":
            with ag.no_grad():
                w -= 0.5
        else:
            (optimizer.step if way == "step" else compiled)()
        assert first.item() == expected


def test_a_result_of_a_broadcast_row_is_laid_out_as_numpys():
    found, expected = (
        np.broadcast_to(x(np.arange(3.0)), (2, 3)) * 2 for x in (ag.Tensor, np.array)
    )
    for t in (found, expected):
        t.reshape(-1)[0] = 99
    assert_allclose(found.data, expected)
