"""What the stored pickles hold, and how they are used. To store those of a release:

    PYTHONPATH=<a checkout of it> python make_pickles.py <its commit>

Files that are stored already are never made again: they stand for the files that users have.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import autograd_lite as ag
import nn

X = np.array([[0.5, -1.0], [2.0, 0.25], [-1.5, 1.0]])
Y = np.array([[1.0], [0.0], [1.0]])
TOKENS = np.array([2, 0, 1])
IMAGES = np.sin(np.arange(48.0)).reshape(3, 1, 4, 4)
SEQUENCES = np.cos(np.arange(24.0)).reshape(3, 4, 2)


class Synapse(ag.Value):
    def __init__(self, number):
        super().__init__(number, label="s")
        self.value, self.parents = "mine", ["mum", "dad"]


class Weight(nn.Parameter):
    def __init__(self, data):
        super().__init__(data, label="w")
        self.decays = True


class Reader(nn.Module):
    def __init__(self):
        self.rnn = nn.RNN(2, 2, nonlinearity="relu", batch_first=True, seed=0)
        self.gru = nn.GRU(2, 2, batch_first=True, seed=1)
        self.lstm = nn.LSTM(2, 2, num_layers=2, dropout=0.25, batch_first=True, seed=2)
        self.attention = nn.MultiheadAttention(2, 2, batch_first=True, seed=3)
        self.weight, self.bias = Weight([[0.5], [-0.5]]), Synapse(0.1)

    def forward(self, x):
        for layer in (self.rnn, self.gru, self.lstm):
            x = x + layer(x)[0]
        return self.attention(x, x, x)[0][:, -1] @ self.weight + self.bias


class Gated(nn.Module):
    def __init__(self):
        self.inner = nn.Linear(2, 1, bias=False, seed=0)
        self.gate = nn.Parameter([0.5], label="gate")
        self.offset = ag.Tensor([0.25])

    def forward(self, x):
        return self.inner(x) * self.gate + self.offset


class Adagrad(nn.Optimizer):
    def init_state(self, theta):
        return (np.zeros_like(theta),)

    def update(self, theta, grad, total):
        total = total + grad**2
        return theta - self.lr * grad / (np.sqrt(total) + 1e-10), total


class Halving(nn.Scheduler):
    def next_lr(self, metric):
        return self.optimizer.lr / 2


def cube(x):
    return x * x * x


def runs():
    """Each is a model, its optimizer, its scheduler, its loss and its input."""
    chain = nn.Sequential(
        nn.Linear(2, 3, seed=0),
        ag.relu,
        nn.Dropout(0.3, seed=0),
        nn.LayerNorm(3),
        ag.softplus,
        nn.Linear(3, 1, seed=1),
    )
    table = nn.Sequential(nn.Embedding(3, 2, seed=0), ag.gelu, nn.Linear(2, 1, seed=0)).eval()
    mlp = nn.MLP([2, 2, 1], activation="tanh", seed=0, dtype=np.float32)
    scalar, gated = nn.ScalarMLP([2, 2, 1], seed=0), Gated()
    momentum = nn.SGD(chain.parameters(), 0.1, momentum=0.9)
    adam, adamw = nn.Adam(mlp.parameters(), 0.1), nn.AdamW(scalar.parameters(), 0.1)
    sgd, adagrad = nn.SGD(table.parameters(), 0.1), Adagrad(gated.parameters(), 0.1)
    logistic = nn.binary_cross_entropy_with_logits
    return {
        "chain": (chain, momentum, nn.ReduceLROnPlateau(momentum, patience=0), logistic, X),
        "table": (table, sgd, nn.ConstantLR(sgd), nn.mse_loss, TOKENS),
        "mlp": (mlp, adam, nn.CosineAnnealingLR(adam, 6), nn.mse_loss, X),
        "scalar": (scalar, adamw, None, nn.mse_loss, X),
        "own": (gated, adagrad, Halving(adagrad), nn.mse_loss, X),
    }


def runs_of_later_layers():
    images = nn.Sequential(
        nn.Conv2d(1, 2, 3, padding=1, seed=0),
        nn.BatchNorm2d(2),
        nn.ReLU(),
        nn.MaxPool2d(2, stride=1),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Tanh(),
        nn.Linear(2, 1, seed=1),
    )
    signals = nn.Sequential(
        nn.Conv1d(4, 2, 2, seed=0),
        nn.Flatten(),
        nn.BatchNorm1d(2, momentum=None),
        nn.GELU(),
        nn.Linear(2, 1, seed=1),
        nn.Sigmoid(),
    )
    models = {"images": (images, IMAGES), "signals": (signals, SEQUENCES)}
    models["reader"] = Reader(), SEQUENCES
    return {
        name: (model, nn.SGD(model.parameters(), 0.1, momentum=0.5), None, nn.mse_loss, x)
        for name, (model, x) in models.items()
    }


def train(run, jit):
    model, optimizer, scheduler, loss, x = run
    options = {"optimizer": optimizer, "scheduler": scheduler, "loss": loss, "jit": jit}
    return nn.fit(model, x, Y, epochs=3, shuffle=False, **options)


def numbers_after_training(run, jit):
    history = train(run, jit)
    weights = np.concatenate([np.ravel(part) for part in run[0].state_dict().values()])
    return [*history.loss, *history.lr, *weights.tolist()]


def things():
    stored = {"runs": (runs_of_later_layers() if hasattr(nn, "Conv2d") else {}) | runs()}
    for name, run in stored["runs"].items():
        stored["history"] = train(run, jit=name == "mlp")
    value, tensor = ag.Value(3.0, label="v"), ag.Tensor([1, 2], requires_grad=True, label="t")
    parameter = nn.Parameter([[2.0]], dtype=np.float32)
    (value * tensor * parameter).sum().backward()
    frozen = ag.Value(1.5, requires_grad=False), ag.Tensor(4.0)
    explanation = nn.explain(nn.MLP([2, 2, 1], seed=0), X[0], Y[0])
    return stored | {
        "leaves": (value, tensor, parameter, *frozen),
        "compiled": ag.jit(cube, backend="numpy"),
        "explanation": explanation,
        "verdict": explanation.check(deltas=[-layer.delta for layer in explanation.layers]),
        "names": public_names(),
    }


def public_names():
    """Every public function and class that can be pickled, which goes by its module's name."""
    found = {}
    for package in (ag, nn):
        for name in package.__all__:
            try:
                pickle.dumps(thing := getattr(package, name))
            except (pickle.PicklingError, AttributeError, TypeError):
                continue
            found[package.__name__, name] = thing
    return found


if __name__ == "__main__":
    stem, stored = Path(__file__).with_name(sys.argv[1]), things()
    for protocol in (2, 5):
        stem.with_suffix(f".protocol-{protocol}.pickle").write_bytes(pickle.dumps(stored, protocol))
    expected = {name: numbers_after_training(run, False) for name, run in stored["runs"].items()}
    stem.with_suffix(".json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
