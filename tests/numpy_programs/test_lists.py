"""A list of nodes counts as an array."""

import pickle

import numpy
import pytest

import autograd_lite as ag
import autograd_lite.numpy as np


@pytest.mark.parametrize(
    "f",
    [
        lambda np, q: np.mean([q, q * q, 1.0]) + np.max((q, 3 * q)),
        lambda np, q: np.sum(np.diag([q, q / 2]) ** 2),
        lambda np, q: np.dot([q, 2.0], [q, q]),
        lambda np, q: np.average([1.0, 2.0], weights=[q, 1.0]),
        lambda np, q: np.std([[q, 1.0], [2.0, q * q]], axis=0).sum(),
    ],
)
def test_a_function_takes_a_list_of_nodes(f):
    slope = (f(numpy, 0.3 + 1e-6) - f(numpy, 0.3 - 1e-6)) / 2e-6
    assert ag.grad(lambda q: f(np, q))(0.3) == pytest.approx(slope)


def test_such_a_function_can_be_pickled():
    assert pickle.loads(pickle.dumps(np.mean))([1, 2]) == 1.5
