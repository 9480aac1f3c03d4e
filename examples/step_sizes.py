"""What the step size η does, on a parabola and on a curve with two basins."""

import functools

import numpy as np
from common import command_line, descend, panels, save

import nn


def parabola(theta):
    return theta**2 + 0.5


def double_well(theta):
    """The basin on the left is the deeper."""
    return (theta**2 - 1) ** 2 + 0.3 * theta


RUNS = [
    (parabola, 3.0, 0.05, "slow"),
    (parabola, 3.0, 0.5, "there at once"),
    (parabola, 3.0, 0.95, "as slow, from side to side"),
    (parabola, 1.0, 1.0, "swings for ever"),
    (double_well, 1.7, 0.02, "the nearest basin"),
    (double_well, 1.7, 0.17, "across the barrier"),
]

if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    figure, grid = panels(3, 2, size=(3.8, 2.9))
    for axes, (energy, start, rate, outcome) in zip(grid.flat, RUNS, strict=True):
        path = descend(energy, start, functools.partial(nn.SGD, lr=rate), 10)
        theta = np.linspace(-1.1, 1.1, 200) * (3 if energy is parabola else 1.7)
        axes.plot(theta, energy(theta), color="0.6")
        axes.plot(path, energy(path), "o-", markersize=4, linewidth=1)
        axes.annotate("start ", (start, energy(start)), ha="right", va="bottom")
        axes.set(title=f"η = {rate}: {outcome}", xlabel="θ", ylabel="E")
        print(f"{energy.__name__}, η = {rate}: θ goes from {start} to {path[-1]:.3f}")
    save(figure, options.out, "step_sizes.png")
