"""The run that `c15d31c.safetensors` holds. That release wrote it, and what came after, by:

    PYTHONPATH=<a checkout of it> python stored_run.py

The files are never made again: they stand for those that users have.
"""

import json
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import autograd_lite as ag
import nn

FILE = Path(__file__).with_name("c15d31c.safetensors")
X = np.arange(-24, 24).reshape(8, 3, 2) / 32
Y = X[:, 0, :1] * X[:, 2, 1:]


def scaled_by(factor):
    return lambda x: x * factor


class Reader(nn.Module):
    def __init__(self, seed):
        self.helper = SimpleNamespace(
            gain=nn.Parameter([1.0 + seed]), dropout=nn.Dropout(0.2, seed=seed)
        )
        self.lstm = nn.LSTM(2, 2, 2, batch_first=True, dropout=0.25, seed=seed)
        self.gru = nn.GRU(2, 2, batch_first=True, seed=seed)
        self.head = nn.Sequential(
            nn.BatchNorm1d(2), scaled_by(ag.Tensor(2.0 + seed)), nn.Linear(2, 1, seed=seed)
        )
        self.calls = 0

    def forward(self, x):
        self.calls += self.training
        h = self.gru(self.lstm(x)[0])[1][-1]
        return self.head(self.helper.dropout(h) * self.helper.gain)


class Run:
    def __init__(self, seed=0):
        self.model, self.shift = Reader(seed), nn.Parameter([float(seed)])
        stepped = [*self.model.parameters(), self.model.helper.gain, self.shift]
        optimizer = nn.Adam(stepped, 0.05, weight_decay=0.01)
        scheduler = nn.ReduceLROnPlateau(optimizer, factor=0.5, patience=0)
        self.helpers = {"optimizer": optimizer, "scheduler": scheduler}

    def fit(self, epochs, checkpoint):
        shift, level = self.shift, ag.Tensor(1.0)

        def loss(a, y):
            error = nn.mse_loss(a + shift, y)
            level.data = 0.9 * level.data + 0.1 * error.data
            return error / level

        options = {"loss": loss, "batch_size": 4, "seed": 0, "jit": False, **self.helpers}
        return nn.fit(self.model, X, Y, epochs=epochs, checkpoint=checkpoint, **options)


if __name__ == "__main__":
    (run := Run()).fit(3, FILE)
    expected = {"predictions": run.model.predict(X).tolist(), "shift": run.shift.item()}
    with tempfile.TemporaryDirectory() as folder:
        expected["losses"] = Run().fit(6, shutil.copy(FILE, folder)).loss
    FILE.with_suffix(".json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
