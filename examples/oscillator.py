"""Fit a damped oscillator through an RK4 solver, with error bars from the Hessian."""

import numpy as np
from common import command_line, panels, save
from scipy.optimize import minimize

import autograd_lite as ag

NAMES, TRUTH = ("ω", "γ", "x₀"), np.array([2.0, 0.3, 1.0])
TIMES, NOISE = np.linspace(0, 8, 81), 0.05


def positions(parameters):
    """The solution of x″ = −ω²x − γx′ that starts at rest at x₀. This is plain NumPy code."""
    omega, gamma, x = parameters
    v, h, path = 0.0, TIMES[1], [x]

    def pull(x, v):
        return -(omega**2) * x - gamma * v

    for _ in TIMES[1:]:
        a1 = pull(x, v)
        a2 = pull(x + h / 2 * v, v2 := v + h / 2 * a1)
        a3 = pull(x + h / 2 * v2, v3 := v + h / 2 * a2)
        a4 = pull(x + h * v3, v4 := v + h * a3)
        x, v = x + h / 6 * (v + 2 * v2 + 2 * v3 + v4), v + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        path.append(x)
    return np.stack(path)


def fit(measured):
    """The most likely parameters, and their standard errors."""

    def negative_log_likelihood(parameters):
        return np.sum((positions(parameters) - measured) ** 2) / (2 * NOISE**2)

    objective = ag.jit(ag.value_and_grad(negative_log_likelihood))
    best = minimize(objective, [1.8, 0.5, 0.8], jac=True, bounds=[(0, 5)] * 3, tol=1e-14).x
    covariance = np.linalg.inv(ag.hessian(negative_log_likelihood)(best))
    return best, np.sqrt(np.diag(covariance))


def measurements():
    return positions(TRUTH) + np.random.default_rng(0).normal(0, NOISE, len(TIMES))


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    best, errors = fit(measured := measurements())
    lines = [f"{name} = {x:.3f} ± {e:.3f}" for name, x, e in zip(NAMES, best, errors, strict=True)]
    for line, truth in zip(lines, TRUTH, strict=True):
        print(f"{line}, truly {truth}")
    figure, axes = panels(1, size=(7, 3.6))
    axes.errorbar(TIMES, measured, NOISE, fmt=".", color="0.5", label="measured")
    axes.plot(TIMES, positions(best), label="fitted")
    axes.set(xlabel="t", ylabel="x", title=",   ".join(lines))
    axes.legend()
    save(figure, options.out, "oscillator.png")
