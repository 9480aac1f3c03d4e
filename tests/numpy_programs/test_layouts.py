"""A write reaches an array exactly where it does in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite.numpy as ours


@pytest.mark.parametrize(
    "program",
    [
        "a = np.ones(2); b = a[0, ...]; b += 1",
        "a = np.zeros((2, 2), order='F'); a.ravel('F')[1] = 9",
        "a = np.eye(2).T * 2; a.reshape(-1)[1] = 9",
        "a = np.array(np.eye(2).T); a.T.ravel()[1] = 9",
        "a = np.zeros((2, 2), order='F'); a[0] = 1; a.ravel('F')[1] = 9",
        "b = np.zeros((2, 2), order='F'); b[0] = 1; a = b * 2; a.ravel()[1] = 9",
        "b = np.eye(2).T; b += np.eye(2); a = b * 2; a.ravel()[1] = 9",
        "a = np.array(1.0); b = a; b += 1",
        "a = np.zeros(()); a += np.float64(2)",
    ],
)
def test_views_are_numpys(program):
    exec(program, expected := {"np": np})
    exec(program, found := {"np": ours})
    assert_array_equal(found["a"].data, expected["a"])
