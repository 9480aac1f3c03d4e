"""What tutorials on PyTorch call works here too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn


def test_dropout2d_keeps_or_drops_a_channel_whole():
    layer, x = nn.Dropout2d(0.25, seed=0), nn.Parameter(np.ones((50, 40, 2, 3), np.float32))
    (y := layer(x)).sum().backward()
    assert y.dtype == np.float32 and not np.ptp(y.data, (2, 3)).any()
    assert_allclose(np.unique(y.data), [0, 4 / 3])
    assert abs((y.data == 0).mean() - 0.25) < 0.03
    assert_array_equal(x.grad, y.data)
    assert_array_equal(layer.predict(x.data), x.data)
    with pytest.raises(ValueError, match=r"x\[None\]"):
        layer(x[0])


def test_compiled_dropout2d_draws_what_eager_code_does():
    eager, compiled, x = nn.Dropout2d(seed=0), ag.jit(nn.Dropout2d(seed=0)), np.ones((4, 4, 2, 2))
    for _ in range(3):
        assert_array_equal(np.asarray(compiled(x)), np.asarray(eager(x)))


def test_get_last_lr_lists_each_groups_rate():
    groups = [{"params": [nn.Parameter(1.0)], "lr": rate} for rate in (1.0, 4.0)]
    scheduler = nn.StepLR(nn.SGD(groups, 0.1), 1, gamma=0.5)
    scheduler.step()
    assert scheduler.get_last_lr() == [0.5, 2.0]
