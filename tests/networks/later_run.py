"""The run that `d96a516.safetensors` holds, with all that that commit added to format 1. Made by:

PYTHONPATH=<a checkout of it> python later_run.py
"""

import json
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import autograd_lite as ag
import nn

FILE = Path(__file__).with_name("d96a516.safetensors")
X = np.arange(-8, 8).reshape(8, 2) / 8
noise = np.random.default_rng(0)


def build(seed):
    class Net(nn.Module):
        shared = nn.Linear(2, 2, seed=seed)
        table = np.array([1.0, 2.0])

        def __init__(self):
            self.head, self.scale = nn.Linear(2, 1, seed=seed), 0.5 * nn.Parameter([seed + 1.0])
            self.config = SimpleNamespace(f="tanh", shift=np.full(2, seed), columns=slice(2))

        def forward(self, x):
            x = x[:, self.config.columns] * self.table + self.config.shift
            self.last = getattr(np, self.config.f)(self.shared(x)).detach()
            return self.head(self.last + self.training * noise.normal()) * self.scale

    return Net()


def fit(model, epochs, checkpoint):
    steps, level = 0, ag.Tensor(2.0)

    def loss(a, y):
        nonlocal steps
        steps += 1
        return nn.mse_loss(a, y) / level + abs(a).mean() / steps

    options = {"loss": loss, "batch_size": 4, "seed": 0, "jit": False, "checkpoint": checkpoint}
    optimizer = nn.Adam(model.parameters(), 0.05)
    return nn.fit(model, X, X[:, :1], optimizer=optimizer, epochs=epochs, **options)


if __name__ == "__main__":
    fit(model := build(0), 2, FILE)
    expected = {"predictions": model.predict(X).tolist()}
    with tempfile.TemporaryDirectory() as folder:
        expected["losses"] = fit(build(0), 4, shutil.copy(FILE, folder)).loss
    FILE.with_suffix(".json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
