"""The stiff reaction, against a fit that uses SciPy alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytest.importorskip("matplotlib")
integrate, optimize = pytest.importorskip("scipy.integrate"), pytest.importorskip("scipy.optimize")


def slope(y, t, k1, k2, k3):
    a, b, c = y
    return -k1 * a + k3 * b * c, k1 * a - k2 * b**2 - k3 * b * c, k2 * b**2


def test_the_rates_and_their_errors_are_those_of_a_fit_by_differences(run_example, tmp_path):
    assert run_example("stiff_reaction").count("±") == 3
    assert (tmp_path / "out/stiff_reaction.png").stat().st_size > 1000
    example = run_example.script

    def misfit(logs):
        times, rates = [0, *example.TIMES], tuple(np.exp(logs))
        y = integrate.odeint(slope, [1, 0, 0], times, rates, rtol=1e-10, atol=1e-14, mxstep=5000)
        return np.ravel(y[1:].T / example.UNITS - example.measured) / example.NOISE

    found = optimize.least_squares(misfit, np.log(example.TRUTH), diff_step=1e-5)
    spread = np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))
    assert_allclose(example.best, np.exp(found.x), 1e-3)
    assert_allclose(example.errors / example.best, spread, 1e-2)
    assert (abs(example.best - example.TRUTH) < 3 * example.errors).all()
