"""What `jit` cannot watch makes it run the function as it is, and say so."""

import importlib.util
import logging
import sys
import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as ag
import nn


def test_a_frame_is_read_in_every_call_with_one_warning():
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2.0]})
    f = ag.jit(lambda w: (w * frame["a"].to_numpy()).sum())
    with pytest.warns(UserWarning, match="eagerly.*frame, a DataFrame.*as arguments") as caught:
        assert f(1.0) == 3
        frame["a"] = [10.0, 20.0]
        assert f(1.0) == 30
    assert (len(caught), caught[0].filename, f.backend) == (1, __file__, "eager")


def test_a_refitted_scaler_is_used():
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler(with_std=False)
    f = ag.jit(lambda w: w * scaler.transform(np.zeros((1, 1)))[0, 0])
    with pytest.warns(UserWarning, match="scaler, a StandardScaler"):
        assert [(scaler.fit([[mean]]), f(-1.0))[1] for mean in (3, 30)] == [3, 30]


def test_an_except_for_a_singular_matrix_is_taken_in_the_call_that_has_one():
    def inverse(a):
        try:
            return np.linalg.inv(a)
        except np.linalg.LinAlgError:
            return 7 * np.eye(2)

    matrices, expected = np.array([np.eye(2), np.zeros((2, 2))]), [np.eye(2), 7 * np.eye(2)]
    with pytest.warns(UserWarning, match="singular"):
        assert_array_equal(list(map(ag.jit(inverse), matrices)), expected)
    assert_array_equal(ag.vmap(inverse)(matrices), expected)


def test_a_chosen_backend_raises_and_runs_nothing(backend, capsys):
    with pytest.raises(ag.JitError, match=r"cannot watch time\.time"):
        ag.jit(lambda x: print("ran") or x * time.time(), backend=backend)(1.0)
    assert not capsys.readouterr().out


def test_it_compiles_again_when_the_stranger_is_gone():
    read = time.time
    f = ag.jit(lambda x: x * (read() > 0))
    with pytest.warns(UserWarning, match="eagerly"):
        f(1.0)
    read = lambda: -1  # noqa: E731
    assert (f(1.0), f.backend != "eager") == (0, True)


def test_a_layer_that_is_made_inside_is_made_in_every_call():
    f = ag.jit(lambda x: nn.Dropout(0.5, seed=0)(x))
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(f(np.ones(20)), f(np.ones(20)))


@pytest.mark.parametrize("name", ["wave", "statistics", "nn_helpers"])
@pytest.mark.parametrize("folder", ["project", "site-packages"])
def test_the_name_and_the_folder_of_a_users_file_decide_nothing(
    name, folder, tmp_path, monkeypatch
):
    (file := tmp_path / folder / f"{name}.py").parent.mkdir()
    file.write_text("k = 2\ndef mean(x): return k * x", "utf-8")
    spec = importlib.util.spec_from_file_location(name, file)
    monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    f = ag.jit(lambda x: module.mean(x), backend="numpy")
    assert f(1.0) == 2
    module.k = 5
    assert f(1.0) == 5


def test_vmap_and_scan_repeat_the_effects_of_their_function():
    log, counter = [], np.zeros(1)

    def counting(x):
        counter[0] += 1
        return x * counter[0]

    assert ag.vmap(counting)(np.ones(3)).tolist() == [1, 2, 3]
    assert ag.vmap(lambda x, to: to.append(x) or 2 * x, (0, None))(np.arange(2.0), log)[1] == 2
    last, sizes = ag.scan(lambda c, x: (log.append(x) or c + x, len(log)), 0.0, np.ones(2))
    assert (log, last, sizes.tolist()) == ([0, 1, 1, 1], 2, [3, 4])


def test_gradients_pass_through_the_loops_of_vmap_and_scan():
    def total(w):
        now = ag.vmap(lambda x: w * x * (time.time() > 0))(np.array([1.0, 2.0]))
        return ag.scan(lambda c, x: (c * x * (time.time() > 0), None), w, now, reverse=True)[0]

    assert ag.grad(total)(2.0) == 24  # the slope of 2w³


@pytest.mark.parametrize("is_named", [False, True])
def test_a_loggers_level_is_read_in_every_call(is_named):
    logger = logging.getLogger("levels")

    def held(x):
        return x * logger.isEnabledFor(logging.INFO)

    def named(x):
        return x * logging.getLogger("levels").isEnabledFor(logging.INFO)

    f = ag.jit(named if is_named else held)
    with warnings.catch_warnings(action="ignore"):
        assert [(logger.setLevel(level), f(1.0))[1] for level in (10, 30, 20)] == [1, 0, 1]
    assert (f.backend == "eager") == is_named
