"""How each solution is checked, and the slips that are planted in it, as (right text, wrong text).

`python -m tests.checking.programs.corpus.exercises` tries them all, and prints each repair.
"""

import itertools
import linecache
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from autograd_lite import check_layer, check_loss

_serial = itertools.count()


def load(text, name=None):
    """The names that `text` defines, as a notebook's cell would."""
    name = name or f"<cell {next(_serial)}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), namespace := {})
    return SimpleNamespace(**namespace)


def text_of(file):
    return (Path(__file__).parent / f"{file}.py").read_text("utf-8")


def layer(name, *shapes, **options):
    def check(module, rng):
        functions = (getattr(module, f"{name}_{way}") for way in ("forward", "backward"))
        return check_layer(*functions, *drawn(shapes, rng), **options)

    return check


def loss(name, *shapes, **options):
    return lambda module, rng: check_loss(getattr(module, name), *drawn(shapes, rng), **options)


def drawn(shape, rng, is_top=True):
    """A tuple stands for a random array of that shape."""
    if isinstance(shape, dict):
        return {key: drawn(x, rng, False) for key, x in shape.items()}
    if is_top or isinstance(shape, list):
        return [drawn(x, rng, False) for x in shape]
    return 0.7 * rng.normal(size=shape) if isinstance(shape, tuple) else shape


def dense(module, rng):
    own = module.Dense(4, 3, rng)
    return check_layer(own.forward, own.backward, rng.normal(size=(5, 4)))


LABELS = np.array([0, 2, 1, 1, 2, 0])
NETWORK = {"W1": (4, 3), "b1": (4, 1), "W2": (1, 4), "b2": (1, 1)}
CELL = {"Wz": (4, 7), "bz": (4, 1), "Wc": (4, 7)}
EXERCISES = {
    "layers": {
        "affine": layer("affine", (5, 2, 3), (6, 4), (4,)),
        "leaky": layer("leaky", (4, 5), 0.1),
        "batchnorm": layer("batchnorm", (5, 3), (3,), (3,), {"running_mean": (3,), "eps": 0.01}),
        "layernorm": layer("layernorm", (2, 3, 5), (5,), (5,), 1e-5),
        "dropout": layer("dropout", (4, 5), {"p": 0.7, "seed": 231}),
        "conv": layer("conv", (2, 2, 5, 6), (3, 2, 3, 2), (3,), {"stride": 2, "pad": 1}),
        "conv1d": layer("conv1d", (11,), (3,), 2),
        "same": layer("same", (4, 5), (3, 3), wrt=["image"]),
        "pool": layer("pool", (2, 7, 9), 3, 2),
        "average": layer("average", (2, 6, 9), 3),
        "embedding": layer("embedding", LABELS.reshape(2, 3), (4, 5)),
        "attention": layer("attention", (2, 4, 3), (2, 4, 3), (2, 4, 5)),
    },
    "recurrent": {
        "rnn": layer("rnn", (2, 5, 3), (2, 4), (3, 4), (4, 4), (4,)),
        "lstm": layer("lstm", (2, 5), (2, 3), (2, 3), (5, 12), (3, 12), (12,)),
        "gru": layer("gru", (3, 5), (4, 5), CELL),
        "characters": loss(
            "characters_loss", {"U": (4, 3), "W": (4, 4), "V": (3, 4)}, [0, 2, 0, 1], [2, 0, 1, 1]
        ),
    },
    "networks": {
        "hinge": loss("hinge_loss", (4, 3), (6, 4), LABELS, 0.1),
        "softmax": loss("softmax_loss", (4, 3), (6, 4), LABELS, 0.1),
        "sampling": loss("sampling_loss", (3,), (5, 3), 1, [0, 3, 3, 4]),
        "linear": layer("linear", (3, 5), (4, 3), (4, 1), mean_in_weights=True),
        "two_layer": loss("two_layer_loss", (3, 6), (LABELS[None] > 0) * 1.0, NETWORK),
        "deep": loss(
            "deep_loss", [(4, 3), (4, 4), (2, 4)], [(4, 1), (4, 1), (2, 1)], (3, 1), (2, 1)
        ),
        "dense": dense,
        "cosine": layer("cosine", (4, 3), (4, 3)),
    },
}
SLIPS = {
    "affine": [
        ("dout.dot(w.T).reshape(x.shape)", "dout.dot(w.T)"),
        ("np.sum(dout, axis=0)\n    return dx", "np.mean(dout, axis=0)\n    return dx"),
        ("np.sum(dout, axis=0)\n    return dx", "dout\n    return dx"),
        ("x.reshape(x.shape[0], -1).T.dot(dout)", "x.reshape(-1, x.shape[0]).dot(dout)"),
        ("return dx, dw, db\n\n\ndef leaky", "return dw, dx, db\n\n\ndef leaky"),
    ],
    "leaky": [
        ('dx[cache["x"] < 0] *=', 'dx[cache["x"] < 0] ='),
        ('dx[cache["x"] < 0]', "dx[dout < 0]"),
        ('*= cache["alpha"]', "= 0"),
    ],
    "batchnorm": [
        (" + dmean / N", ""),
        (" + dvar * 2 * (x - mean) / N", ""),
        ("** -1.5", "** -0.5"),
        ("(dout * xhat)", "(dout * x)"),
        ("dxhat = dout * gamma", "dxhat = dout"),
        ("/ N + dmean / N", "/ D + dmean / D"),
        ("dx = dxhat / np.sqrt(var + eps)", "dx = dxhat / np.sqrt(var)"),
    ],
    "layernorm": [
        (" - normed * along", ""),
        (" - g.mean(axis=-1, keepdims=True)", ""),
        ("np.mean(g * normed, axis=-1", "np.mean(g * normed, axis=0"),
        ("along) / std", "along) * std"),
    ],
    "dropout": [(' / settings["p"]', ""), ("dout * mask /", "dout /")],
    "conv": [
        ("left + WW] += w[f]", "left + WW] = w[f]"),
        ("top, left = i * stride, j * stride", "top, left = i, j"),
        ("pad : pad + H, pad : pad + W]", ":H, :W]"),
        ("dpadded[:, :, pad : pad + H, pad : pad + W]", "dpadded"),
        ("dw[f] += padded[", "dw[f] += x["),
        ("+= w[f] * dout", "+= w[f, :, ::-1, ::-1] * dout"),
        ("for j in range(dout.shape[3])", "for j in range(dout.shape[3] - 1)"),
    ],
    "conv1d": [
        ("dout[i] * x[i * stride : i * stride + k]", "dout[i] * x[i : i + k]"),
        (
            "x[i * stride : i * stride + k]\n        dx[i * stride : i * stride + k]",
            "x[i : i + k]\n        dx[i : i + k]",
        ),
    ],
    "same": [("kernel[::-1, ::-1]", "kernel"), ("kernel[::-1, ::-1]", "kernel.T")],
    "pool": [
        ("+= dout[n, i, j]", "= dout[n, i, j]"),
        ("dx[n, i * stride + r, j * stride + c]", "dx[n, r, c]"),
        ("r, c = np.unravel", "c, r = np.unravel"),
    ],
    "average": [(" / (f * f)", ""), (" / (f * f)", " / f")],
    "embedding": [("np.add.at(dtable, ids, dout)", "dtable[ids] += dout")],
    "attention": [
        ("dS / np.sqrt(Q.shape[-1])", "dS / Q.shape[-1]"),
        ("    dS = dS / np.sqrt(Q.shape[-1])\n", ""),
        ("P * (dP - np.sum(dP * P, axis=-1, keepdims=True))", "dP * P * (1 - P)"),
        ("dS.transpose(0, 2, 1) @ Q", "dS @ Q"),
        ("bkd->bqk", "bkd->bkq"),
    ],
    "rnn": [
        ("dh[:, t] + carry", "dh[:, t]"),
        ("range(T - 1, -1, -1)", "range(T - 1, 0, -1)"),
        ("range(T - 1, -1, -1)", "range(T)"),
        ("(1 - next_h**2)", "next_h * (1 - next_h)"),
        ("(1 - next_h**2)", "(1 - np.tanh(next_h) ** 2)"),
        ("dz @ Wh.T", "dz @ Wh"),
        (
            "dWx += dWx_t\n        dWh += dWh_t\n        db +=",
            "dWx = dWx_t\n        dWh = dWh_t\n        db =",
        ),
    ],
    "lstm": [
        ("dnext_c + dnext_h", "dnext_h"),
        (" + dnext_h * o * (1 - np.tanh(next_c) ** 2)", ""),
        ("dc * prev_c", "dc * next_c"),
        ("(di, df, do, dg)", "(di, df, dg, do)"),
        ("i * (1 - g**2)", "i * g * (1 - g)"),
        ("dnext_h * np.tanh(next_c)", "dnext_h * next_c"),
        ("dprev_c = dc * f", "dprev_c = dnext_c * f"),
    ],
    "gru": [
        (" + dnext * z", ""),
        ("dnext * (h - c)", "dnext * h"),
        (' + np.dot(parameters["Wc"].T, dc)', ""),
        ("dnext * (1 - z) *", "dnext * z *"),
    ],
    "characters": [
        ("raw, hs[t - 1].T", "raw, hs[t].T"),
        (" + later", ""),
        ("np.dot(W.T, raw)", "np.dot(W.T, dh)"),
    ],
    "hinge": [
        ("    dW /= len(X)\n", ""),
        ("2 * reg * W", "reg * W"),
        ("    dW += 2 * reg * W\n", ""),
        ("                dW[:, y[i]] -=", "            dW[:, y[i]] -="),
        ("dW[:, y[i]] -= X[i]", "dW[:, y[i]] += X[i]"),
    ],
    "softmax": [
        ("/ n + reg * W", "/ n"),
        ("X.T @ p / n + reg * W", "(X.T @ p + reg * W) / n"),
        ("p[range(n), y] -= 1", "p[:, y] -= 1"),
        ("X.T @ p", "X @ p"),
    ],
    "sampling": [("doutside[k] +=", "doutside[k] ="), ("dcentre += (1 - miss)", "dcentre += miss")],
    "linear": [
        ("db = 1.0 / m * np.sum(dZ, axis=1", "db = 1.0 / m * np.sum(dZ, axis=0"),
        ("m = A.shape[1]\n    dW", "m = A.shape[0]\n    dW"),
        ("np.dot(dZ, A.T)", "np.dot(A, dZ.T)"),
        ("dA = np.dot(W.T, dZ)", "dA = 1.0 / m * np.dot(W.T, dZ)"),
    ],
    "two_layer": [
        ("dZ2 = A2 - Y", "dZ2 = Y - A2"),
        (" * (1 - np.power(A1, 2))", ""),
        ("np.power(A1, 2)", "np.power(Z1, 2)"),
        ("np.dot(W2.T, dZ2)", "np.dot(dW2.T, dZ2)"),
    ],
    "deep": [
        ("logistic_slope(zs[-k])", "logistic_slope(activations[-k])"),
        ("activations[-k - 1].T", "activations[-k].T"),
        (" * logistic_slope(zs[-1])", ""),
        ("logistic(z) * (1 - logistic(z))", "z * (1 - z)"),
    ],
    "dense": [
        (".T) * self.mask", ".T)"),
        (
            "passed = grad.dot(self.weights.T) * self.mask\n"
            "        self.weights -= 0.1 * self.input.T.dot(grad)",
            "self.weights -= 0.1 * self.input.T.dot(grad)\n"
            "        passed = grad.dot(self.weights.T) * self.mask",
        ),
    ],
    "cosine": [("u / nu**2", "u / nu"), (" - cos * v / nv**2", "")],
}
CHECKS = {name: (file, x) for file, checks in EXERCISES.items() for name, x in checks.items()}


def with_slip(name, slip):
    text = text_of(CHECKS[name][0])
    assert text.count(slip[0]) == 1, slip
    return text.replace(*slip)


def verdict_on(name, text, seed=0):
    return CHECKS[name][1](load(text), np.random.default_rng(seed))


if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        for slip in [None, *SLIPS[name]]:
            start = time.process_time()
            verdict = verdict_on(name, with_slip(name, slip) if slip else text_of(CHECKS[name][0]))
            lines = [x.strip() for x in verdict.text.splitlines() if x.startswith("    + ")]
            told = " ".join(lines) if slip and lines else f"{verdict.ok} {slip} {verdict.text!r}"
            print(f"{name} {time.process_time() - start:.1f} s: {told}", flush=True)
