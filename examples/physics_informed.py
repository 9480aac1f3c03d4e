"""Train a network to solve u″ = −π² sin(πx), with u(0) = u(1) = 0. Its loss holds u″."""

import numpy as np
from common import command_line, panels, save

import autograd_lite as ag
import nn


def solve(steps=3000):
    model = nn.MLP([1, 16, 16, 1], activation="tanh", seed=0)
    optimizer = nn.Adam(model.parameters(), 0.01)
    scheduler = nn.CosineAnnealingLR(optimizer, steps)
    curvature, ends = ag.elementwise_grad(ag.elementwise_grad(model)), np.array([[0.0], [1.0]])

    @ag.jit
    def step(x):
        residual = curvature(x) + np.pi**2 * np.sin(np.pi * x)
        loss = np.mean(residual**2) + 10 * np.mean(model(ends) ** 2)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    rng, losses = np.random.default_rng(0), []
    for _ in range(steps):
        losses.append(step(rng.random((32, 1))).item())
        scheduler.step()
    return model, losses


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    (model, losses), x = solve(), np.linspace(0, 1, 101)[:, None]
    print(f"Largest error: {np.abs(model.predict(x) - np.sin(np.pi * x)).max():.1e}")
    figure, (left, right) = panels(2)
    left.plot(x, np.sin(np.pi * x), color="0.7", linewidth=5, label="exact: sin πx")
    left.plot(x, model.predict(x), "--", label="network")
    left.set(xlabel="x", ylabel="u")
    left.legend()
    right.semilogy(losses, linewidth=0.5)
    right.set(xlabel="step", ylabel="loss")
    save(figure, options.out, "physics_informed.png")
