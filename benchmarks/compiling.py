"""What compiling costs where a program is long, or its shapes keep changing.

python benchmarks/compiling.py [grid] [lengths] runs each measurement in a process of its own.
"""

import subprocess
import sys
import time
import warnings

import numpy as np

import autograd_lite as ag
import nn

SIDE, STEPS, RELAXATIONS = 110, 100, 10
LENGTHS = range(31, 51)


def _across(field, axis):
    return (np.roll(field, -1, axis) - np.roll(field, 1, axis)) / 2


def _without_sources(u, v):
    divergence, pressure = _across(u, 0) + _across(v, 1), np.zeros(u.shape)
    for _ in range(RELAXATIONS):
        around = sum(np.roll(pressure, shift, axis) for axis in (0, 1) for shift in (1, -1))
        pressure = (around - divergence) / 4
    return u - _across(pressure, 0), v - _across(pressure, 1)


def _carried(field, u, v):
    """Each cell takes what lay one step upstream, between the four cells around that point."""
    rows, columns = np.indices(field.shape)
    x, y = rows - u, columns - v
    i, j = np.floor(x).astype(int), np.floor(y).astype(int)
    a, b = x - i, y - j
    near, far = (
        (1 - b) * field[row % SIDE, j % SIDE] + b * field[row % SIDE, (j + 1) % SIDE]
        for row in (i, i + 1)
    )
    return (1 - a) * near + a * far


def grid(how, steps=STEPS):
    """The gradient of a picture in dye by the flow at the start, through a plain Python loop."""
    rng = np.random.default_rng(0)
    start, target = rng.random((2, SIDE, SIDE))

    def loss(flow):
        (u, v), dye = flow, ag.Tensor(start)
        for _ in range(int(steps)):
            u, v = _without_sources(_carried(u, u, v), _carried(v, u, v))
            dye = _carried(dye, u, v)
        return np.mean((dye - target) ** 2)

    f, flow = ag.value_and_grad(loss), rng.normal(0, 0.1, (2, SIDE, SIDE))
    f = f if how == "eager" else ag.jit(f, backend=how)
    (value, _), first = _timed(f, flow)
    later = _timed(f, flow)[1]
    with open("/proc/self/status", encoding="utf-8") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    print(
        f"grid, {how}: first call {first:.1f} s, later {later:.2f} s, {peak:.0f} MB, loss {value}"
    )


def lengths(backend):
    """An LSTM's training step, on sequences of one new length after another.

    NumPy's back end makes no machine code, so it shows what the recording alone costs.
    """
    lstm, head = nn.LSTM(32, 64, dtype=np.float32), nn.Linear(64, 10, dtype=np.float32)
    optimizer = nn.Adam([*lstm.parameters(), *head.parameters()])

    def step(x, y):
        nn.cross_entropy(head(lstm(x)[0][-1]), y).backward()
        optimizer.step()
        optimizer.zero_grad()

    compiled, labels = ag.jit(step, backend=backend), np.arange(32) % 10
    batches = [np.ones((n, 32, 32), np.float32) for n in LENGTHS]
    with warnings.catch_warnings(action="ignore"):  # jit says that this is slow
        first, later = np.array([[_timed(compiled, x, labels)[1] for _ in "12"] for x in batches]).T
    print(
        f"LSTM, {backend}: two lengths {sum(first[:2]):.2f} s, {len(first)} lengths "
        f"{sum(first):.2f} s, a new one {np.median(first - later) * 1000:.0f} ms more than a step"
    )


def _timed(f, *args):
    start = time.perf_counter()
    return f(*args), time.perf_counter() - start


RUNS = {"grid": [["eager"], ["native"]], "lengths": [["native"], ["numpy"]]}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        for name in sys.argv[1:] or RUNS:
            for args in RUNS[name]:
                subprocess.run([sys.executable, __file__, "--here", name, *args], check=True)
