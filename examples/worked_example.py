"""Two neurons in a row: the engine's δ's beside the hand-derived ones, and the graph."""

import math

from common import command_line

import autograd_lite as ag


def by_engine():
    x = ag.Value(1.0, label="x", requires_grad=False)
    y = ag.Value(1.0, label="y", requires_grad=False)
    w1, w2 = ag.Value(1.0, label="w₁"), ag.Value(1.0, label="w₂")
    z1 = (w1 * x).named("z₁")
    a1 = z1.sigmoid().named("a₁")
    z2 = (w2 * a1).named("z₂")
    a2 = z2.sigmoid().named("a₂")
    E = ((a2 - y) ** 2).named("E")
    E.backward()
    layers = (w1, z1, a1), (w2, z2, a2)
    return E, [(z.data, a.data, z.grad / a.grad, z.grad, w.grad) for w, z, a in layers]


def by_hand(x=1.0, y=1.0, w1=1.0, w2=1.0):
    a1 = 1 / (1 + math.exp(-(z1 := w1 * x)))
    a2 = 1 / (1 + math.exp(-(z2 := w2 * a1)))
    slope1, slope2 = a1 * (1 - a1), a2 * (1 - a2)
    delta2 = 2 * (a2 - y) * slope2
    delta1 = w2 * delta2 * slope1
    return [(z1, a1, slope1, delta1, delta1 * x), (z2, a2, slope2, delta2, delta2 * a1)]


def show(out):
    (E, engine), hand = by_engine(), by_hand()
    columns = engine[0], hand[0], engine[1], hand[1]
    print(f"{'layer 1':>23}{'layer 2':>20}\n{'':7}" + f"{'engine':>10}{'by hand':>10}" * 2)
    for name, *numbers in zip(("z", "a", "σ′(z)", "δ", "∂E/∂w"), *columns, strict=True):
        print(f"{name:7}" + "".join(f"{number:10.4f}" for number in numbers))
    print(f"E = {E:.4f}")
    for name in ("worked-example.svg", "worked-example.html"):
        ag.draw(E, out / name)
        print(f"Wrote {out / name}")


if __name__ == "__main__":
    show(command_line(__doc__).parse_args().out)
