"""Make an iterative solver one operation: Kepler's equation M = E − e sin E, solved for E."""

import numpy as np
from common import command_line

import autograd_lite as ag


def newton(M, e):
    """Any code will do here, since the engine never looks inside."""
    E = M
    while np.max(np.abs(step := (E - e * np.sin(E) - M) / (1 - e * np.cos(E)))) > 1e-13:
        E = E - step
    return E - step


# The rules come from differentiating the equation, and not the iteration.
anomaly = ag.primitive(
    newton,
    lambda g, E, M, e: g / (1 - e * np.cos(E)),
    lambda g, E, M, e: g * np.sin(E) / (1 - e * np.cos(E)),
    name="kepler",
)

if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    print(ag.gradcheck(anomaly, np.linspace(0.1, 3, 5), 0.3))
    print(f"∂E/∂M = {ag.jit(ag.grad(anomaly))(1.0, 0.3):.6f}")
    print(f"∂²E/∂M² = {ag.grad(ag.grad(anomaly))(1.0, 0.3):.6f}")
    E = anomaly(ag.Value(1.0, label="M"), ag.Value(0.3, label="e")).named("E")
    E.backward()
    ag.draw(E, options.out / "custom_operation.svg")
    print(f"Wrote {options.out / 'custom_operation.svg'}")
