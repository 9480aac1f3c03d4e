"""δ shrinks on its way back through ten sigmoid layers. Three remedies keep it alive."""

import numpy as np
from common import command_line, panels, save

import autograd_lite as ag
import nn

DEPTH, WIDTH = 10, 64
# The activation, the initialisation, and whether each layer's input is added to its output.
NETWORKS = {
    "sigmoid": (ag.sigmoid, "lecun", False),
    "ReLU": (ag.relu, "lecun", False),
    "ReLU with He's weights": (ag.relu, "he", False),
    "sigmoid with residual connections": (ag.sigmoid, "lecun", True),
}


def delta_sizes(activation, init, residual):
    """‖δ‖ of each layer, over that of the last."""
    rng, zs = np.random.default_rng(0), []
    a, y = rng.normal(size=(2, 100, WIDTH))
    for _ in range(DEPTH):
        zs.append(nn.Linear(WIDTH, WIDTH, init=init, seed=rng)(a))
        a = activation(zs[-1]) + a if residual else activation(zs[-1])
    nn.mse_loss(a, y).backward()
    return np.array([np.linalg.norm(z.grad) for z in zs]) / np.linalg.norm(zs[-1].grad)


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    figure, axes = panels(1, size=(6, 4))
    for (name, network), marker in zip(NETWORKS.items(), "os^v", strict=True):
        sizes = delta_sizes(*network)
        axes.semilogy(range(1, DEPTH + 1), sizes, marker=marker, label=name)
        print(f"{name}: ‖δ¹‖ / ‖δ¹⁰‖ = {sizes[0]:.1e}")
    axes.set(xlabel="layer", ylabel="‖δ‖, relative to the last layer", xticks=range(1, DEPTH + 1))
    axes.legend()
    save(figure, options.out, "vanishing_gradients.png")
