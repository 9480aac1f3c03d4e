"""Fit the rates of Robertson's stiff reaction to noisy concentrations, through `solve_ivp`."""

import numpy as np
from common import command_line, panels, save
from scipy.optimize import least_squares

import autograd_lite as ag
from autograd_lite.scipy.integrate import solve_ivp

REACTIONS = ("A → B", "B + B → C + B", "B + C → A + C")
TRUTH = np.array([0.04, 3e7, 1e4])
GUESS = np.array([0.1, 1e7, 3e4])
TIMES = np.geomspace(1e-4, 1e4, 17)
UNITS = np.array([[1], [1e-4], [1]])  # there is never much of B
NOISE = 0.01


def concentrations(rates, times):
    """A row for each of A, B and C, in `UNITS`."""

    def slope(t, y):
        a, b, c = y
        first, second, third = rates[0] * a, rates[1] * b * b, rates[2] * b * c
        return [third - first, first - second - third, second]

    found = solve_ivp(slope, (0, times[-1]), [1, 0, 0], "LSODA", times, rtol=1e-5, atol=1e-10)
    return found.y / UNITS


def fit(measured):
    """The best rates, and their standard errors. Logarithms make the rates alike in size."""

    def misfit(logs):
        return np.ravel(concentrations(np.exp(logs), TIMES) - measured) / NOISE

    found = least_squares(misfit, np.log(GUESS), ag.jacobian(misfit), ftol=1e-3)
    best = np.exp(found.x)
    return best, best * np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    noise = np.random.default_rng(0).normal(0, NOISE, (3, len(TIMES)))
    best, errors = fit(measured := concentrations(TRUTH, TIMES) + noise)
    for name, rate, error, truth in zip(REACTIONS, best, errors, TRUTH, strict=True):
        print(f"{name}: {rate:.3g} ± {error:.1g}, truly {truth:g}")
    figure, axes = panels(1, size=(7, 3.8))
    fine = np.geomspace(TIMES[0], TIMES[-1], 300)
    curves = concentrations(best, fine), concentrations(GUESS, fine), measured
    for name, fitted, guessed, dots in zip(("A", "B × 10⁴", "C"), *curves, strict=True):
        [line] = axes.semilogx(fine, fitted, label=name)
        axes.plot(fine, guessed, ":", color=line.get_color(), linewidth=1)
        axes.plot(TIMES, dots, "o", color=line.get_color(), markersize=4)
    axes.set(xlabel="t", ylabel="concentration")
    axes.set_title("Measurements (dots), the first guess (dotted) and the fit (lines)")
    figure.legend(loc="outside right center")
    save(figure, options.out, "stiff_reaction.png")
