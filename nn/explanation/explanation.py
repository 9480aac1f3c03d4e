"""`explain`, and what it returns."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_lite.checking import Verdict
from autograd_lite.drawing import Picture
from autograd_lite.drawing.style import number

from ..arguments import one_of, plain_floats
from ..losses import cross_entropy, loss_kind, mse_loss
from ..perceptrons.mlp import Perceptron
from ..reports import Table, Target, plotting
from . import neurons
from .check import judge
from .signals import Array, Signals, measure

LONGEST_LISTED = 4  # along each axis


def explain(
    model: Perceptron,
    x: Any,
    y: Any,
    *,
    loss: Callable[[Any, Any], Any] | None = None,
    samples: str = "rows",
) -> Explanation:
    """Every z, a, δ and gradient of an `MLP` or a `ScalarMLP`, for one sample or a batch.

    The model is left untouched. The default loss is the summed squared error, as in the δ formulas.
    With `samples="columns"`, x, y and the results have one sample a column.
    """
    if not isinstance(model, Perceptron):
        raise TypeError(
            f"explain takes an MLP or a ScalarMLP, but got a {type(model).__name__}. In another "
            "model, read δ as z.grad after backward(), or use ag.draw."
        )
    one_of("samples", samples, ("rows", "columns"))
    x, y = np.atleast_1d(plain_floats(x)), plain_floats(y)
    if x.ndim > 2 or not x.size:
        raise ValueError(f"explain takes one sample or a batch of them, but x has shape {x.shape}.")
    if samples == "columns":
        if len(x) != (width := model._sizes()[0]):
            raise ValueError(
                f"With samples='columns', x needs {width} rows, one a feature, but has shape "
                f"{x.shape}. Transpose it, or leave out samples=."
            )
        x, y = x.T, y.T
    function = loss_kind(loss)
    if function is not cross_entropy and model._sizes()[-1] == 1 and y.shape == x.shape[:-1]:
        y = y[..., None]
    if loss is None:
        loss, name = functools.partial(mse_loss, reduction="sum"), "the summed squared error"
    else:
        options = ", ".join(f"{key}={x!r}" for key, x in getattr(loss, "keywords", {}).items())
        name = getattr(function, "__name__", type(function).__name__)
        name = "the mean squared error" if loss is mse_loss else name + (options and f"({options})")
    return Explanation(measure(model, x, y, loss), name, samples == "columns")


class Explanation:
    """`.loss` is E, and `.layers[i]` has z, a, slope, a_grad, delta, weight_grad and bias_grad."""

    def __init__(self, signals: Signals, loss_name: str, in_columns: bool) -> None:
        self._signals, self._loss_name, self._in_columns = signals, loss_name, in_columns
        self.loss = signals.loss
        self.layers = [layer.transposed() if in_columns else layer for layer in signals.layers]

    def __repr__(self) -> str:
        return self._table().as_text(gap=3)

    def _repr_html_(self) -> str:
        return self._table().as_html("font-family: monospace; white-space: pre")

    def _table(self) -> Table:
        signals = self._signals
        is_sigmoid = all(activation == "sigmoid" for activation in signals.activations)
        titles = {"z": "z", "a": "a", "slope": "σ′(z)" if is_sigmoid else "f′(z)", "delta": "δ"}
        titles["weight_grad"] = "∂E/∂w"
        if any(bias is not None for bias in signals.biases):
            titles["bias_grad"] = "∂E/∂b"
        rows = [["", *(f"layer {i}" for i in range(1, len(self.layers) + 1))]]
        rows += ([titles[name], *(_cell(getattr(x, name)) for x in self.layers)] for name in titles)
        caption = f"E = {number(signals.loss)}, {self._loss_name}"
        if (count := len(signals.inputs()[0])) > 1:
            caption += f", of {count} samples, one a {'column' if self._in_columns else 'row'}"
        return Table(rows, 1, caption)

    def check(
        self,
        *,
        deltas: Any = None,
        a_grads: Any = None,
        weight_grads: Any = None,
        bias_grads: Any = None,
        rtol: float = 1e-6,
        decimals: int | None = None,
    ) -> Verdict:
        """Judge your own numbers: lists with one array a layer, first layer first.

        `rtol` is relative to a layer's largest number. Pass `decimals` for rounded numbers.
        """
        given = {"deltas": deltas, "a_grads": a_grads, "weight_grads": weight_grads}
        given["bias_grads"] = bias_grads
        return judge(self._signals, given, self._in_columns, rtol=rtol, decimals=decimals)

    def draw(self, path: Target = None) -> Picture:
        """The neurons with their a and δ, and weighted arrows. Of a batch, the first sample."""
        picture = Picture(neurons.dot(self._signals))
        if path is not None:
            picture.save(path)
        return picture

    def plot(self, path: Target = None) -> Any:
        """A matplotlib figure of the size of δ by layer. It is also saved, if there is a `path`."""
        sizes = [np.linalg.norm(layer.delta.astype(float)) for layer in self.layers]
        with plotting(path, 1, (5, 3.2)) as figure:
            [axes], is_positive = figure.axes, all(0 < size < np.inf for size in sizes)
            axes.plot(range(1, len(sizes) + 1), sizes, "o-")
            axes.set(xlabel="layer", ylabel="‖δ‖", yscale="log" if is_positive else "linear")
            axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        return figure


def _cell(array: Array | None) -> str:
    if array is None:
        return ""
    if max(array.shape) > LONGEST_LISTED:
        norm = number(float(np.linalg.norm(array.astype(float))))
        low, high = (number(float(x)) for x in (array.min(), array.max()))
        return f"{'×'.join(map(str, array.shape))} numbers, norm {norm}\n{low} to {high}"
    rows = np.atleast_2d(array).tolist()
    return "\n".join(" ".join(f"{number(x):>7}" for x in row) for row in rows)
