"""Plain descent zigzags across a narrow valley. Momentum and Adam get along it."""

import functools

import numpy as np
from common import command_line, descend, panels, save

import nn

OPTIMIZERS = {
    "descent": functools.partial(nn.SGD, lr=0.038),
    "momentum": functools.partial(nn.SGD, lr=0.02, momentum=0.8),
    "Adam": functools.partial(nn.Adam, lr=0.3, betas=(0.8, 0.999)),
}


def valley(theta):
    return 0.25 * theta[0] ** 2 + 25 * theta[1] ** 2


def paths():
    return {name: descend(valley, [-6.0, 1.0], make, 80) for name, make in OPTIMIZERS.items()}


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    figure, grid = panels(2, 2, size=(5, 2.8))
    plane = np.array(np.meshgrid(np.linspace(-6.5, 1.5, 200), np.linspace(-1.2, 1.2, 200)))
    for i, (name, path) in enumerate(paths().items()):
        grid.flat[i].contour(*plane, valley(plane), np.geomspace(0.1, 40, 8), colors="0.8")
        grid.flat[i].plot(*path.T, ".-", color=f"C{i}", linewidth=0.8)
        grid.flat[i].plot(0, 0, "k+")
        grid.flat[i].set(title=name, xlabel="θ₁", ylabel="θ₂")
        grid[1, 1].semilogy(valley(path.T), label=name)
        print(f"{name}: E = {valley(path[-1]):.1e} after {len(path) - 1} steps")
    grid[1, 1].set(xlabel="step", ylabel="E")
    grid[1, 1].legend()
    save(figure, options.out, "narrow_valley.png")
